// SPDX-License-Identifier: GPL-2.0-only
/* Registration when many mappings have left only short gaps in the pool of bounce buffers. */
#include <linux/sizes.h>

#include "scale.h"

/* The pool is in sets of 256 KiB, and no mapping spans two. This is over half of one. */
#define FILLER		(SZ_128K + SZ_4K)
#define MOST_FILLERS	1024
#define REGION		(3 * SZ_64K)
#define SEED		7

/* Closing the IA unmaps them. Each starts elsewhere, or the DMA checker would object. */
static void leave_no_long_gap(struct kit *kit)
{
	u8 *memory = kit_alloc(kit, FILLER + MOST_FILLERS * SMP_CACHE_BYTES);
	u32 ret = DAT_SUCCESS;
	u64 address;

	for (int i = 0; i < MOST_FILLERS && ret == DAT_SUCCESS; i++)
		ret = dat_ia_dma_map(kit->ia, memory + i * SMP_CACHE_BYTES, FILLER, &address);
	KIT_FAILS_AS(kit->test, ret, DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
}

static void region_longer_than_any_gap_is_registered_and_reached(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_pair pair = kit_pair(kit, NULL);
	struct kit_buf *source, *window;

	leave_no_long_gap(kit);
	source = kit_register(kit, kit_alloc(kit, REGION + 100) + 100, REGION, KIT_LOCAL);
	window = kit_register(kit, kit_alloc(kit, REGION), REGION, KIT_ALL);

	kit_fill(source, 0, REGION, SEED);
	KIT_OK(test, kit_write(pair.active, source, kit_remote(window, 0, REGION), 1));
	KIT_DONE(test, pair.active->request, 1);
	KIT_UNTIL(test, kit_holds(window, 0, REGION, SEED));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(region_longer_than_any_gap_is_registered_and_reached),
	{}
};

struct kunit_suite bounce_suite = {
	.name = "dat_bounce",
	.init = kit_init,
	.exit = kit_exit,
	.test_cases = cases,
};
