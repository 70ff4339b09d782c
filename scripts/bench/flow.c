// SPDX-License-Identifier: GPL-2.0-only
/*
 * The work that is timed.
 *
 * A run starts with one post from the measuring thread, as its last act. Every
 * other post is made on a completion, and a run is over only when all its work
 * has retired. So the counters of an end need no lock.
 */
#include <linux/sched/signal.h>

#include "driver.h"

/* Records the first failure and ends the run. Any context. */
int bench_fail(struct bench_rig *rig, const char *what, int err)
{
	if (err && !cmpxchg(&rig->error, 0, err)) {
		rig->failed = what;
		complete(&rig->done);
	}
	return err;
}
EXPORT_SYMBOL_GPL(bench_fail);

void bench_expect(struct bench_rig *rig, int steps)
{
	atomic_set(&rig->pending, steps);
}
EXPORT_SYMBOL_GPL(bench_expect);

void bench_step(struct bench_rig *rig)
{
	if (atomic_dec_and_test(&rig->pending))
		complete(&rig->done);
}
EXPORT_SYMBOL_GPL(bench_step);

static int bench_spin(struct bench_rig *rig)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(BENCH_TIMEOUT_MS);

	for (;;) {
		if (rig->job.op == BENCH_SEND)
			rig->twin->poll(&rig->server);
		rig->twin->poll(&rig->client);
		if (try_wait_for_completion(&rig->done))
			return 0;
		if (fatal_signal_pending(current))
			return -EINTR;
		if (time_after(jiffies, deadline))
			return -ETIMEDOUT;
		/* On one CPU nothing completes until the transport has had a turn. */
		if (num_online_cpus() == 1)
			schedule();
		else
			cond_resched();
	}
}

static int bench_sleep(struct bench_rig *rig)
{
	long left = wait_for_completion_killable_timeout(&rig->done,
							 msecs_to_jiffies(BENCH_TIMEOUT_MS));

	if (left > 0)
		return 0;
	return left ? -EINTR : -ETIMEDOUT;
}

/* Waits for the steps of bench_expect(), or for a failure. */
int bench_wait(struct bench_rig *rig, bool poll)
{
	bench_fail(rig, "wait", poll ? bench_spin(rig) : bench_sleep(rig));
	return READ_ONCE(rig->error);
}
EXPORT_SYMBOL_GPL(bench_wait);

static void bench_post(struct bench_end *end, u32 connection, enum bench_op op, u32 chain,
		       bool signal)
{
	int err = end->rig->twin->post(end, connection, op, chain, signal);

	if (unlikely(err))
		bench_fail(end->rig, "post", err);
}

static void bench_post_recv(struct bench_end *end)
{
	int err = end->rig->twin->post_recv(end);

	if (unlikely(err))
		bench_fail(end->rig, "post a receive", err);
}

/* RDMA goes in chains of half the depth, and only the last of each is signalled. */
static void bench_post_chain(struct bench_end *end)
{
	struct bench_rig *rig = end->rig;
	u32 connection = end->connection;

	if (++end->connection == rig->connections)
		end->connection = 0;
	end->left -= rig->chain;
	end->posted += rig->chain;
	bench_post(end, connection, rig->job.op, rig->chain, true);
}

static void bench_advance_rdma(struct bench_end *end)
{
	struct bench_rig *rig = end->rig;

	while (end->left && end->posted - end->retired < rig->job.depth)
		bench_post_chain(end);
	if (end->left || end->retired < end->posted)
		return;

	/* On iWARP a write completes before it arrives. */
	if (rig->job.op == BENCH_WRITE && !end->fenced) {
		end->fenced = true;
		bench_post(end, 0, BENCH_FENCE, 1, true);
	} else {
		bench_step(rig);
	}
}

/* Each send answers a message, so none is chained. Few are signalled. */
static void bench_post_send(struct bench_end *end)
{
	end->posted++;
	bench_post(end, 0, BENCH_SEND, 1, !(end->posted & (end->rig->chain - 1)));
}

static void bench_advance_sends(struct bench_end *end)
{
	struct bench_rig *rig = end->rig;

	for (; end->owed && end->posted - end->retired < rig->send_queue; end->owed--)
		bench_post_send(end);
	if (!end->left && !end->owed && end->retired == end->posted &&
	    end->received == end->posted)
		bench_step(rig);
}

/* A signalled request has succeeded, and with it those since the last one. */
void bench_sent(struct bench_end *end)
{
	struct bench_rig *rig = end->rig;

	end->retired += rig->chain;
	if (rig->job.test != BENCH_STREAM)
		bench_step(rig);
	else if (rig->job.op == BENCH_SEND)
		bench_advance_sends(end);
	else
		bench_advance_rdma(end);
}
EXPORT_SYMBOL_GPL(bench_sent);

void bench_received(struct bench_end *end)
{
	struct bench_rig *rig = end->rig;
	u32 answers = 1;

	if (rig->job.test != BENCH_STREAM) {
		bench_step(rig);
		return;
	}

	/* The first answer opens the client's window. */
	if (!end->received++ && end == &rig->client)
		answers = rig->job.depth;
	answers = min(answers, end->left);
	end->left -= answers;
	end->owed += answers;
	bench_post_recv(end);
	bench_advance_sends(end);
}
EXPORT_SYMBOL_GPL(bench_received);

static void bench_rewind(struct bench_end *end, u32 count)
{
	end->left = count;
	end->posted = 0;
	end->retired = 0;
	end->received = 0;
	end->fenced = false;
}

/* @count is a multiple of rig->chain. For sends it counts round trips. */
int bench_stream(struct bench_rig *rig, u32 count)
{
	bench_rewind(&rig->client, count);
	if (rig->twin->stream) {
		bench_expect(rig, 1);
		rig->twin->stream(rig, count);
	} else if (rig->job.op == BENCH_SEND) {
		bench_rewind(&rig->server, count);
		bench_expect(rig, 2);
		rig->client.left--;
		bench_post_send(&rig->client);
	} else {
		bench_expect(rig, 1);
		bench_post_chain(&rig->client);
	}
	return bench_wait(rig, rig->job.mode == BENCH_POLL);
}

/* Rounds of depth signalled posts, each followed by a wait for them all. */
int bench_calls(struct bench_rig *rig, u32 count, struct bench_sample *sample)
{
	u32 depth = rig->job.depth;
	u32 receives = rig->job.op == BENCH_SEND ? depth : 0;
	u64 start, middle;
	int err = 0;
	u32 i;

	for (; count && !err; count -= depth) {
		bench_expect(rig, depth + receives);
		start = ktime_get_ns();
		for (i = 0; i < receives; i++)
			bench_post_recv(&rig->server);
		middle = ktime_get_ns();
		for (i = 0; i < depth; i++)
			bench_post(&rig->client, 0, rig->job.op, 1, true);
		sample->post += ktime_get_ns() - middle;
		sample->post_recv += middle - start;
		err = bench_wait(rig, rig->job.mode == BENCH_POLL);
	}
	return err;
}
