/* SPDX-License-Identifier: GPL-2.0-only */
/* Tracepoints. The link, the tag and the serial tie a call to its request at the other end. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kdapl

#if !defined(DAT_RPC_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define DAT_RPC_TRACE_H

#include <linux/tracepoint.h>

#include "wire.h"

DECLARE_EVENT_CLASS(dat_rpc_message,
		    TP_PROTO(u32 link, const struct rpc_call *call),
		    TP_ARGS(link, call),
		    TP_STRUCT__entry(__field(u32, link)
				     __field(u32, serial)
				     __field(u32, bulk)
				     __field(u16, tag)
				     __field(u16, message)
				     __field(u8, flags)),
		    TP_fast_assign(__entry->link = link;
				   __entry->serial = le32_to_cpu(call->serial);
				   __entry->bulk = le32_to_cpu(call->bulk_length);
				   __entry->tag = le16_to_cpu(call->tag);
				   __entry->message = le16_to_cpu(call->message_length);
				   __entry->flags = call->flags;),
		    TP_printk("link=%u tag=%u serial=%u message=%u bulk=%u flags=%s", __entry->link,
			      __entry->tag, __entry->serial, __entry->message, __entry->bulk,
			      __print_flags(__entry->flags, "|", { 1, "SENDS" }, { 2, "RDMA" },
					    { 4, "INVALIDATE" })));

DEFINE_EVENT(dat_rpc_message, dat_rpc_send,
	     TP_PROTO(u32 link, const struct rpc_call *call), TP_ARGS(link, call));

DEFINE_EVENT(dat_rpc_message, dat_rpc_request,
	     TP_PROTO(u32 link, const struct rpc_call *call), TP_ARGS(link, call));

DEFINE_EVENT(dat_rpc_message, dat_rpc_answered,
	     TP_PROTO(u32 link, const struct rpc_call *call), TP_ARGS(link, call));

TRACE_EVENT(dat_rpc_done,
	    TP_PROTO(int outcome, int error, u32 status),
	    TP_ARGS(outcome, error, status),
	    TP_STRUCT__entry(__field(int, outcome)
			     __field(int, error)
			     __field(u32, status)),
	    TP_fast_assign(__entry->outcome = outcome;
			   __entry->error = error;
			   __entry->status = status;),
	    TP_printk("%s error=%d status=%u",
		      __print_symbolic(__entry->outcome, { 0, "ANSWERED" }, { 1, "NEVER_RAN" },
				       { 2, "MAY_HAVE_RUN" }), __entry->error, __entry->status));

#define RPC_LINK_UP	0
#define RPC_LINK_LOST	1
#define RPC_LINK_CLOSED	2
#define RPC_LINK_FENCED	3

TRACE_EVENT(dat_rpc_link,
	    TP_PROTO(u32 link, int step),
	    TP_ARGS(link, step),
	    TP_STRUCT__entry(__field(u32, link)
			     __field(int, step)),
	    TP_fast_assign(__entry->link = link;
			   __entry->step = step;),
	    TP_printk("link=%u %s", __entry->link,
		      __print_symbolic(__entry->step, { 0, "UP" }, { 1, "LOST" }, { 2, "CLOSED" },
				       { 3, "FENCED" })));

#endif /* DAT_RPC_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
