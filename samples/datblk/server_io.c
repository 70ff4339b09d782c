// SPDX-License-Identifier: GPL-2.0-only
/*
 * The server's I/O path. Every buffer and bio exists from load to unload.
 *
 * Completions of the adapter and of the disk only put a job on the ready list.
 * One worker takes each job a step further, and answers all that finished in
 * one pass with one message.
 *
 * Credits make it safe to reuse a buffer without waiting for its send. Jobs are
 * posted again in the order of their replies, so the request that lands in one
 * was paid for with that job's reply, which arrived after its data. A client
 * that overspends garbles only its own data, or loses its connection.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "server.h"

#define DATBLK_NO_COOKIE	((union dat_context){})

static struct dat_lmr_triplet datblk_message(struct datblk_server *srv,
					     void *message, size_t length)
{
	return datblk_slice(&srv->message_memory,
			    message - (void *)srv->messages, length);
}

/* Inline data lands where the bio wants it. */
static u32 datblk_post_job(struct datblk_job *job, struct dat_ep *ep)
{
	struct dat_lmr_triplet iov[] = {
		datblk_message(job->server, job->request, sizeof(*job->request)),
		datblk_slice(&job->data_memory, 0, DATBLK_MAX_INLINE),
	};

	return dat_ep_post_recv(ep, ARRAY_SIZE(iov), iov,
				(union dat_context){ .as_ptr = job },
				DAT_COMPLETION_DEFAULT_FLAG);
}

static void datblk_make_ready(struct datblk_job *job, enum datblk_step step)
{
	struct datblk_server *srv = job->server;

	lockdep_assert_held(&srv->lock);
	job->step = step;
	if (list_empty(&srv->ready))
		queue_work(srv->wq, &srv->work);
	list_add_tail(&job->node, &srv->ready);
}

/* In softirq context. A failed post ends the connection, with its own event. */
void datblk_server_upcall(void *context, const struct dat_event *event,
			  bool more)
{
	const struct dat_dto_completion_event_data *dto =
		&event->event_data.dto_completion_event_data;
	struct datblk_job *job = dto->user_cookie.as_ptr;
	struct datblk_server *srv = context;
	unsigned long flags;

	if (dto->status)
		return;
	spin_lock_irqsave(&srv->lock, flags);
	/* An upcall can outlive its EP, whose handle no later EP has. */
	if (dto->ep_handle == srv->ep) {
		if (dto->operation == DAT_DTO_RDMA_READ) {
			datblk_make_ready(job, DATBLK_FETCHED);
		} else {
			job->received = dto->operation == DAT_DTO_RECEIVE ?
					dto->transfered_length : 0;
			datblk_make_ready(job, DATBLK_RECEIVED);
		}
	}
	spin_unlock_irqrestore(&srv->lock, flags);
}

/* Perhaps in a hard interrupt, where no DAT call is allowed. */
static void datblk_end_bio(struct bio *bio)
{
	struct datblk_job *job = container_of(bio, struct datblk_job, bio);
	struct datblk_server *srv = job->server;
	unsigned long flags;

	spin_lock_irqsave(&srv->lock, flags);
	datblk_make_ready(job, DATBLK_DISK_DONE);
	spin_unlock_irqrestore(&srv->lock, flags);
}

static void datblk_submit_bio(struct datblk_job *job)
{
	const struct datblk_request *request = job->request;
	u32 offset, length = le32_to_cpu(request->length);
	blk_opf_t opf = REQ_OP_WRITE | REQ_SYNC | REQ_IDLE;
	struct bio *bio = &job->bio;

	if (request->op == DATBLK_READ)
		opf = REQ_OP_READ;
	if (request->op == DATBLK_FLUSH)
		opf |= REQ_PREFLUSH;
	if (request->flags & DATBLK_FUA)
		opf |= REQ_FUA;

	bio_init(bio, job->server->bdev, job->vecs, ARRAY_SIZE(job->vecs), opf);
	bio->bi_iter.bi_sector = le64_to_cpu(request->sector);
	bio->bi_end_io = datblk_end_bio;
	if (is_vmalloc_addr(job->data)) {
		for (offset = 0; offset < length; offset += PAGE_SIZE)
			__bio_add_page(bio, vmalloc_to_page(job->data + offset),
				       min_t(u32, length - offset, PAGE_SIZE), 0);
	} else if (length) {
		__bio_add_page(bio, virt_to_page(job->data), length,
			       offset_in_page(job->data));
	}
	WRITE_ONCE(job->server->bios, job->server->bios + 1);
	submit_bio(bio);
}

static bool datblk_request_valid(const struct datblk_job *job)
{
	const struct datblk_request *request = job->request;
	const struct datblk_server *srv = job->server;
	size_t extra = job->received - sizeof(*request);
	u32 block = bdev_logical_block_size(srv->bdev);
	u64 sector = le64_to_cpu(request->sector);
	u32 length = le32_to_cpu(request->length);

	if (request->reserved ||
	    extra != (request->op == DATBLK_WRITE_INLINE ? length : 0))
		return false;

	switch (request->op) {
	case DATBLK_FLUSH:
		return !request->flags && !length && !sector;
	case DATBLK_READ:
		if (request->flags)
			return false;
		break;
	case DATBLK_WRITE:
	case DATBLK_WRITE_INLINE:
		if (srv->read_only || (request->flags & ~DATBLK_FUA))
			return false;
		break;
	default:
		return false;
	}
	return length && length <= DATBLK_MAX_IO && IS_ALIGNED(length, block) &&
	       IS_ALIGNED(sector, block >> SECTOR_SHIFT) &&
	       sector < srv->sectors &&
	       length >> SECTOR_SHIFT <= srv->sectors - sector;
}

/* Move a read's data to the client, or fetch a write's from it. */
static u32 datblk_transfer(struct datblk_job *job, struct dat_ep *ep)
{
	const struct datblk_request *request = job->request;
	struct dat_rmr_triplet remote = {
		.rmr_context = le32_to_cpu(request->key),
		.target_address = le64_to_cpu(request->address),
		.segment_length = le32_to_cpu(request->length),
	};
	struct dat_lmr_triplet iov =
		datblk_slice(&job->data_memory, 0, remote.segment_length);

	if (request->op == DATBLK_WRITE)
		return dat_ep_post_rdma_read(ep, 1, &iov,
					     (union dat_context){ .as_ptr = job },
					     &remote,
					     DAT_COMPLETION_DEFAULT_FLAG);
	/* The reply follows on the same queue, so it cannot overtake the data. */
	return dat_ep_post_rdma_write(ep, 1, &iov, DATBLK_NO_COOKIE, &remote,
				      DAT_COMPLETION_SUPPRESS_FLAG |
				      DAT_COMPLETION_MORE_FLAG);
}

/*
 * Add a reply to the outbox. Its credit stands for a receive buffer, which must
 * be posted before the client hears of it.
 */
static u32 datblk_reply(struct datblk_job *job, struct dat_ep *ep,
			enum datblk_status status)
{
	const struct datblk_request *request = job->request;
	struct datblk_server *srv = job->server;

	srv->messages->out[srv->outbox].reply[srv->replies++] =
		(struct datblk_reply){ request->tag, cpu_to_le16(status) };
	if (status != DATBLK_INVALID &&
	    (request->op == DATBLK_READ || request->op == DATBLK_WRITE)) {
		srv->invalidate = true;
		srv->invalidate_key = le32_to_cpu(request->key);
	}
	return datblk_post_job(job, ep);
}

static u32 datblk_send_replies(struct datblk_server *srv, struct dat_ep *ep)
{
	struct dat_lmr_triplet iov =
		datblk_message(srv, &srv->messages->out[srv->outbox],
			       srv->replies * sizeof(struct datblk_reply));
	bool invalidate = srv->invalidate;

	if (!srv->replies)
		return DAT_SUCCESS;
	srv->outbox = (srv->outbox + 1) % DATBLK_MAX_CREDITS;
	srv->replies = 0;
	srv->invalidate = false;
	return dat_ep_post_send_with_invalidate(ep, 1, &iov, DATBLK_NO_COOKIE,
						DAT_COMPLETION_SUPPRESS_FLAG,
						invalidate, srv->invalidate_key);
}

static u32 datblk_begin(struct datblk_job *job, struct dat_ep *ep)
{
	/* With no tag to answer, all that is left is to disconnect. */
	if (job->received < sizeof(*job->request))
		return DAT_ERROR(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
	if (!datblk_request_valid(job))
		return datblk_reply(job, ep, DATBLK_INVALID);
	if (job->request->op == DATBLK_WRITE)
		return datblk_transfer(job, ep);
	datblk_submit_bio(job);
	return DAT_SUCCESS;
}

static u32 datblk_finish(struct datblk_job *job, struct dat_ep *ep)
{
	u32 ret;

	if (job->bio.bi_status)
		return datblk_reply(job, ep, job->bio.bi_status == BLK_STS_NOSPC ?
				    DATBLK_NO_SPACE : DATBLK_IO_ERROR);
	if (job->request->op == DATBLK_READ) {
		ret = datblk_transfer(job, ep);
		if (ret)
			return ret;
	}
	return datblk_reply(job, ep, DATBLK_OK);
}

/* Without an EP, the job is dropped. */
static u32 datblk_step(struct datblk_job *job, struct dat_ep *ep)
{
	struct datblk_server *srv = job->server;

	if (job->step == DATBLK_DISK_DONE) {
		bio_uninit(&job->bio);
		WRITE_ONCE(srv->bios, srv->bios - 1);
	}
	if (!ep)
		return DAT_SUCCESS;

	switch (job->step) {
	case DATBLK_RECEIVED:
		return datblk_begin(job, ep);
	case DATBLK_FETCHED:
		datblk_submit_bio(job);
		return DAT_SUCCESS;
	default:
		return datblk_finish(job, ep);
	}
}

/* A job is on the list once, so a pass makes at most one reply for each. */
static void datblk_work(struct work_struct *work)
{
	struct datblk_server *srv = container_of(work, struct datblk_server, work);
	struct datblk_job *job, *next;
	u32 ret, failure = DAT_SUCCESS;
	struct blk_plug plug;
	struct dat_ep *ep;
	LIST_HEAD(jobs);

	spin_lock_irq(&srv->lock);
	list_splice_init(&srv->ready, &jobs);
	ep = srv->ep;
	spin_unlock_irq(&srv->lock);

	blk_start_plug(&plug);
	list_for_each_entry_safe(job, next, &jobs, node) {
		ret = datblk_step(job, ep);
		failure = failure ?: ret;
	}
	ret = datblk_send_replies(srv, ep);
	failure = failure ?: ret;
	blk_finish_plug(&plug);

	if (!ep) {
		wake_up(&srv->idle);
	} else if (failure) {
		pr_warn_ratelimited("dropping the client: %s\n",
				    dat_return_name(failure));
		dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG);
	}
}

/* Serve @ep, which is about to accept. datblk_stop_io() frees it in any case. */
u32 datblk_start_io(struct datblk_server *srv, struct dat_ep *ep)
{
	u32 ret = DAT_SUCCESS;
	unsigned int i;

	spin_lock_irq(&srv->lock);
	srv->ep = ep;
	spin_unlock_irq(&srv->lock);
	for (i = 0; !ret && i < srv->credits; i++)
		ret = datblk_post_job(&srv->jobs[i], ep);
	return ret;
}

/*
 * End the connection, and wait for the disk to finish what came over it. An old
 * write that was still under way could otherwise land on top of a newer one
 * that the next connection has acknowledged.
 */
void datblk_stop_io(struct datblk_server *srv)
{
	struct dat_ep *ep = srv->ep;

	if (!ep)
		return;
	spin_lock_irq(&srv->lock);
	srv->ep = NULL;
	spin_unlock_irq(&srv->lock);
	dat_ep_free(ep);

	flush_work(&srv->work);		/* no bio starts after this */
	wait_event(srv->idle, !READ_ONCE(srv->bios));
	flush_work(&srv->work);
}

u32 datblk_register_jobs(struct datblk_server *srv, struct dat_ia *ia,
			 struct dat_pz *pz)
{
	unsigned int i;
	u32 ret;

	ret = datblk_register(ia, pz, srv->messages, sizeof(*srv->messages),
			      &srv->message_memory);
	for (i = 0; !ret && i < srv->credits; i++)
		ret = datblk_register(ia, pz, srv->jobs[i].data, DATBLK_MAX_IO,
				      &srv->jobs[i].data_memory);
	return ret;
}

/* Call datblk_free_jobs() even if this fails. */
int datblk_alloc_jobs(struct datblk_server *srv)
{
	unsigned int i;

	spin_lock_init(&srv->lock);
	INIT_LIST_HEAD(&srv->ready);
	INIT_WORK(&srv->work, datblk_work);
	init_waitqueue_head(&srv->idle);

	srv->wq = alloc_workqueue("datblk_server", WQ_PERCPU | WQ_MEM_RECLAIM, 0);
	srv->messages = kzalloc(sizeof(*srv->messages), GFP_KERNEL);
	srv->jobs = kvcalloc(srv->credits, sizeof(*srv->jobs), GFP_KERNEL);
	if (!srv->wq || !srv->messages || !srv->jobs)
		return -ENOMEM;

	for (i = 0; i < srv->credits; i++) {
		struct datblk_job *job = &srv->jobs[i];

		job->server = srv;
		job->request = &srv->messages->in[i].request;
		job->data = kvzalloc(DATBLK_MAX_IO, GFP_KERNEL);
		if (!job->data)
			return -ENOMEM;
	}
	return 0;
}

void datblk_free_jobs(struct datblk_server *srv)
{
	unsigned int i;

	if (srv->wq)
		destroy_workqueue(srv->wq);
	for (i = 0; srv->jobs && i < srv->credits; i++)
		kvfree(srv->jobs[i].data);
	kvfree(srv->jobs);
	kfree(srv->messages);
}
