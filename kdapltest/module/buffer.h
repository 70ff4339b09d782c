/* SPDX-License-Identifier: GPL-2.0-only */
/* Zeroed, registered memory of the type that -M asks for. */
#ifndef KDT_BUFFER_H
#define KDT_BUFFER_H

#include <linux/scatterlist.h>

#include "kdapltest.h"

/* Where buffers are registered, and who pays for them. */
struct kdt_zone {
	struct kdt_job *job;
	struct dat_ia *ia;
	struct dat_pz *pz;
	bool without_rmrs;	/* whatever --rmr says */
};

struct kdt_buffer {
	u8 *data;
	u32 length;
	int num_segments;
	struct dat_lmr_triplet *segments;	/* end to end */
	struct dat_lmr_triplet whole;
	struct dat_rmr_triplet remote;		/* the peer's, for an RDMA post */
	enum dat_mem_priv_flags access;		/* the peer's, to this one */
	u32 rmr_context;

	struct dat_lmr *lmr;
	struct dat_rmr *rmr;
	size_t size;		/* whole pages, charged to the job */
	u64 *page_addresses;	/* -M physical */
	struct sg_table table;	/* -M platform */
	u64 dma_address;	/* -M ia */
	bool mapped;
};

int kdt_buffer_init(struct kdt_buffer *buffer, const struct kdt_zone *zone, u32 segment_size,
		    u32 num_segments, enum dat_mem_priv_flags access);
void kdt_buffer_release(struct kdt_buffer *buffer, const struct kdt_zone *zone);

/* Even an empty buffer has a page, since an empty region cannot be registered. */
static inline u64 kdt_buffer_cost(u64 length)
{
	return round_up(length ?: 1, (u64)PAGE_SIZE);
}

#endif /* KDT_BUFFER_H */
