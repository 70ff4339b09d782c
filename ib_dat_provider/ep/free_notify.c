// SPDX-License-Identifier: GPL-2.0-only
/*
 * Telling a consumer that a freed EP's last upcall has returned. The free has dropped its
 * events, so only an upcall that is running now can still be about it. A work item waits for
 * those of each of its EVDs, which costs the data path nothing.
 */
#include "ep/ep.h"
#include "ep/free_notify.h"
#include "queue/upcall.h"

struct ibd_free_notice {
	struct work_struct work;
	struct ibd_upcaller upcaller;
	struct ibd_ia *ia;
	struct ibd_evd *evds[4];	/* referenced, or NULL */
	dat_free_fn done;
	void *context;
};

static void ibd_free_notice_work(struct work_struct *work)
{
	struct ibd_free_notice *notice = container_of(work, struct ibd_free_notice, work);
	struct ibd_ia *ia = notice->ia;

	for (int i = 0; i < ARRAY_SIZE(notice->evds); i++) {
		if (notice->evds[i]) {
			ibd_poller_flush(notice->evds[i]);
			ibd_put(&notice->evds[i]->obj);
		}
	}
	ibd_upcaller_add(&notice->upcaller, work);
	notice->done(notice->context);
	ibd_upcaller_remove(&notice->upcaller);
	kfree(notice);

	if (atomic_dec_and_test(&ia->evds))
		wake_up_all(&ia->wait);
	ibd_put(&ia->obj);
}

static struct ibd_free_notice *ibd_free_notice_create(struct ibd_ep *ep)
{
	/* A free that could fail would leave its caller nothing to do. */
	struct ibd_free_notice *notice = kzalloc(sizeof(*notice), GFP_NOIO | __GFP_NOFAIL);
	struct ibd_ia *ia = ep->queues.ia;

	INIT_WORK(&notice->work, ibd_free_notice_work);
	notice->evds[0] = ep->queues.send.evd;
	notice->evds[1] = ep->queues.recv.evd;
	notice->evds[2] = ep->connect_evd;
	notice->evds[3] = ia->async;
	for (int i = 0; i < ARRAY_SIZE(notice->evds); i++)
		if (notice->evds[i])
			ibd_get(&notice->evds[i]->obj);
	notice->ia = ia;
	ibd_get(&ia->obj);
	return notice;
}

u32 ibd_ep_free_notify(struct dat_object *obj, dat_free_fn done, void *context)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	struct ibd_ia *ia = ep->queues.ia;
	struct ibd_free_notice *notice;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_ep_check_free(ep);
	if (ret)
		return ret;
	/* A close waits for this count, and so for the callback, unless it is past that wait. */
	if (!atomic_inc_not_zero(&ia->evds))
		return dat_bad_handle(obj->type);

	notice = ibd_free_notice_create(ep);
	notice->done = done;
	notice->context = context;
	ibd_ep_destroy(ep);
	ibd_evd_drop_async(ia->async, obj->handle);
	queue_work(ibd_notify_wq, &notice->work);
	return DAT_SUCCESS;
}
