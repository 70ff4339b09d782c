/* SPDX-License-Identifier: GPL-2.0-only */
/* DMA mappings, and pointing MRs at them. */
#ifndef IBD_MEM_MAP_H
#define IBD_MEM_MAP_H

#include "mem/pz.h"

/* Physically contiguous memory, mapped in one piece. */
struct ibd_run {
	u64 addr;	/* physical until it is mapped */
	u32 start;	/* counted from the first byte of the map */
	u32 length : 31;
	u32 has_stand_in : 1;
};

/* A page of ours that is mapped in place of one that a region fills only in part. */
struct ibd_stand_in {
	struct page *page;
	struct page *original;
};

/* Memory mapped for DMA. LMRs share it. It changes only under ia->mutex. */
struct ibd_map {
	struct list_head link;	/* in ia->dma_maps, if it is the consumer's */
	struct ib_device *device;
	void *cpu;		/* NULL unless it has one virtual address */
	void *alias;		/* our own mapping behind cpu, or NULL */
	u32 lead;		/* where it starts in its first page */
	u32 length;
	int users;
	int max_runs;
	int count;		/* of runs */
	int mapped;		/* so many of them */
	bool needs_sync;
	bool moved;		/* a mapping has changed the offset in a page */
	struct ibd_stand_in stand_ins[2];
	struct ibd_run runs[];
};

u32 ibd_map_create(struct ibd_ia *ia, enum dat_mem_type type, union dat_region_description region,
		   u64 length, struct ibd_map **made);
void ibd_map_put(struct ibd_map *map);
void ibd_map_sync(struct ibd_map *map, u32 offset, u32 length, bool for_cpu);
int ibd_map_slice(const struct ibd_map *map, u32 offset, u32 length, struct scatterlist *sg);
struct ibd_map *ibd_dma_map_find(struct ibd_ia *ia, u64 addr, u64 length);
void ibd_dma_maps_release(struct ibd_ia *ia, bool forget);
struct ib_mr *ibd_mr_alloc(struct ibd_pz *pz, u32 pages);
int ibd_mr_map(const struct ibd_ia *ia, struct ib_mr *mr, struct scatterlist *sg, int nents,
	       u64 length, u64 iova);
u32 ibd_ia_dma_map(struct dat_object *obj, void *buffer, u64 length, u64 *dma_address);
u32 ibd_ia_dma_unmap(struct dat_object *obj, u64 dma_address);

static inline u64 ibd_pages_spanned(u64 address, u64 length)
{
	return (offset_in_page(address) + length + PAGE_SIZE - 1) >> PAGE_SHIFT;
}

#endif /* IBD_MEM_MAP_H */
