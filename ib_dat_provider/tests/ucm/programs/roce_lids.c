// SPDX-License-Identifier: GPL-2.0-only
/*
 * Preloaded into a stock ucm program, this lets it work on RoCE, where it would otherwise find
 * no LID and send no GRH. Every LID leads to this host's own IPv4 address, in $ADDR, which is
 * where the other end of a test is too. GID 0 becomes the one of that address.
 */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#define MADE_UP_LID	1
#define REAL(name)	((__typeof__(name) *)dlvsym(dlopen("libibverbs.so.1", RTLD_NOW), #name, \
						    "IBVERBS_1.1"))

static int own_gid(struct ibv_context *context, union ibv_gid *gid)
{
	union ibv_gid wanted = { .raw = { [10] = 0xff, 0xff } };

	inet_pton(AF_INET, getenv("ADDR"), wanted.raw + 12);
	for (int i = 0; !REAL(ibv_query_gid)(context, 1, i, gid); i++)
		if (!memcmp(gid, &wanted, sizeof(wanted)))
			return i;
	abort();
}

static void add_grh(struct ibv_context *context, struct ibv_ah_attr *attr)
{
	attr->is_global = 1;
	attr->grh.hop_limit = 64;
	attr->grh.sgid_index = own_gid(context, &attr->grh.dgid);
}

int ibv_query_gid(struct ibv_context *context, __u8 port, int index, union ibv_gid *gid)
{
	own_gid(context, gid);
	return 0;
}

static int (*real_query_port)(struct ibv_context *, __u8, struct ibv_port_attr *, size_t);

static int query_port(struct ibv_context *context, __u8 port, struct ibv_port_attr *attr,
		      size_t size)
{
	int err = real_query_port(context, port, attr, size);

	attr->lid = MADE_UP_LID;
	return err;
}

/* ibv_query_port() is inline, and calls through the context. */
struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device)(device);

	if (context) {
		real_query_port = verbs_get_ctx(context)->query_port;
		verbs_get_ctx(context)->query_port = query_port;
	}
	return context;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	add_grh(pd->context, attr);
	return REAL(ibv_create_ah)(pd, attr);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	if (mask & IBV_QP_AV)
		add_grh(qp->context, &attr->ah_attr);
	return REAL(ibv_modify_qp)(qp, attr, mask);
}
