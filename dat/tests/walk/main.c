// SPDX-License-Identifier: GPL-2.0-only
/* Runs the walk when the module is loaded. Loading fails if the walk does. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>
#include <dat_compat.h>

#include "walk.h"

#define WALK_MAX_THREADS	16
#define WALK_ROUND_STEPS	2400
#define WALK_MAX_REPORTS	10
/* Rounds beyond the time that was asked for, to reach the goals. */
#define WALK_MAX_EXTRA_ROUNDS	60

char *walk_ia_name = "rxe0a";
module_param_named(ia, walk_ia_name, charp, 0444);
MODULE_PARM_DESC(ia, "The IA to walk on");

static unsigned int seed;
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "The seed; 0 picks one");

static unsigned int threads = 4;
module_param(threads, uint, 0444);
MODULE_PARM_DESC(threads, "The number of threads");

static unsigned int seconds;
module_param(seconds, uint, 0444);
MODULE_PARM_DESC(seconds, "Go on for this long, even when the goals are reached");

struct walk_thread {
	struct work_struct work;
	struct walker walker;
	bool ambush;	/* closes a site under the other threads */
};

static const struct {
	const char *name;
	int goal;
} tally_info[WALK_TALLIES] = {
	[WALK_STEPS]		= { "steps", 3 * WALK_ROUND_STEPS },
	[WALK_UPCALL_STEPS]	= { "upcall_steps", 50 },
	[WALK_SOFTIRQ_STEPS]	= { "softirq_steps", 10 },
	[WALK_BAD_HANDLES]	= { "bad_handles", 100 },
	[WALK_ESTABLISHED]	= { "established", 30 },
	[WALK_ACCEPTED]		= { "posts", 1000 },
	[WALK_SUCCEEDED]	= { "succeeded", 400 },
	[WALK_FAILED]		= { "failed", 50 },
	[WALK_MESSAGES]		= { "messages_checked", 100 },
	[WALK_READS]		= { "reads_checked", 20 },
	[WALK_AUDITED]		= { "posts_audited", 500 },
};

static const char *const call_names[WALK_CALLS] = {
#define WALK_CALL(name) __stringify(name)
#include "calls.h"
#undef WALK_CALL
};

static const struct walk_step *const step_tables[] = {
	walk_adapter_steps, walk_event_steps, walk_memory_steps,
	walk_endpoint_steps, walk_listen_steps, walk_post_steps,
	walk_datagram_steps,
};

static atomic_t tallies[WALK_TALLIES];
static bool call_succeeded[WALK_CALLS];
static atomic_t failures;
static atomic_long_t ticks;
static unsigned int rounds;
static unsigned int total_weight;

void walk_fail(const char *format, ...)
{
	struct va_format message = { .fmt = format };
	va_list args;

	if (atomic_inc_return(&failures) > WALK_MAX_REPORTS)
		return;
	va_start(args, format);
	message.va = &args;
	pr_err("FAIL ia=%s seed=%u round %u: %pV\n", walk_ia_name, seed, rounds,
	       &message);
	va_end(args);
}

void walk_count(enum walk_tally tally)
{
	atomic_inc(&tallies[tally]);
}

void walk_count_call(enum walk_call call, bool succeeded)
{
	if (succeeded)
		WRITE_ONCE(call_succeeded[call], true);
}

const char *walk_call_name(enum walk_call call)
{
	return call_names[call];
}

/* A clock that orders what happens on different CPUs. Never zero. */
unsigned long walk_tick(void)
{
	return atomic_long_inc_return(&ticks);
}

static void walker_init(struct walker *w, struct walk_site *site, u32 stream)
{
	*w = (struct walker){ .site = site };
	prandom_seed_state(&w->dice, seed * 0x9e3779b1U + stream * 0x85ebca6bU);
	/* Close seeds give close first values. */
	for (int i = 0; i < 8; i++)
		prandom_u32_state(&w->dice);
}

static const struct walk_step *choose_step(struct walker *w)
{
	u32 left = walk_below(w, total_weight);

	for (int i = 0;; i++) {
		for (const struct walk_step *s = step_tables[i]; s->take; s++) {
			if (left < s->weight)
				return s;
			left -= s->weight;
		}
	}
}

static void take_step(struct walker *w)
{
	const struct walk_step *step;

	do {
		step = choose_step(w);
	} while (step->deepest < w->context);
	step->take(w);
}

/* Only some upcalls take a step, or each would breed more than one other. */
void walk_step_in_upcall(struct walk_site *site, enum walk_context context)
{
	struct walk_round *round = site->round;
	struct walker w;

	walker_init(&w, site, ~(u32)walk_tick());
	w.context = context;
	atomic_inc_return(&round->upcall_steps);
	if (!READ_ONCE(round->quiet) && walk_one_in(&w, 3)) {
		take_step(&w);
		walk_count(context == WALK_IN_SOFTIRQ ? WALK_SOFTIRQ_STEPS :
							WALK_UPCALL_STEPS);
	}
	atomic_dec_return(&round->upcall_steps);
}

static void run_thread(struct work_struct *work)
{
	struct walk_thread *thread = container_of(work, typeof(*thread), work);
	unsigned int steps = WALK_ROUND_STEPS / threads;
	struct walker *w = &thread->walker;

	for (unsigned int i = 0; i < steps && !atomic_read(&failures); i++) {
		if (walk_one_in(w, 2))
			w->site = w->site->other;
		if (thread->ambush && i == steps * 3 / 4)
			walk_site_close(w, DAT_CLOSE_ABRUPT_FLAG);
		take_step(w);
		walk_count(WALK_STEPS);
		cond_resched();
	}
}

static void run_threads(struct walk_round *round, struct walk_thread *thread,
			bool ambush)
{
	for (unsigned int i = 0; i < threads; i++) {
		walker_init(&thread[i].walker, round->sites,
			    rounds * (WALK_MAX_THREADS + 1) + i + 1);
		thread[i].ambush = ambush && !i;
		INIT_WORK(&thread[i].work, run_thread);
		queue_work(system_dfl_wq, &thread[i].work);
	}
	for (unsigned int i = 0; i < threads; i++)
		flush_work(&thread[i].work);
}

static void furnish(struct walker *w)
{
	for (int i = 0; i < 3; i++)
		walk_evd_create(w);
	for (int i = 0; i < 2; i++)
		walk_lmr_create(w);
	walk_psp_create(w);
}

static void for_all(struct walker *w, int kind,
		    void (*visit)(struct walker *w, struct walk_object *object))
{
	struct walk_object *object;

	walk_for_each(object, w->site->round, kind)
		if (object->site == w->site && !object->freed)
			visit(w, object);
}

static void drain(struct walker *w, struct walk_object *evd)
{
	walk_evd_drain(w, evd);
}

/* A graceful close succeeds only if every one of these frees did. */
static void dismantle(struct walker *w)
{
	for_all(w, DAT_HANDLE_TYPE_PSP, walk_sp_free);
	for_all(w, DAT_HANDLE_TYPE_RSP, walk_sp_free);
	for_all(w, DAT_HANDLE_TYPE_EVD, drain);
	/* An upcall may be about to record one more request. */
	for_all(w, DAT_HANDLE_TYPE_EVD, walk_evd_silence);
	for_all(w, DAT_HANDLE_TYPE_CR, walk_cr_reject);
	for_all(w, DAT_HANDLE_TYPE_EP, walk_ep_free);
	for_all(w, DAT_HANDLE_TYPE_SRQ, walk_srq_free);
	for_all(w, DAT_HANDLE_TYPE_RMR, walk_rmr_free);
	for_all(w, DAT_HANDLE_TYPE_LMR, walk_lmr_free);
	for_all(w, DAT_HANDLE_TYPE_PZ, walk_pz_free);
	for_all(w, DAT_HANDLE_TYPE_EVD, walk_evd_free);
}

static void leave_site(struct walker *w, bool graceful)
{
	for_all(w, WALK_WATCH, walk_callback_end);
	for_all(w, WALK_ROUTE, walk_callback_end);
	if (!w->site->ia || w->site->closing)
		return;
	for_all(w, DAT_HANDLE_TYPE_EP, walk_ep_settle);
	if (graceful && !READ_ONCE(w->site->overflowed)) {
		w->site->home->pinned = false;
		dismantle(w);
		walk_site_close(w, DAT_CLOSE_GRACEFUL_FLAG);
	}
	if (!w->site->ia->freed)
		walk_site_close(w, DAT_CLOSE_ABRUPT_FLAG);
}

static void run_round(struct walk_round *round, struct walk_thread *thread)
{
	bool opened = true;
	struct walker w;

	walker_init(&w, NULL, rounds * (WALK_MAX_THREADS + 1));
	w.calm = true;
	round->quiet = true;
	round->cm = rounds % 4 < 2 ? DAT_CM_RDMA : DAT_CM_UD;
	for (int i = 0; i < WALK_SITES && opened; i++) {
		w.site = &round->sites[i];
		w.site->round = round;
		w.site->other = &round->sites[!i];
		opened = walk_site_open(&w);
		if (opened)
			furnish(&w);
	}
	if (opened) {
		WRITE_ONCE(round->quiet, false);
		run_threads(round, thread, rounds % 3 == 2);
	}

	/* Pairs with atomic_inc_return() in walk_step_in_upcall(). */
	smp_store_mb(round->quiet, true);
	while (atomic_read_acquire(&round->upcall_steps))
		fsleep(1000);
	for (int i = 0; i < WALK_SITES && round->sites[i].round; i++) {
		w.site = &round->sites[i];
		leave_site(&w, opened && (rounds + i) % 2);
	}
	walk_audit(round);
	walk_keep_stale(round);
}

/* Returns the name of a goal that is still to be reached, or NULL. */
static const char *missing_goal(void)
{
	for (int i = 0; i < WALK_TALLIES; i++)
		if (atomic_read(&tallies[i]) < tally_info[i].goal)
			return tally_info[i].name;
	for (int i = 0; i < WALK_CALLS; i++)
		if (!call_succeeded[i])
			return call_names[i];
	return NULL;
}

static void run_rounds(struct walk_round *round, struct walk_thread *thread)
{
	u64 end = get_jiffies_64() + (u64)seconds * HZ;
	unsigned int extra = 0;

	for (; !atomic_read(&failures); rounds++) {
		if (fatal_signal_pending(current)) {
			walk_fail("killed");
			return;
		}
		if (time_after_eq64(get_jiffies_64(), end)) {
			if (!missing_goal())
				return;
			if (++extra > WALK_MAX_EXTRA_ROUNDS) {
				walk_fail("too little of %s", missing_goal());
				return;
			}
		}
		memset(round, 0, sizeof(*round));
		run_round(round, thread);
	}
}

static void report(void)
{
	char line[320];
	int length = 0;

	for (int i = 0; i < WALK_TALLIES; i++)
		length += scnprintf(line + length, sizeof(line) - length,
				    " %s=%d", tally_info[i].name,
				    atomic_read(&tallies[i]));
	pr_info("%s ia=%s seed=%u rounds=%u%s\n",
		atomic_read(&failures) ? "FAIL" : "PASS", walk_ia_name, seed,
		rounds, line);
}

static int __init walk_init(void)
{
	struct walk_thread *thread;
	struct walk_round *round;

	if (!threads || threads > WALK_MAX_THREADS) {
		pr_err("threads must be from 1 to %d\n", WALK_MAX_THREADS);
		return -EINVAL;
	}
	while (!seed)
		seed = get_random_u32();
	for (int i = 0; i < ARRAY_SIZE(step_tables); i++)
		for (const struct walk_step *s = step_tables[i]; s->take; s++)
			total_weight += s->weight;

	/* Said first too, in case the kernel does not live to say it last. */
	pr_info("start ia=%s seed=%u threads=%u\n", walk_ia_name, seed, threads);
	thread = kcalloc(threads, sizeof(*thread), GFP_KERNEL);
	round = vmalloc(sizeof(*round));
	if (thread && round)
		run_rounds(round, thread);
	else
		walk_fail("out of memory");
	vfree(round);
	kfree(thread);
	report();
	return atomic_read(&failures) ? -EIO : 0;
}
module_init(walk_init);

static void __exit walk_exit(void)
{
}
module_exit(walk_exit);

MODULE_DESCRIPTION("A seeded random walk over the DAT API");
MODULE_LICENSE("GPL");
