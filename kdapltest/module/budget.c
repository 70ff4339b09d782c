// SPDX-License-Identifier: GPL-2.0-only
/*
 * Limits on one job and on all together. They hold for local tests as for a
 * server's clients, so that neither a peer nor a slip of the finger can exhaust
 * the machine.
 */
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/spinlock.h>

#include "job.h"

#define MIB_SHIFT	20

static unsigned int max_clients = 64;
module_param(max_clients, uint, 0644);
MODULE_PARM_DESC(max_clients, "Clients that one server serves at once (default 64)");

static unsigned int max_threads = 256;
module_param(max_threads, uint, 0644);
MODULE_PARM_DESC(max_threads, "Threads of one test (default 256)");

static unsigned int max_endpoints = 2048;
module_param(max_endpoints, uint, 0644);
MODULE_PARM_DESC(max_endpoints, "Endpoints of one test (default 2048)");

static unsigned int max_memory_mb;
module_param(max_memory_mb, uint, 0644);
MODULE_PARM_DESC(max_memory_mb, "MiB of memory for one test (default: a quarter of RAM)");

static unsigned int total_threads = 1024;
module_param(total_threads, uint, 0644);
MODULE_PARM_DESC(total_threads, "Threads of all tests together (default 1024)");

static unsigned int total_endpoints = 8192;
module_param(total_endpoints, uint, 0644);
MODULE_PARM_DESC(total_endpoints, "Endpoints of all tests together (default 8192)");

static unsigned int total_memory_mb;
module_param(total_memory_mb, uint, 0644);
MODULE_PARM_DESC(total_memory_mb, "MiB of memory for all tests together (default: half of RAM)");

static unsigned int max_grace_seconds = 3600;
module_param(max_grace_seconds, uint, 0644);
MODULE_PARM_DESC(max_grace_seconds,
		 "Most seconds beyond --timeout for a silent peer that may be working (default 3600)");

static const struct {
	const char *unit;
	const char *parameter;
	const unsigned int *max;
	const unsigned int *total;
	int shift;
} limits[KDT_RESOURCES] = {
	[KDT_THREADS] = { "threads", "threads", &max_threads, &total_threads },
	[KDT_ENDPOINTS] = { "endpoints", "endpoints", &max_endpoints, &total_endpoints },
	[KDT_MEMORY] = { "MiB of memory", "memory_mb", &max_memory_mb, &total_memory_mb,
			 MIB_SHIFT },
};

/* Guards held_by_all and each job's share of it. */
static DEFINE_SPINLOCK(budget_lock);
static u64 held_by_all[KDT_RESOURCES];

void kdt_budget_init(void)
{
	unsigned long ram_mb = totalram_pages() >> (MIB_SHIFT - PAGE_SHIFT);

	if (!max_memory_mb)
		max_memory_mb = ram_mb / 4;
	if (!total_memory_mb)
		total_memory_mb = ram_mb / 2;
}

unsigned int kdt_max_clients(void)
{
	return READ_ONCE(max_clients);
}

unsigned int kdt_max_grace_seconds(void)
{
	return READ_ONCE(max_grace_seconds);
}

int kdt_charge(struct kdt_job *job, enum kdt_resource resource, u64 amount)
{
	u64 max = READ_ONCE(*limits[resource].max);
	u64 total = READ_ONCE(*limits[resource].total);
	int shift = limits[resource].shift;
	bool over_max, over_total;

	spin_lock(&budget_lock);
	over_max = job->held[resource] + amount > max << shift;
	over_total = held_by_all[resource] + amount > total << shift;
	if (!over_max && !over_total) {
		job->held[resource] += amount;
		held_by_all[resource] += amount;
	}
	spin_unlock(&budget_lock);

	if (!over_max && !over_total)
		return 0;
	return kdt_fail(job, "%s more than %llu %s: raise /sys/module/kdapltest/parameters/%s_%s",
			over_max ? "the test needs" : "the running tests need",
			over_max ? max : total, limits[resource].unit,
			over_max ? "max" : "total", limits[resource].parameter);
}

void kdt_refund(struct kdt_job *job, enum kdt_resource resource, u64 amount)
{
	spin_lock(&budget_lock);
	job->held[resource] -= amount;
	held_by_all[resource] -= amount;
	spin_unlock(&budget_lock);
}

/* For a job whose threads have ended. */
void kdt_refund_all(struct kdt_job *job)
{
	int resource;

	for (resource = 0; resource < KDT_RESOURCES; resource++)
		kdt_refund(job, resource, job->held[resource]);
}
