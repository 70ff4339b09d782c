// SPDX-License-Identifier: GPL-2.0-only
/*
 * DMA mappings that last as long as a region.
 *
 * Each physically contiguous run is mapped by itself, because a scatterlist's
 * mapping may not be synced in part. Mapping and unmapping skip the CPU sync:
 * the consumer goes on using the memory, and a bounce buffer's stale copy must
 * never overwrite it. Only the bytes of a transfer are synced.
 *
 * An MR needs each byte to keep its offset in the page, and a bounce buffer keeps that only
 * for whole pages. Mapping those would show the region's neighbours to whoever can read the
 * bounce buffers, such as the host of a confidential guest. So a region that has been moved
 * is mapped again, with a page of our own standing in for each page that it fills in part.
 */
#include <linux/dma-mapping.h>
#include <linux/highmem.h>
#include <linux/sched/task_stack.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "core/attr.h"
#include "mem/map.h"

#define IBD_BAD_MEMORY	DAT_BAD_ARG(3)
/* Page structures come and go in blocks that are at least this large. */
#define IBD_LINEAR_STEP	SZ_1M

struct ibd_mapper {
	struct ibd_map *map;
	size_t max_run;
	bool for_mr;		/* it may be cut into any number of runs */
	bool stand_ins;
};

/* Appends at most one page. A region may break only between pages. */
static bool ibd_map_add(struct ibd_mapper *mapper, phys_addr_t addr, u32 length)
{
	struct ibd_map *map = mapper->map;
	struct ibd_run *run = map->count ? &map->runs[map->count - 1] : NULL;
	bool follows = run && run->addr + run->length == addr;

	if (!pfn_valid(PHYS_PFN(addr)))
		return false;
	if (run && !follows && (offset_in_page(addr) || offset_in_page(run->addr + run->length)))
		return false;

	/* A part of a page is a run of its own if it is to get a stand-in. */
	if (follows && mapper->stand_ins && !offset_in_page(addr))
		follows = length == PAGE_SIZE && PAGE_ALIGNED(run->addr);
	follows = follows && (offset_in_page(addr) || run->length + PAGE_SIZE <= mapper->max_run);
	if (!follows && map->count == map->max_runs)
		return false;
	if (follows)
		run->length += length;
	else
		map->runs[map->count++] = (struct ibd_run){
			.addr = addr, .start = map->length, .length = length,
		};
	map->length += length;
	return true;
}

static u32 ibd_page_part(u64 addr, u64 length)
{
	return min_t(u64, length, PAGE_SIZE - offset_in_page(addr));
}

/*
 * Lengthens the last run by whole pages that follow it at @va in the linear map, and returns
 * by how much. If both ends of a step have page structures, then all of it has.
 */
static u32 ibd_map_extend(struct ibd_mapper *mapper, const void *va, u64 length)
{
	struct ibd_run *run = &mapper->map->runs[mapper->map->count - 1];
	u32 step;

	if (mapper->stand_ins || run->length >= mapper->max_run)
		return 0;
	step = min3(length, (u64)(mapper->max_run - run->length), (u64)IBD_LINEAR_STEP) & PAGE_MASK;
	if (!step || !virt_addr_valid(va + step - 1) ||
	    page_to_phys(virt_to_page(va + step - 1)) + PAGE_SIZE != run->addr + run->length + step)
		return 0;
	run->length += step;
	mapper->map->length += step;
	return step;
}

static bool ibd_map_add_virtual(struct ibd_mapper *mapper, void *va, u64 length)
{
	if (object_is_on_stack(va))
		return false;
	mapper->map->cpu = va;

	while (length) {
		u32 part = ibd_page_part((unsigned long)va, length);
		struct page *page = NULL;

		if (is_vmalloc_addr(va))
			page = vmalloc_to_page(va);
		else if (virt_addr_valid(va))
			page = virt_to_page(va);
		if (!page || !ibd_map_add(mapper, page_to_phys(page) + offset_in_page(va), part))
			return false;
		if (!is_vmalloc_addr(va))
			part += ibd_map_extend(mapper, va + part, length - part);
		va += part;
		length -= part;
	}
	return true;
}

/* Code for DAT 1.2 may have put a physical address in the union, so this reads with care. */
static bool ibd_map_add_pages(struct ibd_mapper *mapper, const u64 *pages, u64 count)
{
	u64 page;

	for (; count--; pages++)
		if (get_kernel_nofault(page, pages) || offset_in_page(page) ||
		    page != (phys_addr_t)page || !ibd_map_add(mapper, page, PAGE_SIZE))
			return false;
	return true;
}

static bool ibd_map_add_list(struct ibd_mapper *mapper, struct scatterlist *sg, u64 length)
{
	for (; sg && length; sg = sg_next(sg)) {
		u32 part, left = min_t(u64, length, sg->length);
		phys_addr_t addr = sg_phys(sg);

		if (!left)
			return false;
		for (length -= left; left; left -= part, addr += part) {
			part = ibd_page_part(addr, left);
			if (!ibd_map_add(mapper, addr, part))
				return false;
		}
	}
	return !length;
}

/* Only the first and the last run can have one. */
static struct ibd_stand_in *ibd_stand_in_of(struct ibd_map *map, const struct ibd_run *run)
{
	return &map->stand_ins[run != map->runs];
}

static void ibd_map_unmap(struct ibd_map *map)
{
	while (map->mapped) {
		struct ibd_run *run = &map->runs[--map->mapped];

		if (ib_uses_virt_dma(map->device))
			continue;
		dma_unmap_page_attrs(map->device->dma_device,
				     run->has_stand_in ? run->addr & PAGE_MASK : run->addr,
				     run->has_stand_in ? PAGE_SIZE : run->length,
				     DMA_BIDIRECTIONAL, DMA_ATTR_SKIP_CPU_SYNC);
	}
}

static bool ibd_map_run(struct ibd_mapper *mapper, struct ibd_run *run)
{
	struct page *page = pfn_to_page(PHYS_PFN(run->addr));
	unsigned long offset = offset_in_page(run->addr);
	struct ibd_map *map = mapper->map;
	struct device *dev = map->device->dma_device;
	unsigned long attrs = DMA_ATTR_SKIP_CPU_SYNC;
	struct ibd_stand_in *stand_in;
	dma_addr_t addr;

	if (ib_uses_virt_dma(map->device)) {
		run->addr = ib_dma_map_page(map->device, page, offset, run->length,
					    DMA_BIDIRECTIONAL);
		return true;
	}
	run->has_stand_in = mapper->stand_ins && run->length < PAGE_SIZE;
	if (run->has_stand_in) {
		stand_in = ibd_stand_in_of(map, run);
		stand_in->original = page;
		stand_in->page = alloc_page(GFP_KERNEL | __GFP_ZERO);
		if (!stand_in->page)
			return false;
		page = stand_in->page;
	}
	/* ibd_map_create() has another try to come. */
	if (mapper->for_mr && mapper->max_run > PAGE_SIZE)
		attrs |= DMA_ATTR_NO_WARN;
	addr = dma_map_page_attrs(dev, page, run->has_stand_in ? 0 : offset,
				  run->has_stand_in ? PAGE_SIZE : run->length,
				  DMA_BIDIRECTIONAL, attrs);
	if (dma_mapping_error(dev, addr))
		return false;
	run->addr = run->has_stand_in ? addr + offset : addr;
	map->needs_sync |= run->has_stand_in || dma_need_sync(dev, addr);
	map->moved |= offset_in_page(run->addr) != offset;
	return true;
}

static size_t ibd_max_run(struct ib_device *device)
{
	return ib_uses_virt_dma(device) ? SIZE_MAX : dma_max_mapping_size(device->dma_device);
}

static u32 ibd_map_fill(struct ibd_mapper *mapper, enum dat_mem_type type,
			union dat_region_description region, u64 length)
{
	struct ibd_map *map = mapper->map;
	bool good;

	map->count = 0;
	map->length = 0;
	if (type == DAT_MEM_TYPE_VIRTUAL)
		good = ibd_map_add_virtual(mapper, region.for_va, length);
	else if (type == DAT_MEM_TYPE_PHYSICAL)
		good = ibd_map_add_pages(mapper, region.for_array, length);
	else
		good = ibd_map_add_list(mapper, region.for_pointer, length);
	if (!good)
		return IBD_BAD_MEMORY;

	for (; map->mapped < map->count; map->mapped++)
		if (!ibd_map_run(mapper, &map->runs[map->mapped]))
			return DAT_OUT_OF(MEMORY);
	if (map->needs_sync)
		ibd_map_sync(map, 0, map->length, false);
	return DAT_SUCCESS;
}

/* Gives scattered pages one virtual address. The adapter is one whose runs are pointers. */
static u32 ibd_map_alias(struct ibd_map *map, u32 count)
{
	struct page **pages = kvmalloc_array(count, sizeof(*pages), GFP_KERNEL);
	const struct ibd_run *run;
	unsigned long addr;
	u32 i = 0;

	if (!pages)
		return DAT_OUT_OF(MEMORY);
	for (run = map->runs; run < map->runs + map->count; run++)
		for (addr = run->addr & PAGE_MASK; addr < run->addr + run->length;
		     addr += PAGE_SIZE)
			pages[i++] = virt_to_page((void *)addr);
	map->alias = vmap(pages, count, VM_MAP, PAGE_KERNEL);
	kvfree(pages);
	if (!map->alias)
		return DAT_OUT_OF(MEMORY);
	map->cpu = map->alias + map->lead;
	return DAT_SUCCESS;
}

/* The linear map is contiguous. So it breaks only at the largest mapping, and for two stand-ins. */
static u32 ibd_max_runs(size_t max_run, enum dat_mem_type type,
			union dat_region_description region, u32 pages)
{
	if (type != DAT_MEM_TYPE_VIRTUAL || is_vmalloc_addr(region.for_va))
		return pages;
	return min_t(size_t, pages, pages / max_t(size_t, max_run / PAGE_SIZE / 2, 1) + 3);
}

static u32 ibd_map_make(struct ibd_ia *ia, enum dat_mem_type type,
			union dat_region_description region, u64 length, size_t max_run,
			bool for_mr, struct ibd_map **made)
{
	struct ibd_mapper mapper = { .max_run = max_run, .for_mr = for_mr };
	struct scatterlist first;
	u64 pages = length;
	struct ibd_map *map;
	u32 ret, max_runs, lead = 0;

	if (!length || length > ia->attr.max_lmr_block_size)
		return DAT_FAILURE(LENGTH_ERROR);
	if (!region.for_pointer || (type == DAT_MEM_TYPE_PLATFORM &&
				    copy_from_kernel_nofault(&first, region.for_pointer,
							     sizeof(first))))
		return IBD_BAD_MEMORY;
	if (type != DAT_MEM_TYPE_PHYSICAL) {
		lead = type == DAT_MEM_TYPE_VIRTUAL ? offset_in_page(region.for_va) :
						      offset_in_page(first.offset);
		pages = ibd_pages_spanned(lead, length);
	}
	if (pages > ia->limits.pages)
		return DAT_FAILURE(LENGTH_ERROR);

	max_runs = ibd_max_runs(max_run, type, region, pages);
	map = kvzalloc(struct_size(map, runs, max_runs), GFP_KERNEL);
	if (!map)
		return DAT_OUT_OF(MEMORY);
	map->device = ia->device;
	map->lead = lead;
	map->max_runs = max_runs;
	map->users = 1;
	mapper.map = map;
	ret = ibd_map_fill(&mapper, type, region, length);
	if (!ret && map->moved && for_mr) {
		ibd_map_unmap(map);
		mapper.stand_ins = true;
		ret = ibd_map_fill(&mapper, type, region, length);
	}
	if (!ret && ibd_has_quirk(ia, SEGMENTS_NEED_KERNEL_ADDRESS) && map->count > 1 && !map->cpu)
		ret = ibd_map_alias(map, pages);
	if (ret)
		ibd_map_put(map);
	else
		*made = map;
	return ret;
}

/* Maps VIRTUAL, PHYSICAL or PLATFORM memory. The other types share a map that exists. */
u32 ibd_map_create(struct ibd_ia *ia, enum dat_mem_type type, union dat_region_description region,
		   u64 length, struct ibd_map **made)
{
	u32 ret = ibd_map_make(ia, type, region, length, ibd_max_run(ia->device), true, made);

	/* Bounce buffers that are mostly free may yet have no gap that a long run fits in. */
	if (ret == DAT_OUT_OF(MEMORY))
		ret = ibd_map_make(ia, type, region, length, PAGE_SIZE, true, made);
	return ret;
}

void ibd_map_put(struct ibd_map *map)
{
	if (--map->users)
		return;
	ibd_map_unmap(map);
	if (map->alias)
		vunmap(map->alias);
	for (int i = 0; i < ARRAY_SIZE(map->stand_ins); i++)
		if (map->stand_ins[i].page)
			__free_page(map->stand_ins[i].page);
	kvfree(map);
}

static const struct ibd_run *ibd_map_find_run(const struct ibd_map *map, u32 offset)
{
	int low = 0, high = map->count - 1;

	while (low < high) {
		int middle = (low + high + 1) / 2;

		if (map->runs[middle].start <= offset)
			low = middle;
		else
			high = middle - 1;
	}
	return &map->runs[low];
}

/* The start of a range that lies in @run. Moves the range past it. */
static struct ib_sge ibd_run_cut(const struct ibd_run *run, u32 *offset, u32 *length)
{
	u32 skip = *offset - run->start;
	struct ib_sge part = {
		.addr = run->addr + skip,
		.length = min_t(u32, *length, run->length - skip),
	};

	*offset += part.length;
	*length -= part.length;
	return part;
}

static void ibd_stand_in_copy(const struct ibd_stand_in *stand_in, struct ib_sge part, bool for_cpu)
{
	u8 *ours = page_address(stand_in->page) + offset_in_page(part.addr);
	u8 *page = kmap_local_page(stand_in->original);
	u8 *theirs = page + offset_in_page(part.addr);

	memcpy(for_cpu ? theirs : ours, for_cpu ? ours : theirs, part.length);
	kunmap_local(page);
}

void ibd_map_sync(struct ibd_map *map, u32 offset, u32 length, bool for_cpu)
{
	const struct ibd_run *run = ibd_map_find_run(map, offset);

	for (; length; run++) {
		struct ib_sge part = ibd_run_cut(run, &offset, &length);

		if (for_cpu)
			ib_dma_sync_single_for_cpu(map->device, part.addr, part.length,
						   DMA_BIDIRECTIONAL);
		if (run->has_stand_in)
			ibd_stand_in_copy(ibd_stand_in_of(map, run), part, for_cpu);
		if (!for_cpu)
			ib_dma_sync_single_for_device(map->device, part.addr, part.length,
						      DMA_BIDIRECTIONAL);
	}
}

/*
 * Describes a range in @sg, which needs at most an entry a page. It is trimmed
 * at both ends, since siw exposes whole entries whatever the MR's length.
 */
int ibd_map_slice(const struct ibd_map *map, u32 offset, u32 length,
		  struct scatterlist *sg)
{
	const struct ibd_run *run = ibd_map_find_run(map, offset);
	int count;

	for (count = 0; length; count++) {
		struct ib_sge part = ibd_run_cut(run++, &offset, &length);

		sg_dma_address(&sg[count]) = part.addr;
		sg_dma_len(&sg[count]) = part.length;
	}
	return count;
}

struct ib_mr *ibd_mr_alloc(struct ibd_pz *pz, u32 pages)
{
	struct ibd_ia *ia = ibd_ia(&pz->obj);
	u32 entries = pages * (PAGE_SIZE / ia->limits.mr_page_size);

	if (ibd_has_quirk(ia, MR_READS_PAST_LAST_PAGE))
		entries++;
	return ib_alloc_mr(pz->pd->hw, IB_MR_TYPE_MEM_REG, entries);
}

/*
 * Points an MR that is not valid at mapped memory, under a fresh key. Returns
 * -EINVAL if bouncing has moved the memory within its pages.
 */
int ibd_mr_map(const struct ibd_ia *ia, struct ib_mr *mr, struct scatterlist *sg, int nents,
	       u64 length, u64 iova)
{
	int mapped = ib_map_mr_sg(mr, sg, nents, NULL, ia->limits.mr_page_size);

	if (mapped < 0)
		return -ENOMEM;
	if (mapped != nents || mr->length != length ||
	    offset_in_page(mr->iova) != offset_in_page(iova))
		return -EINVAL;
	mr->iova = iova;
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	return 0;
}

/* Only an address that we handed out is safe: a soft device follows any. */
struct ibd_map *ibd_dma_map_find(struct ibd_ia *ia, u64 addr, u64 length)
{
	struct ibd_map *map;

	lockdep_assert_held(&ia->mutex);

	list_for_each_entry(map, &ia->dma_maps, link) {
		u64 offset = addr - map->runs[0].addr;

		if (offset < map->length && length <= map->length - offset)
			return map;
	}
	return NULL;
}

/* No LMR uses them any more. They stay listed for dat_ia_dma_unmap() unless @forget. */
void ibd_dma_maps_release(struct ibd_ia *ia, bool forget)
{
	struct ibd_map *map, *next;

	list_for_each_entry_safe(map, next, &ia->dma_maps, link) {
		ibd_map_unmap(map);
		if (forget)
			ibd_map_put(map);
	}
	if (forget)
		INIT_LIST_HEAD(&ia->dma_maps);
}

u32 ibd_ia_dma_map(struct dat_object *obj, void *buffer, u64 length, u64 *dma_address)
{
	union dat_region_description region = { .for_va = buffer };
	struct ibd_ia *ia = ibd_of(ia, obj);
	struct ibd_map *map;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ia->obj);
	if (ret)
		return ret;
	/* Whether vmalloc memory is contiguous is a matter of luck. */
	if (is_vmalloc_addr(buffer))
		return DAT_BAD_ARG(2);
	/* The consumer gets one address, so no page can be taken out for a stand-in. */
	ret = ibd_map_make(ia, DAT_MEM_TYPE_VIRTUAL, region, length, ibd_max_run(ia->device),
			   false, &map);
	if (ret)
		return ret == IBD_BAD_MEMORY ? DAT_BAD_ARG(2) : ret;
	if (map->count > 1) {
		ibd_map_put(map);
		return DAT_FAILURE(LENGTH_ERROR);
	}
	list_add(&map->link, &ia->dma_maps);
	*dma_address = map->runs[0].addr;
	return DAT_SUCCESS;
}

u32 ibd_ia_dma_unmap(struct dat_object *obj, u64 dma_address)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	u32 ret = DAT_BAD_ARG(2);
	struct ibd_map *map;

	guard(mutex)(&ia->mutex);
	if (ia->obj.dead)
		return ibd_check_alive(&ia->obj);

	/* The same buffer may have been mapped twice, at one address. */
	list_for_each_entry(map, &ia->dma_maps, link) {
		if (map->runs[0].addr != dma_address)
			continue;
		if (map->users == 1) {
			list_del(&map->link);
			ibd_map_put(map);
			return DAT_SUCCESS;
		}
		ret = DAT_BAD_STATE(LMR_IN_USE);
	}
	return ret;
}
