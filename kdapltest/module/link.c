// SPDX-License-Identifier: GPL-2.0-only
/* What a test does with one connection: make it, post on it, and wait for it. */
#include "group.h"

/* dapltest's rule for a server that is too busy to accept. */
#define CONNECT_ATTEMPTS	8
#define CONNECT_PAUSE_MS	1000

static struct kdt_job *job_of(const struct kdt_link *link)
{
	return link->group->zone.job;
}

static const char *operation_name(enum dat_dto_operation operation)
{
	switch (operation) {
	case DAT_DTO_SEND:
		return "a send";
	case DAT_DTO_RDMA_WRITE:
		return "an RDMA write";
	case DAT_DTO_RDMA_READ:
		return "an RDMA read";
	default:
		return "a receive";
	}
}

/* A provider that cannot say why leaves the event's name. */
static struct dat_ep_end end_of(const struct kdt_link *link)
{
	struct dat_ep_end end = {};

	if (dat_ep_query_end(link->ep, &end))
		strscpy(end.text, dat_event_name(link->ended), sizeof(end.text));
	return end;
}

noinline int kdt_link_fail_lost(struct kdt_link *link, const char *what)
{
	struct dat_ep_end end = end_of(link);
	struct kdt_job *job = job_of(link);

	if (link->fault == DAT_DTO_ERR_LOCAL_LENGTH)
		return kdt_fail(job, "a message has the wrong length: too long for %s", what);
	if (link->fault)
		return kdt_fail(job, "%s failed with %s while we waited for %s (%s)",
				operation_name(link->faulty), dat_dto_status_name(link->fault),
				what, end.text);
	if (link->ended != DAT_CONNECTION_EVENT_DISCONNECTED)
		return kdt_fail(job, "the connection was lost (%s) while we waited for %s",
				end.text, what);
	if (end.reason <= DAT_END_PEER)
		return kdt_fail(job, "the peer disconnected while we waited for %s", what);
	return kdt_fail(job, "the peer disconnected while we waited for %s (%s)", what, end.text);
}

int kdt_link_fail_silent(struct kdt_link *link, const char *what)
{
	static const char advice[] =
		": if it was still working, raise /sys/module/kdapltest/parameters/max_grace_seconds";

	return kdt_fail(job_of(link), "the peer fell silent: we waited %lu s for %s%s",
			link->group->patience / HZ, what, link->group->grace_cut ? advice : "");
}

/* One round of a wait for something that has not happened yet. */
static int wait_more_on(struct kdt_link *link, struct dat_evd *evd, unsigned long deadline,
			const char *what)
{
	int err;

	if (unlikely(link->ended || link->fault))
		return kdt_link_fail_lost(link, what);

	err = kdt_group_pump(link->group, evd, deadline);
	return unlikely(err == -ETIMEDOUT) ? kdt_link_fail_silent(link, what) : err;
}

static int wait_more(struct kdt_link *link, unsigned long deadline, const char *what)
{
	return wait_more_on(link, link->group->evd, deadline, what);
}

static unsigned long deadline_of(const struct kdt_link *link)
{
	return jiffies + link->group->patience;
}

/* Returns -EADDRINUSE, with no reason given to the job, if the port is taken. */
int kdt_link_listen(struct kdt_link *link, u64 qualifier, bool reserved)
{
	struct kdt_group *group = link->group;
	u32 ret;

	if (reserved)
		ret = dat_rsp_create(group->zone.ia, qualifier, link->ep, group->evd, &link->rsp);
	else
		ret = dat_psp_create_at(group->zone.ia, qualifier, group->evd,
					DAT_PSP_CONSUMER_FLAG, &link->psp,
					kdt_source(job_of(link)->session));
	if (DAT_GET_TYPE(ret) == DAT_CONN_QUAL_IN_USE)
		return -EADDRINUSE;
	return kdt_call(job_of(link), "listen for a test connection", ret);
}

static int post_early_recvs(struct kdt_link *link)
{
	int err = 0;
	u32 i;

	for (i = 0; i < link->group->shape.early_recvs && !err; i++)
		err = kdt_link_post_recv(link, i);
	return err;
}

/* Accepts the link's request, waiting for one if need be, and stops listening. */
int kdt_link_accept(struct kdt_link *link)
{
	unsigned long deadline = deadline_of(link);
	int err = post_early_recvs(link);

	while (!err && !link->cr)
		err = wait_more(link, deadline, "its next connection");
	err = err ?: kdt_call(job_of(link), "accept a connection",
			      dat_cr_accept(link->cr, link->rsp ? NULL : link->ep, 0, NULL));
	if (err)
		return err;

	link->cr = NULL;
	kdt_link_unlisten(link);
	while (!err && !link->established)
		err = wait_more(link, deadline, "the connection to be established");
	return err;
}

/* Returns zero once the attempt has an outcome, good or bad. */
static int try_connect(struct kdt_link *link, u64 qualifier, enum kdapltest_status if_absent)
{
	struct kdt_session *session = job_of(link)->session;
	const char *greeting = link->group->shape.greeting;
	unsigned long deadline = deadline_of(link) + KDT_LINGER;
	int err = post_early_recvs(link);
	u32 ret;

	if (err)
		return err;
	ret = dat_ep_connect_from(link->ep, (struct sockaddr *)&session->server, qualifier,
				  session->config.timeout_seconds * USEC_PER_SEC,
				  greeting ? strlen(greeting) : 0, greeting, session->config.qos,
				  DAT_CONNECT_DEFAULT_FLAG, kdt_source(session));
	if (ret == DAT_ERR_NO_ADDRESS && kdt_source(session))
		return kdt_fail(job_of(link), "%s does not have the address %pISc: check --source",
				session->adapter.name, kdt_source(session));
	if (ret != DAT_SUCCESS)
		return kdt_fail_as(job_of(link), if_absent,
				   "%s cannot connect to %pISc (%s): check -s and -D",
				   session->adapter.name, &session->server, dat_return_name(ret));

	while (!err && !link->established && !link->ended)
		err = wait_more(link, deadline, "the connection to be established");
	return err;
}

static bool is_busy(const struct kdt_link *link)
{
	return link->ended == DAT_CONNECTION_EVENT_PEER_REJECTED ||
	       end_of(link).reason == DAT_END_BACKLOG_FULL;
}

static int prepare_retry(struct kdt_link *link)
{
	kdt_step(job_of(link), "the server is %s; trying again",
		 is_busy(link) ? "busy" : "not listening yet");
	link->ended = 0;
	if (link->group->failed == link)
		link->group->failed = NULL;
	kfifo_reset(&link->expected);
	return kdt_call(job_of(link), "reset an EP", dat_ep_reset(link->ep)) ?:
	       kdt_sleep(job_of(link), CONNECT_PAUSE_MS);
}

static int fail_connect(struct kdt_link *link, u64 qualifier, enum kdapltest_status if_absent)
{
	struct kdt_job *job = job_of(link);
	struct kdt_session *session = job->session;
	struct dat_ep_end end = end_of(link);

	if (is_busy(link))
		return kdt_fail(job, "the server at %pISc port %llu is busy: try again later",
				&session->server, qualifier);
	if (link->ended == DAT_CONNECTION_EVENT_NON_PEER_REJECTED) {
		kdt_emit(job, KDAPLTEST_RECORD_REACHED, NULL, 0);
		return kdt_fail_as(job, if_absent,
				   "no server listens at %pISc port %llu: run 'kdapltest -T S' there, with the same --cm",
				   &session->server, qualifier);
	}
	return kdt_check_cm(job) ?:
	       kdt_fail_as(job, if_absent,
			   "%s gets no answer from %pISc port %llu (%s): check -s and -D, and 'kdapltest -T I' there",
			   session->adapter.name, &session->server, qualifier,
			   end.text[0] ? end.text : dat_event_name(link->ended));
}

/* Connects to the session's server, which has @replied to a command if this is a test's link. */
int kdt_link_connect(struct kdt_link *link, u64 qualifier, bool replied)
{
	enum kdapltest_status if_absent = replied ? KDAPLTEST_FAILED : KDAPLTEST_UNREACHED;
	int attempt, err;
	bool early;

	for (attempt = 1; ; attempt++) {
		err = try_connect(link, qualifier, if_absent);
		if (err || link->established)
			return err;
		/* dapltest's server replies to a command before it listens for the test. */
		early = replied && link->ended == DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
		if (!(is_busy(link) || early) || attempt == CONNECT_ATTEMPTS)
			return fail_connect(link, qualifier, if_absent);
		err = prepare_retry(link);
		if (err)
			return err;
	}
}

/* Opens a buffer to the peer of a connected link, and tells where it finds it. */
int kdt_link_expose(struct kdt_link *link, u32 index, struct kdt_region *region)
{
	struct kdt_buffer *buffer = &link->buffers[index];
	struct dat_lmr_triplet range = buffer->whole;

	region->address = range.virtual_address;
	region->key = buffer->rmr_context;
	if (!buffer->rmr)
		return 0;

	/* A length of zero would unbind. */
	range.segment_length = range.segment_length ?: 1;
	link->requests++;
	return kdt_call(job_of(link), "bind an RMR",
			dat_rmr_bind(buffer->rmr, &range, buffer->access, link->ep,
				     kdt_cookie(link, index), DAT_COMPLETION_DEFAULT_FLAG,
				     &region->key)) ?:
	       kdt_link_reap(link, 0, "an RMR to be bound");
}

/* Sets the range of the peer's memory that RDMA on a buffer reads or writes. */
void kdt_link_aim(struct kdt_link *link, u32 index, struct kdt_region region)
{
	struct kdt_buffer *buffer = &link->buffers[index];

	buffer->remote.rmr_context = region.key;
	buffer->remote.target_address = region.address;
	buffer->remote.segment_length = buffer->length;
}

int kdt_link_post_recv(struct kdt_link *link, u32 index)
{
	const struct kdt_buffer *buffer = &link->buffers[index];

	if (link->group->srq) {
		kfifo_put(&link->expected, index);
		return 0;
	}
	return kdt_call(job_of(link), "post a receive",
			dat_ep_post_recv(link->ep, buffer->num_segments, buffer->segments,
					 kdt_cookie(link, index), DAT_COMPLETION_DEFAULT_FLAG));
}

/* A connection that is just ending takes no posts. The next wait says why. */
int kdt_post_refused(struct kdt_job *job, const char *action, u32 ret)
{
	if (DAT_GET_SUBTYPE(ret) == DAT_INVALID_STATE_EP_DISCPENDING)
		return 0;
	return kdt_call(job, action, ret);
}

int kdt_link_post(struct kdt_link *link, u32 index, enum kdapltest_op_type type)
{
	const struct kdt_buffer *buffer = &link->buffers[index];
	union dat_context cookie = kdt_cookie(link, index);
	u32 ret;

	if (type == KDAPLTEST_OP_SEND)
		ret = dat_ep_post_send(link->ep, buffer->num_segments, buffer->segments, cookie,
				       DAT_COMPLETION_DEFAULT_FLAG);
	else if (type == KDAPLTEST_OP_WRITE)
		ret = dat_ep_post_rdma_write(link->ep, buffer->num_segments, buffer->segments,
					     cookie, &buffer->remote, DAT_COMPLETION_DEFAULT_FLAG);
	else
		ret = dat_ep_post_rdma_read(link->ep, buffer->num_segments, buffer->segments,
					    cookie, &buffer->remote, DAT_COMPLETION_DEFAULT_FLAG);

	link->requests++;
	if (likely(ret == DAT_SUCCESS))
		return 0;

	link->request_failed = true;
	return kdt_post_refused(job_of(link), "post a request", ret);
}

/* Waits until no more than @leave requests are unfinished. */
int kdt_link_reap(struct kdt_link *link, u32 leave, const char *what)
{
	unsigned long deadline = deadline_of(link);
	int err = 0;

	while (!err && link->requests > leave && !link->request_failed)
		err = wait_more_on(link, link->group->request_evd, deadline, what);
	/* The connection's last event brings in the rest, and the reason. */
	while (!err && link->requests > leave)
		err = wait_more(link, deadline, what);
	return err;
}

int kdt_link_send(struct kdt_link *link, u32 index, const char *what)
{
	return kdt_link_post(link, index, KDAPLTEST_OP_SEND) ?: kdt_link_reap(link, 0, what);
}

/*
 * Waits until kdt_link_receive() has no need to. Returns -ETIMEDOUT, with no
 * reason given to the job, if the peer stays silent.
 */
int kdt_link_await(struct kdt_link *link)
{
	unsigned long deadline = deadline_of(link);
	int err = 0;

	while (!err && !link->messages && !link->ended && !link->fault)
		err = kdt_group_pump(link->group, link->group->evd, deadline);
	return err;
}

/* Waits for the oldest posted receive that has not been waited for. */
int kdt_link_receive(struct kdt_link *link, const char *what)
{
	unsigned long deadline = deadline_of(link);
	int err = 0;

	while (!err && !link->messages)
		err = wait_more(link, deadline, what);
	if (!err)
		link->messages--;
	return err;
}

/*
 * Lets the peer disconnect first. Our last message may have left without having
 * arrived, or its sender may still await our adapter's acknowledgement.
 */
void kdt_link_linger(struct kdt_link *link, unsigned long deadline)
{
	while (!link->ended && !kdt_group_pump(link->group, link->group->evd, deadline))
		;
}
