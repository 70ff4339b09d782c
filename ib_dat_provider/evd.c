// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creating, changing and freeing EVDs. Freeing one takes three steps: silence it, so that no
 * upcall begins; finish it, which waits for the one that is running; and destroy it.
 */
#include "ep/cr.h"
#include "evd.h"
#include "queue/upcall.h"

#define IBD_EVD_OPTIONS	(DAT_EVD_OPT_SOFTIRQ | DAT_EVD_OPT_CPU | DAT_EVD_OPT_VECTOR)
#define IBD_EVD_COMPLETIONS	(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG)

static void ibd_evd_set_upcall(struct ibd_evd *evd, enum dat_upcall_policy policy,
			       const struct dat_upcall_object *upcall)
{
	evd->policy = policy;
	if (upcall)
		evd->upcall = *upcall;
	evd->upcalls = policy > DAT_UPCALL_DISABLE && evd->upcall.upcall_func;
}

u32 ibd_evd_modify_upcall(struct dat_object *obj, enum dat_upcall_policy policy,
			  const struct dat_upcall_object *upcall)
{
	struct ibd_evd *evd = ibd_of(evd, obj);
	u32 ret;

	ibd_evd_lock(evd);
	ret = ibd_check_alive(&evd->obj);
	if (!ret) {
		ibd_evd_set_upcall(evd, policy, upcall);
		if (evd->upcalls)
			ibd_poller_take_over(evd);
	}
	ibd_evd_unlock(evd);
	return ret;
}

u32 ibd_evd_teardown(struct dat_object *obj, const struct dat_upcall_object *upcall)
{
	u32 ret;

	if (ibd_in_upcall())
		return dat_wrong_context("dat_evd_modify_upcall", "with TEARDOWN from an upcall");
	ret = ibd_evd_modify_upcall(obj, DAT_UPCALL_TEARDOWN, upcall);
	if (!ret)
		ibd_poller_flush(ibd_of(evd, obj));
	return ret;
}

u32 ibd_evd_query(struct dat_object *obj, struct dat_evd_param *param)
{
	struct ibd_evd *evd = ibd_of(evd, obj);

	ibd_evd_lock(evd);
	*param = (struct dat_evd_param){
		.ia_handle = obj->parent->handle,
		.evd_qlen = evd->qlen,
		.upcall_policy = evd->policy,
		.upcall = evd->upcall,
		.evd_flags = evd->flags,
	};
	ibd_evd_unlock(evd);
	return DAT_SUCCESS;
}

static u32 ibd_evd_set_qlen(struct ibd_evd *evd, int qlen)
{
	u32 ret = DAT_SUCCESS;
	LIST_HEAD(fresh);

	if (qlen > IBD_MAX_QLEN)
		return DAT_BAD_ARG(2);
	if (evd->flags & (DAT_EVD_SOFTWARE_FLAG | DAT_EVD_ASYNC_FLAG) &&
	    !ibd_pool_grow(&evd->pool, qlen, sizeof(struct ibd_event_entry),
			   IBD_NODE_POOLED, &fresh))
		return DAT_OUT_OF(MEMORY);

	ibd_evd_lock(evd);
	list_splice(&fresh, &evd->spare);
	if (evd->backlog > qlen)
		ret = DAT_FAILURE(INVALID_STATE);
	else
		WRITE_ONCE(evd->qlen, qlen);
	ibd_evd_unlock(evd);
	return ret;
}

u32 ibd_evd_resize(struct dat_object *obj, int min_qlen)
{
	struct ibd_evd *evd = ibd_of(evd, obj);

	guard(mutex)(&ibd_ia(&evd->obj)->mutex);
	return ibd_check_alive(&evd->obj) ?: ibd_evd_set_qlen(evd, min_qlen);
}

static bool ibd_evd_options_are_valid(struct ibd_ia *ia, const struct dat_evd_attr *attr)
{
	if (attr->options & ~IBD_EVD_OPTIONS)
		return false;
	if (attr->options & DAT_EVD_OPT_SOFTIRQ &&
	    (attr->options & DAT_EVD_OPT_CPU || attr->flags & ~IBD_EVD_COMPLETIONS))
		return false;
	if (attr->options & DAT_EVD_OPT_CPU &&
	    ((unsigned int)attr->cpu >= nr_cpu_ids || !cpu_online(attr->cpu)))
		return false;
	return !(attr->options & DAT_EVD_OPT_VECTOR) ||
	       (unsigned int)attr->comp_vector < ia->limits.vectors;
}

static void ibd_evd_init(struct ibd_evd *evd, const struct dat_evd_attr *attr)
{
	spin_lock_init(&evd->lock);
	INIT_LIST_HEAD(&evd->events);
	INIT_LIST_HEAD(&evd->cqs);
	INIT_LIST_HEAD(&evd->shared);
	INIT_LIST_HEAD(&evd->spare);
	init_waitqueue_head(&evd->wait);
	ibd_pool_init(&evd->pool);
	ibd_event_entry_init(&evd->overflow_event, IBD_NODE_RESERVED);
	ibd_evd_set_upcall(evd, attr->policy, &attr->upcall);
	ibd_evd_set_solicited(evd, false);
	evd->flags = attr->flags;
	evd->softirq = attr->options & DAT_EVD_OPT_SOFTIRQ;
	evd->cpu = attr->options & DAT_EVD_OPT_CPU ? attr->cpu : WORK_CPU_UNBOUND;
	evd->vector = attr->options & DAT_EVD_OPT_VECTOR ? attr->comp_vector : IBD_ANY_VECTOR;
}

/* An EVD that is not @counted is the IA's own, and goes only with it. */
u32 ibd_evd_make(struct ibd_ia *ia, const struct dat_evd_attr *attr,
		 bool counted, struct ibd_evd **made)
{
	int *count = &ia->counts[DAT_HANDLE_TYPE_EVD];
	struct ibd_evd *evd;
	u32 ret;

	if (!ibd_evd_options_are_valid(ia, attr))
		return DAT_BAD_ARG(2);
	evd = kzalloc(sizeof(*evd), GFP_KERNEL);
	if (!evd)
		return DAT_OUT_OF(MEMORY);
	ibd_evd_init(evd, attr);
	ibd_poller_init(evd);

	ret = ibd_evd_set_qlen(evd, attr->min_qlen) ?:
	      ibd_object_add(ia, &evd->obj, DAT_HANDLE_TYPE_EVD);
	if (ret) {
		ibd_poller_stop(evd);
		ibd_pool_destroy(&evd->pool);
		kfree(evd);
		return ret;
	}
	evd->overflow_event.event = (struct dat_event){
		.event_number = DAT_ASYNC_ERROR_EVD_OVERFLOW,
		.event_data.asynch_error_event_data = {
			ibd_handle(&evd->obj), DAT_EVD_OVERFLOW_ERROR
		},
	};
	atomic_inc(&ia->evds);
	*count -= !counted;
	*made = evd;
	return DAT_SUCCESS;
}

u32 ibd_evd_create(struct dat_object *obj, const struct dat_evd_attr *attr,
		   struct dat_evd **handle)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	struct ibd_evd *evd;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ia->obj) ?: ibd_evd_make(ia, attr, true, &evd);
	if (!ret)
		*handle = ibd_handle(&evd->obj);
	return ret;
}

static void __ibd_evd_silence(struct ibd_evd *evd)
{
	WRITE_ONCE(evd->obj.dead, true);
	evd->upcalls = false;
	wake_up_all(&evd->wait);
}

/* No event is handed out after this, though an upcall may still be running. */
void ibd_evd_silence(struct ibd_evd *evd)
{
	ibd_evd_lock(evd);
	__ibd_evd_silence(evd);
	ibd_evd_unlock(evd);
}

/* It makes no more upcalls, and has no users. */
void ibd_evd_destroy(struct ibd_evd *evd)
{
	ibd_crs_refuse_queued(evd);
	ibd_cqs_destroy(evd);
	ibd_event_entries_cancel_all(evd);
	ibd_pool_destroy(&evd->pool);
	ibd_object_remove(&evd->obj);
}

/* This waits for the upcall, so no lock may be held. */
void ibd_evd_finish(struct ibd_evd *evd)
{
	struct ibd_ia *ia = ibd_ia(&evd->obj);

	ibd_poller_stop(evd);
	if (atomic_dec_and_test(&ia->evds))
		wake_up_all(&ia->wait);
}

static u32 ibd_evd_destroy_unused(struct ibd_ia *ia, struct ibd_evd *evd)
{
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_alive(&evd->obj);
	if (ret)
		return ret;

	/* Another IA takes it as its async EVD without our mutex. */
	ibd_evd_lock(evd);
	if (evd->users || evd->async_users || evd == ia->hidden)
		ret = DAT_BAD_STATE(EVD_IN_USE);
	else
		__ibd_evd_silence(evd);
	ibd_evd_unlock(evd);
	if (ret)
		return ret;
	ibd_without_mutex(ia, ibd_cqs_destroy(evd));
	ibd_evd_destroy(evd);
	return DAT_SUCCESS;
}

u32 ibd_evd_free(struct dat_object *obj)
{
	struct ibd_evd *evd = ibd_of(evd, obj);
	u32 ret;

	if (ibd_in_upcall())
		return dat_wrong_context("dat_evd_free", "from an upcall");
	ret = ibd_evd_destroy_unused(ibd_ia(&evd->obj), evd);
	if (!ret)
		ibd_evd_finish(evd);
	return ret;
}
