/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * dat_faults: a consumer to which things happen.
 *
 * A rig is one open IA with an object of each kind, and two EPs that connect to
 * each other. Its upcalls check what must hold whatever goes wrong: each post
 * completes once and in order, a transfer that succeeds has the right data, and
 * each attempt to connect ends in one event.
 */
#ifndef FAULTS_H
#define FAULTS_H

#include <linux/mm.h>
#include <linux/wait.h>
#include <dat/ext.h>

/* Only a hang takes this long, however slow the guest. */
#define RIG_PATIENCE		(20 * HZ)

/* Not a DAT code: every call succeeded, and then an event reported a failure. */
#define RIG_FAILED_LATER	1

/* Each stage needs all those before it. */
enum rig_stage {
	RIG_NOTHING,
	RIG_OPEN,
	RIG_EVDS,
	RIG_PZ,
	RIG_LMRS,
	RIG_MAPPING,
	RIG_RMR,
	RIG_SRQ,
	RIG_EPS,
	RIG_LISTENING,
	RIG_REQUESTED,
	RIG_CONNECTED,
};

enum rig_round {
	ROUND_PLAIN,	/* write, read into two segments, send */
	ROUND_CHAINED,	/* the same, suppressed and with one doorbell */
	ROUND_WINDOW,	/* through an RMR, which the send invalidates */
	ROUND_SCATTER,	/* from and into scatterlists, of which one stays bound */
	ROUND_RELAY,	/* unbind, and send with a fence what a read fetches */
	ROUND_SHORT_RELAY, /* the same, short enough to go inline */
	ROUND_KINDS
};

enum rig_queue_id {
	CLIENT_REQUESTS,
	CLIENT_RECEIVES,
	SERVER_RECEIVES,
	RIG_QUEUES
};

/* Posts are numbered, and the numbers run on from one EP to the next. */
struct rig_queue {
	u64 first;		/* earlier ones belong to an EP that has gone */
	u64 next;		/* the first that has not completed */
	u64 owed;		/* one after the last that must give an event */
	u64 posted;
	u64 suppressed;		/* a bit for each number, modulo 64 */
};

struct rig_end {
	struct dat_ep *ep;
	bool attempted;
	bool established;
	enum dat_event_number outcome;
};

struct rig_region {
	struct dat_lmr *lmr;
	u32 lmr_context;
	u32 rmr_context;
	u64 address;
};

struct rig_datagram {
	struct dat_evd *evd;
	struct dat_ep *ep;
	struct dat_ib_ah *ah;
	bool sending, receiving;
	u8 rounds;
};

/* Part of the module's image, so it goes when the module does and no sooner. */
struct rig_memory {
	struct {
		u8 source[2 * PAGE_SIZE];
		u8 sink[2 * PAGE_SIZE];
		u8 inbox[PAGE_SIZE];
		u8 datagrams[2][PAGE_SIZE / 2];
	} local;
	u8 target[2 * PAGE_SIZE];
	u8 mapped[PAGE_SIZE];
	u8 sg_source[2 * PAGE_SIZE];
	u8 sg_target[2 * PAGE_SIZE];
	u8 sg_sink[2 * PAGE_SIZE];
	u8 sg_message[PAGE_SIZE];
} __aligned(PAGE_SIZE);

struct rig {
	const char *name;
	const char *ia_name;
	struct rig_memory *memory;
	bool softirq;		/* DTO upcalls in softirq context */
	bool shared;		/* the server receives from the SRQ */
	bool ud;		/* it uses the UD manager, and has a datagram EP too */
	unsigned int dawdle_ms;	/* between a relay's read and its send */
	enum rig_stage stage;

	struct dat_ia *ia;
	struct sockaddr_storage address;
	struct dat_evd *async_evd, *conn_evd, *dto_evd;
	struct dat_pz *pz;
	struct rig_region local, target, mapped;
	bool has_mapping;
	u64 dma_address;
	struct dat_rmr *rmr;
	struct dat_srq *srq;
	struct dat_psp *psp;
	u64 qual;
	struct rig_datagram datagram;

	wait_queue_head_t wait;
	spinlock_t lock;	/* what follows; held across posts to keep their order */
	struct dat_cr *cr;
	struct rig_end client, server;
	struct rig_queue queue[RIG_QUEUES];
	unsigned int catastrophes, link_downs, link_ups;

	enum rig_round round;
	bool in_round;
	bool failed;		/* a post or a transfer of this connection */
	bool repeat;		/* the upcall goes through all kinds of round */
	unsigned long rounds;	/* finished, with the right data */
	struct scatterlist sg_source[2], sg_target[2], sg_sink[2], sg_message[1];
};

/* A step of a sweep, or a stage of a rig. */
typedef u32 (*rig_fn)(struct rig *rig);

struct fault_case {
	const char *name;
	rig_fn run;
	enum rig_stage needs;
	enum rig_stage spares;	/* all above this is made anew for each run */
	bool shared;
};

enum fault_kind {
	FAULT_ALLOCATION,
	FAULT_VERB,
};

#define rig_holds(rig, condition) ({						\
	bool __holds;								\
										\
	spin_lock_bh(&(rig)->lock);						\
	__holds = (condition);							\
	spin_unlock_bh(&(rig)->lock);						\
	__holds;								\
})

#define rig_wait_for(rig, condition, timeout) \
	wait_event_timeout((rig)->wait, rig_holds(rig, condition), timeout)

#define rig_await(rig, condition) \
	rig_check(rig, rig_wait_for(rig, condition, RIG_PATIENCE), "never: " #condition)

#define rig_expect(rig, call, wanted) rig_check_return(rig, call, wanted, #call)
#define rig_must(rig, call) rig_check_return(rig, call, DAT_SUCCESS, #call)

/* command.c */
__printf(1, 2) void report(const char *format, ...);
__printf(2, 3) void complain(const struct rig *rig, const char *format, ...);
bool complained(void);
bool rig_check(const struct rig *rig, bool holds, const char *otherwise);
bool rig_check_return(const struct rig *rig, u32 ret, u32 wanted, const char *call);

/* rig.c */
void rig_init(struct rig *rig, const char *name, const char *ia_name, struct rig_memory *memory);
u32 rig_advance(struct rig *rig);
bool rig_build(struct rig *rig, enum rig_stage stage);
void rig_unbuild(struct rig *rig, enum rig_stage stage);
u32 rig_register(struct rig *rig, struct rig_region *region, enum dat_mem_type type,
		 union dat_region_description where, u64 length, enum dat_mem_priv_flags rights);
void rig_deregister(struct rig *rig, struct rig_region *region);
u32 rig_connect(struct rig *rig, const struct sockaddr_storage *address, u64 qual);
u32 rig_await_request(struct rig *rig);
void rig_await_outcome(struct rig *rig);
struct dat_cr *rig_take_request(struct rig *rig);
u32 rig_accept(struct rig *rig, struct dat_ep *ep);
void rig_await_end(struct rig *rig);
void rig_forget(struct rig *rig, struct rig_end *end, struct dat_ep *next);

/* traffic.c */
void traffic_upcall(void *instance, const struct dat_event *event, bool more);
u32 traffic_post_receive(struct rig *rig, enum rig_queue_id queue);
u32 traffic_start(struct rig *rig, enum rig_round round);
u32 traffic_run(struct rig *rig, enum rig_round round);
bool traffic_is_settled(const struct rig *rig, const struct rig_end *end);

/* datagram.c */
u32 datagram_open(struct rig *rig);
void datagram_close(struct rig *rig);
u32 datagram_round(struct rig *rig);
void datagram_leave_work(struct rig *rig);
void datagram_expect_gone(struct rig *rig);
u32 datagram_rounds(struct rig *rig);
u32 datagram_reset(struct rig *rig);
u32 datagram_connect(struct rig *rig);

/* calls.c */
extern const struct fault_case fault_cases[];

/* inject.c */
int inject_begin(enum fault_kind kind);
void inject_arm(unsigned int nth);
bool inject_has_fired(void);
bool inject_disarm(void);
const char *inject_victim(void);
int inject_own_allocations(void);
int inject_adapter_objects(void);
void inject_end(void);

/* sweep.c */
int sweep_allocations(char **argv);
int sweep_verbs(char **argv);

/* hold.c */
int hold_start(char **argv);
int hold_start_traffic(char **argv);
int hold_use(char **argv);
int hold_redirect(char **argv);
int hold_expect_working(char **argv);
int hold_expect_gone(char **argv);
int hold_expect_adapter_blamed(char **argv);
int hold_expect_link_down(char **argv);
int hold_expect_link_up(char **argv);
int hold_expect_no_address(char **argv);
int hold_free(char **argv);
int hold_close(char **argv);
void hold_stop_traffic(void);

/* watch.c */
int watch_expect(char **argv);

#endif
