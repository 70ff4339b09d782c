/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The DAT 1.2 API for kernel modules. <dat/ext.h> adds extensions, and
 * <dat/kdat.h> the specification's typedefs.
 *
 * These hold for every call, and are not repeated:
 *
 * - It may be called from several threads at once.
 * - A null, freed or wrong-type handle, or one of another IA, gives
 *   DAT_INVALID_HANDLE. The subtype names the type that was wanted, or for an
 *   EVD its role, if it has one in the call.
 * - A bad value or a missing pointer gives DAT_INVALID_PARAMETER. The subtype
 *   is the position of the argument. So does an undefined bit in a mask or in
 *   flags.
 * - A call that fails changes nothing.
 * - A call from a context that it does not allow gives DAT_INVALID_STATE_CONTEXT
 *   and a line in the log, where that can be told: in an interrupt, with softirqs
 *   off, or in an upcall.
 * - A call that the IA's provider does not offer gives DAT_MODEL_NOT_SUPPORTED.
 * - Once the adapter has gone, a call that needs it gives DAT_ABORT. Queries,
 *   dequeues, frees and the close still work, and posts on an EP are flushed.
 * - A later release may add members to the end of a structure, and values to an
 *   enum. So zero what you do not set, and ignore events that you do not know.
 */
#ifndef _DAT_DAT_H
#define _DAT_DAT_H

#include <dat/errors.h>
#include <dat/types.h>
#include <dat/ia.h>
#include <dat/evd.h>
#include <dat/memory.h>
#include <dat/ep.h>
#include <dat/listen.h>
#include <dat/srq.h>

#endif /* _DAT_DAT_H */
