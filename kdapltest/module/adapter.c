// SPDX-License-Identifier: GPL-2.0-only
/* Choosing, opening and describing an IA, and -T I, which describes them all. */
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "kdapltest.h"

#define ASYNC_QLEN	16
/* How long the news of a removal may trail the first sign of it. */
#define REMOVAL_WAIT	(2 * HZ)

static_assert((int)KDAPLTEST_INFINIBAND == (int)DAT_TRANSPORT_INFINIBAND &&
	      (int)KDAPLTEST_ROCE == (int)DAT_TRANSPORT_ROCE &&
	      (int)KDAPLTEST_IWARP == (int)DAT_TRANSPORT_IWARP);

struct ia_list {
	int count;
	char names[KDT_REASON_SIZE];	/* as many as fit, for a message */
	struct dat_provider_info entries[];
};

static u32 fill_list(struct net *net, struct ia_list *list, int room)
{
	struct dat_provider_info **pointers = kcalloc(room, sizeof(*pointers), GFP_KERNEL);
	size_t used = 0;
	u32 ret;
	int i;

	if (!pointers)
		return DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
	for (i = 0; i < room; i++)
		pointers[i] = &list->entries[i];
	ret = dat_registry_list_net(net, room, &list->count, pointers);
	kfree(pointers);

	for (i = 0; ret == DAT_SUCCESS && i < list->count; i++)
		used += scnprintf(list->names + used, sizeof(list->names) - used, "%s%s",
				  i ? ", " : "", list->entries[i].ia_name);
	return ret;
}

/* Returns a list of at least one IA, for kvfree(), or NULL. */
static struct ia_list *list_ias(struct kdt_job *job)
{
	struct ia_list *list = NULL;
	int room = 8;
	u32 ret;

	do {
		if (list)
			room = 2 * list->count;
		kvfree(list);
		list = kvzalloc(struct_size(list, entries, room), GFP_KERNEL);
		if (!list) {
			kdt_set_error(job, KDAPLTEST_FAILED, "cannot allocate the list of IAs");
			return NULL;
		}
		ret = fill_list(job->session->net, list, room);
	} while (list->count > room);

	if (!kdt_call(job, "list the IAs", ret) && list->count)
		return list;
	kdt_set_error(job, KDAPLTEST_FAILED, "there is no IA: run 'modprobe ib_dat_provider'%s",
		      ", and without an adapter 'rdma link add rxe0 type rxe netdev INTERFACE'");
	kvfree(list);
	return NULL;
}

/* dapltest's kernel variant was run with "-D 0", so a number picks from the list. */
static int choose_named(struct kdt_job *job, const struct ia_list *list, char *name)
{
	const char *wanted = kdt_config(job)->ia_name;
	unsigned int i;

	for (i = 0; i < list->count; i++)
		if (!strcmp(list->entries[i].ia_name, wanted))
			break;
	if (i == list->count && (kstrtouint(wanted, 10, &i) || i >= list->count))
		return kdt_fail(job, "no IA is named '%.64s': give -D one of %s", wanted,
				list->names);
	strscpy(name, list->entries[i].ia_name, DAT_NAME_MAX_LENGTH);
	return 0;
}

static int choose_by_route(struct kdt_job *job, char *name)
{
	struct dat_route route;
	int err = kdt_route_find(job, NULL, &route);

	if (!err)
		strscpy(name, route.ia_name, DAT_NAME_MAX_LENGTH);
	return err;
}

static const char *in_namespace(const struct kdt_session *session)
{
	return net_eq(session->net, &init_net) ? "" : " in this network namespace";
}

/* A route from an address to itself names the IA that has it. */
static int choose_by_source(struct kdt_job *job, char *name)
{
	struct dat_route_attr attr = {
		.net = job->session->net,
		.destination = kdt_source(job->session),
		.source = kdt_source(job->session),
		.timeout = kdt_config(job)->timeout_seconds * USEC_PER_SEC,
	};
	struct dat_route route;

	if (dat_route_find_attr(&attr, &route))
		return kdt_fail(job, "no IA has the address %pISc%s: see 'kdapltest -T I'",
				attr.source, in_namespace(job->session));
	strscpy(name, route.ia_name, DAT_NAME_MAX_LENGTH);
	return 0;
}

static int choose_only_usable(struct kdt_job *job, const struct ia_list *list, char *name)
{
	struct dat_ia_status status;
	int i, usable = 0;

	for (i = 0; i < list->count; i++) {
		if (dat_registry_query_net(job->session->net, list->entries[i].ia_name, &status,
					   NULL, 0) || !status.link_up || !status.num_addresses)
			continue;
		strscpy(name, list->entries[i].ia_name, DAT_NAME_MAX_LENGTH);
		usable++;
	}
	if (usable == 1)
		return 0;
	return kdt_fail(job, "%s%s: give -D one of %s",
			usable ? "there are several IAs" : "no IA has a link and an address",
			in_namespace(job->session), list->names);
}

static int choose(struct kdt_job *job, const struct ia_list *list, char *name)
{
	if (kdt_config(job)->ia_name[0])
		return choose_named(job, list, name);
	if (list->count == 1) {
		strscpy(name, list->entries[0].ia_name, DAT_NAME_MAX_LENGTH);
		return 0;
	}
	if (kdt_source(job->session))
		return choose_by_source(job, name);
	if (kdt_test_has_server(kdt_config(job)->plan.test) &&
	    !kdt_address_is_loopback(&job->session->server))
		return choose_by_route(job, name);
	return choose_only_usable(job, list, name);
}

static u32 summarize_port(struct net *net, struct kdt_adapter *adapter)
{
	struct kdapltest_adapter *summary = &adapter->summary;
	struct sockaddr_storage *addresses;
	struct dat_ia_status status = {};
	u32 ret;
	int i;

	addresses = kcalloc(KDAPLTEST_MAX_ADDRESSES, sizeof(*addresses), GFP_KERNEL);
	if (!addresses)
		return DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);

	ret = dat_registry_query_net(net, adapter->name, &status, addresses,
				     KDAPLTEST_MAX_ADDRESSES);
	summary->transport = status.transport;
	summary->num_addresses = status.num_addresses;
	for (i = 0; i < min(status.num_addresses, KDAPLTEST_MAX_ADDRESSES); i++)
		kdt_address_export(&summary->addresses[i], &addresses[i]);
	kfree(addresses);
	return ret;
}

static void summarize_limits(struct kdt_adapter *adapter)
{
	struct kdapltest_adapter *summary = &adapter->summary;
	const struct dat_ia_attr *attr = &adapter->attr;

	summary->max_private_data = adapter->provider.max_private_data_size;
	summary->max_eps = attr->max_eps;
	summary->max_dto_per_ep = attr->max_dto_per_ep;
	summary->max_segments = attr->max_iov_segments_per_dto;
	summary->max_reads_in = attr->max_rdma_read_per_ep_in;
	summary->max_reads_out = attr->max_rdma_read_per_ep_out;
	summary->max_evds = attr->max_evds;
	summary->max_evd_qlen = attr->max_evd_qlen;
	summary->max_pzs = attr->max_pzs;
	summary->max_lmrs = attr->max_lmrs;
	summary->max_rmrs = attr->max_rmrs;
	summary->max_srqs = attr->max_srqs;
	summary->max_lmr_size = attr->max_lmr_block_size;
	summary->max_message_size = attr->max_message_size;
	summary->max_rdma_size = attr->max_rdma_size;
	strscpy_pad(summary->vendor, attr->vendor_name, sizeof(summary->vendor));
}

static bool lacks_manager(const struct kdt_session *session)
{
	enum dat_ia_fault fault;

	return !dat_registry_diagnose(session->net, session->adapter.name, &fault) &&
	       fault == DAT_IA_FAULT_NO_SUBNET_MANAGER;
}

/* Opens the IA of the adapter's name. The summary is filled even on failure. */
static u32 open_and_summarize(struct kdt_session *session, struct dat_evd **async_evd)
{
	struct kdt_adapter *adapter = &session->adapter;
	struct kdapltest_adapter *summary = &adapter->summary;
	u32 ret;

	memset(summary, 0, sizeof(*summary));
	init_completion(&adapter->gone);
	*async_evd = NULL;

	ret = summarize_port(session->net, adapter);
	if (ret == DAT_SUCCESS)
		ret = dat_ia_open_net(session->net, adapter->name, ASYNC_QLEN, async_evd,
				      &adapter->ia);
	if (ret == DAT_SUCCESS)
		ret = dat_ia_query(adapter->ia, NULL, DAT_IA_FIELD_ALL, &adapter->attr,
				   DAT_PROVIDER_FIELD_ALL, &adapter->provider);

	if (ret == DAT_SUCCESS)
		summarize_limits(adapter);
	else if (ret == DAT_ERR_LINK_DOWN)
		summary->state = lacks_manager(session) ? KDAPLTEST_ADAPTER_NO_SM :
							  KDAPLTEST_ADAPTER_LINK_DOWN;
	else if (ret == DAT_ERR_NO_ADDRESS)
		summary->state = KDAPLTEST_ADAPTER_NO_ADDRESS;
	else if (DAT_GET_TYPE(ret) == DAT_MODEL_NOT_SUPPORTED)
		summary->state = KDAPLTEST_ADAPTER_INIT_NET_ONLY;
	else
		summary->state = KDAPLTEST_ADAPTER_UNUSABLE;
	return ret;
}

static void emit_summary(struct kdt_job *job, const struct kdt_adapter *adapter)
{
	kdt_emit_text(job, KDAPLTEST_RECORD_ADAPTER, &adapter->summary, sizeof(adapter->summary),
		      "%s", adapter->name);
}

/* An idle server has no other way to learn that its adapter has gone. */
static void async_upcall(void *context, const struct dat_event *event, bool more)
{
	struct kdt_session *session = context;

	if (event->event_number != DAT_ASYNC_ERROR_IA_CATASTROPHIC)
		return;
	complete_all(&session->adapter.gone);
	kdt_set_error(&session->job, KDAPLTEST_FAILED, "the adapter has gone");
}

static int open_chosen(struct kdt_session *session, const struct ia_list *list)
{
	struct dat_upcall_object upcall = { session, async_upcall };
	struct kdt_adapter *adapter = &session->adapter;
	struct kdt_job *job = &session->job;
	struct dat_evd *async_evd;
	u32 ret;

	ret = open_and_summarize(session, &async_evd);
	if (adapter->summary.state == KDAPLTEST_ADAPTER_NO_SM)
		return kdt_fail(job, "%s has no subnet manager: start opensm on a host of its fabric",
				adapter->name);
	if (ret == DAT_ERR_LINK_DOWN)
		return kdt_fail(job, "the link of %s is down: bring it up, or give -D one of %s",
				adapter->name, list->names);
	if (ret == DAT_ERR_NO_ADDRESS)
		return kdt_fail(job, "%s has no IP address%s: add one, or give -D one of %s",
				adapter->name, in_namespace(session), list->names);
	if (adapter->summary.state == KDAPLTEST_ADAPTER_INIT_NET_ONLY)
		return kdt_fail(job, "on this kernel, %s works only in the initial network namespace: %s",
				adapter->name, "use siw, or a newer kernel");
	if (ret == DAT_SUCCESS)
		ret = dat_evd_modify_upcall(async_evd, DAT_UPCALL_SINGLE_INSTANCE, &upcall);
	if (ret != DAT_SUCCESS)
		return kdt_fail(job, "cannot open %s: %s", adapter->name, dat_return_name(ret));
	if (session->config.flags & KDAPLTEST_USE_UD_CM && dat_ia_set_cm(adapter->ia, DAT_CM_UD))
		return kdt_fail(job, "%s is iWARP, which has no datagrams: leave out --cm ud",
				adapter->name);

	emit_summary(job, adapter);
	return 0;
}

/* To be followed by kdt_adapter_close(), whatever it returns. */
int kdt_adapter_open(struct kdt_session *session)
{
	struct ia_list *list = list_ias(&session->job);
	int err;

	if (!list)
		return -EIO;
	err = choose(&session->job, list, session->adapter.name) ?: open_chosen(session, list);
	kvfree(list);
	return err;
}

/* For a test that opens nothing. Without -D, the name stays empty. */
int kdt_adapter_choose_named(struct kdt_session *session)
{
	struct ia_list *list;
	int err;

	if (!session->config.ia_name[0])
		return 0;
	list = list_ias(&session->job);
	err = list ? choose_named(&session->job, list, session->adapter.name) : -EIO;
	kvfree(list);
	return err;
}

static bool has_gone(struct kdt_session *session)
{
	struct kdt_adapter *adapter = &session->adapter;
	struct dat_ia_status status;
	struct dat_pz *pz;

	/* The PZ goes with the IA. */
	if (dat_pz_create(adapter->ia, &pz) == DAT_ERR_ADAPTER_GONE)
		return true;
	/* A name that is no longer there may only have been changed. */
	return DAT_GET_TYPE(dat_registry_query_net(session->net, adapter->name, &status,
						   NULL, 0)) == DAT_PROVIDER_NOT_FOUND &&
	       wait_for_completion_timeout(&adapter->gone, REMOVAL_WAIT);
}

/* Returns whether the session failed for the loss of its adapter. */
bool kdt_adapter_close(struct kdt_session *session)
{
	struct kdt_adapter *adapter = &session->adapter;
	bool gone;

	if (!adapter->ia)
		return false;

	gone = kdt_stopped(&session->job) && has_gone(session);
	kdt_call(&session->job, "close the IA", dat_ia_close(adapter->ia, DAT_CLOSE_ABRUPT_FLAG));
	adapter->ia = NULL;
	return gone || completion_done(&adapter->gone);
}

static void describe(struct kdt_job *job)
{
	struct kdt_adapter *adapter = &job->session->adapter;
	struct dat_evd *async_evd;
	u32 ret = open_and_summarize(job->session, &async_evd);
	enum dat_ia_fault fault;

	if (!ret && !dat_registry_diagnose(job->session->net, adapter->name, &fault) &&
	    fault == DAT_IA_FAULT_MANAGEMENT_QP)
		adapter->summary.state = KDAPLTEST_ADAPTER_NO_CM;
	/* Closed first, so that the reader does not find it among the IA's users. */
	kdt_adapter_close(job->session);
	if (DAT_GET_TYPE(ret) != DAT_PROVIDER_NOT_FOUND)
		emit_summary(job, adapter);
}

void kdt_run_info(struct kdt_job *job)
{
	char *name = job->session->adapter.name;
	struct ia_list *list = list_ias(job);
	int i;

	if (!list)
		return;

	if (kdt_config(job)->ia_name[0]) {
		if (!choose_named(job, list, name))
			describe(job);
	} else {
		for (i = 0; i < list->count && !kdt_stopped(job); i++) {
			strscpy(name, list->entries[i].ia_name, DAT_NAME_MAX_LENGTH);
			describe(job);
		}
	}
	kvfree(list);
}
