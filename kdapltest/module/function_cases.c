// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cases of -T F. They have the numbers of dapltest's kernel variant, and
 * ours come after them. Connections go from the IA to its own address.
 */
#include "function.h"

#define LOCAL_ACCESS	(DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG)
#define SHORT_WAIT_US	10000

static u64 qualifier(struct kdt_fixture *f)
{
	return kdt_config(&f->job)->qualifier;
}

static struct dat_ep *make_ep(struct kdt_fixture *f)
{
	struct dat_ep *ep = NULL;

	SUCCEEDS(f, dat_ep_create(f->ia, f->pz, f->evd, f->evd, f->evd, NULL, &ep));
	return ep;
}

static struct dat_psp *make_psp(struct kdt_fixture *f, enum dat_psp_flags flags)
{
	struct dat_psp *psp = NULL;

	SUCCEEDS(f, dat_psp_create(f->ia, qualifier(f), f->evd, flags, &psp));
	return psp;
}

static u32 try_lmr(struct kdt_fixture *f, struct dat_pz *pz, void *address, u64 length,
		   struct dat_lmr **lmr, struct dat_lmr_triplet *range)
{
	union dat_region_description region = { .for_va = address };

	return dat_lmr_kcreate(f->ia, DAT_MEM_TYPE_VIRTUAL, region, length, pz, LOCAL_ACCESS,
			       DAT_MEM_ZERO_BASED_FLAG, lmr, &range->lmr_context, NULL,
			       &range->segment_length, &range->virtual_address);
}

static struct dat_lmr *make_lmr(struct kdt_fixture *f, struct dat_lmr_triplet *range)
{
	struct dat_lmr *lmr = NULL;

	*range = (struct dat_lmr_triplet){};
	kdt_expect_code(f, "dat_lmr_kcreate",
			try_lmr(f, f->pz, f->buffer, KDT_FIXTURE_BYTES, &lmr, range), DAT_SUCCESS);
	return lmr;
}

static void expect_event(struct kdt_fixture *f, enum dat_event_number number,
			 struct dat_event *event)
{
	u32 slices = kdt_config(&f->job)->timeout_seconds * MSEC_PER_SEC / KDT_SLICE_MS;
	u32 ret;

	memset(event, 0, sizeof(*event));
	do {
		ret = dat_evd_wait(f->evd, KDT_SLICE_MS * USEC_PER_MSEC, event);
	} while (DAT_GET_TYPE(ret) == DAT_TIMEOUT_EXPIRED && --slices && !kdt_stopped(&f->job));

	if (kdt_expect_code(f, "dat_evd_wait", ret, DAT_SUCCESS) && event->event_number != number)
		kdt_set_error(&f->job, KDAPLTEST_FAILED, "got %s, not %s",
			      dat_event_name(event->event_number), dat_event_name(number));
}

/* Starts to connect @ep to a listener of ours, and returns the request. */
static struct dat_cr *request(struct kdt_fixture *f, struct dat_ep *ep)
{
	struct dat_psp *psp = NULL;
	struct dat_event event;
	u64 port = 0;

	SUCCEEDS(f, dat_psp_create_any(f->ia, &port, f->evd, DAT_PSP_CONSUMER_FLAG, &psp));
	SUCCEEDS(f, dat_ep_connect(ep, f->job.session->adapter.attr.ia_address_ptr, port,
				   DAT_TIMEOUT_INFINITE, strlen(KDT_GREETING), KDT_GREETING,
				   DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	expect_event(f, DAT_CONNECTION_REQUEST_EVENT, &event);
	return event.event_data.cr_arrival_event_data.cr_handle;
}

static struct dat_ep *make_connected_ep(struct kdt_fixture *f)
{
	struct dat_ep *ep = make_ep(f);
	struct dat_cr *cr = request(f, ep);
	struct dat_event event;

	SUCCEEDS(f, dat_cr_accept(cr, make_ep(f), 0, NULL));
	expect_event(f, DAT_CONNECTION_EVENT_ESTABLISHED, &event);
	expect_event(f, DAT_CONNECTION_EVENT_ESTABLISHED, &event);
	return ep;
}

static void open_and_close(struct kdt_fixture *f)
{
	SUCCEEDS(f, dat_evd_free(f->evd));
	SUCCEEDS(f, dat_pz_free(f->pz));
	if (SUCCEEDS(f, dat_ia_close(f->ia, DAT_CLOSE_GRACEFUL_FLAG)))
		f->ia = NULL;
}

static void open_unknown_names(struct kdt_fixture *f)
{
	static const char * const names[] = { "no such IA", "-1", "%s%n", "../rxe0a", "\t" };
	struct dat_evd *async_evd = NULL;
	struct dat_ia *ia;
	int i;

	for (i = 0; i < ARRAY_SIZE(names); i++)
		EXPECT(f, DAT_PROVIDER_NOT_FOUND, dat_ia_open(names[i], 1, &async_evd, &ia));
}

static void close_null(struct kdt_fixture *f)
{
	EXPECT(f, DAT_INVALID_HANDLE, dat_ia_close(DAT_HANDLE_NULL, DAT_CLOSE_ABRUPT_FLAG));
}

static void close_with_ep(struct kdt_fixture *f)
{
	struct dat_ep *ep = make_ep(f);

	if (SUCCEEDS(f, dat_ia_close(f->ia, DAT_CLOSE_ABRUPT_FLAG)))
		f->ia = NULL;
	EXPECT(f, DAT_INVALID_HANDLE, dat_ep_free(ep));
}

static void use_truncated_handle(struct kdt_fixture *f)
{
	struct dat_ia *half = (struct dat_ia *)((unsigned long)f->ia & U32_MAX);
	struct dat_psp *psp;

	f->unsupported = !IS_ENABLED(CONFIG_64BIT);
	if (!f->unsupported)
		EXPECT(f, DAT_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA),
		       dat_psp_create(half, qualifier(f), f->evd, DAT_PSP_CONSUMER_FLAG, &psp));
}

static const struct kdt_case hwconn[] = {
	{ "open and close the IA", open_and_close },
	{ "open names that no IA has", open_unknown_names },
	{ "close a null handle", close_null },
	{ "close abruptly with a live EP", close_with_ep },
	{ "listen with a handle that lost its top half", use_truncated_handle },
};

static void free_new_ep(struct kdt_fixture *f)
{
	SUCCEEDS(f, dat_ep_free(make_ep(f)));
}

static void create_ep_on_freed_pz(struct kdt_fixture *f)
{
	struct dat_ep *ep;

	SUCCEEDS(f, dat_pz_free(f->pz));
	EXPECT(f, DAT_INVALID_HANDLE,
	       dat_ep_create(f->ia, f->pz, f->evd, f->evd, f->evd, NULL, &ep));
}

static void free_ep_with_receive(struct kdt_fixture *f)
{
	struct dat_lmr_triplet range;
	struct dat_lmr *lmr = make_lmr(f, &range);
	struct dat_ep *ep = make_ep(f);

	SUCCEEDS(f, dat_ep_post_recv(ep, 1, &range, (union dat_context){},
				     DAT_COMPLETION_DEFAULT_FLAG));
	SUCCEEDS(f, dat_ep_free(ep));
	SUCCEEDS(f, dat_lmr_free(lmr));
}

static void free_connecting_ep(struct kdt_fixture *f)
{
	struct dat_ep *ep = make_ep(f);

	request(f, ep);
	SUCCEEDS(f, dat_ep_free(ep));
}

static void free_connected_ep(struct kdt_fixture *f)
{
	SUCCEEDS(f, dat_ep_free(make_connected_ep(f)));
}

static void free_disconnecting_ep(struct kdt_fixture *f)
{
	struct dat_ep *ep = make_connected_ep(f);

	SUCCEEDS(f, dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
	SUCCEEDS(f, dat_ep_free(ep));
}

static void disconnect_new_ep(struct kdt_fixture *f)
{
	EXPECT(f, DAT_ERROR(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_UNCONNECTED),
	       dat_ep_disconnect(make_ep(f), DAT_CLOSE_ABRUPT_FLAG));
}

static const struct kdt_case endpoint[] = {
	{ "create and free an EP", free_new_ep },
	{ "create an EP on a freed PZ", create_ep_on_freed_pz },
	{ "free an EP with a receive posted", free_ep_with_receive },
	{ "free an EP that is connecting", free_connecting_ep },
	{ "free an EP that is connected", free_connected_ep },
	{ "free an EP that is disconnecting", free_disconnecting_ep },
	{ "disconnect an EP that never connected", disconnect_new_ep },
};

static void free_idle_pz(struct kdt_fixture *f)
{
	SUCCEEDS(f, dat_pz_free(f->pz));
}

static void free_pz_with_ep(struct kdt_fixture *f)
{
	make_ep(f);
	EXPECT(f, DAT_INVALID_STATE, dat_pz_free(f->pz));
}

static void free_pz_with_lmr(struct kdt_fixture *f)
{
	struct dat_lmr_triplet range;

	make_lmr(f, &range);
	EXPECT(f, DAT_INVALID_STATE, dat_pz_free(f->pz));
}

static const struct kdt_case pz[] = {
	{ "create and free a PZ", free_idle_pz },
	{ "free a PZ that an EP uses", free_pz_with_ep },
	{ "free a PZ that an LMR uses", free_pz_with_lmr },
};

static void register_once(struct kdt_fixture *f)
{
	struct dat_lmr_triplet range;

	SUCCEEDS(f, dat_lmr_free(make_lmr(f, &range)));
	HOLDS(f, range.segment_length == KDT_FIXTURE_BYTES);
}

static void register_twice(struct kdt_fixture *f)
{
	struct dat_lmr_triplet first, second;
	struct dat_lmr *one = make_lmr(f, &first);
	struct dat_lmr *other = make_lmr(f, &second);

	HOLDS(f, first.lmr_context != second.lmr_context);
	SUCCEEDS(f, dat_lmr_free(one));
	SUCCEEDS(f, dat_lmr_free(other));
}

static void expect_no_lmr(struct kdt_fixture *f, struct dat_pz *zone, void *address, u64 length,
			  u32 want)
{
	struct dat_lmr_triplet range;
	struct dat_lmr *lmr;

	kdt_expect_code(f, "dat_lmr_kcreate", try_lmr(f, zone, address, length, &lmr, &range), want);
}

static void register_nothing(struct kdt_fixture *f)
{
	expect_no_lmr(f, f->pz, NULL, 0, DAT_LENGTH_ERROR);
}

static void register_without_pz(struct kdt_fixture *f)
{
	expect_no_lmr(f, DAT_HANDLE_NULL, f->buffer, KDT_FIXTURE_BYTES, DAT_INVALID_HANDLE);
}

static void free_null_lmr(struct kdt_fixture *f)
{
	EXPECT(f, DAT_INVALID_HANDLE, dat_lmr_free(DAT_HANDLE_NULL));
}

static const struct kdt_case mem[] = {
	{ "register and free 1024 bytes", register_once },
	{ "register the same bytes twice", register_twice },
	{ "register no bytes at a null address", register_nothing },
	{ "register with a null PZ", register_without_pz },
	{ "free a null LMR", free_null_lmr },
};

static void wait_idle(struct kdt_fixture *f, u32 timeout)
{
	struct dat_event event;

	make_psp(f, DAT_PSP_CONSUMER_FLAG);
	EXPECT(f, DAT_TIMEOUT_EXPIRED, dat_evd_wait(f->evd, timeout, &event));
}

static void wait_briefly(struct kdt_fixture *f)
{
	wait_idle(f, SHORT_WAIT_US);
}

static void wait_no_time(struct kdt_fixture *f)
{
	wait_idle(f, 0);
}

static const struct kdt_case connmgt[] = {
	{ "wait 10 ms at an idle PSP", wait_briefly },
	{ "wait no time at an idle PSP", wait_no_time },
};

static u32 query_all(struct kdt_fixture *f, void *ia, struct dat_evd **async_evd)
{
	return dat_ia_query(ia, async_evd, DAT_IA_FIELD_ALL, &f->ia_attr, DAT_PROVIDER_FIELD_ALL,
			    &f->provider_attr);
}

static void query_ia(struct kdt_fixture *f)
{
	struct dat_evd *async_evd = NULL;

	kdt_expect_code(f, "dat_ia_query", query_all(f, f->ia, &async_evd), DAT_SUCCESS);
	HOLDS(f, async_evd == f->async_evd);
	HOLDS(f, f->ia_attr.max_eps > 0 && f->ia_attr.ia_address_ptr);
	HOLDS(f, f->provider_attr.dapl_version_major == DAT_VERSION_MAJOR);
}

static void query_cno(struct kdt_fixture *f)
{
	f->unsupported = true;
}

static void query_evd(struct kdt_fixture *f)
{
	struct dat_evd_param param = {};

	SUCCEEDS(f, dat_evd_query(f->evd, DAT_EVD_FIELD_ALL, &param));
	HOLDS(f, param.ia_handle == f->ia && param.evd_flags & DAT_EVD_CR_FLAG);
}

static void query_psp(struct kdt_fixture *f)
{
	struct dat_psp_param param = {};

	SUCCEEDS(f, dat_psp_query(make_psp(f, DAT_PSP_PROVIDER_FLAG), DAT_PSP_FIELD_ALL, &param));
	HOLDS(f, param.conn_qual == qualifier(f) && param.psp_flags == DAT_PSP_PROVIDER_FLAG);
}

static void query_rsp(struct kdt_fixture *f)
{
	struct dat_rsp_param param = {};
	struct dat_ep *ep = make_ep(f);
	struct dat_rsp *rsp = NULL;

	SUCCEEDS(f, dat_rsp_create(f->ia, qualifier(f), ep, f->evd, &rsp));
	SUCCEEDS(f, dat_rsp_query(rsp, DAT_RSP_FIELD_ALL, &param));
	HOLDS(f, param.conn_qual == qualifier(f) && param.ep_handle == ep);
}

static void query_cr(struct kdt_fixture *f)
{
	struct dat_cr_param param = {};

	SUCCEEDS(f, dat_cr_query(request(f, make_ep(f)), DAT_CR_FIELD_ALL, &param));
	HOLDS(f, param.private_data_size >= (int)strlen(KDT_GREETING) &&
	      !memcmp(param.private_data, KDT_GREETING, strlen(KDT_GREETING)));
}

static void query_ep(struct kdt_fixture *f)
{
	struct dat_ep_param param = {};

	SUCCEEDS(f, dat_ep_query(make_ep(f), DAT_EP_FIELD_ALL, &param));
	HOLDS(f, param.pz_handle == f->pz && param.ep_state == DAT_EP_STATE_UNCONNECTED);
}

static void query_pz(struct kdt_fixture *f)
{
	struct dat_pz_param param = {};

	SUCCEEDS(f, dat_pz_query(f->pz, DAT_PZ_FIELD_ALL, &param));
	HOLDS(f, param.ia_handle == f->ia);
}

static void query_lmr(struct kdt_fixture *f)
{
	struct dat_lmr_param param = {};
	struct dat_lmr_triplet range;

	SUCCEEDS(f, dat_lmr_query(make_lmr(f, &range), DAT_LMR_FIELD_ALL, &param));
	HOLDS(f, param.length == KDT_FIXTURE_BYTES && param.lmr_context == range.lmr_context);
}

static void query_rmr(struct kdt_fixture *f)
{
	struct dat_rmr_param param = {};
	struct dat_rmr *rmr = NULL;

	SUCCEEDS(f, dat_rmr_create(f->pz, &rmr));
	SUCCEEDS(f, dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param));
	HOLDS(f, param.pz_handle == f->pz && !param.rmr_context);
}

static void query_ia_into_null(struct kdt_fixture *f)
{
	EXPECT(f, DAT_INVALID_PARAMETER,
	       dat_ia_query(f->ia, NULL, DAT_IA_FIELD_ALL, NULL, DAT_PROVIDER_FIELD_ALL, NULL));
}

static void query_evd_as_ia(struct kdt_fixture *f)
{
	kdt_expect_code(f, "dat_ia_query", query_all(f, f->evd, NULL), DAT_INVALID_HANDLE);
}

static void query_evd_into_null(struct kdt_fixture *f)
{
	EXPECT(f, DAT_INVALID_PARAMETER, dat_evd_query(f->evd, DAT_EVD_FIELD_ALL, NULL));
}

static void query_ia_as_evd(struct kdt_fixture *f)
{
	struct dat_evd_param param;

	EXPECT(f, DAT_INVALID_HANDLE, dat_evd_query((void *)f->ia, DAT_EVD_FIELD_ALL, &param));
}

static void query_psp_into_null(struct kdt_fixture *f)
{
	EXPECT(f, DAT_INVALID_PARAMETER,
	       dat_psp_query(make_psp(f, DAT_PSP_CONSUMER_FLAG), DAT_PSP_FIELD_ALL, NULL));
}

static void query_evd_as_psp(struct kdt_fixture *f)
{
	struct dat_psp_param param;

	EXPECT(f, DAT_INVALID_HANDLE, dat_psp_query((void *)f->evd, DAT_PSP_FIELD_ALL, &param));
}

static const struct kdt_case queryinfo[] = {
	{ "query the IA", query_ia },
	{ "query a CNO, which kDAPL does not have", query_cno },
	{ "query an EVD", query_evd },
	{ "query a PSP", query_psp },
	{ "query an RSP", query_rsp },
	{ "query a connection request", query_cr },
	{ "query an EP", query_ep },
	{ "query a PZ", query_pz },
	{ "query an LMR", query_lmr },
	{ "query an unbound RMR", query_rmr },
	{ "query the IA with no place for the result", query_ia_into_null },
	{ "query an EVD as if it were an IA", query_evd_as_ia },
	{ "query an EVD with no place for the result", query_evd_into_null },
	{ "query the IA as if it were an EVD", query_ia_as_evd },
	{ "query a PSP with no place for the result", query_psp_into_null },
	{ "query an EVD as if it were a PSP", query_evd_as_psp },
};

const struct kdt_feature kdt_features[] = {
	[KDAPLTEST_FEATURE_HWCONN]	= { hwconn, ARRAY_SIZE(hwconn) },
	[KDAPLTEST_FEATURE_ENDPOINT]	= { endpoint, ARRAY_SIZE(endpoint) },
	[KDAPLTEST_FEATURE_PZ]		= { pz, ARRAY_SIZE(pz) },
	[KDAPLTEST_FEATURE_MEM]		= { mem, ARRAY_SIZE(mem) },
	[KDAPLTEST_FEATURE_CONNMGT]	= { connmgt, ARRAY_SIZE(connmgt) },
	[KDAPLTEST_FEATURE_QUERYINFO]	= { queryinfo, ARRAY_SIZE(queryinfo) },
};
