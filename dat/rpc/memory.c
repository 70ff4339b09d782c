// SPDX-License-Identifier: GPL-2.0-only
/* The layer's own buffers, and the consumer's bulk memory in either of its forms. */
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "rpc.h"

#define RPC_CHUNK	SZ_64K
/* Bounce buffers cannot map more than 256 KiB in one piece. */
#define RPC_SEGMENT	max_t(u32, SZ_128K, PAGE_SIZE)
/* An adapter and the CPU must never write to one cache line. */
#define RPC_LINE	max_t(u32, SMP_CACHE_BYTES, ARCH_KMALLOC_MINALIGN)

static u32 rpc_chunk_size(const struct rpc_pool *pool, u32 first)
{
	return min(pool->per_chunk, pool->count - first) * pool->size;
}

/* Call rpc_pool_free() even if this fails. */
int rpc_pool_alloc(struct rpc_pool *pool, u32 count, u32 size)
{
	struct rpc_buffer *buffer = kvcalloc(count, sizeof(*buffer), GFP_KERNEL);

	if (!buffer)
		return -ENOMEM;
	size = ALIGN(size, RPC_LINE);
	*pool = (struct rpc_pool){ buffer, count, size, max_t(u32, RPC_CHUNK / size, 1) };
	for (u32 i = 0; i < count; i++, buffer++) {
		buffer->data = i % pool->per_chunk ? buffer[-1].data + size :
			       kvzalloc(rpc_chunk_size(pool, i), GFP_KERNEL);
		if (!buffer->data)
			return -ENOMEM;
	}
	return 0;
}

u32 rpc_pool_register(struct rpc_pool *pool, struct dat_ia *ia, struct dat_pz *pz,
		      enum dat_mem_priv_flags privileges)
{
	struct rpc_buffer *buffer = pool->buffers;
	u32 ret = DAT_SUCCESS;

	for (u32 i = 0; !ret && i < pool->count; i++, buffer++) {
		union dat_region_description region = { .for_va = buffer->data };

		if (i % pool->per_chunk) {
			buffer->iov = buffer[-1].iov;
			buffer->iov.virtual_address += pool->size;
			continue;
		}
		buffer->iov.segment_length = pool->size;
		ret = dat_lmr_kcreate(ia, DAT_MEM_TYPE_VIRTUAL, region, rpc_chunk_size(pool, i), pz,
				      privileges, DAT_MEM_ZERO_BASED_FLAG, &buffer->lmr,
				      &buffer->iov.lmr_context, NULL, NULL,
				      &buffer->iov.virtual_address);
	}
	return ret;
}

/* Not needed if the IA is closed. It fails only if another thread is closing that. */
u32 rpc_pool_unregister(struct rpc_pool *pool)
{
	u32 ret = DAT_SUCCESS;

	for (u32 i = 0; !ret && i < pool->count; i += pool->per_chunk)
		if (pool->buffers[i].lmr)
			ret = dat_lmr_free(pool->buffers[i].lmr);
	return ret;
}

void rpc_pool_free(struct rpc_pool *pool)
{
	for (u32 i = 0; i < pool->count; i += pool->per_chunk)
		kvfree(pool->buffers[i].data);
	kvfree(pool->buffers);
	*pool = (struct rpc_pool){};
}

/* The rules are the same whichever way the data will go, so that no adapter hides a mistake. */
bool rpc_bulk_is_valid(const struct dat_rpc_bulk *bulk)
{
	struct scatterlist *sg = bulk->sg;
	u32 left = bulk->length, end = 0;

	if (left && bulk->data)
		return virt_addr_valid(bulk->data) || is_vmalloc_addr(bulk->data);
	for (; left; sg = sg_next(sg)) {
		if (!sg || !sg->length || (sg != bulk->sg && offset_in_page(end | sg->offset)))
			return false;
		end = sg->offset + sg->length;
		left -= min(left, sg->length);
	}
	return true;
}

/*
 * Describes exactly the bulk's bytes in a list of our own, which has rpc_max_pages() entries.
 * Mapping writes to a list, so the consumer's could not be shared. Returns the entries used.
 */
int rpc_bulk_to_sg(const struct dat_rpc_bulk *bulk, struct scatterlist *list)
{
	struct scatterlist *from = bulk->sg, *to = list;
	void *data = bulk->data;

	for (u32 left = bulk->length; left; left -= to->length, to++) {
		sg_unmark_end(to);
		if (!data) {
			sg_set_page(to, sg_page(from), min(left, from->length), from->offset);
			from = sg_next(from);
		} else if (is_vmalloc_addr(data)) {
			sg_set_page(to, vmalloc_to_page(data),
				    min_t(u32, left, PAGE_SIZE - offset_in_page(data)),
				    offset_in_page(data));
			data += to->length;
		} else {
			sg_set_buf(to, data, min_t(u32, left, RPC_SEGMENT - offset_in_page(data)));
			data += to->length;
		}
	}
	sg_mark_end(to - 1);
	return to - list;
}

void rpc_bulk_copy(const struct dat_rpc_bulk *bulk, void *buffer, u32 length, bool to_buffer)
{
	/* The length ends the copy, and rpc_bulk_is_valid() has seen that the list has so much. */
	if (!bulk->data)
		sg_copy_buffer(bulk->sg, rpc_max_pages(length), buffer, length, 0, to_buffer);
	else if (to_buffer)
		memcpy(buffer, bulk->data, length);
	else
		memcpy(bulk->data, buffer, length);
}
