/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * dat_walk: a seeded random walk over the whole API.
 *
 * A walk is a series of rounds. A round opens one IA twice, as two sites that
 * connect to each other. Several threads then take random steps, and so do the
 * upcalls. Nothing keeps one step from freeing what another uses. The walk's
 * own records last until the round is over, when they are audited.
 *
 * The seed fixes each thread's dice, but not how the threads interleave.
 *
 * Lock order: walk_evd.lock, walk_queue.lock, walk_buffer.lock. The first two
 * are held around calls that must neither sleep nor make an upcall.
 */
#ifndef WALK_H
#define WALK_H

#include <linux/atomic.h>
#include <linux/prandom.h>
#include <linux/spinlock.h>
#include <dat/ext.h>

#define WALK_SITES	2
#define WALK_OBJECTS	192	/* of each kind, in one round */
#define WALK_POSTS	4096	/* in one round */
#define WALK_SEGMENTS	2	/* in one post */

/*
 * All buffers have one layout, so even a stale key that has come to name
 * another buffer does no harm. Byte N of the source is N % 256. RDMA writes
 * keep that phase, and go to the landing. Each receive or read has a cell.
 */
#define WALK_SOURCE	0
#define WALK_LANDING	PAGE_SIZE
#define WALK_CELLS	(2 * PAGE_SIZE)
#define WALK_BUFFER	(4 * PAGE_SIZE)
#define WALK_CELL	256
#define WALK_NUM_CELLS	32
#define WALK_SCRAP	0	/* the cell that is shared, and not checked */
#define WALK_COUNTER	1	/* the cell that atomics aim at */

enum walk_call {
#define WALK_CALL(name) WALK_##name
#include "calls.h"
#undef WALK_CALL
	WALK_CALLS
};

enum walk_tally {
	WALK_STEPS,
	WALK_UPCALL_STEPS,
	WALK_SOFTIRQ_STEPS,
	WALK_BAD_HANDLES,
	WALK_ESTABLISHED,
	WALK_ACCEPTED,
	WALK_SUCCEEDED,
	WALK_FAILED,
	WALK_MESSAGES,
	WALK_READS,
	WALK_AUDITED,
	WALK_TALLIES
};

/* The kinds of object: enum dat_handle_type, and then these. */
enum {
	WALK_WATCH = DAT_HANDLE_TYPE_AH + 1,
	WALK_ROUTE,
	WALK_KINDS
};

/* Events are in order within one lane, but two lanes race to record theirs. */
enum walk_lane {
	WALK_BY_UPCALL,
	WALK_BY_DEQUEUE,
	WALK_BY_WAIT,
	WALK_UNORDERED,
};

enum walk_context {
	WALK_IN_THREAD,
	WALK_IN_UPCALL,
	WALK_IN_SOFTIRQ,
};

struct walk_buffer {
	spinlock_t lock;	/* all below, and clearing a cell */
	u8 *data;
	unsigned long busy_cells;
	int users;		/* LMRs; at zero the buffer is sealed */
	u32 seal;
	struct scatterlist sg;
	u64 pages[WALK_BUFFER / PAGE_SIZE];
};

struct walk_queue {
	spinlock_t lock;	/* all below, its posts, and posting */
	struct walk_object *owner;
	struct walk_post *last;
	u32 posted;
	u32 due;		/* all up to here have been handed out */
	u32 seen[WALK_UNORDERED];
	struct dat_evd *seen_on[WALK_UNORDERED];
	bool lossy;		/* events may be dropped at any time */
};

struct walk_post {
	struct walk_queue *queue;
	struct walk_post *previous;
	struct walk_buffer *sink;
	u8 *window;		/* of a bind, since DMA mappings may not overlap */
	struct scatterlist sg[WALK_SEGMENTS];
	enum walk_call call;
	u32 number;
	u32 length;
	int cell;
	bool accepted;
	bool suppressed;
	bool excused;		/* a free or a reset may have discarded it */
	bool completed;
};

struct walk_evd {
	spinlock_t lock;	/* dequeuing and recording, as one */
	enum dat_evd_flags flags;
	unsigned long claims;
	unsigned long last_upcall;
	atomic_t running;
	bool softirq;
	bool torn_down;
};

struct walk_ep {
	struct walk_queue requests;
	struct walk_queue receives;
	struct walk_object *peer;
	struct walk_object *srq;
	struct walk_object *ah;	/* the latest of a datagram EP */
	bool datagram;
	atomic_t attempts;
	atomic_t established;
	atomic_t ended;
	atomic_t resets;
	atomic_t notices;	/* of its free, that are due */
	int settled;		/* attempts whose last event was handed out */
};

/* An LMR, or the latest binding of an RMR. */
struct walk_region {
	struct walk_buffer *buffer;
	struct walk_buffer own;
	u32 lmr_context;
	u32 rmr_context;
	u64 address;
	u64 mapping;
	bool mapped;
	bool at_home;
};

struct walk_object {
	void *handle;		/* set last, which publishes the object */
	struct walk_site *site;
	int kind;
	atomic_t freeing;	/* frees that are running or have succeeded */
	unsigned long freed;	/* the tick after its free returned */
	bool pinned;		/* lives as long as its site */
	bool lent;		/* the provider may free it */
	union {
		struct walk_evd evd;
		struct walk_ep ep;
		struct walk_region region;
		struct walk_queue srq;
		u64 conn_qual;
		struct {
			struct walk_object *from;
			struct walk_object *ep;
		} cr;
		struct {
			atomic_t count;
			bool cancelled;
		} callback;
	};
};

struct walk_site {
	struct walk_round *round;
	struct walk_site *other;
	struct walk_object *ia;
	struct walk_object *home;	/* the PZ of most objects */
	struct walk_object *async;
	struct walk_buffer loose;	/* for scatterlists; in no LMR */
	bool closing;			/* under RCU */
	bool overflowed;		/* a request has no record */
};

struct walk_round {
	struct walk_site sites[WALK_SITES];
	struct sockaddr_storage address;
	struct dat_ia_attr limits;
	enum dat_cm cm;
	bool quiet;			/* upcalls take no more steps */
	atomic_t upcall_steps;		/* that are running */
	atomic_t num_objects[WALK_KINDS];
	atomic_t num_posts;
	struct walk_object objects[WALK_KINDS][WALK_OBJECTS];
	struct walk_post posts[WALK_POSTS];
};

/* One thread or upcall, and what it knows of the call that it is preparing. */
struct walker {
	struct rnd_state dice;
	struct walk_site *site;
	enum walk_context context;
	bool calm;		/* make no mistakes on purpose */
	bool bad_subject;	/* the first handle is not valid */
	bool bad_handle;	/* some handle is not valid */
	bool bad_value;
	int num_used;
	struct walk_object *used[8];
};

struct walk_step {
	void (*take)(struct walker *w);
	unsigned int weight;
	enum walk_context deepest;	/* in which it may be taken */
};

typedef bool (*walk_filter)(struct walk_object *object);

/* Makes a call, judges its result and returns it. */
#define CALL(w, name, ...) walk_judge(w, WALK_##name, name(__VA_ARGS__))

#define walk_for_each(object, round, kind)				\
	for (int i__ = 0; ((object) = walk_next(round, kind, &i__));)

/* main.c */
extern char *walk_ia_name;
__printf(1, 2) void walk_fail(const char *format, ...);
void walk_count(enum walk_tally tally);
void walk_count_call(enum walk_call call, bool succeeded);
const char *walk_call_name(enum walk_call call);
unsigned long walk_tick(void);
void walk_step_in_upcall(struct walk_site *site, enum walk_context context);

/* objects.c */
u32 walk_below(struct walker *w, u32 limit);
bool walk_one_in(struct walker *w, u32 n);
bool walk_slip(struct walker *w, u32 n);
u64 walk_value(struct walker *w, u64 good, u64 bad);
struct walk_object *walk_new(struct walk_site *site, int kind, int most);
void walk_publish(struct walk_object *object, void *handle);
struct walk_object *walk_next(struct walk_round *round, int kind, int *cursor);
struct walk_object *walk_find(struct walk_round *round, int kind, void *handle);
struct walk_object *walk_pick_at(struct walker *w, struct walk_site *site,
				 int kind, walk_filter filter);
struct walk_object *walk_pick(struct walker *w, int kind, walk_filter filter);
void *walk_exactly(struct walker *w, struct walk_object *object);
void *walk_subject(struct walker *w, struct walk_object *object);
void *walk_handle(struct walker *w, struct walk_object *object);
u32 walk_judge(struct walker *w, enum walk_call call, u32 ret);
void walk_free_begin(struct walk_object *object);
bool walk_free_end(struct walk_object *object, u32 ret);
void walk_keep_stale(struct walk_round *round);

/* ledger.c */
int walk_buffer_init(struct walk_buffer *buffer, bool scattered);
bool walk_buffer_get(struct walk_buffer *buffer);
void walk_buffer_put(struct walk_buffer *buffer);
void walk_queue_init(struct walk_queue *queue, struct walk_object *owner);
u32 walk_queue_due(struct walk_queue *queue);
void walk_queue_excuse(struct walk_queue *queue, u32 after);
struct walk_post *walk_post_new(struct walker *w);
u32 walk_post_take_cell(struct walk_post *post, struct walk_buffer *buffer);
union dat_context walk_post_begin(struct walk_post *post,
				  struct walk_queue *queue);
u32 walk_post_end(struct walker *w, struct walk_post *post, enum walk_call call,
		  u32 ret);
struct walk_object *walk_completed(struct walk_round *round,
				   const struct dat_event *event,
				   enum walk_lane lane);
void walk_audit(struct walk_round *round);

/* adapter.c */
extern const struct walk_step walk_adapter_steps[];
bool walk_site_open(struct walker *w);
void walk_site_close(struct walker *w, enum dat_close_flags flags);
void walk_callback_end(struct walker *w, struct walk_object *object);

/* events.c */
extern const struct walk_step walk_event_steps[];
void walk_evd_adopt(struct walk_object *evd, struct dat_evd *handle);
void walk_evd_create(struct walker *w);
bool walk_evd_drain(struct walker *w, struct walk_object *evd);
void walk_evd_silence(struct walker *w, struct walk_object *evd);
void walk_evd_free(struct walker *w, struct walk_object *evd);
struct walk_object *walk_pick_evd(struct walker *w, enum dat_evd_flags flag);

/* memory.c */
extern const struct walk_step walk_memory_steps[];
struct walk_object *walk_pick_pz(struct walker *w);
void walk_lmr_create(struct walker *w);
void walk_lmr_free(struct walker *w, struct walk_object *lmr);
void walk_pz_free(struct walker *w, struct walk_object *pz);
void walk_rmr_free(struct walker *w, struct walk_object *rmr);
void walk_srq_free(struct walker *w, struct walk_object *srq);

/* endpoint.c */
extern const struct walk_step walk_endpoint_steps[];
bool walk_is_connected(struct walk_object *ep);
bool walk_is_unconnected(struct walk_object *ep);
struct walk_object *walk_ep_new(struct walk_site *site, int most);
struct walk_object *walk_ep_unconnected(struct walker *w);
void walk_ep_configure(struct walker *w, struct walk_object *ep, u64 mask);
void walk_ep_connect(struct walker *w);
void walk_ep_settle(struct walker *w, struct walk_object *ep);
void walk_ep_free(struct walker *w, struct walk_object *ep);

/* listen.c */
extern const struct walk_step walk_listen_steps[];
void walk_psp_create(struct walker *w);
void walk_sp_free(struct walker *w, struct walk_object *sp);
void walk_cr_arrived(struct walk_site *site, struct dat_cr *handle);
void walk_cr_reject(struct walker *w, struct walk_object *cr);

/* datagram.c */
extern const struct walk_step walk_datagram_steps[];
bool walk_is_datagram(struct walk_object *ep);
void walk_waive_datagrams(const struct dat_ia_attr *limits);

/* post.c */
extern const struct walk_step walk_post_steps[];
void walk_post_receive(struct walker *w, struct walk_object *ep);

#endif /* WALK_H */
