// SPDX-License-Identifier: GPL-2.0-only
/*
 * What all objects of an IA have in common.
 *
 * An object is a shell, which the consumer frees, around verbs state, which the
 * adapter's removal can take away first. So each type has a shut_down function,
 * which may run twice, and a destroy function.
 */
#include "core/adapter.h"
#include "core/attr.h"

/* Gives @obj its handle and one reference, if the IA's limit for its type allows. */
u32 ibd_object_add(struct ibd_ia *ia, struct ibd_object *obj, enum dat_handle_type type)
{
	static const u8 resources[IBD_NUM_TYPES] = {
		[DAT_HANDLE_TYPE_CR]	= DAT_RESOURCE_DEVICE,
		[DAT_HANDLE_TYPE_EP]	= DAT_RESOURCE_TEP,
		[DAT_HANDLE_TYPE_EVD]	= DAT_RESOURCE_TEVD,
		[DAT_HANDLE_TYPE_LMR]	= DAT_RESOURCE_MEMORY_REGION,
		[DAT_HANDLE_TYPE_PSP]	= DAT_RESOURCE_DEVICE,
		[DAT_HANDLE_TYPE_PZ]	= DAT_RESOURCE_PROTECTION_DOMAIN,
		[DAT_HANDLE_TYPE_RMR]	= DAT_RESOURCE_MEMORY_REGION,
		[DAT_HANDLE_TYPE_RSP]	= DAT_RESOURCE_DEVICE,
		[DAT_HANDLE_TYPE_SRQ]	= DAT_RESOURCE_SRQ,
		[DAT_HANDLE_TYPE_AH]	= DAT_RESOURCE_DEVICE,
	};
	u32 ret;

	lockdep_assert_held(&ia->mutex);

	if (ia->counts[type] >= ibd_object_limit(ia, type))
		return DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, resources[type]);
	ret = dat_object_add(&obj->dat, type, &ia->obj.dat);
	if (ret)
		return ret;
	list_add_tail(&obj->link, &ia->objects[type]);
	ia->counts[type]++;
	return DAT_SUCCESS;
}

/* Ends the handle, and drops the reference that came with it. */
void ibd_object_remove(struct ibd_object *obj)
{
	struct ibd_ia *ia = ibd_ia(obj);

	lockdep_assert_held(&ia->mutex);

	WRITE_ONCE(obj->dead, true);
	dat_object_withdraw(&obj->dat);
	list_del(&obj->link);
	ia->counts[obj->dat.type]--;
	ibd_put(obj);
}

/*
 * Finds a live object of this IA, which stays so until ia->mutex is released. One whose
 * free is waiting still has its handle, but is dead.
 */
void *ibd_object_find(struct ibd_ia *ia, const void *handle, enum dat_handle_type type)
{
	struct dat_object *obj;

	lockdep_assert_held(&ia->mutex);

	rcu_read_lock();
	obj = dat_object_find(handle, type);
	if (obj && (obj->parent != &ia->obj.dat || container_of(obj, struct ibd_object, dat)->dead))
		obj = NULL;
	rcu_read_unlock();
	return obj;
}

/*
 * No call waits for an adapter's work or for a peer with ia->mutex held, since that
 * would hold up every other call. It brackets the wait with these two instead. The same
 * goes for verbs that create and destroy, which wait for a real adapter's firmware.
 *
 * Meanwhile other calls may do anything to objects that it does not count as a user of.
 * But a close or a removal takes nothing away until the call has the mutex again and has
 * ended, so the wait must end soon after ia->gone is set.
 */
void ibd_wait_begin(struct ibd_ia *ia)
{
	lockdep_assert_held(&ia->mutex);

	WRITE_ONCE(ia->waiting_calls, ia->waiting_calls + 1);
	mutex_unlock(&ia->mutex);
}

void ibd_wait_end(struct ibd_ia *ia)
{
	mutex_lock(&ia->mutex);
	WRITE_ONCE(ia->waiting_calls, ia->waiting_calls - 1);
	if (READ_ONCE(ia->gone))
		wake_up_all(&ia->wait);
}

/*
 * A call that needs an object to stay as it is while the mutex is dropped claims it. Calls
 * that would change or free it wait their turn, and all others go on.
 */
void ibd_claim(struct ibd_object *obj)
{
	lockdep_assert_held(&ibd_ia(obj)->mutex);

	WARN_ON_ONCE(obj->claimed);
	obj->claimed = true;
}

void ibd_unclaim(struct ibd_object *obj)
{
	struct ibd_ia *ia = ibd_ia(obj);

	lockdep_assert_held(&ia->mutex);

	obj->claimed = false;
	WRITE_ONCE(ia->claims_ended, ia->claims_ended + 1);
	if (wq_has_sleeper(&ia->wait))
		wake_up_all(&ia->wait);
}

/*
 * Drops the mutex until nobody claims @obj, or the EP with the handle @ep, if there is one.
 * The claimer is a waiting call too, so no close has got past its wait.
 */
void ibd_await_unclaimed(struct ibd_ia *ia, struct ibd_object *obj, const struct dat_ep *ep)
{
	for (;;) {
		struct ibd_object *other = ep ? ibd_object_find(ia, ep, DAT_HANDLE_TYPE_EP) : NULL;
		unsigned int ended = ia->claims_ended;

		if (!obj->claimed && !(other && other->claimed))
			return;
		ibd_wait_begin(ia);
		wait_event(ia->wait, READ_ONCE(ia->claims_ended) != ended);
		ibd_wait_end(ia);
	}
}
