// SPDX-License-Identifier: GPL-2.0-only
/* Allocating rings. A ring has all its slots from the start, so a post allocates nothing. */
#include "queue/ring.h"

/* kmalloc would round a default ring up to a page, and there are two an EP. */
#define IBD_DEFAULT_RING	(IBD_DEFAULT_DTOS * IBD_SLOT_SIZE(IBD_DEFAULT_IOV))

static struct kmem_cache *ibd_ring_cache;

int ibd_rings_init(void)
{
	ibd_ring_cache = kmem_cache_create("ibd_ring", IBD_DEFAULT_RING, 0,
					   SLAB_HWCACHE_ALIGN, NULL);
	return ibd_ring_cache ? 0 : -ENOMEM;
}

void ibd_rings_exit(void)
{
	kmem_cache_destroy(ibd_ring_cache);
}

static size_t ibd_ring_size(const struct ibd_ring *ring)
{
	return (ring->mask + 1) * ring->stride;
}

static bool ibd_ring_is_cached(const struct ibd_ring *ring)
{
	size_t size = ibd_ring_size(ring);

	return size <= IBD_DEFAULT_RING && roundup_pow_of_two(size) > IBD_DEFAULT_RING;
}

bool ibd_ring_alloc(struct ibd_ring *ring, struct ibd_queue *queue, int depth, int max_sge,
		    int node)
{
	u32 seq;

	ring->mask = roundup_pow_of_two(max(depth, 1)) - 1;
	ring->max_sge = max(max_sge, 1);
	ring->stride = IBD_SLOT_SIZE(ring->max_sge);
	if (ibd_ring_is_cached(ring))
		ring->slots = kmem_cache_alloc_node(ibd_ring_cache, GFP_KERNEL | __GFP_ZERO, node);
	else
		ring->slots = kvzalloc_node(ibd_ring_size(ring), GFP_KERNEL, node);
	if (!ring->slots)
		return false;

	for (seq = 0; seq <= ring->mask; seq++) {
		struct ibd_slot *slot = ibd_ring_slot(ring, seq);

		slot->node.kind = IBD_NODE_SLOT;
		slot->queue = queue;
		slot->max_sge = ring->max_sge;
	}
	return true;
}

void ibd_ring_free(struct ibd_ring *ring)
{
	if (ring->slots && ibd_ring_is_cached(ring))
		kmem_cache_free(ibd_ring_cache, ring->slots);
	else
		kvfree(ring->slots);
	ring->slots = NULL;
}
