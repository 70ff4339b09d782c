// SPDX-License-Identifier: GPL-2.0-only
/* The active side: each outcome of a connect, private data, and the keepalive. */
#include <linux/in.h>
#include "conformance.h"

#define MAX_PRIVATE 56

static u8 *private_data(struct kit *kit, u8 seed)
{
	u8 *data = kit_alloc(kit, MAX_PRIVATE + 1);
	int i;

	for (i = 0; i <= MAX_PRIVATE; i++)
		data[i] = kit_pattern(seed, i);
	return data;
}

/* InfiniBand and RoCE pad with zeros, never with what followed in memory. */
static void arrived(struct kit *kit, const u8 *data, int got, int sent, u8 seed)
{
	int i;

	KIT_TRUE(kit->test, kit->iwarp ? got == sent : got >= sent && got <= MAX_PRIVATE);
	for (i = 0; i < got; i++)
		KIT_EQ(kit->test, data[i], i < sent ? kit_pattern(seed, i) : 0);
}

static const int sizes[] = { 0, 1, MAX_PRIVATE };

static void size_name(const int *size, char *name)
{
	sprintf(name, "%d_bytes", *size);
}

KUNIT_ARRAY_PARAM(size, sizes, size_name);

static void accept_connects_both_sides_and_names_their_addresses(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit_listener *listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct dat_ep_param a, b;

	SAME(test, ep_param(test, r->a->ep).remote_ia_address_ptr, NULL);
	accept_from(r->a, listener, r->b);
	a = ep_param(test, r->a->ep);
	b = ep_param(test, r->b->ep);
	KIT_EQ(test, a.ep_state, DAT_EP_STATE_CONNECTED);
	KIT_EQ(test, b.ep_state, DAT_EP_STATE_CONNECTED);
	KIT_EQ(test, a.remote_port_qual, listener->qual);
	KIT_EQ(test, b.local_port_qual, listener->qual);
	KIT_EQ(test, b.remote_port_qual, a.local_port_qual);
	KIT_TRUE(test, same_address(a.remote_ia_address_ptr, &r->kit->address));
	KIT_TRUE(test, same_address(b.remote_ia_address_ptr, a.local_ia_address_ptr));
	carries_data(r);
}

static void private_data_is_copied_and_outlives_the_upcall(struct kunit *test)
{
	int size = *(const int *)test->param_value;
	struct rig *r = idle_rig(test, NULL);
	struct kit_listener *listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct recorder *requests = record(r->kit, listener->evd);
	struct recorder *replies = record(r->kit, r->a->conn);
	u8 *hello = private_data(r->kit, 1), *reply = private_data(r->kit, 2);
	struct dat_connection_event_data *established;
	struct dat_cr_param param;
	struct dat_cr *cr;

	KIT_OK(test, dial_with(r->a, listener->qual, KIT_PATIENCE_US, size, size ? hello : NULL));
	memset(hello, 0xee, MAX_PRIVATE);
	KIT_UNTIL(test, recorded(requests));
	cr = requests->events[0].event_data.cr_arrival_event_data.cr_handle;
	param = cr_param(test, cr);
	arrived(r->kit, param.private_data, param.private_data_size, size, 1);

	KIT_OK(test, dat_cr_accept(cr, r->b->ep, size, size ? reply : NULL));
	memset(reply, 0xee, MAX_PRIVATE);
	KIT_EQ(test, CONN_EVENT(test, r->b, ESTABLISHED).private_data_size, 0);
	KIT_UNTIL(test, recorded(replies));
	KIT_OK(test, dat_ep_disconnect(r->a->ep, ABRUPT));
	KIT_UNTIL(test, recorded(replies) == 2);
	established = &replies->events[0].event_data.connect_event_data;
	arrived(r->kit, established->private_data, established->private_data_size, size, 2);
}

static void reject_gives_peer_rejected_with_its_data(struct kunit *test)
{
	int size = *(const int *)test->param_value;
	struct kit *kit = test->priv;
	struct kit_end *end = kit_end(kit, NULL);
	struct dat_cr *cr = request_from(end, kit_listen(kit, DAT_PSP_CONSUMER_FLAG));
	struct dat_connection_event_data event;

	KIT_TRUE(test, kit->attr.extensions & DAT_EXT_REJECT_DATA);
	KIT_OK(test, size ? dat_cr_reject_with_data(cr, size, private_data(kit, 3)) :
			    dat_cr_reject(cr));
	KIT_TRUE(test, !is_live(cr));
	event = CONN_EVENT(test, end, PEER_REJECTED);
	arrived(kit, event.private_data, event.private_data_size, size, 3);
	IN_STATE(test, end, DISCONNECTED);
}

static void private_data_over_the_limit_is_refused_everywhere(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit_listener *listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	u8 *data = private_data(r->kit, 1);
	struct dat_cr *cr;

	BAD_ARG(test, dial_with(r->a, listener->qual, 1, MAX_PRIVATE + 1, data), 5);
	BAD_ARG(test, dial_with(r->a, listener->qual, 1, -1, data), 5);
	BAD_ARG(test, dial_with(r->a, listener->qual, 1, 1, NULL), 6);
	cr = request_from(r->a, listener);
	BAD_ARG(test, dat_cr_accept(cr, r->b->ep, MAX_PRIVATE + 1, data), 3);
	BAD_ARG(test, dat_cr_accept(cr, r->b->ep, -1, data), 3);
	BAD_ARG(test, dat_cr_accept(cr, r->b->ep, 1, NULL), 4);
	BAD_ARG(test, dat_cr_reject_with_data(cr, MAX_PRIVATE + 1, data), 2);
	BAD_ARG(test, dat_cr_reject_with_data(cr, 1, NULL), 3);
	KIT_OK(test, dat_cr_reject(cr));
}

static void connect_checks_its_arguments_and_changes_nothing(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct sockaddr *to = (struct sockaddr *)&kit->address;
	struct sockaddr_storage bad = { .ss_family = AF_UNIX };
	struct kit_end *end = kit_end(kit, NULL);
	u64 qual = free_qual(kit);
	struct dat_ep *ep = end->ep;

	BAD_ARG(test, dat_ep_connect(ep, NULL, qual, 1, 0, NULL, 0, 0), 2);
	BAD_ARG(test, dat_ep_connect(ep, to, 0, 1, 0, NULL, 0, 0), 3);
	BAD_ARG(test, dat_ep_connect(ep, to, qual, 0, 0, NULL, 0, 0), 4);
	BAD_ARG(test, dat_ep_connect(ep, to, qual, 1, 0, NULL, 0, 2), 8);
	UNSUPPORTED(test, dat_ep_connect(ep, to, qual, 1, 0, NULL, 0x10, 0));
	UNSUPPORTED(test, dat_ep_connect(ep, to, qual, 1, 0, NULL, 0, DAT_CONNECT_MULTIPATH_FLAG));
	KIT_FAILS_AS(test, dat_ep_connect(ep, (void *)&bad, qual, 1, 0, NULL, 0, 0),
		     DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
	bad.ss_family = AF_INET;
	KIT_FAILS_AS(test, dat_ep_connect(ep, (void *)&bad, qual, 1, 0, NULL, 0, 0),
		     DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
	bad.ss_family = AF_INET6;
	KIT_FAILS_AS(test, dat_ep_connect(ep, (void *)&bad, qual, 1, 0, NULL, 0, 0),
		     DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
	BAD_ARG(test, dat_ep_disconnect(ep, 2), 2);
	KIT_EQ(test, dat_ep_disconnect(ep, ABRUPT), 0x8007002e);
	IN_STATE(test, end, UNCONNECTED);
	KIT_EMPTY(test, end->conn);
}

static void ep_without_a_pz_or_a_connect_evd_cannot_connect(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_end *end = kit_end(kit, NULL);

	KIT_OK(test, dat_ep_create(kit->ia, NULL, NULL, NULL, end->conn, NULL, &end->ep));
	BAD_STATE(test, kit_dial(end, free_qual(kit)), EP_NOTREADY);
	BAD_STATE(test, recv_empty(end, 1), EP_NOTREADY);
	KIT_OK(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, NULL, &end->ep));
	BAD_HANDLE(test, kit_dial(end, free_qual(kit)), EVD_CONN);
	IN_STATE(test, end, UNCONNECTED);
}

static void closed_port_refuses_flushes_and_needs_a_reset(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);

	KIT_OK(test, kit_recv(r->a, r->dst, 8, 1));
	KIT_OK(test, kit_dial(r->a, free_qual(r->kit)));
	CONN_EVENT(test, r->a, NON_PEER_REJECTED);
	FLUSHED(test, r->a->recv, 1);
	BAD_STATE(test, kit_dial(r->a, free_qual(r->kit)), EP_DISCONNECTED);
	reconnect(r);
	carries_data(r);
}

/* RoCE cannot tell a silent host from a consumer that does not answer. */
static void silent_host_ends_the_attempt_at_the_timeout(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_end *end = kit_end(kit, NULL);
	u32 number;

	silent_address(kit, &kit->address);
	KIT_OK(test, dial_with(end, free_qual(kit), 100000, 0, NULL));
	number = KIT_EVENT(test, end->conn, 0).event_number;
	KIT_TRUE(test, number == DAT_CONNECTION_EVENT_UNREACHABLE ||
		 (!kit->iwarp && number == DAT_CONNECTION_EVENT_TIMED_OUT));
	IN_STATE(test, end, DISCONNECTED);
}

static void timeout_is_final_whatever_the_acceptor_does_later(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit_listener *listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	u32 timeout = 100000, number;
	struct dat_event event;

	/* A slow machine needs longer to get the request out. */
	do {
		timeout *= 2;
		KIT_TRUE(test, timeout < KIT_PATIENCE_US);
		KIT_OK(test, dat_ep_reset(r->a->ep));
		KIT_OK(test, dial_with(r->a, listener->qual, timeout, 0, NULL));
		number = KIT_EVENT(test, r->a->conn, 0).event_number;
	} while (number == DAT_CONNECTION_EVENT_UNREACHABLE);
	KIT_EQ(test, number, DAT_CONNECTION_EVENT_TIMED_OUT);

	KIT_OK(test, recv_empty(r->b, 1));
	KIT_OK(test, dat_cr_accept(kit_request(listener), r->b->ep, 0, NULL));
	event = KIT_EVENT(test, r->b->conn, 0);
	if (r->kit->iwarp && event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED)
		KIT_ENDED(test, r->b);
	else
		KIT_EQ(test, event.event_number, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	FLUSHED(test, r->b->recv, 1);
	IN_STATE(test, r->a, DISCONNECTED);
	KIT_EMPTY(test, r->a->conn);
}

static void requester_that_leaves_fails_the_accept(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_listener *listener = kit_listen(kit, DAT_PSP_CONSUMER_FLAG);
	struct mute_peer *peer = mute_peer_dial(kit, listener->qual);
	struct kit_end *end = kit_end(kit, NULL);

	KIT_OK(test, recv_empty(end, 1));
	KIT_OK(test, dat_cr_accept(kit_request(listener), end->ep, 0, NULL));
	mute_peer_leave(peer);
	CONN_EVENT(test, end, ACCEPT_COMPLETION_ERROR);
	FLUSHED(test, end->recv, 1);
	IN_STATE(test, end, DISCONNECTED);
}

static void dup_connect_reaches_the_same_listener_with_its_own_data(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit_listener *listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct kit_end *first = kit_end(r->kit, NULL);
	u8 *data = private_data(r->kit, 4);
	struct dat_cr_param param;
	struct dat_cr *cr;

	BAD_STATE(test, dat_ep_dup_connect(r->a->ep, first->ep, 1, 0, NULL, 0), EP_UNCONNECTED);
	accept_from(first, listener, kit_end(r->kit, NULL));
	BAD_ARG(test, dat_ep_dup_connect(r->a->ep, first->ep, 0, 0, NULL, 0), 3);
	BAD_ARG(test, dat_ep_dup_connect(r->a->ep, first->ep, 1, MAX_PRIVATE + 1, data, 0), 4);
	KIT_OK(test, dat_ep_dup_connect(r->a->ep, first->ep, U32_MAX - 1, 7, data, 0));
	cr = kit_request(listener);
	param = cr_param(test, cr);
	arrived(r->kit, param.private_data, param.private_data_size, 7, 4);
	accept_as(cr, r->b->ep, r->a, r->b);
	carries_data(r);
}

static void unequal_read_depths_connect_and_stay_as_given(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct kit_buf *window = kit_buf(test->priv, 64, KIT_ALL);
	struct rig *r = idle_rig(test, &attr);
	int i, out = attr.max_rdma_read_out;

	attr.max_rdma_read_out = 0;
	r->b = kit_end(r->kit, &attr);
	kit_connect(r->a, r->b);
	KIT_EQ(test, ep_param(test, r->a->ep).ep_attr.max_rdma_read_out, out);
	KIT_EQ(test, ep_param(test, r->b->ep).ep_attr.max_rdma_read_out, 0);
	UNSUPPORTED(test, kit_read(r->b, r->dst, kit_remote(window, 0, 64), 1));
	for (i = 0; i < attr.max_request_dtos; i++)
		KIT_OK(test, kit_read(r->a, r->dst, kit_remote(window, 0, 64), i));
	for (i = 0; i < attr.max_request_dtos; i++)
		KIT_DONE(test, r->a->request, i);
}

static void large_qualifier_folds_to_a_port(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit_listener *listener;
	struct dat_psp *psp;
	u64 port;

	/* Find a free port among those that qualifiers fold to. */
	do {
		listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
		port = listener->qual;
	} while (port < 33534);
	KIT_FAILS(test, dat_psp_create(r->kit->ia, port - 33534 + 32001 * 5, listener->evd, 0,
				       &psp), DAT_CONN_QUAL_IN_USE);
	listener->qual = port - 33534 + (32001ULL << 32);
	accept_from(r->a, listener, r->b);
	KIT_EQ(test, ep_param(test, r->a->ep).remote_port_qual, listener->qual);
}

static void every_supported_qos_connects(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_listener *listener = kit_listen(kit, DAT_PSP_CONSUMER_FLAG);
	enum dat_qos qos;

	for (qos = DAT_QOS_HIGH_THROUGHPUT; qos <= DAT_QOS_PREMIUM; qos <<= 1) {
		struct kit_end *a = kit_end(kit, NULL), *b = kit_end(kit, NULL);

		KIT_TRUE(test, kit->provider.dat_qos_supported & qos);
		KIT_OK(test, dat_ep_connect(a->ep, (struct sockaddr *)&kit->address,
					    listener->qual, KIT_PATIENCE_US, 0, NULL, qos, 0));
		accept_as(kit_request(listener), b->ep, a, b);
		ping(a, b);
	}
}

static void accept_at_once(struct recorder *recorder, const struct dat_event *event)
{
	recorder->results[0] |= dat_cr_accept(event->event_data.cr_arrival_event_data.cr_handle,
					      recorder->data, 0, NULL);
}

static void send_and_leave_at_once(struct recorder *recorder, const struct dat_event *event)
{
	struct kit_end *end = recorder->data;

	if (event->event_number == DAT_CONNECTION_EVENT_ESTABLISHED)
		recorder->results[0] |= send_empty(end, 1, 0) ?:
					dat_ep_disconnect(end->ep, GRACEFUL);
}

/* The acceptor has one EVD, which shows the order of all that happens to it. */
static void peer_that_answers_sends_and_leaves_at_once_is_heard_in_order(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_DEFAULT_FLAG);
	struct kit_listener *listener = kit_listen(kit, DAT_PSP_CONSUMER_FLAG);
	struct kit_end *a = kit_end(kit, NULL), *b = kit_end_on(kit, NULL, evd, evd, evd);
	struct recorder *acceptor = record(kit, listener->evd), *sender = record(kit, a->conn);
	int round;

	acceptor->hook = accept_at_once;
	acceptor->data = b->ep;
	sender->hook = send_and_leave_at_once;
	sender->data = a;
	for (round = 1; round <= 5; round++) {
		KIT_OK(test, recv_empty(b, 1));
		KIT_OK(test, recv_empty(b, 2));
		KIT_OK(test, kit_dial(a, listener->qual));
		CONN_EVENT(test, b, ESTABLISHED);
		KIT_DONE(test, evd, 1);
		FLUSHED(test, evd, 2);
		CONN_EVENT(test, b, DISCONNECTED);
		KIT_UNTIL(test, recorded(sender) == 2 * round);
		KIT_DONE(test, a->request, 1);
		KIT_OK(test, dat_ep_reset(a->ep));
		KIT_OK(test, dat_ep_reset(b->ep));
	}
	KIT_OK(test, acceptor->results[0] | sender->results[0]);
}

static void keepalive_is_invisible_on_a_sound_connection(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);

	BAD_ARG(test, dat_ep_set_keepalive(r->a->ep, 1000, 0), 3);
	KIT_OK(test, dat_ep_set_keepalive(r->a->ep, 5000, KIT_PATIENCE_US));
	kit_connect(r->a, r->b);
	KIT_OK(test, dat_ep_set_keepalive(r->b->ep, 5000, KIT_PATIENCE_US));
	msleep(150);
	KIT_EMPTY(test, r->a->request);
	KIT_EMPTY(test, r->b->recv);
	carries_data(r);
	KIT_OK(test, dat_ep_disconnect(r->a->ep, GRACEFUL));
	CONN_EVENT(test, r->a, DISCONNECTED);
}

static void keepalive_outlasts_a_reset_and_breaks_a_stalled_connection(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);

	need_patient_sends(r->kit);
	KIT_OK(test, dat_ep_set_keepalive(r->a->ep, 200000, 300000));
	KIT_OK(test, kit_dial(r->a, free_qual(r->kit)));
	CONN_EVENT(test, r->a, NON_PEER_REJECTED);
	reconnect(r);
	stall_send(r, 1);
	CONN_EVENT(test, r->a, BROKEN);
	FLUSHED(test, r->a->request, 1);
}

static struct kunit_case connect_cases[] = {
	KUNIT_CASE(accept_connects_both_sides_and_names_their_addresses),
	KUNIT_CASE_PARAM(private_data_is_copied_and_outlives_the_upcall, size_gen_params),
	KUNIT_CASE_PARAM(reject_gives_peer_rejected_with_its_data, size_gen_params),
	KUNIT_CASE(private_data_over_the_limit_is_refused_everywhere),
	KUNIT_CASE(connect_checks_its_arguments_and_changes_nothing),
	KUNIT_CASE(ep_without_a_pz_or_a_connect_evd_cannot_connect),
	KUNIT_CASE(closed_port_refuses_flushes_and_needs_a_reset),
	KUNIT_CASE(silent_host_ends_the_attempt_at_the_timeout),
	KUNIT_CASE(timeout_is_final_whatever_the_acceptor_does_later),
	KUNIT_CASE(requester_that_leaves_fails_the_accept),
	KUNIT_CASE(dup_connect_reaches_the_same_listener_with_its_own_data),
	KUNIT_CASE(unequal_read_depths_connect_and_stay_as_given),
	KUNIT_CASE(large_qualifier_folds_to_a_port),
	KUNIT_CASE(every_supported_qos_connects),
	KUNIT_CASE(peer_that_answers_sends_and_leaves_at_once_is_heard_in_order),
	KUNIT_CASE(keepalive_is_invisible_on_a_sound_connection),
	KUNIT_CASE(keepalive_outlasts_a_reset_and_breaks_a_stalled_connection),
	{}
};

CONFORMANCE_SUITE(connect);
