// SPDX-License-Identifier: GPL-2.0-only
/*
 * The registry of IA names. A name can be withdrawn while IAs are open under
 * it: those live on, and belong to the provider alone.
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

static bool dat_is_registered(struct dat_provider *provider)
{
	return dat_registry_find(provider->info.ia_name) == provider;
}

static void dat_registry_unlink(struct dat_provider *provider)
{
	list_del(&provider->link);
	dat_watch_announce(provider->info.ia_name, DAT_IA_REMOVED);
}

static bool dat_name_is_valid(const char *name)
{
	return *name && strnlen(name, DAT_NAME_MAX_LENGTH) < DAT_NAME_MAX_LENGTH;
}

/* Has it the methods that are called without a look? */
static bool dat_ops_are_valid(const struct dat_ops *ops)
{
	if (!ops || !ops->release || !ops->ia_open || !ops->ia_status || !ops->ia_close)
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
	u32 ret = dat_need(provider && dat_ops_are_valid(provider->ops), 1) ?:
		  dat_need(info && dat_name_is_valid(info->ia_name), 2);

	if (ret)
		return ret;

	down_write(&dat_registry_sem);
	if (dat_registry_find(info->ia_name) || dat_is_registered(provider)) {
		ret = DAT_FAILURE(PROVIDER_ALREADY_REGISTERED);
	} else {
		provider->info = *info;
		list_add_tail(&provider->link, &dat_providers);
		dat_watch_announce(info->ia_name, DAT_IA_ADDED);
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
		dat_watch_announce(provider->info.ia_name, DAT_IA_CHANGED);
	up_read(&dat_registry_sem);
}
EXPORT_SYMBOL_GPL(dat_registry_provider_changed);

u32 __dat_registry_watch(dat_watch_fn notify, void *context,
			 struct dat_watch **watch, struct module *owner)
{
	u32 ret = dat_may_sleep() ?: dat_need(notify, 1) ?: dat_need(watch, 3);

	if (ret)
		return dat_trace0(ret, NULL);

	/* With the list held still, the watch misses no name and hears of none twice. */
	down_read(&dat_registry_sem);
	ret = dat_watch_create(notify, context, watch, owner, &dat_providers);
	up_read(&dat_registry_sem);
	return dat_trace0(ret, NULL);
}
EXPORT_SYMBOL_GPL(__dat_registry_watch);

static const struct dat_ops *dat_ops_after(const struct dat_ops *after)
{
	const struct dat_ops *next = NULL;
	struct dat_provider *provider;

	list_for_each_entry(provider, &dat_providers, link)
		if (provider->ops > after && (!next || provider->ops < next))
			next = provider->ops;
	return next;
}

/* Visits each table of methods once. The caller must put its module. */
const struct dat_ops *dat_registry_next_ops(const struct dat_ops *ops)
{
	down_read(&dat_registry_sem);
	/* A provider that is unloading must not hide those after it. */
	do {
		ops = dat_ops_after(ops);
	} while (ops && !try_module_get(ops->module));
	up_read(&dat_registry_sem);
	return ops;
}

static u32 dat_registry_list(int max, int *entries,
			     struct dat_provider_info *list[])
{
	struct dat_provider *provider;
	int i, count = 0;
	u32 ret;

	down_read(&dat_registry_sem);
	list_for_each_entry(provider, &dat_providers, link)
		count++;
	*entries = count;

	ret = dat_need(list, 3) ?: dat_need(max >= count, 1);
	for (i = 0; !ret && i < count; i++)
		ret = dat_need(list[i], 3);
	if (!ret)
		list_for_each_entry(provider, &dat_providers, link)
			**list++ = provider->info;
	up_read(&dat_registry_sem);
	return ret;
}

u32 dat_registry_list_providers(int max_to_return, int *entries,
				struct dat_provider_info *list[])
{
	u32 ret = dat_may_sleep() ?: dat_need(entries, 2) ?:
		  dat_registry_list(max_to_return, entries, list);

	return dat_trace(ret, NULL, ", max %d", max_to_return);
}
EXPORT_SYMBOL_GPL(dat_registry_list_providers);

u32 dat_registry_query(const char *name, struct dat_ia_status *status,
		       struct sockaddr_storage *addresses, int max_addresses)
{
	struct dat_provider *provider;
	u32 ret = dat_may_sleep() ?: dat_need(name, 1) ?: dat_need(status, 2) ?:
		  dat_need(max_addresses >= 0, 4) ?:
		  dat_need(addresses || !max_addresses, 3);

	if (ret)
		return dat_trace0(ret, NULL);

	down_read(&dat_registry_sem);
	provider = dat_registry_find(name);
	if (provider)
		ret = provider->ops->ia_status(provider, status, addresses,
					       max_addresses);
	else
		ret = DAT_NOT_FOUND(NAME_NOT_REGISTERED);
	up_read(&dat_registry_sem);
	return dat_trace(ret, NULL, ", \"%*pE\"",
			 (int)strnlen(name, DAT_NAME_MAX_LENGTH), name);
}
EXPORT_SYMBOL_GPL(dat_registry_query);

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

static u32 dat_registry_open(const struct dat_open *open)
{
	const struct dat_ops *ops = open->provider->ops;
	u32 ret;

	if (!try_module_get(ops->module))
		return DAT_NOT_FOUND(NAME_NOT_REGISTERED);
	ret = ops->ia_open(open);
	module_put(ops->module);
	return ret;
}

u32 __dat_ia_openv(const char *name, int async_min_qlen,
		   struct dat_evd **async_evd, struct dat_ia **ia, u32 major,
		   u32 minor, bool thread_safe, struct module *owner)
{
	struct dat_open open = {
		.owner = owner,
		.async_min_qlen = async_min_qlen,
		.async_evd = async_evd,
		.ia = ia,
	};
	u32 ret = dat_may_sleep() ?: dat_need(name, 1) ?:
		  dat_need(async_evd, 3) ?: dat_need(ia, 4);

	if (ret)
		return dat_trace0(ret, NULL);

	down_read(&dat_registry_sem);
	open.provider = dat_registry_find(name);
	ret = dat_registry_match(open.provider, major, minor, thread_safe) ?:
	      dat_registry_open(&open);
	up_read(&dat_registry_sem);
	return dat_trace(ret, NULL, ", \"%*pE\", qlen %d, version %u.%u, ia %#lx",
			 (int)strnlen(name, DAT_NAME_MAX_LENGTH), name,
			 async_min_qlen, major, minor, dat_new_id(ret, ia));
}
EXPORT_SYMBOL_GPL(__dat_ia_openv);
