// SPDX-License-Identifier: GPL-2.0-only
/* Calls on an open IA. */
#include "core.h"

u32 dat_ia_query(struct dat_ia *ia, struct dat_evd **async_evd, u64 ia_mask,
		 struct dat_ia_attr *ia_attr, u64 provider_mask,
		 struct dat_provider_attr *provider_attr)
{
	u32 bad = dat_need(!(ia_mask & ~DAT_IA_FIELD_ALL), 3) ?:
		  dat_need(ia_attr || !ia_mask, 4) ?:
		  dat_need(!(provider_mask & ~DAT_PROVIDER_FIELD_ALL), 5) ?:
		  dat_need(provider_attr || !provider_mask, 6);
	u32 ret = dat_call(IA, ia, bad, ia_query, async_evd, ia_attr,
			   provider_attr);

	return dat_trace(ret, ia, ", masks %#llx %#llx", ia_mask, provider_mask);
}
EXPORT_SYMBOL_GPL(dat_ia_query);

u32 dat_ia_close(struct dat_ia *ia, enum dat_close_flags flags)
{
	u32 ret = dat_call(IA, ia, dat_check_close(flags), ia_close, flags);

	return dat_trace(ret, ia, ", flags %#x", flags);
}
EXPORT_SYMBOL_GPL(dat_ia_close);

u32 dat_ia_memtype_hint(struct dat_ia *ia, enum dat_mem_type type, u64 length,
			enum dat_mem_optimize_flags optimize,
			u64 *preferred_length, u64 *preferred_alignment)
{
	u32 bad = dat_need(!(optimize & ~DAT_MEM_OPTIMIZE_ALL), 4) ?:
		  dat_need(preferred_length, 5) ?:
		  dat_need(preferred_alignment, 6);
	u32 ret = dat_call_rcu(IA, ia, bad, ia_memtype_hint, type, length,
			       preferred_length, preferred_alignment);

	return dat_trace(ret, ia, ", type %#x, length %llu", type, length);
}
EXPORT_SYMBOL_GPL(dat_ia_memtype_hint);

u32 dat_ia_dma_map(struct dat_ia *ia, void *buffer, u64 length,
		   u64 *dma_address)
{
	u32 bad = dat_need(buffer, 2) ?: dat_need(dma_address, 4);
	u32 ret = dat_call(IA, ia, bad, ia_dma_map, buffer, length, dma_address);

	return dat_trace(ret, ia, ", length %llu", length);
}
EXPORT_SYMBOL_GPL(dat_ia_dma_map);

u32 dat_ia_dma_unmap(struct dat_ia *ia, u64 dma_address)
{
	return dat_trace0(dat_call(IA, ia, 0, ia_dma_unmap, dma_address), ia);
}
EXPORT_SYMBOL_GPL(dat_ia_dma_unmap);
