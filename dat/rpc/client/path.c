// SPDX-License-Identifier: GPL-2.0-only
/*
 * A path, and the thread that keeps it connected.
 *
 * Each attempt starts from the server's address and opens an IA of its own. So a lost link, a
 * restarted service and a replaced adapter all take the same way. Reclaim may be waiting for the
 * session, so the thread starts no I/O to find memory, and the buffers outlast the links.
 */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/task.h>
#include <linux/vmalloc.h>

#include "client/client.h"

#define RPC_ROUTE_TIMEOUT	(2 * USEC_PER_SEC)
#define RPC_CONNECT_TIMEOUT	(5 * USEC_PER_SEC)
#define RPC_FIRST_ATTEMPTS	4	/* a service may be just starting */
#define RPC_DRAIN_TIMEOUT	HZ

/* Keeps the cause of a failed attempt, and returns @err. */
static __printf(3, 4) int rpc_explain(struct rpc_path *path, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(path->reason, sizeof(path->reason), format, args);
	va_end(args);
	return err;
}

static int rpc_explain_call(struct rpc_path *path, const char *what, u32 ret)
{
	if (!ret)
		return 0;
	return rpc_explain(path, dat_errno(ret), "cannot %s: %s", what, dat_return_name(ret));
}

static const struct sockaddr *rpc_source(const struct rpc_path *path)
{
	return path->source.sa.sa_family ? &path->source.sa : NULL;
}

static int rpc_link_open_ia(struct rpc_path *path)
{
	struct dat_route_attr attr = {
		.net = path->session->end.params.net,
		.destination = &path->server.sa,
		.source = rpc_source(path),
		.timeout = RPC_ROUTE_TIMEOUT,
	};
	struct dat_evd *async_evd = NULL;
	struct dat_route route;
	u32 ret;

	ret = dat_route_find_attr(&attr, &route);
	if (DAT_GET_TYPE(ret) == DAT_INVALID_ADDRESS || DAT_GET_TYPE(ret) == DAT_TIMEOUT_EXPIRED)
		return rpc_explain(path, -EHOSTUNREACH, "no RDMA adapter reaches it");
	ret = ret ?: dat_ia_open_net(attr.net, route.ia_name, 4, &async_evd, &path->ia) ?:
	      dat_ia_query(path->ia, NULL, DAT_IA_FIELD_ALL, &path->attr, 0, NULL);
	if (ret)
		return rpc_explain_call(path, "open an adapter", ret);
	if (path->session->end.cm && dat_ia_set_cm(path->ia, path->session->end.cm))
		return rpc_explain(path, -EOPNOTSUPP, "%s has no UD connection manager", route.ia_name);

	path->limits = path->session->end.limits;
	path->limits.bulk = min_t(u64, path->limits.bulk,
				  (u64)path->attr.max_rmr_pages * PAGE_SIZE ?:
				  path->attr.max_lmr_block_size);
	rpc_limits_fit(&path->limits, &path->attr);
	return 0;
}

static int rpc_link_refused(struct rpc_path *path, const struct dat_connection_event_data *answer)
{
	const struct dat_rpc_params *params = &path->session->end.params;
	struct rpc_refusal refusal = {};

	if (answer->private_data_size >= (int)sizeof(refusal))
		memcpy(&refusal, answer->private_data, sizeof(refusal));
	switch (le32_to_cpu(refusal.magic) == RPC_MAGIC ? le32_to_cpu(refusal.reason) : 0) {
	case RPC_REFUSED_SERVICE:
		return rpc_explain(path, -EPROTONOSUPPORT, "the server has service %#x, not %#x",
				   le32_to_cpu(refusal.service), params->service);
	case RPC_REFUSED_VERSION:
		return rpc_explain(path, -EPROTONOSUPPORT, "the server has version %u, not %u",
				   le32_to_cpu(refusal.version), params->version);
	case RPC_REFUSED_ADMISSION:
		return rpc_explain(path, -EACCES, "the server does not admit us");
	case RPC_REFUSED_FULL:
		return rpc_explain(path, -EUSERS, "the server has no room for us");
	case RPC_REFUSED_RESOURCES:
		return rpc_explain(path, -ENOBUFS, "the server is out of resources");
	default:
		return rpc_explain(path, -EPROTONOSUPPORT, "the server speaks another protocol");
	}
}

/* The first queue's welcome sets the link's limits, and the others must repeat it. */
static int rpc_link_welcomed(struct rpc_path *path, const struct dat_connection_event_data *answer,
			     bool first)
{
	struct rpc_welcome welcome;
	const char *fault = rpc_check_welcome(&welcome, answer->private_data,
					      answer->private_data_size, &path->limits);

	if (!fault && !first && memcmp(&welcome, &path->welcome, sizeof(welcome)))
		fault = "the server has changed its welcome";
	if (fault)
		return rpc_explain(path, -EPROTO, "%s", fault);
	if (first) {
		path->welcome = welcome;
		rpc_limits_reduce(&path->limits, &welcome.limits);
	}
	return 0;
}

static int rpc_queue_connect(struct rpc_queue *queue, struct dat_pz *pz)
{
	struct rpc_endpoint *endpoint = &queue->endpoint;
	struct rpc_path *path = queue->path;
	const struct dat_rpc_params *params = &path->session->end.params;
	struct rpc_hello hello = {
		.magic = cpu_to_le32(RPC_MAGIC),
		.link = cpu_to_le32(path->number),
		.session = cpu_to_le64(path->session->id),
		.service = cpu_to_le32(params->service),
		.version = cpu_to_le32(params->version),
	};
	struct dat_ep_end end;
	struct dat_event event;
	u32 ret;

	rpc_limits_encode(&hello.limits, &path->limits);
	memcpy(hello.token, params->token, sizeof(hello.token));
	endpoint->ia = path->ia;
	endpoint->pz = pz;
	ret = dat_evd_kcreate(path->ia, 1, DAT_UPCALL_DISABLE, NULL, DAT_EVD_CONNECTION_FLAG,
			      &endpoint->connect_evd) ?:
	      rpc_endpoint_create(endpoint, &path->attr, &path->limits, params->keepalive_ms,
				  queue - path->queues,
				  (struct dat_upcall_object){ queue, rpc_queue_upcall }) ?:
	      dat_ep_connect_from(endpoint->ep, &path->server.sa, params->port, RPC_CONNECT_TIMEOUT,
				  sizeof(hello), &hello, DAT_QOS_BEST_EFFORT,
				  DAT_CONNECT_DEFAULT_FLAG, rpc_source(path)) ?:
	      dat_evd_wait_interruptible(endpoint->connect_evd, DAT_TIMEOUT_INFINITE, &event);
	if (ret)
		return rpc_explain_call(path, "make a connection", ret);

	switch (event.event_number) {
	case DAT_CONNECTION_EVENT_ESTABLISHED:
		return rpc_link_welcomed(path, &event.event_data.connect_event_data,
					 queue == path->queues);
	case DAT_CONNECTION_EVENT_PEER_REJECTED:
		return rpc_link_refused(path, &event.event_data.connect_event_data);
	case DAT_CONNECTION_EVENT_NON_PEER_REJECTED:
		return rpc_explain(path, -ECONNREFUSED, "no server listens there");
	default:
		ret = dat_ep_query_end(endpoint->ep, &end);
		return rpc_explain(path, -EHOSTUNREACH, "%s",
				   ret ? dat_return_name(ret) : end.text);
	}
}

/* Only the first link that needs these buffers allocates them. */
static u32 rpc_bounce_open(struct rpc_path *path, struct dat_pz *pz, struct rpc_bounce *bounce)
{
	union dat_region_description region;
	struct dat_lmr *lmr;

	bounce->data = bounce->data ?: vzalloc(path->session->end.limits.bulk);
	if (!bounce->data)
		return DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
	region.for_va = bounce->data;
	return dat_lmr_kcreate(path->ia, DAT_MEM_TYPE_VIRTUAL, region, path->limits.bulk, pz,
			       DAT_MEM_PRIV_ALL_FLAG, DAT_MEM_ZERO_BASED_FLAG, &lmr,
			       &bounce->local.lmr_context, &bounce->key, NULL,
			       &bounce->local.virtual_address);
}

static u32 rpc_link_prepare_bulk(struct rpc_path *path, struct dat_pz *pz)
{
	u32 tags = path->limits.bulk > path->limits.inline_bulk ? path->limits.credits : 0;
	u32 ret = DAT_SUCCESS;

	path->rmr_pages = 0;
	if (path->attr.extensions & DAT_EXT_BIND_SG)
		path->rmr_pages = min_t(u32, rpc_max_pages(path->limits.bulk),
					path->attr.max_rmr_pages);
	for (u32 tag = 0; !ret && tag < tags; tag++) {
		if (path->rmr_pages)
			ret = dat_rmr_create_sized(pz, path->rmr_pages, &path->rmrs[tag]);
		else if (tag < RPC_BOUNCE_TAGS)
			ret = rpc_bounce_open(path, pz, &path->bounces[tag]);
	}
	return ret;
}

/*
 * A second service must never answer a fence for the first. But a service that has restarted looks
 * the same until the links to the old one are found dead, which the keepalive does in time.
 */
static bool rpc_link_leads_elsewhere(struct rpc_path *path)
{
	struct dat_rpc_session *session = path->session;
	__le64 id = path->welcome.service_id;

	if (id == session->welcome.service_id)
		return false;
	if (path->stranger != id) {
		path->stranger = id;
		path->stranger_since = jiffies;
		path->stranger_is_certain = false;
	}
	if (session->paths_up && jiffies - path->stranger_since >
				 2 * msecs_to_jiffies(session->end.params.keepalive_ms))
		path->stranger_is_certain = true;
	return session->paths_up || path->stranger_is_certain;
}

/* Calls that wait must not reach what is plainly something else. */
static int rpc_link_join(struct rpc_path *path)
{
	struct dat_rpc_session *session = path->session;
	const struct rpc_welcome *known = &session->welcome;
	const char *fault = NULL;
	LIST_HEAD(ended);

	local_bh_disable();
	spin_lock(&session->lock);
	if (known->magic && memcmp(known->token, path->welcome.token, sizeof(known->token))) {
		fault = "the server's token has changed, so it now serves something else";
	} else if (rpc_link_leads_elsewhere(path)) {
		fault = "another path leads to a different server";
	} else {
		trace_dat_rpc_link(path->number, RPC_LINK_UP);
		path->forgotten = known->magic && known->peer_id != path->welcome.peer_id;
		session->welcome = path->welcome;
		session->limits = path->limits;
		session->paths_up++;
		path->up = true;
	}
	rpc_session_run(session, &ended);
	local_bh_enable();
	wake_up_all(&session->wait);
	return fault ? rpc_explain(path, -ESTALE, "%s", fault) : 0;
}

/* Makes one attempt. rpc_link_close() must follow in any case. */
static int rpc_link_open(struct rpc_path *path)
{
	struct dat_rpc_session *session = path->session;
	struct dat_pz *pz;
	int err;

	spin_lock_bh(&session->lock);
	path->number = ++session->links ?: ++session->links;
	path->failure = NULL;
	spin_unlock_bh(&session->lock);

	err = rpc_link_open_ia(path) ?:
	      rpc_explain_call(path, "register memory", dat_pz_create(path->ia, &pz) ?:
			       rpc_pool_register(&path->outboxes, path->ia, pz,
						 DAT_MEM_PRIV_LOCAL_READ_FLAG));
	for (u32 i = 0; !err && i < path->limits.queues; i++)
		err = rpc_queue_connect(&path->queues[i], pz);
	return err ?:
	       rpc_explain_call(path, "prepare for bulk data", rpc_link_prepare_bulk(path, pz)) ?:
	       rpc_link_join(path);
}

/* No new call takes the link after this. */
static void rpc_link_leave(struct rpc_path *path)
{
	struct dat_rpc_session *session = path->session;

	spin_lock_bh(&session->lock);
	path->up = false;
	if (!--session->paths_up)
		session->offline_since = jiffies;
	path->losses += !!path->failure;
	/* Whoever has chosen a queue holds its lock until the post is made. */
	for (u32 i = 0; i < path->limits.queues; i++) {
		spin_lock(&path->queues[i].lock);
		spin_unlock(&path->queues[i].lock);
	}
	spin_unlock_bh(&session->lock);
}

/* A flush says little. The provider may know why the connection has ended. */
static void rpc_link_explain_loss(struct rpc_path *path)
{
	const char *why = path->failure;
	struct dat_ep_end end;

	for (u32 i = 0; i < path->limits.queues && why == path->failure; i++)
		if (str_has_prefix(why, "DAT_") &&
		    !dat_ep_query_end(path->queues[i].endpoint.ep, &end) && end.reason)
			why = end.text;
	rpc_explain(path, 0, "%s", why);
}

/* Afterwards no upcall runs, every key is dead and the adapter holds no page. */
static void rpc_link_close(struct rpc_path *path)
{
	if (path->ia)
		dat_ia_close(path->ia, DAT_CLOSE_ABRUPT_FLAG);
	path->ia = NULL;
	trace_dat_rpc_link(path->number, RPC_LINK_CLOSED);
	rpc_link_closed(path);
}

static void rpc_path_notify(struct rpc_path *path, int error)
{
	struct dat_rpc_session *session = path->session;
	struct dat_rpc_event event = {
		.change = error ? DAT_RPC_PATH_DOWN : DAT_RPC_PATH_UP,
		.server = &path->server.sa,
		.source = rpc_source(path),
		.forgotten = !error && path->forgotten,
		.error = error,
		.reason = error ? path->reason : NULL,
	};

	if (!session->notify)
		return;
	local_bh_disable();
	session->notify(session->context, &event);
	local_bh_enable();
}

/* Returns when the link, which is up, has been lost or is no longer wanted. */
static void rpc_link_serve(struct rpc_path *path)
{
	struct dat_rpc_session *session = path->session;
	unsigned long deadline;

	if (path->losses)
		rpc_log(info_ratelimited, &session->end, "reconnected to %pISc", &path->server);
	rpc_path_notify(path, 0);
	wait_event_idle(path->wait, READ_ONCE(path->failure) || kthread_should_stop());
	rpc_link_leave(path);

	deadline = jiffies + RPC_DRAIN_TIMEOUT;
	while (!READ_ONCE(path->failure) && READ_ONCE(path->calls) &&
	       !READ_ONCE(session->closing) && time_before(jiffies, deadline))
		msleep(20);
	if (kthread_should_stop())
		return;
	rpc_link_explain_loss(path);
	rpc_log(warn_ratelimited, &session->end, "connection lost to %pISc: %s", &path->server,
		path->reason);
}

/* A cause is logged once, however often it comes again. @logged is the last errno, or zero. */
static void rpc_path_report(struct rpc_path *path, int err, u32 attempts, int *logged)
{
	struct dat_rpc_session *session = path->session;

	if (!path->losses && err == -ECONNREFUSED && attempts < RPC_FIRST_ATTEMPTS)
		return;
	if (*logged != err)
		rpc_log(warn, &session->end, "cannot connect to %pISc port %u: %s", &path->server,
			session->end.params.port, path->reason);
	*logged = err;
	spin_lock_bh(&session->lock);
	path->refused = true;
	session->error = err;
	spin_unlock_bh(&session->lock);
	wake_up_all(&session->wait);
}

static int rpc_path_thread(void *context)
{
	unsigned int noio = memalloc_noio_save();
	struct rpc_path *path = context;
	long pause = msecs_to_jiffies(path->session->end.params.reconnect_ms);
	u32 attempts = 0;
	int err, logged = 0;

	while (!kthread_should_stop()) {
		err = rpc_link_open(path);
		if (!err) {
			logged = 0;
			rpc_link_serve(path);
		}
		rpc_link_close(path);
		if (kthread_should_stop())
			break;
		if (err)
			rpc_path_report(path, err, ++attempts, &logged);
		rpc_path_notify(path, err ?: -ECONNRESET);
		/* A loss too is followed by a pause, for a server that accepts and then fails. */
		wait_event_idle_timeout(path->wait, kthread_should_stop(),
					err ? pause : pause / 5 + 1);
	}
	memalloc_noio_restore(noio);
	return 0;
}

static void rpc_path_free(struct rpc_path *path)
{
	for (u32 i = 0; path->queues && i < path->session->end.limits.queues; i++)
		rpc_pool_free(&path->queues[i].endpoint.inboxes);
	for (u32 i = 0; i < RPC_BOUNCE_TAGS; i++)
		vfree(path->bounces[i].data);
	rpc_pool_free(&path->outboxes);
	kfree(path->queues);
	kfree(path->rmrs);
	kfree(path);
}

static int rpc_path_alloc(struct rpc_path *path, const struct rpc_limits *limits)
{
	u32 size = rpc_buffer_size(limits);
	int err;

	path->rmrs = kcalloc(limits->credits, sizeof(*path->rmrs), GFP_KERNEL);
	path->queues = kcalloc(limits->queues, sizeof(*path->queues), GFP_KERNEL);
	if (!path->rmrs || !path->queues)
		return -ENOMEM;
	err = rpc_pool_alloc(&path->outboxes, limits->credits + 1, size);
	for (u32 i = 0; !err && i < limits->queues; i++) {
		spin_lock_init(&path->queues[i].lock);
		path->queues[i].path = path;
		err = rpc_pool_alloc(&path->queues[i].endpoint.inboxes,
				     limits->credits + RPC_SPARE_BUFFERS, size);
	}
	return err;
}

/* Adds a path to the session, and starts to connect it. */
struct rpc_path *rpc_path_create(struct dat_rpc_session *session, const union rpc_address *server,
				 const union rpc_address *source, u32 flags)
{
	struct rpc_path *path = kzalloc(sizeof(*path), GFP_KERNEL);
	int err;

	lockdep_assert_held(&session->mutex);

	if (!path)
		return ERR_PTR(-ENOMEM);
	path->session = session;
	path->server = *server;
	path->source = *source;
	path->flags = flags;
	init_waitqueue_head(&path->wait);
	err = rpc_path_alloc(path, &session->end.limits);
	if (!err) {
		path->thread = kthread_create(rpc_path_thread, path, "dat_rpc/%s",
					      session->end.name);
		err = PTR_ERR_OR_ZERO(path->thread);
	}
	if (err) {
		rpc_path_free(path);
		return ERR_PTR(err);
	}
	spin_lock_bh(&session->lock);
	list_add_tail(&path->link, &session->paths);
	spin_unlock_bh(&session->lock);
	wake_up_process(path->thread);
	return path;
}

void rpc_path_destroy(struct rpc_path *path)
{
	struct dat_rpc_session *session = path->session;

	lockdep_assert_held(&session->mutex);

	kthread_stop(path->thread);
	spin_lock_bh(&session->lock);
	list_del(&path->link);
	spin_unlock_bh(&session->lock);
	/* A post that has failed may still be on its way back, with softirqs off. */
	synchronize_rcu_expedited();
	rpc_path_free(path);
}
