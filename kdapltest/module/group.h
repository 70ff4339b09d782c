/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A link is one connection and its buffers. A group is the links of one thread,
 * with one PZ and two EVDs: one for the completions of requests, so that they
 * wake only a thread that waits for them, and one for all else. A lost peer shows
 * on both. Only one thread at a time uses a group, and nothing in it is locked.
 */
#ifndef KDT_GROUP_H
#define KDT_GROUP_H

#include <linux/timer.h>

#include "buffer.h"

struct kdt_link;

struct kdt_shape {
	u32 links;
	u32 buffers;		/* of each link */
	u32 early_recvs;	/* so many buffers, from the first, are posted before connecting */
	u32 recv_depth;
	u32 request_depth;
	u32 segments;
	u32 srq_buffer_size;	/* zero for no SRQ */
	bool srq_copies_all;	/* the test looks at more than its early receives */
	const char *greeting;	/* the private data of a connection, or NULL */
	u32 reads;		/* in flight; zero for dapltest's number */
	bool datagram;		/* the links are datagram EPs, which are never connected */
	/* If set, it takes every completion that succeeds, and requests complete on evd too. */
	int (*completed)(struct kdt_link *link, const struct dat_dto_completion_event_data *done);
};

struct kdt_link {
	struct kdt_group *group;
	u32 index;
	struct dat_ep *ep;
	struct kdt_buffer *buffers;

	struct dat_psp *psp;
	struct dat_rsp *rsp;
	struct dat_cr *cr;		/* a request that awaits our accept */

	u32 requests;			/* posted, and not known to have succeeded */
	u32 messages;			/* received, and not yet waited for */
	bool established;
	bool request_failed;		/* so the connection is ending */
	enum dat_event_number ended;	/* zero until the connection's last event */
	enum dat_dto_completion_status fault;	/* the first, other than a flush */
	enum dat_dto_operation faulty;
	DECLARE_KFIFO_PTR(expected, u8);	/* with an SRQ: the buffers that are "posted" */
};

struct kdt_group {
	struct kdt_zone zone;
	struct kdt_shape shape;
	struct dat_evd *evd;
	struct dat_evd *request_evd;
	struct timer_list alarm;	/* ends a wait on evd; set up if evd is */
	struct kdt_link *links;
	struct kdt_link *failed;	/* the first that has ended or had a fault */

	struct dat_srq *srq;
	struct kdt_buffer *pool;
	u32 pool_size;

	unsigned long patience;	/* jiffies that one wait may take */
	bool grace_cut;		/* the peer's work may need more than that */
	bool polling;
	bool timed;		/* keep asked_at */
	u64 asked_at;		/* when the call that gave the last event began */
	u32 progress;		/* not yet added to the session's */
	unsigned long progress_at;
};

#define kdt_for_each_link(link, group) \
	for (link = kdt_first_link(group); link; link = kdt_next_link(link))

static inline struct kdt_link *kdt_first_link(struct kdt_group *group)
{
	return group->links;
}

static inline struct kdt_link *kdt_next_link(struct kdt_link *link)
{
	return link->index + 1 < link->group->shape.links ? link + 1 : NULL;
}

static inline union dat_context kdt_cookie(const struct kdt_link *link, u32 buffer)
{
	return (union dat_context){ .as_64 = (u64)link->index << 32 | buffer };
}

/* group.c */
int kdt_group_init(struct kdt_group *group, struct kdt_job *job, const struct kdt_shape *shape);
void kdt_group_release(struct kdt_group *group);
int kdt_group_pump(struct kdt_group *group, struct dat_evd *evd, unsigned long deadline);
void kdt_group_allow(struct kdt_group *group, u64 operations, u64 bytes);
void kdt_group_advance(struct kdt_group *group);
void kdt_link_unlisten(struct kdt_link *link);

/* link.c. @what completes "waiting for ..." in a message. */
int kdt_link_listen(struct kdt_link *link, u64 qualifier, bool reserved);
int kdt_link_accept(struct kdt_link *link);
int kdt_link_connect(struct kdt_link *link, u64 qualifier, bool replied);
int kdt_link_expose(struct kdt_link *link, u32 buffer, struct kdt_region *region);
void kdt_link_aim(struct kdt_link *link, u32 buffer, struct kdt_region region);
int kdt_link_post_recv(struct kdt_link *link, u32 buffer);
int kdt_post_refused(struct kdt_job *job, const char *action, u32 ret);
int kdt_link_post(struct kdt_link *link, u32 buffer, enum kdapltest_op_type type);
int kdt_link_reap(struct kdt_link *link, u32 leave, const char *what);
int kdt_link_send(struct kdt_link *link, u32 buffer, const char *what);
int kdt_link_await(struct kdt_link *link);
int kdt_link_fail_lost(struct kdt_link *link, const char *what);
int kdt_link_fail_silent(struct kdt_link *link, const char *what);
int kdt_link_receive(struct kdt_link *link, const char *what);
void kdt_link_linger(struct kdt_link *link, unsigned long deadline);

/* How long one side leaves the other to disconnect first. */
#define KDT_LINGER	(2 * HZ)

#endif /* KDT_GROUP_H */
