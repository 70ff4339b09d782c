// SPDX-License-Identifier: GPL-2.0-only
/* Immediate data, atomics and send with invalidate: each works, or is refused. */
#include "conformance.h"

#define ATOMIC DAT_IB_MEM_PRIV_REMOTE_ATOMIC

static void write_with_immediate_data_completes_a_receive(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *window = kit_buf(r->kit, 200, KIT_ALL);
	struct dat_rmr_triplet remote = kit_remote(window, 0, 200);
	struct dat_lmr_triplet local = kit_local(r->src, 0, 200);
	struct dat_dto_completion_event_data dto;
	u32 ret;

	KIT_OK(test, kit_recv(r->b, r->dst, 8, 2));
	ret = dat_ib_post_rdma_write_immed(r->a->ep, 1, &local, kit_cookie(1), &remote,
					   0x01020304, SOLICITED);
	if (!(r->kit->attr.extensions & DAT_EXT_IMMEDIATE)) {
		UNSUPPORTED(test, ret);
		return;
	}
	KIT_OK(test, ret);
	KIT_DONE(test, r->a->request, 1);
	dto = KIT_DONE(test, r->b->recv, 2);
	KIT_EQ(test, dto.operation, DAT_DTO_RECEIVE_IMMEDIATE);
	KIT_EQ(test, dto.immediate_data, 0x01020304);
	KIT_EQ(test, dto.transfered_length, 200);
	KIT_TRUE(test, kit_holds(window, 0, 200, RIG_SEED) && kit_holds(r->dst, 0, 8, 0));
}

static void atomics_are_refused(struct rig *r)
{
	union dat_region_description region = { .for_va = r->dst->data };
	struct dat_lmr_triplet local = kit_local(r->dst, 0, 8);
	struct dat_rmr_triplet remote = { .segment_length = 8 };
	struct kunit *test = r->test;
	struct dat_lmr *lmr;
	u32 key;

	UNSUPPORTED(test, dat_ib_post_fetch_and_add(r->a->ep, 1, &local, NO_COOKIE, &remote, 0));
	UNSUPPORTED(test, dat_ib_post_cmp_and_swap(r->a->ep, 1, 2, &local, NO_COOKIE, &remote, 0));
	UNSUPPORTED(test, dat_lmr_kcreate(r->kit->ia, DAT_MEM_TYPE_VIRTUAL, region, 8, r->kit->pz,
					  ATOMIC, 0, &lmr, NULL, NULL, NULL, NULL));
	UNSUPPORTED(test, dat_rmr_bind(new_rmr(r->kit), &local, ATOMIC, r->a->ep, NO_COOKIE, 0,
				       &key));
}

static void returned(struct rig *r, enum dat_dto_operation operation, u64 old)
{
	struct dat_dto_completion_event_data dto = KIT_DONE(r->test, r->a->request, 0);

	KIT_EQ(r->test, dto.operation, operation);
	KIT_EQ(r->test, dto.transfered_length, 8);
	KIT_EQ(r->test, *(u64 *)r->dst->data, old);
}

static void atomics_return_the_old_value(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct dat_lmr_triplet local = kit_local(r->dst, 0, 8);
	struct dat_ep *ep = r->a->ep;
	struct dat_rmr_triplet remote;
	const u64 big = BIT_ULL(40);
	u32 ret;

	if (!(r->kit->attr.extensions & DAT_EXT_ATOMIC)) {
		atomics_are_refused(r);
		return;
	}
	remote = kit_remote(kit_buf(r->kit, 16, KIT_LOCAL | ATOMIC), 0, 8);
	KIT_OK(test, dat_ib_post_fetch_and_add(ep, big, &local, NO_COOKIE, &remote, 0));
	returned(r, DAT_DTO_FETCH_AND_ADD, 0);
	KIT_OK(test, dat_ib_post_cmp_and_swap(ep, 1, 2, &local, NO_COOKIE, &remote, 0));
	returned(r, DAT_DTO_CMP_AND_SWAP, big);
	KIT_OK(test, dat_ib_post_cmp_and_swap(ep, big, 3, &local, NO_COOKIE, &remote, 0));
	returned(r, DAT_DTO_CMP_AND_SWAP, big);
	KIT_OK(test, dat_ib_post_fetch_and_add(ep, 0, &local, NO_COOKIE, &remote, 0));
	returned(r, DAT_DTO_FETCH_AND_ADD, 3);

	/* An adapter may refuse a result that is not aligned, but then it does so at the post. */
	local.virtual_address += 4;
	ret = dat_ib_post_fetch_and_add(ep, 0, &local, NO_COOKIE, &remote, 0);
	if (ret)
		BAD_ARG(test, ret, 3);
	else
		KIT_DONE(test, r->a->request, 0);
	local.virtual_address -= 4;

	remote.target_address += 4;
	BAD_ARG(test, dat_ib_post_fetch_and_add(ep, 1, &local, NO_COOKIE, &remote, 0), 5);
	BAD_ARG(test, dat_ib_post_cmp_and_swap(ep, 1, 2, &local, NO_COOKIE, &remote, 0), 6);
	remote = kit_remote(kit_buf(r->kit, 8, KIT_ALL), 0, 7);
	TOO_LONG(test, dat_ib_post_fetch_and_add(ep, 1, &local, NO_COOKIE, &remote, 0));
	remote.segment_length = 8;
	KIT_OK(test, dat_ib_post_fetch_and_add(ep, 1, &local, NO_COOKIE, &remote, 0));
	access_error(r, 0, KIT_ANY_ERROR);
}

static void peer_that_invalidates_an_lmr_loses_its_connection(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	u32 key = kit_buf(r->kit, 8, KIT_ALL)->rmr_context;

	need_extension(r->kit, DAT_EXT_INVALIDATE);
	KIT_OK(test, recv_empty(r->b, 1));
	KIT_OK(test, recv_empty(r->b, 2));
	KIT_OK(test, dat_ep_post_send_with_invalidate(r->a->ep, 0, NULL, NO_COOKIE, 0, false, key));
	KIT_EQ(test, KIT_DONE(test, r->b->recv, 1).operation, DAT_DTO_RECEIVE);
	KIT_OK(test, dat_ep_post_send_with_invalidate(r->a->ep, 0, NULL, NO_COOKIE, 0, true, key));
	KIT_DTO(test, r->b->recv, 2, KIT_ANY_ERROR);
	CONN_EVENT(test, r->b, BROKEN);
}

static struct kunit_case extensions_cases[] = {
	KUNIT_CASE(write_with_immediate_data_completes_a_receive),
	KUNIT_CASE(atomics_return_the_old_value),
	KUNIT_CASE(peer_that_invalidates_an_lmr_loses_its_connection),
	{}
};

CONFORMANCE_SUITE(extensions);
