/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * dat_races: scenarios of races, floods and lost peers. Loading the module runs
 * one, and fails if it does. They need high counts or a second guest, so they
 * run on stock kernels, which have no KUnit.
 *
 * A scenario that fails just returns: the IA is closed for it, and only then is
 * the memory from rig_alloc() freed.
 */
#ifndef RACES_H
#define RACES_H

#include <linux/ktime.h>
#include <linux/list.h>
#include <linux/sizes.h>
#include <dat/ext.h>

#define RIG_PATIENCE	(60 * HZ)	/* for what should happen at once */
#define RIG_DEPTH	128
#define RIG_BYTES	SZ_128K

struct rig_memory {
	u8 *data;
	struct dat_lmr *lmr;
	u32 lmr_context;
	u32 rmr_context;
	u64 address;
};

struct rig {
	const char *name;
	struct dat_ia *ia;
	struct dat_pz *pz;
	struct dat_evd *async;
	struct dat_evd *requests;	/* of the PSP */
	struct dat_psp *psp;
	u64 conn_qual;
	struct sockaddr_storage address;
	struct sockaddr_storage peer;	/* the own address, unless one is given */
	struct rig_memory memory;
	struct list_head allocations;
	bool iwarp;
};

/* An EP and its EVDs. Those that are left NULL are made, with no upcall. */
struct rig_end {
	struct dat_ep *ep;
	struct dat_evd *dto;
	struct dat_evd *connection;
	int depth;			/* RIG_DEPTH if zero */
};

struct rig_pair {
	struct rig_end active;
	struct rig_end passive;
};

struct race_options {
	unsigned int count;
	unsigned int port;
	unsigned int timeout_ms;
	unsigned int read_size;
	unsigned int settle_ms;
	char *expect;
	bool softirq;
	bool proceed;
};

extern struct race_options race_options;

bool race_check(bool holds, const char *what, const char *file, int line);
bool race_returned(u32 ret, u32 type, const char *call, const char *file, int line);
bool race_failed(void);

/* These three note a failure and go on, and work in any context. */
#define CHECK(condition) race_check(condition, #condition, __FILE__, __LINE__)
#define GIVES(call, type) race_returned(call, type, #call, __FILE__, __LINE__)
#define WORKS(call) race_returned(call, DAT_SUCCESS, #call, __FILE__, __LINE__)

#define COOKIE(n) ((union dat_context){ .as_64 = (n) })

/* rig.c; whatever returns a bool has noted its failure */
bool rig_open(struct rig *rig, const char *name, const char *peer);
void rig_close(struct rig *rig);
void *rig_alloc(struct rig *rig, size_t size);
bool rig_register(struct rig *rig, struct rig_memory *memory);
struct dat_lmr_triplet rig_local(const struct rig_memory *memory, u32 offset, u32 length);
struct dat_rmr_triplet rig_remote(const struct rig_memory *memory, u32 offset, u32 length);
bool rig_evd(struct rig *rig, struct dat_evd_attr attr, struct dat_evd **evd);
bool rig_end(struct rig *rig, struct rig_end *end);
bool rig_dial(struct rig *rig, struct dat_ep *ep, u64 conn_qual, u32 timeout);
bool rig_accept(struct rig *rig, struct dat_ep *ep);
bool rig_pair(struct rig *rig, struct rig_pair *pair);
bool rig_next(struct dat_evd *evd, struct dat_event *event);
bool rig_expect(struct dat_evd *evd, enum dat_event_number number, struct dat_event *event);
bool rig_done(struct dat_evd *evd, u64 cookie);
bool rig_is_empty(struct dat_evd *evd);
bool rig_await(struct completion *completion);
u32 rig_write(struct rig *rig, struct dat_ep *ep, u64 cookie, u32 flags);

/* bounds.c */
void rig_lap(const char *what, ktime_t *since);
bool rig_await_cut(void);
u32 rig_time_call(struct rig *rig, const char *what, u32 (*call)(struct rig *rig, void *arg),
		  void *arg);

/* Each returns whether it ran to its end. */
bool race_free_in_upcalls(struct rig *rig);
bool race_poll_in_upcall(struct rig *rig);
bool race_flood(struct rig *rig);
bool race_crowded_queue(struct rig *rig);
bool race_broken_transfers(struct rig *rig);
bool race_busy_keepalive(struct rig *rig);
bool race_empty_after_read(struct rig *rig);
bool race_failed_connects(struct rig *rig);
bool race_outcomes(struct rig *rig);
bool race_cycles(struct rig *rig);
bool race_serve(struct rig *rig);
bool race_traffic(struct rig *rig);
bool race_traffic_until_lost(struct rig *rig);
bool race_idle_until_lost(struct rig *rig);
bool race_stuck_teardown(struct rig *rig);
bool race_silent_peer(struct rig *rig);
bool race_stuck_registration(struct rig *rig);
bool race_interrupted_registration(struct rig *rig);
bool race_acceptor_speaks_first(struct rig *rig);
bool race_waiting_connects(struct rig *rig);
bool race_close_under_upcall(struct rig *rig);
bool race_reconnect_without_io(struct rig *rig);

#endif /* RACES_H */
