// SPDX-License-Identifier: GPL-2.0-only
/*
 * A block driver closes and reconnects while reclaim waits for it, and so forbids I/O to its
 * allocations. That helps only if no worker that it waits for allows I/O either. So this
 * watches every allocation that the stack makes or causes, in any thread.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kallsyms.h>
#include <linux/sched/mm.h>
#include <linux/stacktrace.h>
#include <linux/tracepoint.h>

#include "races.h"

static struct tracepoint *kmalloc_tracepoint;
static atomic_t allocations;

static void find_kmalloc(struct tracepoint *tracepoint, void *unused)
{
	if (!strcmp(tracepoint->name, "kmalloc"))
		kmalloc_tracepoint = tracepoint;
}

/* Names the innermost of the stack's functions on the way here. */
static bool find_our_caller(char *name)
{
	unsigned long frames[32];
	int count = 0;

#ifdef CONFIG_STACKTRACE
	count = stack_trace_save(frames, ARRAY_SIZE(frames), 0);
#endif
	for (int i = 0; i < count; i++) {
		sprint_symbol(name, frames[i]);
		if (strstr(name, "[dat]") || strstr(name, "[ib_dat_provider]"))
			return true;
	}
	return false;
}

/* These are the tracepoint's arguments since Linux 6.1. */
static void see_kmalloc(void *unused, unsigned long caller, const void *memory, size_t asked,
			size_t given, gfp_t flags, int node)
{
	char name[KSYM_SYMBOL_LEN];

	if (!(flags & __GFP_IO) || !find_our_caller(name))
		return;
	atomic_inc(&allocations);
	if (!CHECK(current->flags & PF_MEMALLOC_NOIO))
		pr_err_ratelimited("%s allows I/O in %s\n", name, current->comm);
}

static void ignore_change(void *context, const char *name, enum dat_ia_change change)
{
}

/* The test changes the addresses before it lets this go on. */
static bool reconnect(struct rig *rig)
{
	struct dat_watch *watch;
	bool done;

	if (!WORKS(dat_registry_watch(ignore_change, NULL, &watch)))
		return false;
	done = rig_await_cut() && race_cycles(rig);
	rig_close(rig);
	done = done && rig_open(rig, rig->name, NULL) && race_cycles(rig);
	return WORKS(dat_registry_unwatch(watch)) && done;
}

bool race_reconnect_without_io(struct rig *rig)
{
	unsigned int noio;
	bool done;

	if (!IS_ENABLED(CONFIG_TRACEPOINTS))
		return CHECK(IS_ENABLED(CONFIG_TRACEPOINTS));
	for_each_kernel_tracepoint(find_kmalloc, NULL);
	if (!CHECK(kmalloc_tracepoint) ||
	    !CHECK(!tracepoint_probe_register(kmalloc_tracepoint, see_kmalloc, NULL)))
		return false;
	noio = memalloc_noio_save();
	done = reconnect(rig);
	memalloc_noio_restore(noio);
	tracepoint_probe_unregister(kmalloc_tracepoint, see_kmalloc, NULL);
	tracepoint_synchronize_unregister();
	return done && CHECK(atomic_read(&allocations));
}
