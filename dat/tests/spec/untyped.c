// SPDX-License-Identifier: GPL-2.0-only
/*
 * A consumer as it would have been written where every handle is a void *. It keeps them all
 * in one array, mixes their types, and uses each of DAT's calls that returns one.
 */
#define DAT_UNTYPED_HANDLES

#include <linux/module.h>
#include <linux/slab.h>
#include <dat/kdat.h>

#define QUALIFIER	7311

enum { IA, ASYNC, PZ, EVD, LMR, RMR, SRQ, EP, SHARED_EP, PSP, ANY_PSP, RSP, HANDLES };

static char *ia = "rxe0a";
module_param(ia, charp, 0444);
MODULE_PARM_DESC(ia, "Name of the IA");

static DAT_HANDLE handles[HANDLES];

static DAT_RETURN create_all(DAT_HANDLE *h, DAT_PVOID memory)
{
	DAT_REGION_DESCRIPTION region = { .for_va = memory };
	DAT_SRQ_ATTR srq_attr = { .max_recv_dtos = 1 };
	DAT_EP_ATTR ep_attr = {};
	DAT_CONN_QUAL any;

	return dat_pz_create(h[IA], &h[PZ]) ?:
	       dat_evd_kcreate(h[IA], 1, DAT_UPCALL_DISABLE, NULL, DAT_EVD_DEFAULT_FLAG, &h[EVD]) ?:
	       dat_lmr_kcreate(h[IA], DAT_MEM_TYPE_VIRTUAL, region, 8, h[PZ], DAT_MEM_PRIV_ALL_FLAG,
			       DAT_MEM_OPTIMIZE_DONT_CARE, &h[LMR], NULL, NULL, NULL, NULL) ?:
	       dat_rmr_create(h[PZ], &h[RMR]) ?:
	       dat_srq_create(h[IA], h[PZ], &srq_attr, &h[SRQ]) ?:
	       dat_ep_create(h[IA], h[PZ], h[EVD], h[EVD], h[EVD], NULL, &h[EP]) ?:
	       dat_ep_create_with_srq(h[IA], h[PZ], h[EVD], h[EVD], h[EVD], h[SRQ], &ep_attr,
				      &h[SHARED_EP]) ?:
	       dat_psp_create(h[IA], QUALIFIER, h[EVD], DAT_PSP_CONSUMER_FLAG, &h[PSP]) ?:
	       dat_psp_create_any(h[IA], &any, h[EVD], DAT_PSP_CONSUMER_FLAG, &h[ANY_PSP]) ?:
	       dat_rsp_create(h[IA], QUALIFIER + 1, h[EP], h[EVD], &h[RSP]);
}

static DAT_BOOLEAN mixes_types(void)
{
	DAT_EP_ASYNC_ERROR_REASON reason = DAT_EP_OTHER_ERROR;
	enum dat_psp_param_mask mask = DAT_PSP_FIELD_ALL;
	DAT_RSP_HANDLE psp = handles[PSP];
	DAT_PZ_HANDLE async_evd;
	DAT_PSP_PARAM param;

	return !dat_ia_query(handles[IA], &async_evd, 0, NULL, 0, NULL) &&
	       async_evd == handles[ASYNC] && !dat_psp_query(psp, mask, &param) &&
	       param.evd_handle == handles[EVD] && param.ia_handle != psp &&
	       DAT_GET_TYPE(dat_ep_free(psp)) == DAT_INVALID_HANDLE && reason;
}

static int __init untyped_init(void)
{
	DAT_PVOID memory = kzalloc(8, GFP_KERNEL);
	DAT_BOOLEAN passed;

	passed = memory && !dat_ia_open(ia, 1, &handles[ASYNC], &handles[IA]) &&
		 !create_all(handles, memory) && mixes_types();
	dat_ia_close(handles[IA], DAT_CLOSE_ABRUPT_FLAG);
	kfree(memory);
	return passed ? 0 : -EIO;
}
module_init(untyped_init);

static void __exit untyped_exit(void)
{
}
module_exit(untyped_exit);

MODULE_DESCRIPTION("A test consumer that keeps every handle in a DAT_HANDLE");
MODULE_LICENSE("GPL");
