/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tracepoints. They carry handles, which reveal nothing, and no cookie, which
 * may be an address. The handle, the operation and seq tie a post to its end.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kdapl

#if !defined(IBD_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define IBD_TRACE_H

#include <linux/tracepoint.h>

#include "queue/slot.h"

/* Plain numbers, since trace-cmd and perf cannot evaluate an enum. */
#define ibd_show_operation(operation) __print_symbolic(operation,	\
	{ 0, "send" }, { 1, "rdma_write" }, { 2, "rdma_read" },		\
	{ 3, "receive" }, { 4, "receive_invalidate" },			\
	{ 5, "receive_immediate" }, { 6, "fetch_and_add" },		\
	{ 7, "cmp_and_swap" }, { 8, "bind" })

#define ibd_show_status(status) __print_symbolic(status,		\
	{ 0, "SUCCESS" }, { 1, "FLUSHED" }, { 2, "LOCAL_LENGTH" },	\
	{ 3, "LOCAL_EP" }, { 4, "LOCAL_PROTECTION" },			\
	{ 5, "BAD_RESPONSE" }, { 6, "REMOTE_ACCESS" },			\
	{ 7, "REMOTE_RESPONDER" }, { 8, "TRANSPORT" },			\
	{ 9, "RECEIVER_NOT_READY" }, { 11, "RMR_OPERATION_FAILED" })

#define ibd_show_state(state) __print_symbolic(state,			\
	{ 0, "UNCONNECTED" }, { 2, "RESERVED" },			\
	{ 4, "PASSIVE_CONNECTION_PENDING" },				\
	{ 6, "ACTIVE_CONNECTION_PENDING" },				\
	{ 7, "TENTATIVE_CONNECTION_PENDING" }, { 9, "CONNECTED" },	\
	{ 10, "DISCONNECT_PENDING" }, { 11, "DISCONNECTED" },		\
	{ 12, "COMPLETION_PENDING" })

#define ibd_show_conn_state(state) __print_symbolic(state,		\
	{ 0, "NEW" }, { 1, "STARTING" }, { 2, "CONNECTING" },		\
	{ 3, "HANDSHAKE" }, { 4, "ESTABLISHED" }, { 5, "CLOSED" })

#define ibd_show_event(event) __print_symbolic(event,			\
	{ 0x4001, "ESTABLISHED" }, { 0x4002, "PEER_REJECTED" },		\
	{ 0x4003, "NON_PEER_REJECTED" },				\
	{ 0x4004, "ACCEPT_COMPLETION_ERROR" },				\
	{ 0x4005, "DISCONNECTED" }, { 0x4006, "BROKEN" },		\
	{ 0x4007, "TIMED_OUT" }, { 0x4008, "UNREACHABLE" })

#define ibd_show_cm_event(event) __print_symbolic(event,		\
	{ 0, "ADDR_RESOLVED" }, { 1, "ADDR_ERROR" },			\
	{ 2, "ROUTE_RESOLVED" }, { 3, "ROUTE_ERROR" },			\
	{ 5, "CONNECT_RESPONSE" }, { 6, "CONNECT_ERROR" },		\
	{ 7, "UNREACHABLE" }, { 8, "REJECTED" }, { 9, "ESTABLISHED" },	\
	{ 10, "DISCONNECTED" }, { 11, "DEVICE_REMOVAL" },		\
	{ 14, "ADDR_CHANGE" }, { 15, "TIMEWAIT_EXIT" })

TRACE_EVENT(dat_keepalive,
	    TP_PROTO(unsigned long handle),
	    TP_ARGS(handle),
	    TP_STRUCT__entry(__field(unsigned long, handle)),
	    TP_fast_assign(__entry->handle = handle;),
	    TP_printk("handle=0x%lx", __entry->handle)
);

TRACE_EVENT(dat_post,
	    TP_PROTO(unsigned long handle, const struct ibd_slot *slot, u32 seq),
	    TP_ARGS(handle, slot, seq),
	    TP_STRUCT__entry(__field(unsigned long, handle)
			     __field(u32, seq)
			     __field(u32, length)
			     __field(u8, operation)),
	    TP_fast_assign(__entry->handle = handle;
			   __entry->seq = seq;
			   __entry->length = slot->length;
			   __entry->operation = slot->operation;),
	    TP_printk("handle=0x%lx op=%s seq=%u length=%u", __entry->handle,
		      ibd_show_operation(__entry->operation), __entry->seq,
		      __entry->length)
);

TRACE_EVENT(dat_complete,
	    TP_PROTO(unsigned long handle, const struct ibd_slot *slot, u32 seq),
	    TP_ARGS(handle, slot, seq),
	    TP_STRUCT__entry(__field(unsigned long, handle)
			     __field(u32, seq)
			     __field(u32, length)
			     __field(u8, operation)
			     __field(u8, status)),
	    TP_fast_assign(__entry->handle = handle;
			   __entry->seq = seq;
			   __entry->length = slot->status ? 0 : slot->length;
			   __entry->operation = slot->operation;
			   __entry->status = slot->status;),
	    TP_printk("handle=0x%lx op=%s seq=%u length=%u status=%s",
		      __entry->handle, ibd_show_operation(__entry->operation),
		      __entry->seq, __entry->length, ibd_show_status(__entry->status))
);

DECLARE_EVENT_CLASS(dat_state,
		    TP_PROTO(unsigned long handle, u8 from, u8 to),
		    TP_ARGS(handle, from, to),
		    TP_STRUCT__entry(__field(unsigned long, handle)
				     __field(u8, from)
				     __field(u8, to)),
		    TP_fast_assign(__entry->handle = handle;
				   __entry->from = from;
				   __entry->to = to;),
		    TP_printk("handle=0x%lx from=%s to=%s", __entry->handle,
			      ibd_show_state(__entry->from), ibd_show_state(__entry->to))
);

DEFINE_EVENT(dat_state, dat_ep_state,
	     TP_PROTO(unsigned long handle, u8 from, u8 to),
	     TP_ARGS(handle, from, to)
);

DEFINE_EVENT_PRINT(dat_state, dat_conn_state,
		   TP_PROTO(unsigned long handle, u8 from, u8 to),
		   TP_ARGS(handle, from, to),
		   TP_printk("handle=0x%lx from=%s to=%s", __entry->handle,
			     ibd_show_conn_state(__entry->from), ibd_show_conn_state(__entry->to))
);

TRACE_EVENT(dat_connection_event,
	    TP_PROTO(unsigned long handle, enum dat_event_number event),
	    TP_ARGS(handle, event),
	    TP_STRUCT__entry(__field(unsigned long, handle)
			     __field(u32, event)),
	    TP_fast_assign(__entry->handle = handle;
			   __entry->event = event;),
	    TP_printk("handle=0x%lx event=%s", __entry->handle,
		      ibd_show_event(__entry->event))
);

TRACE_EVENT(dat_cm_event,
	    TP_PROTO(unsigned long handle, u32 event, int status),
	    TP_ARGS(handle, event, status),
	    TP_STRUCT__entry(__field(unsigned long, handle)
			     __field(u32, event)
			     __field(int, status)),
	    TP_fast_assign(__entry->handle = handle;
			   __entry->event = event;
			   __entry->status = status;),
	    TP_printk("handle=0x%lx event=%s status=%d", __entry->handle,
		      ibd_show_cm_event(__entry->event), __entry->status)
);

#endif /* IBD_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH queue
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
