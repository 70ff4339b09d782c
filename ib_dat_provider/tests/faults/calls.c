// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cases of a sweep: between them, every call that allocates or uses a verb.
 * A case returns its first error, and frees what the rig does not know of.
 */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <dat/rpc.h>

#include "faults.h"

static u32 register_and_free(struct rig *rig, enum dat_mem_type type,
			     union dat_region_description where, u64 length)
{
	struct rig_region region = {};
	u32 ret = rig_register(rig, &region, type, where, length, DAT_MEM_PRIV_ALL_FLAG);

	rig_deregister(rig, &region);
	return ret;
}

static u32 register_other_types(struct rig *rig)
{
	struct page *page = vmalloc_to_page(rig->memory->sg_source);
	union dat_region_description virtual = { .for_va = page_address(page) + 1 };
	union dat_region_description parent = { .for_lmr_handle = rig->target.lmr };
	union dat_region_description list = { .for_pointer = rig->sg_source };

	sg_init_table(rig->sg_source, 2);
	sg_set_page(&rig->sg_source[0], page, PAGE_SIZE, 0);
	sg_set_page(&rig->sg_source[1], vmalloc_to_page(rig->memory->sg_sink), 100, 0);
	return register_and_free(rig, DAT_MEM_TYPE_VIRTUAL, virtual, 1000) ?:
	       register_and_free(rig, DAT_MEM_TYPE_LMR, parent, 0) ?:
	       register_and_free(rig, DAT_MEM_TYPE_PLATFORM, list, PAGE_SIZE + 100);
}

static u32 resize_evd(struct rig *rig)
{
	return dat_evd_resize(rig->async_evd, 16) ?: dat_evd_resize(rig->async_evd, 8);
}

static u32 resize_srq(struct rig *rig)
{
	return traffic_post_receive(rig, SERVER_RECEIVES) ?: dat_srq_resize(rig->srq, 8) ?:
	       dat_srq_set_lw(rig->srq, 1);
}

static u32 modify_ep(struct rig *rig)
{
	struct dat_ep_param param = { .ep_attr = { .max_recv_dtos = 32, .max_request_dtos = 32 } };

	return dat_ep_modify(rig->client.ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS |
			     DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, &param);
}

static u32 listen_on_busy_port(struct rig *rig)
{
	struct dat_psp *psp;
	u32 ret = dat_psp_create(rig->ia, rig->qual, rig->conn_evd, DAT_PSP_CONSUMER_FLAG, &psp);

	if (!rig_check(rig, ret, "two PSPs have one qualifier"))
		dat_psp_free(psp);
	return DAT_GET_TYPE(ret) == DAT_CONN_QUAL_IN_USE ? DAT_SUCCESS : ret;
}

/* A qualifier below those that the kernel hands out by itself. */
#define OWN_QUAL 7000

static u32 request_own_qual(struct rig *rig)
{
	/* The connection is then taken down like one that the rig made. */
	rig->stage = RIG_REQUESTED;
	return rig_connect(rig, &rig->address, OWN_QUAL) ?: rig_await_request(rig);
}

static u32 accept_on_rsp(struct rig *rig)
{
	struct dat_rsp *rsp;
	u32 ret = dat_rsp_create(rig->ia, OWN_QUAL, rig->server.ep, rig->conn_evd, &rsp);

	if (ret)
		return ret;
	ret = request_own_qual(rig) ?: rig_accept(rig, NULL);
	rig_must(rig, dat_rsp_free(rsp));
	return ret;
}

static u32 request_with_provider_ep(struct rig *rig)
{
	struct dat_psp *psp;
	u32 ret = dat_psp_create_at(rig->ia, OWN_QUAL, rig->conn_evd, DAT_PSP_PROVIDER_FLAG, &psp,
				    (struct sockaddr *)&rig->address);

	if (ret)
		return ret;
	ret = request_own_qual(rig);
	rig_must(rig, dat_psp_free(psp));
	return ret;
}

static u32 hand_off(struct rig *rig)
{
	struct dat_psp *psp;
	struct dat_cr *cr;
	u32 ret = dat_psp_create(rig->ia, OWN_QUAL, rig->conn_evd, DAT_PSP_PROVIDER_FLAG, &psp);

	if (ret)
		return ret;
	cr = rig_take_request(rig);
	ret = dat_cr_handoff(cr, OWN_QUAL);
	if (ret)
		rig_must(rig, dat_cr_reject(cr));
	else
		rig_await(rig, rig->cr);
	rig_must(rig, dat_psp_free(psp));
	return ret;
}

static u32 reject(struct rig *rig)
{
	rig_must(rig, dat_cr_reject_with_data(rig_take_request(rig), 3, "no!"));
	rig_await_outcome(rig);
	return rig_holds(rig, rig->client.outcome == DAT_CONNECTION_EVENT_PEER_REJECTED) ?
	       DAT_SUCCESS : RIG_FAILED_LATER;
}

static u32 plain_round(struct rig *rig)
{
	return traffic_run(rig, ROUND_PLAIN);
}

static u32 chained_round(struct rig *rig)
{
	return traffic_run(rig, ROUND_CHAINED);
}

static u32 window_round(struct rig *rig)
{
	return traffic_run(rig, ROUND_WINDOW);
}

static u32 scatter_round(struct rig *rig)
{
	return traffic_run(rig, ROUND_SCATTER);
}

static u32 relay_round(struct rig *rig)
{
	return traffic_run(rig, ROUND_RELAY);
}

/* The client's receive is never used, so a probe that fails shows as its end. */
static u32 keep_alive(struct rig *rig)
{
	rig_must(rig, dat_ep_set_keepalive(rig->client.ep, 20 * USEC_PER_MSEC, 60 * USEC_PER_SEC));
	msleep(50);
	rig_must(rig, dat_ep_set_keepalive(rig->client.ep, 0, 0));
	return rig_holds(rig, rig->client.outcome) ? RIG_FAILED_LATER : DAT_SUCCESS;
}

static u32 revoke(struct rig *rig)
{
	u32 ret = traffic_start(rig, ROUND_SCATTER);

	rig_must(rig, dat_ep_disconnect(rig->client.ep, DAT_CLOSE_ABRUPT_FLAG));
	rig_must(rig, dat_rmr_revoke(rig->rmr));
	return ret;
}

static u32 disconnect_gracefully(struct rig *rig)
{
	u32 ret = traffic_start(rig, ROUND_PLAIN);

	rig_must(rig, dat_ep_disconnect(rig->client.ep, DAT_CLOSE_GRACEFUL_FLAG));
	rig_await(rig, rig->client.outcome);
	return ret;
}

static u32 reset_and_reconnect(struct rig *rig)
{
	rig_unbuild(rig, RIG_LISTENING);
	rig_must(rig, dat_ep_reset(rig->client.ep));
	rig_must(rig, dat_ep_reset(rig->server.ep));
	rig_forget(rig, &rig->client, rig->client.ep);
	rig_forget(rig, &rig->server, rig->server.ep);
	return rig_advance(rig) ?: rig_advance(rig);
}

static u32 free_while_connected(struct rig *rig)
{
	rig->stage = RIG_LISTENING;
	rig_unbuild(rig, RIG_NOTHING);
	return DAT_SUCCESS;
}

static u32 close_abruptly(struct rig *rig)
{
	u32 ret = traffic_start(rig, ROUND_WINDOW);

	rig_must(rig, dat_ia_close(rig->ia, DAT_CLOSE_ABRUPT_FLAG));
	rig_init(rig, rig->name, rig->ia_name, rig->memory);
	return ret;
}

static u32 query_registry(struct rig *rig)
{
	struct sockaddr_storage address;
	struct dat_ia_status status;
	u32 ret = dat_registry_query(rig->ia_name, &status, &address, 1);

	if (!ret)
		rig_check(rig, status.link_up && status.num_addresses, "the IA has no address");
	return ret;
}

static void ia_changed(void *context, const char *name, enum dat_ia_change change)
{
	complete(context);
}

static u32 watch_registry(struct rig *rig)
{
	DECLARE_COMPLETION_ONSTACK(told);
	struct dat_watch *watch;
	u32 ret = dat_registry_watch(ia_changed, &told, &watch);

	if (ret)
		return ret;
	rig_check(rig, wait_for_completion_timeout(&told, RIG_PATIENCE), "the watch heard of no IA");
	rig_must(rig, dat_registry_unwatch(watch));
	return DAT_SUCCESS;
}

/* rdma_cm does not always say that it was memory that it lacked. */
static u32 find_route(struct rig *rig)
{
	struct dat_route route;
	u32 ret = dat_route_find((struct sockaddr *)&rig->address, 10 * USEC_PER_SEC, &route);

	if (!ret)
		rig_check(rig, !strcmp(route.ia_name, rig->ia_name), "the route names another IA");
	return DAT_GET_TYPE(ret) == DAT_INVALID_ADDRESS ? RIG_FAILED_LATER : ret;
}

static void answer_call(struct dat_rpc_request *request)
{
	dat_rpc_reply(request, request->bulk_length, NULL, 0);
}

/* Either end may be the one that lacks memory, so the connect may fail in any way. */
static u32 use_call_layer(struct rig *rig)
{
	struct dat_rpc_params params = {
		.port = 10902, .credits = 1, .queues = 1, .max_inline = 8, .max_bulk = 1024,
		.reconnect_ms = 1, .call_timeout_ms = 20000,
	};
	struct dat_rpc_ops ops = { .request = answer_call };
	struct dat_rpc_call call = {
		.bulk = { .data = page_address(ZERO_PAGE(0)), .length = 16 },
		.flags = DAT_RPC_SEND_BULK | DAT_RPC_IDEMPOTENT,
	};
	struct dat_rpc_service *service;
	struct dat_rpc_session *session;
	char address[64];

	snprintf(address, sizeof(address), "%pISc", &rig->address);
	service = dat_rpc_listen(address, &params, &ops, NULL);
	if (IS_ERR(service))
		return RIG_FAILED_LATER;
	session = dat_rpc_connect(address, &params, NULL, NULL);
	if (!IS_ERR(session)) {
		rig_check(rig, !dat_rpc_call(session, &call) && call.status == 16, "a call failed");
		dat_rpc_close(session);
	}
	dat_rpc_unlisten(service);
	return IS_ERR(session) ? RIG_FAILED_LATER : DAT_SUCCESS;
}

const struct fault_case fault_cases[] = {
	{ "ia_open", rig_advance, RIG_NOTHING, RIG_NOTHING },
	{ "evd_create", rig_advance, RIG_OPEN, RIG_OPEN },
	{ "evd_resize", resize_evd, RIG_OPEN, RIG_NOTHING },
	{ "pz_create", rig_advance, RIG_EVDS, RIG_EVDS },
	{ "first_lmr", rig_advance, RIG_PZ, RIG_EVDS },
	{ "lmr_types", register_other_types, RIG_LMRS, RIG_LMRS },
	{ "dma_map", rig_advance, RIG_LMRS, RIG_LMRS },
	{ "rmr_create", rig_advance, RIG_MAPPING, RIG_MAPPING },
	{ "srq_create", rig_advance, RIG_RMR, RIG_RMR },
	{ "srq_resize", resize_srq, RIG_EPS, RIG_RMR, .shared = true },
	{ "ep_create", rig_advance, RIG_SRQ, RIG_SRQ },
	{ "ep_modify", modify_ep, RIG_EPS, RIG_SRQ },
	{ "psp_create", rig_advance, RIG_EPS, RIG_EPS },
	{ "busy_port", listen_on_busy_port, RIG_LISTENING, RIG_LISTENING },
	{ "connect", rig_advance, RIG_LISTENING, RIG_OPEN },
	{ "accept", rig_advance, RIG_REQUESTED, RIG_SRQ },
	{ "accept_with_srq", rig_advance, RIG_REQUESTED, RIG_RMR, .shared = true },
	{ "rsp", accept_on_rsp, RIG_EPS, RIG_SRQ },
	{ "provider_ep", request_with_provider_ep, RIG_EPS, RIG_SRQ },
	{ "handoff", hand_off, RIG_REQUESTED, RIG_SRQ },
	{ "reject", reject, RIG_REQUESTED, RIG_SRQ },
	{ "posts", plain_round, RIG_CONNECTED, RIG_SRQ },
	{ "chained_posts", chained_round, RIG_CONNECTED, RIG_SRQ },
	{ "srq_posts", plain_round, RIG_CONNECTED, RIG_RMR, .shared = true },
	{ "bind", window_round, RIG_CONNECTED, RIG_MAPPING },
	{ "scatterlists", scatter_round, RIG_CONNECTED, RIG_MAPPING },
	{ "relay", relay_round, RIG_CONNECTED, RIG_MAPPING },
	{ "revoke", revoke, RIG_CONNECTED, RIG_MAPPING },
	{ "keepalive", keep_alive, RIG_CONNECTED, RIG_SRQ },
	{ "disconnect", disconnect_gracefully, RIG_CONNECTED, RIG_SRQ },
	{ "reconnect", reset_and_reconnect, RIG_CONNECTED, RIG_SRQ },
	{ "frees", free_while_connected, RIG_CONNECTED, RIG_NOTHING },
	{ "abrupt_close", close_abruptly, RIG_CONNECTED, RIG_NOTHING },
	{ "registry_query", query_registry, RIG_NOTHING, RIG_NOTHING },
	{ "watch", watch_registry, RIG_NOTHING, RIG_NOTHING },
	{ "route", find_route, RIG_OPEN, RIG_OPEN },
	{ "call_layer", use_call_layer, RIG_OPEN, RIG_OPEN },
	/* These need the parameter ud. */
	{ "datagram_posts", datagram_rounds, RIG_EPS, RIG_SRQ },
	{ "datagram_reset", datagram_reset, RIG_EPS, RIG_SRQ },
	{ "datagram_connect", datagram_connect, RIG_EPS, RIG_SRQ },
	{}
};
