// SPDX-License-Identifier: GPL-2.0-only
/*
 * Remote memory regions. The kernel has no memory windows, so an RMR is two
 * fast-registration MRs, used in turn: a bind invalidates one and registers the
 * other, on the EP's own send queue. A valid MR is never remapped, since the
 * soft devices would let the old key reach the new pages.
 *
 * One bind is unfinished at a time. If it fails, the state of both MRs is
 * unknown: the teardown deregisters them, and the IA's work makes new ones.
 */
#include <linux/sched/mm.h>

#include "ep.h"

#define IBD_RMR_PAGES	256
#define IBD_KEY_INDEX(key)	((key) >> 8)

#define ibd_for_each_window(window, rmr) \
	for (window = (rmr)->windows; window < (rmr)->windows + 2; window++)

static enum dma_data_direction ibd_window_direction(const struct ibd_window *window)
{
	if (!(window->access & IB_ACCESS_LOCAL_WRITE))
		return DMA_TO_DEVICE;
	return window->access & (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC) ?
	       DMA_BIDIRECTIONAL : DMA_FROM_DEVICE;
}

static void ibd_rmr_set_latest(struct ibd_rmr *rmr, struct ibd_window *window)
{
	rmr->latest = window;
	rmr->param.lmr_triplet = (struct dat_lmr_triplet){};
	rmr->param.mem_priv = 0;
	rmr->param.rmr_context = 0;
}

/* Gives the memory back, once the key no longer works. */
static void ibd_window_close(struct ibd_window *window)
{
	struct ibd_rmr *rmr = window->rmr;

	lockdep_assert_held(&rmr->lock);

	if (!window->open)
		return;
	if (window->lmr)
		ibd_lmr_unpin(window->lmr);
	else
		ib_dma_unmap_sg(ibd_ia(&rmr->obj)->device, window->sgl, window->nents,
				ibd_window_direction(window));
	window->open = false;
	if (rmr->latest == window)
		ibd_rmr_set_latest(rmr, NULL);
}

static u32 ibd_window_open_lmr(struct ibd_window *window, struct ibd_lmr *lmr,
			       struct dat_rmr_triplet *remote)
{
	struct scatterlist *sg = window->rmr->scratch;
	int nents, err;

	if (!ibd_lmr_pin(lmr))
		return DAT_FAILURE(PRIVILEGES_VIOLATION);
	window->lmr = lmr;
	window->open = true;

	nents = ibd_map_slice(lmr->map, lmr->offset + remote->target_address - lmr->address,
			      remote->segment_length, sg);
	err = ibd_mr_map(window->mr, sg, nents, remote->segment_length,
			 remote->target_address);
	return !err ? DAT_SUCCESS : err == -EINVAL ? DAT_BAD_ARG(2) : DAT_OUT_OF(MEMORY_REGION);
}

static u32 ibd_window_open_list(struct ibd_window *window, struct dat_bind *bind)
{
	struct dat_rmr_triplet *remote = &bind->remote;
	int mapped;

	mapped = ib_dma_map_sg(window->mr->device, bind->sgl, bind->nents,
			       ibd_window_direction(window));
	if (!mapped)
		return DAT_OUT_OF(MEMORY);
	window->lmr = NULL;
	window->sgl = bind->sgl;
	window->nents = bind->nents;
	window->open = true;

	remote->target_address = offset_in_page(sg_dma_address(bind->sgl));
	if (ibd_mr_map(window->mr, bind->sgl, mapped, remote->segment_length,
		       remote->target_address))
		return DAT_OUT_OF(MEMORY_REGION);
	return DAT_SUCCESS;
}

static u32 ibd_bind_check_segment(struct ibd_rmr *rmr, struct dat_bind *bind,
				  struct ibd_lmr **found)
{
	struct ibd_lmr *lmr = ibd_lmr_find(rmr->obj.dat.parent, bind->segment->lmr_context);
	u32 remote = bind->privileges & IBD_PRIV_REMOTE;
	u32 needed = 0;

	if (!lmr)
		return DAT_FAILURE(PRIVILEGES_VIOLATION);
	if (lmr->pz != rmr->pz)
		return DAT_FAILURE(PROTECTION_VIOLATION);
	if (remote & DAT_MEM_PRIV_REMOTE_READ_FLAG)
		needed |= DAT_MEM_PRIV_LOCAL_READ_FLAG;
	if (remote & ~DAT_MEM_PRIV_REMOTE_READ_FLAG)
		needed |= DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
	if (needed & ~lmr->privileges || (remote && lmr->param.mem_type == DAT_MEM_TYPE_BYPASS))
		return DAT_FAILURE(PRIVILEGES_VIOLATION);
	if (!ibd_lmr_covers(lmr, bind->segment))
		return DAT_BAD_ARG(2);

	bind->remote.target_address = bind->segment->virtual_address;
	bind->remote.segment_length = bind->segment->segment_length;
	*found = lmr;
	return DAT_SUCCESS;
}

static u32 ibd_bind_check_list(struct dat_bind *bind)
{
	struct scatterlist *sg;
	u64 length = 0;
	u32 end = 0;
	int i;

	for_each_sg(bind->sgl, sg, bind->nents, i) {
		if (!sg || !sg->length || (i && offset_in_page(end | sg->offset)))
			return DAT_BAD_ARG(2);
		end = sg->offset + sg->length;
		length += sg->length;
	}
	bind->remote.target_address = offset_in_page(bind->sgl->offset);
	bind->remote.segment_length = length;
	return DAT_SUCCESS;
}

static u32 ibd_bind_check(struct ibd_rmr *rmr, struct dat_bind *bind, struct ibd_lmr **lmr)
{
	struct dat_rmr_triplet *remote = &bind->remote;
	u32 ret;

	if (!bind->segment && !bind->sgl)
		return DAT_SUCCESS;
	if (bind->privileges & DAT_IB_MEM_PRIV_REMOTE_ATOMIC &&
	    !(ibd_ia(&rmr->obj)->limits.extensions & DAT_EXT_ATOMIC))
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	ret = bind->sgl ? ibd_bind_check_list(bind) : ibd_bind_check_segment(rmr, bind, lmr);
	if (!ret && ibd_pages_spanned(remote->target_address, remote->segment_length) >
		    rmr->max_pages)
		return DAT_FAILURE(LENGTH_ERROR);
	return ret;
}

static u32 ibd_rmr_switch(struct ibd_rmr *rmr, struct dat_bind *bind, struct ibd_lmr *lmr,
			  struct ibd_slot *slot)
{
	struct ibd_window *closing = rmr->latest, *opening = NULL;
	u32 ret;

	if (rmr->ep || rmr->frozen)
		return DAT_OUT_OF(MEMORY_REGION);

	if (lmr || bind->sgl) {
		opening = &rmr->windows[closing == rmr->windows];
		if (!opening->mr) {
			ibd_ia_add_chore(ibd_ia(&rmr->obj), IBD_CHORE_RMRS);
			return DAT_OUT_OF(MEMORY_REGION);
		}
		opening->access = ibd_access_flags(bind->privileges & IBD_PRIV_REMOTE);
		ret = lmr ? ibd_window_open_lmr(opening, lmr, &bind->remote) :
			    ibd_window_open_list(opening, bind);
		if (ret) {
			ibd_window_close(opening);
			return ret;
		}
		bind->remote.rmr_context = opening->mr->rkey;
	}

	ibd_rmr_set_latest(rmr, opening);
	if (opening) {
		if (lmr)
			rmr->param.lmr_triplet = *bind->segment;
		rmr->param.mem_priv = bind->privileges;
		rmr->param.rmr_context = opening->mr->rkey;
	}
	if (closing) {
		slot->opcode = IB_WR_LOCAL_INV;
		slot->word = closing->mr->rkey;
	}
	if (opening || closing) {
		WRITE_ONCE(rmr->ep, slot->queue->ep);
		slot->flags |= IBD_SLOT_BIND;
	}
	slot->bind.opening = opening;
	return DAT_SUCCESS;
}

/*
 * Checks a bind and describes it in @slot, under the EP's lock. Unless the
 * connection is @live, the slot is going to be flushed and the RMR is left be.
 */
u32 ibd_rmr_begin_bind(struct ibd_rmr *rmr, struct dat_bind *bind,
		       struct ibd_slot *slot, bool live)
{
	struct ibd_lmr *lmr = NULL;
	u32 ret;

	slot->bind.handle = ibd_handle(&rmr->obj);
	slot->bind.rmr = rmr;
	slot->opcode = IB_WR_REG_MR;

	spin_lock(&rmr->lock);
	ret = ibd_check_alive(&rmr->obj) ?: ibd_bind_check(rmr, bind, &lmr);
	if (!ret && live)
		ret = ibd_rmr_switch(rmr, bind, lmr, slot);
	spin_unlock(&rmr->lock);
	return ret;
}

/* Under the EVD's lock. After a failure, the RMR has been shut down. */
void ibd_rmr_end_bind(struct ibd_rmr *rmr, bool succeeded)
{
	struct ibd_window *window;

	spin_lock(&rmr->lock);
	ibd_for_each_window(window, rmr)
		if (window != rmr->latest)
			ibd_window_close(window);
	if (!succeeded)
		ibd_ia_add_chore(ibd_ia(&rmr->obj), IBD_CHORE_RMRS);
	WRITE_ONCE(rmr->ep, NULL);
	spin_unlock(&rmr->lock);
}

/* A peer has invalidated @key. Returns false if it had no right to. */
bool ibd_rmr_invalidated(struct ibd_pz *pz, u32 key)
{
	struct ibd_window *window;
	bool known = false;

	rcu_read_lock();
	window = xa_load(&ibd_ia(&pz->obj)->windows, IBD_KEY_INDEX(key));
	if (window) {
		spin_lock(&window->rmr->lock);
		known = window->open && window->mr && window->mr->rkey == key;
		if (known)
			ibd_window_close(window);
		known &= window->rmr->pz == pz;
		spin_unlock(&window->rmr->lock);
	}
	rcu_read_unlock();
	return known;
}

static void ibd_window_drop_mr(struct ibd_ia *ia, struct ibd_window *window)
{
	struct ibd_rmr *rmr = window->rmr;
	struct ib_mr *mr;

	spin_lock_bh(&rmr->lock);
	mr = window->mr;
	window->mr = NULL;
	spin_unlock_bh(&rmr->lock);
	if (!mr)
		return;
	xa_cmpxchg(&ia->windows, IBD_KEY_INDEX(mr->rkey), window, NULL, 0);
	ib_dereg_mr(mr);

	spin_lock_bh(&rmr->lock);
	ibd_window_close(window);
	spin_unlock_bh(&rmr->lock);
}

/* Under ia->mutex. Gives an MR to each window that lacks one. */
static bool ibd_rmr_repair(struct ibd_ia *ia, struct ibd_rmr *rmr)
{
	struct ibd_window *window;
	struct ib_mr *mr;

	ibd_for_each_window(window, rmr) {
		if (READ_ONCE(window->mr))
			continue;
		mr = ibd_mr_alloc(rmr->pz, rmr->max_pages);
		if (IS_ERR(mr))
			return false;
		if (xa_err(xa_store(&ia->windows, IBD_KEY_INDEX(mr->rkey), window, GFP_KERNEL))) {
			ib_dereg_mr(mr);
			return false;
		}
		spin_lock_bh(&rmr->lock);
		window->mr = mr;
		spin_unlock_bh(&rmr->lock);
	}
	return true;
}

/* If one fails, the next bind that misses its MR asks again. */
void ibd_rmrs_repair(struct ibd_ia *ia)
{
	unsigned int noio = memalloc_noio_save();
	struct ibd_rmr *rmr;

	ibd_for_each(rmr, ia, RMR)
		ibd_rmr_repair(ia, rmr);
	memalloc_noio_restore(noio);
}

/* Under ia->mutex, or by the teardown of the EP that has its unfinished bind. */
void ibd_rmr_shut_down(struct ibd_rmr *rmr)
{
	struct ibd_window *window;

	ibd_for_each_window(window, rmr)
		ibd_window_drop_mr(ibd_ia(&rmr->obj), window);
}

u32 ibd_rmr_create(struct dat_object *obj, int max_pages, struct dat_rmr **handle)
{
	struct ibd_pz *pz = ibd_of(pz, obj);
	struct ibd_ia *ia = ibd_ia(&pz->obj);
	struct ibd_window *window;
	struct ibd_rmr *rmr;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &pz->obj);
	if (ret)
		return ret;
	if (max_pages > ia->limits.pages)
		return DAT_BAD_ARG(2);

	rmr = kzalloc(sizeof(*rmr), GFP_KERNEL);
	if (!rmr)
		return DAT_OUT_OF(MEMORY);
	spin_lock_init(&rmr->lock);
	rmr->pz = pz;
	rmr->max_pages = max_pages ?: min(IBD_RMR_PAGES, ia->limits.pages);
	rmr->param.ia_handle = ibd_handle(&ia->obj);
	rmr->param.pz_handle = obj->handle;
	ibd_for_each_window(window, rmr)
		window->rmr = rmr;

	rmr->scratch = kvmalloc_array(rmr->max_pages, sizeof(*rmr->scratch), GFP_KERNEL);
	if (!rmr->scratch) {
		ret = DAT_OUT_OF(MEMORY);
		goto free_rmr;
	}
	sg_init_table(rmr->scratch, rmr->max_pages);
	ret = ibd_rmr_repair(ia, rmr) ? ibd_object_add(ia, &rmr->obj, DAT_HANDLE_TYPE_RMR) :
					DAT_OUT_OF(MEMORY_REGION);
	if (ret)
		goto drop_mrs;
	pz->users++;
	*handle = ibd_handle(&rmr->obj);
	return DAT_SUCCESS;

drop_mrs:
	ibd_for_each_window(window, rmr)
		ibd_window_drop_mr(ia, window);
	kvfree(rmr->scratch);
free_rmr:
	kfree_rcu(rmr, obj.rcu);
	return ret;
}

u32 ibd_rmr_query(struct dat_object *obj, struct dat_rmr_param *param)
{
	struct ibd_rmr *rmr = ibd_of(rmr, obj);

	spin_lock_bh(&rmr->lock);
	*param = rmr->param;
	spin_unlock_bh(&rmr->lock);
	return DAT_SUCCESS;
}

/* Stops new binds by setting @flag, and waits for the unfinished one. */
static void ibd_rmr_stop_binds(struct ibd_rmr *rmr, bool *flag)
{
	struct ibd_ep *ep;

	spin_lock_bh(&rmr->lock);
	*flag = true;
	ep = rmr->ep;
	spin_unlock_bh(&rmr->lock);
	if (ep)
		ibd_settle_rmr(rmr, ep);
}

u32 ibd_rmr_revoke(struct dat_object *obj)
{
	struct ibd_rmr *rmr = ibd_of(rmr, obj);
	struct ibd_ia *ia = ibd_ia(&rmr->obj);
	struct ibd_window *window;
	unsigned int noio;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_alive(&rmr->obj);
	if (ret)
		return ret;

	noio = memalloc_noio_save();
	ibd_rmr_stop_binds(rmr, &rmr->frozen);
	ibd_for_each_window(window, rmr)
		if (READ_ONCE(window->open))
			ibd_window_drop_mr(ia, window);
	if (!READ_ONCE(ia->gone))
		ibd_rmr_repair(ia, rmr);
	memalloc_noio_restore(noio);

	spin_lock_bh(&rmr->lock);
	rmr->frozen = false;
	spin_unlock_bh(&rmr->lock);
	return DAT_SUCCESS;
}

void ibd_rmr_destroy(struct ibd_rmr *rmr)
{
	ibd_rmr_stop_binds(rmr, &rmr->obj.dead);
	ibd_rmr_shut_down(rmr);
	kvfree(rmr->scratch);
	rmr->pz->users--;
	ibd_object_remove(&rmr->obj);
}

u32 ibd_rmr_free(struct dat_object *obj)
{
	struct ibd_rmr *rmr = ibd_of(rmr, obj);
	u32 ret;

	guard(mutex)(&ibd_ia(&rmr->obj)->mutex);
	ret = ibd_check_alive(&rmr->obj);
	if (!ret)
		ibd_rmr_destroy(rmr);
	return ret;
}
