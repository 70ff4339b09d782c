/* SPDX-License-Identifier: GPL-2.0-only */
/* What check.c and wire.c need to build in user space as well. */
#ifndef KDT_PORTABLE_H
#define KDT_PORTABLE_H

#ifdef __KERNEL__
#include <linux/string.h>
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#endif

#include <uapi/kdapltest.h>

#endif /* KDT_PORTABLE_H */
