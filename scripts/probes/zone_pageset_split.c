// SPDX-License-Identifier: GPL-2.0-only
/* A zone keeps each CPU's free pages apart. That is the newest thing that the benchmark needs. */
#include <linux/mmzone.h>

int probe(struct zone *zone)
{
#ifdef PRESENT
	return per_cpu_ptr(zone->per_cpu_pageset, 0)->count;
#else
	return per_cpu_ptr(zone->pageset, 0)->pcp.count;
#endif
}
