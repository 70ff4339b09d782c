// SPDX-License-Identifier: GPL-2.0-only
/*
 * Memory regions, and the only code that touches a consumer's buffers.
 *
 * A key is an index and one byte that the consumer chooses. All of it must
 * match. Lookups run under strict_lock, so no transfer uses a region once
 * its deregistration has passed through that lock.
 */
#include <linux/highmem.h>

#include "strict.h"

#define STRICT_KEY_SHIFT	8
#define STRICT_MR_INDEXES	XA_LIMIT(1, U32_MAX >> STRICT_KEY_SHIFT)
#define STRICT_REMOTE_CHANGE	(IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)
#define STRICT_REMOTE_ACCESS	(IB_ACCESS_REMOTE_READ | STRICT_REMOTE_CHANGE)

static struct ib_mr *strict_create_mr(struct ib_pd *pd, u32 max_pages, const char *verb)
{
	struct strict_dev *dev = to_strict(dev, pd->device);
	struct strict_mr *mr;
	u32 index;
	int err;

	err = strict_get_object(dev, STRICT_MR, verb);
	if (err)
		return ERR_PTR(err);
	mr = kvzalloc(struct_size(mr, pages, max_pages), GFP_KERNEL);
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
	kvfree(mr);
put_object:
	strict_put_object(dev, STRICT_MR);
	return ERR_PTR(-ENOMEM);
}

static struct ib_mr *strict_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	if (type != IB_MR_TYPE_MEM_REG || !max_pages ||
	    max_pages > pd->device->attrs.max_fast_reg_page_list_len)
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

	/* A transfer looks its keys up more than once, so this is cleared first, under the lock. */
	spin_lock_irq(&strict_lock);
	mr->valid = false;
	spin_unlock_irq(&strict_lock);
	xa_erase(&dev->mrs, mr->key >> STRICT_KEY_SHIFT);
	/* This waits for whoever has found it since, only to see that it is not valid. */
	spin_lock_irq(&strict_lock);
	spin_unlock_irq(&strict_lock);
	kvfree(mr);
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

	if (strict_has(dev, MAP_SLEEPS) && in_interrupt())
		return strict_violation(dev, "MR mapped where this driver cannot sleep");
	if (strict_verb_fails(dev, "map_mr_sg"))
		return strict_has(dev, MAP_SLEEPS) ? 0 : -ENOMEM;
	if (READ_ONCE(mr->valid))
		return strict_violation(dev, "MR mapped while it is valid");
	if (!(ibmr->page_size & dev->model->page_sizes))
		return strict_violation(dev, "MR page size not offered");
	mr->nr_pages = 0;
	mapped = ib_sg_to_pages(ibmr, sg, nents, sg_offset, strict_set_page);
	if (dev->model->sound_mr_pages && mr->nr_pages > dev->model->sound_mr_pages)
		return strict_violation(dev, "MR with more pages than this driver fills rightly");
	mr->page_size = ibmr->page_size;
	mr->mapped_iova = ibmr->iova;
	return mapped;
}

const struct ib_device_ops strict_mr_ops = {
	.alloc_mr = strict_alloc_mr,
	.dereg_mr = strict_dereg_mr,
	.get_dma_mr = strict_get_dma_mr,
	.map_mr_sg = strict_map_mr_sg,
	.reg_user_mr = strict_reg_user_mr,
};

static u32 strict_mr_offset(const struct strict_mr *mr, u64 iova)
{
	return iova & (mr->page_size - 1);
}

static struct strict_mr *strict_find_mr(struct strict_qp *qp, u32 key)
{
	struct strict_dev *dev = to_strict(dev, qp->ib.device);
	struct strict_mr *mr = xa_load(&dev->mrs, key >> STRICT_KEY_SHIFT);

	lockdep_assert_held(&strict_lock);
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
	else if (strict_mr_offset(mr, wqe->addr ^ mr->mapped_iova))
		broken = "iova and memory differ in their offset in the page";
	else if ((u64)strict_mr_offset(mr, wqe->addr) + wqe->length >
		 (u64)mr->nr_pages * mr->page_size)
		broken = "MR longer than its page list";
	else if (wqe->reg.access & STRICT_REMOTE_CHANGE &&
		 !(wqe->reg.access & IB_ACCESS_LOCAL_WRITE))
		broken = "remote write without local write";
	if (broken) {
		strict_violation(to_strict(dev, qp->ib.device), broken);
		return false;
	}
	mr->key = wqe->key;
	mr->access = wqe->reg.access;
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

/* Where a segment starts in its MR. Returns the MR, or NULL if the key is not valid. */
static const struct strict_mr *strict_resolve(const struct strict_buffer *buf,
					      const struct ib_sge *sge, u64 *offset)
{
	static const struct strict_mr all = { .dma = true, .access = ~0, .length = U64_MAX };
	const struct strict_mr *mr = strict_find_mr(buf->qp, sge->lkey);
	struct strict_dev *dev = strict_dev_of(buf->qp);

	if (buf->remote && !sge->lkey && strict_has(dev, RKEY_0_IS_ALL_MEMORY))
		mr = &all;
	else if (!mr || !mr->valid || mr->key != sge->lkey)
		return NULL;
	*offset = sge->addr - (!buf->remote && strict_has(dev, LKEY_KEEPS_IOVA) ? mr->mapped_iova :
										  mr->iova);
	return mr;
}

/* Do the keys give the buffer's QP that access to its segments? An empty one needs no key. */
bool strict_buffer_check(const struct strict_buffer *buf, int num_sge, int access)
{
	for (const struct ib_sge *sge = buf->sge; sge < buf->sge + num_sge; sge++) {
		const struct strict_mr *mr;
		u64 offset;

		if (!sge->length)
			continue;
		mr = strict_resolve(buf, sge, &offset);
		if (!mr || (mr->access & access) != access || sge->length > mr->length ||
		    offset > mr->length - sge->length)
			return false;
	}
	return true;
}

/* Makes @buf the local memory of a work request, if @qp has that access to it. */
bool strict_buffer_of(struct strict_buffer *buf, struct strict_qp *qp, struct strict_wqe *wqe,
		      int access)
{
	*buf = (struct strict_buffer) { .qp = qp, .sge = wqe->sge };
	if (wqe->flags & IB_SEND_INLINE)
		buf->data = (u8 *)wqe->sge;
	return buf->data || strict_buffer_check(buf, wqe->num_sge, access);
}

/* Maps the byte at @pos in @buf, and trims @length to what is contiguous with it. */
static u8 *strict_buffer_map(const struct strict_buffer *buf, u32 pos, u32 *length)
{
	const struct ib_sge *sge = buf->sge;
	const struct strict_mr *mr;
	u64 addr;

	if (buf->data)
		return buf->data + pos;
	for (; pos >= sge->length; sge++)
		pos -= sge->length;
	mr = strict_resolve(buf, sge, &addr);
	addr += pos;
	*length = min(*length, sge->length - pos);
	if (!mr->dma) {
		addr += strict_mr_offset(mr, mr->iova);
		*length = min(*length, mr->page_size - strict_mr_offset(mr, addr));
		addr = mr->pages[addr >> ilog2(mr->page_size)] + strict_mr_offset(mr, addr);
	}
	*length = min_t(u32, *length, PAGE_SIZE - offset_in_page(addr));
	return strict_bus_map(strict_dev_of(buf->qp), addr);
}

static void strict_buffer_unmap(const struct strict_buffer *buf, u8 *mapped)
{
	if (mapped && !buf->data)
		kunmap_local(mapped);
}

/* Copies to @to from its byte @skip on. Both buffers have been checked, and are long enough. */
bool strict_buffer_copy(const struct strict_buffer *to, u32 skip, const struct strict_buffer *from,
			u32 length)
{
	u32 pos, step;

	for (pos = 0; pos < length; pos += step) {
		u8 *src, *dst;

		step = length - pos;
		src = strict_buffer_map(from, pos, &step);
		dst = strict_buffer_map(to, skip + pos, &step);
		if (src && dst)
			memmove(dst, src, step);
		strict_buffer_unmap(to, dst);
		strict_buffer_unmap(from, src);
		if (!src || !dst)
			return false;
	}
	return true;
}
