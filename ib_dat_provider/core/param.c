// SPDX-License-Identifier: GPL-2.0-only
/* The module's parameters. All but "debug" are copied into an IA when it is opened. */
#include <linux/cache.h>
#include <linux/moduleparam.h>

#include "core/param.h"

bool ibd_debug __read_mostly;
module_param_named(debug, ibd_debug, bool, 0644);
MODULE_PARM_DESC(debug, "Log connection events and failed verbs");

bool ibd_force_iwarp;
module_param_named(force_iwarp, ibd_force_iwarp, bool, 0644);
MODULE_PARM_DESC(force_iwarp, "Follow iWARP's rules for RDMA reads on any adapter; read at each open");

unsigned int ibd_force_quirks;
module_param_named(force_quirks, ibd_force_quirks, uint, 0644);
MODULE_PARM_DESC(force_quirks, "Bits of the workarounds to apply on any adapter; read at each open");

unsigned int ibd_max_objects = 131072;
module_param_named(max_objects, ibd_max_objects, uint, 0644);
MODULE_PARM_DESC(max_objects, "Most objects of each type in one open IA (default 131072); read at each open");
