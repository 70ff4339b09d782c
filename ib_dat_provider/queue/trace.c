// SPDX-License-Identifier: GPL-2.0-only
/* Defines the tracepoints. */
#include "queue/slot.h"

#define CREATE_TRACE_POINTS
#include "queue/trace.h"
