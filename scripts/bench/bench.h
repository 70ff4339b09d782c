/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The benchmark has one driver and two twins. The driver decides every post,
 * and which posts are chained or signalled. A twin only turns that into raw
 * verbs or into DAT calls, so both do the same work.
 */
#ifndef BENCH_H
#define BENCH_H

#include <linux/completion.h>
#include <linux/device.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/scatterlist.h>
#include <linux/socket.h>

#define BENCH_MAX_DEPTH		16
#define BENCH_MAX_CHAIN		(BENCH_MAX_DEPTH / 2)
#define BENCH_POLL_BATCH	16
#define BENCH_DEFAULT_QUEUE	16	/* these three as for a default EP */
#define BENCH_DEFAULT_SEGMENTS	4
#define BENCH_DEFAULT_READS	4
#define BENCH_TIMEOUT_MS	60000

enum bench_test {
	BENCH_STREAM,		/* keep depth operations in flight */
	BENCH_CALLS,		/* time posts and completions apart */
	BENCH_REGISTER,		/* open memory to the peer and free it, sleeping */
	BENCH_CONNECT,
};

enum bench_op {
	BENCH_SEND,
	BENCH_WRITE,
	BENCH_READ,
	BENCH_FENCE,		/* read one byte: earlier writes have arrived */
	BENCH_BIND,		/* replace a per-I/O registration */
};

enum bench_mode {
	BENCH_POLL,
	BENCH_SOFTIRQ,
	BENCH_PROCESS,
};

struct bench_job {
	struct sockaddr_storage address;
	u32 test;
	u32 op;
	u32 mode;
	u32 size;
	u32 depth;
	u32 count;		/* operations in a run */
	u32 runs;
	u32 warm_up;		/* make one more run first, untimed */
	u32 connections;	/* used in turn */
	u32 regions;		/* local regions, used in turn */
	u32 verify;		/* fail unless the data arrived */
	u32 allocations;	/* count them, which takes time of its own */
	u32 memory;		/* only weigh the connections, idle */
	u32 spare;		/* more room in each send queue, for raw verbs */
	u32 profile;
	u32 cm;			/* an enum dat_cm, for the DAT twin */
	u32 segments;		/* of each write, for the long twins */
	u32 fence;		/* the same: each waits for earlier reads */
	u32 sync;		/* the same: raw verbs give the source to the adapter first */
	u32 burst;		/* start all connections of a run before waiting for any */
};

/*
 * One side of all the connections, with one completion queue. During a run its
 * counters belong to whoever handles that queue.
 */
struct bench_end {
	struct bench_rig *rig;
	void *twin_data;
	void *out;		/* the source of sends and writes */
	void *in;		/* receives, reads, and what the peer may reach */
	u32 left;		/* operations not yet begun */
	u32 owed;		/* sends that wait for room in the queue */
	u32 posted;
	u32 retired;
	u32 received;
	u32 connection;		/* the next to use */
	bool fenced;
} ____cacheline_aligned;

struct bench_rig {
	struct bench_job job;
	const struct bench_twin *twin;
	void *twin_data;
	u32 max_connections;
	u32 connections;
	u32 send_queue;
	u32 recv_queue;
	u32 segments;
	int reads;		/* in flight, if the adapter allows as many */
	u32 chain;		/* requests for each signalled one */
	atomic_t pending;	/* what must happen before @done */
	struct completion done;
	int error;		/* the first one */
	const char *failed;
	struct bench_end client, server;
};

/**
 * struct bench_twin - one way to do the work; calls return zero or an errno
 * @name: its file in debugfs
 * @file: that file, which the driver keeps
 * @bursts: it can have several connections under way
 * @open: make both ends and listen; @close follows even if this fails
 * @connect: start connection number rig->connections, and call bench_step()
 *	when each end of it is established
 * @prepare: register the buffers, once there is a connection
 * @post: post a chain of requests. If the last is signalled, its completion
 *	calls bench_sent().
 * @post_recv: post a receive on the first connection, for bench_received()
 * @poll: handle an end's completions, in BENCH_POLL mode
 * @stream: make so many round trips, then call bench_step(); NULL to have the driver post
 * @register_once: open the client's source buffer to the peer, and undo that
 * @close: free everything, and give the buffers back to the CPU
 */
struct bench_twin {
	const char *name;
	struct dentry *file;
	bool bursts;
	int (*open)(struct bench_rig *rig);
	int (*connect)(struct bench_rig *rig);
	int (*prepare)(struct bench_rig *rig);
	int (*post)(struct bench_end *end, u32 connection, enum bench_op op, u32 chain,
		    bool signal);
	int (*post_recv)(struct bench_end *end);
	void (*poll)(struct bench_end *end);
	void (*stream)(struct bench_rig *rig, u32 count);
	int (*register_once)(struct bench_rig *rig);
	void (*close)(struct bench_rig *rig);
};

static inline u32 bench_pages(const struct bench_rig *rig)
{
	return DIV_ROUND_UP(rig->job.size, PAGE_SIZE);
}

/* Defines the entry points of a module, from its array of twins. */
#define module_bench_twins(twins)					\
	static int __init twins##_init(void)				\
	{								\
		return bench_add_twins(twins, ARRAY_SIZE(twins));	\
	}								\
	module_init(twins##_init);					\
	static void __exit twins##_exit(void)				\
	{								\
		bench_remove_twins(twins, ARRAY_SIZE(twins));		\
	}								\
	module_exit(twins##_exit)

int bench_add_twins(struct bench_twin *twins, int count);
void bench_remove_twins(struct bench_twin *twins, int count);
void bench_sent(struct bench_end *end);
void bench_received(struct bench_end *end);
void bench_expect(struct bench_rig *rig, int steps);
int bench_wait(struct bench_rig *rig, bool poll);
void bench_step(struct bench_rig *rig);
int bench_fail(struct bench_rig *rig, const char *what, int err);

#endif /* BENCH_H */
