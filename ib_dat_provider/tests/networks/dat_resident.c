// SPDX-License-Identifier: GPL-2.0-only
/*
 * A consumer that stays where a process puts it, and never leaves by itself. Each command is
 * written to the parameter "command", and holds for the writer's network namespace.
 *
 *	serve		listens on every adapter. On each it connects to itself, and writes.
 *	open IA		opens one IA, always in init_net
 *	share IA	opens one IA with another open's async EVD, and closes it
 *	register	registers memory in a new PZ of that IA
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <dat/ext.h>

#define PORT		7400
#define BYTES		1024
#define MAX_SERVICES	128

struct site {
	struct dat_pz *pz;
	struct dat_evd *evd;
	struct dat_ep *client;
	struct dat_lmr_triplet local;
	struct dat_rmr_triplet remote;
	bool written;
	char *buffer;
};

static struct dat_listener *listeners[MAX_SERVICES];
static struct dat_watch *watches[MAX_SERVICES];
static int num_services;
static struct dat_ia *opened;
static u64 *memory;

/* So many IAs have moved data, and so many have been removed. */
static atomic_t working, removed;

static u32 expose(struct dat_ia *ia, struct dat_pz *pz, void *buffer, u64 length,
		  struct dat_lmr_triplet *local, struct dat_rmr_triplet *remote)
{
	union dat_region_description region = { .for_va = buffer };
	struct dat_lmr *lmr;
	u32 ret = dat_lmr_kcreate(ia, DAT_MEM_TYPE_VIRTUAL, region, length, pz,
				  DAT_MEM_PRIV_ALL_FLAG, 0, &lmr, &local->lmr_context,
				  &remote->rmr_context, &local->segment_length,
				  &local->virtual_address);

	remote->target_address = local->virtual_address;
	remote->segment_length = local->segment_length;
	return ret;
}

static void site_event(void *context, const struct dat_event *event, bool more)
{
	const union dat_event_data *data = &event->event_data;
	struct site *site = context;

	if (event->event_number == DAT_DTO_COMPLETION_EVENT) {
		if (dat_event_errno(event))
			return;
		atomic_add(!site->written, &working);
		site->written = true;
		msleep(20);
	} else if (data->connect_event_data.ep_handle != site->client || dat_event_errno(event)) {
		return;
	}
	dat_ep_post_rdma_write(site->client, 1, &site->local, (union dat_context){},
			       &site->remote, 0);
}

static u32 site_start(struct site *site, struct dat_ia *ia, struct dat_ia_attr *attr)
{
	struct dat_upcall_object upcall = { site, site_event };

	return dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, attr, 0, NULL) ?:
	       dat_pz_create(ia, &site->pz) ?:
	       dat_evd_kcreate(ia, 1, DAT_UPCALL_SINGLE_INSTANCE, &upcall,
			       DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG, &site->evd) ?:
	       expose(ia, site->pz, site->buffer, BYTES, &site->local, &site->remote) ?:
	       dat_ep_create(ia, site->pz, NULL, site->evd, site->evd, NULL, &site->client) ?:
	       dat_ep_connect(site->client, attr->ia_address_ptr, PORT, DAT_TIMEOUT_INFINITE, 0,
			      NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

static u32 site_add(void *context, struct dat_ia *ia, void **ia_context)
{
	/* The site, its buffer and the attributes are one allocation. */
	struct site *site = kzalloc(2 * BYTES + sizeof(struct dat_ia_attr), GFP_KERNEL);
	struct dat_ia_attr *attr = (void *)site + 2 * BYTES;
	u32 ret;

	if (!site)
		return DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
	site->buffer = (void *)site + BYTES;
	*ia_context = site;
	ret = site_start(site, ia, attr);
	/* Even a site that failed is added, since its IA may use the memory until the close. */
	pr_info("added %s: %s\n", attr->adapter_name, dat_return_name(ret));
	return DAT_SUCCESS;
}

static void site_request(void *ia_context, struct dat_ia *ia, struct dat_cr *cr)
{
	struct site *site = ia_context;
	struct dat_ep *ep;

	if (dat_ep_create(ia, site->pz, NULL, NULL, site->evd, NULL, &ep) ||
	    dat_cr_accept(cr, ep, 0, NULL))
		dat_cr_reject(cr);
}

static void site_remove(void *ia_context)
{
	kfree(ia_context);
	atomic_inc(&removed);
}

static void watched(void *context, const char *name, enum dat_ia_change change)
{
	if (change == DAT_IA_REMOVED && !context)
		pr_info("the first watch has lost %s\n", name);
}

static u32 serve(struct net *net)
{
	struct dat_listener_attr attr = {
		.net = net,
		.conn_qual = PORT,
		.add = site_add,
		.request = site_request,
		.remove = site_remove,
	};
	long i = num_services;

	if (i == MAX_SERVICES)
		return DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_NO_SUBTYPE);
	num_services++;
	return dat_registry_watch_net(net, watched, (void *)i, &watches[i]) ?:
	       dat_listener_create(&attr, &listeners[i]);
}

static u32 register_memory(void)
{
	struct dat_rmr_triplet remote;
	struct dat_lmr_triplet local;
	struct dat_pz *pz;

	return dat_pz_create(opened, &pz) ?:
	       expose(opened, pz, memory, sizeof(*memory), &local, &remote);
}

static u32 share(const char *name)
{
	struct dat_evd *async_evd = DAT_EVD_ASYNC_EXISTS;
	struct dat_ia *ia;

	return dat_ia_open_net(current->nsproxy->net_ns, name, 0, &async_evd, &ia) ?:
	       dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

/* The kernel's lock on a module's parameters lets one command run at a time. */
static int command_set(const char *text, const struct kernel_param *param)
{
	struct dat_evd *async_evd = NULL;
	char name[64];

	if (sysfs_streq(text, "serve"))
		return dat_errno(serve(current->nsproxy->net_ns));
	if (sysfs_streq(text, "register"))
		return dat_errno(register_memory());
	if (sscanf(text, "share %63s", name) == 1)
		return dat_errno(share(name));
	if (!opened && sscanf(text, "open %63s", name) == 1)
		return dat_errno(dat_ia_open(name, 1, &async_evd, &opened));
	return -EINVAL;
}

static int command_get(char *text, const struct kernel_param *param)
{
	return sysfs_emit(text, "%d working, %d removed\n", atomic_read(&working),
			  atomic_read(&removed));
}

static const struct kernel_param_ops command_ops = { .set = command_set, .get = command_get };
module_param_cb(command, &command_ops, NULL, 0600);

static int __init resident_init(void)
{
	memory = kzalloc(sizeof(*memory), GFP_KERNEL);
	return memory ? 0 : -ENOMEM;
}
module_init(resident_init);

/* The first listener is left for dat.ko to find. */
static void __exit resident_exit(void)
{
	for (int i = 0; i < num_services; i++) {
		dat_registry_unwatch(watches[i]);
		if (i)
			dat_listener_free(listeners[i]);
	}
	dat_ia_close(opened, DAT_CLOSE_ABRUPT_FLAG);
	kfree(memory);
}
module_exit(resident_exit);

MODULE_DESCRIPTION("A test consumer that lives in network namespaces");
MODULE_LICENSE("GPL");
