// SPDX-License-Identifier: GPL-2.0-only
/*
 * -T T. Both sides walk the same list of operations, each on all of a thread's
 * links before the next. Messages carry no number: only the order of posting
 * matches a send with its receive, so that order is the protocol.
 *
 * A receive is posted again as soon as it completes, a whole iteration ahead.
 * Since each side must hear from the other in every iteration, no message can
 * come before its buffer, which iWARP would not forgive.
 */
#include "test.h"

/* A link's buffers. */
enum { TABLE_IN, SYNC_IN, TABLE_OUT, SYNC_OUT, FIRST_OP };

static bool is_ours(const struct kdt_test *test, const struct kdapltest_op *op)
{
	return kdt_op_by_server(op) == test->server;
}

static bool is_incoming(const struct kdt_test *test, const struct kdapltest_op *op)
{
	return op->type == KDAPLTEST_OP_SEND && !is_ours(test, op);
}

static struct kdt_shape shape_of(const struct kdt_test *test)
{
	const struct kdapltest_plan *plan = test->plan;
	u32 i, largest = KDT_TABLE_SIZE;
	struct kdt_shape shape = {
		.links = plan->endpoints,
		.buffers = FIRST_OP + plan->num_ops,
		.early_recvs = SYNC_IN + 1,
		.recv_depth = 1,
		.request_depth = 1,
		.srq_copies_all = plan->flags & KDAPLTEST_PLAN_VALIDATE,
		.greeting = KDT_GREETING,
	};

	for (i = 0; i < plan->num_ops; i++) {
		const struct kdapltest_op *op = &plan->ops[i];

		shape.segments = max(shape.segments, op->segment_count);
		shape.request_depth += is_ours(test, op);
		if (is_incoming(test, op)) {
			shape.recv_depth++;
			largest = max_t(u32, largest, kdt_op_bytes(op));
		}
	}
	if (kdt_config(test->job)->flags & KDAPLTEST_USE_SRQ)
		shape.srq_buffer_size = largest;
	return shape;
}

static int prepare_link(const struct kdt_test *test, struct kdt_link *link)
{
	int err = 0;
	u32 i;

	for (i = 0; i < FIRST_OP && !err; i++)
		err = kdt_buffer_init(&link->buffers[i], &link->group->zone,
				      i == SYNC_IN || i == SYNC_OUT ? KDT_SYNC_SIZE :
								      KDT_TABLE_SIZE,
				      1, 0);
	for (i = 0; i < test->plan->num_ops && !err; i++)
		err = kdt_test_init_op(link, FIRST_OP + i, &test->plan->ops[i], test->server);
	return err;
}

static int kdt_transaction_prepare(struct kdt_worker *worker)
{
	const struct kdt_test *test = worker->test;
	u64 links = test->plan->threads * test->plan->endpoints, bytes = 0;
	struct kdt_shape shape = shape_of(test);
	struct kdt_link *link;
	int err;
	u32 i;

	err = kdt_group_init(&worker->group, test->job, &shape);
	kdt_for_each_link(link, &worker->group)
		err = err ?: prepare_link(test, link);

	/* A whole iteration of every thread may pass between two of our events. */
	for (i = 0; i < test->plan->num_ops; i++)
		bytes += kdt_op_bytes(&test->plan->ops[i]);
	kdt_group_allow(&worker->group, links * test->plan->num_ops, links * bytes);
	return err;
}

static int send_table(const struct kdt_test *test, struct kdt_link *link)
{
	struct kdt_region region;
	int err;
	u32 i;

	for (i = 0; i < test->plan->num_ops; i++) {
		if (!link->buffers[FIRST_OP + i].access)
			continue;
		err = kdt_link_expose(link, FIRST_OP + i, &region);
		if (err)
			return err;
		kdt_encode_region(link->buffers[TABLE_OUT].data, i, region);
	}
	return kdt_link_send(link, TABLE_OUT, "our memory table to be sent");
}

static int receive_table(const struct kdt_test *test, struct kdt_link *link)
{
	int err = kdt_link_receive(link, "its memory table");
	u32 i;

	for (i = 0; i < test->plan->num_ops && !err; i++)
		kdt_link_aim(link, FIRST_OP + i,
			     kdt_decode_region(link->buffers[TABLE_IN].data, i));
	return err;
}

static int set_up_link(struct kdt_worker *worker, struct kdt_link *link)
{
	const struct kdt_test *test = worker->test;
	int err = kdt_test_connect(worker, link);
	u32 i;

	if (test->server)
		err = err ?: receive_table(test, link) ?: send_table(test, link);
	else
		err = err ?: send_table(test, link) ?: receive_table(test, link);

	for (i = 0; i < test->plan->num_ops && !err; i++)
		if (is_incoming(test, &test->plan->ops[i]))
			err = kdt_link_post_recv(link, FIRST_OP + i);
	return err;
}

static int post_all(struct kdt_group *group, u32 buffer, enum kdapltest_op_type type)
{
	struct kdt_link *link;
	int err = 0;

	kdt_for_each_link(link, group)
		err = err ?: kdt_link_post(link, buffer, type);
	return err;
}

static int reap_all(struct kdt_group *group)
{
	struct kdt_link *link;
	int err = 0;

	kdt_for_each_link(link, group)
		err = err ?: kdt_link_reap(link, 0, "an operation to complete");
	return err;
}

static int receive_all(struct kdt_group *group, const char *what)
{
	struct kdt_link *link;
	int err = 0;

	kdt_for_each_link(link, group)
		err = err ?: kdt_link_receive(link, what);
	return err;
}

/* Fills the buffers that data comes from. No request of ours is unfinished. */
static int fill(struct kdt_worker *worker, u32 iteration)
{
	const struct kdapltest_config *config = kdt_config(worker->test->job);
	const struct kdt_test *test = worker->test;
	struct kdt_zone *zone = &worker->group.zone;
	struct kdt_link *link;
	u32 i, ret = 0;

	for (i = 0; i < kdt_validated_ops(test->plan); i++) {
		if (kdt_op_from_server(&test->plan->ops[i]) != test->server)
			continue;
		kdt_for_each_link(link, &worker->group) {
			struct kdt_buffer *buffer = &link->buffers[FIRST_OP + i];

			memset(buffer->data, kdt_pattern(iteration), buffer->length);
			if (config->corrupt_op == i + 1 &&
			    config->corrupt_offset < buffer->length &&
			    iteration == test->plan->iterations - 1)
				buffer->data[config->corrupt_offset] ^= 0xff;
			if (buffer->access && buffer->length)
				ret = ret ?: dat_lmr_sync_rdma_read(zone->ia, &buffer->whole, 1);
			cond_resched();
		}
	}
	return kdt_call(test->job, "sync a buffer", ret);
}

/* Checks the data of operation @index, which has landed on this side. */
static int verify(struct kdt_worker *worker, struct kdt_link *link, u32 index, u32 iteration)
{
	const struct kdapltest_op *op = &worker->test->plan->ops[index];
	struct kdt_buffer *buffer = &link->buffers[FIRST_OP + index];
	struct kdt_job *job = worker->test->job;
	const u8 *wrong;

	if (index >= kdt_validated_ops(worker->test->plan) || !buffer->length)
		return 0;
	if (buffer->access &&
	    kdt_call(job, "sync a buffer",
		     dat_lmr_sync_rdma_write(worker->group.zone.ia, &buffer->whole, 1)))
		return -EIO;

	cond_resched();
	wrong = memchr_inv(buffer->data, kdt_pattern(iteration), buffer->length);
	if (!wrong)
		return 0;
	return kdt_fail_as(job, KDAPLTEST_CORRUPTED,
			   "Validation Error in operation %u (%s %s %u %u) at offset %td: expected 0x%02x, got 0x%02x (iteration %u, thread %u, EP %u)",
			   index + 1, kdt_op_by_server(op) ? "server" : "client", kdt_op_name(op),
			   op->segment_size, op->segment_count, wrong - buffer->data,
			   kdt_pattern(iteration), *wrong, iteration + 1, worker->index,
			   link->index);
}

static int verify_all(struct kdt_worker *worker, u32 index, u32 iteration)
{
	struct kdt_link *link;
	int err = 0;

	kdt_for_each_link(link, &worker->group)
		err = err ?: verify(worker, link, index, iteration);
	return err;
}

/*
 * The peer has finished the operations of this iteration, and begins no others
 * until it hears from us. Only now can its RDMA writes be checked, and the
 * targets of its reads be changed.
 */
static int checkpoint(struct kdt_worker *worker, u32 iteration)
{
	const struct kdapltest_plan *plan = worker->test->plan;
	int err = reap_all(&worker->group);
	u32 i;

	for (i = 0; i < plan->num_ops && !err; i++)
		if (plan->ops[i].type == KDAPLTEST_OP_WRITE &&
		    !is_ours(worker->test, &plan->ops[i]))
			err = verify_all(worker, i, iteration);
	if (err || iteration + 1 == plan->iterations)
		return err;
	return fill(worker, iteration + 1);
}

/*
 * Whether an operation is a send of ours, and the next a send of the peer's. We
 * need both to complete before we post again, so we wait for the later one first
 * and sleep only once. The list's end runs on into its next iteration.
 */
static bool is_answered(const struct kdt_test *test, u32 index, u32 iteration)
{
	const struct kdapltest_plan *plan = test->plan;
	u32 next = index + 1;

	if (next == plan->num_ops && iteration + 1 < plan->iterations)
		next = 0;
	return next < plan->num_ops && plan->ops[index].type == KDAPLTEST_OP_SEND &&
	       is_incoming(test, &plan->ops[next]);
}

static int initiate(struct kdt_worker *worker, u32 index, u32 iteration)
{
	const struct kdapltest_op *op = &worker->test->plan->ops[index];
	int err = post_all(&worker->group, FIRST_OP + index, op->type);

	if (err || op->flags & KDAPLTEST_OP_PAIRED)
		return err;
	worker->reap_due = is_answered(worker->test, index, iteration);
	if (worker->reap_due)
		return 0;
	err = reap_all(&worker->group);
	if (err || op->type != KDAPLTEST_OP_READ)
		return err;
	return verify_all(worker, index, iteration);
}

static int receive(struct kdt_worker *worker, u32 index, u32 iteration)
{
	const struct kdapltest_plan *plan = worker->test->plan;
	struct kdt_link *link;
	int err;

	kdt_for_each_link(link, &worker->group) {
		err = kdt_link_receive(link, "its next message");
		if (!err && worker->reap_due)
			err = kdt_link_reap(link, 0, "an operation to complete");
		err = err ?: verify(worker, link, index, iteration);
		if (!err && iteration + 1 < plan->iterations)
			err = kdt_link_post_recv(link, FIRST_OP + index);
		if (err)
			return err;
	}
	worker->reap_due = false;

	/* The client stops at the first of the validation sends, the server at the second. */
	if (plan->flags & KDAPLTEST_PLAN_VALIDATE &&
	    index == kdt_validated_ops(plan) + worker->test->server)
		return checkpoint(worker, iteration);
	return plan->ops[index].flags & KDAPLTEST_OP_PAIRED ? reap_all(&worker->group) : 0;
}

static int iterate(struct kdt_worker *worker, u32 iteration)
{
	const struct kdapltest_plan *plan = worker->test->plan;
	struct kdt_link *link;
	int err = 0;
	u32 i;

	/* For the final sync, behind the receives of the last operations. */
	if (iteration + 1 == plan->iterations)
		kdt_for_each_link(link, &worker->group)
			err = err ?: kdt_link_post_recv(link, SYNC_IN);

	for (i = 0; i < plan->num_ops && !err; i++) {
		if (is_ours(worker->test, &plan->ops[i]))
			err = initiate(worker, i, iteration);
		else if (plan->ops[i].type == KDAPLTEST_OP_SEND)
			err = receive(worker, i, iteration);
	}
	kdt_group_advance(&worker->group);
	return err;
}

/* The client's threads start together, so that the slowest one times the whole. */
static int synchronize_start(struct kdt_worker *worker)
{
	const char *what = "its signal to start";
	struct kdt_group *group = &worker->group;
	struct kdt_test *test = worker->test;
	int err;

	if (test->server)
		return post_all(group, SYNC_OUT, KDAPLTEST_OP_SEND) ?: reap_all(group) ?:
		       receive_all(group, what);

	err = receive_all(group, what);
	if (!err && atomic_dec_and_test(&test->unready))
		complete_all(&test->ready);
	return err ?: kdt_wait_for(test->job, &test->ready) ?:
	       post_all(group, SYNC_OUT, KDAPLTEST_OP_SEND) ?: reap_all(group);
}

/*
 * Neither side waits for its own last send, which the peer's disconnect may
 * flush: the peer's last message shows that it has checked everything.
 */
static int synchronize_end(struct kdt_worker *worker)
{
	const char *what = "its signal that the test is over";
	struct kdt_group *group = &worker->group;

	if (worker->test->server)
		return post_all(group, SYNC_OUT, KDAPLTEST_OP_SEND) ?: receive_all(group, what);
	return receive_all(group, what) ?: post_all(group, SYNC_OUT, KDAPLTEST_OP_SEND);
}

static int work(struct kdt_worker *worker)
{
	const struct kdapltest_plan *plan = worker->test->plan;
	struct kdt_group *group = &worker->group;
	struct kdt_link *link;
	int err = 0;
	u64 start;
	u32 i;

	kdt_for_each_link(link, group)
		err = err ?: set_up_link(worker, link);
	err = err ?: fill(worker, 0) ?: synchronize_start(worker);
	if (err)
		return err;

	kdt_step(group->zone.job, "thread %u: running %u iterations", worker->index,
		 plan->iterations);
	start = ktime_get_ns();
	group->polling = plan->flags & KDAPLTEST_PLAN_POLL;
	for (i = 0; i < plan->iterations && !err; i++)
		err = iterate(worker, i);
	group->polling = false;
	err = err ?: synchronize_end(worker);
	worker->elapsed = ktime_get_ns() - start;
	return err;
}

static void worker_main(struct kdt_thread *thread)
{
	struct kdt_worker *worker = container_of(thread, struct kdt_worker, thread);
	struct kdt_group *group = &worker->group;
	struct kdt_link *link;

	if (!work(worker)) {
		unsigned long deadline = jiffies + group->patience;

		/* The server disconnects once it has our last message on every link. */
		kdt_step(group->zone.job, "thread %u: disconnecting", worker->index);
		if (!worker->test->server)
			kdt_for_each_link(link, group)
				kdt_link_linger(link, deadline);
	}
	kdt_group_release(group);
}

static void report(struct kdt_test *test)
{
	const struct kdapltest_plan *plan = test->plan;
	u64 rounds = (u64)plan->iterations * plan->threads * plan->endpoints;
	struct kdapltest_transaction result = { .operations = rounds * plan->num_ops };
	const struct kdapltest_op *op;
	u32 i;

	for (i = 0; i < plan->threads; i++)
		result.elapsed = max(result.elapsed, test->workers[i].elapsed);

	for (op = plan->ops; op < plan->ops + plan->num_ops; op++) {
		u64 bytes = rounds * kdt_op_bytes(op);

		if (op->type == KDAPLTEST_OP_READ)
			result.bytes_read += bytes;
		else if (op->type == KDAPLTEST_OP_WRITE)
			result.bytes_written += bytes;
		else if (is_ours(test, op))
			result.bytes_sent += bytes;
		else
			result.bytes_received += bytes;
	}
	kdt_emit(test->job, KDAPLTEST_RECORD_TRANSACTION, &result, sizeof(result));
}

static void kdt_transaction_run(struct kdt_test *test)
{
	const struct kdapltest_plan *plan = test->plan;
	int err = 0;
	u32 i;

	if (!test->server)
		atomic64_set(&test->job->session->progress_total,
			     (u64)plan->iterations * plan->threads);

	for (i = 0; i < plan->threads && !err; i++)
		err = kdt_thread_start(&test->workers[i].thread, worker_main, "worker");
	if (err)
		kdt_set_error(test->job, KDAPLTEST_FAILED, "cannot start a thread: error %d", err);
	for (i = 0; i < plan->threads; i++)
		kdt_thread_join(&test->workers[i].thread);

	if (!test->server && !kdt_stopped(test->job))
		report(test);
}

const struct kdt_test_ops kdt_transaction_ops = {
	.prepare = kdt_transaction_prepare,
	.run = kdt_transaction_run,
};
