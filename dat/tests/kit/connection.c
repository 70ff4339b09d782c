// SPDX-License-Identifier: GPL-2.0-only
/* Endpoints, listeners, and connections from an IA to its own address. */
#include "kit.h"

struct dat_ep_attr kit_ep_attr(struct kit *kit)
{
	const struct dat_ia_attr *limits = &kit->attr;

	return (struct dat_ep_attr){
		.max_recv_dtos = min(8, limits->max_dto_per_ep),
		.max_request_dtos = min(8, limits->max_dto_per_ep),
		.max_recv_iov = min(4, limits->max_iov_segments_per_dto),
		.max_request_iov = min(4, limits->max_iov_segments_per_dto),
		.max_rdma_read_in = min(4, limits->max_rdma_read_per_ep_in),
		.max_rdma_read_out = min(4, limits->max_rdma_read_per_ep_out),
	};
}
EXPORT_SYMBOL_GPL(kit_ep_attr);

struct kit_end *kit_end_on(struct kit *kit, const struct dat_ep_attr *attr,
			   struct dat_evd *recv, struct dat_evd *request,
			   struct dat_evd *conn)
{
	struct kit_end *end = kit_alloc(kit, sizeof(*end));

	end->kit = kit;
	end->recv = recv ?: kit_evd(kit, DAT_EVD_DTO_FLAG);
	end->request = request ?: kit_evd(kit, DAT_EVD_DTO_FLAG |
					       DAT_EVD_RMR_BIND_FLAG);
	end->conn = conn ?: kit_evd(kit, DAT_EVD_CONNECTION_FLAG);
	KIT_OK(kit->test, dat_ep_create(kit->ia, kit->pz, end->recv,
					end->request, end->conn, attr,
					&end->ep));
	return end;
}
EXPORT_SYMBOL_GPL(kit_end_on);

struct kit_end *kit_end(struct kit *kit, const struct dat_ep_attr *attr)
{
	return kit_end_on(kit, attr, NULL, NULL, NULL);
}
EXPORT_SYMBOL_GPL(kit_end);

struct kit_listener *kit_listen(struct kit *kit, enum dat_psp_flags flags)
{
	struct kit_listener *listener = kit_alloc(kit, sizeof(*listener));

	listener->kit = kit;
	listener->evd = kit_evd(kit, DAT_EVD_CR_FLAG);
	KIT_OK(kit->test, dat_psp_create_any(kit->ia, &listener->qual,
					     listener->evd, flags,
					     &listener->psp));
	return listener;
}
EXPORT_SYMBOL_GPL(kit_listen);

u32 kit_dial(struct kit_end *end, u64 qual)
{
	return dat_ep_connect(end->ep, (struct sockaddr *)&end->kit->address,
			      qual, KIT_PATIENCE_US, 0, NULL,
			      DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}
EXPORT_SYMBOL_GPL(kit_dial);

struct dat_cr *kit_request(struct kit_listener *listener)
{
	struct dat_event event = KIT_EVENT(listener->kit->test, listener->evd,
					   DAT_CONNECTION_REQUEST_EVENT);

	return event.event_data.cr_arrival_event_data.cr_handle;
}
EXPORT_SYMBOL_GPL(kit_request);

void kit_connect(struct kit_end *active, struct kit_end *passive)
{
	struct kunit *test = active->kit->test;
	struct kit_listener *listener;

	listener = kit_listen(passive->kit, DAT_PSP_CONSUMER_FLAG);
	KIT_OK(test, kit_dial(active, listener->qual));
	KIT_OK(test, dat_cr_accept(kit_request(listener), passive->ep, 0, NULL));
	KIT_EVENT(test, active->conn, DAT_CONNECTION_EVENT_ESTABLISHED);
	KIT_EVENT(test, passive->conn, DAT_CONNECTION_EVENT_ESTABLISHED);
	KIT_OK(test, dat_psp_free(listener->psp));
	KIT_OK(test, dat_evd_free(listener->evd));
}
EXPORT_SYMBOL_GPL(kit_connect);

struct kit_pair kit_pair(struct kit *kit, const struct dat_ep_attr *attr)
{
	struct kit_pair pair = { kit_end(kit, attr), kit_end(kit, attr) };

	kit_connect(pair.active, pair.passive);
	return pair;
}
EXPORT_SYMBOL_GPL(kit_pair);

enum dat_ep_state kit_state(struct kit_end *end)
{
	enum dat_ep_state state;

	KIT_OK(end->kit->test, dat_ep_get_status(end->ep, &state, NULL, NULL));
	return state;
}
EXPORT_SYMBOL_GPL(kit_state);
