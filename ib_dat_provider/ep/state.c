// SPDX-License-Identifier: GPL-2.0-only
/*
 * The only places where an EP or a conn changes its state, and the events that tell the
 * consumer. All of this runs under the EP's lock.
 *
 * An EP's states are DAT's. A conn's say how far its set-up has got, which the teardown
 * needs to know. So the reason for its end stands beside the state: a step that is under
 * way may still move that on, and only the teardown makes it CLOSED.
 */
#include "ep/state.h"
#include "queue/trace.h"

void ibd_ep_set_state(struct ibd_ep *ep, enum dat_ep_state state)
{
	ibd_ep_assert_locked(ep);

	trace_dat_ep_state(ibd_id(&ep->obj), ep->state, state);
	WRITE_ONCE(ep->state, state);
}

/* The error for a call that the EP's state does not allow. This needs no lock. */
u32 ibd_ep_state_error(const struct ibd_ep *ep)
{
	static const u8 subtypes[] = {
		[DAT_EP_STATE_UNCONNECTED]	= DAT_INVALID_STATE_EP_UNCONNECTED,
		[DAT_EP_STATE_RESERVED]		= DAT_INVALID_STATE_EP_RESERVED,
		[DAT_EP_STATE_PASSIVE_CONNECTION_PENDING]
						= DAT_INVALID_STATE_EP_PASSCONNPENDING,
		[DAT_EP_STATE_ACTIVE_CONNECTION_PENDING]
						= DAT_INVALID_STATE_EP_ACTCONNPENDING,
		[DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING]
						= DAT_INVALID_STATE_EP_TENTCONNPENDING,
		[DAT_EP_STATE_CONNECTED]	= DAT_INVALID_STATE_EP_CONNECTED,
		[DAT_EP_STATE_DISCONNECT_PENDING] = DAT_INVALID_STATE_EP_DISCPENDING,
		[DAT_EP_STATE_DISCONNECTED]	= DAT_INVALID_STATE_EP_DISCONNECTED,
		[DAT_EP_STATE_COMPLETION_PENDING] = DAT_INVALID_STATE_EP_COMPLPENDING,
	};

	return ibd_check_alive(&ep->obj) ?:
	       DAT_ERROR(DAT_INVALID_STATE, subtypes[READ_ONCE(ep->state)]);
}

void ibd_conn_set_state(struct ibd_conn *conn, enum ibd_conn_state state)
{
	static const u8 legal_steps[IBD_CONN_CLOSED + 1] = {
		[IBD_CONN_NEW]		= BIT(IBD_CONN_STARTING),
		[IBD_CONN_STARTING]	= BIT(IBD_CONN_CONNECTING) | BIT(IBD_CONN_HANDSHAKE) |
					  BIT(IBD_CONN_CLOSED),
		[IBD_CONN_CONNECTING]	= BIT(IBD_CONN_HANDSHAKE) | BIT(IBD_CONN_CLOSED),
		[IBD_CONN_HANDSHAKE]	= BIT(IBD_CONN_ESTABLISHED) | BIT(IBD_CONN_CLOSED),
		[IBD_CONN_ESTABLISHED]	= BIT(IBD_CONN_CLOSED),
	};

	ibd_ep_assert_locked(conn->ep);

	if (WARN_ONCE(!(legal_steps[conn->state] & BIT(state)),
		      "a conn cannot go from state %d to %d\n", conn->state, state))
		return;
	trace_dat_conn_state(ibd_id(&conn->ep->obj), conn->state, state);
	conn->qp.established = state == IBD_CONN_ESTABLISHED;
	/* The conn's work looks at this before it knows which lock to take. */
	smp_store_release(&conn->state, state);
}

/*
 * This is how every conn ends, whatever the cause, and the first reason counts. From here
 * on posts wait for the flush, and the conn's work goes on to the teardown.
 */
void ibd_conn_end(struct ibd_conn *conn, enum ibd_reason reason)
{
	ibd_ep_assert_locked(conn->ep);

	if (conn->reason)
		return;
	WRITE_ONCE(conn->reason, reason);
	ibd_qp_close(&conn->qp);
	ibd_conn_kick(conn);
}

/* Gives the next event private data. That stays in the EP until it is reset or freed. */
void ibd_conn_keep_private(struct ibd_conn *conn, const void *data, u8 size)
{
	ibd_ep_assert_locked(conn->ep);

	conn->private_size = data ? min_t(u8, size, IBD_PRIVATE_ROOM) : 0;
	if (conn->private_size)
		memcpy(conn->ep->private_data, data, conn->private_size);
}

void ibd_conn_announce(struct ibd_conn *conn, struct ibd_event_entry *entry,
		       enum dat_event_number number)
{
	struct ibd_ep *ep = conn->ep;

	ibd_ep_assert_locked(ep);

	trace_dat_connection_event(ibd_id(&ep->obj), number);
	ibd_dbg("EP %#lx: %s", ibd_id(&ep->obj), dat_event_name(number));
	entry->event = (struct dat_event){
		.event_number = number,
		.event_data.connect_event_data = {
			.ep_handle = ibd_handle(&ep->obj),
			.private_data_size = conn->private_size,
			.private_data = conn->private_size ? ep->private_data : NULL,
		},
	};
	conn->private_size = 0;
	/* Only a datagram EP can do without that EVD. */
	if (!ep->obj.dead && ep->connect_evd)
		ibd_event_entry_post(ep->connect_evd, entry);
}
