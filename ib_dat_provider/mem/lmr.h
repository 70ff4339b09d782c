/* SPDX-License-Identifier: GPL-2.0-only */
/* Local memory regions. */
#ifndef IBD_MEM_LMR_H
#define IBD_MEM_LMR_H

#include "mem/map.h"

#define IBD_PRIV_REMOTE	(DAT_MEM_PRIV_REMOTE_READ_FLAG |		\
			 DAT_MEM_PRIV_REMOTE_WRITE_FLAG |		\
			 DAT_IB_MEM_PRIV_REMOTE_ATOMIC)

struct ibd_lmr {
	struct ibd_object obj;

	/* This is all that a post reads, and it is constant. */
	struct ibd_pz *pz;
	u64 address;		/* of the first byte, in triplets */
	u64 length;
	u64 local;		/* of the first byte, under lkey */
	u32 lkey;
	u32 privileges;
	bool needs_sync;
	void *cpu;

	/* This keeps the map alive for those who have no unfinished post. */
	spinlock_t lock;
	struct ibd_map *map;
	u32 offset;		/* in the map */
	struct ib_mr *mr;
	atomic_t pins;		/* by RMRs and SRQ buffers; -1 once freed */
	struct dat_lmr_param param;
};

int ibd_access_flags(u32 privileges);
void ibd_lmr_shut_down(struct ibd_lmr *lmr);
void ibd_lmr_release(struct ibd_lmr *lmr);
u32 ibd_ia_memtype_hint(struct dat_object *obj, enum dat_mem_type type,
			u64 wanted, u64 *length, u64 *alignment);
u32 ibd_lmr_create(struct dat_object *obj, struct dat_lmr_param *param,
		   enum dat_mem_optimize_flags optimize, struct dat_lmr **handle);
u32 ibd_lmr_query(struct dat_object *obj, struct dat_lmr_param *param);
u32 ibd_lmr_sync(struct dat_object *obj, const struct dat_lmr_triplet *segments,
		 u64 count, bool for_cpu);

/* The caller is in an RCU read section. */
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

/* A pinned LMR cannot be freed. This fails if the free has begun. */
static inline bool ibd_lmr_pin(struct ibd_lmr *lmr)
{
	return atomic_inc_unless_negative(&lmr->pins);
}

static inline void ibd_lmr_unpin(struct ibd_lmr *lmr)
{
	atomic_fetch_dec_release(&lmr->pins);
}

#endif /* IBD_MEM_LMR_H */
