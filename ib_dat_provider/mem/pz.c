// SPDX-License-Identifier: GPL-2.0-only
/* Protection zones. Each is one PD, with no global rkey that would open all memory to a peer. */
#include "mem/pz.h"

static struct ibd_pd *ibd_pd_alloc(struct ib_device *device)
{
	struct ibd_pd *pd = kmalloc(sizeof(*pd), GFP_KERNEL);

	if (!pd)
		return NULL;
	kref_init(&pd->kref);
	pd->hw = ib_alloc_pd(device, 0);
	if (!IS_ERR(pd->hw))
		return pd;
	ibd_dbg("cannot allocate a PD: %pe", pd->hw);
	kfree(pd);
	return NULL;
}

static void ibd_pd_free(struct kref *kref)
{
	struct ibd_pd *pd = container_of(kref, struct ibd_pd, kref);

	ib_dealloc_pd(pd->hw);
	kfree(pd);
}

void ibd_pd_put(struct ibd_pd *pd)
{
	kref_put(&pd->kref, ibd_pd_free);
}

void ibd_pz_shut_down(struct ibd_pz *pz)
{
	if (!pz->pd)
		return;
	ibd_ia(&pz->obj)->registrar->release(pz);
	ibd_pd_put(pz->pd);
	pz->pd = NULL;
}

void ibd_pz_destroy(struct ibd_pz *pz)
{
	WRITE_ONCE(pz->obj.dead, true);
	ibd_without_mutex(ibd_ia(&pz->obj), ibd_pz_shut_down(pz));
	ibd_object_remove(&pz->obj);
}

u32 ibd_pz_create(struct dat_object *obj, struct dat_pz **handle)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	struct ibd_pz *pz;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ia->obj);
	if (ret)
		return ret;
	pz = kzalloc(sizeof(*pz), GFP_KERNEL);
	if (!pz)
		return DAT_OUT_OF(MEMORY);

	ibd_without_mutex(ia, pz->pd = ibd_pd_alloc(ia->device));
	if (!pz->pd) {
		ret = DAT_OUT_OF(PROTECTION_DOMAIN);
		goto free_pz;
	}
	pz->dma_lkey = pz->pd->hw->local_dma_lkey;

	ret = ibd_check_usable(ia, &ia->obj) ?: ibd_object_add(ia, &pz->obj, DAT_HANDLE_TYPE_PZ);
	if (ret)
		goto put_pd;
	*handle = ibd_handle(&pz->obj);
	return DAT_SUCCESS;

put_pd:
	ibd_pd_put(pz->pd);
free_pz:
	kfree(pz);
	return ret;
}

u32 ibd_pz_query(struct dat_object *obj, struct dat_pz_param *param)
{
	param->ia_handle = obj->parent->handle;
	return DAT_SUCCESS;
}

u32 ibd_pz_free(struct dat_object *obj)
{
	struct ibd_pz *pz = ibd_of(pz, obj);
	u32 ret;

	guard(mutex)(&ibd_ia(&pz->obj)->mutex);
	ret = ibd_check_alive(&pz->obj) ?: pz->users ? DAT_BAD_STATE(PZ_IN_USE) : DAT_SUCCESS;
	if (!ret)
		ibd_pz_destroy(pz);
	return ret;
}
