// SPDX-License-Identifier: GPL-2.0-only
/*
 * -T L. Each case builds sets of the objects that its own depends on, makes its
 * own in each set in turn until one is refused, and frees them all. A refusal is
 * the result. A failure to build a set, or to free anything, fails the test.
 */
#include <linux/sizes.h>
#include <linux/slab.h>

#include "buffer.h"

#define FIRST_QUALIFIER	0x0affab1e	/* dapltest's */
#define BUFFER_SIZE	4096
#define SET_QLEN	1024
#define SMALL_QLEN	10
#define ALL_STREAMS	(DAT_EVD_DTO_FLAG | DAT_EVD_CR_FLAG | DAT_EVD_RMR_BIND_FLAG | \
			 DAT_EVD_CONNECTION_FLAG)

/* How much of a set a case needs. Each level includes those before it. */
enum level { NEEDS_NOTHING, NEEDS_IA, NEEDS_EVD, NEEDS_EP };

struct set {
	struct kdt_zone zone;
	struct dat_evd *evd;
	struct dat_ep *ep;
	struct kdt_buffer buffer;
};

struct object {
	struct list_head node;
	struct set *set;
	struct dat_ia *ia;
	struct dat_pz *pz;
	struct dat_evd *evd;
	struct dat_ep *ep;
	struct dat_rsp *rsp;
	struct dat_psp *psp;
	struct kdt_buffer buffer;
};

struct probe {
	struct kdt_job *job;
	struct kdt_job trial;	/* fails when the limit is reached */
	struct set *sets;
	u32 num_sets;
	u32 next_qualifier;
	struct list_head objects;
	struct kdapltest_limit_result result;
};

static u32 open_ia(struct kdt_job *job, struct dat_ia **ia)
{
	struct dat_evd *async_evd = NULL;

	return dat_ia_open_net(job->session->net, job->session->adapter.name, SMALL_QLEN,
			       &async_evd, ia);
}

static u32 create_evd(struct set *set, int qlen, struct dat_evd **evd)
{
	return dat_evd_kcreate(set->zone.ia, qlen, DAT_UPCALL_DISABLE, NULL, ALL_STREAMS, evd);
}

static u32 create_ep(struct set *set, struct dat_ep **ep)
{
	return dat_ep_create(set->zone.ia, set->zone.pz, set->evd, set->evd, set->evd, NULL, ep);
}

static int make_ia(struct probe *probe, struct object *object)
{
	return kdt_call(&probe->trial, "open another", open_ia(probe->job, &object->ia));
}

static int make_pz(struct probe *probe, struct object *object)
{
	return kdt_call(&probe->trial, "create another",
			dat_pz_create(object->set->zone.ia, &object->pz));
}

static int make_evd(struct probe *probe, struct object *object)
{
	return kdt_call(&probe->trial, "create another",
			create_evd(object->set, SMALL_QLEN, &object->evd));
}

static int make_ep(struct probe *probe, struct object *object)
{
	return kdt_call(&probe->trial, "create another", create_ep(object->set, &object->ep));
}

/* A port that somebody else holds is no limit of the provider's, and is skipped. */
static int make_listener(struct probe *probe, struct object *object)
{
	struct set *set = object->set;
	u32 ret, tries = 0;

	do {
		u64 qualifier = FIRST_QUALIFIER + probe->next_qualifier++;

		if (object->ep)
			ret = dat_rsp_create(set->zone.ia, qualifier, object->ep, set->evd,
					     &object->rsp);
		else
			ret = dat_psp_create(set->zone.ia, qualifier, set->evd,
					     DAT_PSP_CONSUMER_FLAG, &object->psp);
	} while (DAT_GET_TYPE(ret) == DAT_CONN_QUAL_IN_USE && ++tries < SZ_1K);
	return kdt_call(&probe->trial, "create another", ret);
}

static int make_rsp(struct probe *probe, struct object *object)
{
	return make_ep(probe, object) ?: make_listener(probe, object);
}

static int make_buffer(struct probe *probe, struct object *object, u32 size)
{
	struct kdt_zone zone = object->set->zone;

	zone.job = &probe->trial;
	return kdt_buffer_init(&object->buffer, &zone, size, 1,
			       DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
}

static int make_lmr(struct probe *probe, struct object *object)
{
	return make_buffer(probe, object, BUFFER_SIZE);
}

static void free_buffer(struct probe *probe, struct object *object)
{
	struct kdt_zone zone = object->set->zone;

	/* The trial paid for it, but a failure to free it is the test's. */
	zone.job = &probe->trial;
	kdt_buffer_release(&object->buffer, &zone);
	if (object->buffer.lmr)
		kdt_set_error(probe->job, KDAPLTEST_FAILED, "cannot free an LMR");
}

static void free_object(struct probe *probe, struct object *object)
{
	struct kdt_job *job = probe->job;

	if (object->psp)
		kdt_call(job, "free a PSP", dat_psp_free(object->psp));
	if (object->rsp)
		kdt_call(job, "free an RSP", dat_rsp_free(object->rsp));
	if (object->ep)
		kdt_call(job, "free an EP", dat_ep_free(object->ep));
	if (object->evd)
		kdt_call(job, "free an EVD", dat_evd_free(object->evd));
	if (object->pz)
		kdt_call(job, "free a PZ", dat_pz_free(object->pz));
	if (object->ia)
		kdt_call(job, "close an IA", dat_ia_close(object->ia, DAT_CLOSE_GRACEFUL_FLAG));
	free_buffer(probe, object);
	list_del(&object->node);
	kfree(object);
	cond_resched();
}

static struct object *new_object(struct probe *probe, struct set *set)
{
	struct object *object = kzalloc(sizeof(*object), GFP_KERNEL);

	if (!object) {
		kdt_set_error(&probe->trial, KDAPLTEST_FAILED, "the machine is out of memory");
		return NULL;
	}
	object->set = set;
	list_add(&object->node, &probe->objects);
	return object;
}

struct limit_case {
	enum level level;
	void (*run)(struct probe *probe, const struct limit_case *limit);
	int (*make)(struct probe *probe, struct object *object);
	u32 cost;	/* the memory that we reckon one object takes */
};

static void count_objects(struct probe *probe, const struct limit_case *limit)
{
	struct object *object;
	u32 i;

	for (i = 0; i < kdt_config(probe->job)->maximum && !kdt_stopped(&probe->trial); i++) {
		object = new_object(probe, &probe->sets[i % probe->num_sets]);
		if (!object || kdt_charge(&probe->trial, KDT_MEMORY, limit->cost) ||
		    limit->make(probe, object))
			break;
		cond_resched();
	}
	probe->result.value = i;
}

static void count_receives(struct probe *probe, const struct limit_case *limit)
{
	struct set *set;
	u32 i;

	for (i = 0; i < kdt_config(probe->job)->maximum && !kdt_stopped(&probe->trial); i++) {
		for (set = probe->sets; set < probe->sets + probe->num_sets; set++) {
			u32 ret = dat_ep_post_recv(set->ep, 1, &set->buffer.whole,
						   (union dat_context){ .as_64 = i },
						   DAT_COMPLETION_DEFAULT_FLAG);

			if (kdt_call(&probe->trial, "post another", ret))
				return;
			probe->result.total++;
		}
		probe->result.value++;
		cond_resched();
	}
}

static void grow_region(struct probe *probe, const struct limit_case *limit)
{
	struct object *object = new_object(probe, probe->sets);
	u64 size;

	for (size = BUFFER_SIZE; object && size <= SZ_1G; size *= 2) {
		if (make_buffer(probe, object, size))
			break;
		probe->result.value = size;
		free_buffer(probe, object);
	}
}

static const struct limit_case cases[] = {
	[KDAPLTEST_LIMIT_IA]	= { NEEDS_NOTHING, count_objects, make_ia, SZ_16K },
	[KDAPLTEST_LIMIT_PZ]	= { NEEDS_IA, count_objects, make_pz, SZ_4K },
	[KDAPLTEST_LIMIT_EVD]	= { NEEDS_IA, count_objects, make_evd, SZ_4K },
	[KDAPLTEST_LIMIT_EP]	= { NEEDS_EVD, count_objects, make_ep, KDT_OBJECT_BYTES },
	[KDAPLTEST_LIMIT_RSP]	= { NEEDS_EVD, count_objects, make_rsp, KDT_OBJECT_BYTES },
	[KDAPLTEST_LIMIT_PSP]	= { NEEDS_EVD, count_objects, make_listener, SZ_16K },
	[KDAPLTEST_LIMIT_LMR]	= { NEEDS_IA, count_objects, make_lmr, SZ_4K },
	[KDAPLTEST_LIMIT_RPOST]	= { NEEDS_EP, count_receives },
	[KDAPLTEST_LIMIT_SIZE_LMR] = { NEEDS_IA, grow_region },
};

static int build_set(struct kdt_job *job, struct set *set, enum level level)
{
	struct kdt_zone *zone = &set->zone;
	int err = 0;

	zone->job = job;
	if (level >= NEEDS_IA)
		err = kdt_call(job, "open the IA of a set", open_ia(job, &zone->ia)) ?:
		      kdt_call(job, "create the PZ of a set", dat_pz_create(zone->ia, &zone->pz));
	if (!err && level >= NEEDS_EVD)
		err = kdt_call(job, "create the EVD of a set", create_evd(set, SET_QLEN, &set->evd));
	if (!err && level >= NEEDS_EP)
		err = kdt_call(job, "create the EP of a set", create_ep(set, &set->ep)) ?:
		      kdt_buffer_init(&set->buffer, zone, BUFFER_SIZE, 1, 0);
	return err;
}

/* The graceful close shows that nothing was left. */
static void free_set(struct kdt_job *job, struct set *set)
{
	struct kdt_zone *zone = &set->zone;

	if (!zone->ia)
		return;
	if (set->ep)
		kdt_call(job, "free an EP", dat_ep_free(set->ep));
	kdt_buffer_release(&set->buffer, zone);
	if (set->evd)
		kdt_call(job, "free an EVD", dat_evd_free(set->evd));
	if (zone->pz)
		kdt_call(job, "free a PZ", dat_pz_free(zone->pz));
	if (kdt_call(job, "close an IA", dat_ia_close(zone->ia, DAT_CLOSE_GRACEFUL_FLAG)))
		dat_ia_close(zone->ia, DAT_CLOSE_ABRUPT_FLAG);
	memset(set, 0, sizeof(*set));
}

static void run_case(struct probe *probe, u32 number)
{
	const struct limit_case *limit = &cases[number];
	struct kdt_job *job = probe->job;
	struct object *object, *next;
	u32 i;

	kdt_job_init(&probe->trial, job->session, job);
	probe->result = (struct kdapltest_limit_result){ .limit = number };

	kdt_step(job, "building %u sets", probe->num_sets);
	for (i = 0; i < probe->num_sets && !kdt_stopped(job); i++)
		build_set(job, &probe->sets[i], limit->level);
	if (!kdt_stopped(job))
		limit->run(probe, limit);

	kdt_step(job, "freeing everything");
	list_for_each_entry_safe(object, next, &probe->objects, node)
		free_object(probe, object);
	for (i = 0; i < probe->num_sets; i++)
		free_set(job, &probe->sets[i]);
	kdt_refund_all(&probe->trial);

	probe->result.reached = atomic_read(&probe->trial.status) != KDAPLTEST_PASSED;
	if (!kdt_stopped(job))
		kdt_emit_text(job, KDAPLTEST_RECORD_LIMIT, &probe->result, sizeof(probe->result),
			      "%s", probe->trial.error);
}

void kdt_run_limit(struct kdt_job *job)
{
	unsigned long chosen = kdt_config(job)->cases ?: GENMASK(ARRAY_SIZE(cases) - 1, 0);
	struct probe probe = { .job = job, .num_sets = kdt_config(job)->plan.endpoints };
	unsigned int number;

	if (kdt_charge(job, KDT_MEMORY, (u64)probe.num_sets * 2 * KDT_OBJECT_BYTES))
		return;
	probe.sets = kvcalloc(probe.num_sets, sizeof(*probe.sets), GFP_KERNEL);
	if (!probe.sets) {
		kdt_set_error(job, KDAPLTEST_FAILED, "cannot allocate the sets");
		return;
	}
	INIT_LIST_HEAD(&probe.objects);

	atomic64_set(&job->session->progress_total, hweight_long(chosen));
	for_each_set_bit(number, &chosen, ARRAY_SIZE(cases)) {
		if (!kdt_stopped(job))
			run_case(&probe, number);
		atomic64_inc(&job->session->progress);
	}
	kvfree(probe.sets);
}
