// SPDX-License-Identifier: GPL-2.0-only
/* One job from start to end: build the rig, warm it, time the runs, check the data. */
#include <linux/delay.h>
#include <linux/kernel_stat.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/tick.h>
#include <uapi/linux/sched/types.h>

#include "driver.h"

#define BENCH_SIGNAL_EVERY	16U	/* sends */
#define BENCH_SETTLE_MS		50
#define BENCH_SETTLE_MANY_MS	4000	/* the timers that each new connection starts */

static int bench_connect(struct bench_rig *rig, u32 count)
{
	bool burst = rig->job.burst;
	int err = 0;

	if (burst)
		bench_expect(rig, 2 * count);
	for (; count && !err; count--) {
		if (!burst)
			bench_expect(rig, 2);
		err = bench_fail(rig, "connect", rig->twin->connect(rig));
		if (!err && (!burst || count == 1))
			err = bench_wait(rig, false);
		if (!err)
			rig->connections++;
	}
	return err;
}

static int bench_register(struct bench_rig *rig, u32 count)
{
	int err = 0;

	for (; count && !err; count--)
		err = fatal_signal_pending(current) ? -EINTR : rig->twin->register_once(rig);
	return bench_fail(rig, "register", err);
}

static int bench_run(struct bench_rig *rig, u32 count, struct bench_sample *sample)
{
	u64 idle = get_cpu_idle_time_us(0, NULL);
	u64 start = ktime_get_ns();
	int err;

	switch (rig->job.test) {
	case BENCH_STREAM:
		err = bench_stream(rig, count);
		break;
	case BENCH_CALLS:
		err = bench_calls(rig, count, sample);
		break;
	case BENCH_REGISTER:
		err = bench_register(rig, count);
		break;
	default:
		err = bench_connect(rig, count);
	}
	sample->total = ktime_get_ns() - start;
	sample->idle = (get_cpu_idle_time_us(0, NULL) - idle) * NSEC_PER_USEC;
	return err;
}

static void bench_print_sample(const struct bench_sample *sample, struct seq_file *out)
{
	seq_printf(out, "{\"total\": %llu, \"idle\": %llu, \"post\": %llu, \"post_recv\": %llu}",
		   sample->total, sample->idle, sample->post, sample->post_recv);
}

static void bench_time_runs(struct bench_rig *rig, struct seq_file *out)
{
	const struct bench_job *job = &rig->job;
	struct bench_sample sample = {};
	u32 run;

	/* Let the previous job's deferred work end. */
	rcu_barrier();
	msleep(job->connections > 1 ? BENCH_SETTLE_MANY_MS : BENCH_SETTLE_MS);
	if (job->warm_up && bench_run(rig, max(job->count, job->connections), &sample))
		return;
	if (job->allocations && bench_fail(rig, "count allocations", bench_allocations_start()))
		return;

	if (!job->profile || !bench_fail(rig, "profile", bench_profile_start())) {
		seq_puts(out, "\"samples\": [");
		for (run = 0; run < job->runs && !rig->error; run++) {
			memset(&sample, 0, sizeof(sample));
			bench_run(rig, job->count, &sample);
			seq_puts(out, run ? ", " : "");
			bench_print_sample(&sample, out);
		}
		seq_puts(out, "], ");
		if (job->profile)
			bench_profile_stop(out);
	}
	if (job->allocations)
		seq_printf(out, "\"allocations\": %ld, ", bench_allocations_stop());
}

/*
 * On one CPU a poller must give way to the transport's threads at once, or its
 * empty polls are all that is measured.
 */
static void bench_time_politely(struct bench_rig *rig, struct seq_file *out)
{
	struct sched_attr idle = { .sched_policy = SCHED_IDLE };
	bool give_way = rig->job.mode == BENCH_POLL && num_online_cpus() == 1;
	int nice = task_nice(current);

	if (give_way)
		sched_setattr_nocheck(current, &idle);
	bench_time_runs(rig, out);
	if (give_way)
		sched_set_normal(current, nice);
}

static void bench_size_queues(struct bench_rig *rig)
{
	const struct bench_job *job = &rig->job;

	rig->max_connections = job->connections;
	if (job->test == BENCH_CONNECT)
		rig->max_connections += (job->runs + 1) * job->count;
	rig->recv_queue = BENCH_DEFAULT_QUEUE;
	rig->send_queue = BENCH_DEFAULT_QUEUE + job->spare;
	rig->segments = job->memory ? BENCH_DEFAULT_SEGMENTS : job->segments;
	rig->reads = max_t(int, job->depth, BENCH_DEFAULT_READS);
	rig->chain = 1;
	if (job->test != BENCH_STREAM)
		return;
	if (job->op == BENCH_SEND) {
		rig->chain = min(BENCH_SIGNAL_EVERY, job->count);
		rig->send_queue = 2 * (BENCH_SIGNAL_EVERY + BENCH_MAX_DEPTH);
	} else {
		rig->chain = max(job->depth / 2, 1U);
	}
}

static int bench_alloc_buffers(struct bench_rig *rig, struct bench_end *end)
{
	end->rig = rig;
	end->out = alloc_pages_exact(rig->job.size, GFP_KERNEL | __GFP_NOWARN);
	end->in = alloc_pages_exact(rig->job.size, GFP_KERNEL | __GFP_NOWARN | __GFP_ZERO);
	if (!end->out || !end->in)
		return bench_fail(rig, "allocate buffers", -ENOMEM);

	/* Each end sends its own data, which no empty buffer matches. */
	memset(end->out, 0xa5, rig->job.size);
	get_random_bytes(end->out + 1, min(rig->job.size - 1, 63U));
	if (rig->job.op == BENCH_READ && end == &rig->server)
		memcpy(end->in, end->out, rig->job.size);
	return 0;
}

static void bench_free_buffers(struct bench_rig *rig, struct bench_end *end)
{
	if (end->out)
		free_pages_exact(end->out, rig->job.size);
	if (end->in)
		free_pages_exact(end->in, rig->job.size);
}

static int bench_build(struct bench_rig *rig, struct seq_file *out)
{
	const struct bench_job *job = &rig->job;
	long before = job->memory ? bench_free_bytes() : 0;
	int err;
	u32 i;

	err = bench_fail(rig, "open", rig->twin->open(rig)) ?: bench_connect(rig, job->connections);
	if (!err && job->memory)
		seq_printf(out, "\"memory\": %ld, ", before - bench_free_bytes());
	if (!err)
		err = bench_fail(rig, "prepare", rig->twin->prepare(rig));
	if (job->test == BENCH_STREAM && job->op == BENCH_SEND && !rig->twin->stream)
		for (i = 0; i < rig->recv_queue && !err; i++)
			err = rig->twin->post_recv(&rig->client) ?:
			      rig->twin->post_recv(&rig->server);
	return bench_fail(rig, "post a receive", err);
}

static bool bench_arrived(const struct bench_rig *rig)
{
	const struct bench_job *job = &rig->job;
	bool to_server = !memcmp(rig->server.in, rig->client.out, job->size);
	bool to_client = !memcmp(rig->client.in, rig->server.out, job->size);

	if (job->test == BENCH_REGISTER || job->test == BENCH_CONNECT || job->op == BENCH_BIND)
		return true;
	if (job->op == BENCH_READ)
		return to_client;
	return to_server && (to_client || job->op == BENCH_WRITE || job->test == BENCH_CALLS);
}

/* Prints the members of a JSON object, of which the last is "error". */
void bench_measure(const struct bench_twin *twin, const struct bench_job *job,
		   struct seq_file *out)
{
	struct bench_rig *rig = kzalloc(sizeof(*rig), GFP_KERNEL);
	int err;

	if (!rig) {
		seq_puts(out, "\"error\": \"out of memory\"");
		return;
	}
	rig->job = *job;
	rig->twin = twin;
	init_completion(&rig->done);
	bench_size_queues(rig);

	err = bench_alloc_buffers(rig, &rig->client) ?: bench_alloc_buffers(rig, &rig->server);
	if (!err) {
		if (!bench_build(rig, out) && !job->memory)
			bench_time_politely(rig, out);
		/* What the close flushes is no failure. */
		err = cmpxchg(&rig->error, 0, -ESHUTDOWN);
		twin->close(rig);
	}

	if (err)
		seq_printf(out, "\"error\": \"%s: %pe\"", rig->failed, ERR_PTR(err));
	else if (job->verify && !bench_arrived(rig))
		seq_puts(out, "\"error\": \"the data did not arrive\"");
	else
		seq_puts(out, "\"error\": null");
	bench_free_buffers(rig, &rig->client);
	bench_free_buffers(rig, &rig->server);
	kfree(rig);
}
