/* SPDX-License-Identifier: GPL-2.0-only */
/* How a call gets from a handle to a method, and what dat.ko's files share. */
#ifndef DAT_CORE_H
#define DAT_CORE_H

#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/preempt.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>

#include "check.h"
#include "handle.h"

#define DAT_MEM_OPTIMIZE_ALL						\
	(DAT_MEM_OPTIMIZE_IA | DAT_MEM_OPTIMIZE_MIN_EXPOSURE |		\
	 DAT_MEM_OPTIMIZE_EXACT_EXPOSURE | DAT_MEM_ZERO_BASED_FLAG)

extern bool dat_debug;
extern struct workqueue_struct *dat_wq;

__printf(4, 5) __cold
void dat_log(const char *call, u32 ret, const void *handle, const char *fmt,
	     ...);

/* Yields @ret, and logs the call if asked to. Never pass it an address. */
#define dat_trace(ret, handle, fmt, ...) ({				\
	u32 __traced = (ret);						\
									\
	if (unlikely(dat_debug))					\
		dat_log(__func__, __traced, handle, fmt, ##__VA_ARGS__);\
	__traced;							\
})
#define dat_trace0(ret, handle)	dat_trace(ret, handle, "%s", "")

/* A handle as a number, for the log. */
static inline unsigned long dat_id(const void *handle)
{
	return (unsigned long)handle;
}

/* The handle that a call returned, for the log. */
#define dat_new_id(ret, where)	((ret) ? 0 : dat_id(*(where)))

/* A held spinlock cannot be told on every kernel, so that is left to might_sleep(). */
static inline u32 __dat_may_sleep(const char *call)
{
	if (in_interrupt() || irqs_disabled())
		return dat_wrong_context(call, "where it cannot sleep");
	might_sleep();
	return DAT_SUCCESS;
}

u32 __dat_enter(const char *call, const void *handle, u32 type, struct dat_object **obj);

#define dat_may_sleep()		__dat_may_sleep(__func__)
#define dat_enter(...)		__dat_enter(__func__, __VA_ARGS__)

/* The error for a method that the provider has left out. */
static inline u32 dat_need_method(bool present)
{
	return likely(present) ? DAT_SUCCESS : DAT_FAILURE(MODEL_NOT_SUPPORTED);
}

/*
 * Call a method that may sleep. @check is the error in the other arguments, if
 * any; a bad handle is reported before it.
 */
#define __dat_call(table, type, handle, check, method, ...) ({		\
	struct dat_object *__obj;					\
	u32 __ret = dat_enter(handle, type, &__obj);			\
									\
	if (!__ret) {							\
		__ret = (check) ?: dat_need_method(__obj->table->method); \
		if (!__ret)						\
			__ret = __obj->table->method(__obj, ##__VA_ARGS__); \
		dat_object_put(__obj);					\
	}								\
	__ret;								\
})

#define dat_call(type, ...)	__dat_call(ops, DAT_HANDLE_TYPE_##type, __VA_ARGS__)
#define dat_call_ext(type, ...)	__dat_call(ext, DAT_HANDLE_TYPE_##type, __VA_ARGS__)

#define __dat_call_rcu(lock, unlock, required, table, type, handle, check, method, ...) ({ \
	struct dat_object *__obj;					\
	u32 __ret;							\
									\
	if (unlikely(hardirq_count())) {				\
		__ret = dat_wrong_context(__func__, "in a hard interrupt"); \
	} else {							\
		lockdep_assert_irqs_enabled();				\
		lock();							\
		__obj = dat_lookup(handle, type);			\
		__ret = __obj ? (check) : dat_bad_handle(type);		\
		if (!(required) && __obj && !__ret)			\
			__ret = dat_need_method(__obj->table->method);	\
		if (likely(__obj && !__ret))				\
			__ret = __obj->table->method(__obj, ##__VA_ARGS__); \
		unlock();						\
	}								\
	__ret;								\
})

/* The same for a method that never sleeps. It writes to nothing shared. */
#define dat_call_rcu(type, ...)						\
	__dat_call_rcu(rcu_read_lock, rcu_read_unlock, false, ops,	\
		       DAT_HANDLE_TYPE_##type, __VA_ARGS__)
#define dat_call_ext_rcu(type, ...)					\
	__dat_call_rcu(rcu_read_lock, rcu_read_unlock, false, ext,	\
		       DAT_HANDLE_TYPE_##type, __VA_ARGS__)

/* For the data path, whose methods the registry has made sure of. */
#define dat_call_fast(type, ...)					\
	__dat_call_rcu(rcu_read_lock, rcu_read_unlock, true, ops,	\
		       DAT_HANDLE_TYPE_##type, __VA_ARGS__)

/* Most of that must keep softirqs off anyway, which gives it RCU for free. */
#define dat_call_bh(type, ...)						\
	__dat_call_rcu(rcu_read_lock_bh, rcu_read_unlock_bh, true, ops,	\
		       DAT_HANDLE_TYPE_##type, __VA_ARGS__)
#define dat_call_ext_bh(type, ...)					\
	__dat_call_rcu(rcu_read_lock_bh, rcu_read_unlock_bh, false, ext, \
		       DAT_HANDLE_TYPE_##type, __VA_ARGS__)

u32 __dat_renumber(u32 ret, const char *positions);

/*
 * A method that serves several calls numbers arguments as one of them does.
 * The nth digit of @positions is where this call has that one's nth argument.
 */
static inline u32 dat_renumber(u32 ret, const char *positions)
{
	return likely(!ret) ? ret : __dat_renumber(ret, positions);
}

static inline bool dat_is_in_net(struct dat_provider *provider, const struct net *net)
{
	const struct dat_ext_ops *ext = dat_ext_of(provider);

	return ext->is_in_net ? ext->is_in_net(provider, net) : net_eq(net, &init_net);
}

/* names.c */
void dat_end_complete(struct dat_ep_end *end);

/* registry.c */
extern struct pernet_operations dat_pernet_ops;
const struct dat_ops *dat_registry_next_ops(const struct dat_ops *ops, struct net *net,
					    const struct dat_ext_ops **ext);
bool dat_registry_next_name(struct net *net, char *name);

/* watch.c */
u32 dat_watch_create(struct net *net, dat_watch_fn notify, void *context,
		     struct dat_watch **watch, struct module *owner, struct list_head *providers);
void dat_watch_announce(struct dat_provider *provider, enum dat_ia_change change);
void dat_watch_leave_net(const struct net *net, struct list_head *providers);
struct net *dat_watch_get_net(struct dat_watch *watch);

#endif /* DAT_CORE_H */
