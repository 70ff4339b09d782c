/* SPDX-License-Identifier: GPL-2.0-only */
/* PZs, DMA mappings, LMRs and RMRs. */
#ifndef IBD_MEMORY_H
#define IBD_MEMORY_H

#include "ibd.h"

#define IBD_PRIV_REMOTE	(DAT_MEM_PRIV_REMOTE_READ_FLAG |		\
			 DAT_MEM_PRIV_REMOTE_WRITE_FLAG |		\
			 DAT_IB_MEM_PRIV_REMOTE_ATOMIC)

struct ibd_ep;
struct ibd_registrar;
struct ibd_slot;

struct ibd_pz {
	struct ibd_object obj;
	struct ib_pd *pd;
	u32 dma_lkey;
	atomic_t qps;

	/* Under ia->mutex. */
	int users;
	struct ibd_registrar *registrar;
};

/* Physically contiguous memory, mapped in one piece. */
struct ibd_run {
	u64 addr;	/* physical until it is mapped */
	u32 start;	/* counted from the first byte of the map */
	u32 length;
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
	int count;
	int mapped;		/* runs */
	bool needs_sync;
	struct ibd_run runs[];
};

struct ibd_lmr {
	struct ibd_object obj;

	/* All that a post reads. Constant. */
	struct ibd_pz *pz;
	u64 address;		/* of the first byte, in triplets */
	u64 length;
	u64 local;		/* the same, under lkey */
	u32 lkey;
	u32 privileges;
	bool needs_sync;
	void *cpu;

	/* Keeps map alive for those who have no unfinished post. */
	spinlock_t lock;
	struct ibd_map *map;
	u32 offset;		/* in the map */
	struct ib_mr *mr;
	atomic_t pins;		/* by RMRs and SRQ buffers; -1 once freed */
	struct dat_lmr_param param;
};

/* One of an RMR's two MRs, and the memory that is open through it. */
struct ibd_window {
	struct ibd_rmr *rmr;
	struct ib_mr *mr;	/* NULL until it has been replaced */
	int access;
	bool open;
	struct ibd_lmr *lmr;	/* pinned; or else */
	struct scatterlist *sgl;
	int nents;
};

struct ibd_rmr {
	struct ibd_object obj;
	struct ibd_pz *pz;
	int max_pages;

	spinlock_t lock;		/* protects the rest */
	struct ibd_window windows[2];
	struct ibd_window *latest;	/* what the last bind opened, or NULL */
	struct ibd_ep *ep;		/* of the unfinished bind, or NULL */
	bool frozen;			/* a revoke is under way */
	struct dat_rmr_param param;
	struct scatterlist *scratch;
};

/* pz.c */
void ibd_pz_shut_down(struct ibd_pz *pz);
void ibd_pz_destroy(struct ibd_pz *pz);
u32 ibd_pz_create(struct dat_object *obj, struct dat_pz **handle);
u32 ibd_pz_query(struct dat_object *obj, struct dat_pz_param *param);
u32 ibd_pz_free(struct dat_object *obj);

/* map.c */
u32 ibd_map_create(struct ibd_ia *ia, enum dat_mem_type type,
		   union dat_region_description region, u64 length,
		   struct ibd_map **made);
void ibd_map_put(struct ibd_map *map);
void ibd_map_sync(struct ibd_map *map, u32 offset, u32 length, bool for_cpu);
int ibd_map_slice(const struct ibd_map *map, u32 offset, u32 length,
		  struct scatterlist *sg);
struct ibd_map *ibd_dma_map_find(struct ibd_ia *ia, u64 addr, u64 length);
void ibd_dma_maps_release(struct ibd_ia *ia, bool forget);
struct ib_mr *ibd_mr_alloc(struct ibd_pz *pz, u32 pages);
int ibd_mr_map(struct ib_mr *mr, struct scatterlist *sg, int nents, u64 length,
	       u64 iova);
u32 ibd_ia_dma_map(struct dat_object *obj, void *buffer, u64 length,
		   u64 *dma_address);
u32 ibd_ia_dma_unmap(struct dat_object *obj, u64 dma_address);

static inline u64 ibd_pages_spanned(u64 address, u64 length)
{
	return (offset_in_page(address) + length + PAGE_SIZE - 1) >> PAGE_SHIFT;
}

/* lmr.c */
int ibd_access_flags(u32 privileges);
void ibd_lmr_shut_down(struct ibd_lmr *lmr);
void ibd_lmr_destroy(struct ibd_lmr *lmr);
u32 ibd_ia_memtype_hint(struct dat_object *obj, enum dat_mem_type type,
			u64 wanted, u64 *length, u64 *alignment);
u32 ibd_lmr_create(struct dat_object *obj, struct dat_lmr_param *param,
		   enum dat_mem_optimize_flags optimize, struct dat_lmr **handle);
u32 ibd_lmr_query(struct dat_object *obj, struct dat_lmr_param *param);
u32 ibd_lmr_free(struct dat_object *obj);
u32 ibd_lmr_sync(struct dat_object *obj, const struct dat_lmr_triplet *segments,
		 u64 count, bool for_cpu);

/* Under RCU. */
static inline struct ibd_lmr *ibd_lmr_find(const struct dat_object *ia, u32 key)
{
	struct dat_object *obj = dat_object_find_lmr(key);

	if (unlikely(!obj || obj->parent != ia))
		return NULL;
	return ibd_of(lmr, obj);
}

static inline bool ibd_lmr_covers(const struct ibd_lmr *lmr,
				  const struct dat_lmr_triplet *segment)
{
	u64 end, offset = segment->virtual_address - lmr->address;

	return !check_add_overflow(offset, segment->segment_length, &end) && end <= lmr->length;
}

static inline bool ibd_lmr_pin(struct ibd_lmr *lmr)
{
	return atomic_inc_unless_negative(&lmr->pins);
}

static inline void ibd_lmr_unpin(struct ibd_lmr *lmr)
{
	atomic_fetch_dec_release(&lmr->pins);
}

/* registrar.c */
u32 ibd_register(struct ibd_pz *pz, struct ib_mr *mr, int access);
void ibd_registrar_destroy(struct ibd_pz *pz);

/* rmr.c */
u32 ibd_rmr_begin_bind(struct ibd_rmr *rmr, struct dat_bind *bind,
		       struct ibd_slot *slot, bool live);
void ibd_rmr_end_bind(struct ibd_rmr *rmr, bool succeeded);
bool ibd_rmr_invalidated(struct ibd_pz *pz, u32 key);
void ibd_rmr_shut_down(struct ibd_rmr *rmr);
void ibd_rmr_destroy(struct ibd_rmr *rmr);
void ibd_rmrs_repair(struct ibd_ia *ia);
u32 ibd_rmr_create(struct dat_object *obj, int max_pages, struct dat_rmr **handle);
u32 ibd_rmr_query(struct dat_object *obj, struct dat_rmr_param *param);
u32 ibd_rmr_revoke(struct dat_object *obj);
u32 ibd_rmr_free(struct dat_object *obj);

#endif /* IBD_MEMORY_H */
