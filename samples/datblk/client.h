/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of datblk's client. */
#ifndef DATBLK_CLIENT_H
#define DATBLK_CLIENT_H

#include <linux/blk-mq.h>

#include "common.h"

/* An I/O that starts inside a page ends inside one more. */
#define DATBLK_MAX_PAGES	(DIV_ROUND_UP(DATBLK_MAX_IO, PAGE_SIZE) + 1)
/* One more than the server can fill, for the message that is being read. */
#define DATBLK_INBOXES		(DATBLK_MAX_CREDITS + 1)

/* A request ends when it waits for none of these. */
#define DATBLK_WAIT_SEND	BIT(0)
#define DATBLK_WAIT_REPLY	BIT(1)
#define DATBLK_WAIT_UNBIND	BIT(2)

/*
 * One for each blk-mq tag. datblk_submit() fills it and sets @waits last. From
 * then on it is the I/O upcall's, or the link thread's once the IA is closed.
 */
struct datblk_slot {
	unsigned int waits;
	blk_status_t status;
	struct request *rq;
	struct dat_rmr *rmr;
	struct datblk_request request;
	struct scatterlist sg[1 + DATBLK_MAX_PAGES];	/* request, then data */
};

struct datblk_link {
	/* Fixed at load. */
	struct sockaddr_storage server;
	u16 port;
	u32 probe_timeout;
	u64 client_id;
	struct datblk_slot *slots;
	struct datblk_replies *inboxes;
	wait_queue_head_t wait;

	/* Made anew for each connection, while no request is dispatched. */
	struct dat_ia *ia;
	struct dat_ia_attr limits;
	struct dat_pz *pz;
	struct dat_evd *connect_evd;
	struct dat_ep *ep;
	struct dat_lmr_triplet inbox_memory;
	int max_send_sg;
	struct datblk_welcome welcome;
	atomic_t credits;
	const char *failure;	/* the first reason to give this connection up */
};

/* client_link.c */
int datblk_connect(struct datblk_link *link);
void datblk_disconnect(struct datblk_link *link);
void datblk_fail(struct datblk_link *link, const char *why);

/* client_io.c */
u32 datblk_post_inbox(struct datblk_link *link, unsigned int index);
blk_status_t datblk_submit(struct datblk_link *link, struct request *rq);
void datblk_io_upcall(void *context, const struct dat_event *event, bool more);

#endif /* DATBLK_CLIENT_H */
