// SPDX-License-Identifier: GPL-2.0-only
/*
 * Preallocated nodes, for queues that a softirq adds to and that can be resized
 * while their nodes are in use. A pool grows by chunks, and never shrinks.
 */
#include <linux/mm.h>
#include <linux/slab.h>

#include "core/pool.h"

struct ibd_chunk {
	struct list_head link;
	u64 elements[];
};

void ibd_pool_init(struct ibd_pool *pool)
{
	INIT_LIST_HEAD(&pool->chunks);
	pool->size = 0;
}

/* Brings the pool up to @size, and adds the new nodes, zeroed, to @fresh. */
bool ibd_pool_grow(struct ibd_pool *pool, int size, size_t element,
		   enum ibd_node_kind kind, struct list_head *fresh)
{
	struct ibd_chunk *chunk;
	void *next;

	if (size <= pool->size)
		return true;
	chunk = kvzalloc(sizeof(*chunk) + (size - pool->size) * element, GFP_KERNEL);
	if (!chunk)
		return false;
	list_add(&chunk->link, &pool->chunks);

	for (next = chunk->elements; pool->size < size; pool->size++, next += element) {
		struct ibd_node *node = next;

		node->kind = kind;
		list_add_tail(&node->link, fresh);
	}
	return true;
}

void ibd_pool_destroy(struct ibd_pool *pool)
{
	struct ibd_chunk *chunk, *next;

	list_for_each_entry_safe(chunk, next, &pool->chunks, link)
		kvfree(chunk);
	ibd_pool_init(pool);
}
