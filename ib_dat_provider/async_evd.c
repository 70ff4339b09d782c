// SPDX-License-Identifier: GPL-2.0-only
/*
 * Giving an IA its async EVD at the open. That is a new one, or one that belongs to another
 * open of the same port. The IA keeps a reference, so the other may close first.
 */
#include "async_evd.h"
#include "evd.h"

/*
 * The port's mutex keeps each open's async EVD in place. An open in another namespace will
 * not do, since it would take the end of ours for its own.
 */
static struct ibd_evd *ibd_async_of_another(struct ibd_ia *ia)
{
	struct ibd_port *port = ia->port;
	struct ibd_ia *other;

	lockdep_assert_held(&port->mutex);

	list_for_each_entry(other, &port->ias, obj.link) {
		if (READ_ONCE(other->net) == ia->net && !READ_ONCE(other->async->obj.dead)) {
			ibd_get(&other->async->obj);
			return other->async;
		}
	}
	return NULL;
}

static struct ibd_evd *ibd_async_by_handle(struct ibd_port *port, struct dat_evd *handle)
{
	struct ibd_evd *evd = NULL;
	struct dat_object *obj;

	rcu_read_lock();
	obj = dat_object_find(handle, DAT_HANDLE_TYPE_EVD);
	if (obj && obj->parent->provider == &port->provider &&
	    ibd_of(evd, obj)->flags & DAT_EVD_ASYNC_FLAG &&
	    dat_object_tryget(obj))
		evd = ibd_of(evd, obj);
	rcu_read_unlock();
	return evd;
}

static u32 ibd_async_make(struct ibd_ia *ia, int min_qlen, struct ibd_evd **evd)
{
	const struct dat_evd_attr attr = {
		.min_qlen = min_qlen,
		.flags = DAT_EVD_ASYNC_FLAG,
	};
	u32 ret = min_qlen > 0 ? ibd_evd_make(ia, &attr, false, evd) : DAT_BAD_ARG(2);

	if (!ret)
		ibd_get(&(*evd)->obj);
	return ret;
}

u32 ibd_async_attach(struct ibd_ia *ia, const struct dat_open *open)
{
	struct dat_evd *wanted = *open->async_evd;
	struct ibd_evd *evd = NULL;
	u32 ret = DAT_SUCCESS;
	bool dead;

	lockdep_assert_held(&ia->mutex);

	if (!wanted)
		ret = ibd_async_make(ia, open->async_min_qlen, &evd);
	else if (wanted == DAT_EVD_ASYNC_EXISTS)
		evd = ibd_async_of_another(ia);
	else
		evd = ibd_async_by_handle(ia->port, wanted);
	if (!evd)
		return ret ?: DAT_BAD_HANDLE(EVD_ASYNC);

	ibd_evd_lock(evd);
	dead = evd->obj.dead;
	evd->async_users++;
	ibd_evd_unlock(evd);
	ia->async = evd;
	if (dead)
		return DAT_BAD_HANDLE(EVD_ASYNC);

	ia->async_handle = wanted == DAT_EVD_ASYNC_EXISTS ? DAT_EVD_OUT_OF_SCOPE :
							    ibd_handle(&evd->obj);
	*open->async_evd = ia->async_handle;
	return DAT_SUCCESS;
}

void ibd_async_detach(struct ibd_ia *ia)
{
	struct ibd_evd *evd = ia->async;

	if (!evd)
		return;
	ibd_event_entry_cancel(evd, &ia->fatal_event);
	ibd_evd_lock(evd);
	evd->async_users--;
	ibd_evd_unlock(evd);
	ibd_put(&evd->obj);
}
