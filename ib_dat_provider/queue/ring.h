/* SPDX-License-Identifier: GPL-2.0-only */
/* A ring of slots. */
#ifndef IBD_QUEUE_RING_H
#define IBD_QUEUE_RING_H

#include "queue/slot.h"

#define IBD_DEFAULT_DTOS	16
#define IBD_DEFAULT_IOV		4

struct ibd_ring {
	void *slots;
	u32 mask;
	u16 stride;
	u16 max_sge;
};

int ibd_rings_init(void);
void ibd_rings_exit(void);
bool ibd_ring_alloc(struct ibd_ring *ring, struct ibd_queue *queue, int depth, int max_sge,
		    int node);
void ibd_ring_free(struct ibd_ring *ring);

static inline struct ibd_slot *ibd_ring_slot(const struct ibd_ring *ring, u32 seq)
{
	return ring->slots + (seq & ring->mask) * ring->stride;
}

#endif /* IBD_QUEUE_RING_H */
