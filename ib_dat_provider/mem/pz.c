// SPDX-License-Identifier: GPL-2.0-only
/* Protection zones. Each is one PD, with no global rkey. */
#include "memory.h"

void ibd_pz_shut_down(struct ibd_pz *pz)
{
	if (!pz->pd)
		return;
	ibd_registrar_destroy(pz);
	ib_dealloc_pd(pz->pd);
	pz->pd = NULL;
}

void ibd_pz_destroy(struct ibd_pz *pz)
{
	ibd_pz_shut_down(pz);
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

	pz->pd = ib_alloc_pd(ia->device, 0);
	if (IS_ERR(pz->pd)) {
		ibd_dbg("cannot allocate a PD: %pe", pz->pd);
		ret = DAT_OUT_OF(PROTECTION_DOMAIN);
		goto free_pz;
	}
	pz->dma_lkey = pz->pd->local_dma_lkey;

	ret = ibd_object_add(ia, &pz->obj, DAT_HANDLE_TYPE_PZ);
	if (ret)
		goto free_pd;
	*handle = ibd_handle(&pz->obj);
	return DAT_SUCCESS;

free_pd:
	ib_dealloc_pd(pz->pd);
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
	ret = ibd_object_check_unused(&pz->obj, &pz->users, &pz->qps, DAT_BAD_STATE(PZ_IN_USE));
	if (!ret)
		ibd_pz_destroy(pz);
	return ret;
}
