// SPDX-License-Identifier: GPL-2.0-only
/* Local memory regions: each memory type, the peer's rights, and the free. */
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include "conformance.h"

#define PAGES	3
#define BYTES	(PAGES * PAGE_SIZE)

static u32 try_region(struct kit_buf *buf, enum dat_mem_type type,
		      union dat_region_description region, u64 length, u32 privileges, u32 optimize)
{
	buf->exposed = privileges & ~KIT_LOCAL;
	return dat_lmr_kcreate(buf->kit->ia, type, region, length, buf->kit->pz, privileges,
			       optimize, &buf->lmr, &buf->lmr_context, &buf->rmr_context,
			       &buf->size, &buf->address);
}

static u32 try_pointer(struct kit *kit, enum dat_mem_type type, void *pointer, u64 length)
{
	union dat_region_description region = { .for_pointer = pointer };
	struct kit_buf buf = { .kit = kit };

	return try_region(&buf, type, region, length, KIT_ALL, 0);
}

static const struct memory {
	const char *name;
	enum dat_mem_type type;
	bool scattered;
	u32 optimize;
} memories[] = {
	{ "kmalloc", DAT_MEM_TYPE_VIRTUAL },
	{ "vmalloc", DAT_MEM_TYPE_VIRTUAL, true },
	{ "zero_based", DAT_MEM_TYPE_VIRTUAL, true, DAT_MEM_ZERO_BASED_FLAG },
	{ "lmr", DAT_MEM_TYPE_LMR, true },
	{ "physical", DAT_MEM_TYPE_PHYSICAL, true },
	{ "platform", DAT_MEM_TYPE_PLATFORM, true },
	{ "ia", DAT_MEM_TYPE_IA },
	{ "bypass", DAT_MEM_TYPE_BYPASS },
};

static void memory_name(const struct memory *memory, char *name)
{
	strscpy(name, memory->name, KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(memory, memories, memory_name);

static union dat_region_description describe(struct kit *kit, enum dat_mem_type type, u8 *data)
{
	union dat_region_description region = { .for_va = data };
	u64 *pages = kit_alloc(kit, PAGES * sizeof(*pages));
	int i;

	if (type == DAT_MEM_TYPE_LMR) {
		region.for_lmr_handle = kit_register(kit, data, BYTES, DAT_MEM_PRIV_NONE_FLAG)->lmr;
	} else if (type == DAT_MEM_TYPE_PHYSICAL) {
		for (i = 0; i < PAGES; i++)
			pages[i] = page_to_phys(vmalloc_to_page(data + i * PAGE_SIZE));
		region.for_array = pages;
	} else if (type == DAT_MEM_TYPE_PLATFORM) {
		region.for_pointer = page_list(kit, data, BYTES, NULL);
	} else if (type != DAT_MEM_TYPE_VIRTUAL) {
		KIT_OK(kit->test, dat_ia_dma_map(kit->ia, data, BYTES, &region.for_pa));
	}
	return region;
}

static void each_type_serves_local_and_remote_access(struct kunit *test)
{
	const struct memory *memory = test->param_value;
	enum dat_mem_type type = memory->type;
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *buf = kit_alloc(r->kit, sizeof(*buf));
	u32 privileges = type == DAT_MEM_TYPE_BYPASS ? KIT_LOCAL : KIT_ALL;
	u64 length = type == DAT_MEM_TYPE_PHYSICAL ? PAGES : BYTES, across = PAGE_SIZE - 99;
	union dat_region_description region;
	struct dat_lmr_triplet local;

	buf->kit = r->kit;
	buf->data = (memory->scattered ? kit_valloc : kit_alloc)(r->kit, 4 * PAGE_SIZE);
	region = describe(r->kit, type, buf->data);
	KIT_OK(test, try_region(buf, type, region, type == DAT_MEM_TYPE_LMR ? 0 : length,
				privileges, memory->optimize));
	KIT_EQ(test, buf->size, BYTES);
	if (memory->optimize || type == DAT_MEM_TYPE_PHYSICAL || type == DAT_MEM_TYPE_PLATFORM)
		KIT_EQ(test, buf->address, 0);
	else
		KIT_EQ(test, buf->address,
		       type >= DAT_MEM_TYPE_IA ? region.for_pa : (unsigned long)buf->data);

	local = kit_local(buf, across, RIG_BYTES);
	KIT_OK(test, dat_ep_post_recv(r->b->ep, 1, &local, kit_cookie(1), 0));
	KIT_OK(test, kit_send(r->a, r->src, RIG_BYTES, 1, 0));
	KIT_DONE(test, r->b->recv, 1);
	KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, 2));
	KIT_OK(test, dat_ep_post_send(r->a->ep, 1, &local, kit_cookie(2), 0));
	KIT_DONE(test, r->a->request, 1);
	KIT_DONE(test, r->a->request, 2);
	KIT_DONE(test, r->b->recv, 2);
	KIT_TRUE(test, kit_holds(buf, across, RIG_BYTES, RIG_SEED));
	KIT_TRUE(test, kit_holds(r->dst, 0, RIG_BYTES, RIG_SEED));

	if (type == DAT_MEM_TYPE_BYPASS) {
		UNSUPPORTED(test, try_region(buf, type, region, length, KIT_ALL, 0));
		return;
	}
	write_lands(r, kit_remote(buf, across + PAGE_SIZE, RIG_BYTES));
	KIT_TRUE(test, kit_holds(buf, across + PAGE_SIZE, RIG_BYTES, RIG_SEED));
	kit_fill(buf, across, RIG_BYTES, 5);
	read_returns(r, kit_remote(buf, across, RIG_BYTES), 5);
	KIT_OK(test, dat_lmr_free(buf->lmr));
}

static void memory_that_the_adapter_cannot_reach_is_refused(struct kunit *test)
{
	struct kit *kit = test->priv;
	u8 *data = kit_valloc(kit, BYTES);
	struct scatterlist *list = page_list(kit, data, BYTES, NULL);
	u64 on_stack = 1;

	BAD_ARG(test, try_pointer(kit, DAT_MEM_TYPE_VIRTUAL, &on_stack, 8), 3);
	BAD_ARG(test, try_pointer(kit, DAT_MEM_TYPE_VIRTUAL, NULL, 8), 3);
	BAD_ARG(test, try_pointer(kit, DAT_MEM_TYPE_VIRTUAL, (void *)PAGE_SIZE, 8), 3);
	BAD_ARG(test, try_pointer(kit, DAT_MEM_TYPE_VIRTUAL, data, BYTES + 1), 3);
	BAD_ARG(test, try_pointer(kit, DAT_MEM_TYPE_PHYSICAL, &on_stack, 1), 3);
	on_stack = BIT_ULL(50);
	BAD_ARG(test, try_pointer(kit, DAT_MEM_TYPE_PHYSICAL, &on_stack, 1), 3);
	BAD_ARG(test, try_pointer(kit, DAT_MEM_TYPE_IA, kit, 8), 3);
	BAD_ARG(test, try_pointer(kit, DAT_MEM_TYPE_PLATFORM, list, BYTES + 1), 3);
	list->length--;
	BAD_ARG(test, try_pointer(kit, DAT_MEM_TYPE_PLATFORM, list, BYTES - 1), 3);
	list->length = 0;
	BAD_ARG(test, try_pointer(kit, DAT_MEM_TYPE_PLATFORM, list, 8), 3);
	TOO_LONG(test, try_pointer(kit, DAT_MEM_TYPE_VIRTUAL, data, 0));
	TOO_LONG(test, try_pointer(kit, DAT_MEM_TYPE_IA, data, 0));
	TOO_LONG(test, try_pointer(kit, DAT_MEM_TYPE_VIRTUAL, data, U64_MAX));
	TOO_LONG(test, try_pointer(kit, DAT_MEM_TYPE_VIRTUAL, data + 1,
				   kit->attr.max_lmr_block_size));
	UNSUPPORTED(test, try_pointer(kit, 0x02, data, 8));
	KIT_OK(test, dat_pz_free(kit->pz));
}

static void query_and_hint_describe_a_region(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_buf *buf = kit_buf(kit, 100, KIT_ALL);
	struct dat_lmr_param param;
	u64 length, alignment;

	KIT_OK(test, dat_lmr_query(buf->lmr, DAT_LMR_FIELD_ALL, &param));
	KIT_TRUE(test, param.ia_handle == kit->ia && param.pz_handle == kit->pz);
	KIT_TRUE(test, param.mem_type == DAT_MEM_TYPE_VIRTUAL && param.mem_priv == KIT_ALL);
	KIT_TRUE(test, param.region_desc.for_va == buf->data && param.length == 100);
	KIT_TRUE(test, param.registered_address == buf->address && param.registered_size == 100);
	KIT_EQ(test, param.lmr_context, buf->lmr_context);
	KIT_EQ(test, param.rmr_context, buf->rmr_context);
	KIT_EQ(test, kit_buf(kit, 100, KIT_LOCAL)->rmr_context, 0);
	BAD_ARG(test, try_region(buf, 0, param.region_desc, 8, 0x80, 0), 6);
	BAD_ARG(test, try_region(buf, 0, param.region_desc, 8, KIT_LOCAL, 0x80), 7);

	KIT_OK(test, dat_ia_memtype_hint(kit->ia, 0, 100, 0, &length, &alignment));
	KIT_TRUE(test, length >= 100 && is_power_of_2(alignment));
	KIT_OK(test, dat_ia_memtype_hint(kit->ia, 0, U64_MAX, 0, &length, &alignment));
	KIT_EQ(test, length, kit->attr.max_lmr_block_size);
	UNSUPPORTED(test, dat_ia_memtype_hint(kit->ia, 0x02, 1, 0, &length, &alignment));
	BAD_ARG(test, dat_ia_memtype_hint(kit->ia, 0, 1, 0, NULL, &alignment), 5);
	BAD_ARG(test, dat_ia_memtype_hint(kit->ia, 0, 1, 0, &length, NULL), 6);
}

static void mapping_stays_while_a_region_lies_in_it(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_buf buf = { .kit = kit };
	union dat_region_description region;
	void *data = kit_alloc(kit, 256);
	u64 address;

	BAD_ARG(test, dat_ia_dma_map(kit->ia, kit_valloc(kit, 8), 8, &address), 2);
	BAD_ARG(test, dat_ia_dma_map(kit->ia, NULL, 8, &address), 2);
	BAD_ARG(test, dat_ia_dma_map(kit->ia, data, 8, NULL), 4);
	TOO_LONG(test, dat_ia_dma_map(kit->ia, data, 0, &address));
	KIT_OK(test, dat_ia_dma_map(kit->ia, data, 256, &address));
	region.for_pa = address + 200;
	BAD_ARG(test, try_region(&buf, DAT_MEM_TYPE_IA, region, 57, KIT_LOCAL, 0), 3);
	KIT_OK(test, try_region(&buf, DAT_MEM_TYPE_IA, region, 56, KIT_LOCAL, 0));
	BAD_STATE(test, dat_ia_dma_unmap(kit->ia, address), LMR_IN_USE);
	KIT_OK(test, dat_lmr_free(buf.lmr));
	BAD_ARG(test, dat_ia_dma_unmap(kit->ia, address + 1), 2);
	KIT_OK(test, dat_ia_dma_unmap(kit->ia, address));
	BAD_ARG(test, dat_ia_dma_unmap(kit->ia, address), 2);
}

static void same_buffer_registers_twice_under_two_contexts(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *first = r->src;

	r->src = kit_register(r->kit, first->data, RIG_BYTES, KIT_LOCAL);
	KIT_TRUE(test, r->src->lmr_context != first->lmr_context);
	KIT_OK(test, dat_lmr_free(first->lmr));
	carries_data(r);
}

static void peer_has_only_the_rights_and_the_range_that_it_was_given(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *readable = kit_buf(r->kit, 64, DAT_MEM_PRIV_READ_FLAG);
	struct kit_buf *writable = kit_register(r->kit, kit_alloc(r->kit, 256) + 64, 64,
						DAT_MEM_PRIV_WRITE_FLAG);

	write_is_refused(r, kit_remote(readable, 0, 64));
	KIT_TRUE(test, kit_holds(readable, 0, 64, 0));
	reconnect(r);
	write_lands(r, kit_remote(writable, 0, 64));
	read_is_refused(r, kit_remote(writable, 0, 64));
	reconnect(r);
	write_is_refused(r, kit_remote(writable, -1, 8));
	reconnect(r);
	write_is_refused(r, kit_remote(writable, 60, 8));
	KIT_TRUE(test, kit_holds(writable, 0, 64, RIG_SEED));
	KIT_EQ(test, writable->data[-1] | writable->data[64], 0);
}

static void peer_cannot_reach_another_pz(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *foreign;

	KIT_OK(test, dat_pz_create(r->kit->ia, &r->kit->pz));
	foreign = kit_buf(r->kit, 64, KIT_ALL);
	write_is_refused(r, kit_remote(foreign, 0, 64));
	KIT_TRUE(test, kit_holds(foreign, 0, 64, 0));
}

static void key_of_a_freed_region_fails_and_the_memory_is_untouched(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *window = kit_buf(r->kit, 64, KIT_ALL);

	write_lands(r, kit_remote(window, 0, 64));
	KIT_OK(test, dat_lmr_free(window->lmr));
	memset(window->data, 0x5a, 64);
	write_is_refused(r, kit_remote(window, 0, 64));
	reconnect(r);
	read_is_refused(r, kit_remote(window, 0, 64));
	KIT_TRUE(test, !memchr_inv(window->data, 0x5a, 64));
}

/* KASAN reports it if the message lands. */
static void no_message_lands_in_a_buffer_that_was_freed(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	void *memory = kunit_kzalloc(test, RIG_BYTES, GFP_KERNEL);
	struct kit_buf *buf = kit_register(r->kit, memory, RIG_BYTES, KIT_LOCAL);

	KIT_OK(test, kit_recv(r->b, buf, RIG_BYTES, 1));
	KIT_OK(test, dat_lmr_free(buf->lmr));
	kunit_kfree(test, memory);
	KIT_OK(test, kit_send(r->a, r->src, RIG_BYTES, 1, 0));
	KIT_DTO(test, r->b->recv, 1, KIT_ANY_ERROR);
	CONN_EVENT(test, r->b, BROKEN);
	KIT_ENDED(test, r->a);
}

/* The EP remembers the region of its last post, and must forget it. */
static void post_that_repeats_a_freed_region_is_refused(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_pair pair = kit_pair(kit, NULL);
	struct kit_buf *source = kit_buf(kit, 256, KIT_LOCAL);
	struct kit_buf *target = kit_buf(kit, 256, KIT_ALL);

	KIT_OK(test, kit_write(pair.active, source, kit_remote(target, 0, 256), 1));
	KIT_DONE(test, pair.active->request, 1);
	KIT_OK(test, dat_lmr_free(source->lmr));
	KIT_FAILS(test, kit_write(pair.active, source, kit_remote(target, 0, 256), 2),
		  DAT_PRIVILEGES_VIOLATION);
}

static void free_fails_early_receives_in_their_turn(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit_buf *doomed = kit_buf(r->kit, 64, KIT_LOCAL);
	int i;

	for (i = 0; i < 4; i++)
		KIT_OK(test, kit_recv(r->b, i % 2 ? r->dst : doomed, 64, i));
	KIT_OK(test, dat_lmr_free(doomed->lmr));
	KIT_DTO(test, r->b->recv, 0, DAT_DTO_ERR_LOCAL_PROTECTION);
	KIT_EMPTY(test, r->b->recv);
	kit_connect(r->a, r->b);
	KIT_OK(test, kit_send(r->a, r->src, 64, 1, 0));
	KIT_OK(test, kit_send(r->a, r->src, 64, 3, 0));
	KIT_DONE(test, r->b->recv, 1);
	KIT_DTO(test, r->b->recv, 2, DAT_DTO_ERR_LOCAL_PROTECTION);
	KIT_DONE(test, r->b->recv, 3);
	KIT_TRUE(test, kit_holds(doomed, 0, 64, 0));
}

static void free_waits_for_a_suppressed_request_and_keeps_the_connection(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	ping(r->a, r->b);
	KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, 1));
	KIT_OK(test, kit_send(r->a, r->src, RIG_BYTES, 1, SUPPRESS));
	KIT_OK(test, dat_lmr_free(r->src->lmr));
	memset(r->src->data, 0, RIG_BYTES);
	KIT_DONE(test, r->b->recv, 1);
	KIT_TRUE(test, kit_holds(r->dst, 0, RIG_BYTES, RIG_SEED));
	ping(r->a, r->b);
}

static void free_breaks_a_connection_whose_request_is_stuck(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	stall_send(r, 1);
	KIT_OK(test, dat_lmr_free(r->src->lmr));
	IN_STATE(test, r->a, DISCONNECTED);
	FLUSHED(test, r->a->request, 1);
	CONN_EVENT(test, r->a, BROKEN);
}

static void one_sync_covers_regions_of_several_pzs(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_buf *first = kit_buf(kit, 64, KIT_LOCAL), *second;
	struct dat_lmr_triplet ranges[3] = { kit_local(first, 0, 64) };

	KIT_OK(test, dat_pz_create(kit->ia, &kit->pz));
	second = kit_buf(kit, 64, KIT_LOCAL);
	ranges[2] = kit_local(second, 1, 63);
	KIT_OK(test, dat_lmr_sync_rdma_read(kit->ia, ranges, 3));
	KIT_OK(test, dat_lmr_sync_rdma_write(kit->ia, ranges, 3));
	KIT_OK(test, dat_lmr_sync_rdma_write(kit->ia, NULL, 0));
	BAD_ARG(test, dat_lmr_sync_rdma_read(kit->ia, NULL, 1), 2);
	ranges[2].segment_length++;
	BAD_ARG(test, dat_lmr_sync_rdma_read(kit->ia, ranges, 3), 2);
	KIT_OK(test, dat_lmr_free(first->lmr));
	BAD_ARG(test, dat_lmr_sync_rdma_write(kit->ia, ranges, 1), 2);
}

static struct kunit_case lmr_cases[] = {
	KUNIT_CASE_PARAM(each_type_serves_local_and_remote_access, memory_gen_params),
	KUNIT_CASE(memory_that_the_adapter_cannot_reach_is_refused),
	KUNIT_CASE(query_and_hint_describe_a_region),
	KUNIT_CASE(mapping_stays_while_a_region_lies_in_it),
	KUNIT_CASE(same_buffer_registers_twice_under_two_contexts),
	KUNIT_CASE(peer_has_only_the_rights_and_the_range_that_it_was_given),
	KUNIT_CASE(peer_cannot_reach_another_pz),
	KUNIT_CASE(key_of_a_freed_region_fails_and_the_memory_is_untouched),
	KUNIT_CASE(no_message_lands_in_a_buffer_that_was_freed),
	KUNIT_CASE(post_that_repeats_a_freed_region_is_refused),
	KUNIT_CASE(free_fails_early_receives_in_their_turn),
	KUNIT_CASE(free_waits_for_a_suppressed_request_and_keeps_the_connection),
	KUNIT_CASE(free_breaks_a_connection_whose_request_is_stuck),
	KUNIT_CASE(one_sync_covers_regions_of_several_pzs),
	{}
};

CONFORMANCE_SUITE(lmr);
