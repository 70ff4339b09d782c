// SPDX-License-Identifier: GPL-2.0-only
/*
 * The baseline: the benchmark in raw verbs and rdma_cm, as fast as we know how.
 *
 * Work requests are built once. Local buffers use local_dma_lkey, and only the long twin
 * syncs them. Chains go to the adapter in one call, small payloads go inline, and
 * connections are made entirely in the rdma_cm handler. Nothing is checked.
 */
#include <linux/slab.h>
#include <rdma/ib_sa.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_cm_ib.h>

#include "bench.h"

#define VERBS_INLINE	64
#define VERBS_IDLE_CQ	1024

struct verbs_end {
	struct bench_end *end;
	struct ib_cq *cq;
	struct rdma_cm_id **ids;
	struct ib_cq **idle_cqs;	/* by the first connection of each */
	struct ib_cq *newest_cq;
	struct scatterlist in, out;
	struct ib_mr *mr;	/* of in */
	struct ib_cqe sent, received, unwanted;
	struct ib_sge sges[BENCH_FENCE + 1], recv_sge, parts[BENCH_DEFAULT_SEGMENTS];
	/* By operation, and by whether the last request is to call bench_sent(). */
	struct ib_rdma_wr chains[BENCH_FENCE + 1][2][BENCH_MAX_CHAIN];
	struct ib_recv_wr recv_wr;
	struct ib_ud_wr datagram;
	struct ib_wc wcs[BENCH_POLL_BATCH];
};

struct verbs_rig {
	struct bench_rig *rig;
	struct rdma_cm_id *listener;
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_ah *ah;	/* for datagrams, which both ends send to this host */
	struct verbs_end client, server;
	struct ib_cqe registered;
	struct ib_mr *windows[2];	/* for binds, in turn */
	struct scatterlist window_sgs[2];
	u32 binds;
};

static bool verbs_succeeded(struct verbs_end *side, const struct ib_wc *wc)
{
	if (likely(wc->status == IB_WC_SUCCESS))
		return true;
	bench_fail(side->end->rig, ib_wc_status_msg(wc->status), -EIO);
	return false;
}

static void verbs_sent(struct ib_cq *cq, struct ib_wc *wc)
{
	struct verbs_end *side = cq->cq_context;

	if (verbs_succeeded(side, wc))
		bench_sent(side->end);
}

static void verbs_unwanted(struct ib_cq *cq, struct ib_wc *wc)
{
	verbs_succeeded(cq->cq_context, wc);
}

static void verbs_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct verbs_end *side = cq->cq_context;

	if (verbs_succeeded(side, wc))
		bench_received(side->end);
}

static void verbs_registered(struct ib_cq *cq, struct ib_wc *wc)
{
	struct verbs_end *side = cq->cq_context;

	if (verbs_succeeded(side, wc))
		bench_step(side->end->rig);
}

static void verbs_poll(struct bench_end *end)
{
	struct verbs_end *side = end->twin_data;
	int count = ib_poll_cq(side->cq, BENCH_POLL_BATCH, side->wcs);
	struct ib_wc *wc;

	for (wc = side->wcs; count > 0; count--, wc++) {
		if (wc->wr_cqe == &side->sent)
			verbs_sent(side->cq, wc);
		else if (wc->wr_cqe == &side->received)
			verbs_received(side->cq, wc);
		else if (wc->wr_cqe == &side->unwanted)
			verbs_unwanted(side->cq, wc);
		else
			verbs_registered(side->cq, wc);
	}
}

static int verbs_map(struct verbs_rig *verbs, struct scatterlist *sg, void *buffer)
{
	sg_init_one(sg, buffer, verbs->rig->job.size);
	if (ib_dma_map_sg(verbs->device, sg, 1, DMA_BIDIRECTIONAL))
		return 0;
	sg->length = 0;
	return -EIO;
}

static void verbs_unmap(struct verbs_rig *verbs, struct scatterlist *sg)
{
	if (sg->length)
		ib_dma_unmap_sg(verbs->device, sg, 1, DMA_BIDIRECTIONAL);
	sg->length = 0;
}

/* Points @mr at @sg under a fresh key, and makes the request that says so. */
static int verbs_build_reg(struct ib_mr *mr, struct scatterlist *sg, struct ib_cqe *cqe,
			   struct ib_reg_wr *reg)
{
	if (ib_map_mr_sg(mr, sg, 1, NULL, PAGE_SIZE) != 1 || mr->length != sg->length)
		return -EINVAL;
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	*reg = (struct ib_reg_wr){
		.wr = { .wr_cqe = cqe, .opcode = IB_WR_REG_MR, .send_flags = IB_SEND_SIGNALED },
		.mr = mr,
		.key = mr->rkey,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE,
	};
	return 0;
}

/* Two MRs take turns, because one that is still valid must not be remapped. */
static noinline int verbs_bind(struct verbs_rig *verbs, struct ib_qp *qp)
{
	u32 turn = verbs->binds % 2;
	struct scatterlist *sg = &verbs->window_sgs[turn];
	struct ib_reg_wr reg;
	struct ib_send_wr invalidate = {
		.next = &reg.wr,
		.wr_cqe = &verbs->client.sent,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = verbs->windows[!turn]->rkey,
	};

	verbs_unmap(verbs, sg);
	return verbs_map(verbs, sg, verbs->rig->client.out) ?:
	       verbs_build_reg(verbs->windows[turn], sg, &verbs->client.sent, &reg) ?:
	       ib_post_send(qp, verbs->binds++ ? &invalidate : &reg.wr, NULL);
}

static int verbs_post(struct bench_end *end, u32 connection, enum bench_op op, u32 chain,
		      bool signal)
{
	struct verbs_end *side = end->twin_data;
	struct ib_qp *qp = side->ids[connection]->qp;

	if (unlikely(op == BENCH_BIND))
		return verbs_bind(end->rig->twin_data, qp);
	return ib_post_send(qp, &side->chains[op][signal][BENCH_MAX_CHAIN - chain].wr, NULL);
}

static int verbs_post_long(struct bench_end *end, u32 connection, enum bench_op op, u32 chain,
			   bool signal)
{
	struct verbs_end *side = end->twin_data;

	if (end->rig->job.sync)
		ib_dma_sync_single_for_device(side->cq->device, sg_dma_address(&side->out),
					      side->out.length, DMA_BIDIRECTIONAL);
	return verbs_post(end, connection, op, chain, signal);
}

static int verbs_post_recv(struct bench_end *end)
{
	struct verbs_end *side = end->twin_data;

	return ib_post_recv(side->ids[0]->qp, &side->recv_wr, NULL);
}

static int verbs_alloc_mr(struct verbs_rig *verbs, struct ib_mr **result)
{
	struct ib_mr *mr = ib_alloc_mr(verbs->pd, IB_MR_TYPE_MEM_REG, bench_pages(verbs->rig));

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	*result = mr;
	return 0;
}

static void verbs_free_mr(struct ib_mr *mr)
{
	if (mr)
		ib_dereg_mr(mr);
}

/* The caller frees the MR, even on failure. */
static int verbs_register(struct verbs_rig *verbs, struct scatterlist *sg, struct ib_mr **mr)
{
	struct ib_reg_wr reg;

	bench_expect(verbs->rig, 1);
	return verbs_alloc_mr(verbs, mr) ?: verbs_build_reg(*mr, sg, &verbs->registered, &reg) ?:
	       ib_post_send(verbs->client.ids[0]->qp, &reg.wr, NULL) ?:
	       bench_wait(verbs->rig, verbs->rig->job.mode == BENCH_POLL);
}

static int verbs_register_once(struct bench_rig *rig)
{
	struct verbs_rig *verbs = rig->twin_data;
	struct scatterlist *sg = &verbs->window_sgs[0];
	int err;

	err = verbs_map(verbs, sg, rig->client.out) ?:
	      verbs_register(verbs, sg, &verbs->windows[0]);
	if (err)
		return err;
	ib_dereg_mr(verbs->windows[0]);
	verbs->windows[0] = NULL;
	verbs_unmap(verbs, sg);
	return 0;
}

static void verbs_build_chain(struct verbs_end *side, enum bench_op op, enum ib_wr_opcode opcode,
			      unsigned int flags, struct ib_sge sge, const struct ib_mr *remote)
{
	const struct bench_job *job = &side->end->rig->job;
	bool in_parts = op == BENCH_WRITE && job->segments > 1;

	side->sges[op] = sge;
	for (u32 i = 0; in_parts && i < job->segments; i++)
		side->parts[i] = (struct ib_sge){ sge.addr + i * (sge.length / job->segments),
						  sge.length / job->segments, sge.lkey };
	for (int signal = 0; signal < 2; signal++) {
		struct ib_rdma_wr *chain = side->chains[op][signal];

		for (int i = 0; i < BENCH_MAX_CHAIN; i++) {
			bool last = i + 1 == BENCH_MAX_CHAIN;

			chain[i] = (struct ib_rdma_wr){
				.wr.next = last ? NULL : &chain[i + 1].wr,
				.wr.wr_cqe = last && signal ? &side->sent : &side->unwanted,
				.wr.sg_list = in_parts ? side->parts : &side->sges[op],
				.wr.num_sge = in_parts ? job->segments : 1,
				.wr.opcode = opcode,
				.wr.send_flags = flags | (last && signal ? IB_SEND_SIGNALED : 0),
				.remote_addr = remote->iova,
				.rkey = remote->rkey,
			};
		}
	}
}

static void verbs_build_requests(struct verbs_rig *verbs, struct verbs_end *side,
				 const struct ib_mr *remote)
{
	u32 size = verbs->rig->job.size, lkey = verbs->pd->local_dma_lkey;
	struct ib_sge source = { sg_dma_address(&side->out), size, lkey };
	struct ib_sge sink = { sg_dma_address(&side->in), size, lkey };
	unsigned int flags = 0;

	side->recv_sge = sink;
	side->recv_wr.wr_cqe = &side->received;
	side->recv_wr.sg_list = &side->recv_sge;
	side->recv_wr.num_sge = 1;

	if (size <= VERBS_INLINE) {
		source.addr = (uintptr_t)side->end->out;
		flags = IB_SEND_INLINE;
	}
	/* siw copies the pages of a signalled request, which costs less here than lending them. */
	if (size >= PAGE_SIZE && verbs->device->ops.driver_id == RDMA_DRIVER_SIW)
		flags |= IB_SEND_SIGNALED;
	verbs_build_chain(side, BENCH_SEND, IB_WR_SEND, flags, source, remote);
	if (verbs->rig->job.fence)
		flags |= IB_SEND_FENCE;
	verbs_build_chain(side, BENCH_WRITE, IB_WR_RDMA_WRITE, flags, source, remote);

	/* An iWARP peer answers a read by writing to its sink. */
	if (rdma_protocol_iwarp(verbs->device, verbs->listener->port_num))
		sink = (struct ib_sge){ side->mr->iova, size, side->mr->lkey };
	verbs_build_chain(side, BENCH_READ, IB_WR_RDMA_READ, 0, sink, remote);
	sink.length = 1;
	verbs_build_chain(side, BENCH_FENCE, IB_WR_RDMA_READ, 0, sink, remote);
}

static int verbs_prepare(struct bench_rig *rig)
{
	struct verbs_rig *verbs = rig->twin_data;
	struct verbs_end *client = &verbs->client, *server = &verbs->server;
	int err;

	err = verbs_register(verbs, &client->in, &client->mr) ?:
	      verbs_register(verbs, &server->in, &server->mr);
	if (err)
		return err;
	verbs_build_requests(verbs, client, server->mr);
	verbs_build_requests(verbs, server, client->mr);
	if (rig->job.op != BENCH_BIND || rig->job.test == BENCH_REGISTER)
		return 0;
	return verbs_alloc_mr(verbs, &verbs->windows[0]) ?:
	       verbs_alloc_mr(verbs, &verbs->windows[1]);
}

/* Idle connections are weighed with room for all their completions, as a consumer needs. */
static int verbs_grow_cqs(struct verbs_rig *verbs, struct verbs_end *side)
{
	struct bench_rig *rig = verbs->rig;
	int each = rig->send_queue + rig->reads + 1 + rig->recv_queue;
	int size = min_t(int, verbs->device->attrs.max_cqe, VERBS_IDLE_CQ);
	struct ib_cq *cq;

	if (!rig->job.memory || !rig->connections || (rig->connections - 1) % max(size / each, 1))
		return 0;
	cq = ib_create_cq(verbs->device, NULL, NULL, side, &(struct ib_cq_init_attr){ size });
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	side->idle_cqs[rig->connections] = cq;
	side->newest_cq = cq;
	return 0;
}

static int verbs_create_qp(struct verbs_rig *verbs, struct verbs_end *side, struct rdma_cm_id *id)
{
	int segments = verbs->rig->segments;
	struct ib_qp_init_attr attr = {
		.send_cq = side->newest_cq,
		.recv_cq = side->newest_cq,
		.cap.max_send_wr = verbs->rig->send_queue,
		.cap.max_recv_wr = verbs->rig->recv_queue,
		.cap.max_send_sge = min_t(u32, segments, verbs->device->attrs.max_send_sge),
		.cap.max_recv_sge = min_t(u32, segments, verbs->device->attrs.max_recv_sge),
		.cap.max_inline_data = VERBS_INLINE,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = id->qp_type,
	};

	return rdma_create_qp(id, verbs->pd, &attr);
}

static int verbs_start(struct verbs_rig *verbs, struct verbs_end *side, struct rdma_cm_id *id)
{
	const struct ib_device_attr *limits = &verbs->device->attrs;
	int reads = min_t(int, verbs->rig->reads,
			  min(limits->max_qp_rd_atom, limits->max_qp_init_rd_atom));
	struct rdma_conn_param param = {
		.responder_resources = reads,
		.initiator_depth = reads,
		.retry_count = 6,
		.rnr_retry_count = 7,
	};

	return verbs_grow_cqs(verbs, side) ?: verbs_create_qp(verbs, side, id) ?:
	       side == &verbs->client ? rdma_connect_locked(id, &param) : rdma_accept(id, &param);
}

static int verbs_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct verbs_rig *verbs = id->context;
	struct bench_rig *rig = verbs->rig;
	int err = 0;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		err = rdma_resolve_route(id, BENCH_TIMEOUT_MS);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		if (id->qp_type == IB_QPT_UD)
			bench_step(rig);
		else
			err = verbs_start(verbs, &verbs->client, id);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		/* Only the one that verbs_connect() has started. */
		if (rig->connections == rig->max_connections ||
		    !verbs->client.ids[rig->connections] || verbs->server.ids[rig->connections])
			return -ECONNREFUSED;
		verbs->server.ids[rig->connections] = id;
		err = verbs_start(verbs, &verbs->server, id);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		bench_step(rig);
		break;
	default:
		err = -ECONNABORTED;
	}
	if (err)
		bench_fail(rig, rdma_event_msg(event->event), err);
	return 0;
}

static int verbs_create_id(struct verbs_rig *verbs, struct rdma_cm_id **result)
{
	struct rdma_cm_id *id;

	id = rdma_create_id(&init_net, verbs_cm_event, verbs, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	*result = id;
	return 0;
}

static int verbs_connect(struct bench_rig *rig)
{
	struct verbs_rig *verbs = rig->twin_data;
	struct rdma_cm_id **id = &verbs->client.ids[rig->connections];

	return verbs_create_id(verbs, id) ?:
	       rdma_resolve_addr(*id, (struct sockaddr *)&rig->job.address,
				 (struct sockaddr *)&verbs->listener->route.addr.src_addr,
				 BENCH_TIMEOUT_MS);
}

/* Each end gets an id of the datagram service, which only resolves the way to this host. */
static int verbs_connect_ud(struct bench_rig *rig)
{
	struct sockaddr *address = (struct sockaddr *)&rig->job.address;
	struct verbs_rig *verbs = rig->twin_data;
	int err = 0;

	for (struct verbs_end *side = &verbs->client; side <= &verbs->server && !err; side++) {
		struct rdma_cm_id *id = rdma_create_id(&init_net, verbs_cm_event, verbs,
						       RDMA_PS_UDP, IB_QPT_UD);

		if (IS_ERR(id))
			return PTR_ERR(id);
		side->ids[0] = id;
		err = rdma_resolve_addr(id, address, address, BENCH_TIMEOUT_MS);
	}
	return err;
}

/* A receive is one segment, with the GRH in front. The page has room for that. */
static int verbs_build_datagrams(struct verbs_rig *verbs, struct verbs_end *side,
				 struct ib_qp *peer)
{
	u32 size = verbs->rig->job.size, lkey = verbs->pd->local_dma_lkey;

	verbs_unmap(verbs, &side->in);
	sg_init_one(&side->in, side->end->in, size + sizeof(struct ib_grh));
	if (!ib_dma_map_sg(verbs->device, &side->in, 1, DMA_BIDIRECTIONAL)) {
		side->in.length = 0;
		return -EIO;
	}
	side->recv_sge = (struct ib_sge){ sg_dma_address(&side->in), side->in.length, lkey };
	side->recv_wr = (struct ib_recv_wr){
		.wr_cqe = &side->received, .sg_list = &side->recv_sge, .num_sge = 1,
	};
	side->sges[BENCH_SEND] = (struct ib_sge){
		size <= VERBS_INLINE ? (uintptr_t)side->end->out : sg_dma_address(&side->out),
		size, lkey
	};
	side->datagram = (struct ib_ud_wr){
		.wr.wr_cqe = &side->sent,
		.wr.sg_list = &side->sges[BENCH_SEND],
		.wr.num_sge = 1,
		.wr.opcode = IB_WR_SEND,
		.wr.send_flags = size <= VERBS_INLINE ? IB_SEND_INLINE : 0,
		.ah = verbs->ah,
		.remote_qpn = peer->qp_num,
		.remote_qkey = RDMA_UDP_QKEY,
	};
	return 0;
}

static int verbs_prepare_ud(struct bench_rig *rig)
{
	struct verbs_rig *verbs = rig->twin_data;
	struct rdma_cm_id *client = verbs->client.ids[0], *server = verbs->server.ids[0];
	struct rdma_ah_attr attr;
	struct ib_ah *ah;
	int err;

	err = verbs_create_qp(verbs, &verbs->client, client) ?:
	      verbs_create_qp(verbs, &verbs->server, server) ?:
	      ib_init_ah_attr_from_path(verbs->device, client->port_num, client->route.path_rec,
					&attr, client->route.addr.dev_addr.sgid_attr);
	if (err)
		return err;
	ah = rdma_create_ah(verbs->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	rdma_destroy_ah_attr(&attr);
	if (IS_ERR(ah))
		return PTR_ERR(ah);
	verbs->ah = ah;
	return verbs_build_datagrams(verbs, &verbs->client, server->qp) ?:
	       verbs_build_datagrams(verbs, &verbs->server, client->qp);
}

static int verbs_post_ud(struct bench_end *end, u32 connection, enum bench_op op, u32 chain,
			 bool signal)
{
	struct verbs_end *side = end->twin_data;
	struct ib_send_wr *wr = &side->datagram.wr;

	wr->send_flags = (wr->send_flags & IB_SEND_INLINE) | (signal ? IB_SEND_SIGNALED : 0);
	return ib_post_send(side->ids[0]->qp, wr, NULL);
}

static int verbs_open_end(struct verbs_rig *verbs, struct verbs_end *side, struct bench_end *end)
{
	static const enum ib_poll_context contexts[] = {
		[BENCH_POLL] = IB_POLL_DIRECT,
		[BENCH_SOFTIRQ] = IB_POLL_SOFTIRQ,
		[BENCH_PROCESS] = IB_POLL_WORKQUEUE,
	};
	struct bench_rig *rig = verbs->rig;
	struct ib_cq *cq;

	side->end = end;
	end->twin_data = side;
	side->sent.done = verbs_sent;
	side->received.done = verbs_received;
	side->unwanted.done = verbs_unwanted;
	side->ids = kvcalloc(rig->max_connections, sizeof(*side->ids), GFP_KERNEL);
	side->idle_cqs = kvcalloc(rig->max_connections, sizeof(*side->idle_cqs), GFP_KERNEL);
	if (!side->ids || !side->idle_cqs)
		return -ENOMEM;

	/* Only one connection is busy at a time. */
	cq = ib_alloc_cq(verbs->device, side, rig->send_queue + rig->recv_queue + 2, 0,
			 contexts[rig->job.mode]);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	side->cq = cq;
	side->newest_cq = cq;
	return verbs_map(verbs, &side->in, end->in) ?: verbs_map(verbs, &side->out, end->out);
}

static int verbs_open(struct bench_rig *rig)
{
	struct verbs_rig *verbs = kvzalloc(sizeof(*verbs), GFP_KERNEL);
	struct ib_pd *pd;
	int err;

	if (!verbs)
		return -ENOMEM;
	rig->twin_data = verbs;
	verbs->rig = rig;
	verbs->registered.done = verbs_registered;
	err = verbs_create_id(verbs, &verbs->listener) ?:
	      rdma_bind_addr(verbs->listener, (struct sockaddr *)&rig->job.address);
	if (err)
		return err;
	verbs->device = verbs->listener->device;
	if (!verbs->device)
		return -ENODEV;
	pd = ib_alloc_pd(verbs->device, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	verbs->pd = pd;
	return verbs_open_end(verbs, &verbs->client, &rig->client) ?:
	       verbs_open_end(verbs, &verbs->server, &rig->server) ?:
	       rdma_listen(verbs->listener, 16);
}

static void verbs_close_end(struct verbs_rig *verbs, struct verbs_end *side)
{
	struct rdma_cm_id *id;
	u32 i;

	/* A failed run may still be posting from completions. */
	for (i = 0; side->ids && i < verbs->rig->max_connections && side->ids[i]; i++) {
		id = side->ids[i];
		if (id->qp && !rdma_disconnect(id) &&
		    (!i || (verbs->rig->failed && !verbs->rig->job.memory)))
			ib_drain_qp(id->qp);
	}
	for (i = 0; side->ids && i < verbs->rig->max_connections && side->ids[i]; i++) {
		id = side->ids[i];
		if (id->qp)
			rdma_destroy_qp(id);
		rdma_destroy_id(id);
	}
	for (i = 0; side->idle_cqs && i < verbs->rig->max_connections; i++)
		if (side->idle_cqs[i])
			ib_destroy_cq(side->idle_cqs[i]);
	if (side->cq)
		ib_free_cq(side->cq);
}

static void verbs_free_end(struct verbs_rig *verbs, struct verbs_end *side)
{
	verbs_free_mr(side->mr);
	verbs_unmap(verbs, &side->in);
	verbs_unmap(verbs, &side->out);
	if (side->datagram.ah)
		memmove(side->end->in, side->end->in + sizeof(struct ib_grh), verbs->rig->job.size);
	kvfree(side->ids);
	kvfree(side->idle_cqs);
}

static void verbs_close(struct bench_rig *rig)
{
	struct verbs_rig *verbs = rig->twin_data;
	int i;

	if (!verbs)
		return;
	verbs_close_end(verbs, &verbs->client);
	verbs_close_end(verbs, &verbs->server);
	for (i = 0; i < ARRAY_SIZE(verbs->windows); i++) {
		verbs_free_mr(verbs->windows[i]);
		verbs_unmap(verbs, &verbs->window_sgs[i]);
	}
	verbs_free_end(verbs, &verbs->client);
	verbs_free_end(verbs, &verbs->server);
	if (verbs->ah)
		rdma_destroy_ah(verbs->ah, RDMA_DESTROY_AH_SLEEPABLE);
	if (verbs->pd)
		ib_dealloc_pd(verbs->pd);
	/* Last, because it holds the device. */
	if (verbs->listener)
		rdma_destroy_id(verbs->listener);
	kvfree(verbs);
}

static struct bench_twin verbs_twins[] = { {
	.name = "verbs",
	.open = verbs_open,
	.connect = verbs_connect,
	.prepare = verbs_prepare,
	.post = verbs_post,
	.post_recv = verbs_post_recv,
	.poll = verbs_poll,
	.register_once = verbs_register_once,
	.close = verbs_close,
}, {
	.name = "verbs_long",
	.open = verbs_open,
	.connect = verbs_connect,
	.prepare = verbs_prepare,
	.post = verbs_post_long,
	.post_recv = verbs_post_recv,
	.poll = verbs_poll,
	.register_once = verbs_register_once,
	.close = verbs_close,
}, {
	.name = "verbs_ud",
	.open = verbs_open,
	.connect = verbs_connect_ud,
	.prepare = verbs_prepare_ud,
	.post = verbs_post_ud,
	.post_recv = verbs_post_recv,
	.poll = verbs_poll,
	.close = verbs_close,
} };
module_bench_twins(verbs_twins);

MODULE_DESCRIPTION("The kDAPL benchmark in raw verbs");
MODULE_LICENSE("GPL");
