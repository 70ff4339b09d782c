// SPDX-License-Identifier: GPL-2.0-only
/*
 * Cutting a slot's memory into the pieces that one work request can name. The QP's cursor
 * keeps the place, since the next piece may have to wait for a completion. All of this runs
 * under the EP's lock.
 */
#include "queue/cursor.h"

/* The rest of the segment under the cursor. */
static struct ib_sge ibd_cursor_peek(struct ibd_qp *qp, struct ibd_slot *slot)
{
	struct ibd_cursor *cursor = &qp->sender.cursor;
	struct ib_sge sge;

	if (slot->flags & IBD_SLOT_SG)
		sge = (struct ib_sge){
			.addr = sg_dma_address(cursor->sg),
			.length = sg_dma_len(cursor->sg),
			.lkey = qp->pz->dma_lkey,
		};
	else
		sge = slot->sge[cursor->index];
	sge.addr += cursor->offset;
	sge.length = min(sge.length - cursor->offset, slot->length - cursor->total);
	return sge;
}

static void ibd_cursor_skip(struct ibd_cursor *cursor, struct ibd_slot *slot, u32 length)
{
	bool list = slot->flags & IBD_SLOT_SG;

	cursor->total += length;
	cursor->offset += length;
	if (cursor->offset < (list ? sg_dma_len(cursor->sg) : slot->sge[cursor->index].length))
		return;
	cursor->offset = 0;
	cursor->index++;
	if (list)
		cursor->sg = sg_next(cursor->sg);
}

struct ib_sge ibd_cursor_take_segment(struct ibd_qp *qp, struct ibd_slot *slot)
{
	struct ib_sge sge = ibd_cursor_peek(qp, slot);

	ibd_cursor_skip(&qp->sender.cursor, slot, sge.length);
	return sge;
}

static int ibd_cursor_take_from_lmr(struct ibd_qp *qp, struct ibd_slot *slot,
				    struct scatterlist *sg, u32 pages)
{
	struct ibd_cursor *cursor = &qp->sender.cursor;
	struct ibd_lmr *lmr = ibd_slot_lmrs(slot)[cursor->index];
	struct ib_sge sge = ibd_cursor_peek(qp, slot);
	u32 length = min_t(u32, sge.length, pages * PAGE_SIZE - offset_in_page(sge.addr));

	ibd_cursor_skip(cursor, slot, length);
	return ibd_map_slice(lmr->map, lmr->offset + sge.addr - lmr->local, length, sg);
}

static int ibd_cursor_take_from_list(struct ibd_qp *qp, struct ibd_slot *slot,
				     struct scatterlist *sg, u32 pages)
{
	struct ibd_cursor *cursor = &qp->sender.cursor;
	struct ib_sge sge;
	int count = 0;

	do {
		sge = ibd_cursor_peek(qp, slot);
		if (count && offset_in_page(sge.addr))
			break;
		sge.length = min_t(u32, sge.length, pages * PAGE_SIZE - offset_in_page(sge.addr));
		sg_dma_address(&sg[count]) = sge.addr;
		sg_dma_len(&sg[count++]) = sge.length;
		pages -= ibd_pages_spanned(sge.addr, sge.length);
		ibd_cursor_skip(cursor, slot, sge.length);
	} while (pages && cursor->total < slot->length && !offset_in_page(sge.addr + sge.length));
	return count;
}

/* Describes in @sg as much as one MR of so many @pages holds. Returns the entries. */
int ibd_cursor_take_pages(struct ibd_qp *qp, struct ibd_slot *slot, struct scatterlist *sg,
			  u32 pages)
{
	return slot->flags & IBD_SLOT_SG ? ibd_cursor_take_from_list(qp, slot, sg, pages) :
					   ibd_cursor_take_from_lmr(qp, slot, sg, pages);
}
