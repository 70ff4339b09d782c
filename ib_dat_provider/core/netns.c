// SPDX-License-Identifier: GPL-2.0-only
/*
 * Two things about network namespaces that the kernel has no call for.
 *
 * Each rdma_cm id holds a reference on its namespace, and so do siw's sockets. So one in
 * which an IA listens is never destroyed, and no notifier says that its users have left.
 * We look for ourselves whether a process is in it, or a file or a mount names it.
 *
 * siw makes its sockets in the namespace of the calling task, and our workers are in
 * init_net. A module cannot move a task, so a worker borrows a copy of its own set of
 * namespaces, with that one replaced, for the length of one call.
 */
#include <linux/delay.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "core/netns.h"
#include "core/quirks.h"

/* The count is an atomic_t in some kernels, and a refcount_t around one in others. */
static unsigned int ibd_proxy_users(struct nsproxy *proxy)
{
	return atomic_read((atomic_t *)&proxy->count);
}

static void ibd_set_proxy(struct nsproxy *proxy)
{
	task_lock(current);
	current->nsproxy = proxy;
	task_unlock(current);
}

/* Only for a worker, which holds a reference on @net until ibd_netns_leave(). */
void ibd_netns_enter(struct ibd_netns_visit *visit, struct net *net, u32 quirks)
{
	visit->home = NULL;
	if (!(quirks & IBD_QUIRK_SOCKETS_IN_TASKS_NETNS) || net_eq(net, current->nsproxy->net_ns))
		return;
	visit->home = current->nsproxy;
	/* The copy's count includes our own use of the original, so it never reaches zero. */
	visit->proxy = *visit->home;
	visit->proxy.net_ns = net;
	visit->users = ibd_proxy_users(&visit->proxy);
	ibd_set_proxy(&visit->proxy);
}

void ibd_netns_leave(struct ibd_netns_visit *visit)
{
	if (!visit->home)
		return;
	ibd_set_proxy(visit->home);
	/* A setns() that names this worker takes a reference for a moment. */
	while (ibd_proxy_users(&visit->proxy) != visit->users)
		usleep_range(100, 1000);
}

static bool ibd_task_is_in(struct task_struct *task, const struct net *net)
{
	bool inside;

	if (!task || task->flags & PF_KTHREAD)
		return false;
	task_lock(task);
	inside = task->nsproxy && net_eq(task->nsproxy->net_ns, net);
	task_unlock(task);
	return inside;
}

static bool ibd_netns_has_user(struct net *net, struct pid **witness)
{
	struct task_struct *process, *task;
	bool found;

	/* This is its entry in nsfs, which exists as long as a file or a mount of it does. */
	if (memchr_inv(&net->ns.stashed, 0, sizeof(net->ns.stashed)))
		return true;

	rcu_read_lock();
	found = ibd_task_is_in(pid_task(*witness, PIDTYPE_PID), net);
	if (found)
		goto out;
	for_each_process_thread(process, task) {
		found = ibd_task_is_in(task, net);
		if (found) {
			put_pid(*witness);
			*witness = get_task_pid(task, PIDTYPE_PID);
			goto out;
		}
	}
out:
	rcu_read_unlock();
	return found;
}

/*
 * *@witness is the task that was last found in it, which saves the search the next time. It
 * starts as NULL, and the caller ends with put_pid(). This may sleep.
 */
bool ibd_netns_is_deleted(struct net *net, struct pid **witness)
{
	if (net_eq(net, &init_net))
		return false;
	/* One look can miss a user that is changing from a file to a process, or back. */
	for (int look = 0; look < 3; look++) {
		if (ibd_netns_has_user(net, witness))
			return false;
		usleep_range(1000, 2000);
	}
	return true;
}
