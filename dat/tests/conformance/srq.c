// SPDX-License-Identifier: GPL-2.0-only
/* Shared receive queues, and all the watermarks. */
#include "conformance.h"

#define OFF DAT_WATERMARK_INFINITE

static struct dat_srq_param srq_param(struct kunit *test, struct dat_srq *srq)
{
	struct dat_srq_param param;

	KIT_OK(test, dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &param));
	return param;
}

static u32 give(struct dat_srq *srq, struct kit_buf *buf, u64 cookie)
{
	struct dat_lmr_triplet local = kit_local(buf, 0, buf->size);

	return dat_srq_post_recv(srq, 1, &local, kit_cookie(cookie));
}

/* End b receives from an SRQ of four that holds @count buffers. */
static struct rig *srq_rig(struct kunit *test, struct dat_srq **srq, int count)
{
	struct rig *r = idle_rig(test, NULL);
	int i;

	*srq = new_srq(r->kit, 4);
	r->b = srq_end(r->kit, *srq);
	for (i = 0; i < count; i++)
		KIT_OK(test, give(*srq, r->dst, i));
	kit_connect(r->a, r->b);
	return r;
}

static int held(struct kit_end *end)
{
	int count;

	KIT_OK(end->kit->test, dat_ep_recv_query(end->ep, &count, NULL));
	return count;
}

static void send_one(struct rig *r)
{
	int before = held(r->b);

	KIT_OK(r->test, kit_send(r->a, r->src, RIG_BYTES, 0, SUPPRESS));
	KIT_UNTIL(r->test, held(r->b) > before);
}

static void mark_fired(struct kit *kit, void *handle, int reason)
{
	struct dat_asynch_error_event_data event = async_event(kit, DAT_ASYNC_WATERMARK_EVENT);

	SAME(kit->test, event.dat_handle, handle);
	KIT_EQ(kit->test, event.reason, reason);
}

static void srq_calls_check_their_arguments(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_srq *srq = new_srq(kit, 1), *other;
	struct dat_srq_attr attr = { .max_recv_dtos = 1, .low_watermark = 2 };
	struct kit_buf *buf = kit_buf(kit, 8, DAT_MEM_PRIV_LOCAL_READ_FLAG);
	struct dat_ep_attr ep_attr = kit_ep_attr(kit);
	struct dat_pz *pz = kit->pz;
	struct dat_ep *ep;

	BAD_ARG(test, dat_srq_create(kit->ia, pz, NULL, &other), 3);
	BAD_ARG(test, dat_srq_create(kit->ia, pz, &attr, &other), 3);
	BAD_ARG(test, dat_srq_create(kit->ia, pz, &attr, NULL), 4);
	BAD_ARG(test, dat_srq_resize(srq, 0), 2);
	BAD_ARG(test, dat_srq_set_lw(srq, -1), 2);
	BAD_ARG(test, dat_srq_set_lw(srq, 2), 2);
	BAD_ARG(test, dat_srq_post_recv(srq, 3, NULL, NO_COOKIE), 2);
	BAD_ARG(test, dat_srq_post_recv(srq, 1, NULL, NO_COOKIE), 3);
	KIT_FAILS(test, give(srq, buf, 1), DAT_PRIVILEGES_VIOLATION);
	BAD_ARG(test, dat_ep_create_with_srq(kit->ia, pz, NULL, NULL, NULL, srq, NULL, &ep), 7);
	BAD_HANDLE(test, dat_ep_create_with_srq(kit->ia, pz, NULL, NULL, NULL, NULL, &ep_attr, &ep),
		   SRQ);
	ep_attr.max_recv_iov = INT_MAX;
	KIT_OK(test, dat_ep_create_with_srq(kit->ia, pz, NULL, NULL, NULL, srq, &ep_attr, &ep));
	BAD_STATE(test, dat_ep_post_recv(ep, 0, NULL, NO_COOKIE, 0), SRQ_IN_USE);
	BAD_ARG(test, dat_ep_set_watermark(ep, -2, OFF), 2);
	BAD_ARG(test, dat_ep_set_watermark(ep, OFF, -2), 3);

	KIT_OK(test, dat_pz_create(kit->ia, &kit->pz));
	KIT_FAILS(test, give(srq, kit_buf(kit, 8, KIT_LOCAL), 1), DAT_PROTECTION_VIOLATION);
	BAD_ARG(test,
		dat_ep_create_with_srq(kit->ia, kit->pz, NULL, NULL, NULL, srq, &ep_attr, &ep), 2);
	KIT_OK(test, dat_srq_post_recv(srq, 0, NULL, NO_COOKIE));
	NO_ROOM(test, dat_srq_post_recv(srq, 0, NULL, NO_COOKIE));
}

static void buffer_goes_to_the_ep_that_gets_the_message(struct kunit *test)
{
	struct dat_srq *srq;
	struct rig *r = srq_rig(test, &srq, 4);
	struct kit_end *sender = kit_end(r->kit, NULL), *second = srq_end(r->kit, srq);
	struct dat_ep_param param = { .recv_evd_handle = r->b->recv };
	struct dat_dto_completion_event_data dto;
	int i;

	KIT_OK(test, dat_ep_modify(second->ep, DAT_EP_FIELD_RECV_EVD_HANDLE, &param));
	kit_connect(sender, second);
	for (i = 0; i < 4; i++) {
		KIT_OK(test, kit_send(i % 2 ? sender : r->a, r->src, 100 + i, 0, SUPPRESS));
		dto = KIT_DONE(test, r->b->recv, i);
		SAME(test, dto.ep_handle, i % 2 ? second->ep : r->b->ep);
		KIT_EQ(test, dto.transfered_length, 100 + i);
	}
	KIT_TRUE(test, kit_holds(r->dst, 0, 103, RIG_SEED));
}

/* What the CPU wrote must not stay in its cache, to land on the message later. A read shows it. */
static void buffer_is_synced_for_the_adapter_when_it_is_posted(struct kunit *test)
{
	struct dat_srq *srq;
	struct rig *r = srq_rig(test, &srq, 0);
	struct kit_buf *buf = kit_buf(r->kit, RIG_BYTES, KIT_ALL);

	buf->exposed = false;
	kit_fill(buf, 0, RIG_BYTES, 2);
	KIT_OK(test, give(srq, buf, 1));
	read_returns(r, kit_remote(buf, 0, RIG_BYTES), 2);
}

static void buffer_is_outstanding_until_its_event_is_taken(struct kunit *test)
{
	struct dat_srq *srq;
	struct rig *r = srq_rig(test, &srq, 3);
	struct dat_srq_param param = srq_param(test, srq);

	KIT_TRUE(test, param.ia_handle == r->kit->ia && param.pz_handle == r->kit->pz);
	KIT_EQ(test, param.srq_state, DAT_SRQ_STATE_OPERATIONAL);
	KIT_TRUE(test, param.max_recv_dtos >= 4 && param.max_recv_iov >= 2);
	send_one(r);
	KIT_EQ(test, srq_param(test, srq).available_dto_count, 2);
	KIT_EQ(test, srq_param(test, srq).outstanding_dto_count, 3);
	KIT_DONE(test, r->b->recv, 0);
	KIT_EQ(test, srq_param(test, srq).outstanding_dto_count, 2);
	KIT_EQ(test, held(r->b), 0);
	KIT_EMPTY(test, r->kit->async);
}

static void buffers_come_back_when_their_events_are_discarded(struct kunit *test)
{
	struct dat_srq *srq;
	struct rig *r = srq_rig(test, &srq, 4);
	unsigned long cookies = 0;

	for (int i = 0; i < 3; i++)
		send_one(r);
	KIT_EQ(test, srq_param(test, srq).available_dto_count, 1);
	KIT_OK(test, dat_ep_disconnect(r->b->ep, ABRUPT));
	KIT_ENDED(test, r->a);
	reconnect(r);
	KIT_EQ(test, srq_param(test, srq).available_dto_count, 4);

	send_one(r);
	KIT_OK(test, dat_ep_free(r->b->ep));
	KIT_ENDED(test, r->a);
	KIT_EQ(test, srq_param(test, srq).available_dto_count, 4);
	BAD_STATE(test, dat_lmr_free(r->dst->lmr), LMR_IN_USE);

	/* Each is as it was posted. */
	r->b = srq_end(r->kit, srq);
	KIT_OK(test, dat_ep_reset(r->a->ep));
	kit_connect(r->a, r->b);
	kit_fill(r->src, 0, RIG_BYTES, 7);
	for (int i = 0; i < 4; i++) {
		struct dat_event event;

		send_one(r);
		event = KIT_EVENT(test, r->b->recv, DAT_DTO_COMPLETION_EVENT);
		KIT_EQ(test, dat_event_errno(&event), 0);
		cookies |= BIT(cookie_of(&event));
	}
	KIT_EQ(test, cookies, 0xf);
	KIT_TRUE(test, kit_holds(r->dst, 0, RIG_BYTES, 7));
}

static void buffer_whose_lmr_has_been_freed_does_not_come_back(struct kunit *test)
{
	struct dat_srq *srq;
	struct rig *r = srq_rig(test, &srq, 1);

	send_one(r);
	KIT_OK(test, dat_lmr_free(r->dst->lmr));
	KIT_OK(test, dat_ep_free(r->b->ep));
	KIT_EQ(test, srq_param(test, srq).outstanding_dto_count, 0);
}

static void disconnect_leaves_the_buffers_and_reset_keeps_the_srq(struct kunit *test)
{
	struct dat_srq *srq;
	struct rig *r = srq_rig(test, &srq, 3);

	send_one(r);
	KIT_OK(test, dat_ep_disconnect(r->b->ep, ABRUPT));
	KIT_ENDED(test, r->a);
	KIT_EQ(test, srq_param(test, srq).available_dto_count, 2);
	reconnect(r);
	KIT_EQ(test, srq_param(test, srq).outstanding_dto_count, 3);
	SAME(test, ep_param(test, r->b->ep).srq_handle, srq);
	send_one(r);
	KIT_DONE(test, r->b->recv, 1);

	BAD_STATE(test, dat_lmr_free(r->dst->lmr), LMR_IN_USE);
	BAD_STATE(test, dat_srq_free(srq), SRQ_IN_USE);
	KIT_OK(test, dat_ep_free(r->b->ep));
	KIT_OK(test, dat_srq_free(srq));
	KIT_EMPTY(test, r->b->recv);
	KIT_OK(test, dat_lmr_free(r->dst->lmr));
}

static void message_too_long_for_a_shared_buffer_breaks_the_connection(struct kunit *test)
{
	struct dat_srq *srq;
	struct rig *r = srq_rig(test, &srq, 0);

	KIT_OK(test, give(srq, kit_buf(r->kit, 100, KIT_LOCAL), 1));
	KIT_OK(test, kit_send(r->a, r->src, 101, 1, 0));
	KIT_DTO(test, r->b->recv, 1, DAT_DTO_ERR_LOCAL_LENGTH);
	CONN_EVENT(test, r->b, BROKEN);
	KIT_EQ(test, srq_param(test, srq).outstanding_dto_count, 0);
}

static void resize_keeps_the_buffers_and_stops_at_them_and_the_mark(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct dat_srq *srq = new_srq(r->kit, 2);
	int most = r->kit->attr.max_recv_per_srq, large = min(most, 300);

	KIT_OK(test, give(srq, r->dst, 0));
	KIT_OK(test, give(srq, r->dst, 1));
	KIT_FAILS(test, dat_srq_resize(srq, 1), DAT_INVALID_STATE);
	KIT_OK(test, dat_srq_resize(srq, large));
	KIT_OK(test, give(srq, r->dst, 2));
	KIT_OK(test, dat_srq_set_lw(srq, 5));
	KIT_FAILS(test, dat_srq_resize(srq, 4), DAT_INVALID_STATE);
	KIT_EQ(test, srq_param(test, srq).max_recv_dtos, large);

	r->b = srq_end(r->kit, srq);
	kit_connect(r->a, r->b);
	KIT_OK(test, dat_srq_resize(srq, 5));
	KIT_OK(test, dat_srq_resize(srq, min(most, 256)));
	if (most > 4 * large)
		NO_ROOM(test, dat_srq_resize(srq, 4 * large + 1));
	send_one(r);
	KIT_DONE(test, r->b->recv, 0);
	KIT_TRUE(test, kit_holds(r->dst, 0, RIG_BYTES, RIG_SEED));
}

static void low_watermark_fires_once_per_arming(struct kunit *test)
{
	struct dat_srq_attr attr = { .max_recv_dtos = 1, .low_watermark = 1 };
	struct dat_srq *srq;
	struct rig *r = srq_rig(test, &srq, 4);

	KIT_OK(test, dat_srq_set_lw(srq, 3));
	send_one(r);
	settle();
	KIT_EMPTY(test, r->kit->async);
	send_one(r);
	mark_fired(r->kit, srq, DAT_SRQ_LOW_WATERMARK_EVENT);
	send_one(r);
	settle();
	KIT_EMPTY(test, r->kit->async);
	KIT_OK(test, dat_srq_set_lw(srq, 2));
	mark_fired(r->kit, srq, DAT_SRQ_LOW_WATERMARK_EVENT);
	KIT_OK(test, dat_srq_create(r->kit->ia, r->kit->pz, &attr, &srq));
	mark_fired(r->kit, srq, DAT_SRQ_LOW_WATERMARK_EVENT);
}

static void soft_mark_warns_once_and_hard_mark_breaks(struct kunit *test)
{
	struct dat_srq *srq;
	struct rig *r = srq_rig(test, &srq, 4);

	KIT_OK(test, dat_ep_set_watermark(r->b->ep, 1, 3));
	send_one(r);
	settle();
	KIT_EMPTY(test, r->kit->async);
	send_one(r);
	mark_fired(r->kit, r->b->ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	send_one(r);
	IN_STATE(test, r->b, CONNECTED);
	send_one(r);
	CONN_EVENT(test, r->b, BROKEN);
	KIT_EMPTY(test, r->kit->async);
}

static void marks_work_without_an_srq_and_during_the_call(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct rig *r;

	attr.srq_soft_hw = 1;
	r = connected_rig(test, &attr);
	KIT_OK(test, recv_empty(r->b, 1));
	KIT_OK(test, recv_empty(r->b, 2));
	mark_fired(r->kit, r->b->ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	KIT_OK(test, dat_ep_set_watermark(r->b->ep, OFF, 1));
	CONN_EVENT(test, r->b, BROKEN);
	FLUSHED(test, r->b->recv, 1);
}

static struct kunit_case srq_cases[] = {
	KUNIT_CASE(srq_calls_check_their_arguments),
	KUNIT_CASE(buffer_goes_to_the_ep_that_gets_the_message),
	KUNIT_CASE(buffer_is_synced_for_the_adapter_when_it_is_posted),
	KUNIT_CASE(buffer_is_outstanding_until_its_event_is_taken),
	KUNIT_CASE(buffers_come_back_when_their_events_are_discarded),
	KUNIT_CASE(buffer_whose_lmr_has_been_freed_does_not_come_back),
	KUNIT_CASE(disconnect_leaves_the_buffers_and_reset_keeps_the_srq),
	KUNIT_CASE(message_too_long_for_a_shared_buffer_breaks_the_connection),
	KUNIT_CASE(resize_keeps_the_buffers_and_stops_at_them_and_the_mark),
	KUNIT_CASE(low_watermark_fires_once_per_arming),
	KUNIT_CASE(soft_mark_warns_once_and_hard_mark_breaks),
	KUNIT_CASE(marks_work_without_an_srq_and_during_the_call),
	{}
};

CONFORMANCE_SUITE(srq);
