// SPDX-License-Identifier: GPL-2.0-only
/* An EP's rings of slots, and what is done to them off the data path. */
#include "ep.h"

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

bool ibd_ring_alloc(struct ibd_ring *ring, struct ibd_queue *queue, int depth,
		    int max_sge)
{
	u32 seq;

	ring->mask = roundup_pow_of_two(max(depth, 1)) - 1;
	ring->max_sge = max(max_sge, 1);
	ring->stride = IBD_SLOT_SIZE(ring->max_sge);
	if (ibd_ring_is_cached(ring))
		ring->slots = kmem_cache_zalloc(ibd_ring_cache, GFP_KERNEL);
	else
		ring->slots = kvzalloc(ibd_ring_size(ring), GFP_KERNEL);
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

/* Polls, and returns how many posts are still unfinished. Under ep->lock. */
u32 ibd_queue_catch_up(struct ibd_queue *queue)
{
	u32 count;

	ibd_evd_lock(queue->evd);
	ibd_cqs_catch_up(queue->evd);
	count = queue->tail - queue->done;
	ibd_evd_unlock(queue->evd);
	return count;
}

/* Under ep->lock, with no conn. */
bool ibd_queue_fits(struct ibd_queue *queue, int depth, int max_sge)
{
	u32 seq = READ_ONCE(queue->head);

	if (queue->tail - seq > depth)
		return false;
	for (; seq != queue->tail; seq++)
		if (ibd_slot(queue, seq)->count > max_sge)
			return false;
	return true;
}

/* Fails a receive that the adapter has not been given. Under both locks. */
void ibd_queue_void(struct ibd_queue *queue, struct ibd_slot *slot)
{
	queue->voids += !(slot->flags & IBD_SLOT_VOID);
	slot->flags = IBD_SLOT_VOID;
	slot->status = DAT_DTO_ERR_LOCAL_PROTECTION;
	slot->count = 0;
}

static void ibd_queue_unlink_events(struct ibd_queue *queue)
{
	u32 seq;

	for (seq = queue->head; seq != queue->done; seq++) {
		struct ibd_slot *slot = ibd_slot(queue, seq);

		if (!(slot->flags & IBD_SLOT_SILENT))
			ibd_evd_unlink(queue->evd, &slot->node);
	}
}

static void ibd_slot_copy_receive(struct ibd_slot *to, struct ibd_slot *from)
{
	to->cookie = from->cookie;
	to->length = from->length;
	to->count = from->count;
	to->flags = from->flags;
	to->operation = from->operation;
	to->status = from->status;
	memcpy(to->sge, from->sge, from->count * sizeof(*to->sge));
	memcpy(ibd_slot_lmrs(to), ibd_slot_lmrs(from), from->count * sizeof(struct ibd_lmr *));
}

/*
 * Swaps the ring and changes the EVD, under ep->lock, with no conn. So the slots
 * are receives, and those with an event have been voided: they are voided again
 * to queue it on the new EVD.
 */
void ibd_queue_move(struct ibd_queue *queue, struct ibd_ring *ring, int depth,
		    struct ibd_evd *evd, bool void_all)
{
	struct ibd_evd *old = queue->evd;
	u32 seq;

	ibd_evd_lock(old);
	ibd_queue_unlink_events(queue);
	for (seq = queue->head; seq != queue->tail; seq++) {
		struct ibd_slot *slot = ibd_slot(queue, seq);

		if (void_all || ibd_before(seq, queue->done))
			ibd_queue_void(queue, slot);
		ibd_slot_copy_receive(ibd_ring_slot(ring, seq), slot);
	}
	queue->done = queue->head;
	queue->seen = queue->head;
	swap(queue->ring, *ring);
	queue->depth = depth;
	queue->evd = evd;
	queue->mute = evd == ibd_ia(&evd->obj)->hidden;
	ibd_evd_unlock(old);

	ibd_evd_lock(evd);
	ibd_queue_advance(queue);
	ibd_evd_unlock(evd);
}

static void ibd_queue_discard_buffers(struct ibd_queue *queue)
{
	struct ibd_slot *slot, *next;

	list_for_each_entry_safe(slot, next, &queue->evd->events, node.link) {
		if (slot->node.kind == IBD_NODE_BUFFER && slot->queue == queue) {
			ibd_evd_unlink(queue->evd, &slot->node);
			ibd_srq_recycle(slot);
		}
	}
}

/* Drops the queue's events, and all later ones of a dead EP. Under ep->lock. */
void ibd_queue_discard(struct ibd_queue *queue)
{
	struct ibd_ep *ep = queue->ep;

	ibd_evd_lock(queue->evd);
	ibd_queue_unlink_events(queue);
	WRITE_ONCE(queue->head, queue->done);
	if (queue == &ep->recv && ep->buffers)
		ibd_queue_discard_buffers(queue);
	queue->mute |= ep->obj.dead;
	ibd_evd_unlock(queue->evd);
}
