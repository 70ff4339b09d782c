/* SPDX-License-Identifier: GPL-2.0-only */
/* A slot holds one post, from the call until its event is handed out. */
#ifndef IBD_QUEUE_SLOT_H
#define IBD_QUEUE_SLOT_H

#include "mem/rmr.h"

/* These extend enum dat_dto_operation and enum dat_dto_completion_status. */
#define IBD_BIND		8
#define IBD_PENDING		0xff

#define IBD_SLOT_SUPPRESSED	BIT(0)	/* no event if it succeeds */
#define IBD_SLOT_NO_UPCALL	BIT(1)	/* no upcall if it succeeds */
#define IBD_SLOT_SYNC		BIT(2)	/* an LMR needs DMA syncs */
#define IBD_SLOT_SG		BIT(3)	/* sgl is mapped for DMA */
#define IBD_SLOT_BIND		BIT(4)	/* bind.rmr waits for it */
#define IBD_SLOT_SPLIT		BIT(5)	/* may take several work requests */
#define IBD_SLOT_ATOMIC		BIT(6)
#define IBD_SLOT_LONE_FAILURE	BIT(7)	/* it has failed, and its queue goes on */

struct ibd_ah;
struct ibd_queue;
struct ibd_srq;

/* The segments are followed by as many pointers to their LMRs. */
struct ibd_slot {
	struct ibd_node node;
	struct ibd_queue *queue;
	union dat_context cookie;
	u32 length;
	u32 word;	/* immediate data, a key to invalidate, or a datagram's sender */
	u16 count;	/* of segments, or of sgl's entries before mapping */
	u8 flags;
	u8 operation;
	/* Work that asks for no completion starts out as a success. */
	u8 status;
	u8 opcode;
	u8 send_flags;
	u8 max_sge;
	union {
		struct {
			u64 remote_addr;
			u32 rkey;
			union {
				struct scatterlist *sgl;
				u64 operands[2];
			};
		};
		struct ibd_bind bind;
		struct ibd_srq *srq;
		struct ibd_ah *ah;
	};
	struct ib_sge sge[];
};

#define IBD_SLOT_SIZE(max_sge) ALIGN(sizeof(struct ibd_slot) +		\
	(max_sge) * (sizeof(struct ib_sge) + sizeof(struct ibd_lmr *)), 8)

u32 ibd_slot_gather_recv(struct ibd_slot *slot, const struct ibd_pz *pz, int count,
			 const struct dat_lmr_triplet *iov);
void ibd_slot_sync(struct ibd_slot *slot, bool for_cpu);

static inline struct ibd_lmr **ibd_slot_lmrs(struct ibd_slot *slot)
{
	return (void *)&slot->sge[slot->max_sge];
}

static inline enum dma_data_direction ibd_slot_direction(const struct ibd_slot *slot)
{
	return slot->operation == DAT_DTO_RDMA_READ ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

static inline u32 ibd_segment_error(const struct ibd_lmr *lmr, const struct ibd_pz *pz, u32 needed)
{
	bool reads = needed == DAT_MEM_PRIV_LOCAL_READ_FLAG;

	if (lmr && lmr->pz != pz)
		return DAT_ERROR(DAT_PROTECTION_VIOLATION,
				 reads ? DAT_PROTECTION_READ : DAT_PROTECTION_WRITE);
	if (!lmr || !(lmr->privileges & needed))
		return DAT_ERROR(DAT_PRIVILEGES_VIOLATION,
				 reads ? DAT_PRIVILEGES_READ : DAT_PRIVILEGES_WRITE);
	return DAT_BAD_ARG(3);
}

/* Checks triplets against their LMRs and makes segments of those that are not empty. */
static __always_inline u32 ibd_slot_gather(struct ibd_slot *slot, const struct ibd_pz *pz,
					   int count, const struct dat_lmr_triplet *iov, u32 needed)
{
	struct ibd_lmr **lmrs = ibd_slot_lmrs(slot);
	u64 length = 0;
	u8 flags = 0;
	int used = 0;

	if (unlikely(!iov && count))
		return DAT_BAD_ARG(3);

	for (; count--; iov++) {
		struct ibd_lmr *lmr;

		if (unlikely(!iov->segment_length))
			continue;
		lmr = ibd_lmr_find(pz->obj.dat.parent, iov->lmr_context);
		if (unlikely(!lmr || lmr->pz != pz || !(lmr->privileges & needed) ||
			     !ibd_lmr_covers(lmr, iov)))
			return ibd_segment_error(lmr, pz, needed);

		slot->sge[used].addr = lmr->local + (iov->virtual_address - lmr->address);
		slot->sge[used].length = iov->segment_length;
		slot->sge[used].lkey = lmr->lkey;
		lmrs[used++] = lmr;
		length += iov->segment_length;
		flags |= lmr->needs_sync ? IBD_SLOT_SYNC : 0;
	}
	slot->count = used;
	slot->flags = flags;
	slot->length = min_t(u64, length, U32_MAX);
	return DAT_SUCCESS;
}

#endif /* IBD_QUEUE_SLOT_H */
