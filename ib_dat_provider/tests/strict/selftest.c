// SPDX-License-Identifier: GPL-2.0-only
/*
 * Shows that the adapter is as strict as it claims, since a suite that passes
 * on a forgiving one proves nothing. Needs swiotlb=force.
 */
#include <linux/module.h>

#include "control.h"
#include "selftest.h"

static struct pair *connected(struct kunit *test)
{
	pair_connect(test->priv);
	return test->priv;
}

static int post(struct pair *pair, enum ib_wr_opcode opcode, struct ib_sge *sge, int num_sge,
		int flags)
{
	struct ib_rdma_wr wr = {
		.wr = { .opcode = opcode, .sg_list = sge, .num_sge = num_sge, .send_flags = flags },
	};

	if (pair->mr) {
		wr.rkey = pair->mr->rkey;
		wr.remote_addr = pair->mr->iova;
	}
	return ib_post_send(pair->client.id->qp, &wr.wr, NULL);
}

/* Moves the first byte of a page, and returns the status. */
static int transfer(struct pair *pair, enum ib_wr_opcode opcode)
{
	struct ib_sge sge = pair_sge(&pair->client, 1);

	KUNIT_ASSERT_EQ(pair->test, post(pair, opcode, &sge, 1, IB_SEND_SIGNALED), 0);
	return pair_completion(&pair->client).status;
}

static void expect_one_violation(struct pair *pair)
{
	KUNIT_EXPECT_EQ(pair->test, atomic_xchg(&strict_controls.violations, pair->violations),
			pair->violations + 1);
}

static int map_server_page(struct pair *pair)
{
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = pair->server.dma;
	sg_dma_len(&sg) = PAGE_SIZE;
	return ib_map_mr_sg(pair->mr, &sg, 1, NULL, PAGE_SIZE);
}

static void register_server_page(struct pair *pair, int access)
{
	struct ib_reg_wr wr = {
		.wr = { .opcode = IB_WR_REG_MR, .send_flags = IB_SEND_SIGNALED },
		.mr = ib_alloc_mr(pair->pd, IB_MR_TYPE_MEM_REG, 1),
		.access = access,
	};

	KUNIT_ASSERT_NOT_ERR_OR_NULL(pair->test, wr.mr);
	pair->mr = wr.mr;
	wr.key = wr.mr->rkey;
	KUNIT_ASSERT_EQ(pair->test, map_server_page(pair), 1);
	KUNIT_ASSERT_EQ(pair->test, ib_post_send(pair->client.id->qp, &wr.wr, NULL), 0);
	KUNIT_ASSERT_EQ(pair->test, (int)pair_completion(&pair->client).status, IB_WC_SUCCESS);
}

static void sync_for_cpu(struct pair_end *end)
{
	ib_dma_sync_single_for_cpu(end->pair->device, end->dma, 1, DMA_BIDIRECTIONAL);
}

static void data_needs_a_sync_at_each_end(struct kunit *test)
{
	struct pair *pair = connected(test);

	pair->client.page[0] = 42;
	pair_post_receive(&pair->server);
	KUNIT_EXPECT_EQ(test, transfer(pair, IB_WR_SEND), IB_WC_SUCCESS);
	sync_for_cpu(&pair->server);
	KUNIT_EXPECT_EQ(test, pair->server.page[0], 0);

	ib_dma_sync_single_for_device(pair->device, pair->client.dma, 1, DMA_BIDIRECTIONAL);
	pair_post_receive(&pair->server);
	KUNIT_EXPECT_EQ(test, transfer(pair, IB_WR_SEND), IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, pair->server.page[0], 0);
	sync_for_cpu(&pair->server);
	KUNIT_EXPECT_EQ(test, pair->server.page[0], 42);
}

static void a_pointer_is_no_dma_address(struct kunit *test)
{
	struct pair *pair = connected(test);
	struct ib_sge sge = pair_sge(&pair->client, 1);

	sge.addr = (uintptr_t)pair->client.page;
	pair_post_receive(&pair->server);
	KUNIT_ASSERT_EQ(test, post(pair, IB_WR_SEND, &sge, 1, 0), 0);
	KUNIT_EXPECT_EQ(test, (int)pair_completion(&pair->server).status, IB_WC_LOC_PROT_ERR);
	expect_one_violation(pair);
}

static void inline_data_takes_a_pointer_and_no_dma_address(struct kunit *test)
{
	struct pair *pair = connected(test);
	struct ib_sge sge = pair_sge(&pair->client, 1);
	u8 byte = 7;

	KUNIT_EXPECT_EQ(test, post(pair, IB_WR_SEND, &sge, 1, IB_SEND_INLINE), -EINVAL);
	expect_one_violation(pair);

	sge.addr = (uintptr_t)&byte;
	pair_post_receive(&pair->server);
	KUNIT_ASSERT_EQ(test, post(pair, IB_WR_SEND, &sge, 1, IB_SEND_INLINE), 0);
	KUNIT_EXPECT_EQ(test, pair_completion(&pair->server).byte_len, 1);
	sync_for_cpu(&pair->server);
	KUNIT_EXPECT_EQ(test, pair->server.page[0], 7);
}

static void completions_interrupt_in_hardirq(struct kunit *test)
{
	struct pair *pair = connected(test);

	ib_req_notify_cq(pair->client.cq, IB_CQ_NEXT_COMP);
	KUNIT_ASSERT_EQ(test, post(pair, IB_WR_RDMA_WRITE, NULL, 0, IB_SEND_SIGNALED), 0);
	wait_event_timeout(pair->wait, READ_ONCE(pair->interrupted), PAIR_PATIENCE);
	KUNIT_EXPECT_TRUE(test, pair->in_hardirq);
	KUNIT_EXPECT_EQ(test, ib_req_notify_cq(pair->client.cq,
					       IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS), 1);
}

static void a_read_has_one_segment_that_the_peer_may_write(struct kunit *test)
{
	struct pair *pair = connected(test);
	struct ib_sge two[] = { pair_sge(&pair->client, 1), pair_sge(&pair->client, 1) };

	register_server_page(pair, IB_ACCESS_REMOTE_READ);
	KUNIT_EXPECT_EQ(test, post(pair, IB_WR_RDMA_READ, two, 2, 0), -EINVAL);
	expect_one_violation(pair);
	KUNIT_EXPECT_EQ(test, transfer(pair, IB_WR_RDMA_READ), IB_WC_LOC_ACCESS_ERR);
	expect_one_violation(pair);
}

static void a_valid_mr_cannot_be_mapped_again(struct kunit *test)
{
	struct pair *pair = connected(test);

	register_server_page(pair, IB_ACCESS_REMOTE_READ);
	KUNIT_EXPECT_EQ(test, map_server_page(pair), -EINVAL);
	expect_one_violation(pair);
}

static void a_write_without_the_right_resets_the_connection(struct kunit *test)
{
	struct pair *pair = connected(test);

	register_server_page(pair, IB_ACCESS_REMOTE_READ);
	transfer(pair, IB_WR_RDMA_WRITE);
	pair_await(&pair->client, RDMA_CM_EVENT_DISCONNECTED);
	KUNIT_EXPECT_EQ(test, transfer(pair, IB_WR_SEND), IB_WC_WR_FLUSH_ERR);
}

static void unsignalled_work_keeps_its_slot(struct kunit *test)
{
	struct pair *pair = connected(test);
	int i;

	for (i = 0; i < PAIR_DEPTH; i++)
		KUNIT_ASSERT_EQ(test, post(pair, IB_WR_RDMA_WRITE, NULL, 0, 0), 0);
	KUNIT_EXPECT_EQ(test, post(pair, IB_WR_RDMA_WRITE, NULL, 0, 0), -ENOMEM);
	expect_one_violation(pair);
}

static void held_work_is_flushed_by_a_disconnect(struct kunit *test)
{
	struct pair *pair = connected(test);

	strict_controls.hold = true;
	KUNIT_ASSERT_EQ(test, post(pair, IB_WR_RDMA_WRITE, NULL, 0, IB_SEND_SIGNALED), 0);
	schedule_timeout_uninterruptible(HZ / 20);
	KUNIT_ASSERT_EQ(test, rdma_disconnect(pair->server.id), 0);
	KUNIT_EXPECT_EQ(test, (int)pair_completion(&pair->client).status, IB_WC_WR_FLUSH_ERR);
}

static void the_nth_verb_fails(struct kunit *test)
{
	struct pair *pair = connected(test);

	atomic_set(&strict_controls.fail_nth, 2);
	pair_post_receive(&pair->server);
	KUNIT_EXPECT_EQ(test, post(pair, IB_WR_SEND, NULL, 0, 0), -ENOMEM);
	KUNIT_EXPECT_STREQ(test, strict_controls.failed, "post_send");
	KUNIT_EXPECT_EQ(test, transfer(pair, IB_WR_SEND), IB_WC_SUCCESS);
}

static void instant_mode_completes_inside_the_post(struct kunit *test)
{
	struct pair *pair = connected(test);
	struct ib_wc wc;

	strict_controls.hold = true;
	strict_controls.instant = true;
	pair_post_receive(&pair->server);
	KUNIT_ASSERT_EQ(test, post(pair, IB_WR_SEND, NULL, 0, IB_SEND_SIGNALED), 0);
	KUNIT_EXPECT_EQ(test, ib_poll_cq(pair->client.cq, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, ib_poll_cq(pair->server.cq, 1, &wc), 1);
}

static struct kunit_case strict_cases[] = {
	KUNIT_CASE(data_needs_a_sync_at_each_end),
	KUNIT_CASE(a_pointer_is_no_dma_address),
	KUNIT_CASE(inline_data_takes_a_pointer_and_no_dma_address),
	KUNIT_CASE(completions_interrupt_in_hardirq),
	KUNIT_CASE(a_read_has_one_segment_that_the_peer_may_write),
	KUNIT_CASE(a_valid_mr_cannot_be_mapped_again),
	KUNIT_CASE(a_write_without_the_right_resets_the_connection),
	KUNIT_CASE(unsignalled_work_keeps_its_slot),
	KUNIT_CASE(held_work_is_flushed_by_a_disconnect),
	KUNIT_CASE(the_nth_verb_fails),
	KUNIT_CASE(instant_mode_completes_inside_the_post),
	{}
};

static struct kunit_suite strict_suite = {
	.name = "strict_rdma",
	.init = pair_init,
	.exit = pair_exit,
	.test_cases = strict_cases,
};
kunit_test_suite(strict_suite);

MODULE_DESCRIPTION("Tests of the strict adapter");
MODULE_LICENSE("GPL");
