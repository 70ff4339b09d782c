// SPDX-License-Identifier: GPL-2.0-only
/* Steps that make and free PZs, LMRs, RMRs and SRQs. */
#include <linux/mm.h>

#include "walk.h"

#define MOST_PZS	2
#define MOST_LMRS	4
#define MOST_RMRS	3
#define MOST_SRQS	1

struct walk_object *walk_pick_pz(struct walker *w)
{
	struct walk_object *pz = NULL;

	if (walk_slip(w, 12))
		pz = walk_pick(w, DAT_HANDLE_TYPE_PZ, NULL);
	return pz ?: w->site->home;
}

static void create_pz(struct walker *w)
{
	struct walk_object *pz = walk_new(w->site, DAT_HANDLE_TYPE_PZ, MOST_PZS);
	struct dat_pz *handle;

	if (pz && !CALL(w, dat_pz_create, walk_subject(w, w->site->ia), &handle))
		walk_publish(pz, handle);
}

void walk_pz_free(struct walker *w, struct walk_object *pz)
{
	if (pz->pinned)
		return;
	walk_free_begin(pz);
	walk_free_end(pz, CALL(w, dat_pz_free, walk_subject(w, pz)));
}

/* Finds memory of @type for @region, and says how to register it. */
static bool describe(struct walker *w, struct walk_region *region,
		     enum dat_mem_type type, union dat_region_description *memory)
{
	struct walk_buffer *buffer = &region->own;
	struct walk_object *parent;

	if (type == DAT_MEM_TYPE_LMR) {
		parent = walk_pick(w, DAT_HANDLE_TYPE_LMR, NULL);
		if (!parent || !walk_buffer_get(parent->region.buffer))
			return false;
		region->buffer = parent->region.buffer;
		memory->for_lmr_handle = walk_handle(w, parent);
		return true;
	}
	if (walk_buffer_init(buffer, type == DAT_MEM_TYPE_VIRTUAL && walk_one_in(w, 2)))
		return false;
	region->buffer = buffer;

	switch (type) {
	case DAT_MEM_TYPE_VIRTUAL:
		memory->for_va = buffer->data;
		return true;
	case DAT_MEM_TYPE_PHYSICAL:
		for (int i = 0; i < ARRAY_SIZE(buffer->pages); i++)
			buffer->pages[i] = __pa(buffer->data) + i * PAGE_SIZE;
		memory->for_array = buffer->pages;
		return true;
	case DAT_MEM_TYPE_PLATFORM:
		sg_init_one(&buffer->sg, buffer->data, WALK_BUFFER);
		memory->for_pointer = &buffer->sg;
		return true;
	default:
		region->mapped = !CALL(w, dat_ia_dma_map, walk_subject(w, w->site->ia),
				       buffer->data, walk_value(w, WALK_BUFFER, 0),
				       &region->mapping);
		memory->for_pa = region->mapping;
		return region->mapped;
	}
}

static void give_back(struct walker *w, struct walk_region *region)
{
	/* While the mapping stays, a bounce buffer may still be copied back. */
	if (!region->mapped ||
	    !CALL(w, dat_ia_dma_unmap, walk_exactly(w, w->site->ia), region->mapping))
		walk_buffer_put(region->buffer);
}

static u32 choose_privileges(struct walker *w, enum dat_mem_type type)
{
	u32 local = DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG;

	if (walk_slip(w, 20))
		return walk_below(w, 0x80) & DAT_MEM_PRIV_ALL_FLAG;
	if (type == DAT_MEM_TYPE_BYPASS || walk_slip(w, 4))
		return local;
	if (w->site->round->limits.extensions & DAT_EXT_ATOMIC)
		return DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
	return DAT_MEM_PRIV_ALL_FLAG;
}

void walk_lmr_create(struct walker *w)
{
	static const enum dat_mem_type types[] = {
		DAT_MEM_TYPE_VIRTUAL, DAT_MEM_TYPE_VIRTUAL, DAT_MEM_TYPE_PHYSICAL,
		DAT_MEM_TYPE_PLATFORM, DAT_MEM_TYPE_IA, DAT_MEM_TYPE_BYPASS,
		DAT_MEM_TYPE_LMR,
	};
	struct walk_object *lmr = walk_new(w->site, DAT_HANDLE_TYPE_LMR, MOST_LMRS);
	enum dat_mem_type type = types[walk_below(w, w->calm ? 5 : ARRAY_SIZE(types))];
	u64 length = type == DAT_MEM_TYPE_PHYSICAL ? WALK_BUFFER / PAGE_SIZE : WALK_BUFFER;
	struct walk_object *pz = walk_pick_pz(w);
	union dat_region_description memory;
	struct walk_region *region;
	struct dat_lmr *handle;

	if (!lmr || !describe(w, &lmr->region, type, &memory))
		return;
	region = &lmr->region;
	region->at_home = pz == w->site->home;
	if (type != DAT_MEM_TYPE_LMR)
		length = walk_value(w, length, 0);
	if (CALL(w, dat_lmr_kcreate, walk_subject(w, w->site->ia), type, memory, length,
		 walk_handle(w, pz), walk_value(w, choose_privileges(w, type), 0x1000),
		 walk_one_in(w, 2) ? DAT_MEM_ZERO_BASED_FLAG : 0, &handle,
		 &region->lmr_context, &region->rmr_context, NULL, &region->address))
		give_back(w, region);
	else
		walk_publish(lmr, handle);
}

void walk_lmr_free(struct walker *w, struct walk_object *lmr)
{
	walk_free_begin(lmr);
	if (walk_free_end(lmr, CALL(w, dat_lmr_free, walk_subject(w, lmr))))
		give_back(w, &lmr->region);
}

static void sync_lmr(struct walker *w)
{
	struct walk_object *lmr = walk_pick(w, DAT_HANDLE_TYPE_LMR, NULL);
	struct dat_lmr_triplet range = {};
	struct dat_ia *ia;

	if (!lmr)
		return;
	ia = walk_subject(w, w->site->ia);
	range.lmr_context = lmr->region.lmr_context;
	range.virtual_address = lmr->region.address;
	range.segment_length = walk_value(w, PAGE_SIZE, 2 * WALK_BUFFER);
	if (walk_one_in(w, 2)) {
		CALL(w, dat_lmr_sync_rdma_read, ia, &range, 1);
	} else {
		range.virtual_address += WALK_LANDING;
		CALL(w, dat_lmr_sync_rdma_write, ia, &range, 1);
	}
}

static void ask_for_hint(struct walker *w)
{
	u64 length, alignment;

	CALL(w, dat_ia_memtype_hint, walk_subject(w, w->site->ia),
	     walk_value(w, DAT_MEM_TYPE_VIRTUAL, 0x7777), 1 + walk_below(w, WALK_BUFFER),
	     DAT_MEM_OPTIMIZE_DONT_CARE, &length, &alignment);
}

static void create_rmr(struct walker *w)
{
	struct walk_object *rmr = walk_new(w->site, DAT_HANDLE_TYPE_RMR, MOST_RMRS);
	struct walk_object *pz = walk_pick_pz(w);
	struct dat_rmr *handle;
	u32 ret;

	if (!rmr)
		return;
	rmr->region.at_home = pz == w->site->home;
	if (walk_one_in(w, 2))
		ret = CALL(w, dat_rmr_create, walk_subject(w, pz), &handle);
	else
		ret = CALL(w, dat_rmr_create_sized, walk_subject(w, pz),
			   walk_value(w, 1 + walk_below(w, 16), 0), &handle);
	if (!ret)
		walk_publish(rmr, handle);
}

static void revoke_rmr(struct walker *w)
{
	struct walk_object *rmr = walk_pick(w, DAT_HANDLE_TYPE_RMR, NULL);

	if (rmr && !CALL(w, dat_rmr_revoke, walk_subject(w, rmr)))
		WRITE_ONCE(rmr->region.rmr_context, 0);
}

void walk_rmr_free(struct walker *w, struct walk_object *rmr)
{
	walk_free_begin(rmr);
	walk_free_end(rmr, CALL(w, dat_rmr_free, walk_subject(w, rmr)));
}

static void create_srq(struct walker *w)
{
	struct walk_object *srq = walk_new(w->site, DAT_HANDLE_TYPE_SRQ, MOST_SRQS);
	struct dat_srq_attr attr = { .max_recv_iov = WALK_SEGMENTS };
	struct dat_srq *handle;

	if (!srq)
		return;
	walk_queue_init(&srq->srq, srq);
	attr.max_recv_dtos = walk_value(w, 4 + walk_below(w, 28), INT_MAX);
	if (!CALL(w, dat_srq_create, walk_subject(w, w->site->ia),
		  walk_handle(w, w->site->home), &attr, &handle))
		walk_publish(srq, handle);
}

static void tune_srq(struct walker *w)
{
	struct walk_object *srq = walk_pick(w, DAT_HANDLE_TYPE_SRQ, NULL);

	if (!srq)
		return;
	if (walk_one_in(w, 2))
		CALL(w, dat_srq_resize, walk_subject(w, srq),
		     walk_value(w, 4 + walk_below(w, 60), INT_MAX));
	else
		CALL(w, dat_srq_set_lw, walk_subject(w, srq),
		     walk_value(w, walk_below(w, 4), INT_MAX));
}

void walk_srq_free(struct walker *w, struct walk_object *srq)
{
	walk_free_begin(srq);
	walk_free_end(srq, CALL(w, dat_srq_free, walk_subject(w, srq)));
}

static void free_something(struct walker *w)
{
	static const struct {
		int kind;
		void (*free)(struct walker *w, struct walk_object *object);
	} kinds[] = {
		{ DAT_HANDLE_TYPE_LMR, walk_lmr_free },
		{ DAT_HANDLE_TYPE_PZ, walk_pz_free },
		{ DAT_HANDLE_TYPE_RMR, walk_rmr_free },
		{ DAT_HANDLE_TYPE_SRQ, walk_srq_free },
	};
	int i = walk_below(w, ARRAY_SIZE(kinds));
	struct walk_object *object = walk_pick(w, kinds[i].kind, NULL);

	if (object)
		kinds[i].free(w, object);
}

const struct walk_step walk_memory_steps[] = {
	{ create_pz,		2,	WALK_IN_UPCALL },
	{ walk_lmr_create,	10,	WALK_IN_UPCALL },
	{ sync_lmr,		8,	WALK_IN_SOFTIRQ },
	{ ask_for_hint,		2,	WALK_IN_SOFTIRQ },
	{ create_rmr,		12,	WALK_IN_UPCALL },
	{ revoke_rmr,		3,	WALK_IN_UPCALL },
	{ create_srq,		5,	WALK_IN_UPCALL },
	{ tune_srq,		6,	WALK_IN_UPCALL },
	{ free_something,	12,	WALK_IN_UPCALL },
	{}
};
