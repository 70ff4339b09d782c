// SPDX-License-Identifier: GPL-2.0-only
/* The benchmark on the public DAT API, with the extensions for speed. */
#include <linux/slab.h>
#include <dat/ext.h>

#include "bench.h"

#define TWIN_TIMEOUT_US	(BENCH_TIMEOUT_MS * USEC_PER_MSEC)

struct twin_end {
	struct bench_end *end;
	struct dat_evd *evd;
	struct dat_ep **eps;
	u32 num_eps;
	struct dat_ib_ah *ah;	/* of the other end's datagram EP */
	struct dat_lmr_triplet source, receive, exposed, sink, fence_sink;
	struct dat_lmr_triplet parts[BENCH_DEFAULT_SEGMENTS];	/* of the source */
	struct dat_rmr_triplet remote, fence_remote;
	u32 *regions;		/* contexts that take turns as the source, or NULL */
	u32 region;
	int num_events;
	struct dat_event events[BENCH_POLL_BATCH];
};

struct twin_rig {
	struct bench_rig *rig;
	struct dat_route route;
	struct dat_ia_attr limits;
	struct dat_ep_attr ep_attr;
	struct dat_ia *ia;
	struct dat_pz *pz;
	struct dat_evd *control;
	u64 port;
	struct twin_end client, server;
	struct dat_rmr *window;
	struct scatterlist window_sgs[2];	/* a bound list is the adapter's */
	u32 binds;
};

#define no_cookie ((union dat_context){})

static noinline int twin_fail(struct bench_rig *rig, u32 ret)
{
	return bench_fail(rig, dat_return_name(ret), dat_errno(ret));
}

static int twin_check(struct bench_rig *rig, u32 ret)
{
	return likely(!ret) ? 0 : twin_fail(rig, ret);
}

static __always_inline void twin_completed(void *context, const struct dat_event *event, bool more)
{
	const struct dat_dto_completion_event_data *dto =
		&event->event_data.dto_completion_event_data;
	struct bench_end *end = context;

	/* A bind's event has its status in the same place. */
	static_assert(offsetof(struct dat_dto_completion_event_data, status) ==
		      offsetof(struct dat_rmr_bind_completion_event_data, status));
	if (unlikely(dto->status != DAT_DTO_SUCCESS))
		bench_fail(end->rig, dat_dto_status_name(dto->status), -EIO);
	else if (dto->user_cookie.as_64)
		bench_received(end);
	else
		bench_sent(end);
}

static void twin_poll(struct bench_end *end)
{
	struct twin_end *side = end->twin_data;
	struct dat_event *event = side->events;
	int count;

	if (dat_evd_dequeue_many(side->evd, event, BENCH_POLL_BATCH, &side->num_events))
		return;
	for (count = side->num_events; count; count--)
		twin_completed(end, event++, false);
}

static noinline u32 twin_bind(struct twin_rig *twin, struct dat_ep *ep)
{
	struct scatterlist *sg = &twin->window_sgs[twin->binds++ % 2];
	struct dat_rmr_triplet remote;

	sg_init_one(sg, twin->rig->client.out, twin->rig->job.size);
	return dat_rmr_bind_sg(twin->window, sg, 1,
			       DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG, ep,
			       no_cookie, DAT_COMPLETION_DEFAULT_FLAG, &remote);
}

static __always_inline u32 twin_post_one(struct twin_end *side, struct dat_ep *ep,
					 enum bench_op op, u32 flags)
{
	if (op == BENCH_WRITE)
		return dat_ep_post_rdma_write(ep, 1, &side->source, no_cookie, &side->remote,
					      flags);
	if (op == BENCH_SEND)
		return dat_ep_post_send(ep, 1, &side->source, no_cookie, flags);
	if (op == BENCH_READ)
		return dat_ep_post_rdma_read(ep, 1, &side->sink, no_cookie, &side->remote, flags);
	if (op == BENCH_FENCE)
		return dat_ep_post_rdma_read(ep, 1, &side->fence_sink, no_cookie,
					     &side->fence_remote, flags);
	return twin_bind(side->end->rig->twin_data, ep);
}

static u32 twin_flags(bool signal)
{
	return signal ? DAT_COMPLETION_DEFAULT_FLAG : DAT_COMPLETION_SUPPRESS_FLAG;
}

static noinline int twin_post_chain(struct bench_end *end, u32 connection, enum bench_op op,
				    u32 chain, bool signal)
{
	struct twin_end *side = end->twin_data;
	struct dat_ep *ep = side->eps[connection];
	u32 ret = DAT_SUCCESS;

	if (unlikely(side->regions)) {
		side->source.lmr_context = side->regions[side->region];
		/* A large prime step, so that a short run visits the whole table. */
		side->region = (side->region + 7919) % end->rig->job.regions;
	}
	while (--chain && !ret)
		ret = twin_post_one(side, ep, op,
				    DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_MORE_FLAG);
	return twin_check(end->rig, ret ?: twin_post_one(side, ep, op, twin_flags(signal)));
}

static int twin_post(struct bench_end *end, u32 connection, enum bench_op op, u32 chain,
		     bool signal)
{
	struct twin_end *side = end->twin_data;
	u32 ret;

	if (chain > 1 || side->regions)
		return twin_post_chain(end, connection, op, chain, signal);
	ret = twin_post_one(side, side->eps[connection], op, twin_flags(signal));
	return twin_check(end->rig, ret);
}

/* A write that the job makes harder: in parts, behind a fence, or from two LMRs in turn. */
static int twin_post_long(struct bench_end *end, u32 connection, enum bench_op op, u32 chain,
			  bool signal)
{
	const struct bench_job *job = &end->rig->job;
	struct twin_end *side = end->twin_data;

	if (op != BENCH_WRITE || chain > 1)
		return twin_post(end, connection, op, chain, signal);
	if (side->regions)
		side->parts[0].lmr_context = side->regions[side->region ^= 1];
	return twin_check(end->rig,
			  dat_ep_post_rdma_write(side->eps[connection], job->segments, side->parts,
						 no_cookie, &side->remote,
						 job->fence ? DAT_COMPLETION_BARRIER_FENCE_FLAG :
							      0));
}

static int twin_post_recv(struct bench_end *end)
{
	struct twin_end *side = end->twin_data;
	union dat_context cookie = { .as_64 = true };
	u32 ret = dat_ep_post_recv(side->eps[0], 1, &side->receive, cookie, 0);

	return twin_check(end->rig, ret);
}

static u32 twin_register(struct twin_rig *twin, void *buffer, enum dat_mem_priv_flags access,
			 struct dat_lmr **lmr, struct dat_lmr_triplet *local, u32 *rmr_context)
{
	union dat_region_description region = { .for_va = buffer };

	return dat_lmr_kcreate(twin->ia, DAT_MEM_TYPE_VIRTUAL, region, twin->rig->job.size,
			       twin->pz, access, DAT_MEM_ZERO_BASED_FLAG, lmr, &local->lmr_context,
			       rmr_context, &local->segment_length, &local->virtual_address);
}

static int twin_register_once(struct bench_rig *rig)
{
	struct dat_lmr_triplet local;
	struct dat_lmr *lmr;

	return twin_check(rig, twin_register(rig->twin_data, rig->client.out,
					     DAT_MEM_PRIV_ALL_FLAG, &lmr, &local, NULL) ?:
			       dat_lmr_free(lmr));
}

static u32 twin_register_source(struct twin_rig *twin, struct twin_end *side)
{
	struct dat_lmr *lmr;

	return twin_register(twin, side->end->out, DAT_MEM_PRIV_LOCAL_READ_FLAG, &lmr,
			     &side->source, NULL);
}

/* Like the baseline, we use a key of our own only for the sink of an iWARP read. */
static u32 twin_prepare_end(struct twin_rig *twin, struct twin_end *side, struct twin_end *peer)
{
	struct dat_lmr *lmr;
	u32 ret;

	ret = twin_register_source(twin, side) ?:
	      twin_register(twin, side->end->in, DAT_MEM_PRIV_LOCAL_WRITE_FLAG, &lmr,
			    &side->receive, NULL) ?:
	      twin_register(twin, side->end->in, DAT_MEM_PRIV_ALL_FLAG, &lmr, &side->exposed,
			    &peer->remote.rmr_context);
	peer->remote.target_address = side->exposed.virtual_address;
	peer->remote.segment_length = side->exposed.segment_length;
	peer->fence_remote = peer->remote;
	peer->fence_remote.segment_length = 1;
	side->sink = twin->route.transport == DAT_TRANSPORT_IWARP ? side->exposed : side->receive;
	side->fence_sink = side->sink;
	side->fence_sink.segment_length = 1;
	for (u32 i = 0; i < twin->rig->job.segments; i++) {
		side->parts[i] = side->source;
		side->parts[i].segment_length = twin->rig->job.size / twin->rig->job.segments;
		side->parts[i].virtual_address += i * side->parts[i].segment_length;
	}
	return ret;
}

static int twin_add_regions(struct twin_rig *twin, struct twin_end *side, u32 count)
{
	u32 ret = DAT_SUCCESS;
	u32 i;

	side->regions = kvcalloc(count, sizeof(*side->regions), GFP_KERNEL);
	if (!side->regions)
		return -ENOMEM;
	for (i = 0; i < count && !ret; i++) {
		ret = twin_register_source(twin, side);
		side->regions[i] = side->source.lmr_context;
		cond_resched();
	}
	return twin_check(twin->rig, ret);
}

static int twin_prepare(struct bench_rig *rig)
{
	struct twin_rig *twin = rig->twin_data;
	u32 ret;

	ret = twin_prepare_end(twin, &twin->client, &twin->server) ?:
	      twin_prepare_end(twin, &twin->server, &twin->client);
	if (!ret && rig->job.op == BENCH_BIND)
		ret = dat_rmr_create_sized(twin->pz, bench_pages(rig), &twin->window);
	if (ret || rig->job.regions == 1)
		return twin_check(rig, ret);
	return twin_add_regions(twin, &twin->client, rig->job.regions);
}

static u32 twin_create_ep(struct twin_rig *twin, struct twin_end *side)
{
	return dat_ep_create(twin->ia, twin->pz, side->evd, side->evd, twin->control,
			     &twin->ep_attr, &side->eps[side->num_eps++]);
}

/* Takes only as many requests as twin_connect() has started. */
static u32 twin_accept(struct twin_rig *twin, struct dat_cr *cr)
{
	u32 index = twin->server.num_eps;

	if (index == READ_ONCE(twin->client.num_eps))
		return dat_cr_reject(cr);
	return twin_create_ep(twin, &twin->server) ?:
	       dat_cr_accept(cr, twin->server.eps[index], 0, NULL);
}

static void twin_control_event(void *context, const struct dat_event *event, bool more)
{
	struct twin_rig *twin = context;

	if (event->event_number == DAT_CONNECTION_REQUEST_EVENT)
		twin_check(twin->rig,
			   twin_accept(twin, event->event_data.cr_arrival_event_data.cr_handle));
	else if (event->event_number == DAT_CONNECTION_EVENT_ESTABLISHED)
		bench_step(twin->rig);
	else
		bench_fail(twin->rig, dat_event_name(event->event_number), -ECONNABORTED);
}

static int twin_connect(struct bench_rig *rig)
{
	const struct sockaddr *address = (struct sockaddr *)&rig->job.address;
	struct twin_rig *twin = rig->twin_data;

	return twin_check(rig, twin_create_ep(twin, &twin->client) ?:
			       dat_ep_connect_from(twin->client.eps[rig->connections], address,
						   twin->port, TWIN_TIMEOUT_US, 0, NULL,
						   DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG,
						   address));
}

static u32 twin_aim(struct twin_end *side, struct twin_end *peer)
{
	struct dat_ib_address address;

	return dat_ib_ud_ep_address(peer->eps[0], &address) ?:
	       dat_ib_ud_ah_create(side->eps[0], &address, &side->ah);
}

static int twin_connect_ud(struct bench_rig *rig)
{
	struct twin_rig *twin = rig->twin_data;
	int err;

	twin->ep_attr.service_type = DAT_IB_SERVICE_TYPE_UD;
	err = twin_check(rig, twin_create_ep(twin, &twin->client) ?:
			      twin_create_ep(twin, &twin->server) ?:
			      twin_aim(&twin->client, &twin->server) ?:
			      twin_aim(&twin->server, &twin->client));
	if (!err) {
		bench_step(rig);
		bench_step(rig);
	}
	return err;
}

static int twin_post_ud(struct bench_end *end, u32 connection, enum bench_op op, u32 chain,
			bool signal)
{
	struct twin_end *side = end->twin_data;

	return twin_check(end->rig, dat_ib_post_send_ud(side->eps[0], 1, &side->source, side->ah,
							no_cookie, twin_flags(signal)));
}

static int twin_open_end(struct twin_rig *twin, struct twin_end *side, struct bench_end *end)
{
	enum bench_mode mode = twin->rig->job.mode;
	struct dat_evd_attr attr = {
		.min_qlen = 1,
		.flags = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
		.policy = mode == BENCH_POLL ? DAT_UPCALL_DISABLE : DAT_UPCALL_SINGLE_INSTANCE,
		.upcall = { .instance_data = end, .upcall_func = twin_completed },
		.options = mode == BENCH_SOFTIRQ ? DAT_EVD_OPT_SOFTIRQ : 0,
	};

	side->end = end;
	end->twin_data = side;
	side->eps = kvcalloc(twin->rig->max_connections, sizeof(*side->eps), GFP_KERNEL);
	if (!side->eps)
		return -ENOMEM;
	return twin_check(twin->rig, dat_evd_kcreate_attr(twin->ia, &attr, &side->evd));
}

static void twin_routed(void *context, u32 result, const struct dat_route *route)
{
	struct twin_rig *twin = context;

	if (twin_check(twin->rig, result))
		return;
	twin->route = *route;
	bench_step(twin->rig);
}

static int twin_find_ia(struct twin_rig *twin)
{
	struct dat_route_request *request;
	struct bench_rig *rig = twin->rig;
	int err;

	bench_expect(rig, 1);
	err = twin_check(rig, dat_route_resolve((struct sockaddr *)&rig->job.address,
						TWIN_TIMEOUT_US, twin_routed, twin, &request));
	if (err)
		return err;
	err = bench_wait(rig, false);
	dat_route_cancel(request);
	return err;
}

static void twin_choose_limits(struct twin_rig *twin)
{
	int reads = min3(twin->rig->reads, twin->limits.max_rdma_read_per_ep_in,
			 twin->limits.max_rdma_read_per_ep_out);
	int segments = min_t(int, twin->rig->segments, twin->limits.max_iov_segments_per_dto);

	twin->ep_attr = (struct dat_ep_attr){
		.max_recv_dtos = twin->rig->recv_queue,
		.max_request_dtos = twin->rig->send_queue,
		.max_recv_iov = segments,
		.max_request_iov = segments,
		.max_rdma_read_in = reads,
		.max_rdma_read_out = reads,
	};
}

static int twin_open(struct bench_rig *rig)
{
	struct twin_rig *twin = kvzalloc(sizeof(*twin), GFP_KERNEL);
	struct dat_upcall_object upcall = { twin, twin_control_event };
	struct dat_evd *async_evd = NULL;
	struct dat_psp *psp;
	u32 ret;
	int err;

	if (!twin)
		return -ENOMEM;
	rig->twin_data = twin;
	twin->rig = rig;
	err = twin_find_ia(twin);
	if (err)
		return err;

	ret = dat_ia_open(twin->route.ia_name, 4, &async_evd, &twin->ia) ?:
	      dat_ia_query(twin->ia, NULL, DAT_IA_FIELD_ALL, &twin->limits, 0, NULL) ?:
	      dat_ia_set_cm(twin->ia, rig->job.cm) ?: dat_pz_create(twin->ia, &twin->pz) ?:
	      dat_evd_kcreate(twin->ia, rig->job.burst ? rig->job.count : 16,
			      DAT_UPCALL_SINGLE_INSTANCE, &upcall,
			      DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, &twin->control);
	twin_choose_limits(twin);
	return twin_check(rig, ret) ?: twin_open_end(twin, &twin->client, &rig->client) ?:
	       twin_open_end(twin, &twin->server, &rig->server) ?:
	       twin_check(rig, dat_psp_create_any(twin->ia, &twin->port, twin->control,
						  DAT_PSP_CONSUMER_FLAG, &psp));
}

static void twin_close(struct bench_rig *rig)
{
	struct twin_rig *twin = rig->twin_data;

	if (!twin)
		return;
	if (twin->ia) {
		if (rig->job.op == BENCH_WRITE)
			dat_lmr_sync_rdma_write(twin->ia, &twin->server.exposed, 1);
		dat_ia_close(twin->ia, DAT_CLOSE_ABRUPT_FLAG);
	}
	kvfree(twin->client.regions);
	kvfree(twin->client.eps);
	kvfree(twin->server.eps);
	kvfree(twin);
}

static struct bench_twin dat_twins[] = { {
	.name = "dat",
	.bursts = true,
	.open = twin_open,
	.connect = twin_connect,
	.prepare = twin_prepare,
	.post = twin_post,
	.post_recv = twin_post_recv,
	.poll = twin_poll,
	.register_once = twin_register_once,
	.close = twin_close,
}, {
	.name = "dat_long",
	.open = twin_open,
	.connect = twin_connect,
	.prepare = twin_prepare,
	.post = twin_post_long,
	.post_recv = twin_post_recv,
	.poll = twin_poll,
	.register_once = twin_register_once,
	.close = twin_close,
}, {
	.name = "dat_ud",
	.open = twin_open,
	.connect = twin_connect_ud,
	.prepare = twin_prepare,
	.post = twin_post_ud,
	.post_recv = twin_post_recv,
	.poll = twin_poll,
	.close = twin_close,
} };
module_bench_twins(dat_twins);

MODULE_DESCRIPTION("The kDAPL benchmark in DAT calls");
MODULE_LICENSE("GPL");
