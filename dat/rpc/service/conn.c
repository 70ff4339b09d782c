// SPDX-License-Identifier: GPL-2.0-only
/*
 * Admitting clients, and making and freeing their connections. All of it is in process context.
 *
 * The listener closes an IA when its adapter goes, with all that we have made on it. A free that
 * meets such a close fails before the adapter has let go, and so then we wait for the close.
 */
#include <linux/mm.h>
#include <crypto/algapi.h>

#include "service/service.h"

/* Each path may have a new link while the service has yet to notice the end of its last. */
#define RPC_LINKS_PER_PEER	(2 * DAT_RPC_MAX_PATHS)

static void rpc_adapter_release(struct kref *kref)
{
	kfree(container_of(kref, struct rpc_adapter, kref));
}

void rpc_adapter_put(struct rpc_adapter *adapter)
{
	kref_put(&adapter->kref, rpc_adapter_release);
}

static void rpc_peer_free(struct rpc_peer *peer)
{
	for (u32 tag = 0; peer->requests && tag < peer->public.credits; tag++)
		kvfree(peer->requests[tag]);
	kfree(peer->requests);
	kfree(peer);
}

static struct rpc_peer *rpc_peer_alloc(struct dat_rpc_service *service, u32 credits)
{
	struct rpc_peer *peer = kzalloc(sizeof(*peer), GFP_KERNEL);
	const struct rpc_limits *limits = &service->end.limits;
	u32 entries = rpc_max_pages(limits->bulk);
	struct rpc_request *request;

	if (!peer)
		return NULL;
	peer->public.credits = credits;
	peer->requests = kcalloc(credits, sizeof(*peer->requests), GFP_KERNEL);
	if (!peer->requests)
		goto free;
	for (u32 tag = 0; tag < credits; tag++) {
		request = kvzalloc(struct_size(request, sg, entries) + limits->message, GFP_KERNEL);
		if (!request)
			goto free;
		request->public.peer = &peer->public;
		request->public.tag = tag;
		request->reply_message = &request->sg[entries];
		sg_init_table(request->sg, entries);
		peer->requests[tag] = request;
	}
	peer->service = service;
	spin_lock_init(&peer->lock);
	INIT_LIST_HEAD(&peer->conns);
	return peer;

free:
	rpc_peer_free(peer);
	return NULL;
}

/* These two return zero, or the reason for a refusal. */
static int rpc_peer_admit(struct dat_rpc_service *service, struct rpc_conn *conn,
			  const struct rpc_hello *hello)
{
	struct rpc_peer *peer;

	if (service->num_peers >= service->end.params.max_clients)
		return RPC_REFUSED_FULL;
	peer = rpc_peer_alloc(service, conn->limits.credits);
	if (!peer)
		return RPC_REFUSED_RESOURCES;
	peer->public.address = conn->address;
	peer->public.context = service->context;
	memcpy(peer->public.token, hello->token, sizeof(hello->token));
	switch (service->ops.admit ? service->ops.admit(&peer->public) : 0) {
	case 0:
		break;
	case -ENOMEM:
		rpc_peer_free(peer);
		return RPC_REFUSED_RESOURCES;
	default:
		rpc_peer_free(peer);
		return RPC_REFUSED_ADMISSION;
	}
	peer->session = hello->session;
	peer->id = service->id + ++service->peers_made;
	peer->num_conns = 1;
	list_add_tail(&peer->link, &service->peers);
	service->num_peers++;
	refcount_inc(&service->users);
	conn->peer = peer;
	return 0;
}

static int rpc_peer_get(struct dat_rpc_service *service, struct rpc_conn *conn,
			const struct rpc_hello *hello)
{
	struct rpc_peer *peer;

	guard(mutex)(&service->mutex);
	list_for_each_entry(peer, &service->peers, link) {
		if (peer->session != hello->session)
			continue;
		if (crypto_memneq(peer->public.token, hello->token, sizeof(hello->token)))
			return RPC_REFUSED_ADMISSION;
		if (peer->num_conns >= RPC_LINKS_PER_PEER * conn->limits.queues)
			return RPC_REFUSED_FULL;
		peer->num_conns++;
		conn->peer = peer;
		conn->limits.credits = min(conn->limits.credits, peer->public.credits);
		return 0;
	}
	return rpc_peer_admit(service, conn, hello);
}

static void rpc_peer_put(struct rpc_peer *peer)
{
	struct dat_rpc_service *service = peer->service;
	bool last;

	mutex_lock(&service->mutex);
	last = !--peer->num_conns;
	if (last) {
		if (service->ops.gone)
			service->ops.gone(&peer->public);
		list_del(&peer->link);
		rpc_peer_free(peer);
		service->num_peers--;
	}
	mutex_unlock(&service->mutex);
	if (last && refcount_dec_and_test(&service->users))
		complete(&service->unused);
}

static void rpc_conn_stop_work(struct work_struct *work)
{
	struct rpc_conn *conn = container_of(work, struct rpc_conn, stop_work);
	struct rpc_endpoint *endpoint = &conn->endpoint;
	const char *why = conn->fault;
	struct dat_ep_end end;

	if ((!why || str_has_prefix(why, "DAT_")) && endpoint->ep &&
	    !dat_ep_query_end(endpoint->ep, &end) && end.reason > DAT_END_PEER)
		why = end.text;
	if (why)
		rpc_log(warn_ratelimited, &conn->peer->service->end,
			"dropped the client at %pISc: %s", &conn->address, why);

	if ((endpoint->ep && dat_ep_free(endpoint->ep)) ||
	    (endpoint->evd && dat_evd_free(endpoint->evd)))
		wait_for_completion(&conn->adapter->closed);
	rpc_conn_stopped(conn);
}

static void rpc_conn_free_work(struct work_struct *work)
{
	struct rpc_conn *conn = container_of(work, struct rpc_conn, free_work);
	struct rpc_endpoint *endpoint = &conn->endpoint;
	struct rpc_peer *peer = conn->peer;

	spin_lock_bh(&peer->lock);
	list_del(&conn->link);
	rpc_answer_fences(peer);
	spin_unlock_bh(&peer->lock);

	/* Whoever has made the last request ready may still be about to unlock. */
	spin_lock_irq(&conn->lock);
	spin_unlock_irq(&conn->lock);
	cancel_work_sync(&conn->run_work);

	if (rpc_pool_unregister(&endpoint->inboxes) || rpc_pool_unregister(&conn->outboxes) ||
	    (endpoint->pz && dat_pz_free(endpoint->pz)))
		wait_for_completion(&conn->adapter->closed);
	rpc_pool_free(&endpoint->inboxes);
	rpc_pool_free(&conn->outboxes);
	rpc_adapter_put(conn->adapter);
	kfree(conn);
	rpc_peer_put(peer);
}

static void rpc_conn_init(struct rpc_conn *conn, struct rpc_adapter *adapter, struct dat_ia *ia,
			  const struct rpc_hello *hello)
{
	conn->adapter = adapter;
	conn->link_number = le32_to_cpu(hello->link);
	conn->atomic = adapter->service->ops.atomic;
	conn->limits = adapter->service->end.limits;
	rpc_limits_fit(&conn->limits, &adapter->attr);
	rpc_limits_reduce(&conn->limits, &hello->limits);
	conn->endpoint.ia = ia;
	conn->endpoint.connect_evd = adapter->connect_evd;
	INIT_WORK(&conn->run_work, rpc_conn_run_work);
	INIT_WORK(&conn->stop_work, rpc_conn_stop_work);
	INIT_WORK(&conn->free_work, rpc_conn_free_work);
	spin_lock_init(&conn->lock);
	INIT_LIST_HEAD(&conn->ready);
	INIT_LIST_HEAD(&conn->moving);
}

static bool rpc_conn_prepare(struct rpc_conn *conn)
{
	u32 count = conn->limits.credits + RPC_SPARE_BUFFERS, size = rpc_buffer_size(&conn->limits);
	struct rpc_endpoint *endpoint = &conn->endpoint;

	return !rpc_pool_alloc(&endpoint->inboxes, count, size) &&
	       !rpc_pool_alloc(&conn->outboxes, count, size) &&
	       !dat_pz_create(endpoint->ia, &endpoint->pz) &&
	       !rpc_pool_register(&conn->outboxes, endpoint->ia, endpoint->pz,
				  DAT_MEM_PRIV_LOCAL_READ_FLAG) &&
	       !rpc_endpoint_create(endpoint, &conn->adapter->attr, &conn->limits,
				    conn->peer->service->end.params.keepalive_ms, -1,
				    (struct dat_upcall_object){ conn, rpc_conn_upcall });
}

/* From here on the connection is freed only by way of rpc_conn_end(). */
static int rpc_conn_accept(struct rpc_conn *conn, struct dat_cr *cr)
{
	struct rpc_peer *peer = conn->peer;
	struct rpc_welcome welcome = {
		.magic = cpu_to_le32(RPC_MAGIC),
		.service_id = cpu_to_le64(peer->service->id),
		.peer_id = cpu_to_le64(peer->id),
	};
	bool accepted;

	rpc_limits_encode(&welcome.limits, &conn->limits);
	memcpy(welcome.token, peer->service->end.params.token, sizeof(welcome.token));
	kref_get(&conn->adapter->kref);

	conn->starting = true;
	spin_lock_bh(&peer->lock);
	list_add_tail(&conn->link, &peer->conns);
	spin_unlock_bh(&peer->lock);
	accepted = rpc_conn_prepare(conn) &&
		   !dat_cr_accept(cr, conn->endpoint.ep, sizeof(welcome), &welcome);

	spin_lock_irq(&conn->lock);
	conn->starting = false;
	if (conn->ending || !accepted) {
		WRITE_ONCE(conn->ending, true);
		queue_work(rpc_close_wq, &conn->stop_work);
	}
	spin_unlock_irq(&conn->lock);
	return accepted ? 0 : RPC_REFUSED_RESOURCES;
}

static int rpc_take_hello(struct rpc_adapter *adapter, struct dat_ia *ia, struct dat_cr *cr,
			  const struct sockaddr_storage *address)
{
	const struct dat_rpc_params *params = &adapter->service->end.params;
	struct dat_cr_param param;
	struct rpc_hello hello;
	struct rpc_conn *conn;
	int reason;

	if (dat_cr_query(cr, DAT_CR_FIELD_ALL, &param) ||
	    rpc_check_hello(&hello, param.private_data, param.private_data_size))
		return RPC_REFUSED_FORMAT;
	if (le32_to_cpu(hello.service) != params->service)
		return RPC_REFUSED_SERVICE;
	if (le32_to_cpu(hello.version) != params->version)
		return RPC_REFUSED_VERSION;

	conn = kzalloc(sizeof(*conn), GFP_KERNEL);
	if (!conn)
		return RPC_REFUSED_RESOURCES;
	conn->address = *address;
	rpc_conn_init(conn, adapter, ia, &hello);
	reason = rpc_peer_get(adapter->service, conn, &hello);
	if (!reason)
		return rpc_conn_accept(conn, cr);
	kfree(conn);
	return reason;
}

/* The listener's upcall for a connection request. */
void rpc_adapter_request(void *context, struct dat_ia *ia, struct dat_cr *cr)
{
	static const char * const reasons[] = {
		[RPC_REFUSED_FORMAT] = "it speaks another protocol",
		[RPC_REFUSED_SERVICE] = "it wants another service",
		[RPC_REFUSED_VERSION] = "it wants another version",
		[RPC_REFUSED_ADMISSION] = "it is not admitted",
		[RPC_REFUSED_FULL] = "there are too many clients, or it has too many connections",
		[RPC_REFUSED_RESOURCES] = "memory or the adapter's resources have run out",
	};
	struct rpc_adapter *adapter = context;
	const struct rpc_end *end = &adapter->service->end;
	struct rpc_refusal refusal = {
		.magic = cpu_to_le32(RPC_MAGIC),
		.service = cpu_to_le32(end->params.service),
		.version = cpu_to_le32(end->params.version),
	};
	struct sockaddr_storage address = {};
	int reason;

	dat_cr_get_addresses(cr, NULL, &address);
	reason = rpc_take_hello(adapter, ia, cr, &address);
	if (!reason)
		return;
	rpc_log(warn_ratelimited, end, "refused the client at %pISc: %s", &address,
		reasons[reason]);
	refusal.reason = cpu_to_le32(reason);
	dat_cr_reject_with_data(cr, sizeof(refusal), &refusal);
}
