// SPDX-License-Identifier: GPL-2.0-only
/* What the client and the server, and their kinds of test, have in common. */
#include <linux/slab.h>

#include "test.h"

/* The first @incoming buffers receive the peer's messages, and the rest are ours. */
int kdt_control_init(struct kdt_group *group, struct kdt_job *job, u32 incoming)
{
	const struct kdt_shape shape = {
		.links = 1,
		.buffers = KDT_CONTROL_MESSAGES,
		.early_recvs = incoming,
		.recv_depth = incoming,
		.request_depth = 1,
		.segments = 1,
	};
	int i, err = kdt_group_init(group, job, &shape);

	for (i = 0; i < KDT_CONTROL_MESSAGES && !err; i++)
		err = kdt_buffer_init(&group->links->buffers[i], &group->zone, KDT_CONTROL_SIZE,
				      1, 0);
	return err;
}

/* Makes an operation's buffer, open to the peer only as far as the operation needs. */
int kdt_test_init_op(struct kdt_link *link, u32 buffer, const struct kdapltest_op *op, bool server)
{
	enum dat_mem_priv_flags access = DAT_MEM_PRIV_NONE_FLAG;

	if (kdt_op_by_server(op) != server && op->type != KDAPLTEST_OP_SEND)
		access = op->type == KDAPLTEST_OP_READ ? DAT_MEM_PRIV_REMOTE_READ_FLAG :
							 DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
	return kdt_buffer_init(&link->buffers[buffer], &link->group->zone, op->segment_size,
			       op->segment_count, access);
}

static int check_op_fits(struct kdt_job *job, const struct kdapltest_op *op, u32 number)
{
	const struct kdt_adapter *adapter = &job->session->adapter;
	const struct dat_ia_attr *attr = &adapter->attr;
	u64 most = min(attr->max_lmr_block_size, op->type == KDAPLTEST_OP_SEND ?
		       attr->max_message_size : attr->max_rdma_size);

	if (op->segment_count > attr->max_iov_segments_per_dto)
		return kdt_fail(job, "operation %u has %u segments, and %s allows %d", number,
				op->segment_count, adapter->name, attr->max_iov_segments_per_dto);
	if (kdt_op_bytes(op) > most)
		return kdt_fail(job, "operation %u moves %llu bytes, and %s allows %llu", number,
				kdt_op_bytes(op), adapter->name, most);
	return 0;
}

static int admit(struct kdt_job *job, const struct kdapltest_plan *plan)
{
	u32 i, links = plan->threads * plan->endpoints;
	u64 bytes = 0;
	int err;

	err = kdt_charge(job, KDT_THREADS, plan->threads) ?: kdt_charge(job, KDT_ENDPOINTS, links);
	for (i = 0; i < plan->num_ops && !err; i++) {
		err = check_op_fits(job, &plan->ops[i], i + 1);
		bytes += links * kdt_buffer_cost(kdt_op_bytes(&plan->ops[i]));
	}

	/* Each buffer pays for itself. This only spares making some in vain. */
	err = err ?: kdt_charge(job, KDT_MEMORY, bytes);
	if (!err)
		kdt_refund(job, KDT_MEMORY, bytes);
	return err;
}

/* @plan has passed kdt_check_plan(), and outlives the test. Returns NULL on failure. */
struct kdt_test *kdt_test_create(struct kdt_job *job, const struct kdapltest_plan *plan,
				 const struct kdt_test_ops *ops, bool server)
{
	struct kdt_test *test;
	int err = 0;
	u32 i;

	if (admit(job, plan))
		return NULL;
	test = kvzalloc(struct_size(test, workers, plan->threads), GFP_KERNEL);
	if (!test) {
		kdt_set_error(job, KDAPLTEST_FAILED, "cannot allocate the test's state");
		return NULL;
	}

	test->ops = ops;
	test->job = job;
	test->plan = plan;
	test->server = server;
	atomic_set(&test->unready, plan->threads);
	init_completion(&test->ready);

	kdt_step(job, "creating %u EPs and their buffers", plan->threads * plan->endpoints);
	for (i = 0; i < plan->threads && !err; i++) {
		struct kdt_worker *worker = &test->workers[i];

		worker->test = test;
		worker->index = i;
		err = ops->prepare(worker);
	}
	if (!err)
		return test;
	kdt_test_destroy(test);
	return NULL;
}

void kdt_test_destroy(struct kdt_test *test)
{
	u32 i;

	if (!test)
		return;
	for (i = 0; i < test->plan->threads; i++)
		kdt_group_release(&test->workers[i].group);
	kvfree(test->round);
	kvfree(test);
}

static u64 qualifier_of(const struct kdt_worker *worker, const struct kdt_link *link)
{
	const struct kdt_test *test = worker->test;

	return (u64)test->first_qualifier + worker->index * test->plan->endpoints + link->index;
}

/* Listens for all links or for none. -EADDRINUSE invites a try at other ports. */
int kdt_test_listen(struct kdt_test *test, u32 first_qualifier)
{
	struct kdt_worker *worker, *end = test->workers + test->plan->threads;
	bool reserved = test->plan->flags & KDAPLTEST_PLAN_RSP;
	struct kdt_link *link;
	int err = 0;

	test->first_qualifier = first_qualifier;
	if (test->workers->group.shape.datagram)
		return 0;
	for (worker = test->workers; worker < end; worker++)
		kdt_for_each_link(link, &worker->group)
			err = err ?: kdt_link_listen(link, qualifier_of(worker, link), reserved);

	for (worker = test->workers; err && worker < end; worker++)
		kdt_for_each_link(link, &worker->group)
			kdt_link_unlisten(link);
	return err;
}

int kdt_test_connect(struct kdt_worker *worker, struct kdt_link *link)
{
	struct kdt_test *test = worker->test;
	u64 qualifier = qualifier_of(worker, link);

	kdt_step(test->job, "thread %u, EP %u: %s port %llu", worker->index, link->index,
		 test->server ? "accepting on" : "connecting to", qualifier);
	if (test->server)
		return kdt_link_accept(link);
	return kdt_link_connect(link, qualifier, true);
}
