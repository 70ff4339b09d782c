/* SPDX-License-Identifier: GPL-2.0-only */
/* Handles, and the types and constants that several subjects share. */
#ifndef _DAT_TYPES_H
#define _DAT_TYPES_H

#include <linux/bits.h>
#include <linux/socket.h>
#include <linux/types.h>

#define DAT_VERSION_MAJOR	1
#define DAT_VERSION_MINOR	2
#define DAT_THREADSAFE		true

#define DAT_NAME_MAX_LENGTH	256	/* with the NUL */
#define DAT_OPTIMAL_ALIGNMENT	256
#define DAT_TIMEOUT_INFINITE	(~0U)	/* timeouts are in microseconds */
#define DAT_VALUE_UNKNOWN	(-2)
#define DAT_WATERMARK_INFINITE	(-1)
#define DAT_HW_DEFAULT		DAT_WATERMARK_INFINITE

/*
 * A handle is a ticket, never an address. These structures are defined
 * nowhere: they only let the compiler tell one kind of handle from another.
 */
struct dat_cr;
struct dat_ep;
struct dat_evd;
struct dat_ia;
struct dat_lmr;
struct dat_psp;
struct dat_pz;
struct dat_rmr;
struct dat_rsp;
struct dat_srq;

#define DAT_HANDLE_NULL		NULL

enum dat_handle_type {
	DAT_HANDLE_TYPE_CR	= 0,
	DAT_HANDLE_TYPE_EP	= 1,
	DAT_HANDLE_TYPE_EVD	= 2,
	DAT_HANDLE_TYPE_IA	= 3,
	DAT_HANDLE_TYPE_LMR	= 4,
	DAT_HANDLE_TYPE_PSP	= 5,
	DAT_HANDLE_TYPE_PZ	= 6,
	DAT_HANDLE_TYPE_RMR	= 7,
	DAT_HANDLE_TYPE_RSP	= 8,
	DAT_HANDLE_TYPE_SRQ	= 9,
	DAT_HANDLE_TYPE_AH	= 10,	/* beyond DAT 1.2: see <dat/ext_ud.h> */
};

/* Beyond DAT 1.2: the connection managers. */
enum dat_cm {
	DAT_CM_RDMA	= 0,	/* rdma_cm */
	DAT_CM_UD	= 1,	/* uDAPL's ucm, over datagrams */
};

/* The consumer's own value: a cookie, or the context of a handle. */
union dat_context {
	void *as_ptr;
	u64 as_64;
	unsigned long long as_index;
};

struct dat_named_attr {
	const char *name;
	const char *value;
};

enum dat_close_flags {
	DAT_CLOSE_ABRUPT_FLAG	= 0,
	DAT_CLOSE_GRACEFUL_FLAG	= 1,
	DAT_CLOSE_DEFAULT	= DAT_CLOSE_ABRUPT_FLAG,
};

enum dat_qos {
	DAT_QOS_BEST_EFFORT	= 0x00,
	DAT_QOS_HIGH_THROUGHPUT	= 0x01,
	DAT_QOS_LOW_LATENCY	= 0x02,
	DAT_QOS_ECONOMY		= 0x04,
	DAT_QOS_PREMIUM		= 0x08,
};

enum dat_completion_flags {
	DAT_COMPLETION_DEFAULT_FLAG		= 0x00,
	/* Requests: no event on success. */
	DAT_COMPLETION_SUPPRESS_FLAG		= 0x01,
	/* Sends: notify a peer that waits for solicited messages only. */
	DAT_COMPLETION_SOLICITED_WAIT_FLAG	= 0x02,
	/* On success, queue the event but make no upcall for it. */
	DAT_COMPLETION_UNSIGNALLED_FLAG		= 0x04,
	/* Requests: start only when all earlier RDMA reads are done. */
	DAT_COMPLETION_BARRIER_FENCE_FLAG	= 0x08,
	/* Has a meaning at user level only, and is refused here. */
	DAT_COMPLETION_EVD_THRESHOLD_FLAG	= 0x10,
};

/**
 * dat_get_handle_type() - tell what a handle stands for
 * @handle: a handle of any type
 * @type: returns its type
 *
 * Context: Process or softirq context.
 * Return: DAT_INVALID_HANDLE with DAT_INVALID_HANDLE1 if it is not live.
 */
u32 dat_get_handle_type(void *handle, enum dat_handle_type *type);

/**
 * dat_set_consumer_context() - keep a value with an object
 * @handle: a handle of any type
 * @context: the value; a new object's is zero
 *
 * Context: Process or softirq context.
 * Return: DAT_INVALID_HANDLE with DAT_INVALID_HANDLE1 if it is not live.
 */
u32 dat_set_consumer_context(void *handle, union dat_context context);

/**
 * dat_get_consumer_context() - fetch the value kept with an object
 * @handle: a handle of any type
 * @context: returns the value
 *
 * Context: Process or softirq context.
 * Return: DAT_INVALID_HANDLE with DAT_INVALID_HANDLE1 if it is not live.
 */
u32 dat_get_consumer_context(void *handle, union dat_context *context);

#endif /* _DAT_TYPES_H */
