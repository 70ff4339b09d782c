// SPDX-License-Identifier: GPL-2.0-only
/*
 * Watches on the registry. Each has its own queue of changes and its own work
 * item, so a slow watcher holds up neither a provider nor another watcher.
 *
 * A watch holds no reference on its namespace, and so never keeps one alive.
 */
#include <linux/mutex.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "core.h"

struct dat_change_entry {
	struct list_head link;
	enum dat_ia_change change;
	char name[DAT_NAME_MAX_LENGTH];
};

struct dat_watcher {
	struct dat_object obj;
	dat_watch_fn notify;
	void *context;
	struct work_struct work;	/* holds a reference while queued */
	struct rcu_head rcu;

	/* Under dat_watch_mutex. */
	struct list_head link;
	struct list_head changes;
	struct net *net;	/* NULL once that has been destroyed */
	bool calling;
	bool ended;
	bool ended_itself;	/* so the work drops the handle */
};

/* Nests inside the registry's lock. Never held across a callback. */
static DEFINE_MUTEX(dat_watch_mutex);
static LIST_HEAD(dat_watchers);

static struct dat_watcher *to_watcher(struct dat_object *obj)
{
	return container_of(obj, struct dat_watcher, obj);
}

static void dat_watch_release(struct dat_object *obj)
{
	struct dat_watcher *watcher = to_watcher(obj);
	struct dat_change_entry *entry, *next;

	list_for_each_entry_safe(entry, next, &watcher->changes, link)
		kfree(entry);
	kfree_rcu(watcher, rcu);
}

static const struct dat_ops dat_watch_ops = { .release = dat_watch_release };

static void dat_watch_drop_handle(struct dat_watcher *watcher)
{
	dat_object_withdraw(&watcher->obj);
	dat_object_put(&watcher->obj);
}

static void dat_watch_work(struct work_struct *work)
{
	struct dat_watcher *watcher = container_of(work, struct dat_watcher, work);
	struct dat_change_entry *entry;

	mutex_lock(&dat_watch_mutex);
	while (!watcher->ended && !list_empty(&watcher->changes)) {
		entry = list_first_entry(&watcher->changes, struct dat_change_entry,
					  link);
		list_del(&entry->link);
		WRITE_ONCE(watcher->calling, true);
		mutex_unlock(&dat_watch_mutex);

		watcher->notify(watcher->context, entry->name, entry->change);
		kfree(entry);

		mutex_lock(&dat_watch_mutex);
		WRITE_ONCE(watcher->calling, false);
		if (watcher->ended_itself)
			dat_watch_drop_handle(watcher);
	}
	mutex_unlock(&dat_watch_mutex);

	smp_mb();	/* orders calling before the check for waiters */
	wake_up_var(&watcher->calling);
	dat_object_put(&watcher->obj);
}

static bool dat_watch_queue(struct dat_watcher *watcher, const char *name,
			    enum dat_ia_change change, gfp_t gfp)
{
	struct dat_change_entry *entry;

	/* A flapping link must not grow the queue of a stuck watcher. */
	if (change == DAT_IA_CHANGED)
		list_for_each_entry(entry, &watcher->changes, link)
			if (entry->change == change &&
			    !strcmp(entry->name, name))
				return true;

	entry = kmalloc(sizeof(*entry), gfp);
	if (!entry)
		return false;
	entry->change = change;
	strscpy(entry->name, name, sizeof(entry->name));
	list_add_tail(&entry->link, &watcher->changes);
	return true;
}

static void dat_watch_schedule(struct dat_watcher *watcher)
{
	dat_object_get(&watcher->obj);
	if (!queue_work(dat_wq, &watcher->work))
		dat_object_put(&watcher->obj);
}

static void dat_watch_tell(struct dat_watcher *watcher, struct dat_provider *provider,
			   enum dat_ia_change change)
{
	lockdep_assert_held(&dat_watch_mutex);

	if (!watcher->net || !dat_is_in_net(provider, watcher->net))
		return;
	/* There is nobody to report a failure to. */
	dat_watch_queue(watcher, provider->info.ia_name, change, GFP_NOIO | __GFP_NOFAIL);
	dat_watch_schedule(watcher);
}

/* Under the registry's lock, which orders the changes. */
void dat_watch_announce(struct dat_provider *provider, enum dat_ia_change change)
{
	struct dat_watcher *watcher;

	mutex_lock(&dat_watch_mutex);
	list_for_each_entry(watcher, &dat_watchers, link)
		dat_watch_tell(watcher, provider, change);
	mutex_unlock(&dat_watch_mutex);
}

/* The namespace is being destroyed. This too runs under the registry's lock. */
void dat_watch_leave_net(const struct net *net, struct list_head *providers)
{
	struct dat_provider *provider;
	struct dat_watcher *watcher;

	mutex_lock(&dat_watch_mutex);
	list_for_each_entry(watcher, &dat_watchers, link) {
		if (watcher->net != net)
			continue;
		list_for_each_entry(provider, providers, link)
			dat_watch_tell(watcher, provider, DAT_IA_REMOVED);
		watcher->net = NULL;
	}
	mutex_unlock(&dat_watch_mutex);
}

/* Returns a reference on a watch's namespace, or NULL if either has ended. */
struct net *dat_watch_get_net(struct dat_watch *watch)
{
	struct dat_watcher *watcher;
	struct net *net = NULL;

	mutex_lock(&dat_watch_mutex);
	list_for_each_entry(watcher, &dat_watchers, link)
		if (watcher->obj.handle == watch && watcher->net)
			net = maybe_get_net(watcher->net);
	mutex_unlock(&dat_watch_mutex);
	return net;
}

static u32 dat_watch_attach(struct dat_watcher *watcher, struct list_head *providers)
{
	struct dat_provider *provider;

	list_for_each_entry(provider, providers, link)
		if (dat_is_in_net(provider, watcher->net) &&
		    !dat_watch_queue(watcher, provider->info.ia_name, DAT_IA_ADDED, GFP_KERNEL))
			return DAT_OUT_OF(MEMORY);

	mutex_lock(&dat_watch_mutex);
	list_add_tail(&watcher->link, &dat_watchers);
	dat_watch_schedule(watcher);
	mutex_unlock(&dat_watch_mutex);
	return DAT_SUCCESS;
}

static u32 dat_watch_add(struct net *net, dat_watch_fn notify, void *context,
			 struct dat_watch **watch, struct module *owner,
			 struct list_head *providers)
{
	struct dat_watcher *watcher = kzalloc(sizeof(*watcher), GFP_KERNEL);
	u32 ret;

	if (!watcher)
		return DAT_OUT_OF(MEMORY);
	watcher->obj.type = DAT_HANDLE_TYPE_WATCH;
	watcher->obj.ops = &dat_watch_ops;
	watcher->obj.owner = owner;
	watcher->net = net;
	watcher->notify = notify;
	watcher->context = context;
	INIT_WORK(&watcher->work, dat_watch_work);
	INIT_LIST_HEAD(&watcher->link);
	INIT_LIST_HEAD(&watcher->changes);

	ret = dat_table_add(&watcher->obj);
	if (ret) {
		kfree(watcher);
		return ret;
	}

	*watch = watcher->obj.handle;
	ret = dat_watch_attach(watcher, providers);
	if (ret) {
		*watch = NULL;
		dat_watch_drop_handle(watcher);
	}
	return ret;
}

/*
 * The caller holds the registry's lock, which a block device needs in order to reconnect.
 * So no allocation here or in dat_watch_announce() may wait for I/O.
 */
u32 dat_watch_create(struct net *net, dat_watch_fn notify, void *context,
		     struct dat_watch **watch, struct module *owner, struct list_head *providers)
{
	unsigned int flags = memalloc_noio_save();
	u32 ret = dat_watch_add(net, notify, context, watch, owner, providers);

	memalloc_noio_restore(flags);
	return ret;
}

u32 dat_registry_unwatch(struct dat_watch *watch)
{
	struct dat_watcher *watcher;
	struct dat_object *obj;
	bool first, inside;
	u32 ret;

	ret = dat_enter(watch, DAT_HANDLE_TYPE_WATCH, &obj);
	if (ret)
		return dat_trace0(ret, watch);
	watcher = to_watcher(obj);
	inside = current_work() == &watcher->work;

	mutex_lock(&dat_watch_mutex);
	first = !watcher->ended;
	watcher->ended = true;
	/* The handle outlasts the callback, so that its module's unloading can wait. */
	watcher->ended_itself |= first && inside;
	list_del_init(&watcher->link);
	mutex_unlock(&dat_watch_mutex);

	if (!inside)
		wait_var_event(&watcher->calling, !READ_ONCE(watcher->calling));
	if (!first)
		ret = dat_bad_handle(obj->type);
	else if (!inside)
		dat_watch_drop_handle(watcher);
	dat_object_put(obj);
	return dat_trace0(ret, watch);
}
EXPORT_SYMBOL_GPL(dat_registry_unwatch);
