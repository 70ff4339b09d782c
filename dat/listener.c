// SPDX-License-Identifier: GPL-2.0-only
/*
 * Listening on every adapter. A request belongs to an IA, so a listener is a consumer like
 * any other: it watches the registry, and keeps each IA open with a PSP on it.
 *
 * Events only start its work item, which compares what is open with what should be. That
 * alone opens and closes, so the add and remove callbacks never overlap.
 */
#include <linux/completion.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/slab.h>

#include "core.h"

#define DAT_LISTENER_BACKLOG	128
#define DAT_LISTENER_ASYNC_QLEN	8
#define DAT_LISTENER_RETRY	HZ

struct dat_wildcard {
	struct dat_object obj;
	struct rcu_head rcu;
	struct dat_listener_attr attr;
	struct sockaddr_storage address;	/* what attr.address points to */
	struct dat_watch *watch;	/* also knows whether the namespace still exists */
	struct delayed_work work;
	struct completion ran;		/* for the first time, with this result */
	u32 result;

	spinlock_t lock;		/* protects these two; only the work changes the list */
	struct list_head ias;
	bool ending;
};

struct dat_wildcard_ia {
	struct list_head link;
	struct dat_wildcard *wildcard;
	struct dat_object *obj;		/* referenced, which pins the provider's module */
	struct dat_ia *ia;
	void *context;
	bool added;
	bool gone;
};

static void dat_wildcard_release(struct dat_object *obj)
{
	struct dat_wildcard *wildcard = container_of(obj, struct dat_wildcard, obj);

	kfree_rcu(wildcard, rcu);
}

static const struct dat_ops dat_wildcard_ops = { .release = dat_wildcard_release };

static void dat_wildcard_changed(void *context, const char *name, enum dat_ia_change change)
{
	struct dat_wildcard *wildcard = context;

	mod_delayed_work(dat_wq, &wildcard->work, 0);
}

static void dat_wildcard_upcall(void *context, const struct dat_event *event, bool more)
{
	struct dat_wildcard_ia *entry = context;

	if (event->event_number == DAT_CONNECTION_REQUEST_EVENT) {
		entry->wildcard->attr.request(entry->context, entry->ia,
					      event->event_data.cr_arrival_event_data.cr_handle);
	} else if (event->event_number == DAT_ASYNC_ERROR_IA_CATASTROPHIC &&
		   event->event_data.asynch_error_event_data.dat_handle == entry->ia) {
		WRITE_ONCE(entry->gone, true);
		mod_delayed_work(dat_wq, &entry->wildcard->work, 0);
	}
}

static void dat_wildcard_close(struct dat_wildcard_ia *entry)
{
	struct dat_wildcard *wildcard = entry->wildcard;

	dat_ia_close(entry->ia, DAT_CLOSE_ABRUPT_FLAG);
	if (entry->added && wildcard->attr.remove)
		wildcard->attr.remove(entry->context);

	spin_lock(&wildcard->lock);
	list_del(&entry->link);
	spin_unlock(&wildcard->lock);
	dat_object_put(entry->obj);
	kfree(entry);
}

/* The consumer hears of the IA only once it listens, and of requests only after that. */
static u32 dat_wildcard_listen(struct dat_wildcard_ia *entry, struct dat_evd *async_evd)
{
	const struct dat_listener_attr *attr = &entry->wildcard->attr;
	struct dat_upcall_object upcall = { entry, dat_wildcard_upcall };
	struct dat_evd *evd;
	struct dat_psp *psp;
	u32 ret;

	ret = (attr->cm ? dat_ia_set_cm(entry->ia, attr->cm) : DAT_SUCCESS) ?:
	      dat_evd_modify_upcall(async_evd, DAT_UPCALL_SINGLE_INSTANCE, &upcall) ?:
	      dat_evd_kcreate(entry->ia, attr->backlog ?: DAT_LISTENER_BACKLOG, DAT_UPCALL_DISABLE,
			      NULL, DAT_EVD_CR_FLAG, &evd) ?:
	      dat_psp_create_at(entry->ia, attr->conn_qual, evd, DAT_PSP_CONSUMER_FLAG, &psp,
				attr->address);
	if (ret)
		return ret;
	entry->context = attr->context;
	/* The consumer's own errors must not look like those that end dat_listener_create(). */
	if (attr->add && attr->add(attr->context, entry->ia, &entry->context))
		return DAT_FAILURE(INTERNAL_ERROR);
	entry->added = true;
	return dat_evd_modify_upcall(evd, DAT_UPCALL_SINGLE_INSTANCE, &upcall);
}

static bool dat_wildcard_has_port(struct dat_wildcard_ia *fresh)
{
	struct dat_wildcard_ia *entry;

	list_for_each_entry(entry, &fresh->wildcard->ias, link)
		if (entry != fresh && entry->obj->provider == fresh->obj->provider)
			return true;
	return false;
}

/*
 * Adapters are renamed and names are reused, so only an open tells whether we have this
 * one. That is cheap beside the change that has started the work.
 */
static u32 dat_wildcard_open(struct dat_wildcard *wildcard, struct net *net, const char *name)
{
	struct dat_wildcard_ia *entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	struct dat_evd *async_evd = NULL;
	u32 ret;

	if (!entry)
		return DAT_OUT_OF(MEMORY);
	ret = __dat_ia_open_net(net, name, DAT_LISTENER_ASYNC_QLEN, &async_evd, &entry->ia,
				wildcard->obj.owner) ?:
	      dat_enter(entry->ia, DAT_HANDLE_TYPE_IA, &entry->obj);
	if (ret) {
		kfree(entry);
		return ret;
	}
	entry->wildcard = wildcard;
	spin_lock(&wildcard->lock);
	list_add_tail(&entry->link, &wildcard->ias);
	spin_unlock(&wildcard->lock);

	if (!dat_wildcard_has_port(entry))
		ret = dat_wildcard_listen(entry, async_evd);
	if (ret || !entry->added)
		dat_wildcard_close(entry);
	return ret;
}

/* Returns the failure that matters most, of those whose end no event will announce. */
static u32 dat_wildcard_open_all(struct dat_wildcard *wildcard, struct net *net)
{
	char name[DAT_NAME_MAX_LENGTH] = "";
	u32 worst = DAT_SUCCESS;

	while (dat_registry_next_name(net, name)) {
		u32 ret = dat_wildcard_open(wildcard, net, name);

		switch (DAT_GET_TYPE(ret)) {
		case DAT_CONN_QUAL_IN_USE:
		case DAT_INVALID_PARAMETER:
			worst = ret;
			break;
		case DAT_INSUFFICIENT_RESOURCES:
		case DAT_INTERNAL_ERROR:
			worst = worst ?: ret;
		}
	}
	return worst;
}

static void dat_wildcard_work(struct work_struct *work)
{
	struct dat_wildcard *wildcard = container_of(work, struct dat_wildcard, work.work);
	bool ending = READ_ONCE(wildcard->ending);
	struct dat_wildcard_ia *entry, *next;
	u32 ret = DAT_SUCCESS;
	struct net *net;

	list_for_each_entry_safe(entry, next, &wildcard->ias, link)
		if (ending || READ_ONCE(entry->gone))
			dat_wildcard_close(entry);

	net = ending ? NULL : dat_watch_get_net(READ_ONCE(wildcard->watch));
	if (net) {
		ret = dat_wildcard_open_all(wildcard, net);
		put_net(net);
	}
	if (ret)
		queue_delayed_work(dat_wq, &wildcard->work, DAT_LISTENER_RETRY);
	if (!completion_done(&wildcard->ran)) {
		wildcard->result = ret;
		complete_all(&wildcard->ran);
	}
}

static bool dat_wildcard_has_ias(struct dat_wildcard *wildcard)
{
	bool any;

	spin_lock(&wildcard->lock);
	any = !list_empty(&wildcard->ias);
	spin_unlock(&wildcard->lock);
	return any;
}

/* The caller has set "ending". */
static void dat_wildcard_end(struct dat_wildcard *wildcard)
{
	dat_registry_unwatch(wildcard->watch);
	/*
	 * A run that began earlier may still open, so a whole new one must follow. An upcall that
	 * starts the work again moves it behind the flush, which then returns too early.
	 */
	do {
		mod_delayed_work(dat_wq, &wildcard->work, 0);
		flush_delayed_work(&wildcard->work);
	} while (dat_wildcard_has_ias(wildcard));
	/* The upcalls that could start it again have ended with their IAs. */
	cancel_delayed_work_sync(&wildcard->work);
	dat_object_withdraw(&wildcard->obj);
	dat_object_put(&wildcard->obj);
}

static u32 dat_wildcard_start(struct dat_wildcard *wildcard)
{
	u32 ret = __dat_registry_watch_net(wildcard->attr.net ?: &init_net, dat_wildcard_changed,
					   wildcard, &wildcard->watch, NULL);

	if (ret)
		return ret;
	mod_delayed_work(dat_wq, &wildcard->work, 0);
	wait_for_completion(&wildcard->ran);
	if (DAT_GET_TYPE(wildcard->result) == DAT_INVALID_PARAMETER)
		return DAT_BAD_ARG(1);
	if (DAT_GET_TYPE(wildcard->result) == DAT_CONN_QUAL_IN_USE && wildcard->attr.await_qual)
		return DAT_SUCCESS;
	return DAT_GET_TYPE(wildcard->result) == DAT_INTERNAL_ERROR ? DAT_SUCCESS :
								      wildcard->result;
}

u32 __dat_listener_create(const struct dat_listener_attr *attr, struct dat_listener **listener,
			  struct module *owner)
{
	struct dat_wildcard *wildcard;
	u32 ret = dat_may_sleep() ?:
		  dat_need(attr && attr->conn_qual && attr->backlog >= 0 && attr->request &&
			   dat_cm_is_known(attr->cm), 1) ?:
		  dat_need(listener, 2) ?:
		  (attr->address ? dat_check_address(attr->address) : DAT_SUCCESS);

	if (ret)
		return dat_trace0(ret, NULL);

	wildcard = kzalloc(sizeof(*wildcard), GFP_KERNEL);
	if (!wildcard)
		return dat_trace0(DAT_OUT_OF(MEMORY), NULL);
	wildcard->obj.type = DAT_HANDLE_TYPE_LISTENER;
	wildcard->obj.ops = &dat_wildcard_ops;
	wildcard->obj.owner = owner;
	wildcard->attr = *attr;
	if (attr->address)
		wildcard->attr.address = memcpy(&wildcard->address, attr->address,
						attr->address->sa_family == AF_INET ?
						sizeof(struct sockaddr_in) :
						sizeof(struct sockaddr_in6));
	INIT_DELAYED_WORK(&wildcard->work, dat_wildcard_work);
	init_completion(&wildcard->ran);
	spin_lock_init(&wildcard->lock);
	INIT_LIST_HEAD(&wildcard->ias);
	ret = dat_table_add(&wildcard->obj);
	if (ret) {
		kfree(wildcard);
		return dat_trace0(ret, NULL);
	}

	ret = dat_wildcard_start(wildcard);
	if (ret) {
		WRITE_ONCE(wildcard->ending, true);
		dat_wildcard_end(wildcard);
	} else {
		*listener = wildcard->obj.handle;
	}
	return dat_trace(ret, NULL, ", qualifier %llu, listener %#lx", attr->conn_qual,
			 dat_new_id(ret, listener));
}
EXPORT_SYMBOL_GPL(__dat_listener_create);

/* Would a wait for the work be a wait for the caller? */
static bool dat_wildcard_is_calling(struct dat_wildcard *wildcard)
{
	struct dat_wildcard_ia *entry;

	lockdep_assert_held(&wildcard->lock);

	list_for_each_entry(entry, &wildcard->ias, link)
		if (entry->obj->ext->in_upcall && entry->obj->ext->in_upcall())
			return true;
	return current_work() == &wildcard->work.work;
}

u32 dat_listener_free(struct dat_listener *listener)
{
	struct dat_wildcard *wildcard;
	struct dat_object *obj;
	u32 ret = dat_enter(listener, DAT_HANDLE_TYPE_LISTENER, &obj);

	if (ret)
		return dat_trace0(ret, listener);
	wildcard = container_of(obj, struct dat_wildcard, obj);

	spin_lock(&wildcard->lock);
	if (dat_wildcard_is_calling(wildcard))
		ret = dat_wrong_context(__func__, "from an upcall");
	else if (wildcard->ending)
		ret = dat_bad_handle(obj->type);
	else
		WRITE_ONCE(wildcard->ending, true);
	spin_unlock(&wildcard->lock);

	if (!ret)
		dat_wildcard_end(wildcard);
	dat_object_put(obj);
	return dat_trace0(ret, listener);
}
EXPORT_SYMBOL_GPL(dat_listener_free);
