/* SPDX-License-Identifier: GPL-2.0-only */
/* The nodes that an EVD's queue is made of, and pools of them. */
#ifndef IBD_CORE_POOL_H
#define IBD_CORE_POOL_H

#include <linux/list.h>
#include <dat/provider.h>

/* What a node is part of. */
enum ibd_node_kind {
	IBD_NODE_SLOT,		/* a completion, in its queue's ring */
	IBD_NODE_BUFFER,	/* a completion, in an SRQ's buffer */
	IBD_NODE_RESERVED,	/* an event entry that is part of its object */
	IBD_NODE_REQUEST,	/* the same, but it counts against the queue length */
	IBD_NODE_POOLED,	/* an event entry from the EVD's pool, which counts too */
};

struct ibd_node {
	struct list_head link;
	u8 kind;
	bool no_upcall;	/* it is delivered only with a later event that makes one */
};

/* Any event but a completion. Its link is empty while it is not queued. */
struct ibd_event_entry {
	struct ibd_node node;
	struct dat_event event;
};

/* Elements that start with a struct ibd_node, and never move. */
struct ibd_pool {
	struct list_head chunks;
	int size;
};

void ibd_pool_init(struct ibd_pool *pool);
bool ibd_pool_grow(struct ibd_pool *pool, int size, size_t element,
		   enum ibd_node_kind kind, struct list_head *fresh);
void ibd_pool_destroy(struct ibd_pool *pool);

#endif /* IBD_CORE_POOL_H */
