// SPDX-License-Identifier: GPL-2.0-only
/* Calls on SRQs. */
#include "core.h"

u32 dat_srq_create(struct dat_ia *ia, struct dat_pz *pz,
		   const struct dat_srq_attr *attr, struct dat_srq **srq)
{
	u32 bad = dat_need(attr, 3) ?: dat_need(srq, 4);
	u32 ret = dat_call(IA, ia, bad, srq_create, pz, attr, srq);

	return dat_trace(ret, ia, ", pz %#lx, srq %#lx", dat_id(pz),
			 dat_new_id(ret, srq));
}
EXPORT_SYMBOL_GPL(dat_srq_create);

u32 dat_srq_post_recv(struct dat_srq *srq, int num_segments,
		      const struct dat_lmr_triplet *local_iov,
		      union dat_context cookie)
{
	u32 ret = dat_call_fast(SRQ, srq, 0, srq_post_recv, num_segments,
				local_iov, cookie);

	return dat_trace(ret, srq, ", segments %d", num_segments);
}
EXPORT_SYMBOL_GPL(dat_srq_post_recv);

u32 dat_srq_query(struct dat_srq *srq, u32 mask, struct dat_srq_param *param)
{
	u32 bad = dat_check_query(mask, DAT_SRQ_FIELD_ALL, param);

	return dat_trace0(dat_call_rcu(SRQ, srq, bad, srq_query, param), srq);
}
EXPORT_SYMBOL_GPL(dat_srq_query);

u32 dat_srq_resize(struct dat_srq *srq, int max_recv_dtos)
{
	u32 ret = dat_call(SRQ, srq, dat_need(max_recv_dtos > 0, 2), srq_resize,
			   max_recv_dtos);

	return dat_trace(ret, srq, ", buffers %d", max_recv_dtos);
}
EXPORT_SYMBOL_GPL(dat_srq_resize);

u32 dat_srq_set_lw(struct dat_srq *srq, int low_watermark)
{
	u32 ret = dat_call(SRQ, srq, dat_need(low_watermark >= 0, 2), srq_set_lw,
			   low_watermark);

	return dat_trace(ret, srq, ", mark %d", low_watermark);
}
EXPORT_SYMBOL_GPL(dat_srq_set_lw);

u32 dat_srq_free(struct dat_srq *srq)
{
	return dat_trace0(dat_call(SRQ, srq, 0, srq_free), srq);
}
EXPORT_SYMBOL_GPL(dat_srq_free);
