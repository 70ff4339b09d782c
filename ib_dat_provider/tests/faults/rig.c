// SPDX-License-Identifier: GPL-2.0-only
/*
 * Builds a rig stage by stage, and takes it down again. Making a stage may
 * fail. Undoing one, whole or half made, must always succeed.
 */
#include <linux/module.h>
#include <linux/vmalloc.h>
#include <rdma/ib_addr.h>

#include "faults.h"

#define RIG_QUEUE_LENGTH 8

static bool use_ud;
module_param_named(ud, use_ud, bool, 0444);
MODULE_PARM_DESC(ud, "Give every rig the UD manager and a datagram EP");

#define rig_free(rig, free, handle) do {	\
	if (handle)				\
		rig_must(rig, free(handle));	\
	(handle) = NULL;			\
} while (0)

static void rig_connection_event(struct rig *rig, const struct dat_event *event)
{
	struct dat_ep *ep = event->event_data.connect_event_data.ep_handle;
	struct rig_end *end = ep == rig->client.ep ? &rig->client : &rig->server;
	enum dat_event_number number = event->event_number;
	bool needs_connection = number == DAT_CONNECTION_EVENT_BROKEN;

	/* One upcall may outlast its EP. */
	if (ep != end->ep)
		return;
	if (end->outcome)
		complain(rig, "%s after %s", dat_event_name(number), dat_event_name(end->outcome));
	else if (end->established && !needs_connection &&
		 number != DAT_CONNECTION_EVENT_DISCONNECTED)
		complain(rig, "%s on an established connection", dat_event_name(number));

	if (number == DAT_CONNECTION_EVENT_ESTABLISHED)
		end->established = true;
	else
		end->outcome = number;
}

static void rig_upcall(void *instance, const struct dat_event *event, bool more)
{
	struct rig *rig = instance;

	spin_lock_bh(&rig->lock);
	switch (event->event_number) {
	case DAT_CONNECTION_REQUEST_EVENT:
		rig->cr = event->event_data.cr_arrival_event_data.cr_handle;
		break;
	case DAT_CONNECTION_EVENT_ESTABLISHED ... DAT_CONNECTION_EVENT_UNREACHABLE:
		rig_connection_event(rig, event);
		break;
	case DAT_ASYNC_ERROR_IA_CATASTROPHIC:
		rig->catastrophes++;
		break;
	case DAT_ASYNC_LINK_DOWN_EVENT:
		rig->link_downs++;
		break;
	case DAT_ASYNC_LINK_UP_EVENT:
		rig->link_ups++;
		break;
	default:
		break;
	}
	spin_unlock_bh(&rig->lock);
	wake_up_all(&rig->wait);
}

static u32 make_ia(struct rig *rig)
{
	struct dat_upcall_object upcall = { rig, rig_upcall };
	struct dat_ia_attr attr;
	u32 ret;

	rig->async_evd = NULL;
	ret = dat_ia_open(rig->ia_name, RIG_QUEUE_LENGTH, &rig->async_evd, &rig->ia) ?:
	      dat_ia_set_cm(rig->ia, rig->ud ? DAT_CM_UD : DAT_CM_RDMA) ?:
	      dat_ia_query(rig->ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL);
	if (ret)
		return ret;
	memcpy(&rig->address, attr.ia_address_ptr, rdma_addr_size(attr.ia_address_ptr));
	return dat_evd_modify_upcall(rig->async_evd, DAT_UPCALL_SINGLE_INSTANCE, &upcall);
}

/* Graceful, so that it fails if a failed call has left an object behind. */
static void undo_ia(struct rig *rig)
{
	if (rig->ia && !rig_must(rig, dat_ia_close(rig->ia, DAT_CLOSE_GRACEFUL_FLAG)))
		dat_ia_close(rig->ia, DAT_CLOSE_ABRUPT_FLAG);
	rig->ia = NULL;
}

static u32 make_evds(struct rig *rig)
{
	struct dat_upcall_object upcall = { rig, rig_upcall };
	struct dat_evd_attr dto = {
		.min_qlen = RIG_QUEUE_LENGTH,
		.flags = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
		.policy = DAT_UPCALL_SINGLE_INSTANCE,
		.upcall = { rig, traffic_upcall },
		.options = rig->softirq ? DAT_EVD_OPT_SOFTIRQ : 0,
	};

	return dat_evd_kcreate(rig->ia, RIG_QUEUE_LENGTH, DAT_UPCALL_SINGLE_INSTANCE, &upcall,
			       DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, &rig->conn_evd) ?:
	       dat_evd_kcreate_attr(rig->ia, &dto, &rig->dto_evd);
}

static void rig_drop_request(struct rig *rig)
{
	struct dat_cr *cr = rig_take_request(rig);
	u32 ret = cr ? dat_cr_reject(cr) : DAT_SUCCESS;

	if (ret && !(rig->catastrophes && DAT_GET_TYPE(ret) == DAT_ABORT))
		complain(rig, "dat_cr_reject gave %s", dat_return_name(ret));
}

static void undo_evds(struct rig *rig)
{
	rig_free(rig, dat_evd_free, rig->dto_evd);
	if (rig->conn_evd)
		rig_must(rig, dat_evd_modify_upcall(rig->conn_evd, DAT_UPCALL_TEARDOWN, NULL));
	rig_drop_request(rig);
	rig_free(rig, dat_evd_free, rig->conn_evd);
}

static u32 make_pz(struct rig *rig)
{
	return dat_pz_create(rig->ia, &rig->pz);
}

static void undo_pz(struct rig *rig)
{
	rig_free(rig, dat_pz_free, rig->pz);
}

u32 rig_register(struct rig *rig, struct rig_region *region, enum dat_mem_type type,
		 union dat_region_description where, u64 length, enum dat_mem_priv_flags rights)
{
	return dat_lmr_kcreate(rig->ia, type, where, length, rig->pz, rights,
			       DAT_MEM_OPTIMIZE_DONT_CARE, &region->lmr, &region->lmr_context,
			       &region->rmr_context, NULL, &region->address);
}

void rig_deregister(struct rig *rig, struct rig_region *region)
{
	rig_free(rig, dat_lmr_free, region->lmr);
}

static u32 rig_register_pages(struct rig *rig, struct rig_region *region, void *start, size_t size,
			      enum dat_mem_priv_flags rights)
{
	u64 pages[sizeof(rig->memory->local) / PAGE_SIZE];
	union dat_region_description where = { .for_array = pages };
	int i;

	for (i = 0; i < size / PAGE_SIZE; i++)
		pages[i] = PFN_PHYS(vmalloc_to_pfn(start + i * PAGE_SIZE));
	return rig_register(rig, region, DAT_MEM_TYPE_PHYSICAL, where, i, rights);
}

static u32 make_lmrs(struct rig *rig)
{
	struct rig_memory *memory = rig->memory;

	return rig_register_pages(rig, &rig->target, memory->target, sizeof(memory->target),
				  DAT_MEM_PRIV_ALL_FLAG) ?:
	       rig_register_pages(rig, &rig->local, &memory->local, sizeof(memory->local),
				  DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
}

static void undo_lmrs(struct rig *rig)
{
	rig_deregister(rig, &rig->local);
	rig_deregister(rig, &rig->target);
}

static u32 make_mapping(struct rig *rig)
{
	void *page = page_address(vmalloc_to_page(rig->memory->mapped));
	u32 ret = dat_ia_dma_map(rig->ia, page, PAGE_SIZE, &rig->dma_address);

	if (ret)
		return ret;
	rig->has_mapping = true;
	return rig_register(rig, &rig->mapped, DAT_MEM_TYPE_IA,
			    (union dat_region_description) { .for_pa = rig->dma_address },
			    PAGE_SIZE, DAT_MEM_PRIV_ALL_FLAG);
}

static void undo_mapping(struct rig *rig)
{
	rig_deregister(rig, &rig->mapped);
	if (rig->has_mapping)
		rig_must(rig, dat_ia_dma_unmap(rig->ia, rig->dma_address));
	rig->has_mapping = false;
}

static u32 make_rmr(struct rig *rig)
{
	return dat_rmr_create_sized(rig->pz, 2, &rig->rmr);
}

static void undo_rmr(struct rig *rig)
{
	rig_free(rig, dat_rmr_free, rig->rmr);
}

static u32 make_srq(struct rig *rig)
{
	struct dat_srq_attr attr = { .max_recv_dtos = 4, .max_recv_iov = 1 };
	u32 ret = dat_srq_create(rig->ia, rig->pz, &attr, &rig->srq);

	/* Not every adapter has SRQs. A case that needs one fails when it makes its EP. */
	return DAT_GET_TYPE(ret) == DAT_MODEL_NOT_SUPPORTED ? DAT_SUCCESS : ret;
}

static void undo_srq(struct rig *rig)
{
	rig_free(rig, dat_srq_free, rig->srq);
}

/* @end starts afresh with the EP @next, and is owed nothing for earlier posts. */
void rig_forget(struct rig *rig, struct rig_end *end, struct dat_ep *next)
{
	int id;

	spin_lock_bh(&rig->lock);
	*end = (struct rig_end) { .ep = next };
	for (id = 0; id < RIG_QUEUES; id++) {
		struct rig_queue *queue = &rig->queue[id];

		if ((id == SERVER_RECEIVES) != (end == &rig->server))
			continue;
		queue->first = queue->posted;
		queue->next = queue->posted;
		queue->owed = queue->posted;
	}
	rig->in_round = false;
	rig->failed = false;
	spin_unlock_bh(&rig->lock);
}

/* No message ever comes for the client's receive, so only a flush completes it. */
static u32 make_eps(struct rig *rig)
{
	struct dat_ep_attr attr = {
		.max_request_dtos = 8,
		.max_request_iov = 2,
		.max_recv_dtos = 2,
		.max_recv_iov = 1,
		.max_rdma_read_in = 2,
		.max_rdma_read_out = 2,
	};
	struct dat_evd *dto = rig->dto_evd;
	u32 ret;

	ret = dat_ep_create(rig->ia, rig->pz, dto, dto, rig->conn_evd, &attr, &rig->client.ep) ?:
	      traffic_post_receive(rig, CLIENT_RECEIVES) ?:
	      (rig->ud ? datagram_open(rig) : DAT_SUCCESS);
	if (ret)
		return ret;
	if (rig->shared)
		return dat_ep_create_with_srq(rig->ia, rig->pz, dto, dto, rig->conn_evd, rig->srq,
					      &attr, &rig->server.ep);
	return dat_ep_create(rig->ia, rig->pz, dto, dto, rig->conn_evd, &attr, &rig->server.ep);
}

static void rig_free_end(struct rig *rig, struct rig_end *end)
{
	if (end->ep)
		rig_must(rig, dat_ep_free(end->ep));
	rig_forget(rig, end, NULL);
}

static void undo_eps(struct rig *rig)
{
	rig_free_end(rig, &rig->client);
	rig_free_end(rig, &rig->server);
	datagram_close(rig);
}

static u32 make_psp(struct rig *rig)
{
	return dat_psp_create_any(rig->ia, &rig->qual, rig->conn_evd, DAT_PSP_CONSUMER_FLAG,
				  &rig->psp);
}

static void undo_psp(struct rig *rig)
{
	rig_free(rig, dat_psp_free, rig->psp);
}

u32 rig_connect(struct rig *rig, const struct sockaddr_storage *address, u64 qual)
{
	u32 ret = dat_ep_connect(rig->client.ep, (const struct sockaddr *)address, qual,
				 DAT_TIMEOUT_INFINITE, 5, "hello", DAT_QOS_BEST_EFFORT,
				 DAT_CONNECT_DEFAULT_FLAG);

	rig->client.attempted = !ret;
	return ret;
}

static bool rig_has_request(const struct rig *rig)
{
	return rig->cr || rig->client.outcome;
}

static bool rig_has_answer(const struct rig *rig)
{
	return (rig->client.established || rig->client.outcome) &&
	       (rig->server.established || rig->server.outcome);
}

/*
 * The kernel's connection managers drop a message for which they find no
 * memory, so after a fault the rig gives up early, as a timeout would.
 */
static void rig_await_message(struct rig *rig, bool (*arrived)(const struct rig *rig))
{
	unsigned long deadline = jiffies + RIG_PATIENCE;

	while (!rig_wait_for(rig, arrived(rig), HZ / 2) && !inject_has_fired())
		if (!rig_check(rig, time_before(jiffies, deadline), "no connection event"))
			return;
}

u32 rig_await_request(struct rig *rig)
{
	rig_await_message(rig, rig_has_request);
	return rig_holds(rig, rig->cr) ? DAT_SUCCESS : RIG_FAILED_LATER;
}

static bool rig_has_outcome(const struct rig *rig)
{
	return rig->client.outcome;
}

void rig_await_outcome(struct rig *rig)
{
	rig_await_message(rig, rig_has_outcome);
}

struct dat_cr *rig_take_request(struct rig *rig)
{
	struct dat_cr *cr;

	spin_lock_bh(&rig->lock);
	cr = rig->cr;
	rig->cr = NULL;
	spin_unlock_bh(&rig->lock);
	return cr;
}

static u32 make_request(struct rig *rig)
{
	return rig_connect(rig, &rig->address, rig->qual) ?: rig_await_request(rig);
}

/* Each attempt has had its last event, and each of its posts has completed. */
void rig_await_end(struct rig *rig)
{
	if (rig->client.attempted && rig_await(rig, rig->client.outcome))
		rig_await(rig, traffic_is_settled(rig, &rig->client));
	if (rig->server.attempted && rig_await(rig, rig->server.outcome))
		rig_await(rig, traffic_is_settled(rig, &rig->server));
}

static void rig_disconnect(struct rig *rig, struct rig_end *end)
{
	if (end->attempted)
		rig_must(rig, dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
}

static void undo_connection(struct rig *rig)
{
	rig_disconnect(rig, &rig->client);
	rig_disconnect(rig, &rig->server);
	rig_await_end(rig);
	rig_drop_request(rig);
}

/* A request whose accept fails must still be there to reject. */
u32 rig_accept(struct rig *rig, struct dat_ep *ep)
{
	u32 ret = dat_cr_accept(rig->cr, ep, 7, "welcome");

	if (ret)
		return ret;
	rig_take_request(rig);
	rig->server.attempted = true;
	rig_await_message(rig, rig_has_answer);
	return rig_holds(rig, rig->client.established && rig->server.established) ?
	       DAT_SUCCESS : RIG_FAILED_LATER;
}

static u32 make_connection(struct rig *rig)
{
	return rig_accept(rig, rig->server.ep);
}

static const struct {
	rig_fn make;
	void (*undo)(struct rig *rig);
} stages[] = {
	[RIG_OPEN] = { make_ia, undo_ia },
	[RIG_EVDS] = { make_evds, undo_evds },
	[RIG_PZ] = { make_pz, undo_pz },
	[RIG_LMRS] = { make_lmrs, undo_lmrs },
	[RIG_MAPPING] = { make_mapping, undo_mapping },
	[RIG_RMR] = { make_rmr, undo_rmr },
	[RIG_SRQ] = { make_srq, undo_srq },
	[RIG_EPS] = { make_eps, undo_eps },
	[RIG_LISTENING] = { make_psp, undo_psp },
	[RIG_REQUESTED] = { make_request, undo_connection },
	[RIG_CONNECTED] = { make_connection, undo_connection },
};

void rig_init(struct rig *rig, const char *name, const char *ia_name, struct rig_memory *memory)
{
	memset(rig, 0, sizeof(*rig));
	rig->name = name;
	rig->ia_name = ia_name;
	rig->memory = memory;
	rig->ud = use_ud;
	init_waitqueue_head(&rig->wait);
	spin_lock_init(&rig->lock);
}

/* Makes the next stage, which counts as reached even if that fails half way. */
u32 rig_advance(struct rig *rig)
{
	return stages[++rig->stage].make(rig);
}

bool rig_build(struct rig *rig, enum rig_stage stage)
{
	while (rig->stage < stage) {
		u32 ret = rig_advance(rig);

		if (ret) {
			complain(rig, "%ps gave %#x (%s)", stages[rig->stage].make, ret,
				 dat_return_name(ret));
			return false;
		}
	}
	return true;
}

void rig_unbuild(struct rig *rig, enum rig_stage stage)
{
	while (rig->stage > stage)
		stages[rig->stage--].undo(rig);
}
