// SPDX-License-Identifier: GPL-2.0-only
/*
 * The registry of IA names. A name can be withdrawn while IAs are open under
 * it: those live on, and belong to the provider alone.
 *
 * A name is the same in every network namespace that may use the IA.
 */
#include <linux/rwsem.h>
#include <linux/string.h>

#include "core.h"

#define DAT_NOT_FOUND(why)	DAT_ERROR(DAT_PROVIDER_NOT_FOUND, DAT_##why)

/* Held for reading across the methods that take a provider. */
static DECLARE_RWSEM(dat_registry_sem);
static LIST_HEAD(dat_providers);

static struct dat_provider *dat_registry_find(const char *name)
{
	struct dat_provider *provider;

	lockdep_assert_held(&dat_registry_sem);

	list_for_each_entry(provider, &dat_providers, link)
		if (!strcmp(provider->info.ia_name, name))
			return provider;
	return NULL;
}

static struct dat_provider *dat_registry_find_in(const struct net *net, const char *name)
{
	struct dat_provider *provider = dat_registry_find(name);

	return provider && dat_is_in_net(provider, net) ? provider : NULL;
}

static bool dat_is_registered(struct dat_provider *provider)
{
	return dat_registry_find(provider->info.ia_name) == provider;
}

static void dat_registry_unlink(struct dat_provider *provider)
{
	list_del(&provider->link);
	dat_watch_announce(provider, DAT_IA_REMOVED);
}

static bool dat_name_is_valid(const char *name)
{
	return *name && strnlen(name, DAT_NAME_MAX_LENGTH) < DAT_NAME_MAX_LENGTH;
}

/* Has it the methods that are called without a look? */
static bool dat_ops_are_valid(const struct dat_ops *ops, const struct dat_ext_ops *ext)
{
	if (!ops || !ops->release || !ops->ia_close)
		return false;
	if (ext->is_in_net ? !ext->ia_open_net || !ext->ia_status_net :
			     !ops->ia_open || !ops->ia_status)
		return false;
	if (ops->ep_create && !(ops->post_request && ops->post_single && ops->post_recv))
		return false;
	return (!ops->evd_create || ops->evd_dequeue) &&
	       (!ops->rmr_create || ops->rmr_bind) &&
	       (!ops->srq_create || ops->srq_post_recv);
}

/**
 * dat_registry_add_provider() - offer an IA
 * @provider: its methods; it must stay in place until it is removed
 * @info: its name and version; copied
 *
 * Context: Process context. May sleep.
 * Return: DAT_PROVIDER_ALREADY_REGISTERED if the name is taken;
 * DAT_INVALID_PARAMETER if a required method is missing.
 */
u32 dat_registry_add_provider(struct dat_provider *provider,
			      const struct dat_provider_info *info)
{
	u32 ret = dat_need(provider && dat_ops_are_valid(provider->ops, dat_ext_of(provider)), 1) ?:
		  dat_need(info && dat_name_is_valid(info->ia_name), 2);

	if (ret)
		return ret;

	down_write(&dat_registry_sem);
	if (dat_registry_find(info->ia_name) || dat_is_registered(provider)) {
		ret = DAT_FAILURE(PROVIDER_ALREADY_REGISTERED);
	} else {
		provider->info = *info;
		list_add_tail(&provider->link, &dat_providers);
		dat_watch_announce(provider, DAT_IA_ADDED);
	}
	up_write(&dat_registry_sem);
	return ret;
}
EXPORT_SYMBOL_GPL(dat_registry_add_provider);

/**
 * dat_registry_remove_provider() - take back an IA that nobody has open
 * @provider: as it was added
 * @info: as it was added
 *
 * Context: Process context. May sleep.
 * Return: DAT_PROVIDER_IN_USE; DAT_INVALID_PARAMETER if it is not registered.
 */
u32 dat_registry_remove_provider(struct dat_provider *provider,
				 const struct dat_provider_info *info)
{
	u32 ret = dat_need(provider, 1) ?: dat_need(info, 2);

	if (ret)
		return ret;

	down_write(&dat_registry_sem);
	if (dat_registry_find(info->ia_name) != provider)
		ret = DAT_BAD_ARG(2);
	else if (atomic_read(&provider->opens))
		ret = DAT_FAILURE(PROVIDER_IN_USE);
	else
		dat_registry_unlink(provider);
	up_write(&dat_registry_sem);
	return ret;
}
EXPORT_SYMBOL_GPL(dat_registry_remove_provider);

/**
 * dat_registry_withdraw_provider() - take back an IA's name, open or not
 * @provider: the provider; harmless if it is not registered
 *
 * Waits for opens that have begun, and none follows. It can be added again.
 *
 * Context: Process context. May sleep.
 */
void dat_registry_withdraw_provider(struct dat_provider *provider)
{
	down_write(&dat_registry_sem);
	if (dat_is_registered(provider))
		dat_registry_unlink(provider);
	up_write(&dat_registry_sem);
}
EXPORT_SYMBOL_GPL(dat_registry_withdraw_provider);

/**
 * dat_registry_provider_changed() - tell watchers of a new link state or address
 * @provider: the provider; harmless if it is not registered
 *
 * Context: Process context, outside any method. May sleep.
 */
void dat_registry_provider_changed(struct dat_provider *provider)
{
	down_read(&dat_registry_sem);
	if (dat_is_registered(provider))
		dat_watch_announce(provider, DAT_IA_CHANGED);
	up_read(&dat_registry_sem);
}
EXPORT_SYMBOL_GPL(dat_registry_provider_changed);

u32 __dat_registry_watch_net(struct net *net, dat_watch_fn notify, void *context,
			     struct dat_watch **watch, struct module *owner)
{
	u32 ret = dat_may_sleep() ?: dat_need(net, 1) ?: dat_need(notify, 2) ?: dat_need(watch, 4);

	if (ret)
		return dat_trace0(ret, NULL);

	/* With the list held still, the watch misses no name and hears of none twice. */
	down_read(&dat_registry_sem);
	ret = dat_watch_create(net, notify, context, watch, owner, &dat_providers);
	up_read(&dat_registry_sem);
	return dat_trace0(ret, NULL);
}
EXPORT_SYMBOL_GPL(__dat_registry_watch_net);

u32 __dat_registry_watch(dat_watch_fn notify, void *context,
			 struct dat_watch **watch, struct module *owner)
{
	return dat_renumber(__dat_registry_watch_net(&init_net, notify, context, watch, owner),
			    "-123");
}
EXPORT_SYMBOL_GPL(__dat_registry_watch);

static void dat_registry_exit_net(struct net *net)
{
	down_read(&dat_registry_sem);
	dat_watch_leave_net(net, &dat_providers);
	up_read(&dat_registry_sem);
}

struct pernet_operations dat_pernet_ops = { .exit = dat_registry_exit_net };

static struct dat_provider *dat_provider_after(const struct dat_ops *after, struct net *net)
{
	struct dat_provider *provider, *next = NULL;

	list_for_each_entry(provider, &dat_providers, link)
		if (provider->ops > after && (!next || provider->ops < next->ops) &&
		    dat_is_in_net(provider, net))
			next = provider;
	return next;
}

/* Visits each table of methods that has an IA in @net once. The caller must put its module. */
const struct dat_ops *dat_registry_next_ops(const struct dat_ops *ops, struct net *net,
					    const struct dat_ext_ops **ext)
{
	struct dat_provider *provider;

	down_read(&dat_registry_sem);
	/* A provider that is unloading must not hide those after it. */
	do {
		provider = dat_provider_after(ops, net);
		ops = provider ? provider->ops : NULL;
	} while (ops && !try_module_get(ops->module));
	if (ops)
		*ext = dat_ext_of(provider);
	up_read(&dat_registry_sem);
	return ops;
}

/* Replaces @name by the next in alphabetical order. Returns false after the last. */
bool dat_registry_next_name(struct net *net, char *name)
{
	struct dat_provider *provider;
	const char *next = NULL;

	down_read(&dat_registry_sem);
	list_for_each_entry(provider, &dat_providers, link) {
		const char *own = provider->info.ia_name;

		if (strcmp(own, name) > 0 && (!next || strcmp(own, next) < 0) &&
		    dat_is_in_net(provider, net))
			next = own;
	}
	if (next)
		strscpy(name, next, DAT_NAME_MAX_LENGTH);
	up_read(&dat_registry_sem);
	return next;
}

static u32 dat_registry_list(struct net *net, int max, int *entries,
			     struct dat_provider_info *list[])
{
	struct dat_provider *provider;
	int i, count = 0;
	u32 ret;

	down_read(&dat_registry_sem);
	list_for_each_entry(provider, &dat_providers, link)
		count += dat_is_in_net(provider, net);
	*entries = count;

	ret = dat_need(list, 4) ?: dat_need(max >= count, 2);
	for (i = 0; !ret && i < count; i++)
		ret = dat_need(list[i], 4);
	/* The RDMA subsystem may have changed its mode since the count. */
	i = 0;
	list_for_each_entry(provider, &dat_providers, link)
		if (!ret && i < count && dat_is_in_net(provider, net))
			*list[i++] = provider->info;
	if (!ret)
		*entries = i;
	up_read(&dat_registry_sem);
	return ret;
}

u32 dat_registry_list_net(struct net *net, int max_to_return, int *entries,
			  struct dat_provider_info *list[])
{
	u32 ret = dat_may_sleep() ?: dat_need(net, 1) ?: dat_need(entries, 3) ?:
		  dat_registry_list(net, max_to_return, entries, list);

	return dat_trace(ret, NULL, ", max %d", max_to_return);
}
EXPORT_SYMBOL_GPL(dat_registry_list_net);

u32 dat_registry_list_providers(int max_to_return, int *entries,
				struct dat_provider_info *list[])
{
	return dat_renumber(dat_registry_list_net(&init_net, max_to_return, entries, list), "-123");
}
EXPORT_SYMBOL_GPL(dat_registry_list_providers);

static u32 dat_provider_status(struct dat_provider *provider, struct net *net,
			       struct dat_ia_status *status, struct sockaddr_storage *addresses,
			       int max)
{
	if (!provider)
		return DAT_NOT_FOUND(NAME_NOT_REGISTERED);
	if (dat_ext_of(provider)->is_in_net)
		return provider->ext->ia_status_net(provider, net, status, addresses, max);
	return provider->ops->ia_status(provider, status, addresses, max);
}

u32 dat_registry_query_net(struct net *net, const char *name, struct dat_ia_status *status,
			   struct sockaddr_storage *addresses, int max_addresses)
{
	u32 ret = dat_may_sleep() ?: dat_need(net, 1) ?: dat_need(name, 2) ?:
		  dat_need(status, 3) ?: dat_need(max_addresses >= 0, 5) ?:
		  dat_need(addresses || !max_addresses, 4);

	if (ret)
		return dat_trace0(ret, NULL);

	down_read(&dat_registry_sem);
	ret = dat_provider_status(dat_registry_find_in(net, name), net, status, addresses,
				  max_addresses);
	up_read(&dat_registry_sem);
	return dat_trace(ret, NULL, ", \"%*pE\"",
			 (int)strnlen(name, DAT_NAME_MAX_LENGTH), name);
}
EXPORT_SYMBOL_GPL(dat_registry_query_net);

u32 dat_registry_query(const char *name, struct dat_ia_status *status,
		       struct sockaddr_storage *addresses, int max_addresses)
{
	return dat_renumber(dat_registry_query_net(&init_net, name, status, addresses,
						   max_addresses), "-1234");
}
EXPORT_SYMBOL_GPL(dat_registry_query);

static enum dat_ia_fault dat_provider_fault(struct dat_provider *provider, struct net *net,
					    const struct dat_ia_status *status)
{
	const struct dat_ext_ops *ext = dat_ext_of(provider);
	enum dat_ia_fault fault = ext->ia_diagnose ? ext->ia_diagnose(provider, net) :
						     DAT_IA_FAULT_NONE;

	if (!status->link_up)
		return fault == DAT_IA_FAULT_NO_SUBNET_MANAGER ? fault : DAT_IA_FAULT_LINK_DOWN;
	return status->num_addresses ? fault : DAT_IA_FAULT_NO_ADDRESS;
}

u32 dat_registry_diagnose(struct net *net, const char *name, enum dat_ia_fault *fault)
{
	u32 ret = dat_may_sleep() ?: dat_need(net, 1) ?: dat_need(name, 2) ?: dat_need(fault, 3);
	struct dat_provider *provider;
	struct dat_ia_status status;

	if (ret)
		return dat_trace0(ret, NULL);

	down_read(&dat_registry_sem);
	provider = dat_registry_find_in(net, name);
	ret = dat_provider_status(provider, net, &status, NULL, 0);
	if (!ret)
		*fault = dat_provider_fault(provider, net, &status);
	up_read(&dat_registry_sem);
	return dat_trace(ret, NULL, ", \"%*pE\"",
			 (int)strnlen(name, DAT_NAME_MAX_LENGTH), name);
}
EXPORT_SYMBOL_GPL(dat_registry_diagnose);

static u32 dat_registry_match(const struct dat_provider *provider, u32 major,
			      u32 minor, bool thread_safe)
{
	if (!provider)
		return DAT_NOT_FOUND(NAME_NOT_REGISTERED);
	if (provider->info.dapl_version_major != major)
		return DAT_NOT_FOUND(MAJOR_NOT_FOUND);
	if (provider->info.dapl_version_minor < minor)
		return DAT_NOT_FOUND(MINOR_NOT_FOUND);
	if (thread_safe && !provider->info.is_thread_safe)
		return DAT_NOT_FOUND(THREAD_SAFETY_NOT_FOUND);
	return DAT_SUCCESS;
}

static u32 dat_provider_open(const struct dat_open *open, struct net *net)
{
	const struct dat_ext_ops *ext = dat_ext_of(open->provider);
	const struct dat_ops *ops = open->provider->ops;
	u32 ret;

	if (!try_module_get(ops->module))
		return DAT_NOT_FOUND(NAME_NOT_REGISTERED);
	ret = ext->is_in_net ? ext->ia_open_net(open, net) : ops->ia_open(open);
	module_put(ops->module);
	return ret;
}

static u32 dat_registry_open(struct net *net, const char *name, struct dat_open *open, u32 major,
			     u32 minor, bool thread_safe)
{
	u32 ret = dat_need(name, 1) ?: dat_need(open->async_evd, 3) ?: dat_need(open->ia, 4);

	if (ret)
		return ret;
	down_read(&dat_registry_sem);
	open->provider = dat_registry_find_in(net, name);
	ret = dat_registry_match(open->provider, major, minor, thread_safe) ?:
	      dat_provider_open(open, net);
	up_read(&dat_registry_sem);
	return ret;
}

#define dat_trace_open(ret, name, open)						\
	dat_trace(ret, NULL, ", \"%*pE\", qlen %d, ia %#lx",			\
		  (int)strnlen((name) ?: "", DAT_NAME_MAX_LENGTH), name,	\
		  (open).async_min_qlen, dat_new_id(ret, (open).ia))

u32 __dat_ia_openv(const char *name, int async_min_qlen,
		   struct dat_evd **async_evd, struct dat_ia **ia, u32 major,
		   u32 minor, bool thread_safe, struct module *owner)
{
	struct dat_open open = { NULL, owner, async_min_qlen, async_evd, ia };
	u32 ret = dat_may_sleep() ?:
		  dat_registry_open(&init_net, name, &open, major, minor, thread_safe);

	return dat_trace_open(ret, name, open);
}
EXPORT_SYMBOL_GPL(__dat_ia_openv);

u32 __dat_ia_open_net(struct net *net, const char *name, int async_min_qlen,
		      struct dat_evd **async_evd, struct dat_ia **ia, struct module *owner)
{
	struct dat_open open = { NULL, owner, async_min_qlen, async_evd, ia };
	u32 ret = dat_may_sleep() ?: dat_need(net, 1) ?:
		  dat_renumber(dat_registry_open(net, name, &open, DAT_VERSION_MAJOR,
						 DAT_VERSION_MINOR, DAT_THREADSAFE), "2345");

	return dat_trace_open(ret, name, open);
}
EXPORT_SYMBOL_GPL(__dat_ia_open_net);
