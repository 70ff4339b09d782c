// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fails the Nth allocation or the Nth verb from now, whichever thread makes it.
 *
 * The kernel can fail the Nth allocation of one task, but much of a connection
 * is made by workers. So the count is passed on at each context switch to the
 * next kernel thread, or back to the test. With one CPU online none is missed.
 *
 * The verbs are the strict adapter's. Its module is pinned only for a sweep,
 * because other tests unload it.
 */
#include <linux/kallsyms.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/stacktrace.h>
#include <linux/tracepoint.h>

#include "../strict/control.h"
#include "faults.h"

static struct strict_controls *adapter;
static int objects_before;
static enum fault_kind fault_kind;
static bool armed;
static atomic_t own_allocations;

#if defined(CONFIG_FAILSLAB) && defined(CONFIG_TRACEPOINTS)
static struct tracepoint *switch_tracepoint, *kmalloc_tracepoint;
static struct task_struct *tester;

static DEFINE_RAW_SPINLOCK(count_lock);
static struct task_struct *count_holder;
static unsigned int count_left;		/* while no task holds it */

static void take_count(void)
{
	if (count_holder)
		count_left = xchg(&count_holder->fail_nth, 0);
	count_holder = NULL;
}

static void give_count(struct task_struct *task)
{
	count_holder = task;
	WRITE_ONCE(task->fail_nth, count_left);
}

static void pass_count(void *unused, bool preempt, struct task_struct *prev,
		       struct task_struct *next, unsigned int prev_state)
{
	raw_spin_lock(&count_lock);
	if (prev == count_holder)
		take_count();
	else
		WRITE_ONCE(prev->fail_nth, 0);
	if (count_left && !count_holder && (next == tester || next->flags & PF_KTHREAD))
		give_count(next);
	raw_spin_unlock(&count_lock);
}

/* Returns what is left of the count, and replaces it if @replace is set. */
static unsigned int allocations_left(bool replace, unsigned int count)
{
	unsigned int left;

	raw_spin_lock_irq(&count_lock);
	take_count();
	left = count_left;
	if (replace)
		count_left = count;
	give_count(current);
	raw_spin_unlock_irq(&count_lock);
	return left;
}

/* Other threads of the kernel allocate at any time. This counts where the stack is the caller. */
static void see_kmalloc(void *unused, unsigned long caller, const void *memory, size_t asked,
			size_t given, gfp_t flags, int node)
{
	char name[KSYM_SYMBOL_LEN] = "";
	unsigned long frames[12];
	int depth;

	if (!READ_ONCE(armed))
		return;
	depth = stack_trace_save(frames, ARRAY_SIZE(frames), 1);
	for (int i = 0; i < depth && !strchr(name, '['); i++)
		sprint_symbol(name, frames[i]);
	if (strstr(name, "[dat]") || strstr(name, "[ib_dat_provider]"))
		atomic_inc(&own_allocations);
}

static void find_tracepoints(struct tracepoint *tracepoint, void *unused)
{
	if (!strcmp(tracepoint->name, "kmalloc"))
		kmalloc_tracepoint = tracepoint;
	if (!strcmp(tracepoint->name, "sched_switch"))
		switch_tracepoint = tracepoint;
}

static int allocations_begin(void)
{
	int err;

	tester = current;
	for_each_kernel_tracepoint(find_tracepoints, NULL);
	if (!switch_tracepoint || !kmalloc_tracepoint)
		return -EOPNOTSUPP;
	err = tracepoint_probe_register(switch_tracepoint, pass_count, NULL);
	if (err)
		return err;
	err = tracepoint_probe_register(kmalloc_tracepoint, see_kmalloc, NULL);
	if (err)
		tracepoint_probe_unregister(switch_tracepoint, pass_count, NULL);
	return err;
}

static void allocations_end(void)
{
	tracepoint_probe_unregister(switch_tracepoint, pass_count, NULL);
	tracepoint_probe_unregister(kmalloc_tracepoint, see_kmalloc, NULL);
	tracepoint_synchronize_unregister();
	take_count();
}
#else
static unsigned int allocations_left(bool replace, unsigned int count)
{
	return 0;
}

static int allocations_begin(void)
{
	return -EOPNOTSUPP;
}

static void allocations_end(void)
{
}
#endif

int inject_begin(enum fault_kind kind)
{
	int err = 0;

	fault_kind = kind;
	adapter = symbol_get(strict_controls);
	if (!adapter)
		return -ENODEV;
	objects_before = atomic_read(&adapter->objects);
	if (kind == FAULT_ALLOCATION)
		err = allocations_begin();
	if (err)
		symbol_put(strict_controls);
	return err;
}

void inject_end(void)
{
	if (fault_kind == FAULT_ALLOCATION)
		allocations_end();
	symbol_put(strict_controls);
}

void inject_arm(unsigned int nth)
{
	armed = true;
	if (fault_kind == FAULT_ALLOCATION)
		allocations_left(true, nth);
	else
		atomic_set(&adapter->fail_nth, nth);
}

bool inject_has_fired(void)
{
	if (!armed)
		return false;
	if (fault_kind == FAULT_ALLOCATION)
		return !allocations_left(false, 0);
	return !atomic_read(&adapter->fail_nth);
}

/* Returns whether the fault happened. */
bool inject_disarm(void)
{
	armed = false;
	if (fault_kind == FAULT_ALLOCATION)
		return !allocations_left(true, 0);
	return !atomic_xchg(&adapter->fail_nth, 0);
}

const char *inject_victim(void)
{
	return fault_kind == FAULT_ALLOCATION ? "allocation" : READ_ONCE(adapter->failed);
}

/* Those that the stack made itself while a fault was armed, since the last call. */
int inject_own_allocations(void)
{
	return atomic_xchg(&own_allocations, 0);
}

/* Those that were there at the start do not count. On InfiniBand, the kernel itself has some. */
int inject_adapter_objects(void)
{
	return max(atomic_read(&adapter->objects) - objects_before, 0);
}
