// SPDX-License-Identifier: GPL-2.0-only
/*
 * Arrays of small buffers. They lie in chunks, so that neither a large allocation nor a
 * mapping for each is needed. No two share a cache line, so each can change hands alone.
 */
#include "mem/buffers.h"

static bool ibd_chunk_alloc(struct ibd_buffers *buffers, struct ibd_chunk *chunk)
{
	chunk->cpu = kzalloc(buffers->chunk_size, GFP_KERNEL);
	if (!chunk->cpu)
		return false;
	chunk->dma = ib_dma_map_single(buffers->device, chunk->cpu, buffers->chunk_size,
				       DMA_BIDIRECTIONAL);
	if (!ib_dma_mapping_error(buffers->device, chunk->dma))
		return true;
	kfree(chunk->cpu);
	return false;
}

/* @buffers is zeroed, and needs ibd_buffers_free() even if this fails. */
bool ibd_buffers_alloc(struct ibd_buffers *buffers, struct ib_device *device, u32 count, u32 size)
{
	u32 wanted;

	buffers->device = device;
	buffers->stride = roundup_pow_of_two(max_t(u32, size, dma_get_cache_alignment()));
	buffers->chunk_size = min_t(u32, count * buffers->stride, IBD_CHUNK_SIZE);
	wanted = DIV_ROUND_UP(count * buffers->stride, IBD_CHUNK_SIZE);
	buffers->chunks = kcalloc(wanted, sizeof(*buffers->chunks), GFP_KERNEL);
	if (!buffers->chunks)
		return false;
	for (; buffers->num_chunks < wanted; buffers->num_chunks++)
		if (!ibd_chunk_alloc(buffers, &buffers->chunks[buffers->num_chunks]))
			return false;
	return true;
}

/* This may run twice. */
void ibd_buffers_free(struct ibd_buffers *buffers)
{
	while (buffers->num_chunks) {
		struct ibd_chunk *chunk = &buffers->chunks[--buffers->num_chunks];

		ib_dma_unmap_single(buffers->device, chunk->dma, buffers->chunk_size,
				    DMA_BIDIRECTIONAL);
		kfree(chunk->cpu);
	}
	kfree(buffers->chunks);
	buffers->chunks = NULL;
}
