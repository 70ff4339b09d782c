/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a test may do to the strict adapter. The controls are common to all
 * strict devices, and each is also a file in /sys/kernel/debug/strict_rdma/.
 */
#ifndef STRICT_CONTROL_H
#define STRICT_CONTROL_H

#include <linux/atomic.h>
#include <linux/types.h>

/**
 * struct strict_controls - switches and counters of the strict adapter
 * @fail_nth: set to N to fail the Nth verb from now; counts down to 0.
 *	Carrying out a send work request counts as a verb. Polling, arming and
 *	destroying do not: they cannot fail for a kernel consumer. Nor do the datagrams
 *	of the kernel's own QPs, or the many receives of a UD manager.
 * @verbs: verbs called so far
 * @violations: rules broken so far
 * @objects: live PDs, CQs, QPs, SRQs, MRs and listeners
 * @failed: the verb that @fail_nth failed last
 * @slow_task: while this task creates or destroys an object or changes a QP's state,
 *	@slow_verb runs. A real adapter waits for its firmware there. Neither has a file.
 * @slow_verb: see @slow_task
 * @vector: the completion vector of the newest CQ. It has no file.
 * @latency_us: time from a post to the interrupt that carries it out
 * @send_delay_ms: time from a SEND's delivery to its completion, which later work waits for
 * @hold: leave the work of connected QPs undone. Flushes still happen.
 * @instant: on iWARP, complete each send work request inside the post, moving and
 *	checking no data. A SEND completes the peer's next receive, if it has one.
 * @silent_port: raise no port events and leave the state to ib_core, like cxgb4
 * @no_loopback: an iWARP connect to its own source address is never answered
 * @lose_datagrams: deliver none, and so no message of ib_cm
 * @reuse_numbers: a new QP gets the lowest free number, as after a reboot
 * @warn: a violation is a kernel warning, not just a count and a line
 */
struct strict_controls {
	atomic_t fail_nth;
	atomic_t verbs;
	atomic_t violations;
	atomic_t objects;
	const char *failed;
	struct task_struct *slow_task;
	void (*slow_verb)(void);
	u32 vector;
	u32 latency_us;
	u32 send_delay_ms;
	bool hold;
	bool instant;
	bool silent_port;
	bool no_loopback;
	bool lose_datagrams;
	bool reuse_numbers;
	bool warn;
};

extern struct strict_controls strict_controls;

int strict_raise_fatal(const char *name);

#endif
