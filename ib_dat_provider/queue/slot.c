// SPDX-License-Identifier: GPL-2.0-only
/* What is done to the segments of a slot, whether that is in an EP's ring or in an SRQ. */
#include "queue/slot.h"

u32 ibd_slot_gather_recv(struct ibd_slot *slot, const struct ibd_pz *pz, int count,
			 const struct dat_lmr_triplet *iov)
{
	return ibd_slot_gather(slot, pz, count, iov, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
}

/* Syncs only the bytes of the transfer. The LMRs stay in place while the slot is unfinished. */
void ibd_slot_sync(struct ibd_slot *slot, bool for_cpu)
{
	u32 left = slot->length;
	int i;

	for (i = 0; i < slot->count && left; i++) {
		struct ibd_lmr *lmr = ibd_slot_lmrs(slot)[i];
		u32 length = min(slot->sge[i].length, left);

		if (lmr->needs_sync)
			ibd_map_sync(lmr->map, lmr->offset + slot->sge[i].addr - lmr->local,
				     length, for_cpu);
		left -= length;
	}
}
