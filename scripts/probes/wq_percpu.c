// SPDX-License-Identifier: GPL-2.0-only
/* A workqueue that is bound to CPUs says so. */
#include <linux/workqueue.h>

#ifdef PRESENT
unsigned int probe = WQ_PERCPU;
#else
int WQ_PERCPU;
#endif
