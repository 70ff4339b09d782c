/* SPDX-License-Identifier: GPL-2.0-only */
/* What the client and the service share. */
#ifndef DAT_RPC_PRIVATE_H
#define DAT_RPC_PRIVATE_H

#include <linux/in.h>
#include <linux/in6.h>
#include <linux/slab.h>
#include <dat/ext.h>
#include <dat/rpc.h>
#include <dat_compat.h>

#include "wire.h"

/* Each line starts with the name of the consumer's module. */
#define rpc_log(level, end, format, ...) \
	pr_##level("%s: " format "\n", (end)->name, ##__VA_ARGS__)

#define RPC_NO_COOKIE	((union dat_context){})
#define RPC_COOKIE(ptr)	((union dat_context){ .as_ptr = (ptr) })

union rpc_address {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* The common part of a session and a service. */
struct rpc_end {
	struct list_head link;		/* in the list of its kind */
	struct module *owner;
	const char *name;
	struct dat_rpc_params params;	/* with the defaults filled in */
	struct rpc_limits limits;	/* from those */
	enum dat_cm cm;
};

/* params.c */
int rpc_end_init(struct rpc_end *end, const struct dat_rpc_params *params, struct module *owner,
		 const char *name);
void rpc_end_exit(struct rpc_end *end);
const char *rpc_parse_manager(struct rpc_end *end, const char *text);
int rpc_parse_addresses(const struct rpc_end *end, const char *text, union rpc_address *list,
			int room, bool wildcard);

struct rpc_buffer {
	void *data;
	struct dat_lmr_triplet iov;
	struct dat_lmr *lmr;		/* only the first buffer of each chunk has it */
};

/* Equal buffers in a few chunks, each small enough to be contiguous and so to need no MR. */
struct rpc_pool {
	struct rpc_buffer *buffers;
	u32 count;
	u32 size;
	u32 per_chunk;
};

/* memory.c */
int rpc_pool_alloc(struct rpc_pool *pool, u32 count, u32 size);
u32 rpc_pool_register(struct rpc_pool *pool, struct dat_ia *ia, struct dat_pz *pz,
		      enum dat_mem_priv_flags privileges);
u32 rpc_pool_unregister(struct rpc_pool *pool);
void rpc_pool_free(struct rpc_pool *pool);
bool rpc_bulk_is_valid(const struct dat_rpc_bulk *bulk);
int rpc_bulk_to_sg(const struct dat_rpc_bulk *bulk, struct scatterlist *list);
void rpc_bulk_copy(const struct dat_rpc_bulk *bulk, void *buffer, u32 length, bool to_buffer);

/* Bulk data that starts inside a page ends inside one more. */
static inline u32 rpc_max_pages(u32 length)
{
	return DIV_ROUND_UP(length, PAGE_SIZE) + 1;
}

/* Clears the padding, so that a peer sees nothing old. Returns the end of that. */
static inline void *rpc_pad(void *start, u32 length)
{
	if (length % 8)
		memset(start + length, 0, RPC_PAD(length) - length);
	return start + RPC_PAD(length);
}

/* One connection's DAT objects. */
struct rpc_endpoint {
	struct dat_ia *ia;
	struct dat_pz *pz;
	struct dat_evd *connect_evd;
	struct dat_evd *evd;		/* for all its completions, with softirq upcalls */
	struct dat_ep *ep;
	struct rpc_pool inboxes;
};

/* A receive for each credit, one for a fence, and one for the message that is being read. */
#define RPC_SPARE_BUFFERS	2

/* endpoint.c */
void rpc_limits_fit(struct rpc_limits *limits, const struct dat_ia_attr *attr);
u32 rpc_endpoint_create(struct rpc_endpoint *endpoint, const struct dat_ia_attr *attr,
			const struct rpc_limits *limits, u32 keepalive_ms, int vector,
			struct dat_upcall_object upcall);

static inline u32 rpc_post_inbox(struct rpc_endpoint *endpoint, struct rpc_buffer *inbox)
{
	return dat_ep_post_recv(endpoint->ep, 1, &inbox->iov, RPC_COOKIE(inbox), 0);
}

#endif /* DAT_RPC_PRIVATE_H */
