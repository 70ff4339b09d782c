// SPDX-License-Identifier: GPL-2.0-only
#include "ep.h"

#define CREATE_TRACE_POINTS
#include "queue/trace.h"
