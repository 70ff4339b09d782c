// SPDX-License-Identifier: GPL-2.0-only
/* The ping-pong as calls, one at a time. Each connection is a client's session. */
#include <linux/inet.h>
#include <linux/slab.h>
#include <dat/rpc.h>

#include "bench.h"

struct rpc_twin {
	struct bench_rig *rig;
	char address[INET6_ADDRSTRLEN];
	struct dat_rpc_params params;
	struct dat_rpc_service *service;
	struct dat_rpc_call call;
	struct dat_rpc_session *sessions[];
};

/* The other twins' servers touch no data either, so only the first call is kept as proof. */
static void rpc_request(struct dat_rpc_request *request)
{
	struct bench_rig *rig = request->peer->context;

	if (!rig->server.received++)
		memcpy(rig->server.in, request->message, request->message_length);
	dat_rpc_reply(request, 0, rig->server.out, rig->job.size);
}

static void rpc_submit(struct rpc_twin *twin)
{
	struct bench_rig *rig = twin->rig;
	int err;

	if (++rig->client.connection >= rig->connections)
		rig->client.connection = 0;
	err = dat_rpc_submit(twin->sessions[rig->client.connection], &twin->call);
	if (unlikely(err))
		bench_fail(rig, "submit", err);
}

static void rpc_done(struct dat_rpc_call *call)
{
	struct rpc_twin *twin = container_of(call, struct rpc_twin, call);

	if (unlikely(call->error))
		bench_fail(twin->rig, "call", call->error);
	else if (--twin->rig->client.left)
		rpc_submit(twin);
	else
		bench_step(twin->rig);
}

static void rpc_stream(struct bench_rig *rig, u32 count)
{
	rpc_submit(rig->twin_data);
}

static int rpc_open(struct bench_rig *rig)
{
	struct dat_rpc_ops ops = {
		.request = rpc_request, .atomic = rig->job.mode == BENCH_SOFTIRQ,
	};
	struct rpc_twin *twin;

	if (rig->job.test != BENCH_STREAM || rig->job.op != BENCH_SEND || rig->job.depth != 1 ||
	    rig->job.mode == BENCH_POLL)
		return -EOPNOTSUPP;
	twin = kzalloc(struct_size(twin, sessions, rig->max_connections), GFP_KERNEL);
	if (!twin)
		return -ENOMEM;
	rig->twin_data = twin;
	twin->rig = rig;
	snprintf(twin->address, sizeof(twin->address), "%pISc", &rig->job.address);
	twin->params = (struct dat_rpc_params){
		.port = 10901, .credits = BENCH_MAX_DEPTH, .max_message = rig->job.size,
		.max_bulk = 1024, .max_inline = 1024, .max_clients = rig->max_connections,
	};
	twin->call = (struct dat_rpc_call){
		.message = rig->client.out, .message_length = rig->job.size,
		.reply = rig->client.in, .reply_room = rig->job.size, .done = rpc_done,
	};
	twin->service = dat_rpc_listen(twin->address, &twin->params, &ops, rig);
	return PTR_ERR_OR_ZERO(twin->service);
}

static int rpc_connect(struct bench_rig *rig)
{
	struct rpc_twin *twin = rig->twin_data;
	struct dat_rpc_session *session = dat_rpc_connect(twin->address, &twin->params, NULL, NULL);

	if (IS_ERR(session))
		return PTR_ERR(session);
	twin->sessions[rig->connections] = session;
	bench_step(rig);
	bench_step(rig);
	return 0;
}

static int rpc_prepare(struct bench_rig *rig)
{
	return 0;
}

static void rpc_close(struct bench_rig *rig)
{
	struct rpc_twin *twin = rig->twin_data;

	if (!twin)
		return;
	for (u32 i = 0; i < rig->max_connections && twin->sessions[i]; i++)
		dat_rpc_close(twin->sessions[i]);
	if (!IS_ERR(twin->service))
		dat_rpc_unlisten(twin->service);
	kfree(twin);
}

static struct bench_twin rpc_twins[] = { {
	.name = "rpc",
	.open = rpc_open,
	.connect = rpc_connect,
	.prepare = rpc_prepare,
	.stream = rpc_stream,
	.close = rpc_close,
} };
module_bench_twins(rpc_twins);

MODULE_DESCRIPTION("The benchmark's twin on the call layer");
MODULE_LICENSE("GPL");
