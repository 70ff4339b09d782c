// SPDX-License-Identifier: GPL-2.0-only
/* Handles: their types, their contexts, and what each call does with a bad one. */
#include "conformance.h"

#define NUM_TYPES (DAT_HANDLE_TYPE_SRQ + 1)
#define HANDLE(type) h[DAT_HANDLE_TYPE_##type]

/* One live object of each type. */
static void make_one_of_each(struct kit *kit, void **h)
{
	struct kit_listener *listener = kit_listen(kit, DAT_PSP_CONSUMER_FLAG);
	struct kit_end *end = kit_end(kit, NULL);
	struct dat_rsp *rsp;

	KIT_OK(kit->test, dat_rsp_create(kit->ia, free_qual(kit), NULL, listener->evd, &rsp));
	KIT_OK(kit->test, kit_dial(end, listener->qual));
	HANDLE(CR) = kit_request(listener);
	HANDLE(EP) = end->ep;
	HANDLE(EVD) = end->conn;
	HANDLE(IA) = kit->ia;
	HANDLE(LMR) = kit_buf(kit, 64, KIT_LOCAL)->lmr;
	HANDLE(PSP) = listener->psp;
	HANDLE(PZ) = kit->pz;
	HANDLE(RMR) = new_rmr(kit);
	HANDLE(RSP) = rsp;
	HANDLE(SRQ) = new_srq(kit, 2);
}

static void ia_calls_refuse(struct kunit *test, void *bad)
{
	struct dat_evd_attr evd_attr = { .min_qlen = 1, .flags = DAT_EVD_DTO_FLAG };
	struct dat_srq_attr srq_attr = { .max_recv_dtos = 1, .max_recv_iov = 1 };
	union dat_region_description region = { .for_va = test->priv };
	struct kit *kit = test->priv;
	struct dat_ep_attr attr = kit_ep_attr(kit);
	struct dat_lmr_triplet triplet = {};
	void *out = kit_alloc(kit, sizeof(u64));

	BAD_HANDLE(test, dat_ia_query(bad, NULL, 0, NULL, 0, NULL), IA);
	BAD_HANDLE(test, dat_ia_close(bad, ABRUPT), IA);
	BAD_HANDLE(test, dat_ia_memtype_hint(bad, 0, 1, 0, out, out), IA);
	BAD_HANDLE(test, dat_ia_dma_map(bad, out, 8, out), IA);
	BAD_HANDLE(test, dat_ia_dma_unmap(bad, 0), IA);
	BAD_HANDLE(test, dat_pz_create(bad, out), IA);
	BAD_HANDLE(test, dat_evd_kcreate(bad, 1, 0, NULL, DAT_EVD_DTO_FLAG, out), IA);
	BAD_HANDLE(test, dat_evd_kcreate_attr(bad, &evd_attr, out), IA);
	BAD_HANDLE(test, dat_ep_create(bad, NULL, NULL, NULL, NULL, NULL, out), IA);
	BAD_HANDLE(test, dat_ep_create_with_srq(bad, NULL, NULL, NULL, NULL, NULL, &attr, out), IA);
	BAD_HANDLE(test, dat_psp_create(bad, 2000, NULL, 0, out), IA);
	BAD_HANDLE(test, dat_psp_create_any(bad, out, NULL, 0, out), IA);
	BAD_HANDLE(test, dat_psp_create_at(bad, 2000, NULL, 0, out, NULL), IA);
	BAD_HANDLE(test, dat_rsp_create(bad, 2000, NULL, NULL, out), IA);
	BAD_HANDLE(test, dat_srq_create(bad, NULL, &srq_attr, out), IA);
	BAD_HANDLE(test, dat_lmr_sync_rdma_read(bad, &triplet, 1), IA);
	BAD_HANDLE(test, dat_lmr_sync_rdma_write(bad, &triplet, 1), IA);
	BAD_HANDLE(test, dat_lmr_kcreate(bad, DAT_MEM_TYPE_VIRTUAL, region, 1, NULL, KIT_LOCAL, 0,
					 out, NULL, NULL, NULL, NULL), IA);
}

static void ep_calls_refuse(struct kunit *test, void *bad)
{
	struct kit *kit = test->priv;
	struct sockaddr *to = (struct sockaddr *)&kit->address;
	struct dat_lmr_triplet local = { .segment_length = 8 };
	struct dat_rmr_triplet remote = { .segment_length = 8 };
	struct dat_ep_param param = {};
	struct scatterlist sg;

	sg_init_one(&sg, kit, 8);
	BAD_HANDLE(test, dat_ep_query(bad, DAT_EP_FIELD_ALL, &param), EP);
	BAD_HANDLE(test, dat_ep_modify(bad, DAT_EP_FIELD_EP_ATTR_QOS, &param), EP);
	BAD_HANDLE(test, dat_ep_connect(bad, to, 2000, 1, 0, NULL, 0, 0), EP);
	BAD_HANDLE(test, dat_ep_connect_from(bad, to, 2000, 1, 0, NULL, 0, 0, NULL), EP);
	BAD_HANDLE(test, dat_ep_dup_connect(bad, bad, 1, 0, NULL, 0), EP);
	BAD_HANDLE(test, dat_ep_disconnect(bad, ABRUPT), EP);
	BAD_HANDLE(test, dat_ep_reset(bad), EP);
	BAD_HANDLE(test, dat_ep_get_status(bad, NULL, NULL, NULL), EP);
	BAD_HANDLE(test, dat_ep_recv_query(bad, NULL, NULL), EP);
	BAD_HANDLE(test, dat_ep_set_watermark(bad, 1, 1), EP);
	BAD_HANDLE(test, dat_ep_set_keepalive(bad, 0, 0), EP);
	BAD_HANDLE(test, dat_ep_free(bad), EP);
	BAD_HANDLE(test, dat_ep_post_send(bad, 0, NULL, NO_COOKIE, 0), EP);
	BAD_HANDLE(test, dat_ep_post_recv(bad, 0, NULL, NO_COOKIE, 0), EP);
	BAD_HANDLE(test, dat_ep_post_rdma_read(bad, 1, &local, NO_COOKIE, &remote, 0), EP);
	BAD_HANDLE(test, dat_ep_post_rdma_write(bad, 1, &local, NO_COOKIE, &remote, 0), EP);
	BAD_HANDLE(test, dat_ep_post_send_sg(bad, &sg, 1, NO_COOKIE, 0), EP);
	BAD_HANDLE(test, dat_ep_post_rdma_read_sg(bad, &sg, 1, NO_COOKIE, &remote, 0), EP);
	BAD_HANDLE(test, dat_ep_post_rdma_write_sg(bad, &sg, 1, NO_COOKIE, &remote, 0), EP);
	BAD_HANDLE(test, dat_ep_post_send_with_invalidate(bad, 0, NULL, NO_COOKIE, 0, true, 1), EP);
	BAD_HANDLE(test, dat_ib_post_rdma_write_immed(bad, 0, NULL, NO_COOKIE, &remote, 1, 0), EP);
	BAD_HANDLE(test, dat_ib_post_fetch_and_add(bad, 1, &local, NO_COOKIE, &remote, 0), EP);
	BAD_HANDLE(test, dat_ib_post_cmp_and_swap(bad, 1, 2, &local, NO_COOKIE, &remote, 0), EP);
}

/* DAT has no subtype for an EVD that plays no role. */
static void evd_calls_refuse(struct kunit *test, void *bad)
{
	struct dat_evd_param param;
	struct dat_event event;
	int count;

	KIT_FAILS(test, dat_evd_query(bad, DAT_EVD_FIELD_ALL, &param), DAT_INVALID_HANDLE);
	KIT_FAILS(test, dat_evd_modify_upcall(bad, DAT_UPCALL_DISABLE, NULL), DAT_INVALID_HANDLE);
	KIT_FAILS(test, dat_evd_modify_upcall(bad, DAT_UPCALL_TEARDOWN, NULL), DAT_INVALID_HANDLE);
	KIT_FAILS(test, dat_evd_resize(bad, 4), DAT_INVALID_HANDLE);
	KIT_FAILS(test, post_se(bad, 1), DAT_INVALID_HANDLE);
	KIT_FAILS(test, dat_evd_dequeue(bad, &event), DAT_INVALID_HANDLE);
	KIT_FAILS(test, dat_evd_dequeue_many(bad, &event, 1, &count), DAT_INVALID_HANDLE);
	KIT_FAILS(test, dat_evd_wait(bad, 0, &event), DAT_INVALID_HANDLE);
	KIT_FAILS(test, dat_evd_free(bad), DAT_INVALID_HANDLE);
}

static void rmr_calls_refuse(struct kunit *test, void *bad)
{
	struct dat_ep *ep = kit_end(test->priv, NULL)->ep;
	struct dat_lmr_triplet local = {};
	struct dat_rmr_triplet remote;
	struct dat_rmr_param param;
	struct scatterlist sg;
	u32 key;

	sg_init_one(&sg, test->priv, 8);
	BAD_HANDLE(test, dat_rmr_query(bad, DAT_RMR_FIELD_ALL, &param), RMR);
	BAD_HANDLE(test, dat_rmr_bind(bad, &local, KIT_REMOTE, ep, NO_COOKIE, 0, &key), RMR);
	BAD_HANDLE(test, dat_rmr_bind_sg(bad, &sg, 1, KIT_REMOTE, ep, NO_COOKIE, 0, &remote), RMR);
	BAD_HANDLE(test, dat_rmr_invalidate(bad, ep, NO_COOKIE, 0), RMR);
	BAD_HANDLE(test, dat_rmr_revoke(bad), RMR);
	BAD_HANDLE(test, dat_rmr_free(bad), RMR);
}

/* Every call, on the handle in h[] for the type of its first argument. */
static void all_calls_refuse(struct kunit *test, void **h)
{
	void *out = kit_alloc(test->priv, sizeof(struct dat_lmr_param));

	ia_calls_refuse(test, HANDLE(IA));
	ep_calls_refuse(test, HANDLE(EP));
	evd_calls_refuse(test, HANDLE(EVD));
	rmr_calls_refuse(test, HANDLE(RMR));

	BAD_HANDLE(test, dat_pz_query(HANDLE(PZ), DAT_PZ_FIELD_ALL, out), PZ);
	BAD_HANDLE(test, dat_pz_free(HANDLE(PZ)), PZ);
	BAD_HANDLE(test, dat_rmr_create(HANDLE(PZ), out), PZ);
	BAD_HANDLE(test, dat_rmr_create_sized(HANDLE(PZ), 1, out), PZ);
	BAD_HANDLE(test, dat_lmr_query(HANDLE(LMR), DAT_LMR_FIELD_ALL, out), LMR);
	BAD_HANDLE(test, dat_lmr_free(HANDLE(LMR)), LMR);
	BAD_HANDLE(test, dat_psp_query(HANDLE(PSP), DAT_PSP_FIELD_ALL, out), PSP);
	BAD_HANDLE(test, dat_psp_free(HANDLE(PSP)), PSP);
	BAD_HANDLE(test, dat_rsp_query(HANDLE(RSP), DAT_RSP_FIELD_ALL, out), RSP);
	BAD_HANDLE(test, dat_rsp_free(HANDLE(RSP)), RSP);
	BAD_HANDLE(test, dat_cr_query(HANDLE(CR), DAT_CR_FIELD_ALL, out), CR);
	BAD_HANDLE(test, dat_cr_accept(HANDLE(CR), NULL, 0, NULL), CR);
	BAD_HANDLE(test, dat_cr_reject(HANDLE(CR)), CR);
	BAD_HANDLE(test, dat_cr_reject_with_data(HANDLE(CR), 0, NULL), CR);
	BAD_HANDLE(test, dat_cr_handoff(HANDLE(CR), 2000), CR);
	BAD_HANDLE(test, dat_srq_query(HANDLE(SRQ), DAT_SRQ_FIELD_ALL, out), SRQ);
	BAD_HANDLE(test, dat_srq_post_recv(HANDLE(SRQ), 0, NULL, NO_COOKIE), SRQ);
	BAD_HANDLE(test, dat_srq_resize(HANDLE(SRQ), 4), SRQ);
	BAD_HANDLE(test, dat_srq_set_lw(HANDLE(SRQ), 1), SRQ);
	BAD_HANDLE(test, dat_srq_free(HANDLE(SRQ)), SRQ);
}

static void every_call_refuses_a_null_handle(struct kunit *test)
{
	void *h[NUM_TYPES] = {};

	all_calls_refuse(test, h);
}

static void every_call_refuses_a_pointer_for_a_handle(struct kunit *test)
{
	void *h[NUM_TYPES];

	memset_p(h, test->priv, NUM_TYPES);
	all_calls_refuse(test, h);
}

static void every_call_refuses_a_handle_of_another_type(struct kunit *test)
{
	void *h[NUM_TYPES + 1];

	make_one_of_each(test->priv, h);
	h[NUM_TYPES] = h[0];
	all_calls_refuse(test, h + 1);
}

static void abrupt_close_kills_the_handle_of_every_object(struct kunit *test)
{
	struct kit *other = kit_open(test, kit_ia_name());
	void *h[NUM_TYPES];

	make_one_of_each(other, h);
	KIT_OK(test, dat_ia_close(other->ia, ABRUPT));
	all_calls_refuse(test, h);
	KIT_TRUE(test, !is_live(other->async));
}

static void every_call_refuses_a_handle_that_lost_its_top_half(struct kunit *test)
{
	void *h[NUM_TYPES];
	int i;

	make_one_of_each(test->priv, h);
	for (i = 0; i < NUM_TYPES; i++)
		h[i] = (void *)((unsigned long)h[i] & GENMASK(BITS_PER_LONG / 2 - 1, 0));
	all_calls_refuse(test, h);
}

static void each_handle_tells_its_type_and_keeps_a_context(struct kunit *test)
{
	enum dat_handle_type type;
	union dat_context context;
	void *h[NUM_TYPES];
	int i;

	make_one_of_each(test->priv, h);
	for (i = 0; i < NUM_TYPES; i++) {
		KIT_OK(test, dat_get_handle_type(h[i], &type));
		KIT_EQ(test, type, i);
		KIT_OK(test, dat_get_consumer_context(h[i], &context));
		KIT_EQ(test, context.as_64, 0);
		KIT_OK(test, dat_set_consumer_context(h[i], kit_cookie(1)));
		KIT_OK(test, dat_set_consumer_context(h[i], kit_cookie(U64_MAX - i)));
	}
	for (i = 0; i < NUM_TYPES; i++) {
		KIT_OK(test, dat_get_consumer_context(h[i], &context));
		KIT_EQ(test, context.as_64, U64_MAX - i);
	}
	BAD_ARG(test, dat_get_handle_type(h[0], NULL), 2);
	BAD_ARG(test, dat_get_consumer_context(h[0], NULL), 2);
}

static void freed_handle_stays_dead_while_others_are_made(struct kunit *test)
{
	struct kit *kit = test->priv;
	enum dat_handle_type type;
	union dat_context context;
	struct dat_pz *pz;
	int i;

	KIT_OK(test, dat_set_consumer_context(kit->pz, kit_cookie(7)));
	KIT_OK(test, dat_pz_free(kit->pz));
	for (i = 0; i < 50; i++) {
		KIT_OK(test, dat_pz_create(kit->ia, &pz));
		KIT_OK(test, dat_get_consumer_context(pz, &context));
		KIT_EQ(test, context.as_64, 0);
		BAD_HANDLE(test, dat_pz_free(kit->pz), PZ);
		KIT_OK(test, dat_pz_free(pz));
	}
	KIT_FAILS_AS(test, dat_get_handle_type(pz, &type), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	KIT_FAILS_AS(test, dat_set_consumer_context(pz, context),
		     DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	KIT_FAILS_AS(test, dat_get_consumer_context(pz, &context),
		     DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
}

static void queries_refuse_undefined_mask_bits_and_no_result(struct kunit *test)
{
	void *out = kit_alloc(test->priv, sizeof(struct dat_ep_param));
	void *h[NUM_TYPES];

	make_one_of_each(test->priv, h);
	BAD_ARG(test, dat_cr_query(HANDLE(CR), DAT_CR_FIELD_ALL + 1, out), 2);
	BAD_ARG(test, dat_cr_query(HANDLE(CR), DAT_CR_FIELD_ALL, NULL), 3);
	BAD_ARG(test, dat_ep_query(HANDLE(EP), 0x800, out), 2);
	BAD_ARG(test, dat_ep_query(HANDLE(EP), BIT_ULL(32), out), 2);
	BAD_ARG(test, dat_ep_query(HANDLE(EP), DAT_EP_FIELD_ALL, NULL), 3);
	BAD_ARG(test, dat_evd_query(HANDLE(EVD), DAT_EVD_FIELD_ALL + 1, out), 2);
	BAD_ARG(test, dat_evd_query(HANDLE(EVD), DAT_EVD_FIELD_ALL, NULL), 3);
	BAD_ARG(test, dat_lmr_query(HANDLE(LMR), DAT_LMR_FIELD_ALL + 1, out), 2);
	BAD_ARG(test, dat_lmr_query(HANDLE(LMR), DAT_LMR_FIELD_ALL, NULL), 3);
	BAD_ARG(test, dat_psp_query(HANDLE(PSP), DAT_PSP_FIELD_ALL + 1, out), 2);
	BAD_ARG(test, dat_psp_query(HANDLE(PSP), DAT_PSP_FIELD_ALL, NULL), 3);
	BAD_ARG(test, dat_pz_query(HANDLE(PZ), DAT_PZ_FIELD_ALL + 1, out), 2);
	BAD_ARG(test, dat_pz_query(HANDLE(PZ), DAT_PZ_FIELD_ALL, NULL), 3);
	BAD_ARG(test, dat_rmr_query(HANDLE(RMR), DAT_RMR_FIELD_ALL + 1, out), 2);
	BAD_ARG(test, dat_rmr_query(HANDLE(RMR), DAT_RMR_FIELD_ALL, NULL), 3);
	BAD_ARG(test, dat_rsp_query(HANDLE(RSP), DAT_RSP_FIELD_ALL + 1, out), 2);
	BAD_ARG(test, dat_rsp_query(HANDLE(RSP), DAT_RSP_FIELD_ALL, NULL), 3);
	BAD_ARG(test, dat_srq_query(HANDLE(SRQ), DAT_SRQ_FIELD_ALL + 1, out), 2);
	BAD_ARG(test, dat_srq_query(HANDLE(SRQ), DAT_SRQ_FIELD_ALL, NULL), 3);
}

static void objects_of_two_opens_do_not_mix(struct kunit *test)
{
	struct dat_srq_attr srq_attr = { .max_recv_dtos = 1, .max_recv_iov = 1 };
	struct kit *other = kit_open(test, kit_ia_name());
	struct dat_evd *evd = kit_evd(other, DAT_EVD_DEFAULT_FLAG);
	struct dat_ep *ep = kit_end(other, NULL)->ep;
	struct kit *kit = test->priv;
	struct dat_ep_attr attr = kit_ep_attr(kit);
	union dat_region_description region = { .for_va = kit };
	void *out = kit_alloc(kit, sizeof(u64));
	struct dat_lmr_triplet none = {};
	void *h[NUM_TYPES];

	make_one_of_each(kit, h);
	BAD_HANDLE(test, dat_ep_create(kit->ia, other->pz, NULL, NULL, NULL, NULL, out), PZ);
	BAD_HANDLE(test, dat_ep_create(kit->ia, NULL, evd, NULL, NULL, NULL, out), EVD_RECV);
	BAD_HANDLE(test, dat_ep_create(kit->ia, NULL, NULL, evd, NULL, NULL, out), EVD_REQUEST);
	BAD_HANDLE(test, dat_ep_create(kit->ia, NULL, NULL, NULL, evd, NULL, out), EVD_CONN);
	BAD_HANDLE(test, dat_psp_create_any(kit->ia, out, evd, 0, out), EVD_CR);
	BAD_HANDLE(test, dat_rsp_create(kit->ia, free_qual(kit), ep,
					kit_evd(kit, DAT_EVD_CR_FLAG), out), EP);
	BAD_HANDLE(test, dat_cr_accept(HANDLE(CR), ep, 0, NULL), EP);
	BAD_HANDLE(test, dat_ep_dup_connect(ep, HANDLE(EP), 1, 0, NULL, 0), EP);
	BAD_HANDLE(test, dat_rmr_bind(HANDLE(RMR), &none, KIT_REMOTE, ep, NO_COOKIE, 0, out), EP);
	BAD_HANDLE(test, dat_srq_create(kit->ia, other->pz, &srq_attr, out), PZ);
	BAD_HANDLE(test, dat_ep_create_with_srq(other->ia, other->pz, NULL, NULL, NULL,
						HANDLE(SRQ), &attr, out), SRQ);
	BAD_HANDLE(test, dat_lmr_kcreate(kit->ia, DAT_MEM_TYPE_VIRTUAL, region, 1, other->pz,
					 KIT_LOCAL, 0, out, NULL, NULL, NULL, NULL), PZ);
	region.for_lmr_handle = HANDLE(LMR);
	BAD_HANDLE(test, dat_lmr_kcreate(other->ia, DAT_MEM_TYPE_LMR, region, 1, other->pz,
					 KIT_LOCAL, 0, out, NULL, NULL, NULL, NULL), LMR);
}

struct attempt {
	void *h[NUM_TYPES];
	u32 results[24];
	int count;
};

static void try_to_sleep(void *data)
{
	struct attempt *attempt = data;
	u32 *result = attempt->results;
	void **h = attempt->h;
	struct dat_evd *async = NULL;
	struct dat_event event;
	struct dat_ia *ia;
	struct dat_pz *pz;

	*result++ = dat_ia_open(kit_ia_name(), 1, &async, &ia);
	*result++ = dat_ia_close(HANDLE(IA), ABRUPT);
	*result++ = dat_pz_create(HANDLE(IA), &pz);
	*result++ = dat_pz_free(HANDLE(PZ));
	*result++ = dat_evd_wait(HANDLE(EVD), 1, &event);
	*result++ = dat_evd_resize(HANDLE(EVD), 4);
	*result++ = dat_evd_modify_upcall(HANDLE(EVD), DAT_UPCALL_TEARDOWN, NULL);
	*result++ = dat_evd_free(HANDLE(EVD));
	*result++ = dat_ep_disconnect(HANDLE(EP), ABRUPT);
	*result++ = dat_ep_free(HANDLE(EP));
	*result++ = dat_cr_reject(HANDLE(CR));
	*result++ = dat_psp_free(HANDLE(PSP));
	*result++ = dat_rsp_free(HANDLE(RSP));
	*result++ = dat_lmr_free(HANDLE(LMR));
	*result++ = dat_rmr_revoke(HANDLE(RMR));
	*result++ = dat_rmr_free(HANDLE(RMR));
	*result++ = dat_srq_free(HANDLE(SRQ));
	attempt->count = result - attempt->results;
}

static void calls_that_sleep_are_refused_in_a_softirq(struct kunit *test)
{
	struct attempt attempt = {};
	int i;

	make_one_of_each(test->priv, attempt.h);
	run_in_softirq(try_to_sleep, &attempt);
	KIT_TRUE(test, attempt.count > 0);
	for (i = 0; i < attempt.count; i++)
		KIT_FAILS(test, attempt.results[i], DAT_INVALID_STATE);
	for (i = 0; i < NUM_TYPES; i++)
		KIT_TRUE(test, is_live(attempt.h[i]));
}

static void query_everything(void *data)
{
	struct attempt *attempt = data;
	u32 *result = attempt->results;
	struct dat_ep_param largest;
	void **h = attempt->h;
	void *out = &largest;

	*result++ = dat_cr_query(HANDLE(CR), DAT_CR_FIELD_ALL, out);
	*result++ = dat_ep_query(HANDLE(EP), DAT_EP_FIELD_ALL, out);
	*result++ = dat_evd_query(HANDLE(EVD), DAT_EVD_FIELD_ALL, out);
	*result++ = dat_lmr_query(HANDLE(LMR), DAT_LMR_FIELD_ALL, out);
	*result++ = dat_psp_query(HANDLE(PSP), DAT_PSP_FIELD_ALL, out);
	*result++ = dat_pz_query(HANDLE(PZ), DAT_PZ_FIELD_ALL, out);
	*result++ = dat_rmr_query(HANDLE(RMR), DAT_RMR_FIELD_ALL, out);
	*result++ = dat_rsp_query(HANDLE(RSP), DAT_RSP_FIELD_ALL, out);
	*result++ = dat_srq_query(HANDLE(SRQ), DAT_SRQ_FIELD_ALL, out);
	*result++ = dat_ia_memtype_hint(HANDLE(IA), DAT_MEM_TYPE_VIRTUAL, 1, 0, out, out);
	*result++ = dat_ep_get_status(HANDLE(EP), out, NULL, NULL);
	*result++ = dat_ep_recv_query(HANDLE(EP), out, NULL);
	*result++ = dat_ep_set_watermark(HANDLE(EP), 4, 8);
	*result++ = dat_ep_set_keepalive(HANDLE(EP), 0, 0);
	*result++ = dat_ep_post_recv(HANDLE(EP), 0, NULL, NO_COOKIE, 0);
	*result++ = dat_srq_post_recv(HANDLE(SRQ), 0, NULL, NO_COOKIE);
	*result++ = dat_evd_modify_upcall(HANDLE(EVD), DAT_UPCALL_DISABLE, DAT_UPCALL_SAME);
	*result++ = dat_set_consumer_context(HANDLE(PZ), NO_COOKIE);
	*result++ = dat_get_consumer_context(HANDLE(PZ), out);
	attempt->count = result - attempt->results;
}

static void calls_that_do_not_sleep_work_in_a_softirq(struct kunit *test)
{
	struct attempt attempt = {};
	int i;

	make_one_of_each(test->priv, attempt.h);
	run_in_softirq(query_everything, &attempt);
	KIT_TRUE(test, attempt.count > 0);
	for (i = 0; i < attempt.count; i++)
		KIT_OK(test, attempt.results[i]);
}

static struct kunit_case handles_cases[] = {
	KUNIT_CASE(every_call_refuses_a_null_handle),
	KUNIT_CASE(every_call_refuses_a_pointer_for_a_handle),
	KUNIT_CASE(every_call_refuses_a_handle_of_another_type),
	KUNIT_CASE(abrupt_close_kills_the_handle_of_every_object),
	KUNIT_CASE(every_call_refuses_a_handle_that_lost_its_top_half),
	KUNIT_CASE(each_handle_tells_its_type_and_keeps_a_context),
	KUNIT_CASE(freed_handle_stays_dead_while_others_are_made),
	KUNIT_CASE(queries_refuse_undefined_mask_bits_and_no_result),
	KUNIT_CASE(objects_of_two_opens_do_not_mix),
	KUNIT_CASE(calls_that_sleep_are_refused_in_a_softirq),
	KUNIT_CASE(calls_that_do_not_sleep_work_in_a_softirq),
	{}
};

CONFORMANCE_SUITE(handles);
