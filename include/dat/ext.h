/* SPDX-License-Identifier: GPL-2.0-only */
/* What we offer beyond DAT 1.2. The rules at the top of <dat/dat.h> apply. */
#ifndef _DAT_EXT_H
#define _DAT_EXT_H

#include <dat/dat.h>
#include <dat/ext_adapter.h>
#include <dat/ext_control.h>
#include <dat/ext_io.h>
#include <dat/ext_listen.h>
#include <dat/ext_net.h>
#include <dat/ext_ud.h>

/* Bits of dat_ia_attr.extensions. Without one: DAT_MODEL_NOT_SUPPORTED. */
#define DAT_EXT_BIND_SG		BIT(0)	/* dat_rmr_bind_sg() */
#define DAT_EXT_POST_SG		BIT(1)	/* dat_ep_post_*_sg() */
#define DAT_EXT_INVALIDATE	BIT(2)	/* dat_ep_post_send_with_invalidate() */
#define DAT_EXT_REJECT_DATA	BIT(3)	/* dat_cr_reject_with_data() */
#define DAT_EXT_IMMEDIATE	BIT(4)	/* dat_ib_post_rdma_write_immed() */
#define DAT_EXT_ATOMIC		BIT(5)	/* fetch and add, compare and swap */
#define DAT_EXT_WATCH		BIT(6)	/* dat_registry_watch() hears of its changes */
#define DAT_EXT_UD		BIT(7)	/* datagram EPs */
#define DAT_EXT_UD_CM		BIT(8)	/* DAT_CM_UD */

/* Whole return codes, to compare with ==. */
#define DAT_ERR_ADAPTER_GONE	DAT_ERROR(DAT_ABORT, DAT_NO_SUBTYPE)
#define DAT_ERR_NO_ADDRESS	DAT_ERROR(DAT_INVALID_ADDRESS, DAT_NO_SUBTYPE)
#define DAT_ERR_LINK_DOWN \
	DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE)
#define DAT_ERR_WRONG_CONTEXT \
	DAT_ERROR(DAT_INVALID_STATE, DAT_INVALID_STATE_CONTEXT)

/**
 * dat_errno() - turn a return code into an errno
 * @ret: the code
 *
 * Context: Any context.
 * Return: zero for DAT_SUCCESS, otherwise the nearest negative errno. It is
 * -EAGAIN if the call may succeed after a completion.
 */
int dat_errno(u32 ret);

/**
 * dat_dto_errno() - turn a completion status into an errno
 * @status: the status
 *
 * Context: Any context.
 * Return: zero for DAT_DTO_SUCCESS, otherwise the nearest negative errno.
 */
int dat_dto_errno(enum dat_dto_completion_status status);

/**
 * dat_event_errno() - turn an event into an errno
 * @event: the event
 *
 * Context: Any context.
 * Return: a completion's errno; a negative errno for an error, and for the end
 * of a connection or of a connect; otherwise zero.
 */
int dat_event_errno(const struct dat_event *event);

/**
 * dat_return_name() - name a return code in one string, for a log line
 * @ret: the code
 *
 * Context: Any context.
 * Return: the name of its subtype if it has one, else that of its type, or
 * "unknown".
 */
const char *dat_return_name(u32 ret);

/**
 * dat_event_name() - name an event number
 * @number: the number
 *
 * Context: Any context.
 * Return: the name of the constant, or "unknown".
 */
const char *dat_event_name(enum dat_event_number number);

/**
 * dat_dto_status_name() - name a completion status
 * @status: the status
 *
 * Context: Any context.
 * Return: the name of the constant, or "unknown".
 */
const char *dat_dto_status_name(enum dat_dto_completion_status status);

/**
 * dat_ep_state_name() - name an EP state
 * @state: the state
 *
 * Context: Any context.
 * Return: the name of the constant, or "unknown".
 */
const char *dat_ep_state_name(enum dat_ep_state state);

/**
 * dat_end_reason_name() - name the reason for a connection's end
 * @reason: the reason
 *
 * Context: Any context.
 * Return: the name of the constant, or "unknown".
 */
const char *dat_end_reason_name(enum dat_end_reason reason);

#endif /* _DAT_EXT_H */
