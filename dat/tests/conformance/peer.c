// SPDX-License-Identifier: GPL-2.0-only
/*
 * A DAT peer always finishes the handshake at once. To hold an acceptor in
 * COMPLETION_PENDING, this one uses rdma_cm with no queue pair, which leaves
 * the last of the three messages to the caller, and never sends it. To the UD
 * manager, a script does the same.
 */
#include <linux/in.h>
#include <rdma/rdma_cm.h>
#include "script.h"

struct mute_peer {
	struct rdma_cm_id *id;
	struct completion resolved;
	struct script *script;
};

static int mute_peer_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct mute_peer *peer = id->context;

	if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED &&
	    !rdma_resolve_route(id, KIT_PATIENCE_MS))
		return 0;
	complete(&peer->resolved);
	return 0;
}

static void mute_peer_destroy_id(struct mute_peer *peer)
{
	if (!IS_ERR_OR_NULL(peer->id))
		rdma_destroy_id(peer->id);
	peer->id = NULL;
}

void mute_peer_leave(struct mute_peer *peer)
{
	if (peer->script)
		script_send(peer->script, REFUSE, SCRIPT_HEADER);
	mute_peer_destroy_id(peer);
}

static void mute_peer_free(struct kunit_resource *resource)
{
	mute_peer_destroy_id(resource->data);
	kfree(resource->data);
}

struct mute_peer *mute_peer_dial(struct kit *kit, u64 qual)
{
	struct rdma_conn_param param = { .qp_num = 0xffff00 };
	struct sockaddr_storage to = kit->address;
	struct kunit *test = kit->test;
	struct mute_peer *peer;

	if (kit->iwarp)
		kunit_skip(test, "iWARP's handshake ends with the accept");
	peer = kzalloc(sizeof(*peer), GFP_KERNEL);
	KIT_TRUE(test, peer);
	init_completion(&peer->resolved);
	KIT_TRUE(test, kunit_alloc_resource(test, NULL, mute_peer_free, GFP_KERNEL, peer));
	if (kit_options.cm) {
		peer->script = script_start(kit, qual);
		script_send(peer->script, REQ, SCRIPT_HEADER);
		return peer;
	}

	/* Both families keep the port in the same place. */
	((struct sockaddr_in *)&to)->sin_port = htons(qual);
	peer->id = rdma_create_id(&init_net, mute_peer_event, peer, RDMA_PS_TCP, IB_QPT_RC);
	KIT_TRUE(test, !IS_ERR(peer->id));
	KIT_EQ(test, rdma_resolve_addr(peer->id, (struct sockaddr *)&kit->address,
				       (struct sockaddr *)&to, KIT_PATIENCE_MS), 0);
	wait_for_completion(&peer->resolved);
	KIT_EQ(test, rdma_connect(peer->id, &param), 0);
	return peer;
}
