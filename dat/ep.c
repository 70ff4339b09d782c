// SPDX-License-Identifier: GPL-2.0-only
/* Calls on EPs, but for the posts. */
#include "core.h"

u32 dat_ep_default_attr(struct dat_ia *ia, struct dat_ep_attr *attr)
{
	return dat_trace0(dat_call_ext_rcu(IA, ia, dat_need(attr, 2), ep_default_attr, attr), ia);
}
EXPORT_SYMBOL_GPL(dat_ep_default_attr);

u32 dat_ep_create(struct dat_ia *ia, struct dat_pz *pz,
		  struct dat_evd *recv_evd, struct dat_evd *request_evd,
		  struct dat_evd *connect_evd, const struct dat_ep_attr *attr,
		  struct dat_ep **ep)
{
	struct dat_ep_links links = { pz, recv_evd, request_evd, connect_evd };
	u32 ret = dat_call(IA, ia, dat_need(ep, 7), ep_create, &links, attr, ep);

	return dat_trace(ret, ia, ", pz %#lx, evds %#lx %#lx %#lx, ep %#lx",
			 dat_id(pz), dat_id(recv_evd), dat_id(request_evd),
			 dat_id(connect_evd), dat_new_id(ret, ep));
}
EXPORT_SYMBOL_GPL(dat_ep_create);

u32 dat_ep_create_with_srq(struct dat_ia *ia, struct dat_pz *pz,
			   struct dat_evd *recv_evd,
			   struct dat_evd *request_evd,
			   struct dat_evd *connect_evd, struct dat_srq *srq,
			   const struct dat_ep_attr *attr, struct dat_ep **ep)
{
	struct dat_ep_links links = {
		pz, recv_evd, request_evd, connect_evd, srq
	};
	u32 bad = srq ? dat_need(attr, 6) ?: dat_need(ep, 7) :
			DAT_BAD_HANDLE(SRQ);
	u32 ret = dat_call(IA, ia, bad, ep_create, &links, attr, ep);

	return dat_trace(dat_renumber(ret, "1234578"), ia,
			 ", pz %#lx, evds %#lx %#lx %#lx, srq %#lx, ep %#lx",
			 dat_id(pz), dat_id(recv_evd), dat_id(request_evd),
			 dat_id(connect_evd), dat_id(srq), dat_new_id(ret, ep));
}
EXPORT_SYMBOL_GPL(dat_ep_create_with_srq);

u32 dat_ep_query(struct dat_ep *ep, u64 mask, struct dat_ep_param *param)
{
	u32 bad = dat_check_query(mask, DAT_EP_FIELD_ALL, param);

	return dat_trace0(dat_call_rcu(EP, ep, bad, ep_query, param), ep);
}
EXPORT_SYMBOL_GPL(dat_ep_query);

u32 dat_ep_modify(struct dat_ep *ep, u64 mask, const struct dat_ep_param *param)
{
	const u64 changeable = DAT_EP_FIELD_PZ_HANDLE |
			       DAT_EP_FIELD_RECV_EVD_HANDLE |
			       DAT_EP_FIELD_REQUEST_EVD_HANDLE |
			       DAT_EP_FIELD_CONNECT_EVD_HANDLE |
			       DAT_EP_FIELD_EP_ATTR_ALL;
	u32 ret = dat_call(EP, ep, dat_check_query(mask, changeable, param),
			   ep_modify, mask, param);

	return dat_trace(ret, ep, ", mask %#llx", mask);
}
EXPORT_SYMBOL_GPL(dat_ep_modify);

static u32 dat_check_connect(const struct dat_connect *connect)
{
	return dat_need(connect->timeout, 4) ?:
	       dat_check_private(connect->private_size, connect->private_data, 5);
}

u32 dat_ep_connect_from(struct dat_ep *ep, const struct sockaddr *remote,
			u64 conn_qual, u32 timeout, int private_size,
			const void *private_data, enum dat_qos qos,
			enum dat_connect_flags flags,
			const struct sockaddr *local)
{
	struct dat_connect connect = {
		.remote = remote,
		.local = local,
		.conn_qual = conn_qual,
		.timeout = timeout,
		.private_size = private_size,
		.private_data = private_data,
		.qos = qos,
		.flags = flags,
	};
	u32 bad = dat_need(remote, 2) ?: dat_need(conn_qual, 3) ?:
		  dat_check_connect(&connect) ?:
		  dat_need(!(flags & ~DAT_CONNECT_MULTIPATH_FLAG), 8) ?:
		  dat_check_peer(remote);
	u32 ret = dat_call(EP, ep, bad, ep_connect, &connect);

	return dat_trace(ret, ep,
			 ", %pISc, qualifier %llu, timeout %u, private %d, qos %#x",
			 remote, conn_qual, timeout, private_size, qos);
}
EXPORT_SYMBOL_GPL(dat_ep_connect_from);

u32 dat_ep_connect(struct dat_ep *ep, const struct sockaddr *remote,
		   u64 conn_qual, u32 timeout, int private_size,
		   const void *private_data, enum dat_qos qos,
		   enum dat_connect_flags flags)
{
	return dat_ep_connect_from(ep, remote, conn_qual, timeout, private_size,
				   private_data, qos, flags, NULL);
}
EXPORT_SYMBOL_GPL(dat_ep_connect);

u32 dat_ep_dup_connect(struct dat_ep *ep, struct dat_ep *dup_ep, u32 timeout,
		       int private_size, const void *private_data,
		       enum dat_qos qos)
{
	struct dat_connect connect = {
		.timeout = timeout,
		.private_size = private_size,
		.private_data = private_data,
		.qos = qos,
	};
	u32 ret = dat_call(EP, ep, dat_check_connect(&connect), ep_dup_connect,
			   dup_ep, &connect);

	return dat_trace(dat_renumber(ret, "1223456"), ep,
			 ", dup %#lx, timeout %u, private %d, qos %#x",
			 dat_id(dup_ep), timeout, private_size, qos);
}
EXPORT_SYMBOL_GPL(dat_ep_dup_connect);

u32 dat_ep_disconnect(struct dat_ep *ep, enum dat_close_flags flags)
{
	u32 ret = dat_call(EP, ep, dat_check_close(flags), ep_disconnect, flags);

	return dat_trace(ret, ep, ", flags %#x", flags);
}
EXPORT_SYMBOL_GPL(dat_ep_disconnect);

u32 dat_ep_reset(struct dat_ep *ep)
{
	return dat_trace0(dat_call(EP, ep, 0, ep_reset), ep);
}
EXPORT_SYMBOL_GPL(dat_ep_reset);

u32 dat_ep_get_status(struct dat_ep *ep, enum dat_ep_state *state,
		      bool *recv_idle, bool *request_idle)
{
	enum dat_ep_state unwanted_state;
	bool unwanted;
	u32 ret = dat_call_rcu(EP, ep, 0, ep_get_status,
			       state ?: &unwanted_state, recv_idle ?: &unwanted,
			       request_idle ?: &unwanted);

	return dat_trace0(ret, ep);
}
EXPORT_SYMBOL_GPL(dat_ep_get_status);

u32 dat_ep_recv_query(struct dat_ep *ep, int *nbufs_allocated,
		      int *bufs_alloc_span)
{
	int count = 0;
	u32 ret = dat_call_rcu(EP, ep, 0, ep_recv_query, &count);

	if (!ret && nbufs_allocated)
		*nbufs_allocated = count;
	if (!ret && bufs_alloc_span)
		*bufs_alloc_span = count;
	return dat_trace(ret, ep, ", buffers %d", count);
}
EXPORT_SYMBOL_GPL(dat_ep_recv_query);

u32 dat_ep_set_watermark(struct dat_ep *ep, int soft_high, int hard_high)
{
	u32 bad = dat_need(soft_high >= DAT_WATERMARK_INFINITE, 2) ?:
		  dat_need(hard_high >= DAT_WATERMARK_INFINITE, 3);
	u32 ret = dat_call_rcu(EP, ep, bad, ep_set_watermark, soft_high,
			       hard_high);

	return dat_trace(ret, ep, ", soft %d, hard %d", soft_high, hard_high);
}
EXPORT_SYMBOL_GPL(dat_ep_set_watermark);

u32 dat_ep_set_keepalive(struct dat_ep *ep, u32 interval, u32 timeout)
{
	u32 ret = dat_call_rcu(EP, ep, dat_need(timeout || !interval, 3),
			       ep_set_keepalive, interval, timeout);

	return dat_trace(ret, ep, ", interval %u, timeout %u", interval, timeout);
}
EXPORT_SYMBOL_GPL(dat_ep_set_keepalive);

static bool dat_path_is_valid(const struct dat_ep_path *path)
{
	u32 options = path->options;

	if (options & ~(DAT_PATH_TOS | DAT_PATH_ACK_TIMEOUT | DAT_PATH_RETRY_COUNT |
			DAT_PATH_RNR_RETRY_COUNT))
		return false;
	if (options & DAT_PATH_ACK_TIMEOUT && (!path->ack_timeout || path->ack_timeout > 31))
		return false;
	return (!(options & DAT_PATH_RETRY_COUNT) || path->retry_count <= 7) &&
	       (!(options & DAT_PATH_RNR_RETRY_COUNT) || path->rnr_retry_count <= 7);
}

u32 dat_ep_set_path(struct dat_ep *ep, const struct dat_ep_path *path)
{
	u32 bad = dat_need(path && dat_path_is_valid(path), 2);

	return dat_trace0(dat_call_ext_rcu(EP, ep, bad, ep_set_path, path), ep);
}
EXPORT_SYMBOL_GPL(dat_ep_set_path);

u32 dat_ep_query_end(struct dat_ep *ep, struct dat_ep_end *end)
{
	u32 ret = dat_call_ext_rcu(EP, ep, dat_need(end, 2), ep_query_end, end);

	if (!ret)
		dat_end_complete(end);
	return dat_trace(ret, ep, ", %s", ret ? "none" : dat_end_reason_name(end->reason));
}
EXPORT_SYMBOL_GPL(dat_ep_query_end);

u32 dat_ep_get_addresses(struct dat_ep *ep, struct sockaddr_storage *local,
			 struct sockaddr_storage *remote)
{
	return dat_trace0(dat_call_ext_rcu(EP, ep, 0, get_addresses, local, remote), ep);
}
EXPORT_SYMBOL_GPL(dat_ep_get_addresses);

u32 dat_ep_free_notify(struct dat_ep *ep, dat_free_fn done, void *context)
{
	u32 ret = dat_call_ext(EP, ep, dat_need(done, 2), ep_free_notify, done, context);

	return dat_trace0(ret, ep);
}
EXPORT_SYMBOL_GPL(dat_ep_free_notify);

u32 dat_ep_free(struct dat_ep *ep)
{
	return dat_trace0(dat_call(EP, ep, 0, ep_free), ep);
}
EXPORT_SYMBOL_GPL(dat_ep_free);
