// SPDX-License-Identifier: GPL-2.0-only
/* The call that ends a kernel thread from any depth has its prefix. */
#include <linux/kernel.h>
#include <linux/kthread.h>

#ifdef PRESENT
void (*probe)(struct completion *done, long code) = kthread_complete_and_exit;
#else
void (*probe)(struct completion *done, long code) = complete_and_exit;
#endif
