/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's parameters, and its debug log. */
#ifndef IBD_CORE_PARAM_H
#define IBD_CORE_PARAM_H

#undef pr_fmt
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/printk.h>

extern bool ibd_debug;
extern bool ibd_force_iwarp;
extern unsigned int ibd_force_quirks;
extern unsigned int ibd_max_objects;

#define ibd_dbg(fmt, ...) do {						\
	if (unlikely(ibd_debug))					\
		pr_info(fmt "\n", ##__VA_ARGS__);			\
} while (0)

#endif /* IBD_CORE_PARAM_H */
