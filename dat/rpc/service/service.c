// SPDX-License-Identifier: GPL-2.0-only
/* Starting and ending a service. DAT's listeners follow its addresses from adapter to adapter. */
#include <linux/random.h>
#include <linux/seq_file.h>

#include "service/service.h"

static DEFINE_MUTEX(rpc_services_mutex);
static LIST_HEAD(rpc_services);

static u32 rpc_adapter_add(void *context, struct dat_ia *ia, void **ia_context)
{
	struct rpc_adapter *adapter = kzalloc(sizeof(*adapter), GFP_KERNEL);
	struct rpc_listener *listener = context;
	const struct rpc_end *end = &listener->service->end;
	u32 ret;

	if (!adapter)
		return DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
	ret = dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &adapter->attr, 0, NULL) ?:
	      dat_evd_kcreate(ia, 1, DAT_UPCALL_DISABLE, NULL, DAT_EVD_CONNECTION_FLAG,
			      &adapter->connect_evd);
	if (ret) {
		kfree(adapter);
		return ret;
	}
	kref_init(&adapter->kref);
	adapter->service = listener->service;
	init_completion(&adapter->closed);
	*ia_context = adapter;
	if (listener->address.sa.sa_family)
		rpc_log(info, end, "listening on %pISc port %u of %s", &listener->address,
			end->params.port, adapter->attr.adapter_name);
	else
		rpc_log(info, end, "listening on port %u of %s", end->params.port,
			adapter->attr.adapter_name);
	return DAT_SUCCESS;
}

/* The close has discarded the flushes that would have ended the IA's connections. */
static void rpc_adapter_remove(void *context)
{
	struct rpc_adapter *adapter = context;
	struct dat_rpc_service *service = adapter->service;
	struct rpc_conn *conn;
	struct rpc_peer *peer;

	complete_all(&adapter->closed);
	mutex_lock(&service->mutex);
	list_for_each_entry(peer, &service->peers, link) {
		spin_lock_bh(&peer->lock);
		list_for_each_entry(conn, &peer->conns, link)
			if (conn->adapter == adapter)
				rpc_conn_end(conn, NULL);
		spin_unlock_bh(&peer->lock);
	}
	mutex_unlock(&service->mutex);
	rpc_adapter_put(adapter);
}

static int rpc_listener_start(struct dat_rpc_service *service, struct rpc_listener *listener,
			      const union rpc_address *address)
{
	struct dat_listener_attr attr = {
		.net = service->end.params.net,
		.conn_qual = service->end.params.port,
		.context = listener,
		.add = rpc_adapter_add,
		.request = rpc_adapter_request,
		.remove = rpc_adapter_remove,
		.address = address->sa.sa_family ? &address->sa : NULL,
		.await_qual = true,
		.cm = service->end.cm,
	};
	u32 ret;

	listener->service = service;
	listener->address = *address;
	if (attr.address)
		rpc_log(info, &service->end,
			"waiting until an adapter has %pISc, and port %llu is free", address,
			attr.conn_qual);
	else
		rpc_log(info, &service->end, "waiting until port %llu of an adapter is free",
			attr.conn_qual);
	ret = dat_listener_create(&attr, &listener->handle);
	if (DAT_GET_TYPE(ret) != DAT_INVALID_ADDRESS)
		return dat_errno(ret);
	rpc_log(err, &service->end, "%pISc is no address of one host", address);
	return -EINVAL;
}

static int rpc_service_start(struct dat_rpc_service *service, const char *addresses)
{
	union rpc_address list[DAT_RPC_MAX_PATHS];
	const char *text = rpc_parse_manager(&service->end, addresses ?: "::");
	int count = rpc_parse_addresses(&service->end, text, list, ARRAY_SIZE(list), true);
	int err = min(count, 0);

	/* A wildcard covers both families, and so all the others. */
	for (int i = 0; i < count; i++)
		if (!list[i].sa.sa_family)
			return rpc_listener_start(service, service->listeners, &list[i]);
	for (int i = 0; !err && i < count; i++)
		err = rpc_listener_start(service, &service->listeners[i], &list[i]);
	return err;
}

struct dat_rpc_service *__dat_rpc_listen(const char *addresses, const struct dat_rpc_params *params,
					 const struct dat_rpc_ops *ops, void *context,
					 struct module *owner, const char *name)
{
	struct dat_rpc_service *service;
	int err;

	if (!ops || !ops->request) {
		pr_err("%s: a service needs a request callback\n", name);
		return ERR_PTR(-EINVAL);
	}
	service = kzalloc(sizeof(*service), GFP_KERNEL);
	err = service ? rpc_end_init(&service->end, params, owner, name) : -ENOMEM;
	if (err) {
		kfree(service);
		return ERR_PTR(err);
	}
	service->ops = *ops;
	service->context = context;
	service->id = get_random_u64();
	refcount_set(&service->users, 1);
	init_completion(&service->unused);
	mutex_init(&service->mutex);
	INIT_LIST_HEAD(&service->peers);
	mutex_lock(&rpc_services_mutex);
	list_add_tail(&service->end.link, &rpc_services);
	mutex_unlock(&rpc_services_mutex);

	err = rpc_service_start(service, addresses);
	if (!err)
		return service;
	dat_rpc_unlisten(service);
	return ERR_PTR(err);
}
EXPORT_SYMBOL_GPL(__dat_rpc_listen);

void dat_rpc_unlisten(struct dat_rpc_service *service)
{
	mutex_lock(&rpc_services_mutex);
	list_del(&service->end.link);
	mutex_unlock(&rpc_services_mutex);

	for (int i = 0; i < DAT_RPC_MAX_PATHS; i++)
		if (service->listeners[i].handle)
			dat_listener_free(service->listeners[i].handle);
	if (!refcount_dec_and_test(&service->users))
		wait_for_completion(&service->unused);
	rpc_end_exit(&service->end);
	kfree(service);
}
EXPORT_SYMBOL_GPL(dat_rpc_unlisten);

struct dat_rpc_service *rpc_service_of(struct module *owner)
{
	struct dat_rpc_service *service;

	guard(mutex)(&rpc_services_mutex);
	list_for_each_entry(service, &rpc_services, end.link)
		if (service->end.owner == owner)
			return service;
	return NULL;
}

static void rpc_service_show(struct seq_file *m, struct dat_rpc_service *service)
{
	struct rpc_conn *conn;
	struct rpc_peer *peer;

	guard(mutex)(&service->mutex);
	seq_printf(m, "service of %s: port %u, clients %u of %u\n", service->end.name,
		   service->end.params.port, service->num_peers, service->end.params.max_clients);
	list_for_each_entry(peer, &service->peers, link) {
		seq_printf(m, "  client %pISc: credits %u\n", &peer->public.address,
			   peer->public.credits);
		spin_lock_bh(&peer->lock);
		list_for_each_entry(conn, &peer->conns, link)
			seq_printf(m, "    connection on %s: link %u, requests %u, replies %lu%s\n",
				   conn->adapter->attr.adapter_name, conn->link_number,
				   READ_ONCE(conn->requests), READ_ONCE(conn->replies),
				   READ_ONCE(conn->ending) ? ", ending" : "");
		spin_unlock_bh(&peer->lock);
	}
}

int rpc_services_show(struct seq_file *m, void *unused)
{
	struct dat_rpc_service *service;

	guard(mutex)(&rpc_services_mutex);
	list_for_each_entry(service, &rpc_services, end.link)
		rpc_service_show(m, service);
	return 0;
}
