// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creating and modifying EPs. Both check a whole configuration, allocate for
 * it, and only then apply it, so that a failure changes nothing.
 */
#include "core/attr.h"
#include "ep/datagram.h"
#include "ep/ep_setup.h"
#include "ep/state.h"
#include "queue/ud.h"

#define IBD_DEFAULT_READS	4
#define IBD_BAD_ATTR	DAT_BAD_ARG(6)

#define IBD_REQUEST_FLAGS	(DAT_COMPLETION_SUPPRESS_FLAG |		\
				 DAT_COMPLETION_SOLICITED_WAIT_FLAG |	\
				 DAT_COMPLETION_UNSIGNALLED_FLAG |	\
				 DAT_COMPLETION_BARRIER_FENCE_FLAG)

struct ibd_ep_config {
	struct ibd_pz *pz;
	struct ibd_evd *recv_evd;
	struct ibd_evd *request_evd;
	struct ibd_evd *connect_evd;
	struct ibd_srq *srq;
	struct dat_ep_attr attr;
	struct ibd_ring send;
	struct ibd_ring recv;
};

void ibd_ep_default_attr(const struct ibd_ia *ia, struct dat_ep_attr *attr)
{
	*attr = (struct dat_ep_attr){
		.max_recv_dtos = min(IBD_DEFAULT_DTOS, ia->limits.dtos),
		.max_request_dtos = min(IBD_DEFAULT_DTOS, ia->limits.dtos),
		.max_recv_iov = min(IBD_DEFAULT_IOV, ia->limits.iov),
		.max_request_iov = min(IBD_DEFAULT_IOV, ia->limits.iov),
		.max_rdma_read_in = min(IBD_DEFAULT_READS, ia->limits.reads_in),
		.max_rdma_read_out = min(IBD_DEFAULT_READS, ia->limits.reads_out),
	};
}

u32 ibd_ia_default_ep_attr(struct dat_object *obj, struct dat_ep_attr *attr)
{
	ibd_ep_default_attr(ibd_of(ia, obj), attr);
	return DAT_SUCCESS;
}

#define ibd_attr_flags(attr, member, allowed)	ibd_flags_within(#member, (attr)->member, allowed)

static bool ibd_flags_within(const char *name, u32 flags, u32 allowed)
{
	if (flags & ~allowed)
		ibd_dbg("refusing %s = %#x, which may have only %#x", name, flags, allowed);
	return !(flags & ~allowed);
}

static bool ibd_attr_is_valid(const struct ibd_limits *limits, const struct dat_ep_attr *attr)
{
	/* Receives may have one of these two flags, but not both. */
	u32 recv_flag = attr->recv_completion_flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG ?:
			DAT_COMPLETION_UNSIGNALLED_FLAG;

	return ibd_attr_within(attr, service_type, DAT_SERVICE_TYPE_RC, DAT_IB_SERVICE_TYPE_UD) &&
	       ibd_attr_within(attr, max_message_size, 0, limits->message) &&
	       ibd_attr_within(attr, max_rdma_size, 0, limits->message) &&
	       ibd_attr_flags(attr, qos, IBD_QOS_ALL) &&
	       ibd_attr_flags(attr, recv_completion_flags, recv_flag) &&
	       ibd_attr_flags(attr, request_completion_flags, IBD_REQUEST_FLAGS) &&
	       ibd_attr_within(attr, max_recv_dtos, 0, limits->dtos) &&
	       ibd_attr_within(attr, max_request_dtos, 0, limits->dtos) &&
	       ibd_attr_within(attr, max_recv_iov, 0, limits->iov) &&
	       ibd_attr_within(attr, max_request_iov, 0, limits->iov) &&
	       ibd_attr_within(attr, max_rdma_read_iov, 0, limits->iov) &&
	       ibd_attr_within(attr, max_rdma_write_iov, 0, limits->iov) &&
	       ibd_attr_within(attr, max_rdma_read_in, 0, limits->reads_in) &&
	       ibd_attr_within(attr, max_rdma_read_out, 0, limits->reads_out) &&
	       ibd_attr_within(attr, srq_soft_hw, DAT_WATERMARK_INFINITE, INT_MAX);
}

static u32 ibd_config_set_attr(struct ibd_ia *ia, struct ibd_ep_config *config,
			       const struct dat_ep_attr *wanted)
{
	struct dat_ep_attr *attr = &config->attr;

	if (wanted)
		*attr = *wanted;
	else
		ibd_ep_default_attr(ia, attr);
	if (config->srq) {
		attr->max_recv_dtos = 0;
		attr->max_recv_iov = 0;
	}
	if (!ibd_attr_is_valid(&ia->limits, attr))
		return IBD_BAD_ATTR;

	attr->max_message_size = attr->max_message_size ?: ia->limits.message;
	attr->max_rdma_size = attr->max_rdma_size ?: ia->limits.message;
	attr->max_rdma_read_iov = attr->max_rdma_read_iov ?: attr->max_request_iov;
	attr->max_rdma_write_iov = attr->max_rdma_write_iov ?: attr->max_request_iov;
	attr->ep_transport_specific_count = 0;
	attr->ep_transport_specific = NULL;
	attr->ep_provider_specific_count = 0;
	attr->ep_provider_specific = NULL;
	return DAT_SUCCESS;
}

static struct ibd_evd *ibd_find_dto_evd(struct ibd_ia *ia, struct dat_evd *handle)
{
	return handle ? ibd_evd_find(ia, handle, DAT_EVD_DTO_FLAG) : ia->hidden;
}

static u32 ibd_config_set_links(struct ibd_ia *ia, struct ibd_ep_config *config,
				const struct dat_ep_links *links)
{
	config->pz = ibd_object_find(ia, links->pz, DAT_HANDLE_TYPE_PZ);
	if (links->pz && !config->pz)
		return DAT_BAD_HANDLE(PZ);
	config->recv_evd = ibd_find_dto_evd(ia, links->recv_evd);
	if (!config->recv_evd)
		return DAT_BAD_HANDLE(EVD_RECV);
	config->request_evd = ibd_find_dto_evd(ia, links->request_evd);
	if (!config->request_evd)
		return DAT_BAD_HANDLE(EVD_REQUEST);
	config->connect_evd = ibd_evd_find(ia, links->connect_evd, DAT_EVD_CONNECTION_FLAG);
	if (links->connect_evd && !config->connect_evd)
		return DAT_BAD_HANDLE(EVD_CONN);
	config->srq = ibd_object_find(ia, links->srq, DAT_HANDLE_TYPE_SRQ);
	if (links->srq && !config->srq)
		return DAT_BAD_HANDLE(SRQ);
	return config->srq && config->srq->pz != config->pz ? DAT_BAD_ARG(2) : DAT_SUCCESS;
}

/* A CQ is armed for solicited completions or for all, never for a mix. */
static bool ibd_config_mixes_streams(struct ibd_ia *ia, const struct ibd_ep_config *config)
{
	struct ibd_evd *recv = config->recv_evd, *connect = config->connect_evd;

	if (config->request_evd->solicited_users || (connect && connect->solicited_users))
		return true;
	if (!ibd_waits_for_solicited(&config->attr) || recv == ia->hidden)
		return recv->solicited_users;
	return recv->users != recv->solicited_users || recv == config->request_evd ||
	       recv == connect;
}

static void ibd_config_free(struct ibd_ep_config *config)
{
	ibd_ring_free(&config->send);
	ibd_ring_free(&config->recv);
}

static u32 ibd_config_prepare(struct ibd_ia *ia, struct ibd_ep *ep,
			      struct ibd_ep_config *config,
			      const struct dat_ep_links *links,
			      const struct dat_ep_attr *wanted)
{
	const struct dat_ep_attr *attr = &config->attr;
	u32 ret = ibd_config_set_links(ia, config, links) ?:
		  ibd_config_set_attr(ia, config, wanted);

	if (ret)
		return ret;
	if (ibd_config_mixes_streams(ia, config)) {
		ibd_dbg("refusing recv_completion_flags: receives that wait for solicited messages need an EVD of their own");
		return IBD_BAD_ATTR;
	}
	if (!ibd_ring_alloc(&config->send, &ep->queues.send, attr->max_request_dtos,
			    max3(attr->max_request_iov, attr->max_rdma_read_iov,
				 attr->max_rdma_write_iov), ia->limits.node) ||
	    !ibd_ring_alloc(&config->recv, &ep->queues.recv, attr->max_recv_dtos,
			    attr->max_recv_iov, ia->limits.node))
		return DAT_OUT_OF(MEMORY);
	return DAT_SUCCESS;
}

static void ibd_ep_set_single_max(struct ibd_ep *ep, const struct dat_ep_attr *attr)
{
	bool reads = attr->max_rdma_read_iov && attr->max_rdma_read_out;

	/* A datagram EP's stay zero, so that none of its posts takes the short way. */
	if (attr->service_type == DAT_IB_SERVICE_TYPE_UD)
		return;
	ep->single_max[DAT_DTO_SEND] = attr->max_request_iov ? attr->max_message_size : 0;
	ep->single_max[DAT_DTO_RDMA_WRITE] = attr->max_rdma_write_iov ? attr->max_rdma_size : 0;
	ep->single_max[DAT_DTO_RDMA_READ] = reads ? attr->max_rdma_size : 0;
	/* Zero with an SRQ, since that clears max_recv_iov. */
	ep->single_max[DAT_DTO_RECEIVE] = attr->max_recv_iov ? U32_MAX : 0;
}

/* Leaves the old rings in @config. */
static void ibd_config_apply(struct ibd_ia *ia, struct ibd_ep *ep,
			     struct ibd_ep_config *config)
{
	struct ibd_queue *send = &ep->queues.send, *recv = &ep->queues.recv;
	const struct dat_ep_attr *attr = &config->attr;

	ibd_ep_assert_locked(ep);

	if (attr->srq_soft_hw != ep->attr.srq_soft_hw)
		ep->queues.soft_watermark = attr->srq_soft_hw ?: DAT_WATERMARK_INFINITE;
	ibd_queue_move(send, &config->send, attr->max_request_dtos, config->request_evd, false);
	/* A receive was checked against the PZ that the EP had at its post. */
	ibd_queue_move(recv, &config->recv, attr->max_recv_dtos, config->recv_evd,
		       config->pz != ep->pz);
	send->post_flags = DAT_COMPLETION_MORE_FLAG | DAT_COMPLETION_SUPPRESS_FLAG |
			   DAT_COMPLETION_BARRIER_FENCE_FLAG |
			   (attr->request_completion_flags & DAT_COMPLETION_UNSIGNALLED_FLAG);
	recv->post_flags = DAT_COMPLETION_MORE_FLAG |
			   (attr->recv_completion_flags & DAT_COMPLETION_UNSIGNALLED_FLAG);
	ep->pz = config->pz;
	memset(ep->last_lmrs, 0, sizeof(ep->last_lmrs));
	ep->srq = config->srq;
	ep->connect_evd = config->connect_evd;
	ep->attr = *attr;
	ibd_ep_set_single_max(ep, attr);
}

static void ibd_ep_init(struct ibd_ep *ep, struct ibd_ia *ia)
{
	ibd_queues_init(&ep->queues, ia, &ep->obj);
	ep->cm = ia->cm;
	ep->local = ia->address;
	ibd_event_entry_init(&ep->established, IBD_NODE_RESERVED);
	ibd_event_entry_init(&ep->ended, IBD_NODE_RESERVED);
}

u32 ibd_ep_make(struct ibd_ia *ia, const struct dat_ep_links *links,
		const struct dat_ep_attr *attr, struct ibd_ep **made)
{
	struct ibd_ep *ep = kzalloc(sizeof(*ep), GFP_KERNEL);
	struct ibd_ep_config config = {};
	u32 ret;

	if (!ep)
		return DAT_OUT_OF(MEMORY);
	ibd_ep_init(ep, ia);

	ret = ibd_config_prepare(ia, ep, &config, links, attr) ?:
	      ibd_object_add(ia, &ep->obj, DAT_HANDLE_TYPE_EP);
	if (ret) {
		ibd_config_free(&config);
		kfree(ep);
		return ret;
	}
	ibd_ep_lock(ep);
	ep->queues.send.ep_handle = ibd_handle(&ep->obj);
	ep->queues.recv.ep_handle = ibd_handle(&ep->obj);
	ibd_config_apply(ia, ep, &config);
	ibd_ep_unlock(ep);
	ibd_ep_count_uses(ep, 1);
	*made = ep;
	return DAT_SUCCESS;
}

static u32 ibd_datagram_ep_make(struct ibd_ia *ia, const struct dat_ep_links *links,
				const struct dat_ep_attr *wanted, struct ibd_ep **made)
{
	struct dat_ep_attr attr = *wanted;
	u32 ret = ibd_datagram_fit(ia, links, &attr) ?: ibd_ep_make(ia, links, &attr, made);

	if (ret)
		return ret;
	ret = ibd_ud_create(&(*made)->queues, &(*made)->obj) ?: ibd_datagram_start(*made);
	if (ret)
		ibd_ep_destroy(*made);
	return ret;
}

u32 ibd_ep_create(struct dat_object *obj, const struct dat_ep_links *links,
		  const struct dat_ep_attr *attr, struct dat_ep **handle)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	struct ibd_ep *ep;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ia->obj) ?:
	      attr && attr->service_type == DAT_IB_SERVICE_TYPE_UD ?
	      ibd_datagram_ep_make(ia, links, attr, &ep) : ibd_ep_make(ia, links, attr, &ep);
	if (!ret)
		*handle = ibd_handle(&ep->obj);
	return ret;
}

#define IBD_FIELD(bit, field) {						\
	DAT_EP_FIELD_##bit, offsetof(struct dat_ep_param, field),	\
	sizeof_field(struct dat_ep_param, field)			\
}

static void ibd_ep_param_merge(struct dat_ep_param *to, const struct dat_ep_param *from,
			       u64 mask)
{
	static const struct {
		u64 bit;
		u16 offset;
		u16 size;
	} fields[] = {
		IBD_FIELD(PZ_HANDLE, pz_handle),
		IBD_FIELD(RECV_EVD_HANDLE, recv_evd_handle),
		IBD_FIELD(REQUEST_EVD_HANDLE, request_evd_handle),
		IBD_FIELD(CONNECT_EVD_HANDLE, connect_evd_handle),
		IBD_FIELD(EP_ATTR_SERVICE_TYPE, ep_attr.service_type),
		IBD_FIELD(EP_ATTR_MAX_MESSAGE_SIZE, ep_attr.max_message_size),
		IBD_FIELD(EP_ATTR_MAX_RDMA_SIZE, ep_attr.max_rdma_size),
		IBD_FIELD(EP_ATTR_QOS, ep_attr.qos),
		IBD_FIELD(EP_ATTR_RECV_COMPLETION_FLAGS, ep_attr.recv_completion_flags),
		IBD_FIELD(EP_ATTR_REQUEST_COMPLETION_FLAGS, ep_attr.request_completion_flags),
		IBD_FIELD(EP_ATTR_MAX_RECV_DTOS, ep_attr.max_recv_dtos),
		IBD_FIELD(EP_ATTR_MAX_REQUEST_DTOS, ep_attr.max_request_dtos),
		IBD_FIELD(EP_ATTR_MAX_RECV_IOV, ep_attr.max_recv_iov),
		IBD_FIELD(EP_ATTR_MAX_REQUEST_IOV, ep_attr.max_request_iov),
		IBD_FIELD(EP_ATTR_MAX_RDMA_READ_IN, ep_attr.max_rdma_read_in),
		IBD_FIELD(EP_ATTR_MAX_RDMA_READ_OUT, ep_attr.max_rdma_read_out),
		IBD_FIELD(EP_ATTR_SRQ_SOFT_HW, ep_attr.srq_soft_hw),
		IBD_FIELD(EP_ATTR_MAX_RDMA_READ_IOV, ep_attr.max_rdma_read_iov),
		IBD_FIELD(EP_ATTR_MAX_RDMA_WRITE_IOV, ep_attr.max_rdma_write_iov),
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(fields); i++)
		if (mask & fields[i].bit)
			memcpy((void *)to + fields[i].offset,
			       (const void *)from + fields[i].offset, fields[i].size);
}

static bool ibd_ep_may_modify(const struct ibd_ep *ep, u64 mask)
{
	enum dat_ep_state state = READ_ONCE(ep->state);

	if (state == DAT_EP_STATE_UNCONNECTED ||
	    state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING)
		return true;
	return ibd_ep_is_held(ep) && !(mask & DAT_EP_FIELD_PZ_HANDLE);
}

/* Receives can be posted up to the moment that the lock is taken. */
static u32 ibd_ep_reconfigure(struct ibd_ia *ia, struct ibd_ep *ep,
			      struct ibd_ep_config *config)
{
	const struct dat_ep_attr *attr = &config->attr;
	u32 ret = DAT_SUCCESS;

	ibd_ep_lock(ep);
	if (ep->queues.recv.tail && attr->recv_completion_flags != ep->attr.recv_completion_flags)
		ret = ibd_ep_state_error(ep);
	else if (!ibd_queue_fits(&ep->queues.recv, attr->max_recv_dtos, attr->max_recv_iov))
		ret = IBD_BAD_ATTR;
	else
		ibd_config_apply(ia, ep, config);
	ibd_ep_unlock(ep);
	return ret;
}

u32 ibd_ep_modify(struct dat_object *obj, u64 mask, const struct dat_ep_param *param)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	struct ibd_ia *ia = ep->queues.ia;
	struct ibd_ep_config config = {};
	struct dat_ep_links links;
	struct dat_ep_param all;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ibd_await_unclaimed(ia, &ep->obj, NULL);
	ret = ibd_check_usable(ia, &ep->obj) ?: ibd_ep_query(obj, &all);
	if (ret)
		return ret;
	if (!ibd_ep_may_modify(ep, mask))
		return ibd_ep_state_error(ep);
	ibd_ep_param_merge(&all, param, mask);
	if (!ibd_attr_within(&all.ep_attr, service_type, DAT_SERVICE_TYPE_RC, DAT_SERVICE_TYPE_RC))
		return DAT_BAD_ARG(3);
	links = (struct dat_ep_links){
		.pz = all.pz_handle,
		.recv_evd = all.recv_evd_handle,
		.request_evd = all.request_evd_handle,
		.connect_evd = all.connect_evd_handle,
		.srq = all.srq_handle,
	};

	/* The EP's old roles must not count against its new ones. */
	ibd_ep_count_uses(ep, -1);
	ret = ibd_config_prepare(ia, ep, &config, &links, &all.ep_attr) ?:
	      ibd_ep_reconfigure(ia, ep, &config);
	ibd_ep_count_uses(ep, 1);
	ibd_config_free(&config);
	return DAT_GET_TYPE(ret) == DAT_INVALID_PARAMETER ? DAT_BAD_ARG(3) : ret;
}
