/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The conformance suite: one file and one KUnit suite for each subject of DAT
 * 1.2. It reaches the stack through the public API alone, and takes every limit
 * from dat_ia_query(), so it runs on any IA that can connect to itself.
 */
#ifndef DAT_CONFORMANCE_H
#define DAT_CONFORMANCE_H

#include <linux/completion.h>
#include "kit.h"

/* One for each file. main.c lists them again, in the order in which they run. */
extern struct kunit_suite codes_suite, handles_suite, ia_suite, limits_suite, evd_suite,
	upcall_suite, states_suite, connect_suite, disconnect_suite, modify_suite, listen_suite,
	address_suite, post_suite, transfer_suite, lmr_suite, rmr_suite, srq_suite, fast_suite,
	scatter_suite, extensions_suite, ends_suite, traps_suite, wildcard_suite, datagram_suite,
	ucm_suite;

#define CONFORMANCE_SUITE(subject)				\
	struct kunit_suite subject##_suite = {			\
		.name = "dat_" #subject,			\
		.init = kit_init,				\
		.exit = kit_exit,				\
		.test_cases = subject##_cases,			\
	}

#define BAD_ARG(test, call, position) \
	KIT_FAILS_AS(test, call, DAT_INVALID_PARAMETER, DAT_INVALID_ARG##position)
#define BAD_VALUE(test, call)	KIT_FAILS(test, call, DAT_INVALID_PARAMETER)
#define BAD_HANDLE(test, call, kind) \
	KIT_FAILS_AS(test, call, DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_##kind)
#define BAD_STATE(test, call, state) \
	KIT_FAILS_AS(test, call, DAT_INVALID_STATE, DAT_INVALID_STATE_##state)
#define UNSUPPORTED(test, call)	KIT_FAILS(test, call, DAT_MODEL_NOT_SUPPORTED)
#define TOO_LONG(test, call)	KIT_FAILS(test, call, DAT_LENGTH_ERROR)
#define NO_ROOM(test, call)	KIT_FAILS(test, call, DAT_INSUFFICIENT_RESOURCES)

#define SAME(test, a, b)	KIT_TRUE(test, (const void *)(a) == (const void *)(b))
#define IN_STATE(test, end, state) KIT_EQ(test, kit_state(end), DAT_EP_STATE_##state)
#define CONN_EVENT(test, end, what) \
	connection_data(end, KIT_EVENT(test, (end)->conn, DAT_CONNECTION_EVENT_##what))
#define FLUSHED(test, evd, cookie) KIT_DTO(test, evd, cookie, DAT_DTO_ERR_FLUSHED)

#define ABRUPT		DAT_CLOSE_ABRUPT_FLAG
#define GRACEFUL	DAT_CLOSE_GRACEFUL_FLAG
#define SUPPRESS	DAT_COMPLETION_SUPPRESS_FLAG
#define SOLICITED	DAT_COMPLETION_SOLICITED_WAIT_FLAG
#define UNSIGNALLED	DAT_COMPLETION_UNSIGNALLED_FLAG
#define FENCE		DAT_COMPLETION_BARRIER_FENCE_FLAG
#define MORE		DAT_COMPLETION_MORE_FLAG
#define NO_COOKIE	kit_cookie(0)

/* Two ends, of which a connects and b accepts, and two local buffers. */
#define RIG_BYTES	1024
#define RIG_SEED	1

struct rig {
	struct kunit *test;
	struct kit *kit;
	struct kit_end *a;
	struct kit_end *b;
	struct kit_buf *src;	/* holds the pattern of RIG_SEED */
	struct kit_buf *dst;	/* holds zeros */
};

struct rig *idle_rig(struct kunit *test, const struct dat_ep_attr *attr);
struct rig *connected_rig(struct kunit *test, const struct dat_ep_attr *attr);

u32 send_empty(struct kit_end *end, u64 cookie, enum dat_completion_flags flags);
u32 recv_empty(struct kit_end *end, u64 cookie);
/* Modest attributes of a datagram EP. This skips the case if the adapter has none. */
struct dat_ep_attr datagram_attr(struct kit *kit);
u32 send_datagram(struct kit_end *end, struct kit_buf *buf, u64 length, struct dat_ib_ah *ah,
		  u64 cookie, enum dat_completion_flags flags);
/* Pass an empty message. Afterwards the sender's earlier writes have landed. */
void ping(struct kit_end *from, struct kit_end *to);
/* Send src from a to b, and check the data. */
void carries_data(struct rig *r);
/* The peer lets a write to, or a read of, this range succeed. */
void write_lands(struct rig *r, struct dat_rmr_triplet remote);
void read_returns(struct rig *r, struct dat_rmr_triplet remote, u8 seed);
/* The next event of a's requests is the peer's refusal of that access. Returns its status. */
int access_error(struct rig *r, u64 cookie, int iwarp_status);
/* The peer refuses it, which ends the connection. */
void write_is_refused(struct rig *r, struct dat_rmr_triplet remote);
void read_is_refused(struct rig *r, struct dat_rmr_triplet remote);
/* Reset both ends after their connection has ended, and connect them again. */
void reconnect(struct rig *r);
/* Post a send from a that cannot finish until b posts a receive. */
void stall_send(struct rig *r, u64 cookie);

struct dat_connection_event_data connection_data(struct kit_end *end, struct dat_event event);
struct dat_ep_param ep_param(struct kunit *test, struct dat_ep *ep);
struct dat_cr_param cr_param(struct kunit *test, struct dat_cr *cr);
bool recv_idle(struct kit_end *end);
bool request_idle(struct kit_end *end);
bool is_live(void *handle);
u64 free_qual(struct kit *kit);
u32 dial_with(struct kit_end *end, u64 qual, u32 timeout, int size, const void *data);
/* An RSP on a free qualifier. @rsp may be NULL. */
struct kit_listener *reserve(struct kit *kit, struct dat_ep *ep, struct dat_rsp **rsp);
struct dat_cr *request_from(struct kit_end *active, struct kit_listener *listener);
/* Accept with @ep, and take both ESTABLISHED events. */
void accept_as(struct dat_cr *cr, struct dat_ep *ep, struct kit_end *active,
	       struct kit_end *passive);
void accept_from(struct kit_end *active, struct kit_listener *listener, struct kit_end *passive);
struct kit_end *end_in_state(struct kit *kit, enum dat_ep_state state);
/* Give a provider's EP the PZ and new EVDs. */
struct kit_end *adopt(struct kit *kit, struct dat_ep *ep);
struct dat_rmr *new_rmr(struct kit *kit);
struct dat_srq *new_srq(struct kit *kit, int depth);
struct kit_end *srq_end(struct kit *kit, struct dat_srq *srq);
struct dat_rmr_bind_completion_event_data bind_event(struct kit_end *end, u64 cookie, int status);
struct dat_asynch_error_event_data async_event(struct kit *kit, enum dat_event_number number);
u32 post_se(struct dat_evd *evd, unsigned long value);
/* These skip the case if they cannot be met. */
void silent_address(struct kit *kit, struct sockaddr_storage *address);
void unrouted_address(struct kit *kit, struct sockaddr_storage *address);
void need_time(struct kit *kit);
void need_patient_sends(struct kit *kit);
void need_rmrs(struct kit *kit);
void need_two_segments(struct kit *kit);
void need_extension(struct kit *kit, u32 extension);

bool same_address(const void *a, const void *b);

/* Give something that must not happen the time to happen. */
static inline void settle(void)
{
	msleep(20);
}

/* Call a function in a real softirq, and wait for it. */
void run_in_softirq(void (*function)(void *data), void *data);

/* Records upcalls. The count grows last, so that it publishes the rest. */
#define RECORDER_EVENTS 32

struct recorder {
	struct dat_upcall_object upcall;
	atomic_t count;
	atomic_t running;
	bool overlapped;
	bool softirq;
	int cpu;
	struct dat_event events[RECORDER_EVENTS];
	bool more[RECORDER_EVENTS];

	/* Runs in each upcall, if set. The rest is for its use. */
	void (*hook)(struct recorder *recorder, const struct dat_event *event);
	void *data;
	u32 results[8];
	struct completion gate;
};

struct recorder *new_recorder(struct kit *kit);
/* The same, installed and enabled on an EVD. */
struct recorder *record(struct kit *kit, struct dat_evd *evd);

static inline int recorded(struct recorder *recorder)
{
	return atomic_read_acquire(&recorder->count);
}

static inline u64 cookie_of(const struct dat_event *event)
{
	return event->event_data.dto_completion_event_data.user_cookie.as_64;
}

/* scatter.c: vmalloc memory as a list with an entry for each page. */
struct scatterlist *page_list(struct kit *kit, void *data, u32 length, int *nents);

/* peer.c: a requester that never finishes the handshake. */
struct mute_peer;

struct mute_peer *mute_peer_dial(struct kit *kit, u64 qual);
void mute_peer_leave(struct mute_peer *peer);

#endif /* DAT_CONFORMANCE_H */
