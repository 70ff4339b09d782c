// SPDX-License-Identifier: GPL-2.0-only
/*
 * A group's DAT objects, and the events that they give.
 *
 * An event only updates its link. The end of a connection is no error in itself,
 * since the peer may simply have finished first: it becomes one when somebody
 * waits for more from that link.
 *
 * An SRQ hands out its buffers in no order that a link could rely on. So they
 * are all as large as the largest message, and one that is to be read is copied
 * to the buffer in which the link expected it.
 */
#include <linux/delay.h>
#include <linux/sched/stat.h>
#include <linux/slab.h>

#include "group.h"

#define BACKLOG		8	/* beyond one request for each link */
#define READ_DEPTH	4	/* dapltest's */
#define POLL_NAP_US	20

/* The slowest peer that is still taken to be working. */
#define SLOWEST_OP_MS		50
#define SLOWEST_BYTES_SHIFT	10	/* about a megabyte a second */

static_assert(KDAPLTEST_PATH_TOS == DAT_PATH_TOS);
static_assert(KDAPLTEST_PATH_ACK_TIMEOUT == DAT_PATH_ACK_TIMEOUT);
static_assert(KDAPLTEST_PATH_RETRY_COUNT == DAT_PATH_RETRY_COUNT);
static_assert(KDAPLTEST_PATH_RNR_RETRY_COUNT == DAT_PATH_RNR_RETRY_COUNT);

static int post_pool_buffer(struct kdt_group *group, u32 index)
{
	return kdt_call(group->zone.job, "post to the SRQ",
			dat_srq_post_recv(group->srq, 1, &group->pool[index].whole,
					  (union dat_context){ .as_64 = index }));
}

static int create_srq(struct kdt_group *group)
{
	u32 i, size = group->shape.links * group->shape.recv_depth;
	struct dat_srq_attr attr = { .max_recv_dtos = size, .max_recv_iov = 1 };
	struct kdt_zone *zone = &group->zone;
	int err;

	err = kdt_call(zone->job, "create an SRQ",
		       dat_srq_create(zone->ia, zone->pz, &attr, &group->srq));
	if (err)
		return err;

	group->pool = kvcalloc(size, sizeof(*group->pool), GFP_KERNEL);
	if (!group->pool)
		return kdt_fail(zone->job, "cannot allocate the SRQ's buffers");
	group->pool_size = size;

	for (i = 0; i < size && !err; i++)
		err = kdt_buffer_init(&group->pool[i], zone, group->shape.srq_buffer_size, 1, 0) ?:
		      post_pool_buffer(group, i);
	return err;
}

static u32 create_ep(struct kdt_link *link)
{
	struct kdt_group *group = link->group;
	struct kdt_session *session = group->zone.job->session;
	u32 timeout = session->config.timeout_seconds * USEC_PER_SEC;
	const struct dat_ia_attr *limits = &session->adapter.attr;
	struct dat_evd *evd = group->evd;
	struct dat_evd *request_evd = group->shape.completed ? evd : group->request_evd;
	int reads = group->shape.reads ?: READ_DEPTH;
	struct dat_ep_attr attr = {
		.service_type = group->shape.datagram ? DAT_IB_SERVICE_TYPE_UD :
							DAT_SERVICE_TYPE_RC,
		.qos = session->config.qos,
		.max_recv_dtos = group->shape.recv_depth,
		.max_request_dtos = group->shape.request_depth,
		.max_recv_iov = group->shape.segments,
		.max_request_iov = group->shape.segments,
		.max_rdma_read_in = min(reads, limits->max_rdma_read_per_ep_in),
		.max_rdma_read_out = min(reads, limits->max_rdma_read_per_ep_out),
	};
	const struct kdapltest_path *wanted = &session->config.path;
	struct dat_ep_path path = {
		.options = wanted->options,
		.tos = wanted->tos,
		.ack_timeout = wanted->ack_timeout,
		.retry_count = wanted->retry_count,
		.rnr_retry_count = wanted->rnr_retry_count,
	};
	u32 ret;

	if (group->srq)
		ret = dat_ep_create_with_srq(group->zone.ia, group->zone.pz, evd, request_evd, evd,
					     group->srq, &attr, &link->ep);
	else
		ret = dat_ep_create(group->zone.ia, group->zone.pz, evd, request_evd, evd, &attr,
				    &link->ep);

	if (!ret && path.options && !group->shape.datagram)
		ret = dat_ep_set_path(link->ep, &path);
	/* A probe and its deadline together stay within the timeout. */
	if (!ret && !group->shape.datagram)
		ret = dat_ep_set_keepalive(link->ep, timeout / 3, timeout / 2);
	return ret ?:
	       dat_set_consumer_context(link->ep, (union dat_context){ .as_64 = link->index });
}

static int init_link(struct kdt_link *link)
{
	const struct kdt_shape *shape = &link->group->shape;
	struct kdt_job *job = link->group->zone.job;

	if (kdt_stopped(job))
		return -ECANCELED;

	link->buffers = kvcalloc(shape->buffers, sizeof(*link->buffers), GFP_KERNEL);
	if (!link->buffers || (link->group->srq &&
			       kfifo_alloc(&link->expected, max(shape->recv_depth, 2U),
					   GFP_KERNEL)))
		return kdt_fail(job, "cannot allocate a connection's state");
	return kdt_call(job, "create an EP", create_ep(link));
}

/* If the queue is full, its other events do the waking. */
static void ring_alarm(struct timer_list *alarm)
{
	static const struct dat_event event = { .event_number = DAT_SOFTWARE_EVENT };

	dat_evd_post_se(container_of(alarm, struct kdt_group, alarm)->evd, &event);
}

/*
 * Makes all but the links' buffers in a zeroed structure, which is to be
 * released even if this fails.
 */
int kdt_group_init(struct kdt_group *group, struct kdt_job *job, const struct kdt_shape *shape)
{
	struct kdt_zone *zone = &group->zone;
	struct kdt_link *link;
	int err;
	u32 i;

	zone->job = job;
	zone->ia = job->session->adapter.ia;
	group->shape = *shape;
	group->progress_at = jiffies;
	timer_setup(&group->alarm, ring_alarm, 0);
	kdt_group_allow(group, 0, 0);

	err = kdt_charge(job, KDT_MEMORY, (u64)shape->links * KDT_OBJECT_BYTES) ?:
	      kdt_call(job, "create a PZ", dat_pz_create(zone->ia, &zone->pz)) ?:
	      kdt_call(job, "create an EVD",
		       dat_evd_kcreate(zone->ia, shape->links + BACKLOG, DAT_UPCALL_DISABLE, NULL,
				       DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG |
				       DAT_EVD_DTO_FLAG | DAT_EVD_SOFTWARE_FLAG, &group->evd)) ?:
	      kdt_call(job, "create an EVD",
		       dat_evd_kcreate(zone->ia, 1, DAT_UPCALL_DISABLE, NULL,
				       DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
				       &group->request_evd));
	if (!err && shape->srq_buffer_size)
		err = create_srq(group);
	if (err)
		return err;

	group->links = kvcalloc(shape->links, sizeof(*group->links), GFP_KERNEL);
	if (!group->links)
		return kdt_fail(job, "cannot allocate the connections' state");
	for (i = 0; i < shape->links; i++) {
		group->links[i].group = group;
		group->links[i].index = i;
	}
	kdt_for_each_link(link, group)
		err = err ?: init_link(link);
	return err;
}

static void release_buffers(struct kdt_group *group, struct kdt_buffer *buffers, u32 count)
{
	while (buffers && count--)
		kdt_buffer_release(&buffers[count], &group->zone);
	kvfree(buffers);
}

void kdt_link_unlisten(struct kdt_link *link)
{
	if (link->cr)
		dat_cr_reject(link->cr);
	if (link->psp)
		kdt_call(link->group->zone.job, "free a PSP", dat_psp_free(link->psp));
	if (link->rsp)
		kdt_call(link->group->zone.job, "free an RSP", dat_rsp_free(link->rsp));
	link->cr = NULL;
	link->psp = NULL;
	link->rsp = NULL;
}

/* A request that is still in the EVD would keep an RSP's EP from being freed. */
static void stop_listening(struct kdt_group *group)
{
	struct dat_event event;
	struct kdt_link *link;

	kdt_for_each_link(link, group)
		kdt_link_unlisten(link);
	while (group->evd && dat_evd_dequeue(group->evd, &event) == DAT_SUCCESS)
		if (event.event_number == DAT_CONNECTION_REQUEST_EVENT)
			dat_cr_reject(event.event_data.cr_arrival_event_data.cr_handle);
}

/* Ends the connections abruptly. Releasing a group again does nothing. */
void kdt_group_release(struct kdt_group *group)
{
	struct kdt_job *job = group->zone.job;
	struct kdt_link *link;

	stop_listening(group);
	kdt_for_each_link(link, group)
		if (link->ep)
			kdt_call(job, "free an EP", dat_ep_free(link->ep));
	if (group->srq)
		kdt_call(job, "free the SRQ", dat_srq_free(group->srq));

	release_buffers(group, group->pool, group->pool_size);
	kdt_for_each_link(link, group) {
		release_buffers(group, link->buffers, group->shape.buffers);
		kfifo_free(&link->expected);
	}
	kvfree(group->links);

	if (group->request_evd)
		kdt_call(job, "free an EVD", dat_evd_free(group->request_evd));
	if (group->evd) {
		timer_delete_sync(&group->alarm);
		kdt_call(job, "free an EVD", dat_evd_free(group->evd));
	}
	if (group->zone.pz)
		kdt_call(job, "free a PZ", dat_pz_free(group->zone.pz));
	memset(group, 0, sizeof(*group));
}

static struct kdt_link *link_of(struct kdt_group *group, struct dat_ep *ep)
{
	union dat_context context = {};

	dat_get_consumer_context(ep, &context);
	return &group->links[context.as_64];
}

static void note_fault(struct kdt_link *link, const struct dat_dto_completion_event_data *done)
{
	if (link->fault || done->status == DAT_DTO_ERR_FLUSHED)
		return;
	link->group->failed = link->group->failed ?: link;
	link->fault = done->status;
	link->faulty = done->operation;
}

static int check_length(struct kdt_link *link, const struct kdt_buffer *buffer, u64 length)
{
	if (likely(length == buffer->length))
		return 0;
	return kdt_fail(link->group->zone.job, "a message has the wrong length: %llu bytes, not %u",
			length, buffer->length);
}

static int handle_shared_receive(struct kdt_group *group,
				 const struct dat_dto_completion_event_data *done)
{
	struct kdt_link *link = link_of(group, done->ep_handle);
	u32 shared = done->user_cookie.as_64;
	struct kdt_buffer *buffer;
	u8 index;

	if (done->status != DAT_DTO_SUCCESS) {
		note_fault(link, done);
		return post_pool_buffer(group, shared);
	}
	if (!kfifo_get(&link->expected, &index))
		return kdt_fail(group->zone.job, "the peer sent a message out of turn");

	buffer = &link->buffers[index];
	if (check_length(link, buffer, done->transfered_length))
		return -EIO;
	if (index < group->shape.early_recvs || group->shape.srq_copies_all)
		memcpy(buffer->data, group->pool[shared].data, buffer->length);
	link->messages++;
	return post_pool_buffer(group, shared);
}

static int handle_completion(struct kdt_group *group,
			     const struct dat_dto_completion_event_data *done, bool request)
{
	struct kdt_link *link = &group->links[upper_32_bits(done->user_cookie.as_64)];

	if (unlikely(done->status != DAT_DTO_SUCCESS)) {
		link->request_failed |= request;
		note_fault(link, done);
		return 0;
	}

	if (group->shape.completed)
		return group->shape.completed(link, done);
	if (request)
		link->requests--;
	else
		link->messages++;
	return check_length(link, &link->buffers[lower_32_bits(done->user_cookie.as_64)],
			    done->transfered_length);
}

/* A bind that fails breaks its connection, which is reported in its turn. */
static void handle_bind(struct kdt_group *group,
			const struct dat_rmr_bind_completion_event_data *done)
{
	struct kdt_link *link = &group->links[upper_32_bits(done->user_cookie.as_64)];

	if (done->status == DAT_RMR_BIND_SUCCESS)
		link->requests--;
	else
		link->request_failed = true;
}

static int handle_request_event(struct kdt_group *group, const struct dat_event *event)
{
	if (event->event_number == DAT_DTO_COMPLETION_EVENT)
		return handle_completion(group, &event->event_data.dto_completion_event_data, true);
	handle_bind(group, &event->event_data.rmr_completion_event_data);
	return 0;
}

/* The link's requests have all completed by now, and one of them may tell why it ended. */
static int handle_end(struct kdt_link *link, enum dat_event_number how)
{
	struct dat_event event;
	int err = 0;

	while (!err && dat_evd_dequeue(link->group->request_evd, &event) == DAT_SUCCESS)
		err = handle_request_event(link->group, &event);
	link->ended = how;
	link->group->failed = link->group->failed ?: link;
	return err;
}

static bool has_greeting(struct kdt_group *group, struct dat_cr *cr)
{
	const char *greeting = group->shape.greeting;
	struct dat_cr_param param;

	if (!greeting)
		return true;
	return dat_cr_query(cr, DAT_CR_FIELD_ALL, &param) == DAT_SUCCESS &&
	       param.private_data_size >= (int)strlen(greeting) &&
	       !memcmp(param.private_data, greeting, strlen(greeting));
}

/* Anyone can connect to a test's listener, and a stranger must not end the test. */
static void handle_arrival(struct kdt_group *group, const struct dat_cr_arrival_event_data *arrival)
{
	struct kdt_link *link;

	kdt_for_each_link(link, group)
		if (link->rsp ? link->rsp == arrival->sp_handle.rsp_handle :
				link->psp == arrival->sp_handle.psp_handle)
			break;

	if (link && !link->cr && has_greeting(group, arrival->cr_handle)) {
		link->cr = arrival->cr_handle;
		return;
	}
	dat_cr_reject(arrival->cr_handle);
	kdt_warn(group->zone.job, "rejected a connection to port %llu that is no part of its test",
		 arrival->conn_qual);
}

static int handle_event(struct kdt_group *group, const struct dat_event *event)
{
	const union dat_event_data *data = &event->event_data;

	switch (event->event_number) {
	case DAT_DTO_COMPLETION_EVENT:
		if (group->srq)
			return handle_shared_receive(group, &data->dto_completion_event_data);
		return handle_completion(group, &data->dto_completion_event_data, false);
	case DAT_CONNECTION_EVENT_ESTABLISHED:
		link_of(group, data->connect_event_data.ep_handle)->established = true;
		return 0;
	default:
		return handle_end(link_of(group, data->connect_event_data.ep_handle),
				  event->event_number);
	}
}

/*
 * Sleeps for a slice at most. A timeout costs a timer for each sleep, and a test
 * sleeps for each message, so those waits share one alarm a slice instead.
 */
static u32 sleep_for_event(struct kdt_group *group, struct dat_evd *evd, struct dat_event *event)
{
	if (evd != group->evd)
		return dat_evd_wait(evd, KDT_SLICE_MS * USEC_PER_MSEC, event);
	if (!timer_pending(&group->alarm))
		mod_timer(&group->alarm, jiffies + msecs_to_jiffies(KDT_SLICE_MS));
	return dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, event);
}

static u32 take_event(struct kdt_group *group, struct dat_evd *evd, struct dat_event *event)
{
	u32 ret;

	if (group->timed)
		group->asked_at = ktime_get_ns();
	if (!group->polling)
		return sleep_for_event(group, evd, event);

	/* What we poll for may need this very CPU: a soft adapter, or the peer. */
	ret = dat_evd_dequeue(evd, event);
	if (ret == DAT_SUCCESS)
		return ret;
	if (single_task_running())
		cpu_relax();
	else
		usleep_range(POLL_NAP_US, 2 * POLL_NAP_US);
	return ret;
}

/*
 * Handles one event of one of the group's EVDs, if one comes soon. Returns
 * -ETIMEDOUT, with no reason given to the job, when @deadline has passed.
 */
int kdt_group_pump(struct kdt_group *group, struct dat_evd *evd, unsigned long deadline)
{
	struct dat_event event;
	u32 ret;

	cond_resched();
	if (kdt_stopped(group->zone.job))
		return -ECANCELED;

	ret = take_event(group, evd, &event);
	if (ret != DAT_SUCCESS) {
		if (DAT_GET_TYPE(ret) != DAT_TIMEOUT_EXPIRED &&
		    DAT_GET_TYPE(ret) != DAT_QUEUE_EMPTY)
			return kdt_call(group->zone.job, "wait for an event", ret);
	} else if (evd == group->request_evd) {
		return handle_request_event(group, &event);
	} else if (event.event_number == DAT_CONNECTION_REQUEST_EVENT) {
		handle_arrival(group, &event.event_data.cr_arrival_event_data);
	} else if (event.event_number != DAT_SOFTWARE_EVENT) {
		return handle_event(group, &event);
	}
	/* Strangers' requests and the alarm come without end, and put off no deadline. */
	return time_after(jiffies, deadline) ? -ETIMEDOUT : 0;
}

/*
 * Lets each wait take the timeout, plus a grace for work that we cannot see. It
 * is the peer that says how much work there is, so the grace has a limit.
 */
void kdt_group_allow(struct kdt_group *group, u64 operations, u64 bytes)
{
	u64 grace = operations * SLOWEST_OP_MS + (bytes >> SLOWEST_BYTES_SHIFT);
	u64 most = (u64)kdt_max_grace_seconds() * MSEC_PER_SEC;
	u64 ms = kdt_config(group->zone.job)->timeout_seconds * MSEC_PER_SEC + min(grace, most);

	group->grace_cut = grace > most;
	group->patience = msecs_to_jiffies(min_t(u64, ms, INT_MAX / 2));
}

/* Counts one step of progress, touching the shared counter once a tick at most. */
void kdt_group_advance(struct kdt_group *group)
{
	group->progress++;
	if (!time_after(jiffies, group->progress_at))
		return;
	atomic64_add(group->progress, &group->zone.job->session->progress);
	group->progress = 0;
	group->progress_at = jiffies;
}
