// SPDX-License-Identifier: GPL-2.0-only
/*
 * Two CPUs, each with its own EPs and EVD on one IA.
 *
 * Lockdep reports each lock that is taken. One that both CPUs take has bounced between them,
 * and one that only a single CPU takes can have had neither a bounce nor contention.
 */
#include <linux/hash.h>
#include <linux/kallsyms.h>
#include <linux/kthread.h>
#include <linux/tracepoint.h>

#include "scale.h"

#define CPUS		2
#define ROUNDS		300
#define LOCK_BITS	11

static struct kit_pair pair_on_one_evd(struct kit *kit)
{
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_DTO_FLAG);
	struct kit_pair pair = {
		kit_end_on(kit, NULL, evd, evd, NULL), kit_end_on(kit, NULL, evd, evd, NULL)
	};

	/* A keepalive takes its EP's locks once in a period, on any CPU. */
	KIT_OK(kit->test, dat_ep_set_keepalive(pair.active->ep, 0, 0));
	KIT_OK(kit->test, dat_ep_set_keepalive(pair.passive->ep, 0, 0));
	kit_connect(pair.active, pair.passive);
	return pair;
}

static void the_evds_of_two_ias_get_different_vectors(struct kunit *test)
{
	struct kit *second = kit_open(test, kit_ia_name());
	u32 vector;

	KIT_TRUE(test, second->attr.num_comp_vectors >= CPUS);
	pair_on_one_evd(test->priv);
	pair_on_one_evd(second);
	vector = READ_ONCE(strict_controls.vector);
	KIT_TRUE(test, vector);

	/* The vector of an EVD that has gone is free again. */
	KIT_OK(test, dat_ia_close(second->ia, DAT_CLOSE_ABRUPT_FLAG));
	pair_on_one_evd(kit_open(test, kit_ia_name()));
	KIT_EQ(test, READ_ONCE(strict_controls.vector), vector);
}

#ifdef CONFIG_LOCKDEP
struct seen_lock {
	const struct lockdep_map *map;
	const void *key;	/* in the data of the module that made the lock */
	const char *name;
	unsigned long count;
};

static struct driver {
	struct kit_pair pair;
	struct kit_buf *buf;
	struct completion done;
	u32 result;
	struct seen_lock locks[BIT(LOCK_BITS)];
} *drivers;

/* Returns the entry of @map, or the empty one for it, or NULL if the table is full. */
static struct seen_lock *find_lock(struct driver *driver, const struct lockdep_map *map)
{
	for (u32 i = 0; i < BIT(LOCK_BITS); i++) {
		struct seen_lock *seen =
			&driver->locks[(hash_ptr(map, LOCK_BITS) + i) % BIT(LOCK_BITS)];

		if (!seen->map || seen->map == map)
			return seen;
	}
	return NULL;
}

static void note_lock(void *unused, struct lockdep_map *map, unsigned int subclass, int trylock,
		      int read, int check, struct lockdep_map *next, unsigned long ip)
{
	struct seen_lock *seen;
	unsigned long flags;

	local_irq_save(flags);
	seen = smp_processor_id() < CPUS ? find_lock(&drivers[smp_processor_id()], map) : NULL;
	if (seen)
		*seen = (struct seen_lock){ map, map->key ?: (void *)map, map->name,
					    seen->count + 1 };
	local_irq_restore(flags);
}

static void find_tracepoint(struct tracepoint *point, void *found)
{
	if (!strcmp(point->name, "lock_acquire"))
		*(struct tracepoint **)found = point;
}

static u32 poll_for(struct dat_evd *evd, int count)
{
	unsigned long end = jiffies + msecs_to_jiffies(KIT_PATIENCE_MS);
	struct dat_event event;

	while (count && time_before(jiffies, end)) {
		cond_resched();
		if (dat_evd_dequeue(evd, &event))
			continue;
		if (event.event_data.dto_completion_event_data.status)
			return DAT_ERROR(DAT_ABORT, 0);
		count--;
	}
	return count ? DAT_ERROR(DAT_TIMEOUT_EXPIRED, 0) : DAT_SUCCESS;
}

static u32 drive(struct driver *driver)
{
	struct kit_end *end = driver->pair.active;
	struct kit_buf *buf = driver->buf;
	struct dat_rmr_triplet remote = kit_remote(buf, 0, 128);
	u32 ret = DAT_SUCCESS;

	for (int round = 0; round < ROUNDS && !ret; round++)
		ret = kit_recv(driver->pair.passive, buf, 128, 0) ?:
		      kit_send(end, buf, 128, 0, 0) ?:
		      kit_write(end, buf, remote, 0) ?: kit_read(end, buf, remote, 0) ?:
		      poll_for(end->request, 4);
	return ret;
}

static int drive_thread(void *data)
{
	struct driver *driver = data;

	driver->result = drive(driver);
	kthread_complete_and_exit(&driver->done, 0);
}

static void drive_both(void)
{
	for (int cpu = 0; cpu < CPUS; cpu++) {
		struct task_struct *thread = kthread_create(drive_thread, &drivers[cpu], "dat_scale");

		init_completion(&drivers[cpu].done);
		if (IS_ERR(thread)) {
			drivers[cpu].result = DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, 0);
			complete(&drivers[cpu].done);
			continue;
		}
		kthread_bind(thread, cpu);
		wake_up_process(thread);
	}
	for (int cpu = 0; cpu < CPUS; cpu++)
		wait_for_completion(&drivers[cpu].done);
}

static bool lock_is_ours(const struct seen_lock *seen)
{
	static char symbol[KSYM_SYMBOL_LEN];

	sprint_symbol(symbol, (unsigned long)seen->key);
	return strstr(symbol, "[dat]") || strstr(symbol, "[ib_dat_provider]");
}

static void no_lock_of_ours_is_taken_by_both_cpus(struct kunit *test)
{
	unsigned long taken = 0, shared = 0;
	struct tracepoint *point = NULL;
	struct kit *kit = test->priv;

	if (!kit->iwarp)
		kunit_skip(test, "only on iWARP does the adapter complete work on the poster's CPU");
	for_each_kernel_tracepoint(find_tracepoint, &point);
	KIT_TRUE(test, point && cpu_online(CPUS - 1));
	drivers = kit_valloc(kit, CPUS * sizeof(*drivers));
	drivers[0].buf = kit_buf(kit, PAGE_SIZE, KIT_ALL);
	for (int cpu = 0; cpu < CPUS; cpu++) {
		drivers[cpu].pair = pair_on_one_evd(kit);
		drivers[cpu].buf = drivers[0].buf;
	}

	/* The first turn, and the pause, let the timers of a new connection end. */
	WRITE_ONCE(strict_controls.instant, true);
	drive_both();
	msleep(200);
	if (!tracepoint_probe_register(point, note_lock, NULL)) {
		drive_both();
		tracepoint_probe_unregister(point, note_lock, NULL);
		tracepoint_synchronize_unregister();
	}
	WRITE_ONCE(strict_controls.instant, false);
	KIT_OK(test, drivers[0].result ?: drivers[1].result);

	for (struct seen_lock *seen = drivers[0].locks; seen < drivers[0].locks + BIT(LOCK_BITS);
	     seen++) {
		struct seen_lock *other;

		if (!seen->map || !lock_is_ours(seen))
			continue;
		other = find_lock(&drivers[1], seen->map);
		KIT_TRUE(test, other);
		kunit_info(test, "%s: %lu on the first CPU, %lu on the second", seen->name,
			   seen->count, other->count);
		taken += seen->count;
		shared += !!other->count;
	}
	KIT_TRUE(test, taken >= 5 * ROUNDS);
	KIT_EQ(test, shared, 0);
}
#else
static void no_lock_of_ours_is_taken_by_both_cpus(struct kunit *test)
{
	kunit_skip(test, "the kernel has no lockdep");
}
#endif

static struct kunit_case cases[] = {
	KUNIT_CASE(the_evds_of_two_ias_get_different_vectors),
	KUNIT_CASE(no_lock_of_ours_is_taken_by_both_cpus),
	{}
};

struct kunit_suite cpus_suite = {
	.name = "dat_cpus",
	.init = kit_init,
	.exit = kit_exit,
	.test_cases = cases,
};
