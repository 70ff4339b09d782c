// SPDX-License-Identifier: GPL-2.0-only
/* The fixture of the adapter's own tests. Each end has one page, mapped both ways. */
#include <linux/inet.h>
#include <linux/module.h>

#include "control.h"
#include "selftest.h"

static char *address = "";
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "An address of a strict device");

static int pair_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct pair_end *end = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		end = &end->pair->server;
		end->id = id;
		id->context = end;
	}
	set_bit(event->event, &end->events);
	wake_up_all(&end->pair->wait);
	return 0;
}

static void pair_cq_event(struct ib_cq *cq, void *context)
{
	struct pair *pair = context;

	WRITE_ONCE(pair->in_hardirq, in_hardirq());
	WRITE_ONCE(pair->interrupted, true);
	wake_up_all(&pair->wait);
}

void pair_await(struct pair_end *end, enum rdma_cm_event_type type)
{
	KUNIT_ASSERT_TRUE_MSG(end->pair->test,
			      wait_event_timeout(end->pair->wait, test_bit(type, &end->events),
						 PAIR_PATIENCE),
			      "no %s", rdma_event_msg(type));
}

static void pair_create_id(struct pair_end *end)
{
	struct rdma_cm_id *id;

	id = rdma_create_id(&init_net, pair_cm_event, end, RDMA_PS_TCP, IB_QPT_RC);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(end->pair->test, id);
	end->id = id;
}

static void pair_equip(struct pair_end *end)
{
	struct ib_cq_init_attr cq_attr = { .cqe = 2 * PAIR_DEPTH };
	struct ib_qp_init_attr attr = {
		.cap = { PAIR_DEPTH, PAIR_DEPTH, 2, 2, 16 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct pair *pair = end->pair;
	struct kunit *test = pair->test;
	struct ib_cq *cq;
	u8 *page;

	cq = ib_create_cq(pair->device, pair_cq_event, NULL, pair, &cq_attr);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, cq);
	end->cq = cq;
	attr.send_cq = cq;
	attr.recv_cq = cq;
	KUNIT_ASSERT_EQ(test, rdma_create_qp(end->id, pair->pd, &attr), 0);

	page = kunit_kzalloc(test, PAGE_SIZE, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, page);
	end->dma = ib_dma_map_single(pair->device, page, PAGE_SIZE, DMA_BIDIRECTIONAL);
	KUNIT_ASSERT_FALSE(test, ib_dma_mapping_error(pair->device, end->dma));
	end->page = page;
}

void pair_connect(struct pair *pair)
{
	struct rdma_conn_param param = { .initiator_depth = 1, .responder_resources = 1 };
	struct sockaddr_storage own = {};
	struct kunit *test = pair->test;
	struct sockaddr *listening;
	struct ib_pd *pd;
	int err;

	KUNIT_ASSERT_EQ(test, inet_pton_with_scope(&init_net, AF_UNSPEC, address, NULL, &own), 0);
	pair_create_id(&pair->listener);
	KUNIT_ASSERT_EQ(test, rdma_bind_addr(pair->listener.id, (struct sockaddr *)&own), 0);
	KUNIT_ASSERT_EQ(test, rdma_listen(pair->listener.id, 1), 0);
	listening = (struct sockaddr *)&pair->listener.id->route.addr.src_addr;
	pair->device = pair->listener.id->device;
	pd = ib_alloc_pd(pair->device, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pd);
	pair->pd = pd;

	pair_create_id(&pair->client);
	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(pair->client.id, NULL, listening, 30000), 0);
	pair_await(&pair->client, RDMA_CM_EVENT_ADDR_RESOLVED);
	KUNIT_ASSERT_EQ(test, rdma_resolve_route(pair->client.id, 30000), 0);
	pair_await(&pair->client, RDMA_CM_EVENT_ROUTE_RESOLVED);
	pair_equip(&pair->client);
	KUNIT_ASSERT_EQ(test, rdma_connect(pair->client.id, &param), 0);

	pair_await(&pair->server, RDMA_CM_EVENT_CONNECT_REQUEST);
	pair_equip(&pair->server);
	rdma_lock_handler(pair->server.id);
	err = rdma_accept(pair->server.id, &param);
	rdma_unlock_handler(pair->server.id);
	KUNIT_ASSERT_EQ(test, err, 0);
	pair_await(&pair->client, RDMA_CM_EVENT_ESTABLISHED);
	pair_await(&pair->server, RDMA_CM_EVENT_ESTABLISHED);
}

struct ib_sge pair_sge(struct pair_end *end, u32 length)
{
	return (struct ib_sge) { end->dma, length, end->pair->pd->local_dma_lkey };
}

void pair_post_receive(struct pair_end *end)
{
	struct ib_sge sge = pair_sge(end, PAGE_SIZE);
	struct ib_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };

	KUNIT_ASSERT_EQ(end->pair->test, ib_post_recv(end->id->qp, &wr, NULL), 0);
}

static bool pair_poll(struct pair_end *end, struct ib_wc *wc)
{
	ib_req_notify_cq(end->cq, IB_CQ_NEXT_COMP);
	return ib_poll_cq(end->cq, 1, wc) == 1;
}

struct ib_wc pair_completion(struct pair_end *end)
{
	struct ib_wc wc;

	KUNIT_ASSERT_TRUE(end->pair->test,
			  wait_event_timeout(end->pair->wait, pair_poll(end, &wc), PAIR_PATIENCE));
	return wc;
}

int pair_init(struct kunit *test)
{
	struct pair *pair = kunit_kzalloc(test, sizeof(*pair), GFP_KERNEL);

	if (!pair)
		return -ENOMEM;
	pair->test = test;
	pair->listener.pair = pair;
	pair->client.pair = pair;
	pair->server.pair = pair;
	pair->violations = atomic_read(&strict_controls.violations);
	init_waitqueue_head(&pair->wait);
	strict_controls.warn = false;
	test->priv = pair;
	return 0;
}

static void pair_free_end(struct pair_end *end)
{
	if (!end->id)
		return;
	if (end->id->qp) {
		rdma_disconnect(end->id);
		rdma_destroy_qp(end->id);
	}
	if (end->cq)
		ib_destroy_cq(end->cq);
	if (end->page)
		ib_dma_unmap_single(end->pair->device, end->dma, PAGE_SIZE, DMA_BIDIRECTIONAL);
	rdma_destroy_id(end->id);
}

void pair_exit(struct kunit *test)
{
	struct pair *pair = test->priv;

	if (!pair)
		return;
	pair_free_end(&pair->listener);
	pair_free_end(&pair->client);
	pair_free_end(&pair->server);
	if (pair->mr)
		ib_dereg_mr(pair->mr);
	if (pair->pd)
		ib_dealloc_pd(pair->pd);
	strict_controls.warn = true;
	strict_controls.hold = false;
	strict_controls.instant = false;
	KUNIT_EXPECT_EQ(test, atomic_read(&strict_controls.objects), 0);
	KUNIT_EXPECT_EQ(test, atomic_xchg(&strict_controls.violations, pair->violations),
			pair->violations);
}
