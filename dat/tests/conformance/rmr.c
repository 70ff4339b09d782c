// SPDX-License-Identifier: GPL-2.0-only
/* Remote memory regions. End b binds them, and end a uses their keys. */
#include "conformance.h"

#define WINDOW 128

struct rmr_rig {
	struct rig *r;
	struct dat_rmr *rmr;
	struct kit_buf *buf;
	struct dat_rmr_triplet remote;	/* of the latest bind */
};

static u32 try_bind(struct rmr_rig *w, u64 offset, u64 length, u32 privileges, u32 flags)
{
	struct dat_lmr_triplet range = kit_local(w->buf, offset, length);

	w->remote = kit_remote(w->buf, offset, length);
	return dat_rmr_bind(w->rmr, &range, privileges, w->r->b->ep, kit_cookie(7), flags,
			    &w->remote.rmr_context);
}

static void bind(struct rmr_rig *w, u64 offset, u64 length, u32 privileges)
{
	KIT_OK(w->r->test, try_bind(w, offset, length, privileges, 0));
	SAME(w->r->test, bind_event(w->r->b, 7, DAT_RMR_BIND_SUCCESS).rmr_handle, w->rmr);
}

static struct rmr_rig *rmr_rig(struct kunit *test)
{
	struct rmr_rig *w = kit_alloc(test->priv, sizeof(*w));

	w->r = connected_rig(test, NULL);
	w->rmr = new_rmr(test->priv);
	w->buf = kit_buf(test->priv, 2 * PAGE_SIZE, KIT_LOCAL);
	w->buf->exposed = true;
	ping(w->r->a, w->r->b);
	return w;
}

static struct dat_rmr_param rmr_param(struct rmr_rig *w)
{
	struct dat_rmr_param param;

	KIT_OK(w->r->test, dat_rmr_query(w->rmr, DAT_RMR_FIELD_ALL, &param));
	return param;
}

static void bind_opens_its_range_with_its_rights_and_pins_the_lmr(struct kunit *test)
{
	struct rmr_rig *w = rmr_rig(test);
	struct dat_rmr_param param = rmr_param(w);
	u64 offset = PAGE_SIZE - 7;

	KIT_TRUE(test, param.ia_handle == w->r->kit->ia && param.pz_handle == w->r->kit->pz);
	KIT_EQ(test, param.rmr_context | param.lmr_triplet.segment_length, 0);
	bind(w, offset, WINDOW, KIT_REMOTE);
	param = rmr_param(w);
	KIT_EQ(test, param.rmr_context, w->remote.rmr_context);
	KIT_EQ(test, param.lmr_triplet.virtual_address, w->remote.target_address);
	KIT_EQ(test, param.mem_priv, KIT_REMOTE);
	BAD_STATE(test, dat_lmr_free(w->buf->lmr), LMR_IN_USE);

	write_lands(w->r, w->remote);
	read_returns(w->r, w->remote, RIG_SEED);
	w->remote.target_address++;
	write_is_refused(w->r, w->remote);
	reconnect(w->r);
	bind(w, 0, WINDOW, DAT_MEM_PRIV_REMOTE_READ_FLAG);
	write_is_refused(w->r, w->remote);
	KIT_TRUE(test, kit_holds(w->buf, 0, offset, 0) && kit_holds(w->buf, offset + WINDOW, 8, 0));
	KIT_TRUE(test, kit_holds(w->buf, offset, WINDOW, RIG_SEED));
}

static void end_by_rebind(struct rmr_rig *w)
{
	bind(w, 0, WINDOW, KIT_REMOTE);
}

static void end_by_two_rebinds(struct rmr_rig *w)
{
	end_by_rebind(w);
	end_by_rebind(w);
}

static void end_by_unbind(struct rmr_rig *w)
{
	bind(w, 0, 0, 0);
}

static void end_by_invalidate(struct rmr_rig *w)
{
	KIT_OK(w->r->test, dat_rmr_invalidate(w->rmr, w->r->b->ep, kit_cookie(8), 0));
	bind_event(w->r->b, 8, DAT_RMR_BIND_SUCCESS);
}

static void end_by_the_peers_send(struct rmr_rig *w)
{
	struct dat_lmr_triplet local = kit_local(w->r->src, 0, 8);
	struct dat_dto_completion_event_data dto;
	struct kunit *test = w->r->test;

	need_extension(w->r->kit, DAT_EXT_INVALIDATE);
	KIT_OK(test, kit_recv(w->r->b, w->r->dst, 8, 1));
	KIT_OK(test, dat_ep_post_send_with_invalidate(w->r->a->ep, 1, &local, kit_cookie(1), 0,
						      true, w->remote.rmr_context));
	KIT_DONE(test, w->r->a->request, 1);
	dto = KIT_DONE(test, w->r->b->recv, 1);
	KIT_EQ(test, dto.operation, DAT_DTO_RECEIVE_WITH_INVALIDATE);
	KIT_EQ(test, dto.rmr_context, w->remote.rmr_context);
	KIT_TRUE(test, kit_holds(w->r->dst, 0, 8, RIG_SEED));
}

static void end_by_revoke(struct rmr_rig *w)
{
	KIT_OK(w->r->test, dat_rmr_revoke(w->rmr));
}

static void end_by_free(struct rmr_rig *w)
{
	KIT_OK(w->r->test, dat_rmr_free(w->rmr));
	w->rmr = new_rmr(w->r->kit);
}

static const struct ending {
	const char *name;
	void (*end)(struct rmr_rig *w);
	bool stays_bound;
} endings[] = {
	{ "rebind", end_by_rebind, true },
	{ "two_rebinds", end_by_two_rebinds, true },
	{ "unbind", end_by_unbind },
	{ "invalidate", end_by_invalidate },
	{ "send_with_invalidate", end_by_the_peers_send },
	{ "revoke", end_by_revoke },
	{ "free", end_by_free },
};

static void ending_name(const struct ending *ending, char *name)
{
	strscpy(name, ending->name, KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(ending, endings, ending_name);

static void old_key_fails_and_the_memory_is_untouched(struct kunit *test)
{
	const struct ending *ending = test->param_value;
	struct rmr_rig *w = rmr_rig(test);
	struct dat_rmr_triplet old;

	bind(w, 0, WINDOW, KIT_REMOTE);
	old = w->remote;
	write_lands(w->r, old);
	kit_fill(w->buf, 0, WINDOW, 5);
	ending->end(w);
	KIT_EQ(test, !!rmr_param(w).lmr_triplet.segment_length, ending->stays_bound);
	write_is_refused(w->r, old);
	KIT_TRUE(test, kit_holds(w->buf, 0, WINDOW, 5));
	if (!ending->stays_bound) {
		KIT_OK(test, dat_lmr_free(w->buf->lmr));
		w->buf = w->r->src;
		w->buf->exposed = true;
	}

	reconnect(w->r);
	ping(w->r->a, w->r->b);
	kit_fill(w->buf, 0, WINDOW, 6);
	bind(w, 0, WINDOW, KIT_REMOTE);
	read_returns(w->r, w->remote, 6);
}

static void send_straight_after_a_bind_announces_a_key_that_works(struct kunit *test)
{
	struct rmr_rig *w = rmr_rig(test);
	int i;

	for (i = 0; i < 5; i++) {
		KIT_OK(test, recv_empty(w->r->a, i));
		KIT_OK(test, try_bind(w, i * WINDOW, WINDOW, KIT_REMOTE, SUPPRESS));
		KIT_OK(test, send_empty(w->r->b, i, 0));
		KIT_DONE(test, w->r->a->recv, i);
		write_lands(w->r, w->remote);
		KIT_DONE(test, w->r->b->request, i);
		KIT_TRUE(test, kit_holds(w->buf, i * WINDOW, WINDOW, RIG_SEED));
	}
}

static void bind_checks_range_rights_and_zones(struct kunit *test)
{
	struct rmr_rig *w = rmr_rig(test);
	struct dat_lmr_triplet range = kit_local(w->buf, 0, 8);
	struct kit *kit = test->priv;
	struct dat_ep *ep = w->r->b->ep;
	u32 key;

	BAD_ARG(test, dat_rmr_create(kit->pz, NULL), 2);
	BAD_ARG(test, dat_rmr_bind(w->rmr, NULL, KIT_REMOTE, ep, NO_COOKIE, 0, &key), 2);
	BAD_ARG(test, dat_rmr_bind(w->rmr, &range, KIT_REMOTE, ep, NO_COOKIE, 0, NULL), 7);
	BAD_STATE(test, dat_rmr_invalidate(w->rmr, kit_end(kit, NULL)->ep, NO_COOKIE, 0),
		  EP_UNCONNECTED);
	BAD_ARG(test, dat_rmr_invalidate(w->rmr, ep, NO_COOKIE, SOLICITED), 4);
	BAD_ARG(test, try_bind(w, 1, w->buf->size, KIT_REMOTE, 0), 2);
	BAD_ARG(test, try_bind(w, 0, 8, 0x80, 0), 3);
	BAD_ARG(test, try_bind(w, 0, 8, KIT_REMOTE, UNSIGNALLED), 6);
	KIT_OK(test, dat_rmr_create_sized(kit->pz, 1, &w->rmr));
	TOO_LONG(test, try_bind(w, PAGE_SIZE - 1, 2, KIT_REMOTE, 0));

	w->buf = kit_buf(kit, 8, DAT_MEM_PRIV_LOCAL_READ_FLAG);
	KIT_FAILS(test, try_bind(w, 0, 8, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, 0),
		  DAT_PRIVILEGES_VIOLATION);
	w->buf = kit_buf(kit, 8, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
	KIT_FAILS(test, try_bind(w, 0, 8, DAT_MEM_PRIV_REMOTE_READ_FLAG, 0),
		  DAT_PRIVILEGES_VIOLATION);
	KIT_OK(test, dat_lmr_free(w->buf->lmr));
	KIT_FAILS(test, try_bind(w, 0, 8, 0, 0), DAT_PRIVILEGES_VIOLATION);
	KIT_OK(test, dat_pz_create(kit->ia, &kit->pz));
	w->buf = kit_buf(kit, 8, KIT_LOCAL);
	KIT_FAILS(test, try_bind(w, 0, 8, KIT_REMOTE, 0), DAT_PROTECTION_VIOLATION);
	w->rmr = new_rmr(kit);
	KIT_FAILS(test, try_bind(w, 0, 8, KIT_REMOTE, 0), DAT_PROTECTION_VIOLATION);
	KIT_EMPTY(test, w->r->b->request);
}

static void bind_on_a_disconnected_ep_is_flushed_and_changes_nothing(struct kunit *test)
{
	struct rmr_rig *w = rmr_rig(test);
	struct dat_rmr_triplet old;

	bind(w, 0, WINDOW, KIT_REMOTE);
	old = w->remote;
	KIT_OK(test, dat_ep_disconnect(w->r->b->ep, ABRUPT));
	KIT_ENDED(test, w->r->a);
	KIT_OK(test, try_bind(w, WINDOW, WINDOW, KIT_REMOTE, SUPPRESS));
	bind_event(w->r->b, 7, DAT_RMR_BIND_FAILURE);
	KIT_EQ(test, rmr_param(w).rmr_context, old.rmr_context);
	reconnect(w->r);
	write_lands(w->r, old);
}

static struct rmr_rig *rig_with_a_stuck_bind(struct kunit *test)
{
	struct rmr_rig *w;

	need_patient_sends(test->priv);
	w = rmr_rig(test);
	KIT_OK(test, send_empty(w->r->b, 1, 0));
	KIT_OK(test, try_bind(w, 0, WINDOW, KIT_REMOTE, 0));
	return w;
}

static void failed_bind_leaves_the_rmr_unbound_and_usable(struct kunit *test)
{
	struct rmr_rig *w = rig_with_a_stuck_bind(test);
	struct dat_rmr_triplet failed = w->remote;

	NO_ROOM(test, try_bind(w, 0, WINDOW, KIT_REMOTE, 0));
	KIT_OK(test, dat_ep_disconnect(w->r->b->ep, ABRUPT));
	FLUSHED(test, w->r->b->request, 1);
	bind_event(w->r->b, 7, DAT_RMR_BIND_FAILURE);
	KIT_EQ(test, rmr_param(w).rmr_context, 0);
	KIT_ENDED(test, w->r->a);
	reconnect(w->r);
	KIT_UNTIL(test, try_bind(w, 0, WINDOW, KIT_REMOTE, 0) == DAT_SUCCESS);
	bind_event(w->r->b, 7, DAT_RMR_BIND_SUCCESS);
	write_lands(w->r, w->remote);
	write_is_refused(w->r, failed);
}

static void free_breaks_a_connection_whose_bind_is_stuck(struct kunit *test)
{
	struct rmr_rig *w = rig_with_a_stuck_bind(test);

	KIT_OK(test, dat_rmr_free(w->rmr));
	CONN_EVENT(test, w->r->b, BROKEN);
	KIT_OK(test, dat_lmr_free(w->buf->lmr));
}

static struct kunit_case rmr_cases[] = {
	KUNIT_CASE(bind_opens_its_range_with_its_rights_and_pins_the_lmr),
	KUNIT_CASE_PARAM(old_key_fails_and_the_memory_is_untouched, ending_gen_params),
	KUNIT_CASE(send_straight_after_a_bind_announces_a_key_that_works),
	KUNIT_CASE(bind_checks_range_rights_and_zones),
	KUNIT_CASE(bind_on_a_disconnected_ep_is_flushed_and_changes_nothing),
	KUNIT_CASE(failed_bind_leaves_the_rmr_unbound_and_usable),
	KUNIT_CASE(free_breaks_a_connection_whose_bind_is_stuck),
	{}
};

CONFORMANCE_SUITE(rmr);
