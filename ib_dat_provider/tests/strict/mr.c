// SPDX-License-Identifier: GPL-2.0-only
/*
 * Memory regions, and the only code that touches a consumer's buffers.
 *
 * A key is an index and one byte that the consumer chooses. All of it must
 * match. Lookups run under the device lock, so no transfer uses a region once
 * its deregistration has passed through that lock.
 */
#include <linux/dma-direct.h>
#include <linux/highmem.h>

#include "strict.h"

#define STRICT_KEY_SHIFT	8
#define STRICT_MR_INDEXES	XA_LIMIT(1, U32_MAX >> STRICT_KEY_SHIFT)
#define STRICT_REMOTE_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

static struct ib_mr *strict_create_mr(struct ib_pd *pd, u32 max_pages, const char *verb)
{
	struct strict_dev *dev = to_strict(dev, pd->device);
	struct strict_mr *mr;
	u32 index;
	int err;

	err = strict_get_object(dev, STRICT_MR, verb);
	if (err)
		return ERR_PTR(err);
	mr = kzalloc(struct_size(mr, pages, max_pages), GFP_KERNEL);
	if (!mr)
		goto put_object;
	mr->ib.pd = pd;
	mr->max_pages = max_pages;
	if (xa_alloc_cyclic(&dev->mrs, &index, mr, STRICT_MR_INDEXES, &dev->next_mr,
			    GFP_KERNEL) < 0)
		goto free_mr;
	mr->key = index << STRICT_KEY_SHIFT;
	mr->ib.lkey = mr->key;
	mr->ib.rkey = mr->key;
	return &mr->ib;

free_mr:
	kfree(mr);
put_object:
	strict_put_object(dev, STRICT_MR);
	return ERR_PTR(-ENOMEM);
}

static struct ib_mr *strict_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	if (type != IB_MR_TYPE_MEM_REG || !max_pages || max_pages > STRICT_MAX_MR_PAGES)
		return ERR_PTR(-EINVAL);
	return strict_create_mr(pd, max_pages, "alloc_mr");
}

static struct ib_mr *strict_get_dma_mr(struct ib_pd *pd, int access)
{
	struct strict_mr *mr;
	struct ib_mr *ibmr;

	if (access & STRICT_REMOTE_ACCESS)
		return ERR_PTR(strict_violation(to_strict(dev, pd->device), "a global rkey"));
	ibmr = strict_create_mr(pd, 0, "get_dma_mr");
	if (IS_ERR(ibmr))
		return ibmr;
	mr = to_strict(mr, ibmr);
	mr->dma = true;
	mr->access = access;
	mr->length = U64_MAX;
	mr->valid = true;
	return ibmr;
}

/* The core offers kernel clients only devices that have this method. */
static struct ib_mr *strict_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					int access, COMPAT_REG_USER_MR_TAIL)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int strict_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct strict_dev *dev = to_strict(dev, ibmr->device);
	struct strict_mr *mr = to_strict(mr, ibmr);

	xa_erase(&dev->mrs, mr->key >> STRICT_KEY_SHIFT);
	spin_lock_irq(&dev->lock);
	mr->valid = false;
	spin_unlock_irq(&dev->lock);
	kfree(mr);
	strict_put_object(dev, STRICT_MR);
	return 0;
}

static int strict_set_page(struct ib_mr *ibmr, u64 addr)
{
	struct strict_mr *mr = to_strict(mr, ibmr);

	if (mr->nr_pages == mr->max_pages)
		return -ENOMEM;
	mr->pages[mr->nr_pages++] = addr;
	return 0;
}

static int strict_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
			    unsigned int *sg_offset)
{
	struct strict_dev *dev = to_strict(dev, ibmr->device);
	struct strict_mr *mr = to_strict(mr, ibmr);
	int mapped;

	if (strict_verb_fails(dev, "map_mr_sg"))
		return -ENOMEM;
	if (READ_ONCE(mr->valid))
		return strict_violation(dev, "MR mapped while it is valid");
	if (ibmr->page_size != PAGE_SIZE)
		return strict_violation(dev, "MR page size not offered");
	mr->nr_pages = 0;
	mapped = ib_sg_to_pages(ibmr, sg, nents, sg_offset, strict_set_page);
	mr->offset = offset_in_page(ibmr->iova);
	return mapped;
}

const struct ib_device_ops strict_mr_ops = {
	.alloc_mr = strict_alloc_mr,
	.dereg_mr = strict_dereg_mr,
	.get_dma_mr = strict_get_dma_mr,
	.map_mr_sg = strict_map_mr_sg,
	.reg_user_mr = strict_reg_user_mr,
};

static struct strict_mr *strict_find_mr(struct strict_qp *qp, u32 key)
{
	struct strict_dev *dev = to_strict(dev, qp->ib.device);
	struct strict_mr *mr = xa_load(&dev->mrs, key >> STRICT_KEY_SHIFT);

	lockdep_assert_held(&dev->lock);
	return mr && mr->ib.pd == qp->ib.pd ? mr : NULL;
}

/* Carries out a REG_MR. */
bool strict_mr_register(struct strict_qp *qp, const struct strict_wqe *wqe)
{
	struct strict_mr *mr = strict_find_mr(qp, wqe->key);
	const char *broken = NULL;

	if (!mr || mr->dma)
		return false;
	if (mr->valid)
		broken = "REG_MR of a valid MR";
	else if (offset_in_page(wqe->addr) != mr->offset)
		broken = "iova and memory differ in their offset in the page";
	else if ((u64)mr->offset + wqe->length > (u64)mr->nr_pages * PAGE_SIZE)
		broken = "MR longer than its page list";
	else if (wqe->access & IB_ACCESS_REMOTE_WRITE && !(wqe->access & IB_ACCESS_LOCAL_WRITE))
		broken = "remote write without local write";
	if (broken) {
		strict_violation(to_strict(dev, qp->ib.device), broken);
		return false;
	}
	mr->key = wqe->key;
	mr->access = wqe->access;
	mr->iova = wqe->addr;
	mr->length = wqe->length;
	WRITE_ONCE(mr->valid, true);
	return true;
}

/* The owner may invalidate an MR twice. A peer needs a key that it could use. */
bool strict_mr_invalidate(struct strict_qp *qp, u32 key, bool by_peer)
{
	struct strict_mr *mr = strict_find_mr(qp, key);

	if (!mr || mr->dma || (mr->valid && mr->key != key))
		return false;
	if (by_peer && !(mr->valid && mr->access & STRICT_REMOTE_ACCESS))
		return false;
	WRITE_ONCE(mr->valid, false);
	return true;
}

/* Appends a range to @buf if @key gives @qp that access to it. An empty range needs no key. */
bool strict_buffer_add(struct strict_buffer *buf, struct strict_qp *qp, u32 key, u64 addr,
		       u32 length, int access)
{
	const struct strict_mr *mr;

	if (!length)
		return true;
	mr = strict_find_mr(qp, key);
	if (!mr || !mr->valid || mr->key != key || (mr->access & access) != access)
		return false;
	if (addr < mr->iova || length > mr->length || addr - mr->iova > mr->length - length)
		return false;
	buf->segment[buf->nr_segments].mr = mr;
	buf->segment[buf->nr_segments].addr = addr;
	buf->segment[buf->nr_segments].length = length;
	buf->nr_segments++;
	return true;
}

/*
 * Maps the byte at @pos in @buf, and trims @length to what is contiguous with
 * it. There is no IOMMU in a test guest, so the bus sees physical memory.
 */
static u8 *strict_buffer_map(struct strict_dev *dev, struct strict_buffer *buf, u32 pos,
			     u32 *length)
{
	const struct strict_mr *mr;
	phys_addr_t phys;
	u64 addr;
	int i;

	if (buf->data)
		return buf->data + pos;
	for (i = 0; pos >= buf->segment[i].length; i++)
		pos -= buf->segment[i].length;
	mr = buf->segment[i].mr;
	addr = buf->segment[i].addr + pos;
	if (!mr->dma) {
		addr = addr - mr->iova + mr->offset;
		addr = mr->pages[addr >> PAGE_SHIFT] + offset_in_page(addr);
	}
	phys = dma_to_phys(dev->ib.dma_device, addr);
	if (!pfn_valid(PHYS_PFN(phys))) {
		strict_violation(dev, "not a DMA address");
		return NULL;
	}
	*length = min3(*length, buf->segment[i].length - pos,
		       (u32)(PAGE_SIZE - offset_in_page(phys)));
	return kmap_local_pfn(PHYS_PFN(phys)) + offset_in_page(phys);
}

static void strict_buffer_unmap(struct strict_buffer *buf, u8 *mapped)
{
	if (mapped && !buf->data)
		kunmap_local(mapped);
}

/* Both buffers hold at least @length bytes. */
bool strict_buffer_copy(struct strict_dev *dev, struct strict_buffer *to,
			struct strict_buffer *from, u32 length)
{
	u32 pos, step;

	for (pos = 0; pos < length; pos += step) {
		u8 *src, *dst;

		step = length - pos;
		src = strict_buffer_map(dev, from, pos, &step);
		dst = strict_buffer_map(dev, to, pos, &step);
		if (src && dst)
			memmove(dst, src, step);
		strict_buffer_unmap(to, dst);
		strict_buffer_unmap(from, src);
		if (!src || !dst)
			return false;
	}
	return true;
}
