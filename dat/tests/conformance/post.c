// SPDX-License-Identifier: GPL-2.0-only
/* What a post refuses at the call. A refused post never completes. */
#include "conformance.h"

#define LOCAL_READ	DAT_MEM_PRIV_LOCAL_READ_FLAG
#define LOCAL_WRITE	DAT_MEM_PRIV_LOCAL_WRITE_FLAG

static const struct operation {
	const char *name;
	enum dat_dto_operation number;
	bool fills;
} operations[] = {
	{ "send", DAT_DTO_SEND },
	{ "rdma_write", DAT_DTO_RDMA_WRITE },
	{ "rdma_read", DAT_DTO_RDMA_READ, true },
	{ "receive", DAT_DTO_RECEIVE, true },
};

static void operation_name(const struct operation *operation, char *name)
{
	strscpy(name, operation->name, KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(operation, operations, operation_name);

static u32 post(struct rig *r, int count, const struct dat_lmr_triplet *iov, u32 flags)
{
	const struct operation *operation = r->test->param_value;
	struct dat_rmr_triplet remote = { .segment_length = 8 };

	switch (operation->number) {
	case DAT_DTO_SEND:
		return dat_ep_post_send(r->a->ep, count, iov, NO_COOKIE, flags);
	case DAT_DTO_RDMA_WRITE:
		return dat_ep_post_rdma_write(r->a->ep, count, iov, NO_COOKIE, &remote, flags);
	case DAT_DTO_RDMA_READ:
		return dat_ep_post_rdma_read(r->a->ep, count, iov, NO_COOKIE, &remote, flags);
	default:
		return dat_ep_post_recv(r->a->ep, count, iov, NO_COOKIE, flags);
	}
}

static u32 post_range(struct rig *r, struct kit_buf *buf, u64 offset, u64 length)
{
	struct dat_lmr_triplet local = kit_local(buf, offset, length);

	return post(r, 1, &local, 0);
}

static void nothing_was_posted(struct rig *r)
{
	KIT_TRUE(r->test, recv_idle(r->a) && request_idle(r->a));
	KIT_EMPTY(r->test, r->a->recv);
	KIT_EMPTY(r->test, r->a->request);
	ping(r->a, r->b);
}

static void bad_segments_and_flags_are_refused(struct kunit *test)
{
	const struct operation *operation = test->param_value;
	struct rig *r = connected_rig(test, NULL);
	struct dat_lmr_triplet local = kit_local(r->src, 0, 8);
	bool fills = operation->fills;
	struct kit_buf *buf;

	BAD_ARG(test, post_range(r, r->src, RIG_BYTES - 7, 8), 3);
	BAD_ARG(test, post_range(r, r->src, -1, 8), 3);
	BAD_ARG(test, post_range(r, r->src, 8, U64_MAX - 3), 3);
	BAD_ARG(test, post(r, 1, NULL, 0), 3);
	BAD_ARG(test, post(r, -1, &local, 0), 2);
	BAD_VALUE(test, post(r, 1, &local, UNSIGNALLED));
	BAD_VALUE(test, post(r, 1, &local, DAT_COMPLETION_EVD_THRESHOLD_FLAG));
	if (operation->number != DAT_DTO_SEND)
		BAD_VALUE(test, post(r, 1, &local, SOLICITED));
	if (operation->number == DAT_DTO_RECEIVE)
		BAD_ARG(test, post(r, 1, &local, SUPPRESS), 5);

	buf = kit_buf(r->kit, 8, fills ? LOCAL_READ : LOCAL_WRITE);
	KIT_FAILS_AS(test, post_range(r, buf, 0, 8), DAT_PRIVILEGES_VIOLATION,
		     fills ? DAT_PRIVILEGES_WRITE : DAT_PRIVILEGES_READ);
	KIT_OK(test, dat_lmr_free(r->dst->lmr));
	KIT_FAILS(test, post_range(r, r->dst, 0, 8), DAT_PRIVILEGES_VIOLATION);
	buf = kit_buf(kit_open(test, kit_ia_name()), 8, KIT_LOCAL);
	KIT_FAILS(test, post_range(r, buf, 0, 8), DAT_PRIVILEGES_VIOLATION);
	KIT_OK(test, dat_pz_create(r->kit->ia, &r->kit->pz));
	KIT_FAILS_AS(test, post_range(r, kit_buf(r->kit, 8, KIT_LOCAL), 0, 8),
		     DAT_PROTECTION_VIOLATION, fills ? DAT_PROTECTION_WRITE : DAT_PROTECTION_READ);
	nothing_was_posted(r);
}

static void lengths_must_fit_the_other_side_and_the_eps_limits(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct kit_buf *window = kit_buf(test->priv, RIG_BYTES, KIT_ALL);
	struct dat_rmr_triplet remote = kit_remote(window, 0, 9);
	struct dat_lmr_triplet local;
	struct rig *r;

	attr.max_message_size = 100;
	attr.max_rdma_size = 200;
	r = connected_rig(test, &attr);
	local = kit_local(r->src, 0, 8);
	TOO_LONG(test, dat_ep_post_rdma_read(r->a->ep, 1, &local, NO_COOKIE, &remote, 0));
	local.segment_length = 10;
	TOO_LONG(test, dat_ep_post_rdma_write(r->a->ep, 1, &local, NO_COOKIE, &remote, 0));
	BAD_ARG(test, dat_ep_post_rdma_write(r->a->ep, 1, &local, NO_COOKIE, NULL, 0), 5);
	BAD_ARG(test, dat_ep_post_rdma_read(r->a->ep, 1, &local, NO_COOKIE, NULL, 0), 5);
	TOO_LONG(test, kit_send(r->a, r->src, 101, 1, 0));
	TOO_LONG(test, kit_write(r->a, r->src, kit_remote(window, 0, 201), 1));
	TOO_LONG(test, kit_read(r->a, r->dst, kit_remote(window, 0, 201), 1));
	nothing_was_posted(r);

	write_lands(r, kit_remote(window, 0, 200));
	read_returns(r, kit_remote(window, 0, 200), RIG_SEED);
	KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, 1));
	KIT_OK(test, kit_send(r->a, r->src, 100, 1, 0));
	KIT_EQ(test, KIT_DONE(test, r->b->recv, 1).transfered_length, 100);
}

static void post_holds_its_place_until_its_event_is_taken(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct rig *r;
	int i;

	attr.max_recv_dtos = 3;
	attr.max_request_dtos = 3;
	r = connected_rig(test, &attr);
	for (i = 0; i < 3; i++) {
		KIT_OK(test, recv_empty(r->b, i));
		KIT_OK(test, send_empty(r->a, i, 0));
	}
	KIT_UNTIL(test, request_idle(r->a) && recv_idle(r->b));
	NO_ROOM(test, recv_empty(r->b, 9));
	NO_ROOM(test, send_empty(r->a, 9, 0));
	for (i = 0; i < 7; i++) {
		KIT_DONE(test, r->b->recv, i);
		KIT_DONE(test, r->a->request, i);
		KIT_OK(test, recv_empty(r->b, i + 3));
		KIT_OK(test, send_empty(r->a, i + 3, 0));
	}
}

static struct kunit_case post_cases[] = {
	KUNIT_CASE_PARAM(bad_segments_and_flags_are_refused, operation_gen_params),
	KUNIT_CASE(lengths_must_fit_the_other_side_and_the_eps_limits),
	KUNIT_CASE(post_holds_its_place_until_its_event_is_taken),
	{}
};

CONFORMANCE_SUITE(post);
