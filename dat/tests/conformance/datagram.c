// SPDX-License-Identifier: GPL-2.0-only
/* Datagram EPs and their address handles. */
#include <linux/sizes.h>
#include <rdma/ib_addr.h>

#include "conformance.h"

static struct dat_ib_address address_of(struct kit_end *end)
{
	struct dat_ib_address address;

	KIT_OK(end->kit->test, dat_ib_ud_ep_address(end->ep, &address));
	return address;
}

static struct dat_ib_ah *ah_to(struct kit_end *from, struct kit_end *to)
{
	struct dat_ib_address address = address_of(to);
	struct dat_ib_ah *ah;

	KIT_OK(from->kit->test, dat_ib_ud_ah_create(from->ep, &address, &ah));
	return ah;
}

static struct rig *datagram_rig(struct kunit *test)
{
	struct dat_ep_attr attr = datagram_attr(test->priv);

	return idle_rig(test, &attr);
}

/* Passes the first bytes of src, checks them, and returns their sender. */
static struct dat_ib_ah *passes(struct rig *r, struct kit_end *from, struct dat_ib_ah *ah,
				struct kit_end *to, u32 length)
{
	struct kunit *test = r->test;
	struct dat_event event;

	kit_fill(r->dst, 0, RIG_BYTES, 0);
	KIT_OK(test, kit_recv(to, r->dst, RIG_BYTES, 1));
	KIT_OK(test, send_datagram(from, r->src, length, ah, 2, 0));
	KIT_EQ(test, KIT_DONE(test, from->request, 2).transfered_length, length);
	event = KIT_EVENT(test, to->recv, DAT_DTO_COMPLETION_EVENT);
	KIT_EQ(test, event.event_data.dto_completion_event_data.status, DAT_DTO_SUCCESS);
	KIT_EQ(test, event.event_data.dto_completion_event_data.transfered_length, length);
	KIT_TRUE(test, kit_holds(r->dst, 0, length, RIG_SEED));
	KIT_TRUE(test, kit_holds(r->dst, length, RIG_BYTES - length, 0));
	return dat_ib_ud_sender(&event);
}

static void adapter_without_datagrams_refuses_them(struct kunit *test)
{
	struct dat_ep_attr attr = { .service_type = DAT_IB_SERVICE_TYPE_UD };
	struct kit *kit = test->priv;
	struct dat_ep *ep;

	if (kit->attr.extensions & DAT_EXT_UD) {
		KIT_TRUE(test, !kit->iwarp);
		KIT_OK(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &attr, &ep));
	} else {
		KIT_TRUE(test, kit->iwarp || kit->attr.max_iov_segments_per_dto < 3);
		UNSUPPORTED(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &attr, &ep));
	}
}

static void datagram_has_no_header_and_names_a_sender_that_can_be_answered(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct dat_ib_address seen, own = address_of(r->a);
	struct dat_ib_ah *sender, *ah = ah_to(r->a, r->b);
	enum dat_handle_type type;

	IN_STATE(test, r->a, CONNECTED);
	sender = passes(r, r->a, ah, r->b, 100);
	KIT_OK(test, dat_get_handle_type(sender, &type));
	KIT_EQ(test, type, DAT_HANDLE_TYPE_AH);
	KIT_OK(test, dat_ib_ud_ah_query(sender, &seen));
	KIT_TRUE(test, seen.qpn == own.qpn && seen.lid == own.lid);
	SAME(test, passes(r, r->b, sender, r->a, 0), ah);
	SAME(test, passes(r, r->a, ah, r->b, 1), sender);
	SAME(test, ah_to(r->b, r->a), sender);
	KIT_EMPTY(test, r->a->conn);
}

static void one_ep_serves_many_peers_in_order(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct dat_ep_attr attr = datagram_attr(r->kit);
	struct dat_ib_ah *ahs[4];
	struct kit_end *peers[4];

	for (int i = 0; i < ARRAY_SIZE(peers); i++) {
		peers[i] = kit_end_on(r->kit, &attr, r->b->recv, r->b->request, r->b->conn);
		ahs[i] = ah_to(r->a, peers[i]);
		KIT_OK(test, kit_recv(peers[i], r->dst, RIG_BYTES, i));
	}
	for (int i = 0; i < ARRAY_SIZE(peers); i++)
		KIT_OK(test,
		       send_datagram(r->a, r->src, 10 + i, ahs[i], i, i < 3 ? MORE | SUPPRESS : 0));
	KIT_DONE(test, r->a->request, 3);
	for (int i = 0; i < ARRAY_SIZE(peers); i++) {
		struct dat_event event = KIT_EVENT(test, r->b->recv, DAT_DTO_COMPLETION_EVENT);

		KIT_EQ(test, event.event_data.dto_completion_event_data.transfered_length,
		       10 + cookie_of(&event));
	}
	for (int i = 0; i < ARRAY_SIZE(peers); i++)
		SAME(test, passes(r, peers[i], ah_to(peers[i], r->a), r->a, 8), ahs[i]);
}

static void segments_are_gathered_and_scattered(struct kunit *test)
{
	struct dat_ep_attr attr = datagram_attr(test->priv);
	struct dat_lmr_triplet from[2], to[2];
	struct rig *r;

	if (attr.max_recv_iov < 2)
		kunit_skip(test, "the adapter has room for one segment of ours in a receive");
	r = idle_rig(test, &attr);
	from[0] = kit_local(r->src, 0, 30);
	from[1] = kit_local(r->src, 30, 170);
	to[0] = kit_local(r->dst, 0, 120);
	to[1] = kit_local(r->dst, 120, 80);
	KIT_OK(test, dat_ib_post_recv_ud(r->b->ep, 2, to, kit_cookie(1), 0));
	KIT_OK(test, dat_ib_post_send_ud(r->a->ep, 2, from, ah_to(r->a, r->b), NO_COOKIE, 0));
	KIT_EQ(test, KIT_DONE(test, r->b->recv, 1).transfered_length, 200);
	KIT_TRUE(test, kit_holds(r->dst, 0, 200, RIG_SEED));
}

static void message_of_the_mtu_arrives_and_a_larger_one_is_refused(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct kit_buf *from = kit_buf(r->kit, SZ_8K, KIT_LOCAL);
	struct kit_buf *to = kit_buf(r->kit, SZ_8K, KIT_LOCAL);
	struct dat_ep_attr attr = ep_param(test, r->a->ep).ep_attr;
	struct dat_ib_ah *ah = ah_to(r->a, r->b);
	u32 mtu = attr.max_message_size;
	struct dat_ep *ep;

	KIT_TRUE(test, is_power_of_2(mtu) && mtu >= 256 && mtu <= 4096);
	kit_fill(from, 0, mtu, 5);
	TOO_LONG(test, send_datagram(r->a, from, mtu + 1, ah, 1, 0));
	KIT_OK(test, kit_recv(r->b, to, SZ_8K, 2));
	KIT_OK(test, send_datagram(r->a, from, mtu, ah, 3, 0));
	KIT_DONE(test, r->a->request, 3);
	KIT_EQ(test, KIT_DONE(test, r->b->recv, 2).transfered_length, mtu);
	KIT_TRUE(test, kit_holds(to, 0, mtu, 5));
	attr.max_message_size++;
	BAD_ARG(test, dat_ep_create(r->kit->ia, r->kit->pz, NULL, NULL, NULL, &attr, &ep), 6);
}

static void receive_that_is_too_small_fails_alone(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct dat_lmr_triplet later = kit_local(r->dst, 512, 100);
	struct dat_ib_ah *ah = ah_to(r->a, r->b);
	struct dat_event event;

	KIT_OK(test, kit_recv(r->b, r->dst, 99, 1));
	KIT_OK(test, recv_empty(r->b, 2));
	KIT_OK(test, dat_ib_post_recv_ud(r->b->ep, 1, &later, kit_cookie(3), 0));
	for (int i = 0; i < 3; i++)
		KIT_OK(test, send_datagram(r->a, r->src, 100, ah, 0, SUPPRESS));
	event = KIT_EVENT(test, r->b->recv, DAT_DTO_COMPLETION_EVENT);
	KIT_EQ(test, event.event_data.dto_completion_event_data.status, DAT_DTO_ERR_LOCAL_LENGTH);
	SAME(test, dat_ib_ud_sender(&event), NULL);
	KIT_DTO(test, r->b->recv, 2, DAT_DTO_ERR_LOCAL_LENGTH);
	KIT_EQ(test, KIT_DONE(test, r->b->recv, 3).transfered_length, 100);
	KIT_TRUE(test, kit_holds(r->dst, 99, 512 - 99, 0));
	IN_STATE(test, r->b, CONNECTED);
	passes(r, r->a, ah, r->b, 100);
}

static void handle_is_counted_and_then_stale_and_only_its_own_eps(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct dat_ib_ah *ah = ah_to(r->a, r->b), *other = ah_to(r->b, r->a);
	struct dat_ib_address address;

	SAME(test, ah_to(r->a, r->b), ah);
	BAD_HANDLE(test, send_datagram(r->a, r->src, 1, other, 1, 0), AH);
	BAD_HANDLE(test, send_datagram(r->a, r->src, 1, NULL, 1, 0), AH);
	BAD_HANDLE(test, dat_ib_ud_ah_free(r->a->ep, other), AH);
	KIT_OK(test, dat_ib_ud_ah_free(r->a->ep, ah));
	passes(r, r->a, ah, r->b, 1);
	KIT_OK(test, dat_ib_ud_ah_free(r->a->ep, ah));
	BAD_HANDLE(test, send_datagram(r->a, r->src, 1, ah, 1, 0), AH);
	BAD_HANDLE(test, dat_ib_ud_ah_query(ah, &address), AH);
	BAD_HANDLE(test, dat_ib_ud_ah_free(r->a->ep, ah), AH);
	KIT_OK(test, dat_ep_free(r->b->ep));
	KIT_TRUE(test, !is_live(other));
}

/* The first send to a peer is still waiting for its handle to be resolved. */
static void handle_can_be_freed_under_its_sends(struct kunit *test)
{
	struct rig *r = datagram_rig(test);

	for (int round = 0; round < 4; round++) {
		struct dat_ib_ah *ah = ah_to(r->a, r->b);

		if (round % 2)
			passes(r, r->a, ah, r->b, 1);
		for (int i = 0; i < 4; i++) {
			KIT_OK(test, kit_recv(r->b, r->dst, 64, i));
			KIT_OK(test, send_datagram(r->a, r->src, 64, ah, i, MORE));
		}
		KIT_OK(test, dat_ib_ud_ah_free(r->a->ep, ah));
		KIT_TRUE(test, !is_live(ah));
		for (int i = 0; i < 4; i++) {
			KIT_DONE(test, r->a->request, i);
			KIT_DONE(test, r->b->recv, i);
		}
	}
}

static void freed_handle_stays_for_a_receive_that_names_it(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct dat_ib_ah *ah = ah_to(r->b, r->a);
	struct dat_event event;

	KIT_OK(test, kit_recv(r->b, r->dst, 64, 1));
	KIT_OK(test, send_datagram(r->a, r->src, 64, ah_to(r->a, r->b), 1, SUPPRESS));
	KIT_UNTIL(test, recv_idle(r->b));
	KIT_OK(test, dat_ib_ud_ah_free(r->b->ep, ah));
	event = KIT_EVENT(test, r->b->recv, DAT_DTO_COMPLETION_EVENT);
	SAME(test, dat_ib_ud_sender(&event), ah);
	passes(r, r->b, ah, r->a, 1);
}

/* Each reset makes the sender a new peer. */
static void senders_that_nobody_holds_make_room_for_new_ones(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct dat_ib_ah *ah = ah_to(r->a, r->b), *first = passes(r, r->a, ah, r->b, 1);

	if (r->kit->attr.max_eps > 100)
		kunit_skip(test, "the provider's max_objects is too large to reach");
	for (int i = 0; i < r->kit->attr.max_eps + 2; i++) {
		KIT_OK(test, dat_ep_disconnect(r->a->ep, ABRUPT));
		KIT_OK(test, dat_ep_reset(r->a->ep));
		KIT_TRUE(test, passes(r, r->a, ah, r->b, 1));
	}
	KIT_TRUE(test, !is_live(first) && is_live(ah));
}

static void send_without_a_route_fails_alone(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct dat_ib_address address = address_of(r->b);
	struct sockaddr_storage unrouted;
	struct dat_ib_ah *lost;

	if (address.lid)
		kunit_skip(test, "InfiniBand sends to any LID");
	unrouted_address(r->kit, &unrouted);
	rdma_ip2gid((struct sockaddr *)&unrouted, (union ib_gid *)address.gid);
	KIT_OK(test, dat_ib_ud_ah_create(r->a->ep, &address, &lost));
	for (int i = 1; i <= 2; i++) {
		KIT_OK(test, send_datagram(r->a, r->src, 8, lost, i, SUPPRESS));
		KIT_DTO(test, r->a->request, i, DAT_DTO_ERR_TRANSPORT);
		passes(r, r->a, ah_to(r->a, r->b), r->b, 8);
	}
}

static void disconnect_flushes_and_a_reset_starts_afresh(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct dat_ib_ah *ah = ah_to(r->a, r->b);
	struct dat_ib_address address;

	BAD_STATE(test, dat_ep_reset(r->a->ep), EP_CONNECTED);
	KIT_OK(test, kit_recv(r->a, r->dst, 8, 1));
	KIT_OK(test, send_datagram(r->a, r->src, 8, ah, 2, 0));
	KIT_OK(test, dat_ep_disconnect(r->a->ep, GRACEFUL));
	CONN_EVENT(test, r->a, DISCONNECTED);
	KIT_DONE(test, r->a->request, 2);
	FLUSHED(test, r->a->recv, 1);
	KIT_OK(test, send_datagram(r->a, r->src, 8, ah, 3, 0));
	FLUSHED(test, r->a->request, 3);
	BAD_STATE(test, dat_ib_ud_ep_address(r->a->ep, &address), EP_DISCONNECTED);

	KIT_OK(test, dat_ep_reset(r->a->ep));
	IN_STATE(test, r->a, CONNECTED);
	passes(r, r->b, ah_to(r->b, r->a), r->a, 8);
}

static void freeing_the_memory_of_a_receive_breaks_the_ep(struct kunit *test)
{
	struct rig *r = datagram_rig(test);

	KIT_OK(test, kit_recv(r->b, r->dst, 8, 1));
	KIT_OK(test, dat_lmr_free(r->dst->lmr));
	FLUSHED(test, r->b->recv, 1);
	CONN_EVENT(test, r->b, BROKEN);
}

static void each_kind_of_ep_refuses_the_calls_of_the_other(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct kit_end *plain = kit_end(r->kit, NULL);
	struct dat_ep_param param = { .ep_attr.service_type = DAT_IB_SERVICE_TYPE_UD };
	struct dat_ib_address address = address_of(r->b);
	struct dat_ib_ah *ah = ah_to(r->a, r->b);

	UNSUPPORTED(test, kit_send(r->a, r->src, 8, 1, 0));
	UNSUPPORTED(test, kit_write(r->a, r->src, kit_remote(r->dst, 0, 8), 1));
	UNSUPPORTED(test, dat_ep_set_keepalive(r->a->ep, 1000, 1000));
	UNSUPPORTED(test, dat_ep_dup_connect(plain->ep, r->a->ep, 1, 0, NULL, 0));
	BAD_STATE(test, kit_dial(r->a, free_qual(r->kit)), EP_CONNECTED);
	UNSUPPORTED(test,
		    dat_cr_accept(request_from(plain, kit_listen(r->kit, 0)), r->a->ep, 0, NULL));

	plain = kit_end(r->kit, NULL);
	UNSUPPORTED(test, send_datagram(plain, r->src, 8, ah, 1, 0));
	UNSUPPORTED(test, dat_ib_ud_ah_create(plain->ep, &address, &ah));
	UNSUPPORTED(test, dat_ib_ud_ep_address(plain->ep, &address));
	BAD_ARG(test, dat_ep_modify(plain->ep, DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE, &param), 3);
}

static void arguments_and_limits_are_checked(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct dat_ep_attr attr = datagram_attr(r->kit);
	struct dat_ib_address address = address_of(r->b);
	struct dat_ib_ah *ah = ah_to(r->a, r->b);
	struct kit *kit = r->kit;
	struct dat_ep *ep;

	BAD_ARG(test,
		dat_ib_post_send_ud(r->a->ep, attr.max_request_iov + 1, NULL, ah, NO_COOKIE, 0), 2);
	BAD_ARG(test, dat_ib_post_send_ud(r->a->ep, 1, NULL, ah, NO_COOKIE, 0), 3);
	BAD_ARG(test, send_datagram(r->a, r->src, 8, ah, 1, UNSIGNALLED), 6);
	for (int i = 0; i < attr.max_request_dtos; i++)
		KIT_OK(test, send_datagram(r->a, r->src, 8, ah, i, 0));
	NO_ROOM(test, send_datagram(r->a, r->src, 8, ah, 0, 0));

	address.qpn = cpu_to_be32(0xffffff);
	KIT_FAILS(test, dat_ib_ud_ah_create(r->a->ep, &address, &ah), DAT_INVALID_ADDRESS);
	address = (struct dat_ib_address){ AF_INET6, 0, cpu_to_be32(9),
					   .qp_type = DAT_IB_QP_TYPE_UD };
	KIT_FAILS(test, dat_ib_ud_ah_create(r->a->ep, &address, &ah), DAT_INVALID_ADDRESS);

	BAD_HANDLE(test, dat_ep_create(kit->ia, NULL, NULL, NULL, NULL, &attr, &ep), PZ);
	attr.max_recv_iov = kit->attr.max_iov_segments_per_dto - 2;
	KIT_OK(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &attr, &ep));
	attr.max_recv_iov++;
	BAD_ARG(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &attr, &ep), 6);
}

static void answer_by_private_data(struct recorder *recorder, const struct dat_event *event)
{
	struct dat_cr *cr = event->event_data.cr_arrival_event_data.cr_handle;
	struct dat_cr_param param;
	struct dat_ib_ah *ah;

	dat_cr_query(cr, DAT_CR_FIELD_ALL, &param);
	if (param.private_data_size != 4)
		return;
	recorder->results[1] = dat_cr_accept(cr, recorder->data, 0, NULL);
	recorder->results[0] = memcmp(param.private_data, "help", 4) ?
			       dat_cr_reject_with_data(cr, 2, "no") :
			       dat_ib_ud_accept(cr, recorder->data, 3, "yes", &ah);
}

static void service_point_gives_out_its_eps_handle_or_says_why_not(struct kunit *test)
{
	struct rig *r = datagram_rig(test);
	struct dat_psp_attr attr = {
		.conn_qual = free_qual(r->kit),
		.evd = kit_evd(r->kit, DAT_EVD_CR_FLAG),
		.cm = DAT_CM_UD,
		.service_type = DAT_IB_SERVICE_TYPE_UD,
	};
	struct sockaddr *to = (struct sockaddr *)&r->kit->address;
	struct recorder *acceptor = record(r->kit, attr.evd);
	struct kit_end *plain = kit_end(r->kit, NULL);
	u32 patience = KIT_PATIENCE_US;
	struct dat_ib_ud_reply reply;
	struct dat_psp *psp;

	acceptor->hook = answer_by_private_data;
	acceptor->data = r->b->ep;
	KIT_FAILS(test, dat_ib_ud_connect(r->a->ep, to, attr.conn_qual, patience, 0, NULL, &reply),
		  DAT_INVALID_ADDRESS);
	KIT_EQ(test, reply.reason, DAT_END_NO_LISTENER);
	KIT_OK(test, dat_psp_create_attr(r->kit->ia, &attr, &psp));

	KIT_OK(test, dat_ib_ud_connect(r->a->ep, to, attr.conn_qual, patience, 4, "help", &reply));
	KIT_TRUE(test, reply.private_data_size == 3 && !memcmp(reply.private_data, "yes", 3));
	SAME(test, reply.ah, ah_to(r->a, r->b));
	passes(r, r->b, passes(r, r->a, reply.ah, r->b, 8), r->a, 8);
	KIT_UNTIL(test, recorded(acceptor));
	KIT_OK(test, acceptor->results[0]);
	UNSUPPORTED(test, acceptor->results[1]);

	KIT_FAILS(test, dat_ib_ud_connect(r->a->ep, to, attr.conn_qual, patience, 4, "junk", &reply),
		  DAT_INVALID_ADDRESS);
	KIT_TRUE(test, reply.reason == DAT_END_REJECTED && !reply.ah &&
		 reply.private_data_size == 2);
	KIT_FAILS(test, dat_ib_ud_connect(r->a->ep, to, attr.conn_qual, 50000, 0, NULL, &reply),
		  DAT_TIMEOUT_EXPIRED);

	KIT_OK(test, dat_ep_set_cm(plain->ep, DAT_CM_UD));
	KIT_OK(test, kit_dial(plain, attr.conn_qual));
	CONN_EVENT(test, plain, NON_PEER_REJECTED);
	attr.flags = DAT_PSP_PROVIDER_FLAG;
	BAD_ARG(test, dat_psp_create_attr(r->kit->ia, &attr, &psp), 2);
}

static struct kunit_case datagram_cases[] = {
	KUNIT_CASE(adapter_without_datagrams_refuses_them),
	KUNIT_CASE(datagram_has_no_header_and_names_a_sender_that_can_be_answered),
	KUNIT_CASE(one_ep_serves_many_peers_in_order),
	KUNIT_CASE(segments_are_gathered_and_scattered),
	KUNIT_CASE(message_of_the_mtu_arrives_and_a_larger_one_is_refused),
	KUNIT_CASE(receive_that_is_too_small_fails_alone),
	KUNIT_CASE(handle_is_counted_and_then_stale_and_only_its_own_eps),
	KUNIT_CASE(handle_can_be_freed_under_its_sends),
	KUNIT_CASE(freed_handle_stays_for_a_receive_that_names_it),
	KUNIT_CASE(senders_that_nobody_holds_make_room_for_new_ones),
	KUNIT_CASE(send_without_a_route_fails_alone),
	KUNIT_CASE(disconnect_flushes_and_a_reset_starts_afresh),
	KUNIT_CASE(freeing_the_memory_of_a_receive_breaks_the_ep),
	KUNIT_CASE(each_kind_of_ep_refuses_the_calls_of_the_other),
	KUNIT_CASE(arguments_and_limits_are_checked),
	KUNIT_CASE(service_point_gives_out_its_eps_handle_or_says_why_not),
	{}
};

CONFORMANCE_SUITE(datagram);
