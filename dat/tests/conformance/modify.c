// SPDX-License-Identifier: GPL-2.0-only
/* An EP's attributes, and dat_ep_modify(). */
#include "conformance.h"

#define ATTR(field) DAT_EP_FIELD_EP_ATTR_##field

static void null_attributes_give_the_defaults(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_end *end = kit_end(kit, NULL);
	struct dat_ep_param param = ep_param(test, end->ep);

	SAME(test, param.ia_handle, kit->ia);
	SAME(test, param.pz_handle, kit->pz);
	SAME(test, param.recv_evd_handle, end->recv);
	SAME(test, param.request_evd_handle, end->request);
	SAME(test, param.connect_evd_handle, end->conn);
	SAME(test, param.srq_handle, NULL);
	KIT_EQ(test, param.ep_attr.max_recv_dtos, 16);
	KIT_EQ(test, param.ep_attr.max_request_dtos, 16);
	KIT_EQ(test, param.ep_attr.max_recv_iov, min(4, kit->attr.max_iov_segments_per_dto));
	KIT_EQ(test, param.ep_attr.max_rdma_read_in, min(4, kit->attr.max_rdma_read_per_ep_in));
	KIT_EQ(test, param.ep_attr.max_message_size, kit->attr.max_message_size);
}

static void create_and_modify_refuse_undefined_values(struct kunit *test)
{
	static const struct dat_ep_attr bad[] = {
		{ .service_type = 2 },
		{ .qos = 0x10 },
		{ .recv_completion_flags = SUPPRESS },
		{ .recv_completion_flags = SOLICITED | UNSIGNALLED },
		{ .request_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG },
		{ .srq_soft_hw = -2 },
		{ .max_recv_dtos = INT_MAX },
	};
	struct kit *kit = test->priv;
	struct dat_ep *ep = kit_end(kit, NULL)->ep, *other;
	struct dat_ep_param param = {};
	int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		BAD_ARG(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &bad[i], &other),
			6);
		param.ep_attr = bad[i];
		BAD_ARG(test, dat_ep_modify(ep, ATTR(ALL), &param), 3);
	}
	BAD_ARG(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, NULL, NULL), 7);
	BAD_ARG(test, dat_ep_modify(ep, ATTR(ALL), NULL), 3);
	param.recv_evd_handle = kit->async;
	BAD_HANDLE(test, dat_ep_modify(ep, DAT_EP_FIELD_RECV_EVD_HANDLE, &param), EVD_RECV);
	KIT_EQ(test, ep_param(test, ep).ep_attr.max_recv_dtos, 16);
}

static void ia_state_addresses_and_srq_never_change(struct kunit *test)
{
	struct dat_ep *ep = kit_end(test->priv, NULL)->ep;
	struct dat_ep_param param = ep_param(test, ep);
	u64 field;

	for (field = DAT_EP_FIELD_IA_HANDLE; field < DAT_EP_FIELD_PZ_HANDLE; field <<= 1)
		BAD_ARG(test, dat_ep_modify(ep, field, &param), 2);
	BAD_ARG(test, dat_ep_modify(ep, DAT_EP_FIELD_SRQ_HANDLE, &param), 2);
}

static const enum dat_ep_state early_states[] = {
	DAT_EP_STATE_UNCONNECTED, DAT_EP_STATE_RESERVED,
	DAT_EP_STATE_PASSIVE_CONNECTION_PENDING, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING,
};

static void state_name(const enum dat_ep_state *state, char *name)
{
	strscpy(name, dat_ep_state_name(*state), KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(early, early_states, state_name);

static void all_changes_before_connecting_but_a_held_eps_pz(struct kunit *test)
{
	enum dat_ep_state state = *(const enum dat_ep_state *)test->param_value;
	struct kit *kit = test->priv;
	struct kit_end *end = end_in_state(kit, state);
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_DEFAULT_FLAG);
	struct dat_ep_param *wanted = kit_alloc(kit, sizeof(*wanted)), got;
	u32 ret;

	need_two_segments(kit);
	wanted->recv_evd_handle = evd;
	wanted->request_evd_handle = evd;
	wanted->connect_evd_handle = evd;
	wanted->ep_attr = (struct dat_ep_attr){
		.max_message_size = 100, .max_rdma_size = 200, .qos = DAT_QOS_ECONOMY,
		.recv_completion_flags = UNSIGNALLED, .request_completion_flags = UNSIGNALLED,
		.max_recv_dtos = 3, .max_request_dtos = 5, .max_recv_iov = 1,
		.max_request_iov = 1, .max_rdma_read_in = 1, .max_rdma_read_out = 2,
		.srq_soft_hw = 7, .max_rdma_read_iov = 2, .max_rdma_write_iov = 2,
	};
	KIT_OK(test, dat_ep_modify(end->ep, ATTR(ALL) | DAT_EP_FIELD_RECV_EVD_HANDLE |
				   DAT_EP_FIELD_REQUEST_EVD_HANDLE |
				   DAT_EP_FIELD_CONNECT_EVD_HANDLE, wanted));
	got = ep_param(test, end->ep);
	KIT_TRUE(test, !memcmp(&got.ep_attr.max_message_size, &wanted->ep_attr.max_message_size,
			       offsetofend(struct dat_ep_attr, max_rdma_write_iov) -
			       offsetof(struct dat_ep_attr, max_message_size)));
	SAME(test, got.recv_evd_handle, evd);
	SAME(test, got.request_evd_handle, evd);
	SAME(test, got.connect_evd_handle, evd);
	KIT_OK(test, dat_evd_free(end->recv));

	KIT_OK(test, dat_pz_create(kit->ia, &wanted->pz_handle));
	ret = dat_ep_modify(end->ep, DAT_EP_FIELD_PZ_HANDLE, wanted);
	if (state == DAT_EP_STATE_RESERVED || state == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING)
		KIT_FAILS(test, ret, DAT_INVALID_STATE);
	else
		KIT_OK(test, ret);
	SAME(test, ep_param(test, end->ep).pz_handle, ret ? kit->pz : wanted->pz_handle);
}

static void posted_receives_move_to_the_new_queue_and_evd(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct dat_ep_param param = { .ep_attr.max_recv_dtos = 1 };
	int i;

	for (i = 0; i < 2; i++)
		KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, i));
	BAD_ARG(test, dat_ep_modify(r->b->ep, ATTR(MAX_RECV_DTOS), &param), 3);
	param.ep_attr.recv_completion_flags = UNSIGNALLED;
	KIT_FAILS(test, dat_ep_modify(r->b->ep, ATTR(RECV_COMPLETION_FLAGS), &param),
		  DAT_INVALID_STATE);
	BAD_ARG(test, dat_ep_modify(r->b->ep, ATTR(MAX_RECV_IOV), &param), 3);

	param.ep_attr.max_recv_dtos = 40;
	r->b->recv = kit_evd(r->kit, DAT_EVD_DTO_FLAG);
	param.recv_evd_handle = r->b->recv;
	KIT_OK(test, dat_ep_modify(r->b->ep, ATTR(MAX_RECV_DTOS) | DAT_EP_FIELD_RECV_EVD_HANDLE,
				   &param));
	kit_connect(r->a, r->b);
	for (i = 0; i < 2; i++) {
		KIT_OK(test, kit_send(r->a, r->src, RIG_BYTES, i, 0));
		KIT_DONE(test, r->b->recv, i);
	}
	KIT_TRUE(test, kit_holds(r->dst, 0, RIG_BYTES, RIG_SEED));
}

static void new_pz_fails_the_receives_of_the_old(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct dat_ep_param param = {};

	KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, 1));
	KIT_OK(test, dat_pz_create(r->kit->ia, &param.pz_handle));
	KIT_OK(test, dat_ep_modify(r->b->ep, DAT_EP_FIELD_PZ_HANDLE, &param));
	r->b->recv = kit_evd(r->kit, DAT_EVD_DTO_FLAG);
	param.recv_evd_handle = r->b->recv;
	KIT_OK(test, dat_ep_modify(r->b->ep, DAT_EP_FIELD_RECV_EVD_HANDLE, &param));
	KIT_DTO(test, r->b->recv, 1, DAT_DTO_ERR_LOCAL_PROTECTION);

	r->kit->pz = param.pz_handle;
	r->dst = kit_buf(r->kit, RIG_BYTES, KIT_LOCAL);
	kit_connect(r->a, r->b);
	carries_data(r);
}

static void ep_without_dto_evds_works_and_drops_its_events(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit *kit = r->kit;
	int i;

	KIT_OK(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, r->a->conn, NULL, &r->a->ep));
	SAME(test, ep_param(test, r->a->ep).request_evd_handle, NULL);
	kit_connect(r->a, r->b);
	for (i = 0; i < 20; i++) {
		KIT_OK(test, recv_empty(r->b, i));
		KIT_OK(test, send_empty(r->a, i, 0));
		KIT_DONE(test, r->b->recv, i);
	}
	KIT_OK(test, kit_recv(r->a, r->dst, RIG_BYTES, 1));
	KIT_OK(test, kit_send(r->b, r->src, RIG_BYTES, 1, 0));
	KIT_UNTIL(test, recv_idle(r->a) && request_idle(r->a));
	KIT_TRUE(test, kit_holds(r->dst, 0, RIG_BYTES, RIG_SEED));
	KIT_OK(test, dat_ep_free(r->a->ep));
}

static struct kunit_case modify_cases[] = {
	KUNIT_CASE(null_attributes_give_the_defaults),
	KUNIT_CASE(create_and_modify_refuse_undefined_values),
	KUNIT_CASE(ia_state_addresses_and_srq_never_change),
	KUNIT_CASE_PARAM(all_changes_before_connecting_but_a_held_eps_pz, early_gen_params),
	KUNIT_CASE(posted_receives_move_to_the_new_queue_and_evd),
	KUNIT_CASE(new_pz_fails_the_receives_of_the_old),
	KUNIT_CASE(ep_without_dto_evds_works_and_drops_its_events),
	{}
};

CONFORMANCE_SUITE(modify);
