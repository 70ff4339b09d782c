// SPDX-License-Identifier: GPL-2.0-only
/*
 * A buffer is whole zeroed pages of its own, addressed from zero. So a peer can
 * read nothing but test data, and learns not one bit of a kernel address.
 */
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "buffer.h"

/* A test that does not fit fails by itself, and calls no OOM killer. */
#define BUFFER_GFP	(GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)
#define NO_MEMORY	DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY)

static int allocate_pages(struct kdt_buffer *buffer, struct kdt_job *job)
{
	bool contiguous = kdt_config(job)->memory == KDAPLTEST_MEMORY_IA;
	size_t size = kdt_buffer_cost(buffer->length);
	int err = kdt_charge(job, KDT_MEMORY, size);

	if (err)
		return err;
	buffer->size = size;

	if (contiguous || get_order(size) <= PAGE_ALLOC_COSTLY_ORDER)
		buffer->data = alloc_pages_exact(size, BUFFER_GFP);
	if (!buffer->data && !contiguous)
		buffer->data = __vmalloc(size, BUFFER_GFP);
	buffer->segments = kcalloc(buffer->num_segments, sizeof(*buffer->segments), GFP_KERNEL);
	if (!buffer->data || !buffer->segments)
		return kdt_fail(job, "cannot allocate a buffer of %u bytes%s", buffer->length,
				contiguous ? " in one piece, as -M ia needs" : "");
	return 0;
}

static struct page *buffer_page(const struct kdt_buffer *buffer, size_t index)
{
	void *address = buffer->data + index * PAGE_SIZE;

	return is_vmalloc_addr(address) ? vmalloc_to_page(address) : virt_to_page(address);
}

struct region {
	enum dat_mem_type type;
	union dat_region_description description;
	u64 length;
};

static u32 describe_physical(struct kdt_buffer *buffer, struct region *region)
{
	size_t i, pages = buffer->size >> PAGE_SHIFT;

	buffer->page_addresses = kvcalloc(pages, sizeof(u64), GFP_KERNEL);
	if (!buffer->page_addresses)
		return NO_MEMORY;
	for (i = 0; i < pages; i++)
		buffer->page_addresses[i] = PFN_PHYS(page_to_pfn(buffer_page(buffer, i)));

	region->type = DAT_MEM_TYPE_PHYSICAL;
	region->description.for_array = buffer->page_addresses;
	region->length = pages;
	return DAT_SUCCESS;
}

static u32 describe_platform(struct kdt_buffer *buffer, struct region *region)
{
	struct scatterlist *sg;
	int i;

	if (sg_alloc_table(&buffer->table, buffer->size >> PAGE_SHIFT, GFP_KERNEL))
		return NO_MEMORY;
	for_each_sgtable_sg(&buffer->table, sg, i)
		sg_set_page(sg, buffer_page(buffer, i),
			    min_t(u64, PAGE_SIZE, region->length - i * PAGE_SIZE), 0);

	region->type = DAT_MEM_TYPE_PLATFORM;
	region->description.for_pointer = buffer->table.sgl;
	return DAT_SUCCESS;
}

static u32 describe_mapped(struct kdt_buffer *buffer, struct dat_ia *ia, struct region *region)
{
	u32 ret = dat_ia_dma_map(ia, buffer->data, region->length, &buffer->dma_address);

	buffer->mapped = ret == DAT_SUCCESS;
	region->type = DAT_MEM_TYPE_IA;
	region->description.for_pa = buffer->dma_address;
	return ret;
}

static u32 describe(struct kdt_buffer *buffer, const struct kdt_zone *zone, struct region *region)
{
	region->length = buffer->length ?: 1;

	switch (kdt_config(zone->job)->memory) {
	case KDAPLTEST_MEMORY_PHYSICAL:
		return describe_physical(buffer, region);
	case KDAPLTEST_MEMORY_PLATFORM:
		return describe_platform(buffer, region);
	case KDAPLTEST_MEMORY_IA:
		return describe_mapped(buffer, zone->ia, region);
	default:
		region->type = DAT_MEM_TYPE_VIRTUAL;
		region->description.for_va = buffer->data;
		return DAT_SUCCESS;
	}
}

/* With --rmr the LMR is local, and the peer's access waits for kdt_link_expose(). */
static u32 register_memory(struct kdt_buffer *buffer, const struct kdt_zone *zone)
{
	bool windowed = buffer->access && !zone->without_rmrs &&
			kdt_config(zone->job)->flags & KDAPLTEST_USE_RMR;
	u32 privileges = DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
	struct region region;
	u32 ret;

	ret = describe(buffer, zone, &region);
	if (ret != DAT_SUCCESS)
		return ret;

	ret = dat_lmr_kcreate(zone->ia, region.type, region.description, region.length, zone->pz,
			      windowed ? privileges : privileges | buffer->access,
			      DAT_MEM_ZERO_BASED_FLAG, &buffer->lmr, &buffer->whole.lmr_context,
			      &buffer->rmr_context, NULL, &buffer->whole.virtual_address);
	if (ret != DAT_SUCCESS || !windowed)
		return ret;
	return dat_rmr_create_sized(zone->pz, buffer->size >> PAGE_SHIFT, &buffer->rmr);
}

/*
 * Makes a buffer in a zeroed structure, which is to be released even if this
 * fails. @access is the peer's, if any.
 */
int kdt_buffer_init(struct kdt_buffer *buffer, const struct kdt_zone *zone, u32 segment_size,
		    u32 num_segments, enum dat_mem_priv_flags access)
{
	int i, err;
	u32 ret;

	if (kdt_stopped(zone->job))
		return -ECANCELED;

	buffer->length = segment_size * num_segments;
	buffer->num_segments = buffer->length ? num_segments : 0;
	buffer->access = access;
	err = allocate_pages(buffer, zone->job);
	if (err)
		return err;

	ret = register_memory(buffer, zone);
	if (DAT_GET_SUBTYPE(ret) == DAT_RESOURCE_DEVICE)
		return kdt_fail(zone->job, "cannot register a buffer of %u bytes: %s: %s",
				buffer->length, dat_return_name(ret),
				"iWARP must connect to itself for that, so check 'lo' and the firewall");
	if (ret != DAT_SUCCESS)
		return kdt_fail(zone->job, "cannot register a buffer of %u bytes: %s",
				buffer->length, dat_return_name(ret));

	buffer->whole.segment_length = buffer->length;
	for (i = 0; i < buffer->num_segments; i++) {
		buffer->segments[i] = buffer->whole;
		buffer->segments[i].virtual_address += i * segment_size;
		buffer->segments[i].segment_length = segment_size;
	}
	return 0;
}

/* Call it once the EPs and the SRQ that had posts in the buffer are gone. */
void kdt_buffer_release(struct kdt_buffer *buffer, const struct kdt_zone *zone)
{
	struct kdt_job *job = zone->job;

	if (buffer->rmr)
		kdt_call(job, "free an RMR", dat_rmr_free(buffer->rmr));
	/* Better to leak the memory than to free it under the adapter. */
	if (buffer->lmr && kdt_call(job, "free an LMR", dat_lmr_free(buffer->lmr)))
		return;
	if (buffer->mapped)
		kdt_call(job, "unmap a buffer", dat_ia_dma_unmap(zone->ia, buffer->dma_address));

	if (buffer->table.sgl)
		sg_free_table(&buffer->table);
	kvfree(buffer->page_addresses);
	kfree(buffer->segments);
	if (is_vmalloc_addr(buffer->data))
		vfree(buffer->data);
	else if (buffer->data)
		free_pages_exact(buffer->data, buffer->size);
	kdt_refund(job, KDT_MEMORY, buffer->size);
	memset(buffer, 0, sizeof(*buffer));
}
