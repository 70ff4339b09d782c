// SPDX-License-Identifier: GPL-2.0-only
/* Each limit of dat_ia_query() works at its value, and is refused one above. */
#include <linux/sizes.h>
#include "conformance.h"

/* The provider's max_objects parameter brings the counts within reach. */
#define REACHABLE 256

static u32 destroy_any(void *handle)
{
	enum dat_handle_type type;
	u32 ret = dat_get_handle_type(handle, &type);

	if (ret)
		return ret;
	switch (type) {
	case DAT_HANDLE_TYPE_EP:
		return dat_ep_free(handle);
	case DAT_HANDLE_TYPE_EVD:
		return dat_evd_free(handle);
	case DAT_HANDLE_TYPE_LMR:
		return dat_lmr_free(handle);
	case DAT_HANDLE_TYPE_RMR:
		return dat_rmr_free(handle);
	case DAT_HANDLE_TYPE_SRQ:
		return dat_srq_free(handle);
	default:
		return dat_pz_free(handle);
	}
}

/* Create until the limit, find the next refused, and make room for one more. */
static void count_is_exact(struct kunit *test, int room, u32 (*create)(struct kit *, void *))
{
	struct kit *kit = test->priv;
	void *handle, *extra;

	if (room > REACHABLE)
		kunit_skip(test, "%d objects are too many: lower max_objects", room);
	while (room--)
		KIT_OK(test, create(kit, &handle));
	NO_ROOM(test, create(kit, &extra));
	KIT_OK(test, destroy_any(handle));
	KIT_OK(test, create(kit, &handle));
}

static u32 create_ep(struct kit *kit, void *ep)
{
	return dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, NULL, ep);
}

static u32 create_evd(struct kit *kit, void *evd)
{
	return dat_evd_kcreate(kit->ia, 1, DAT_UPCALL_DISABLE, NULL, DAT_EVD_DTO_FLAG, evd);
}

static u32 create_pz(struct kit *kit, void *pz)
{
	return dat_pz_create(kit->ia, pz);
}

static u32 create_lmr(struct kit *kit, void *lmr)
{
	union dat_region_description region = { .for_va = kit_alloc(kit, 8) };

	return dat_lmr_kcreate(kit->ia, DAT_MEM_TYPE_VIRTUAL, region, 8, kit->pz, KIT_LOCAL, 0,
			       lmr, NULL, NULL, NULL, NULL);
}

static u32 create_rmr(struct kit *kit, void *rmr)
{
	return dat_rmr_create_sized(kit->pz, 1, rmr);
}

static u32 create_srq(struct kit *kit, void *srq)
{
	struct dat_srq_attr attr = { .max_recv_dtos = 1, .max_recv_iov = 1 };

	return dat_srq_create(kit->ia, kit->pz, &attr, srq);
}

static const struct dat_ia_attr *limits(struct kunit *test)
{
	return &((struct kit *)test->priv)->attr;
}

static void max_eps_is_exact(struct kunit *test)
{
	count_is_exact(test, limits(test)->max_eps, create_ep);
}

/* The async EVD does not count. */
static void max_evds_is_exact(struct kunit *test)
{
	count_is_exact(test, limits(test)->max_evds, create_evd);
}

static void max_pzs_is_exact(struct kunit *test)
{
	count_is_exact(test, limits(test)->max_pzs - 1, create_pz);
}

static void max_lmrs_is_exact(struct kunit *test)
{
	count_is_exact(test, limits(test)->max_lmrs, create_lmr);
}

static void max_rmrs_is_exact(struct kunit *test)
{
	need_rmrs(test->priv);
	count_is_exact(test, limits(test)->max_rmrs, create_rmr);
}

static void max_srqs_is_exact(struct kunit *test)
{
	KIT_OK(test, dat_srq_free(new_srq(test->priv, 1)));
	count_is_exact(test, limits(test)->max_srqs, create_srq);
}

static void max_ep_per_srq_is_exact(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_ep_attr attr = kit_ep_attr(kit);
	struct dat_srq *srq = new_srq(kit, 1);
	int room = kit->attr.max_ep_per_srq;
	struct dat_ep *ep;

	if (room > REACHABLE)
		kunit_skip(test, "%d EPs are too many: lower max_objects", room);
	while (room--)
		KIT_OK(test,
		       dat_ep_create_with_srq(kit->ia, kit->pz, NULL, NULL, NULL, srq, &attr, &ep));
	NO_ROOM(test, dat_ep_create_with_srq(kit->ia, kit->pz, NULL, NULL, NULL, srq, &attr, &ep));
}

static void max_evd_qlen_is_exact(struct kunit *test)
{
	struct kit *kit = test->priv;
	int max = kit->attr.max_evd_qlen;
	struct dat_evd *evd;

	BAD_ARG(test, dat_evd_kcreate(kit->ia, max + 1, 0, NULL, DAT_EVD_CR_FLAG, &evd), 2);
	KIT_OK(test, dat_evd_kcreate(kit->ia, max, 0, NULL, DAT_EVD_CR_FLAG, &evd));
	BAD_ARG(test, dat_evd_resize(evd, max + 1), 2);
	KIT_OK(test, dat_evd_resize(evd, 1));
	KIT_OK(test, dat_evd_resize(evd, max));
}

static const struct ep_limit {
	const char *name;
	size_t field;
	size_t limit;
} ep_limits[] = {
#define EP_LIMIT(field, limit) \
	{ #field, offsetof(struct dat_ep_attr, field), offsetof(struct dat_ia_attr, limit) }
	EP_LIMIT(max_recv_dtos, max_dto_per_ep),
	EP_LIMIT(max_request_dtos, max_dto_per_ep),
	EP_LIMIT(max_recv_iov, max_iov_segments_per_dto),
	EP_LIMIT(max_request_iov, max_iov_segments_per_dto),
	EP_LIMIT(max_rdma_read_in, max_rdma_read_per_ep_in),
	EP_LIMIT(max_rdma_read_out, max_rdma_read_per_ep_out),
	EP_LIMIT(max_rdma_read_iov, max_iov_segments_per_rdma_read),
	EP_LIMIT(max_rdma_write_iov, max_iov_segments_per_rdma_write),
};

static void ep_limit_name(const struct ep_limit *limit, char *name)
{
	strscpy(name, limit->name, KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(ep_limit, ep_limits, ep_limit_name);

/* The adapter sees an EP's limits only when it connects. */
static void ep_connects_at_its_limit_and_is_refused_above(struct kunit *test)
{
	const struct ep_limit *limit = test->param_value;
	struct kit *kit = test->priv;
	struct dat_ep_attr attr = kit_ep_attr(kit), kept;
	int *field = (void *)&attr + limit->field;
	int max = *(int *)((void *)&kit->attr + limit->limit);
	struct kit_end *a, *b;
	struct dat_ep *ep;

	*field = max + 1;
	BAD_ARG(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &attr, &ep), 6);
	*field = -1;
	BAD_ARG(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &attr, &ep), 6);
	*field = max;
	a = kit_end(kit, &attr);
	b = kit_end(kit, NULL);
	kept = ep_param(test, a->ep).ep_attr;
	KIT_EQ(test, *(int *)((void *)&kept + limit->field), max);
	kit_connect(a, b);
	ping(a, b);
}

static void ep_sizes_stop_at_the_limits_of_the_ia(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_ep_attr attr = kit_ep_attr(kit);
	struct dat_ep *ep;

	attr.max_message_size = kit->attr.max_message_size + 1;
	BAD_ARG(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &attr, &ep), 6);
	attr.max_message_size--;
	attr.max_rdma_size = kit->attr.max_rdma_size + 1;
	BAD_ARG(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &attr, &ep), 6);
	attr.max_rdma_size--;
	KIT_OK(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &attr, &ep));
}

/* Every segment is the same region, at both ends. */
static void message_of_the_largest_size_arrives(struct kunit *test)
{
	struct kit *kit = test->priv;
	u64 size = kit->attr.max_message_size, block = min(size, kit->attr.max_lmr_block_size);
	struct dat_ep_attr attr = kit_ep_attr(kit);
	int i, count = div64_u64(size + block - 1, block);
	struct dat_lmr_triplet *from, *to;
	struct kit_buf *src, *dst;
	struct kit_pair pair;

	if (size >= SZ_8M)
		kunit_skip(test, "a message of %llu bytes takes too long in a guest", size);
	attr.max_message_size = size;
	attr.max_recv_iov = count;
	attr.max_request_iov = count;
	pair = kit_pair(kit, &attr);
	src = kit_register(kit, kit_valloc(kit, block), block, KIT_LOCAL);
	dst = kit_register(kit, kit_valloc(kit, block), block, KIT_LOCAL);
	kit_fill(src, 0, block, RIG_SEED);
	from = kit_alloc(kit, count * sizeof(*from));
	to = kit_alloc(kit, count * sizeof(*to));
	for (i = 0; i < count; i++) {
		from[i] = kit_local(src, 0, min(block, size - i * block));
		to[i] = kit_local(dst, 0, from[i].segment_length);
	}

	KIT_OK(test, dat_ep_post_recv(pair.passive->ep, count, to, NO_COOKIE, 0));
	KIT_OK(test, dat_ep_post_send(pair.active->ep, count, from, NO_COOKIE, 0));
	KIT_EQ(test, KIT_DONE(test, pair.passive->recv, 0).transfered_length, size);
	KIT_TRUE(test, kit_holds(dst, 0, block, RIG_SEED));
}

/* Every other byte of a buffer, as count segments. */
static struct dat_lmr_triplet *comb(struct kit_buf *buf, int count)
{
	struct dat_lmr_triplet *iov = kit_alloc(buf->kit, count * sizeof(*iov));
	int i;

	for (i = 0; i < count; i++)
		iov[i] = kit_local(buf, 2 * i, 1);
	return iov;
}

static void combs_match(struct rig *r, int count)
{
	int i;

	for (i = 0; i < 2 * count; i++)
		KIT_EQ(r->test, r->dst->data[i], i % 2 ? 0 : r->src->data[i]);
}

static void message_has_as_many_segments_as_the_ia_says(struct kunit *test)
{
	int max = limits(test)->max_iov_segments_per_dto;
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct dat_lmr_triplet *from, *to;
	struct rig *r;

	attr.max_recv_iov = max;
	attr.max_request_iov = max;
	r = connected_rig(test, &attr);
	from = comb(r->src, max + 1);
	to = comb(r->dst, max + 1);
	BAD_ARG(test, dat_ep_post_recv(r->b->ep, max + 1, to, NO_COOKIE, 0), 2);
	BAD_ARG(test, dat_ep_post_send(r->a->ep, max + 1, from, NO_COOKIE, 0), 2);
	KIT_OK(test, dat_ep_post_recv(r->b->ep, max, to, NO_COOKIE, 0));
	KIT_OK(test, dat_ep_post_send(r->a->ep, max, from, NO_COOKIE, 0));
	KIT_EQ(test, KIT_DONE(test, r->b->recv, 0).transfered_length, max);
	combs_match(r, max);
}

static void rdma_has_as_many_segments_as_the_ia_says(struct kunit *test)
{
	int writes = limits(test)->max_iov_segments_per_rdma_write;
	int reads = limits(test)->max_iov_segments_per_rdma_read;
	struct kit_buf *window = kit_buf(test->priv, RIG_BYTES, KIT_ALL);
	struct dat_rmr_triplet remote = kit_remote(window, 0, RIG_BYTES);
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct dat_lmr_triplet *from, *to;
	struct rig *r;

	attr.max_rdma_write_iov = writes;
	attr.max_rdma_read_iov = reads;
	r = connected_rig(test, &attr);
	from = comb(r->src, writes + 1);
	to = comb(r->dst, reads + 1);
	BAD_ARG(test, dat_ep_post_rdma_write(r->a->ep, writes + 1, from, NO_COOKIE, &remote, 0), 2);
	KIT_OK(test, dat_ep_post_rdma_write(r->a->ep, writes, from, NO_COOKIE, &remote, 0));
	KIT_DONE(test, r->a->request, 0);
	remote.segment_length = reads;
	BAD_ARG(test, dat_ep_post_rdma_read(r->a->ep, reads + 1, to, NO_COOKIE, &remote, 0), 2);
	KIT_OK(test, dat_ep_post_rdma_read(r->a->ep, reads, to, NO_COOKIE, &remote, 0));
	KIT_DONE(test, r->a->request, 0);
	combs_match(r, min(reads, writes));
}

/* mlx5 offers each of the two, and has no queue with both. */
static void deepest_queue_takes_the_most_segments(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct rig *r;
	int i;

	attr.max_request_dtos = limits(test)->max_dto_per_ep;
	attr.max_request_iov = limits(test)->max_iov_segments_per_dto;
	r = idle_rig(test, &attr);
	r->b = kit_end(r->kit, NULL);
	kit_connect(r->a, r->b);
	for (i = 1; i < attr.max_request_dtos; i++)
		KIT_OK(test, dat_ep_post_rdma_write(r->a->ep, 0, NULL, NO_COOKIE,
						    &(struct dat_rmr_triplet){}, SUPPRESS | MORE));
	carries_data(r);
}

static void srq_limits_are_exact(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_srq *srq = new_srq(kit, 1);
	struct dat_srq_attr attr = {
		.max_recv_dtos = kit->attr.max_recv_per_srq + 1,
		.max_recv_iov = 1,
	};

	BAD_ARG(test, dat_srq_resize(srq, attr.max_recv_dtos), 2);
	BAD_ARG(test, dat_srq_create(kit->ia, kit->pz, &attr, &srq), 3);
	attr.max_recv_dtos--;
	KIT_OK(test, dat_srq_create(kit->ia, kit->pz, &attr, &srq));
	kit_connect(kit_end(kit, NULL), srq_end(kit, srq));

	attr.max_recv_dtos = 1;
	attr.max_recv_iov = kit->attr.max_iov_segments_per_dto + 1;
	BAD_ARG(test, dat_srq_create(kit->ia, kit->pz, &attr, &srq), 3);
	attr.max_recv_iov--;
	KIT_OK(test, dat_srq_create(kit->ia, kit->pz, &attr, &srq));
}

static void max_rmr_pages_is_exact(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_rmr *rmr;

	need_rmrs(kit);
	BAD_ARG(test, dat_rmr_create_sized(kit->pz, kit->attr.max_rmr_pages + 1, &rmr), 2);
	BAD_ARG(test, dat_rmr_create_sized(kit->pz, 0, &rmr), 2);
	KIT_OK(test, dat_rmr_create_sized(kit->pz, kit->attr.max_rmr_pages, &rmr));
}

static void region_of_the_largest_size_is_reached_to_its_end(struct kunit *test)
{
	struct kit *kit = test->priv;
	u64 max = kit->attr.max_lmr_block_size;
	union dat_region_description region;
	struct kit_buf *big;
	struct dat_lmr *lmr;
	struct rig *r;

	if (max > SZ_64M)
		kunit_skip(test, "a region of %llu bytes is too large to allocate", max);
	region.for_va = kit_valloc(kit, max + 1);
	KIT_FAILS(test, dat_lmr_kcreate(kit->ia, DAT_MEM_TYPE_VIRTUAL, region, max + 1, kit->pz,
					KIT_ALL, 0, &lmr, NULL, NULL, NULL, NULL),
		  DAT_LENGTH_ERROR);
	KIT_OK(test, dat_lmr_free(kit_register(kit, region.for_va + 1, max - 1, KIT_ALL)->lmr));

	big = kit_register(kit, region.for_va, max, KIT_ALL);
	r = connected_rig(test, NULL);
	write_lands(r, kit_remote(big, max - 99, 99));
	KIT_TRUE(test, kit_holds(big, max - 99, 99, RIG_SEED));
	write_is_refused(r, kit_remote(big, max - 98, 99));
	KIT_EQ(test, big->data[max], 0);
}

static struct kunit_case limits_cases[] = {
	KUNIT_CASE(max_eps_is_exact),
	KUNIT_CASE(max_evds_is_exact),
	KUNIT_CASE(max_pzs_is_exact),
	KUNIT_CASE(max_lmrs_is_exact),
	KUNIT_CASE(max_rmrs_is_exact),
	KUNIT_CASE(max_srqs_is_exact),
	KUNIT_CASE(max_ep_per_srq_is_exact),
	KUNIT_CASE(max_evd_qlen_is_exact),
	KUNIT_CASE_PARAM(ep_connects_at_its_limit_and_is_refused_above, ep_limit_gen_params),
	KUNIT_CASE(ep_sizes_stop_at_the_limits_of_the_ia),
	KUNIT_CASE(message_of_the_largest_size_arrives),
	KUNIT_CASE(message_has_as_many_segments_as_the_ia_says),
	KUNIT_CASE(rdma_has_as_many_segments_as_the_ia_says),
	KUNIT_CASE(srq_limits_are_exact),
	KUNIT_CASE(max_rmr_pages_is_exact),
	KUNIT_CASE(deepest_queue_takes_the_most_segments),
	KUNIT_CASE(region_of_the_largest_size_is_reached_to_its_end),
	{}
};

CONFORMANCE_SUITE(limits);
