/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of datblk's server. */
#ifndef DATBLK_SERVER_H
#define DATBLK_SERVER_H

#include <linux/blkdev.h>
#include <linux/workqueue.h>

#include "common.h"

/* What has just happened to a job that is on the ready list. */
enum datblk_step {
	DATBLK_RECEIVED,
	DATBLK_FETCHED,
	DATBLK_DISK_DONE,
};

/* One for each credit: all that a request needs, from arrival to reply. */
struct datblk_job {
	struct datblk_server *server;
	struct list_head node;
	enum datblk_step step;
	size_t received;		/* bytes */
	struct datblk_request *request;
	void *data;			/* DATBLK_MAX_IO bytes */
	struct dat_lmr_triplet data_memory;
	struct bio bio;
	struct bio_vec vecs[DIV_ROUND_UP(DATBLK_MAX_IO, PAGE_SIZE)];
};

struct datblk_messages {
	/* The adapter writes these, so each has cache lines of its own. */
	struct {
		struct datblk_request request;
	} ____cacheline_aligned in[DATBLK_MAX_CREDITS];
	struct datblk_replies out[DATBLK_MAX_CREDITS];
};

struct datblk_server {
	/* Fixed at load. */
	struct block_device *bdev;
	sector_t sectors;
	bool read_only;
	unsigned int credits;
	struct datblk_job *jobs;
	struct datblk_messages *messages;
	struct workqueue_struct *wq;
	struct work_struct work;
	wait_queue_head_t idle;

	/* Fixed while an IA is open. */
	struct dat_lmr_triplet message_memory;

	spinlock_t lock;		/* for @ready and changes to @ep */
	struct list_head ready;
	struct dat_ep *ep;		/* NULL between clients */

	/* Only the worker changes these. */
	unsigned int bios;		/* submitted, and not yet seen to end */
	unsigned int outbox;		/* the message that is being filled */
	unsigned int replies;		/* how many it holds */
	bool invalidate;
	u32 invalidate_key;
};

int datblk_alloc_jobs(struct datblk_server *srv);
void datblk_free_jobs(struct datblk_server *srv);
u32 datblk_register_jobs(struct datblk_server *srv, struct dat_ia *ia,
			 struct dat_pz *pz);
u32 datblk_start_io(struct datblk_server *srv, struct dat_ep *ep);
void datblk_stop_io(struct datblk_server *srv);
void datblk_server_upcall(void *context, const struct dat_event *event,
			  bool more);

#endif /* DATBLK_SERVER_H */
