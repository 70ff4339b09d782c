// SPDX-License-Identifier: GPL-2.0-only
/*
 * Local memory regions. An lmr_context is a handle, which each post turns into
 * the adapter's key. Contiguous memory for local use needs only local_dma_lkey.
 * Anything else is exactly one MR, valid by the time that the call returns.
 */
#include "mem/lmr.h"

/* For all of one registration, which may have to make a connection first. */
#define IBD_REGISTER_LIMIT	(10 * HZ)

#define IBD_PRIV_WRITES	(DAT_MEM_PRIV_WRITE_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC)

int ibd_access_flags(u32 privileges)
{
	int access = privileges & IBD_PRIV_WRITES ? IB_ACCESS_LOCAL_WRITE : 0;

	if (privileges & DAT_MEM_PRIV_REMOTE_READ_FLAG)
		access |= IB_ACCESS_REMOTE_READ;
	if (privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG)
		access |= IB_ACCESS_REMOTE_WRITE;
	if (privileges & DAT_IB_MEM_PRIV_REMOTE_ATOMIC)
		access |= IB_ACCESS_REMOTE_ATOMIC;
	return access;
}

static bool ibd_mem_type_is_known(enum dat_mem_type type)
{
	switch (type) {
	case DAT_MEM_TYPE_VIRTUAL:
	case DAT_MEM_TYPE_LMR:
	case DAT_MEM_TYPE_PHYSICAL:
	case DAT_MEM_TYPE_PLATFORM:
	case DAT_MEM_TYPE_IA:
	case DAT_MEM_TYPE_BYPASS:
		return true;
	default:
		return false;
	}
}

u32 ibd_ia_memtype_hint(struct dat_object *obj, enum dat_mem_type type,
			u64 wanted, u64 *length, u64 *alignment)
{
	if (!ibd_mem_type_is_known(type))
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	*length = PAGE_ALIGN(clamp_t(u64, wanted, 1, ibd_of(ia, obj)->attr.max_lmr_block_size));
	*alignment = PAGE_SIZE;
	return DAT_SUCCESS;
}

static u32 ibd_lmr_share_parent(struct ibd_ia *ia, struct ibd_lmr *lmr)
{
	struct ibd_lmr *parent = ibd_object_find(ia, lmr->param.region_desc.for_lmr_handle,
						 DAT_HANDLE_TYPE_LMR);

	if (!parent)
		return DAT_BAD_HANDLE(LMR);
	lmr->map = parent->map;
	lmr->map->users++;
	lmr->offset = parent->offset;
	lmr->address = parent->address;
	lmr->length = parent->length;
	return DAT_SUCCESS;
}

static u32 ibd_lmr_share_dma_map(struct ibd_ia *ia, struct ibd_lmr *lmr)
{
	lmr->address = lmr->param.region_desc.for_pa;
	lmr->length = lmr->param.length;
	if (!lmr->length || lmr->length > ia->attr.max_lmr_block_size)
		return DAT_FAILURE(LENGTH_ERROR);
	lmr->map = ibd_dma_map_find(ia, lmr->address, lmr->length);
	if (!lmr->map)
		return DAT_BAD_ARG(3);
	lmr->map->users++;
	lmr->offset = lmr->address - lmr->map->runs[0].addr;
	return DAT_SUCCESS;
}

static u32 ibd_lmr_map(struct ibd_ia *ia, struct ibd_lmr *lmr)
{
	const struct dat_lmr_param *param = &lmr->param;
	u32 ret;

	if (param->mem_type == DAT_MEM_TYPE_LMR)
		return ibd_lmr_share_parent(ia, lmr);
	if (param->mem_type == DAT_MEM_TYPE_IA || param->mem_type == DAT_MEM_TYPE_BYPASS)
		return ibd_lmr_share_dma_map(ia, lmr);

	ret = ibd_map_create(ia, param->mem_type, param->region_desc, param->length, &lmr->map);
	if (ret)
		return ret;
	lmr->address = param->mem_type == DAT_MEM_TYPE_VIRTUAL ? (unsigned long)lmr->map->cpu :
								 lmr->map->lead;
	lmr->length = lmr->map->length;
	return DAT_SUCCESS;
}

static u32 ibd_lmr_register_list(struct ibd_lmr *lmr, struct scatterlist *sg, int nents,
				 ibd_time_t deadline)
{
	const struct ibd_registrar_ops *registrar = ibd_ia(&lmr->pz->obj)->registrar;
	struct ib_mr *mr;
	u32 ret;
	int err;

	mr = ibd_mr_alloc(lmr->pz, ibd_pages_spanned(lmr->address, lmr->length));
	if (IS_ERR(mr)) {
		ibd_dbg("cannot allocate an MR: %pe", mr);
		return DAT_OUT_OF(MEMORY_REGION);
	}
	err = ibd_mr_map(ibd_ia(&lmr->pz->obj), mr, sg, nents, lmr->length, lmr->address);
	if (err)
		ret = err == -EINVAL ? DAT_BAD_ARG(3) : DAT_OUT_OF(MEMORY_REGION);
	else
		ret = registrar->register_mr(lmr->pz, mr, ibd_access_flags(lmr->privileges),
					     deadline);
	if (ret)
		ib_dereg_mr(mr);
	else
		lmr->mr = mr;
	return ret;
}

/* This drops ia->mutex. The LMR counts as a user of its PZ and its map, which keeps them. */
static u32 ibd_lmr_register(struct ibd_ia *ia, struct ibd_lmr *lmr)
{
	ibd_time_t deadline = ibd_in(IBD_REGISTER_LIMIT);
	struct scatterlist *sg = kvmalloc_array(lmr->map->count, sizeof(*sg), GFP_KERNEL);
	int nents;
	u32 ret;

	if (!sg)
		return DAT_OUT_OF(MEMORY);
	sg_init_table(sg, lmr->map->count);
	nents = ibd_map_slice(lmr->map, lmr->offset, lmr->length, sg);

	ibd_wait_begin(ia);
	ret = ibd_lmr_register_list(lmr, sg, nents, deadline);
	/* A link that went down may have killed the registrar's QP unnoticed. */
	if (ret == DAT_OUT_OF(DEVICE) && !ibd_is_due(deadline))
		ret = ibd_lmr_register_list(lmr, sg, nents, deadline);
	ibd_wait_end(ia);
	kvfree(sg);
	return ibd_check_usable(ia, &ia->obj) ?: ret;
}

static u32 ibd_lmr_set_keys(struct ibd_ia *ia, struct ibd_lmr *lmr)
{
	struct ibd_map *map = lmr->map;
	bool remote = lmr->privileges & IBD_PRIV_REMOTE;
	/* A read may then go straight into it, but only under the key that allows that. */
	bool read_target = ia->read_mrs && lmr->privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG;

	if (remote || map->count > 1) {
		u32 ret = ibd_lmr_register(ia, lmr);

		if (ret)
			return ret;
	}
	lmr->lkey = lmr->pz->dma_lkey;
	lmr->local = map->runs[0].addr + lmr->offset;
	if (read_target || map->count > 1) {
		lmr->lkey = lmr->mr->lkey;
		if (!ibd_has_quirk(ia, LKEY_KEEPS_IOVA))
			lmr->local = lmr->address;
	}
	lmr->needs_sync = map->needs_sync;
	lmr->cpu = map->cpu ? map->cpu + lmr->offset : NULL;

	lmr->param.rmr_context = remote ? lmr->mr->rkey : 0;
	lmr->param.registered_size = lmr->length;
	lmr->param.registered_address = lmr->address;
	return DAT_SUCCESS;
}

static bool ibd_lmr_is_supported(struct ibd_ia *ia, const struct dat_lmr_param *param)
{
	u32 privileges = param->mem_priv;

	if (param->mem_type == DAT_MEM_TYPE_BYPASS && privileges & IBD_PRIV_REMOTE)
		return false;
	if (privileges & DAT_IB_MEM_PRIV_REMOTE_ATOMIC &&
	    !(ia->limits.extensions & DAT_EXT_ATOMIC))
		return false;
	return ibd_mem_type_is_known(param->mem_type);
}

/* The key goes before the mapping does, so that no peer reaches unmapped memory. */
void ibd_lmr_shut_down(struct ibd_lmr *lmr)
{
	struct ibd_map *map = lmr->map;

	if (lmr->mr)
		ibd_without_mutex(ibd_ia(&lmr->pz->obj), ib_dereg_mr(lmr->mr));
	lmr->mr = NULL;

	spin_lock_bh(&lmr->lock);
	lmr->map = NULL;
	spin_unlock_bh(&lmr->lock);
	if (map)
		ibd_map_put(map);
}

/* Frees all but the shell, once the adapter has no work that names the LMR. */
void ibd_lmr_release(struct ibd_lmr *lmr)
{
	lockdep_assert_held(&ibd_ia(&lmr->pz->obj)->mutex);

	ibd_lmr_shut_down(lmr);
	lmr->pz->users--;
}

u32 ibd_lmr_create(struct dat_object *obj, struct dat_lmr_param *param,
		   enum dat_mem_optimize_flags optimize, struct dat_lmr **handle)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	struct ibd_lmr *lmr;
	struct ibd_pz *pz;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ia->obj);
	if (ret)
		return ret;
	pz = ibd_object_find(ia, param->pz_handle, DAT_HANDLE_TYPE_PZ);
	if (!pz)
		return DAT_BAD_HANDLE(PZ);
	if (!ibd_lmr_is_supported(ia, param))
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);

	lmr = kzalloc(sizeof(*lmr), GFP_KERNEL);
	if (!lmr)
		return DAT_OUT_OF(MEMORY);
	spin_lock_init(&lmr->lock);
	lmr->pz = pz;
	lmr->privileges = param->mem_priv;
	lmr->param = *param;
	pz->users++;

	ret = ibd_lmr_map(ia, lmr);
	if (optimize & DAT_MEM_ZERO_BASED_FLAG)
		lmr->address = offset_in_page(lmr->address);
	ret = ret ?: ibd_lmr_set_keys(ia, lmr) ?:
	      ibd_object_add(ia, &lmr->obj, DAT_HANDLE_TYPE_LMR);
	if (ret) {
		ibd_lmr_release(lmr);
		kfree(lmr);
		return ret;
	}
	*handle = ibd_handle(&lmr->obj);
	return ibd_lmr_query(&lmr->obj.dat, param);
}

u32 ibd_lmr_query(struct dat_object *obj, struct dat_lmr_param *param)
{
	*param = ibd_of(lmr, obj)->param;
	param->lmr_context = obj->key;
	return DAT_SUCCESS;
}

static void ibd_lmr_sync_segment(struct ibd_lmr *lmr, const struct dat_lmr_triplet *segment,
				 bool for_cpu)
{
	spin_lock_bh(&lmr->lock);
	if (lmr->map)
		ibd_map_sync(lmr->map, lmr->offset + segment->virtual_address - lmr->address,
			     segment->segment_length, for_cpu);
	spin_unlock_bh(&lmr->lock);
}

u32 ibd_lmr_sync(struct dat_object *obj, const struct dat_lmr_triplet *segments,
		 u64 count, bool for_cpu)
{
	struct ibd_lmr *lmr;

	for (; count--; segments++) {
		if (!segments->segment_length)
			continue;
		lmr = ibd_lmr_find(obj, segments->lmr_context);
		if (!lmr || !ibd_lmr_covers(lmr, segments))
			return DAT_BAD_ARG(2);
		if (lmr->needs_sync)
			ibd_lmr_sync_segment(lmr, segments, for_cpu);
	}
	return DAT_SUCCESS;
}
