// SPDX-License-Identifier: GPL-2.0-only
/* Calls on PZs, LMRs and RMRs. */
#include "core.h"

#define DAT_MEM_PRIV_KNOWN \
	(DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC)

u32 dat_pz_create(struct dat_ia *ia, struct dat_pz **pz)
{
	u32 ret = dat_call(IA, ia, dat_need(pz, 2), pz_create, pz);

	return dat_trace(ret, ia, ", pz %#lx", dat_new_id(ret, pz));
}
EXPORT_SYMBOL_GPL(dat_pz_create);

u32 dat_pz_query(struct dat_pz *pz, u32 mask, struct dat_pz_param *param)
{
	u32 bad = dat_check_query(mask, DAT_PZ_FIELD_ALL, param);

	return dat_trace0(dat_call_rcu(PZ, pz, bad, pz_query, param), pz);
}
EXPORT_SYMBOL_GPL(dat_pz_query);

u32 dat_pz_free(struct dat_pz *pz)
{
	return dat_trace0(dat_call(PZ, pz, 0, pz_free), pz);
}
EXPORT_SYMBOL_GPL(dat_pz_free);

u32 dat_lmr_kcreate(struct dat_ia *ia, enum dat_mem_type type,
		    union dat_region_description region, u64 length,
		    struct dat_pz *pz, enum dat_mem_priv_flags privileges,
		    enum dat_mem_optimize_flags optimize, struct dat_lmr **lmr,
		    u32 *lmr_context, u32 *rmr_context, u64 *registered_length,
		    u64 *registered_address)
{
	struct dat_lmr_param param = {
		.ia_handle = ia,
		.mem_type = type,
		.region_desc = region,
		.length = length,
		.pz_handle = pz,
		.mem_priv = privileges,
	};
	u32 bad = dat_need(!(privileges & ~DAT_MEM_PRIV_KNOWN), 6) ?:
		  dat_need(!(optimize & ~DAT_MEM_OPTIMIZE_ALL), 7) ?:
		  dat_need(lmr, 8);
	u32 ret = dat_call(IA, ia, bad, lmr_create, &param, optimize, lmr);

	if (!ret && lmr_context)
		*lmr_context = param.lmr_context;
	if (!ret && rmr_context)
		*rmr_context = param.rmr_context;
	if (!ret && registered_length)
		*registered_length = param.registered_size;
	if (!ret && registered_address)
		*registered_address = param.registered_address;
	return dat_trace(ret, ia,
			 ", type %#x, length %llu, pz %#lx, privileges %#x, lmr %#lx",
			 type, length, dat_id(pz), privileges,
			 dat_new_id(ret, lmr));
}
EXPORT_SYMBOL_GPL(dat_lmr_kcreate);

u32 dat_lmr_query(struct dat_lmr *lmr, u32 mask, struct dat_lmr_param *param)
{
	u32 bad = dat_check_query(mask, DAT_LMR_FIELD_ALL, param);

	return dat_trace0(dat_call_rcu(LMR, lmr, bad, lmr_query, param), lmr);
}
EXPORT_SYMBOL_GPL(dat_lmr_query);

u32 dat_lmr_free(struct dat_lmr *lmr)
{
	return dat_trace0(dat_call(LMR, lmr, 0, lmr_free), lmr);
}
EXPORT_SYMBOL_GPL(dat_lmr_free);

static u32 dat_lmr_sync(struct dat_ia *ia,
			const struct dat_lmr_triplet *segments, u64 count,
			bool for_cpu)
{
	return dat_call_rcu(IA, ia, dat_need(segments || !count, 2), lmr_sync,
			    segments, count, for_cpu);
}

u32 dat_lmr_sync_rdma_read(struct dat_ia *ia,
			   const struct dat_lmr_triplet *segments,
			   u64 num_segments)
{
	return dat_trace(dat_lmr_sync(ia, segments, num_segments, false), ia,
			 ", segments %llu", num_segments);
}
EXPORT_SYMBOL_GPL(dat_lmr_sync_rdma_read);

u32 dat_lmr_sync_rdma_write(struct dat_ia *ia,
			    const struct dat_lmr_triplet *segments,
			    u64 num_segments)
{
	return dat_trace(dat_lmr_sync(ia, segments, num_segments, true), ia,
			 ", segments %llu", num_segments);
}
EXPORT_SYMBOL_GPL(dat_lmr_sync_rdma_write);

u32 dat_rmr_create(struct dat_pz *pz, struct dat_rmr **rmr)
{
	u32 ret = dat_call(PZ, pz, dat_need(rmr, 2), rmr_create, 0, rmr);

	return dat_trace(ret, pz, ", rmr %#lx", dat_new_id(ret, rmr));
}
EXPORT_SYMBOL_GPL(dat_rmr_create);

u32 dat_rmr_create_sized(struct dat_pz *pz, int max_pages, struct dat_rmr **rmr)
{
	u32 bad = dat_need(max_pages > 0, 2) ?: dat_need(rmr, 3);
	u32 ret = dat_call(PZ, pz, bad, rmr_create, max_pages, rmr);

	return dat_trace(ret, pz, ", pages %d, rmr %#lx", max_pages,
			 dat_new_id(ret, rmr));
}
EXPORT_SYMBOL_GPL(dat_rmr_create_sized);

u32 dat_rmr_query(struct dat_rmr *rmr, u32 mask, struct dat_rmr_param *param)
{
	u32 bad = dat_check_query(mask, DAT_RMR_FIELD_ALL, param);

	return dat_trace0(dat_call_rcu(RMR, rmr, bad, rmr_query, param), rmr);
}
EXPORT_SYMBOL_GPL(dat_rmr_query);

u32 dat_rmr_bind(struct dat_rmr *rmr, const struct dat_lmr_triplet *segment,
		 enum dat_mem_priv_flags privileges, struct dat_ep *ep,
		 union dat_context cookie, enum dat_completion_flags flags,
		 u32 *rmr_context)
{
	struct dat_bind bind = {
		.segment = segment && segment->segment_length ? segment : NULL,
		.privileges = privileges,
		.ep = ep,
		.cookie = cookie,
		.flags = flags,
	};
	u32 bad = dat_need(segment, 2) ?:
		  dat_need(!(privileges & ~DAT_MEM_PRIV_KNOWN), 3) ?:
		  dat_need(rmr_context, 7);
	u32 ret = dat_call_fast(RMR, rmr, bad, rmr_bind, &bind);

	if (!ret)
		*rmr_context = bind.remote.rmr_context;
	return dat_trace(ret, rmr, ", privileges %#x, ep %#lx, flags %#x",
			 privileges, dat_id(ep), flags);
}
EXPORT_SYMBOL_GPL(dat_rmr_bind);

u32 dat_rmr_bind_sg(struct dat_rmr *rmr, struct scatterlist *sgl, int nents,
		    enum dat_mem_priv_flags privileges, struct dat_ep *ep,
		    union dat_context cookie, enum dat_completion_flags flags,
		    struct dat_rmr_triplet *remote)
{
	struct dat_bind bind = {
		.sgl = sgl,
		.nents = nents,
		.privileges = privileges,
		.ep = ep,
		.cookie = cookie,
		.flags = flags,
	};
	u32 bad = dat_need(sgl, 2) ?: dat_need(nents > 0, 3) ?:
		  dat_need(!(privileges & ~DAT_MEM_PRIV_KNOWN), 4) ?:
		  dat_need(remote, 8);
	u32 ret = dat_call_fast(RMR, rmr, bad, rmr_bind, &bind);

	if (!ret)
		*remote = bind.remote;
	else if (!bad)
		ret = dat_renumber(ret, "124567");
	return dat_trace(ret, rmr,
			 ", nents %d, privileges %#x, ep %#lx, flags %#x",
			 nents, privileges, dat_id(ep), flags);
}
EXPORT_SYMBOL_GPL(dat_rmr_bind_sg);

u32 dat_rmr_invalidate(struct dat_rmr *rmr, struct dat_ep *ep,
		       union dat_context cookie,
		       enum dat_completion_flags flags)
{
	struct dat_bind bind = { .ep = ep, .cookie = cookie, .flags = flags };
	u32 ret = dat_call_fast(RMR, rmr, 0, rmr_bind, &bind);

	return dat_trace(dat_renumber(ret, "1--234"), rmr,
			 ", ep %#lx, flags %#x", dat_id(ep), flags);
}
EXPORT_SYMBOL_GPL(dat_rmr_invalidate);

u32 dat_rmr_revoke(struct dat_rmr *rmr)
{
	return dat_trace0(dat_call(RMR, rmr, 0, rmr_revoke), rmr);
}
EXPORT_SYMBOL_GPL(dat_rmr_revoke);

u32 dat_rmr_free(struct dat_rmr *rmr)
{
	return dat_trace0(dat_call(RMR, rmr, 0, rmr_free), rmr);
}
EXPORT_SYMBOL_GPL(dat_rmr_free);
