// SPDX-License-Identifier: GPL-2.0-only
/* Sends, receives, RDMA writes and RDMA reads: their data, order and failures. */
#include <linux/sizes.h>
#include <linux/io.h>
#include "conformance.h"

#define GUARD		13
#define GUARD_SEED	9

static const int sizes[] = {
	0, 1, PAGE_SIZE - 1, PAGE_SIZE, PAGE_SIZE + 1, SZ_128K - 1, SZ_128K + 1,
};

static void size_name(const int *size, char *name)
{
	sprintf(name, "%d_bytes", *size);
}

KUNIT_ARRAY_PARAM(size, sizes, size_name);

/* Room for @size bytes at the odd offset GUARD, over separate pages. */
static struct kit_buf *guarded(struct kit *kit, int size, enum dat_mem_priv_flags privileges)
{
	int all = size + 2 * GUARD;
	struct kit_buf *buf = kit_register(kit, kit_valloc(kit, all + 6) + 6, all, privileges);

	kit_fill(buf, 0, GUARD, GUARD_SEED);
	kit_fill(buf, GUARD + size, GUARD, GUARD_SEED);
	return buf;
}

static bool holds_within_guards(struct kit_buf *buf, int size)
{
	return kit_holds(buf, 0, GUARD, GUARD_SEED) && kit_holds(buf, GUARD, size, RIG_SEED) &&
	       kit_holds(buf, GUARD + size, GUARD, GUARD_SEED);
}

static void completes(struct kit_end *end, enum dat_dto_operation operation, u64 length)
{
	struct kunit *test = end->kit->test;
	struct dat_dto_completion_event_data dto;

	dto = KIT_DONE(test, operation == DAT_DTO_RECEIVE ? end->recv : end->request, U64_MAX);
	SAME(test, dto.ep_handle, end->ep);
	KIT_EQ(test, dto.operation, operation);
	KIT_EQ(test, dto.transfered_length, length);
}

/* The same bytes are written, read back, and then sent. */
static void each_operation_moves_exactly_its_bytes(struct kunit *test)
{
	int size = *(const int *)test->param_value;
	union dat_context cookie = kit_cookie(U64_MAX);
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *first = guarded(r->kit, size, KIT_LOCAL);
	struct kit_buf *window = guarded(r->kit, size, KIT_ALL);
	struct kit_buf *copy = guarded(r->kit, size, KIT_LOCAL);
	struct kit_buf *last = guarded(r->kit, size, KIT_LOCAL);
	struct dat_rmr_triplet remote = kit_remote(window, GUARD, size + GUARD);
	struct dat_lmr_triplet local = kit_local(first, GUARD, size);

	kit_fill(first, GUARD, size, RIG_SEED);
	KIT_OK(test, dat_ep_post_rdma_write(r->a->ep, 1, &local, cookie, &remote, 0));
	completes(r->a, DAT_DTO_RDMA_WRITE, size);

	remote.segment_length = size;
	local = kit_local(copy, GUARD, size + GUARD);
	KIT_OK(test, dat_ep_post_rdma_read(r->a->ep, 1, &local, cookie, &remote, 0));
	completes(r->a, DAT_DTO_RDMA_READ, size);
	KIT_TRUE(test, holds_within_guards(window, size) && holds_within_guards(copy, size));

	local = kit_local(last, GUARD, size + GUARD);
	KIT_OK(test, dat_ep_post_recv(r->b->ep, 1, &local, cookie, 0));
	local = kit_local(copy, GUARD, size);
	KIT_OK(test, dat_ep_post_send(r->a->ep, 1, &local, cookie, 0));
	completes(r->a, DAT_DTO_SEND, size);
	completes(r->b, DAT_DTO_RECEIVE, size);
	KIT_TRUE(test, holds_within_guards(last, size));
}

static void receive_waits_for_the_connection_and_the_acceptor_may_speak_first(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	int held, span;

	KIT_OK(test, kit_recv(r->a, r->dst, RIG_BYTES, 1));
	KIT_OK(test, dat_ep_recv_query(r->a->ep, &held, &span));
	KIT_TRUE(test, held == 1 && span == 1 && !recv_idle(r->a) && request_idle(r->a));
	kit_connect(r->a, r->b);
	KIT_OK(test, kit_send(r->b, r->src, RIG_BYTES, 1, 0));
	KIT_DONE(test, r->a->recv, 1);
	KIT_TRUE(test, kit_holds(r->dst, 0, RIG_BYTES, RIG_SEED) && recv_idle(r->a));
}

static void segments_fill_in_order_and_empty_ones_are_ignored(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct dat_lmr_triplet empty = { .lmr_context = ~0U, .virtual_address = U64_MAX };
	struct dat_lmr_triplet to[] = { kit_local(r->dst, 500, 251), kit_local(r->dst, 0, 400) };
	struct dat_lmr_triplet from[] = { empty, kit_local(r->src, 0, 300) };

	need_two_segments(r->kit);
	KIT_OK(test, dat_ep_post_recv(r->b->ep, 2, to, kit_cookie(1), 0));
	memset(to, 0xff, sizeof(to));
	KIT_OK(test, dat_ep_post_recv(r->b->ep, 1, &empty, kit_cookie(2), 0));
	KIT_OK(test, dat_ep_post_send(r->a->ep, 2, from, kit_cookie(1), MORE));
	memset(from, 0xff, sizeof(from));
	KIT_OK(test, dat_ep_post_send(r->a->ep, 1, &empty, kit_cookie(2), 0));
	KIT_EQ(test, KIT_DONE(test, r->b->recv, 1).transfered_length, 300);
	KIT_EQ(test, KIT_DONE(test, r->b->recv, 2).transfered_length, 0);
	/* The pattern repeats after 251 bytes. */
	KIT_TRUE(test, kit_holds(r->dst, 500, 251, RIG_SEED) && kit_holds(r->dst, 0, 49, RIG_SEED));
	KIT_TRUE(test, kit_holds(r->dst, 49, 451, 0));
}

/* Either kind of sink: one that the peer may write to, and one that it may not. */
static void reads_into_several_segments_complete_once_each(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *window = kit_buf(r->kit, 2 * SZ_4K, KIT_ALL);
	struct kit_buf *open = kit_buf(r->kit, SZ_4K, KIT_ALL);
	struct kit_buf *closed = kit_buf(r->kit, SZ_4K, KIT_LOCAL);
	struct dat_lmr_triplet to[] = { kit_local(open, 0, SZ_4K), kit_local(closed, 0, SZ_4K) };
	struct dat_rmr_triplet remote = kit_remote(window, 0, 2 * SZ_4K);
	int i;

	need_two_segments(r->kit);
	kit_fill(window, 0, SZ_4K, 2);
	kit_fill(window, SZ_4K, SZ_4K, 3);
	for (i = 0; i < 10; i++)
		KIT_OK(test, dat_ep_post_rdma_read(r->a->ep, 2, to, kit_cookie(i), &remote,
						   i == 5 ? FENCE : 0));
	for (i = 0; i < 10; i++)
		KIT_EQ(test, KIT_DONE(test, r->a->request, i).transfered_length, 2 * SZ_4K);
	KIT_EMPTY(test, r->a->request);
	KIT_TRUE(test, kit_holds(open, 0, SZ_4K, 2) && kit_holds(closed, 0, SZ_4K, 3));
	KIT_OK(test, kit_read(r->a, open, kit_remote(window, SZ_4K, 99), 1));
	KIT_DONE(test, r->a->request, 1);
	KIT_TRUE(test, kit_holds(open, 0, 99, 3));
}

static void read_larger_than_any_sink_arrives_whole(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	u64 size = min_t(u64, SZ_256K + SZ_8K, r->kit->attr.max_lmr_block_size);
	struct kit_buf *window = kit_register(r->kit, kit_valloc(r->kit, size), size, KIT_ALL);

	r->dst = kit_register(r->kit, kit_valloc(r->kit, size), size, KIT_LOCAL);
	kit_fill(window, 0, size, 2);
	read_returns(r, kit_remote(window, 0, size), 2);
}

static void mixed_requests_complete_in_the_order_of_their_posts(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct dat_rmr_triplet remote = kit_remote(kit_buf(r->kit, 512, KIT_ALL), 0, 512);
	int i;

	for (i = 0; i < 15; i += 3) {
		KIT_OK(test, recv_empty(r->b, i));
		KIT_OK(test, kit_read(r->a, r->dst, remote, i));
		KIT_OK(test, send_empty(r->a, i + 1, 0));
		KIT_OK(test, kit_write(r->a, r->src, remote, i + 2));
	}
	for (i = 0; i < 15; i++)
		KIT_DONE(test, r->a->request, i);
	for (i = 0; i < 15; i += 3)
		KIT_DONE(test, r->b->recv, i);
}

/* The pause lets the read land with nobody having polled for it. */
static void fenced_send_carries_what_the_read_before_it_fetched(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *window = kit_buf(r->kit, RIG_BYTES, KIT_ALL);
	int round;

	for (round = 0; round < 8; round++) {
		struct dat_rmr_triplet remote = kit_remote(window, 0, round & 1 ? RIG_BYTES : 16);
		struct dat_lmr_triplet local = kit_local(r->src, 0, remote.segment_length);

		kit_fill(window, 0, RIG_BYTES, 2 + round);
		KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, 1));
		KIT_OK(test, dat_ep_post_rdma_read(r->a->ep, 1, &local, NO_COOKIE, &remote,
						   round & 2 ? SUPPRESS : SUPPRESS | MORE));
		if (round & 4)
			usleep_range(2000, 2500);
		KIT_OK(test, kit_send(r->a, r->src, local.segment_length, 1, FENCE));
		KIT_DONE(test, r->a->request, 1);
		KIT_DONE(test, r->b->recv, 1);
		KIT_TRUE(test, kit_holds(r->dst, 0, local.segment_length, 2 + round));
	}
}

static void message_too_long_for_its_buffer_breaks_the_connection(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	KIT_OK(test, kit_recv(r->b, r->dst, 100, 1));
	KIT_OK(test, kit_recv(r->b, r->dst, 100, 2));
	KIT_OK(test, kit_send(r->a, r->src, 101, 1, 0));
	KIT_EQ(test, KIT_DTO(test, r->b->recv, 1, DAT_DTO_ERR_LOCAL_LENGTH).transfered_length, 0);
	FLUSHED(test, r->b->recv, 2);
	CONN_EVENT(test, r->b, BROKEN);
	KIT_ENDED(test, r->a);
	KIT_DTO(test, r->a->request, 1, r->kit->iwarp ? KIT_ANY_STATUS : KIT_ANY_ERROR);
	KIT_TRUE(test, kit_holds(r->dst, 100, RIG_BYTES - 100, 0));
}

static void late_receive_is_awaited_except_on_iwarp(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	KIT_OK(test, kit_send(r->a, r->src, RIG_BYTES, 1, 0));
	msleep(200);
	if (r->kit->iwarp) {
		KIT_ENDED(test, r->a);
		KIT_ENDED(test, r->b);
	}
	KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, 2));
	KIT_DTO(test, r->b->recv, 2, r->kit->iwarp ? DAT_DTO_ERR_FLUSHED : DAT_DTO_SUCCESS);
	KIT_DTO(test, r->a->request, 1, r->kit->iwarp ? KIT_ANY_STATUS : DAT_DTO_SUCCESS);
	KIT_TRUE(test, kit_holds(r->dst, 0, RIG_BYTES, r->kit->iwarp ? 0 : RIG_SEED));
}

static void failed_suppressed_request_has_its_event_and_flushes_the_rest(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *window = kit_buf(r->kit, 64, KIT_ALL);
	struct dat_rmr_triplet remote = kit_remote(window, 1, 64);
	struct dat_lmr_triplet local = kit_local(r->dst, 0, 64);
	int status;

	KIT_OK(test, dat_ep_post_rdma_read(r->a->ep, 1, &local, kit_cookie(1), &remote, SUPPRESS));
	KIT_OK(test, kit_read(r->a, r->dst, kit_remote(window, 0, 64), 2));
	status = access_error(r, 1, KIT_ANY_ERROR);
	KIT_EQ(test, FLUSHED(test, r->a->request, 2).operation, DAT_DTO_RDMA_READ);
	if (r->kit->iwarp)
		KIT_ENDED(test, r->a);
	else if (status == DAT_DTO_ERR_FLUSHED)
		CONN_EVENT(test, r->a, DISCONNECTED);
	else
		CONN_EVENT(test, r->a, BROKEN);
}

/* The region is the third page of a buffer and then its first, and is sent back to front. */
static void segments_may_go_backwards_through_scattered_pages(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_buf *pages = kit_buf(kit, 4 * PAGE_SIZE, KIT_LOCAL);
	struct kit_buf *window = kit_buf(kit, 200, KIT_ALL);
	u64 list[] = { virt_to_phys(pages->data + 2 * PAGE_SIZE), virt_to_phys(pages->data) };
	struct dat_lmr_triplet iov[] = {
		{ .virtual_address = PAGE_SIZE, .segment_length = 100 },
		{ .virtual_address = 0, .segment_length = 100 },
	};
	struct dat_rmr_triplet remote = kit_remote(window, 0, 200);
	union dat_region_description region = { .for_array = list };
	struct rig *r = connected_rig(test, NULL);
	struct dat_lmr *lmr;

	need_two_segments(kit);
	kit_fill(pages, 0, 100, RIG_SEED);
	kit_fill(pages, 2 * PAGE_SIZE, 100, RIG_SEED + 1);
	KIT_OK(test, dat_lmr_kcreate(kit->ia, DAT_MEM_TYPE_PHYSICAL, region, 2, kit->pz, KIT_LOCAL,
				     0, &lmr, &iov[0].lmr_context, NULL, NULL, NULL));
	iov[1].lmr_context = iov[0].lmr_context;

	KIT_OK(test, kit_recv(r->b, r->dst, 200, 0));
	KIT_OK(test, dat_ep_post_rdma_write(r->a->ep, 2, iov, NO_COOKIE, &remote, 0));
	KIT_OK(test, dat_ep_post_send(r->a->ep, 2, iov, NO_COOKIE, 0));
	KIT_DONE(test, r->b->recv, 0);
	KIT_TRUE(test, kit_holds(r->dst, 0, 100, RIG_SEED));
	KIT_TRUE(test, kit_holds(r->dst, 100, 100, RIG_SEED + 1));
	KIT_TRUE(test, kit_holds(window, 0, 100, RIG_SEED));
	KIT_TRUE(test, kit_holds(window, 100, 100, RIG_SEED + 1));
}

#define CHAIN		12
#define CHAIN_PIECE	64

/* On iWARP the write at the end completes first, and must not vouch for the reads. */
static void chain_reads(struct rig *r, struct kit_buf *window, struct kit_buf *sink, u8 seed)
{
	struct dat_rmr_triplet nothing = {};
	int i;

	kit_fill(window, 0, CHAIN * CHAIN_PIECE, seed);
	for (i = 0; i < CHAIN; i++) {
		struct dat_lmr_triplet local = kit_local(sink, i * CHAIN_PIECE, CHAIN_PIECE);
		struct dat_rmr_triplet remote = kit_remote(window, i * CHAIN_PIECE, CHAIN_PIECE);

		KIT_OK(r->test, dat_ep_post_rdma_read(r->a->ep, 1, &local, kit_cookie(i), &remote,
						      MORE | (i == seed ? 0 : SUPPRESS)));
	}
	KIT_OK(r->test, dat_ep_post_rdma_write(r->a->ep, 0, NULL, kit_cookie(CHAIN), &nothing, 0));
	KIT_DONE(r->test, r->a->request, seed);
	KIT_DONE(r->test, r->a->request, CHAIN);
	KIT_TRUE(r->test, kit_holds(sink, 0, CHAIN * CHAIN_PIECE, seed));
	KIT_TRUE(r->test, request_idle(r->a));
}

static void chained_suppressed_reads_arrive_before_the_next_event(struct kunit *test)
{
	struct kit_buf *window = kit_buf(test->priv, RIG_BYTES, KIT_ALL);
	struct kit_buf *exposed = kit_buf(test->priv, RIG_BYTES, KIT_ALL);
	struct rig *r = connected_rig(test, NULL);
	u8 seed;

	for (seed = 1; seed < CHAIN; seed++)
		chain_reads(r, window, seed % 3 ? exposed : r->dst, seed);
}

/* The read is still in the queue when the fenced request is posted. Drivers drop such fences. */
static void fenced_write_and_bind_wait_for_the_read_before_them(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *source = kit_buf(r->kit, RIG_BYTES, KIT_ALL);
	struct kit_buf *target = kit_buf(r->kit, RIG_BYTES, KIT_ALL);
	struct dat_rmr_triplet from = kit_remote(source, 0, RIG_BYTES);
	struct dat_rmr_triplet to = kit_remote(target, 0, RIG_BYTES);
	struct dat_lmr_triplet local = kit_local(r->dst, 0, RIG_BYTES);
	struct dat_rmr *rmr;
	u32 key;

	kit_fill(source, 0, RIG_BYTES, 2);
	KIT_OK(test, dat_ep_post_rdma_read(r->a->ep, 1, &local, NO_COOKIE, &from, SUPPRESS | MORE));
	KIT_OK(test, dat_ep_post_rdma_write(r->a->ep, 1, &local, kit_cookie(1), &to, FENCE));
	KIT_DONE(test, r->a->request, 1);
	ping(r->a, r->b);
	KIT_TRUE(test, kit_holds(target, 0, RIG_BYTES, 2));

	rmr = new_rmr(r->kit);
	for (int i = 0; i < 2; i++) {
		KIT_OK(test, dat_ep_post_rdma_read(r->a->ep, 1, &local, NO_COOKIE, &from,
						   SUPPRESS | MORE));
		KIT_OK(test,
		       dat_rmr_bind(rmr, &local, KIT_REMOTE, r->a->ep, kit_cookie(2), FENCE, &key));
		bind_event(r->a, 2, DAT_DTO_SUCCESS);
	}
}

/* A storage target answers a small read so, and cxgb4 has a short cut for it. */
static void small_write_and_its_notice_go_out_together(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *target = kit_buf(r->kit, RIG_BYTES, KIT_ALL);
	struct dat_rmr_triplet to = kit_remote(target, 0, 32);
	struct dat_lmr_triplet from = kit_local(r->src, 0, 32);

	for (int count = 0; count < 2; count++) {
		KIT_OK(test, kit_recv(r->b, r->dst, 16, 1));
		KIT_OK(test, dat_ep_post_rdma_write(r->a->ep, count, &from, NO_COOKIE, &to,
						    SUPPRESS | MORE));
		KIT_OK(test, kit_send(r->a, r->src, 16, 2, 0));
		KIT_DONE(test, r->a->request, 2);
		KIT_DONE(test, r->b->recv, 1);
	}
	KIT_TRUE(test, kit_holds(target, 0, 32, RIG_SEED) && kit_holds(r->dst, 0, 16, RIG_SEED));
}

/* Bounce buffers move such a region within its pages. Its neighbours must stay as they are. */
static void region_that_fills_its_first_and_last_page_in_part_is_reached(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	u64 size = PAGE_SIZE + 200;
	u8 *pages = kit_alloc(r->kit, 4 * PAGE_SIZE), *start = pages + PAGE_SIZE - 100;
	struct kit_buf *window = kit_register(r->kit, start, size, KIT_ALL);
	struct kit_buf *source = kit_register(r->kit, kit_valloc(r->kit, 2 * size) + 7, size,
					      KIT_LOCAL);

	start[-1] = 1;
	start[size] = 1;
	kit_fill(source, 0, size, 2);
	KIT_OK(test, kit_write(r->a, source, kit_remote(window, 0, size), 1));
	KIT_DONE(test, r->a->request, 1);
	ping(r->a, r->b);
	KIT_TRUE(test, kit_holds(window, 0, size, 2) && start[-1] == 1 && start[size] == 1);

	kit_fill(window, 0, size, 3);
	KIT_OK(test, kit_read(r->a, source, kit_remote(window, 0, size), 2));
	KIT_DONE(test, r->a->request, 2);
	KIT_TRUE(test, kit_holds(source, 0, size, 3));
}

static struct kunit_case transfer_cases[] = {
	KUNIT_CASE(segments_may_go_backwards_through_scattered_pages),
	KUNIT_CASE_PARAM(each_operation_moves_exactly_its_bytes, size_gen_params),
	KUNIT_CASE(receive_waits_for_the_connection_and_the_acceptor_may_speak_first),
	KUNIT_CASE(segments_fill_in_order_and_empty_ones_are_ignored),
	KUNIT_CASE(reads_into_several_segments_complete_once_each),
	KUNIT_CASE(read_larger_than_any_sink_arrives_whole),
	KUNIT_CASE(mixed_requests_complete_in_the_order_of_their_posts),
	KUNIT_CASE(fenced_send_carries_what_the_read_before_it_fetched),
	KUNIT_CASE(fenced_write_and_bind_wait_for_the_read_before_them),
	KUNIT_CASE(small_write_and_its_notice_go_out_together),
	KUNIT_CASE(region_that_fills_its_first_and_last_page_in_part_is_reached),
	KUNIT_CASE(message_too_long_for_its_buffer_breaks_the_connection),
	KUNIT_CASE(late_receive_is_awaited_except_on_iwarp),
	KUNIT_CASE(failed_suppressed_request_has_its_event_and_flushes_the_rest),
	KUNIT_CASE(chained_suppressed_reads_arrive_before_the_next_event),
	{}
};

CONFORMANCE_SUITE(transfer);
