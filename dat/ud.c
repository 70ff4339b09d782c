// SPDX-License-Identifier: GPL-2.0-only
/* Calls on datagram EPs and their address handles, and the choice of a connection manager. */
#include "core.h"

u32 dat_ia_set_cm(struct dat_ia *ia, enum dat_cm cm)
{
	u32 ret = dat_call_ext(IA, ia, dat_need(dat_cm_is_known(cm), 2), set_cm, cm);

	return dat_trace(ret, ia, ", cm %d", cm);
}
EXPORT_SYMBOL_GPL(dat_ia_set_cm);

u32 dat_ep_set_cm(struct dat_ep *ep, enum dat_cm cm)
{
	u32 ret = dat_call_ext(EP, ep, dat_need(dat_cm_is_known(cm), 2), set_cm, cm);

	return dat_trace(ret, ep, ", cm %d", cm);
}
EXPORT_SYMBOL_GPL(dat_ep_set_cm);

u32 dat_ib_ia_address(struct dat_ia *ia, struct dat_ib_address *address)
{
	return dat_trace0(dat_call_ext(IA, ia, dat_need(address, 2), ia_ib_address, address), ia);
}
EXPORT_SYMBOL_GPL(dat_ib_ia_address);

u32 dat_ib_ud_ep_address(struct dat_ep *ep, struct dat_ib_address *address)
{
	return dat_trace0(dat_call_ext(EP, ep, dat_need(address, 2), ep_ib_address, address), ep);
}
EXPORT_SYMBOL_GPL(dat_ib_ud_ep_address);

u32 dat_ib_ud_ah_create(struct dat_ep *ep, const struct dat_ib_address *address,
			struct dat_ib_ah **ah)
{
	u32 ret = dat_call_ext(EP, ep, dat_need(address, 2) ?: dat_need(ah, 3), ah_create, address,
			       ah);

	return dat_trace(ret, ep, ", ah %#lx", dat_new_id(ret, ah));
}
EXPORT_SYMBOL_GPL(dat_ib_ud_ah_create);

u32 dat_ib_ud_connect(struct dat_ep *ep, const struct sockaddr *remote, u64 conn_qual, u32 timeout,
		      int private_size, const void *private_data, struct dat_ib_ud_reply *reply)
{
	struct dat_connect connect = {
		.remote = remote,
		.conn_qual = conn_qual,
		.timeout = timeout,
		.private_size = private_size,
		.private_data = private_data,
	};
	u32 bad = dat_need(remote, 2) ?: dat_need(conn_qual, 3) ?: dat_need(timeout, 4) ?:
		  dat_check_private(private_size, private_data, 5) ?: dat_need(reply, 7) ?:
		  dat_check_peer(remote);
	u32 ret;

	if (reply)
		memset(reply, 0, sizeof(*reply));
	ret = dat_call_ext(EP, ep, bad, ud_connect, &connect, reply);
	return dat_trace(ret, ep, ", %pISc, qualifier %llu, timeout %u, private %d, ah %#lx", remote,
			 conn_qual, timeout, private_size, dat_new_id(ret, &reply->ah));
}
EXPORT_SYMBOL_GPL(dat_ib_ud_connect);

u32 dat_ib_ud_accept(struct dat_cr *cr, struct dat_ep *ep, int private_size,
		     const void *private_data, struct dat_ib_ah **ah)
{
	u32 bad = dat_check_private(private_size, private_data, 3) ?: dat_need(ah, 5);
	u32 ret = dat_call_ext(CR, cr, bad, ud_accept, ep, private_size, private_data, ah);

	return dat_trace(ret, cr, ", ep %#lx, private %d, ah %#lx", dat_id(ep), private_size,
			 dat_new_id(ret, ah));
}
EXPORT_SYMBOL_GPL(dat_ib_ud_accept);

u32 dat_ib_ud_ah_query(struct dat_ib_ah *ah, struct dat_ib_address *address)
{
	return dat_trace0(dat_call_ext_rcu(AH, ah, dat_need(address, 2), ah_query, address), ah);
}
EXPORT_SYMBOL_GPL(dat_ib_ud_ah_query);

u32 dat_ib_ud_ah_free(struct dat_ep *ep, struct dat_ib_ah *ah)
{
	return dat_trace(dat_call_ext(EP, ep, 0, ah_free, ah), ep, ", ah %#lx", dat_id(ah));
}
EXPORT_SYMBOL_GPL(dat_ib_ud_ah_free);

/* An event has room for only 32 bits, so it holds the handle's key. */
struct dat_ib_ah *dat_ib_ud_sender(const struct dat_event *event)
{
	const struct dat_dto_completion_event_data *dto;
	struct dat_ib_ah *ah = NULL;
	struct dat_object *obj;

	if (!event || event->event_number != DAT_DTO_COMPLETION_EVENT)
		return NULL;
	dto = &event->event_data.dto_completion_event_data;
	if (dto->status || dto->operation != DAT_DTO_RECEIVE)
		return NULL;
	rcu_read_lock();
	obj = __dat_table_entry(dto->sender);
	if (obj && obj->key == dto->sender && obj->type == DAT_HANDLE_TYPE_AH)
		ah = obj->handle;
	rcu_read_unlock();
	return ah;
}
EXPORT_SYMBOL_GPL(dat_ib_ud_sender);

u32 dat_ib_post_send_ud(struct dat_ep *ep, int num_segments,
			const struct dat_lmr_triplet *local_iov, struct dat_ib_ah *ah,
			union dat_context cookie, enum dat_completion_flags flags)
{
	u32 ret = dat_call_ext_bh(EP, ep, 0, post_send_ud, num_segments, local_iov, ah, cookie,
				  flags);

	return dat_trace(ret, ep, ", segments %d, ah %#lx, flags %#x", num_segments, dat_id(ah),
			 flags);
}
EXPORT_SYMBOL_GPL(dat_ib_post_send_ud);
