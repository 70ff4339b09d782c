// SPDX-License-Identifier: GPL-2.0-only
/*
 * -T P. The server tells where its buffer is, and then does nothing until the
 * client says that it is done. The client reads or writes the buffer, first with
 * a full pipeline for throughput, and then one operation at a time for latency.
 *
 * RDMA gives its target no event. The server can tell that a client still writes,
 * since that wipes a mark in the buffer. Reads leave no trace, so there it can
 * only allow time for them all.
 */
#include <linux/kernel_stat.h>
#include <linux/slab.h>

#include "histogram.h"
#include "test.h"

/* The link's buffers. */
enum { MESSAGE_IN, MESSAGE_OUT, DATA, BUFFERS };

#define MARK		0xa5	/* clients write zeros */
#define MARK_BYTES	8

struct measurement {
	struct kdapltest_performance result;
	struct kdt_histogram latencies;
};

static u32 pipeline_depth(const struct kdt_test *test)
{
	const struct dat_ia_attr *attr = &test->job->session->adapter.attr;
	const struct kdapltest_plan *plan = test->plan;
	u32 depth = min_not_zero(plan->pipeline, plan->iterations);

	if (test->server)
		return 1;
	if (plan->ops[0].type == KDAPLTEST_OP_READ)
		depth = min_not_zero(depth, (u32)attr->max_rdma_read_per_ep_in);
	return min3(depth, (u32)attr->max_dto_per_ep, (u32)attr->max_evd_qlen);
}

static int kdt_performance_prepare(struct kdt_worker *worker)
{
	const struct kdt_test *test = worker->test;
	const struct kdapltest_op *op = &test->plan->ops[0];
	struct kdt_group *group = &worker->group;
	struct kdt_shape shape = {
		.links = 1,
		.buffers = BUFFERS,
		.early_recvs = MESSAGE_IN + 1,
		.recv_depth = 1,
		.request_depth = pipeline_depth(test),
		.segments = op->segment_count,
	};
	int i, err;

	if (kdt_config(test->job)->flags & KDAPLTEST_USE_SRQ)
		shape.srq_buffer_size = KDT_REGION_SIZE;

	err = kdt_group_init(group, test->job, &shape);
	for (i = 0; i < DATA && !err; i++)
		err = kdt_buffer_init(&group->links->buffers[i], &group->zone, KDT_REGION_SIZE,
				      1, 0);
	return err ?: kdt_test_init_op(group->links, DATA, op, test->server);
}

/* Waits for the client's message for as long as its writes keep coming. */
static int watch_writes(struct kdt_link *link)
{
	const struct kdt_buffer *buffer = &link->buffers[DATA];
	const struct kdt_zone *zone = &link->group->zone;
	struct dat_lmr_triplet mark = buffer->whole;
	int err;

	mark.segment_length = min_t(u32, buffer->length, MARK_BYTES);
	kdt_group_allow(link->group, 1, buffer->length);
	do {
		memset(buffer->data, MARK, mark.segment_length);
		err = kdt_call(zone->job, "sync a buffer",
			       dat_lmr_sync_rdma_read(zone->ia, &mark, 1)) ?:
		      kdt_link_await(link);
		if (err != -ETIMEDOUT)
			return err;
		err = kdt_call(zone->job, "sync a buffer",
			       dat_lmr_sync_rdma_write(zone->ia, &mark, 1));
	} while (!err && memchr_inv(buffer->data, MARK, mark.segment_length));
	return err ?: kdt_link_fail_silent(link, "its next RDMA write");
}

static int await_end(const struct kdapltest_plan *plan, struct kdt_link *link)
{
	u64 operations = 2ULL * plan->iterations;
	u32 length = link->buffers[DATA].length;
	int err = 0;

	if (plan->ops[0].type == KDAPLTEST_OP_WRITE && length)
		err = watch_writes(link);
	else
		kdt_group_allow(link->group, operations, operations * length);
	return err ?: kdt_link_receive(link, "its signal that the test is over");
}

static int serve(struct kdt_test *test, struct kdt_link *link)
{
	struct kdt_region region;
	int err;

	err = kdt_test_connect(test->workers, link) ?: kdt_link_expose(link, DATA, &region);
	if (err)
		return err;

	/* iWARP wants the client to speak first. The provider delays our message for it. */
	kdt_encode_region(link->buffers[MESSAGE_OUT].data, 0, region);
	kdt_step(test->job, "waiting while the client measures");
	err = kdt_link_post(link, MESSAGE_OUT, KDAPLTEST_OP_SEND) ?: await_end(test->plan, link);

	/* dapltest prints no report if our disconnect flushes its last send. */
	if (!err)
		kdt_link_linger(link, jiffies + KDT_LINGER);
	return err;
}

static void add_time(struct kdapltest_timing *timing, u64 time)
{
	timing->min = timing->count++ ? min(timing->min, time) : time;
	timing->max = max(timing->max, time);
	timing->total += time;
}

static unsigned long context_switches(void)
{
	return current->nvcsw + current->nivcsw;
}

static void add_call(struct kdapltest_timing *timing, u64 start, unsigned long switches)
{
	if (switches == context_switches())
		add_time(timing, ktime_get_ns() - start);
	else
		timing->switched++;
}

static u64 cpu_busy_time(void)
{
	u64 busy = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		const u64 *time = kcpustat_cpu(cpu).cpustat;

		busy += time[CPUTIME_USER] + time[CPUTIME_NICE] + time[CPUTIME_SYSTEM] +
			time[CPUTIME_IRQ] + time[CPUTIME_SOFTIRQ];
	}
	return busy;
}

static int measure_throughput(const struct kdapltest_plan *plan, struct kdt_link *link,
			      struct kdapltest_performance *result)
{
	u64 busy = cpu_busy_time(), start = ktime_get_ns();
	struct kdt_group *group = link->group;
	u32 unposted = plan->iterations;
	int err = 0;

	group->polling = plan->flags & KDAPLTEST_PLAN_POLL;
	group->timed = true;
	while (!err && (unposted || link->requests)) {
		unsigned long switches = context_switches();

		if (unposted && link->requests < result->pipeline) {
			u64 posted_at = ktime_get_ns();

			err = kdt_link_post(link, DATA, plan->ops[0].type);
			add_call(&result->post, posted_at, switches);
			unposted--;
			cond_resched();
		} else {
			err = kdt_link_reap(link, link->requests - 1, "an operation to complete");
			add_call(&result->reap, group->asked_at, switches);
			kdt_group_advance(group);
		}
	}
	group->timed = false;

	result->elapsed = ktime_get_ns() - start;
	result->cpu_busy = cpu_busy_time() - busy;
	result->cpus = num_online_cpus();
	return err;
}

static int measure_latency(const struct kdapltest_plan *plan, struct kdt_link *link,
			   struct measurement *measurement)
{
	struct kdapltest_performance *result = &measurement->result;
	int err = 0;
	u32 i;

	link->group->polling = true;
	for (i = 0; i < plan->iterations && !err; i++) {
		u64 time = ktime_get_ns();

		err = kdt_link_post(link, DATA, plan->ops[0].type) ?:
		      kdt_link_reap(link, 0, "an operation to complete");
		time = ktime_get_ns() - time;
		add_time(&result->latency, time);
		kdt_histogram_add(&measurement->latencies, time);
		kdt_group_advance(link->group);
	}
	link->group->polling = false;

	result->latency_p50 = kdt_histogram_permille(&measurement->latencies, 500);
	result->latency_p99 = kdt_histogram_permille(&measurement->latencies, 990);
	result->latency_p999 = kdt_histogram_permille(&measurement->latencies, 999);
	return err;
}

static int measure(struct kdt_test *test, struct kdt_link *link, struct measurement *measurement)
{
	u32 depth = link->group->shape.request_depth;
	struct kdt_job *job = test->job;
	int err;

	err = kdt_test_connect(test->workers, link) ?:
	      kdt_link_receive(link, "the address of its buffer");
	if (err) {
		test->early_loss = link->ended;
		return err;
	}
	kdt_link_aim(link, DATA, kdt_decode_region(link->buffers[MESSAGE_IN].data, 0));
	kdt_group_allow(link->group, 0, (u64)depth * link->buffers[DATA].length);
	atomic64_set(&job->session->progress_total, 2ULL * test->plan->iterations);

	kdt_step(job, "measuring throughput with a pipeline of %u", depth);
	measurement->result.pipeline = depth;
	err = measure_throughput(test->plan, link, &measurement->result);
	if (err)
		return err;

	kdt_step(job, "measuring latency");
	err = measure_latency(test->plan, link, measurement) ?:
	      kdt_link_post(link, MESSAGE_OUT, KDAPLTEST_OP_SEND);
	if (err)
		return err;

	/* The disconnect waits for that send, and its flush would be no failure. */
	kdt_step(job, "disconnecting");
	dat_ep_disconnect(link->ep, DAT_CLOSE_GRACEFUL_FLAG);
	kdt_link_linger(link, jiffies + link->group->patience);
	if (link->fault)
		return kdt_link_reap(link, 0, "our last message to be sent");
	return kdt_stopped(job) ? -ECANCELED : 0;
}

static void kdt_performance_run(struct kdt_test *test)
{
	struct kdt_link *link = test->workers->group.links;
	struct measurement *measurement;

	if (test->server) {
		serve(test, link);
		return;
	}

	measurement = kvzalloc(sizeof(*measurement), GFP_KERNEL);
	if (!measurement)
		kdt_set_error(test->job, KDAPLTEST_FAILED, "cannot allocate the statistics");
	else if (!measure(test, link, measurement))
		kdt_emit(test->job, KDAPLTEST_RECORD_PERFORMANCE, &measurement->result,
			 sizeof(measurement->result));
	kvfree(measurement);
}

const struct kdt_test_ops kdt_performance_ops = {
	.prepare = kdt_performance_prepare,
	.run = kdt_performance_run,
};
