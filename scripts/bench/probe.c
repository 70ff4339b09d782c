// SPDX-License-Identifier: GPL-2.0-only
/* What a job can measure besides time. Each probe sees the whole machine. */
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/kallsyms.h>
#include <linux/ptrace.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/tracepoint.h>
#include <asm/irq_regs.h>
#include <dat_compat.h>

#include "driver.h"

#define BENCH_PROFILE_PERIOD_NS	20011	/* a prime, to keep out of step with any loop */
#define BENCH_PROFILE_SAMPLES	SZ_128K

static atomic_long_t bench_allocations;

static void bench_saw_kmalloc(void *data, unsigned long site, const void *ptr, size_t wanted,
			      size_t size, gfp_t flags, int node)
{
	atomic_long_inc(&bench_allocations);
}

static void bench_saw_cache_alloc(void *data, unsigned long site, const void *ptr,
				  struct kmem_cache *cache, gfp_t flags, int node)
{
	atomic_long_inc(&bench_allocations);
}

static void bench_saw_page_alloc(void *data, struct page *page, unsigned int order, gfp_t flags,
				 int migrate_type)
{
	atomic_long_inc(&bench_allocations);
}

static struct bench_hook {
	const char *name;
	void *probe;
	struct tracepoint *attached;
} bench_hooks[] = {
	{ "kmalloc", bench_saw_kmalloc },
	{ "kmem_cache_alloc", bench_saw_cache_alloc },
	{ "mm_page_alloc", bench_saw_page_alloc },
};

#ifdef CONFIG_TRACEPOINTS
static void bench_attach(struct tracepoint *point, void *missing)
{
	struct bench_hook *hook;

	for (hook = bench_hooks; hook < bench_hooks + ARRAY_SIZE(bench_hooks); hook++) {
		if (strcmp(point->name, hook->name) ||
		    tracepoint_probe_register(point, hook->probe, NULL))
			continue;
		hook->attached = point;
		--*(int *)missing;
	}
}
#endif

long bench_allocations_stop(void)
{
	long count = atomic_long_read(&bench_allocations);
	struct bench_hook *hook;

	for (hook = bench_hooks; hook < bench_hooks + ARRAY_SIZE(bench_hooks); hook++) {
		if (IS_ENABLED(CONFIG_TRACEPOINTS) && hook->attached)
			tracepoint_probe_unregister(hook->attached, hook->probe, NULL);
		hook->attached = NULL;
	}
	tracepoint_synchronize_unregister();
	return count;
}

int bench_allocations_start(void)
{
	int missing = ARRAY_SIZE(bench_hooks);

#ifdef CONFIG_TRACEPOINTS
	for_each_kernel_tracepoint(bench_attach, &missing);
#endif
	if (missing) {
		bench_allocations_stop();
		return -EOPNOTSUPP;
	}
	atomic_long_set(&bench_allocations, 0);
	return 0;
}

/* Free memory once deferred frees are done, with the pages that CPUs hold back. */
long bench_free_bytes(void)
{
	struct zone *zone;
	int node, cpu, i;
	long pages = 0;

	msleep(1500);
	rcu_barrier();
	for_each_online_node(node) {
		for (i = 0; i < MAX_NR_ZONES; i++) {
			zone = &NODE_DATA(node)->node_zones[i];
			if (!populated_zone(zone))
				continue;
			pages += zone_page_state_snapshot(zone, NR_FREE_PAGES);
			for_each_online_cpu(cpu)
				pages += per_cpu_ptr(zone->per_cpu_pageset, cpu)->count;
		}
	}
	return pages * PAGE_SIZE;
}

static struct {
	struct hrtimer timer;
	unsigned long *addresses;
	u32 count;
} bench_profile;

static enum hrtimer_restart bench_profile_tick(struct hrtimer *timer)
{
	struct pt_regs *regs = get_irq_regs();

	if (regs && !user_mode(regs) && !is_idle_task(current))
		bench_profile.addresses[bench_profile.count++] = instruction_pointer(regs);
	hrtimer_forward_now(timer, BENCH_PROFILE_PERIOD_NS);
	return bench_profile.count < BENCH_PROFILE_SAMPLES ? HRTIMER_RESTART : HRTIMER_NORESTART;
}

/* Samples this CPU. Code that runs with interrupts off is charged to its end. */
int bench_profile_start(void)
{
	bench_profile.addresses = kvcalloc(BENCH_PROFILE_SAMPLES, sizeof(long), GFP_KERNEL);
	if (!bench_profile.addresses)
		return -ENOMEM;
	bench_profile.count = 0;
	hrtimer_setup(&bench_profile.timer, bench_profile_tick, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_HARD);
	hrtimer_start(&bench_profile.timer, BENCH_PROFILE_PERIOD_NS, HRTIMER_MODE_REL_PINNED_HARD);
	return 0;
}

static int bench_compare_addresses(const void *left, const void *right)
{
	const unsigned long *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* Prints pairs of a function and its samples. */
void bench_profile_stop(struct seq_file *out)
{
	static char name[KSYM_SYMBOL_LEN], next[KSYM_SYMBOL_LEN];
	unsigned long *addresses = bench_profile.addresses;
	u32 first, i, count;

	hrtimer_cancel(&bench_profile.timer);
	count = bench_profile.count;
	sort(addresses, count, sizeof(*addresses), bench_compare_addresses, NULL);
	seq_puts(out, "\"profile\": [");
	for (first = 0; first < count; first = i) {
		sprint_symbol_no_offset(name, addresses[first]);
		for (i = first + 1; i < count; i++) {
			if (addresses[i] == addresses[i - 1])
				continue;
			sprint_symbol_no_offset(next, addresses[i]);
			if (strcmp(name, next))
				break;
		}
		seq_printf(out, "%s[\"%s\", %u]", first ? ", " : "", name, i - first);
		cond_resched();
	}
	seq_puts(out, "], ");
	kvfree(addresses);
}
