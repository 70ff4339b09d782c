// SPDX-License-Identifier: GPL-2.0-only
/*
 * Making either end of a connection. Its queues are sized by its credits, so no post can find
 * one full unless the peer misbehaves.
 *
 * Receives are always posted, so their flush tells of a connection's end. That comes in a softirq
 * upcall, which needs no thread and no memory. Connection events have no upcall at all.
 */
#include "rpc.h"

/*
 * Each call needs at most two posts at a time. Suppressed ones keep their places until a later
 * one completes, which the provider sees to before they fill half of the queue.
 */
#define RPC_POSTS_PER_CREDIT	4
#define RPC_RDMA_READS		16

void rpc_limits_fit(struct rpc_limits *limits, const struct dat_ia_attr *attr)
{
	int credits = attr->max_dto_per_ep / RPC_POSTS_PER_CREDIT - RPC_SPARE_BUFFERS;

	limits->credits = clamp_t(int, credits, 1, limits->credits);
	limits->bulk = min_t(u64, limits->bulk, round_down(attr->max_rdma_size, PAGE_SIZE));
	limits->inline_bulk = min(limits->inline_bulk, limits->bulk);
}

/* The caller has set the IA, the PZ, the connect EVD and the inboxes, and cleans up. */
u32 rpc_endpoint_create(struct rpc_endpoint *endpoint, const struct dat_ia_attr *attr,
			const struct rpc_limits *limits, u32 keepalive_ms, int vector,
			struct dat_upcall_object upcall)
{
	u32 quarter_us = keepalive_ms * (USEC_PER_MSEC / 4);
	int buffers = limits->credits + RPC_SPARE_BUFFERS;
	struct dat_evd_attr evd_attr = {
		.min_qlen = 1,
		.flags = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
		.policy = DAT_UPCALL_SINGLE_INSTANCE,
		.upcall = upcall,
		.options = DAT_EVD_OPT_SOFTIRQ | (vector < 0 ? 0 : DAT_EVD_OPT_VECTOR),
		.comp_vector = vector < 0 ? 0 : vector % attr->num_comp_vectors,
	};
	struct dat_ep_attr ep_attr = {
		.max_recv_dtos = buffers,
		.max_request_dtos = RPC_POSTS_PER_CREDIT * buffers,
		.max_recv_iov = 1,
		.max_request_iov = 1,
		.max_rdma_read_in = min(RPC_RDMA_READS, attr->max_rdma_read_per_ep_in),
		.max_rdma_read_out = min(RPC_RDMA_READS, attr->max_rdma_read_per_ep_out),
	};
	u32 ret;

	ret = rpc_pool_register(&endpoint->inboxes, endpoint->ia, endpoint->pz,
				DAT_MEM_PRIV_LOCAL_WRITE_FLAG) ?:
	      dat_evd_kcreate_attr(endpoint->ia, &evd_attr, &endpoint->evd) ?:
	      dat_ep_create(endpoint->ia, endpoint->pz, endpoint->evd, endpoint->evd,
			    endpoint->connect_evd, &ep_attr, &endpoint->ep) ?:
	      dat_ep_set_keepalive(endpoint->ep, quarter_us, 3 * quarter_us);
	for (int i = 0; !ret && i < buffers; i++)
		ret = rpc_post_inbox(endpoint, &endpoint->inboxes.buffers[i]);
	return ret;
}
