// SPDX-License-Identifier: GPL-2.0-only
/* Posts straight from scatterlists, and registration for the length of one I/O. */
#include <linux/mm.h>
#include <linux/vmalloc.h>
#include "conformance.h"

/* No two pieces of a comb share a cache line, which DMA does not allow. */
#define STRIDE	128
#define PIECE	7

struct scatterlist *page_list(struct kit *kit, void *data, u32 length, int *nents)
{
	int i, count = DIV_ROUND_UP(offset_in_page(data) + length, PAGE_SIZE);
	struct scatterlist *sg = kit_alloc(kit, count * sizeof(*sg));

	sg_init_table(sg, count);
	for (i = 0; i < count; i++) {
		u32 part = min_t(u32, length, PAGE_SIZE - offset_in_page(data));

		sg_set_page(&sg[i], vmalloc_to_page(data), part, offset_in_page(data));
		data += part;
		length -= part;
	}
	if (nents)
		*nents = count;
	return sg;
}

static struct scatterlist *comb(struct kit *kit, int count, u8 seed)
{
	struct scatterlist *sg = kit_alloc(kit, count * sizeof(*sg));
	u8 *data = kit_alloc(kit, count * STRIDE);
	int i;

	sg_init_table(sg, count);
	for (i = 0; i < count; i++)
		sg_set_buf(&sg[i], data + i * STRIDE + 1, PIECE);
	for (i = 0; i < count * PIECE; i++)
		data[i / PIECE * STRIDE + 1 + i % PIECE] = kit_pattern(seed, i);
	return sg;
}

static bool holds(const u8 *data, u32 length, u8 seed)
{
	while (length--)
		if (data[length] != kit_pattern(seed, length))
			return false;
	return true;
}

static void send_takes_as_many_entries_as_the_ia_says(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_ep_attr attr = kit_ep_attr(kit);
	int max = kit->attr.max_sg_per_send;
	struct scatterlist *sg = comb(kit, max + 1, 2);
	struct rig *r;

	need_extension(kit, DAT_EXT_POST_SG);
	attr.max_request_iov = max;
	r = connected_rig(test, &attr);
	BAD_ARG(test, dat_ep_post_send_sg(r->a->ep, sg, max + 1, NO_COOKIE, 0), 3);
	BAD_ARG(test, dat_ep_post_send_sg(r->a->ep, NULL, 1, NO_COOKIE, 0), 2);
	if (max > 1)
		BAD_ARG(test, dat_ep_post_send_sg(r->a->ep, comb(kit, 1, 0), 2, NO_COOKIE, 0), 2);
	BAD_ARG(test, dat_ep_post_send_sg(r->a->ep, sg, 1, NO_COOKIE, UNSIGNALLED), 5);
	KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, 1));
	KIT_OK(test, recv_empty(r->b, 2));
	KIT_OK(test, dat_ep_post_send_sg(r->a->ep, sg, max, kit_cookie(1), 0));
	KIT_OK(test, dat_ep_post_send_sg(r->a->ep, NULL, 0, kit_cookie(2), 0));
	KIT_EQ(test, KIT_DONE(test, r->a->request, 1).transfered_length, max * PIECE);
	KIT_DONE(test, r->b->recv, 1);
	KIT_DONE(test, r->b->recv, 2);
	KIT_TRUE(test, kit_holds(r->dst, 0, max * PIECE, 2));
}

static void list_longer_than_the_send_queue_has_one_completion(struct kunit *test)
{
	enum { FETCHED = 100 };
	struct kit *kit = test->priv;
	int i, max = kit->attr.max_sg_per_rdma;
	struct scatterlist *from = comb(kit, max + 1, 2), *to = comb(kit, FETCHED + 1, 0);
	struct kit_buf *window = kit_buf(kit, max * PIECE, KIT_ALL);
	struct dat_rmr_triplet remote = kit_remote(window, 0, max * PIECE);
	struct dat_ep_attr attr = kit_ep_attr(kit);
	struct rig *r;

	need_extension(kit, DAT_EXT_POST_SG);
	attr.max_request_dtos = 2;
	attr.max_request_iov = 1;
	r = connected_rig(test, &attr);
	BAD_ARG(test, dat_ep_post_rdma_write_sg(r->a->ep, from, max + 1, NO_COOKIE, &remote, 0), 3);
	BAD_ARG(test, dat_ep_post_rdma_read_sg(r->a->ep, from, max + 1, NO_COOKIE, &remote, 0), 3);
	TOO_LONG(test, dat_ep_post_rdma_read_sg(r->a->ep, to, FETCHED, NO_COOKIE, &remote, 0));
	KIT_OK(test, dat_ep_post_rdma_write_sg(r->a->ep, from, max, kit_cookie(1), &remote, 0));
	remote.segment_length = FETCHED * PIECE - 1;
	KIT_OK(test, dat_ep_post_rdma_read_sg(r->a->ep, to, FETCHED + 1, kit_cookie(2), &remote,
					      FENCE));
	KIT_EQ(test, KIT_DONE(test, r->a->request, 1).transfered_length, max * PIECE);
	KIT_EQ(test, KIT_DONE(test, r->a->request, 2).transfered_length, FETCHED * PIECE - 1);
	KIT_EMPTY(test, r->a->request);
	KIT_TRUE(test, kit_holds(window, 0, max * PIECE, 2));
	for (i = 0; i < (FETCHED + 1) * PIECE; i++)
		KIT_EQ(test, ((u8 *)sg_virt(&to[i / PIECE]))[i % PIECE],
		       i < remote.segment_length ? kit_pattern(2, i) : 0);
}

static void read_fills_a_list_of_pages(struct kunit *test)
{
	u32 length = 5 * PAGE_SIZE;
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *window = kit_buf(r->kit, length, KIT_ALL);
	struct dat_rmr_triplet remote = kit_remote(window, 0, length);
	u8 *data = kit_valloc(r->kit, length + PAGE_SIZE) + 99;
	struct scatterlist *sg;
	int nents;

	need_extension(r->kit, DAT_EXT_POST_SG);
	sg = page_list(r->kit, data, length, &nents);
	kit_fill(window, 0, length, 3);
	KIT_OK(test, dat_ep_post_rdma_read_sg(r->a->ep, sg, nents, kit_cookie(1), &remote, 0));
	KIT_DONE(test, r->a->request, 1);
	KIT_TRUE(test, holds(data, length, 3) && !data[-1] && !data[length]);
}

static void lists_cut_short_by_a_disconnect_complete_once(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct kit_buf *window = kit_buf(r->kit, 200 * PIECE, KIT_ALL);
	struct dat_rmr_triplet remote = kit_remote(window, 0, window->size);
	struct scatterlist *first = comb(r->kit, 200, 0), *second = comb(r->kit, 200, 0);

	need_extension(r->kit, DAT_EXT_POST_SG);
	KIT_OK(test, dat_ep_post_rdma_read_sg(r->a->ep, first, 200, kit_cookie(1), &remote, 0));
	KIT_OK(test, dat_ep_disconnect(r->a->ep, ABRUPT));
	KIT_OK(test, dat_ep_post_rdma_write_sg(r->a->ep, second, 200, kit_cookie(2), &remote, 0));
	KIT_DTO(test, r->a->request, 1, KIT_ANY_STATUS);
	FLUSHED(test, r->a->request, 2);
	KIT_EMPTY(test, r->a->request);
}

static void bind_list(struct rig *r, struct dat_rmr *rmr, u8 *data, u32 privileges,
		      struct dat_rmr_triplet *remote)
{
	int nents;
	struct scatterlist *sg = page_list(r->kit, data, RIG_BYTES, &nents);

	KIT_OK(r->test, dat_rmr_bind_sg(rmr, sg, nents, privileges, r->b->ep, kit_cookie(1), 0,
					remote));
	bind_event(r->b, 1, DAT_RMR_BIND_SUCCESS);
	KIT_EQ(r->test, remote->target_address, offset_in_page(data));
	KIT_EQ(r->test, remote->segment_length, RIG_BYTES);
}

static void each_io_has_a_fresh_key_and_needs_no_sync(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	u8 *data = kit_valloc(r->kit, 2 * PAGE_SIZE) + PAGE_SIZE - 99;
	struct dat_rmr_triplet remote, first;
	struct dat_rmr *rmr;
	int io;

	need_extension(r->kit, DAT_EXT_BIND_SG);
	KIT_OK(test, dat_rmr_create_sized(r->kit->pz, 2, &rmr));
	ping(r->a, r->b);
	for (io = 0; io < 3; io++) {
		kit_fill(r->src, 0, RIG_BYTES, 2 + io);
		bind_list(r, rmr, data, io ? DAT_MEM_PRIV_REMOTE_WRITE_FLAG : KIT_REMOTE, &remote);
		if (!io)
			first = remote;
		write_lands(r, remote);
		if (io == 0) {
			KIT_OK(test, dat_rmr_invalidate(rmr, r->b->ep, kit_cookie(2), 0));
			bind_event(r->b, 2, DAT_RMR_BIND_SUCCESS);
		} else if (io == 1) {
			KIT_OK(test, recv_empty(r->b, 2));
			KIT_OK(test, dat_ep_post_send_with_invalidate(r->a->ep, 0, NULL, NO_COOKIE,
								      SUPPRESS, true,
								      remote.rmr_context));
			KIT_EQ(test, KIT_DONE(test, r->b->recv, 2).rmr_context, remote.rmr_context);
		} else {
			KIT_OK(test, dat_rmr_revoke(rmr));
		}
		KIT_TRUE(test, holds(data, RIG_BYTES, 2 + io));
	}
	bind_list(r, rmr, data, DAT_MEM_PRIV_REMOTE_READ_FLAG, &remote);
	read_returns(r, remote, 4);
	read_is_refused(r, first);
}

static void bind_refuses_a_list_with_a_gap_or_too_many_pages(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct scatterlist *gaps = comb(r->kit, 2, 0), *pages;
	struct dat_ep *ep = r->a->ep;
	struct dat_rmr_triplet out;
	struct dat_rmr *rmr;

	need_extension(r->kit, DAT_EXT_BIND_SG);
	pages = page_list(r->kit, kit_valloc(r->kit, 3 * PAGE_SIZE), 3 * PAGE_SIZE, NULL);
	KIT_OK(test, dat_rmr_create_sized(r->kit->pz, 2, &rmr));
	BAD_ARG(test, dat_rmr_bind_sg(rmr, NULL, 1, KIT_REMOTE, ep, NO_COOKIE, 0, &out), 2);
	BAD_ARG(test, dat_rmr_bind_sg(rmr, gaps, 2, KIT_REMOTE, ep, NO_COOKIE, 0, &out), 2);
	BAD_ARG(test, dat_rmr_bind_sg(rmr, pages, 0, KIT_REMOTE, ep, NO_COOKIE, 0, &out), 3);
	BAD_ARG(test, dat_rmr_bind_sg(rmr, pages, 1, 0x80, ep, NO_COOKIE, 0, &out), 4);
	BAD_ARG(test, dat_rmr_bind_sg(rmr, pages, 1, 0, ep, NO_COOKIE, SOLICITED, &out), 7);
	BAD_ARG(test, dat_rmr_bind_sg(rmr, pages, 1, KIT_REMOTE, ep, NO_COOKIE, 0, NULL), 8);
	TOO_LONG(test, dat_rmr_bind_sg(rmr, pages, 3, KIT_REMOTE, ep, NO_COOKIE, 0, &out));
	KIT_EMPTY(test, r->a->request);
}

static struct kunit_case scatter_cases[] = {
	KUNIT_CASE(send_takes_as_many_entries_as_the_ia_says),
	KUNIT_CASE(list_longer_than_the_send_queue_has_one_completion),
	KUNIT_CASE(read_fills_a_list_of_pages),
	KUNIT_CASE(lists_cut_short_by_a_disconnect_complete_once),
	KUNIT_CASE(each_io_has_a_fresh_key_and_needs_no_sync),
	KUNIT_CASE(bind_refuses_a_list_with_a_gap_or_too_many_pages),
	{}
};

CONFORMANCE_SUITE(scatter);
