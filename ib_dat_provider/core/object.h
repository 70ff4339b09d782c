/* SPDX-License-Identifier: GPL-2.0-only */
/* What everything that has a handle has in common. */
#ifndef IBD_CORE_OBJECT_H
#define IBD_CORE_OBJECT_H

#include <linux/mutex.h>
#include <dat/provider.h>
#include <dat_compat.h>

#include "core/param.h"

#define IBD_NUM_TYPES		(DAT_HANDLE_TYPE_AH + 1)

struct ibd_ia;

/* The first member of whatever has a handle. It is freed after an RCU grace period. */
struct ibd_object {
	struct dat_object dat;
	/* Set under ia->mutex, and under the object's spinlock if it has one. */
	bool dead;
	bool claimed;		/* under ia->mutex: see ibd_claim() */
	struct list_head link;	/* in ia->objects[] */
	struct rcu_head rcu;
};

#define ibd_of(kind, dat_object) \
	container_of(dat_object, struct ibd_##kind, obj.dat)

#define ibd_for_each(pos, ia, type) \
	list_for_each_entry(pos, &(ia)->objects[DAT_HANDLE_TYPE_##type], obj.link)

#define ibd_for_each_safe(pos, next, ia, type)				\
	list_for_each_entry_safe(pos, next,				\
				 &(ia)->objects[DAT_HANDLE_TYPE_##type], obj.link)

u32 ibd_object_add(struct ibd_ia *ia, struct ibd_object *obj, enum dat_handle_type type);
void ibd_object_remove(struct ibd_object *obj);
void *ibd_object_find(struct ibd_ia *ia, const void *handle, enum dat_handle_type type);
void ibd_wait_begin(struct ibd_ia *ia);
void ibd_wait_end(struct ibd_ia *ia);
void ibd_claim(struct ibd_object *obj);
void ibd_unclaim(struct ibd_object *obj);
void ibd_await_unclaimed(struct ibd_ia *ia, struct ibd_object *obj, const struct dat_ep *ep);

/*
 * Makes a slow @call between ibd_wait_begin() and ibd_wait_end(). Once the IA is leaving its
 * adapter the mutex stays held, since the close may be past its wait for such calls.
 */
#define ibd_without_mutex(ia, call) do {				\
	struct ibd_ia *__ia = (ia);					\
	bool __drops = !READ_ONCE(__ia->gone);				\
									\
	if (__drops)							\
		ibd_wait_begin(__ia);					\
	call;								\
	if (__drops)							\
		ibd_wait_end(__ia);					\
} while (0)

static inline void *ibd_handle(const struct ibd_object *obj)
{
	return obj ? obj->dat.handle : NULL;
}

/* A handle as a number, for logs and traces. */
static inline unsigned long ibd_id(const struct ibd_object *obj)
{
	return (unsigned long)obj->dat.handle;
}

static inline void ibd_get(struct ibd_object *obj)
{
	dat_object_get(&obj->dat);
}

static inline void ibd_put(struct ibd_object *obj)
{
	dat_object_put(&obj->dat);
}

/* Has another thread freed the object? Ask under the lock that guards it. */
static inline u32 ibd_check_alive(const struct ibd_object *obj)
{
	return obj->dead ? dat_bad_handle(obj->dat.type) : DAT_SUCCESS;
}

#endif /* IBD_CORE_OBJECT_H */
