/* SPDX-License-Identifier: GPL-2.0-only */
/* An array of small buffers of our own, mapped for the adapter. */
#ifndef IBD_MEM_BUFFERS_H
#define IBD_MEM_BUFFERS_H

#include "core/adapter.h"

/* The page allocator does not give up on this much. */
#define IBD_CHUNK_SIZE	(PAGE_SIZE << PAGE_ALLOC_COSTLY_ORDER)

struct ibd_chunk {
	void *cpu;
	u64 dma;
};

struct ibd_buffers {
	struct ib_device *device;
	struct ibd_chunk *chunks;
	u32 num_chunks;		/* that are mapped */
	u32 chunk_size;
	u32 stride;
};

bool ibd_buffers_alloc(struct ibd_buffers *buffers, struct ib_device *device, u32 count, u32 size);
void ibd_buffers_free(struct ibd_buffers *buffers);

static inline struct ibd_chunk ibd_buffer(const struct ibd_buffers *buffers, u32 index)
{
	u32 offset = index * buffers->stride;
	const struct ibd_chunk *chunk = &buffers->chunks[offset / IBD_CHUNK_SIZE];

	offset %= IBD_CHUNK_SIZE;
	return (struct ibd_chunk){ chunk->cpu + offset, chunk->dma + offset };
}

/* Gives a buffer to the adapter, and returns its DMA address. */
static inline u64 ibd_buffer_for_device(const struct ibd_buffers *buffers, u32 index)
{
	u64 dma = ibd_buffer(buffers, index).dma;

	ib_dma_sync_single_for_device(buffers->device, dma, buffers->stride, DMA_BIDIRECTIONAL);
	return dma;
}

/* Takes a buffer back, and returns it. */
static inline void *ibd_buffer_for_cpu(const struct ibd_buffers *buffers, u32 index)
{
	struct ibd_chunk buffer = ibd_buffer(buffers, index);

	ib_dma_sync_single_for_cpu(buffers->device, buffer.dma, buffers->stride, DMA_BIDIRECTIONAL);
	return buffer.cpu;
}

#endif /* IBD_MEM_BUFFERS_H */
