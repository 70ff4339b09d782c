// SPDX-License-Identifier: GPL-2.0-only
/* Steps that several suites share. */
#include <linux/in.h>
#include <linux/inet.h>
#include <linux/interrupt.h>
#include <net/ipv6.h>
#include "conformance.h"

#define HELPER_COOKIE 0xfeed

struct rig *idle_rig(struct kunit *test, const struct dat_ep_attr *attr)
{
	struct kit *kit = test->priv;
	struct rig *r = kit_alloc(kit, sizeof(*r));

	r->test = test;
	r->kit = kit;
	r->a = kit_end(kit, attr);
	r->b = kit_end(kit, attr);
	r->src = kit_buf(kit, RIG_BYTES, KIT_LOCAL);
	r->dst = kit_buf(kit, RIG_BYTES, KIT_LOCAL);
	kit_fill(r->src, 0, RIG_BYTES, RIG_SEED);
	return r;
}

struct rig *connected_rig(struct kunit *test, const struct dat_ep_attr *attr)
{
	struct rig *r = idle_rig(test, attr);

	kit_connect(r->a, r->b);
	return r;
}

u32 send_empty(struct kit_end *end, u64 cookie, enum dat_completion_flags flags)
{
	return dat_ep_post_send(end->ep, 0, NULL, kit_cookie(cookie), flags);
}

u32 recv_empty(struct kit_end *end, u64 cookie)
{
	return dat_ep_post_recv(end->ep, 0, NULL, kit_cookie(cookie), 0);
}

struct dat_ep_attr datagram_attr(struct kit *kit)
{
	struct dat_ep_attr attr = kit_ep_attr(kit);

	need_extension(kit, DAT_EXT_UD);
	attr.service_type = DAT_IB_SERVICE_TYPE_UD;
	attr.max_recv_iov = min(attr.max_recv_iov, kit->attr.max_iov_segments_per_dto - 2);
	return attr;
}

u32 send_datagram(struct kit_end *end, struct kit_buf *buf, u64 length, struct dat_ib_ah *ah,
		  u64 cookie, enum dat_completion_flags flags)
{
	struct dat_lmr_triplet message = kit_local(buf, 0, length);

	return dat_ib_post_send_ud(end->ep, 1, &message, ah, kit_cookie(cookie), flags);
}

void ping(struct kit_end *from, struct kit_end *to)
{
	struct kunit *test = from->kit->test;

	KIT_OK(test, recv_empty(to, HELPER_COOKIE));
	KIT_OK(test, send_empty(from, HELPER_COOKIE, SOLICITED));
	KIT_DONE(test, from->request, HELPER_COOKIE);
	KIT_DONE(test, to->recv, HELPER_COOKIE);
}

void carries_data(struct rig *r)
{
	struct kunit *test = r->test;

	kit_fill(r->dst, 0, RIG_BYTES, 0);
	KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, HELPER_COOKIE));
	KIT_OK(test, kit_send(r->a, r->src, RIG_BYTES, HELPER_COOKIE, 0));
	KIT_DONE(test, r->a->request, HELPER_COOKIE);
	KIT_EQ(test, KIT_DONE(test, r->b->recv, HELPER_COOKIE).transfered_length, RIG_BYTES);
	KIT_TRUE(test, kit_holds(r->dst, 0, RIG_BYTES, RIG_SEED));
}

void write_lands(struct rig *r, struct dat_rmr_triplet remote)
{
	KIT_OK(r->test, kit_write(r->a, r->src, remote, HELPER_COOKIE));
	KIT_DONE(r->test, r->a->request, HELPER_COOKIE);
	ping(r->a, r->b);
}

void read_returns(struct rig *r, struct dat_rmr_triplet remote, u8 seed)
{
	KIT_OK(r->test, kit_read(r->a, r->dst, remote, HELPER_COOKIE));
	KIT_DONE(r->test, r->a->request, HELPER_COOKIE);
	KIT_TRUE(r->test, kit_holds(r->dst, 0, remote.segment_length, seed));
}

/* A refusal and the disconnect that follows it come on different QPs, so in either order. */
int access_error(struct rig *r, u64 cookie, int iwarp_status)
{
	int status = KIT_DTO(r->test, r->a->request, cookie,
			     r->kit->iwarp ? iwarp_status : KIT_ANY_ERROR).status;
	struct dat_ep_end why;

	if (r->kit->iwarp || status == DAT_DTO_ERR_REMOTE_ACCESS)
		return status;
	KIT_EQ(r->test, status, DAT_DTO_ERR_FLUSHED);
	KIT_UNTIL(r->test, !dat_ep_query_end(r->a->ep, &why) && why.reason != DAT_END_NONE);
	KIT_EQ(r->test, why.reason, DAT_END_PEER);
	return status;
}

static void access_fails(struct rig *r, int iwarp_status)
{
	access_error(r, HELPER_COOKIE, iwarp_status);
	KIT_ENDED(r->test, r->a);
	KIT_ENDED(r->test, r->b);
}

/* On iWARP a write completes once TCP has it, whatever the peer then says. */
void write_is_refused(struct rig *r, struct dat_rmr_triplet remote)
{
	KIT_OK(r->test, kit_write(r->a, r->src, remote, HELPER_COOKIE));
	access_fails(r, KIT_ANY_STATUS);
}

void read_is_refused(struct rig *r, struct dat_rmr_triplet remote)
{
	kit_fill(r->dst, 0, RIG_BYTES, 0);
	KIT_OK(r->test, kit_read(r->a, r->dst, remote, HELPER_COOKIE));
	access_fails(r, KIT_ANY_ERROR);
	KIT_TRUE(r->test, kit_holds(r->dst, 0, RIG_BYTES, 0));
}

void reconnect(struct rig *r)
{
	KIT_OK(r->test, dat_ep_reset(r->a->ep));
	KIT_OK(r->test, dat_ep_reset(r->b->ep));
	kit_connect(r->a, r->b);
}

void stall_send(struct rig *r, u64 cookie)
{
	need_patient_sends(r->kit);
	KIT_OK(r->test, kit_send(r->a, r->src, RIG_BYTES, cookie, 0));
}

struct dat_connection_event_data connection_data(struct kit_end *end, struct dat_event event)
{
	SAME(end->kit->test, event.event_data.connect_event_data.ep_handle, end->ep);
	return event.event_data.connect_event_data;
}

struct dat_ep_param ep_param(struct kunit *test, struct dat_ep *ep)
{
	struct dat_ep_param param;

	KIT_OK(test, dat_ep_query(ep, DAT_EP_FIELD_ALL, &param));
	return param;
}

struct dat_cr_param cr_param(struct kunit *test, struct dat_cr *cr)
{
	struct dat_cr_param param;

	KIT_OK(test, dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
	return param;
}

bool recv_idle(struct kit_end *end)
{
	bool idle;

	KIT_OK(end->kit->test, dat_ep_get_status(end->ep, NULL, &idle, NULL));
	return idle;
}

bool request_idle(struct kit_end *end)
{
	bool idle;

	KIT_OK(end->kit->test, dat_ep_get_status(end->ep, NULL, NULL, &idle));
	return idle;
}

bool is_live(void *handle)
{
	enum dat_handle_type type;

	return dat_get_handle_type(handle, &type) == DAT_SUCCESS;
}

/*
 * Below the range from which the kernel picks ports, and never the same twice,
 * since TCP keeps the port of a closed connection for a while.
 */
u64 free_qual(struct kit *kit)
{
	static unsigned int used;

	used = used ?: ktime_get_seconds() * 20;
	return 20000 + used++ % 10000;
}

u32 dial_with(struct kit_end *end, u64 qual, u32 timeout, int size, const void *data)
{
	return dat_ep_connect(end->ep, (struct sockaddr *)&end->kit->address, qual, timeout,
			      size, data, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

struct kit_listener *reserve(struct kit *kit, struct dat_ep *ep, struct dat_rsp **rsp)
{
	struct kit_listener *listener = kit_alloc(kit, sizeof(*listener));
	struct dat_rsp *unwanted;

	listener->kit = kit;
	listener->evd = kit_evd(kit, DAT_EVD_CR_FLAG);
	listener->qual = free_qual(kit);
	KIT_OK(kit->test,
	       dat_rsp_create(kit->ia, listener->qual, ep, listener->evd, rsp ?: &unwanted));
	return listener;
}

struct dat_cr *request_from(struct kit_end *active, struct kit_listener *listener)
{
	KIT_OK(active->kit->test, kit_dial(active, listener->qual));
	return kit_request(listener);
}

void accept_as(struct dat_cr *cr, struct dat_ep *ep, struct kit_end *active,
	       struct kit_end *passive)
{
	struct kunit *test = active->kit->test;

	KIT_OK(test, dat_cr_accept(cr, ep, 0, NULL));
	CONN_EVENT(test, active, ESTABLISHED);
	CONN_EVENT(test, passive, ESTABLISHED);
}

void accept_from(struct kit_end *active, struct kit_listener *listener, struct kit_end *passive)
{
	accept_as(request_from(active, listener), passive->ep, active, passive);
}

struct kit_end *adopt(struct kit *kit, struct dat_ep *ep)
{
	struct kit_end *end = kit_alloc(kit, sizeof(*end));
	struct dat_ep_param param = { .pz_handle = kit->pz };

	end->kit = kit;
	end->ep = ep;
	end->recv = kit_evd(kit, DAT_EVD_DTO_FLAG);
	end->request = kit_evd(kit, DAT_EVD_DTO_FLAG);
	end->conn = kit_evd(kit, DAT_EVD_CONNECTION_FLAG);
	param.recv_evd_handle = end->recv;
	param.request_evd_handle = end->request;
	param.connect_evd_handle = end->conn;
	KIT_OK(kit->test, dat_ep_modify(ep, DAT_EP_FIELD_PZ_HANDLE |
					DAT_EP_FIELD_RECV_EVD_HANDLE |
					DAT_EP_FIELD_REQUEST_EVD_HANDLE |
					DAT_EP_FIELD_CONNECT_EVD_HANDLE, &param));
	return end;
}

struct dat_rmr *new_rmr(struct kit *kit)
{
	struct dat_rmr *rmr;

	need_rmrs(kit);
	KIT_OK(kit->test, dat_rmr_create(kit->pz, &rmr));
	return rmr;
}

struct dat_srq *new_srq(struct kit *kit, int depth)
{
	struct dat_srq_attr attr = { .max_recv_dtos = depth, .max_recv_iov = 2 };
	struct dat_srq *srq;

	if (!kit->provider.srq_supported) {
		KIT_FAILS(kit->test, dat_srq_create(kit->ia, kit->pz, &attr, &srq),
			  DAT_MODEL_NOT_SUPPORTED);
		kunit_skip(kit->test, "the adapter has no shared receive queues");
	}
	KIT_OK(kit->test, dat_srq_create(kit->ia, kit->pz, &attr, &srq));
	return srq;
}

struct kit_end *srq_end(struct kit *kit, struct dat_srq *srq)
{
	struct dat_ep_attr attr = kit_ep_attr(kit);
	struct kit_end *end = kit_end(kit, &attr);

	KIT_OK(kit->test, dat_ep_free(end->ep));
	KIT_OK(kit->test, dat_ep_create_with_srq(kit->ia, kit->pz, end->recv, end->request,
						 end->conn, srq, &attr, &end->ep));
	return end;
}

struct dat_rmr_bind_completion_event_data bind_event(struct kit_end *end, u64 cookie, int status)
{
	struct kunit *test = end->kit->test;
	struct dat_rmr_bind_completion_event_data bind;

	bind = KIT_EVENT(test, end->request, DAT_RMR_BIND_COMPLETION_EVENT)
		.event_data.rmr_completion_event_data;
	KIT_EQ(test, bind.user_cookie.as_64, cookie);
	KIT_EQ(test, bind.status, status);
	return bind;
}

struct dat_asynch_error_event_data async_event(struct kit *kit, enum dat_event_number number)
{
	return KIT_EVENT(kit->test, kit->async, number).event_data.asynch_error_event_data;
}

u32 post_se(struct dat_evd *evd, unsigned long value)
{
	struct dat_event event = {
		.event_number = DAT_SOFTWARE_EVENT,
		.event_data.software_event_data.pointer = (void *)value,
	};

	return dat_evd_post_se(evd, &event);
}

static void given_address(struct kit *kit, const char *parameter, const char *text,
			  struct sockaddr_storage *address)
{
	if (!text)
		kunit_skip(kit->test, "the parameter %s names no address", parameter);
	KIT_EQ(kit->test, inet_pton_with_scope(&init_net, AF_UNSPEC, text, NULL, address), 0);
}

void silent_address(struct kit *kit, struct sockaddr_storage *address)
{
	given_address(kit, "silent", kit_options.silent, address);
}

void unrouted_address(struct kit *kit, struct sockaddr_storage *address)
{
	given_address(kit, "unrouted", kit_options.unrouted, address);
}

void need_time(struct kit *kit)
{
	if (!kit_options.slow)
		kunit_skip(kit->test, "it takes many seconds, and the parameter slow is not set");
}

void need_patient_sends(struct kit *kit)
{
	if (kit->iwarp)
		kunit_skip(kit->test, "on iWARP a send does not wait for a receive");
}

void need_rmrs(struct kit *kit)
{
	struct dat_rmr *rmr;

	if (kit->attr.max_rmrs)
		return;
	UNSUPPORTED(kit->test, dat_rmr_create(kit->pz, &rmr));
	kunit_skip(kit->test, "the adapter has no RMRs");
}

void need_two_segments(struct kit *kit)
{
	struct dat_ep_attr attr = kit_ep_attr(kit);
	struct dat_ep *ep;

	if (kit->attr.max_iov_segments_per_dto > 1)
		return;
	attr.max_request_iov = 2;
	BAD_ARG(kit->test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, NULL, &attr, &ep), 6);
	kunit_skip(kit->test, "the adapter takes one segment in a post");
}

void need_extension(struct kit *kit, u32 extension)
{
	if (!(kit->attr.extensions & extension))
		kunit_skip(kit->test, "the adapter lacks extension %#x", extension);
}

/* Ports are left out. */
bool same_address(const void *a, const void *b)
{
	const struct sockaddr_in6 *a6 = a, *b6 = b;
	const struct sockaddr_in *a4 = a, *b4 = b;

	if (!a || !b || a4->sin_family != b4->sin_family)
		return false;
	if (a4->sin_family == AF_INET)
		return a4->sin_addr.s_addr == b4->sin_addr.s_addr;
	return ipv6_addr_equal(&a6->sin6_addr, &b6->sin6_addr);
}

struct softirq_call {
	struct tasklet_struct tasklet;
	void (*function)(void *data);
	void *data;
};

static void make_softirq_call(struct tasklet_struct *tasklet)
{
	struct softirq_call *call = from_tasklet(call, tasklet, tasklet);

	call->function(call->data);
}

void run_in_softirq(void (*function)(void *data), void *data)
{
	struct softirq_call call = { .function = function, .data = data };

	tasklet_setup(&call.tasklet, make_softirq_call);
	tasklet_schedule(&call.tasklet);
	tasklet_kill(&call.tasklet);	/* lets it run first */
}

static void record_upcall(void *instance_data, const struct dat_event *event, bool more)
{
	struct recorder *recorder = instance_data;
	int index = recorded(recorder);

	if (atomic_inc_return(&recorder->running) > 1)
		recorder->overlapped = true;
	if (index < RECORDER_EVENTS) {
		recorder->events[index] = *event;
		recorder->more[index] = more;
	}
	recorder->softirq = in_serving_softirq();
	recorder->cpu = raw_smp_processor_id();
	if (recorder->hook)
		recorder->hook(recorder, event);
	atomic_dec(&recorder->running);
	atomic_inc_return_release(&recorder->count);
}

struct recorder *new_recorder(struct kit *kit)
{
	struct recorder *recorder = kit_alloc(kit, sizeof(*recorder));

	recorder->upcall.instance_data = recorder;
	recorder->upcall.upcall_func = record_upcall;
	init_completion(&recorder->gate);
	return recorder;
}

struct recorder *record(struct kit *kit, struct dat_evd *evd)
{
	struct recorder *recorder = new_recorder(kit);

	KIT_OK(kit->test,
	       dat_evd_modify_upcall(evd, DAT_UPCALL_SINGLE_INSTANCE, &recorder->upcall));
	return recorder;
}
