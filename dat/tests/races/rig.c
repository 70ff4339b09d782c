// SPDX-License-Identifier: GPL-2.0-only
/* What the scenarios share: an open IA, a listener, memory, and pairs of EPs. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/completion.h>
#include <linux/inet.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "races.h"

#define BACKLOG		256

struct allocation {
	struct list_head link;
	void *memory;
};

void *rig_alloc(struct rig *rig, size_t size)
{
	struct allocation *allocation = kmalloc(sizeof(*allocation), GFP_KERNEL);

	if (!CHECK(allocation))
		return NULL;
	allocation->memory = kvzalloc(size, GFP_KERNEL);
	list_add(&allocation->link, &rig->allocations);
	CHECK(allocation->memory);
	return allocation->memory;
}

bool rig_register(struct rig *rig, struct rig_memory *memory)
{
	union dat_region_description region = { .for_va = rig_alloc(rig, RIG_BYTES) };

	memory->data = region.for_va;
	return memory->data &&
	       WORKS(dat_lmr_kcreate(rig->ia, DAT_MEM_TYPE_VIRTUAL, region, RIG_BYTES, rig->pz,
				     DAT_MEM_PRIV_ALL_FLAG, DAT_MEM_ZERO_BASED_FLAG,
				     &memory->lmr, &memory->lmr_context, &memory->rmr_context,
				     NULL, &memory->address));
}

struct dat_lmr_triplet rig_local(const struct rig_memory *memory, u32 offset, u32 length)
{
	return (struct dat_lmr_triplet){ memory->lmr_context, 0, memory->address + offset, length };
}

struct dat_rmr_triplet rig_remote(const struct rig_memory *memory, u32 offset, u32 length)
{
	return (struct dat_rmr_triplet){ memory->rmr_context, 0, memory->address + offset, length };
}

bool rig_evd(struct rig *rig, struct dat_evd_attr attr, struct dat_evd **evd)
{
	attr.min_qlen = BACKLOG;
	attr.policy = attr.upcall.upcall_func ? DAT_UPCALL_SINGLE_INSTANCE : DAT_UPCALL_DISABLE;
	return WORKS(dat_evd_kcreate_attr(rig->ia, &attr, evd));
}

static bool polled_evd(struct rig *rig, enum dat_evd_flags flags, struct dat_evd **evd)
{
	return *evd || rig_evd(rig, (struct dat_evd_attr){ .flags = flags }, evd);
}

bool rig_open(struct rig *rig, const char *name, const char *peer)
{
	struct dat_ia_status status;

	*rig = (struct rig){ .name = name };
	INIT_LIST_HEAD(&rig->allocations);
	if (!WORKS(dat_registry_query(name, &status, &rig->address, 1)) ||
	    !WORKS(dat_ia_open(name, 16, &rig->async, &rig->ia)))
		return false;
	rig->iwarp = status.transport == DAT_TRANSPORT_IWARP;
	rig->peer = rig->address;
	return CHECK(!peer ||
		     !inet_pton_with_scope(&init_net, AF_UNSPEC, peer, NULL, &rig->peer)) &&
	       WORKS(dat_pz_create(rig->ia, &rig->pz)) && rig_register(rig, &rig->memory) &&
	       polled_evd(rig, DAT_EVD_CR_FLAG, &rig->requests) &&
	       WORKS(dat_psp_create_any(rig->ia, &rig->conn_qual, rig->requests,
					DAT_PSP_CONSUMER_FLAG, &rig->psp));
}

/* May be called again, and on a zeroed rig. */
void rig_close(struct rig *rig)
{
	struct allocation *allocation, *next;

	if (!rig->name)
		return;
	if (rig->ia)
		WORKS(dat_ia_close(rig->ia, DAT_CLOSE_ABRUPT_FLAG));
	rig->ia = NULL;
	list_for_each_entry_safe(allocation, next, &rig->allocations, link) {
		list_del(&allocation->link);
		kvfree(allocation->memory);
		kfree(allocation);
	}
}

bool rig_end(struct rig *rig, struct rig_end *end)
{
	struct dat_ep_attr attr = {
		.max_recv_dtos = end->depth ?: RIG_DEPTH,
		.max_request_dtos = end->depth ?: RIG_DEPTH,
		.max_recv_iov = 1,
		.max_request_iov = 1,
		.max_rdma_read_in = 4,
		.max_rdma_read_out = 4,
	};

	return polled_evd(rig, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG, &end->dto) &&
	       polled_evd(rig, DAT_EVD_CONNECTION_FLAG, &end->connection) &&
	       WORKS(dat_ep_create(rig->ia, rig->pz, end->dto, end->dto, end->connection,
				   &attr, &end->ep));
}

bool rig_dial(struct rig *rig, struct dat_ep *ep, u64 conn_qual, u32 timeout)
{
	return WORKS(dat_ep_connect(ep, (struct sockaddr *)&rig->peer, conn_qual, timeout, 0,
				    NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

bool rig_accept(struct rig *rig, struct dat_ep *ep)
{
	struct dat_event event;

	return rig_expect(rig->requests, DAT_CONNECTION_REQUEST_EVENT, &event) &&
	       WORKS(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, ep, 0, NULL));
}

/* Connects the two ends, and first makes those that have no EP. */
bool rig_pair(struct rig *rig, struct rig_pair *pair)
{
	struct dat_event event;

	return (pair->active.ep || rig_end(rig, &pair->active)) &&
	       (pair->passive.ep || rig_end(rig, &pair->passive)) &&
	       rig_dial(rig, pair->active.ep, rig->conn_qual, DAT_TIMEOUT_INFINITE) &&
	       rig_accept(rig, pair->passive.ep) &&
	       rig_expect(pair->active.connection, DAT_CONNECTION_EVENT_ESTABLISHED, &event) &&
	       rig_expect(pair->passive.connection, DAT_CONNECTION_EVENT_ESTABLISHED, &event);
}

bool rig_next(struct dat_evd *evd, struct dat_event *event)
{
	return WORKS(dat_evd_wait(evd, jiffies_to_usecs(RIG_PATIENCE), event));
}

bool rig_expect(struct dat_evd *evd, enum dat_event_number number, struct dat_event *event)
{
	if (!rig_next(evd, event)) {
		pr_err("%s never came\n", dat_event_name(number));
		return false;
	}
	if (event->event_number != number)
		pr_err("%s came instead of %s\n", dat_event_name(event->event_number),
		       dat_event_name(number));
	return CHECK(event->event_number == number);
}

/* The next event is the success of the transfer with @cookie. */
bool rig_done(struct dat_evd *evd, u64 cookie)
{
	struct dat_event event;
	struct dat_dto_completion_event_data *dto = &event.event_data.dto_completion_event_data;

	return rig_expect(evd, DAT_DTO_COMPLETION_EVENT, &event) &&
	       CHECK(dto->status == DAT_DTO_SUCCESS) && CHECK(dto->user_cookie.as_64 == cookie);
}

bool rig_is_empty(struct dat_evd *evd)
{
	struct dat_event event;

	return GIVES(dat_evd_dequeue(evd, &event), DAT_QUEUE_EMPTY);
}

bool rig_await(struct completion *completion)
{
	return CHECK(wait_for_completion_killable_timeout(completion, RIG_PATIENCE) > 0);
}

/* A small RDMA write within the rig's memory, whose data does not matter. */
u32 rig_write(struct rig *rig, struct dat_ep *ep, u64 cookie, u32 flags)
{
	struct dat_rmr_triplet remote = rig_remote(&rig->memory, 64, 64);
	struct dat_lmr_triplet local = rig_local(&rig->memory, 0, 64);

	return dat_ep_post_rdma_write(ep, 1, &local, COOKIE(cookie), &remote, flags);
}
