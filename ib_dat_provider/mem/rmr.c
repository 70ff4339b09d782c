// SPDX-License-Identifier: GPL-2.0-only
/*
 * Remote memory regions. The kernel has no memory windows, so an RMR is two
 * fast-registration MRs, used in turn: a bind invalidates one and registers the
 * other, on the EP's own send queue. A valid MR is never remapped, since the
 * soft devices would let the old key reach the new pages.
 *
 * One bind is unfinished at a time. If it fails, the state of both MRs is
 * unknown: the teardown deregisters them, and deferred work makes new ones.
 */
#include "mem/rmr.h"

#define IBD_RMR_PAGES	256
#define IBD_KEY_INDEX(key)	((key) >> 8)

#define ibd_for_each_rmr_mr(mr, rmr) \
	for (mr = (rmr)->mrs; mr < (rmr)->mrs + 2; mr++)

static enum dma_data_direction ibd_rmr_mr_direction(const struct ibd_rmr_mr *mr)
{
	if (!(mr->access & IB_ACCESS_LOCAL_WRITE))
		return DMA_TO_DEVICE;
	return mr->access & (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC) ?
	       DMA_BIDIRECTIONAL : DMA_FROM_DEVICE;
}

static void ibd_rmr_set_latest(struct ibd_rmr *rmr, struct ibd_rmr_mr *mr)
{
	rmr->latest = mr;
	rmr->param.lmr_triplet = (struct dat_lmr_triplet){};
	rmr->param.mem_priv = 0;
	rmr->param.rmr_context = 0;
}

/* Gives the memory back, once the key no longer works. */
static void ibd_rmr_mr_close(struct ibd_rmr_mr *mr)
{
	struct ibd_rmr *rmr = mr->rmr;

	lockdep_assert_held(&rmr->lock);

	if (!mr->open)
		return;
	if (mr->lmr)
		ibd_lmr_unpin(mr->lmr);
	else
		ib_dma_unmap_sg(ibd_ia(&rmr->obj)->device, mr->sgl, mr->nents,
				ibd_rmr_mr_direction(mr));
	mr->open = false;
	if (rmr->latest == mr)
		ibd_rmr_set_latest(rmr, NULL);
}

static u32 ibd_rmr_mr_open_lmr(struct ibd_rmr_mr *mr, struct ibd_lmr *lmr,
			       struct dat_rmr_triplet *remote)
{
	struct scatterlist *sg = mr->rmr->scratch;
	int nents, err;

	if (!ibd_lmr_pin(lmr))
		return DAT_FAILURE(PRIVILEGES_VIOLATION);
	mr->lmr = lmr;
	mr->open = true;

	nents = ibd_map_slice(lmr->map, lmr->offset + remote->target_address - lmr->address,
			      remote->segment_length, sg);
	err = ibd_mr_map(ibd_ia(&mr->rmr->obj), mr->hw, sg, nents, remote->segment_length,
			 remote->target_address);
	return !err ? DAT_SUCCESS : err == -EINVAL ? DAT_BAD_ARG(2) : DAT_OUT_OF(MEMORY_REGION);
}

static u32 ibd_rmr_mr_open_list(struct ibd_rmr_mr *mr, struct dat_bind *bind)
{
	struct dat_rmr_triplet *remote = &bind->remote;
	int mapped;

	mapped = ib_dma_map_sg(mr->hw->device, bind->sgl, bind->nents,
			       ibd_rmr_mr_direction(mr));
	if (!mapped)
		return DAT_OUT_OF(MEMORY);
	mr->lmr = NULL;
	mr->sgl = bind->sgl;
	mr->nents = bind->nents;
	mr->open = true;

	remote->target_address = offset_in_page(sg_dma_address(bind->sgl));
	if (ibd_mr_map(ibd_ia(&mr->rmr->obj), mr->hw, bind->sgl, mapped, remote->segment_length,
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

/* Points the idle MR at the new memory, and notes in @bind what the send queue must do. */
static u32 ibd_rmr_switch(struct ibd_rmr *rmr, struct dat_bind *request, struct ibd_lmr *lmr,
			  struct ibd_bind *bind, const void *binder)
{
	struct ibd_rmr_mr *closing = rmr->latest, *opening = NULL;
	u32 ret;

	if (rmr->binder || rmr->revokes)
		return DAT_OUT_OF(RMR_BUSY);

	if (lmr || request->sgl) {
		opening = &rmr->mrs[closing == rmr->mrs];
		if (!opening->hw) {
			ibd_defer(ibd_ia(&rmr->obj), &rmr->replace_mrs, 0);
			return DAT_OUT_OF(RMR_BUSY);
		}
		opening->access = ibd_access_flags(request->privileges & IBD_PRIV_REMOTE);
		ret = lmr ? ibd_rmr_mr_open_lmr(opening, lmr, &request->remote) :
			    ibd_rmr_mr_open_list(opening, request);
		if (ret) {
			ibd_rmr_mr_close(opening);
			return ret;
		}
		request->remote.rmr_context = opening->hw->rkey;
	}

	ibd_rmr_set_latest(rmr, opening);
	if (opening) {
		if (lmr)
			rmr->param.lmr_triplet = *request->segment;
		rmr->param.mem_priv = request->privileges;
		rmr->param.rmr_context = opening->hw->rkey;
	}
	if (closing) {
		bind->closes = true;
		bind->closing_key = closing->hw->rkey;
	}
	if (opening || closing) {
		WRITE_ONCE(rmr->binder, binder);
		bind->rmr = rmr;
	}
	bind->opening = opening;
	return DAT_SUCCESS;
}

/*
 * Checks @request and describes it in @bind, under the EP's lock. @binder is NULL if the
 * connection has ended. The bind is then only going to be flushed, and the RMR is left be.
 */
u32 ibd_rmr_begin_bind(struct ibd_rmr *rmr, struct dat_bind *request, struct ibd_bind *bind,
		       const void *binder)
{
	struct ibd_lmr *lmr = NULL;
	u32 ret;

	*bind = (struct ibd_bind){ .handle = ibd_handle(&rmr->obj) };
	spin_lock(&rmr->lock);
	ret = ibd_check_alive(&rmr->obj) ?: ibd_bind_check(rmr, request, &lmr);
	if (!ret && binder)
		ret = ibd_rmr_switch(rmr, request, lmr, bind, binder);
	spin_unlock(&rmr->lock);
	return ret;
}

/* The bind has finished, under its EVD's lock. If it failed, the RMR has been shut down. */
void ibd_rmr_end_bind(struct ibd_rmr *rmr, bool succeeded)
{
	struct ibd_rmr_mr *mr;

	spin_lock(&rmr->lock);
	ibd_for_each_rmr_mr(mr, rmr)
		if (mr != rmr->latest)
			ibd_rmr_mr_close(mr);
	if (!succeeded)
		ibd_defer(ibd_ia(&rmr->obj), &rmr->replace_mrs, 0);
	WRITE_ONCE(rmr->binder, NULL);
	spin_unlock(&rmr->lock);
}

/* A peer has invalidated @key. Returns false if it had no right to. */
bool ibd_rmr_invalidated(struct ibd_pz *pz, u32 key)
{
	struct ibd_rmr_mr *mr;
	bool known = false;

	rcu_read_lock();
	mr = xa_load(&ibd_ia(&pz->obj)->rmr_mrs, IBD_KEY_INDEX(key));
	if (mr) {
		spin_lock(&mr->rmr->lock);
		known = mr->open && mr->hw && mr->hw->rkey == key;
		if (known)
			ibd_rmr_mr_close(mr);
		known &= mr->rmr->pz == pz;
		spin_unlock(&mr->rmr->lock);
	}
	rcu_read_unlock();
	return known;
}

static void ibd_rmr_mr_deregister(struct ibd_ia *ia, struct ibd_rmr_mr *mr)
{
	struct ibd_rmr *rmr = mr->rmr;
	struct ib_mr *hw;

	spin_lock_bh(&rmr->lock);
	hw = mr->hw;
	mr->hw = NULL;
	spin_unlock_bh(&rmr->lock);
	if (!hw)
		return;
	xa_cmpxchg(&ia->rmr_mrs, IBD_KEY_INDEX(hw->rkey), mr, NULL, 0);
	ib_dereg_mr(hw);

	spin_lock_bh(&rmr->lock);
	ibd_rmr_mr_close(mr);
	spin_unlock_bh(&rmr->lock);
}

/* Allocates the MRs that the RMR lacks. The caller has ia->mutex, or the RMR no handle. */
static bool ibd_rmr_alloc_mrs(struct ibd_ia *ia, struct ibd_rmr *rmr)
{
	struct ibd_rmr_mr *mr;
	struct ib_mr *hw;

	ibd_for_each_rmr_mr(mr, rmr) {
		if (READ_ONCE(mr->hw))
			continue;
		hw = ibd_mr_alloc(rmr->pz, rmr->max_pages);
		if (IS_ERR(hw))
			return false;
		if (xa_err(xa_store(&ia->rmr_mrs, IBD_KEY_INDEX(hw->rkey), mr, GFP_KERNEL))) {
			ib_dereg_mr(hw);
			return false;
		}
		spin_lock_bh(&rmr->lock);
		mr->hw = hw;
		spin_unlock_bh(&rmr->lock);
	}
	return true;
}

/* If this fails, the next bind that misses its MR asks again. */
static void ibd_rmr_replace_mrs(struct ibd_deferred *deferred)
{
	struct ibd_rmr *rmr = container_of(deferred, struct ibd_rmr, replace_mrs);
	struct ibd_ia *ia = ibd_ia(&rmr->obj);

	if (!ibd_check_usable(ia, &rmr->obj))
		ibd_rmr_alloc_mrs(ia, rmr);
}

/* Ends the keys without a QP, which only deregistering can. No bind is unfinished. */
void ibd_rmr_close_all(struct ibd_rmr *rmr)
{
	struct ibd_rmr_mr *mr;

	ibd_for_each_rmr_mr(mr, rmr)
		if (READ_ONCE(mr->open))
			ibd_rmr_mr_deregister(ibd_ia(&rmr->obj), mr);
	ibd_rmr_replace_mrs(&rmr->replace_mrs);
}

/* The caller has ia->mutex, or frees the RMR, or tears down the EP with its unfinished bind. */
void ibd_rmr_shut_down(struct ibd_rmr *rmr)
{
	struct ibd_rmr_mr *mr;

	ibd_for_each_rmr_mr(mr, rmr)
		ibd_rmr_mr_deregister(ibd_ia(&rmr->obj), mr);
}

u32 ibd_rmr_create(struct dat_object *obj, int max_pages, struct dat_rmr **handle)
{
	struct ibd_pz *pz = ibd_of(pz, obj);
	struct ibd_ia *ia = ibd_ia(&pz->obj);
	struct ibd_rmr_mr *mr;
	struct ibd_rmr *rmr;
	bool has_mrs;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &pz->obj);
	if (ret)
		return ret;
	if (ibd_has_quirk(ia, NO_LOCAL_INV))
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	if (max_pages > ia->limits.pages)
		return DAT_BAD_ARG(2);

	rmr = kzalloc(sizeof(*rmr), GFP_KERNEL);
	if (!rmr)
		return DAT_OUT_OF(MEMORY);
	spin_lock_init(&rmr->lock);
	ibd_deferred_init(&rmr->replace_mrs, ibd_rmr_replace_mrs);
	rmr->pz = pz;
	rmr->max_pages = max_pages ?: min(IBD_RMR_PAGES, ia->limits.pages);
	rmr->param.ia_handle = ibd_handle(&ia->obj);
	rmr->param.pz_handle = obj->handle;
	ibd_for_each_rmr_mr(mr, rmr)
		mr->rmr = rmr;

	rmr->scratch = kvmalloc_array(rmr->max_pages, sizeof(*rmr->scratch), GFP_KERNEL);
	if (!rmr->scratch) {
		ret = DAT_OUT_OF(MEMORY);
		goto free_rmr;
	}
	sg_init_table(rmr->scratch, rmr->max_pages);
	pz->users++;
	ibd_without_mutex(ia, has_mrs = ibd_rmr_alloc_mrs(ia, rmr));
	ret = ibd_check_usable(ia, &pz->obj) ?: !has_mrs ? DAT_OUT_OF(MEMORY_REGION) :
	      ibd_object_add(ia, &rmr->obj, DAT_HANDLE_TYPE_RMR);
	if (ret)
		goto drop_mrs;
	*handle = ibd_handle(&rmr->obj);
	return DAT_SUCCESS;

drop_mrs:
	ibd_for_each_rmr_mr(mr, rmr)
		ibd_rmr_mr_deregister(ia, mr);
	pz->users--;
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

/* No bind is unfinished, and none can begin. */
void ibd_rmr_destroy(struct ibd_rmr *rmr)
{
	ibd_deferred_cancel(ibd_ia(&rmr->obj), &rmr->replace_mrs);
	ibd_rmr_shut_down(rmr);
	kvfree(rmr->scratch);
	rmr->pz->users--;
	ibd_object_remove(&rmr->obj);
}
