// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs one case again and again: with its first allocation or verb failing,
 * then its second, and so on until it runs with no fault. Each run must succeed
 * or give a fitting error. The objects that it was given must then still work,
 * and in the end the adapter must be left with none.
 */
#include <linux/delay.h>

#include "faults.h"

static struct rig_memory sweep_memory;
static struct rig sweep_rig;

static bool fits_fault(u32 ret, enum fault_kind kind)
{
	return ret == RIG_FAILED_LATER || DAT_GET_TYPE(ret) == DAT_INSUFFICIENT_RESOURCES ||
	       (kind == FAULT_VERB && DAT_GET_TYPE(ret) == DAT_INTERNAL_ERROR);
}

static void sweep_case(struct rig *rig, const struct fault_case *test, enum fault_kind kind)
{
	unsigned int faults = 0, errors = 0;
	unsigned long start = jiffies;
	bool fired = true;

	while (fired && rig_build(rig, test->needs)) {
		u32 ret;

		inject_arm(faults + 1);
		ret = test->run(rig);
		fired = inject_disarm();
		faults += fired;
		errors += !!ret;
		if (ret && !(fired && fits_fault(ret, kind)))
			complain(rig, "gave %#x (%s)", ret, dat_return_name(ret));
		rig_unbuild(rig, test->spares);
		if (complained())
			break;
	}
	if (!complained() && rig_build(rig, RIG_CONNECTED))
		rig_must(rig, traffic_run(rig, ROUND_WINDOW));
	rig_unbuild(rig, RIG_NOTHING);
	if (complained())
		report("after fault %u (%s)\n", faults, fired ? inject_victim() : "and a run without");
	report("%s: %u faults, %u errors, %d own allocations, %u ms\n", test->name, faults, errors,
	       inject_own_allocations(), jiffies_to_msecs(jiffies - start));
}

/* A connection's last objects are released in the background. */
static bool adapter_empties(void)
{
	unsigned long deadline = jiffies + RIG_PATIENCE;

	while (inject_adapter_objects() && time_before(jiffies, deadline))
		msleep(20);
	return !inject_adapter_objects();
}

static int sweep(const char *ia_name, const char *name, enum fault_kind kind)
{
	struct rig *rig = &sweep_rig;
	const struct fault_case *test;
	int err;

	for (test = fault_cases; test->name && strcmp(test->name, name); test++)
		;
	if (!test->name)
		return -ENOENT;
	err = inject_begin(kind);
	if (err)
		return err;
	rig_init(rig, test->name, ia_name, &sweep_memory);
	rig->shared = test->shared;
	sweep_case(rig, test, kind);
	rig_check(rig, adapter_empties(), "objects are left on the adapter");
	inject_end();
	return 0;
}

int sweep_allocations(char **argv)
{
	return sweep(argv[0], argv[1], FAULT_ALLOCATION);
}

int sweep_verbs(char **argv)
{
	return sweep(argv[0], argv[1], FAULT_VERB);
}
