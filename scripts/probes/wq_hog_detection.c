// SPDX-License-Identifier: GPL-2.0-only
/* Workqueues notice an item that hogs its CPU. That has no symbol, but WQ_BH came later. */
#include <linux/workqueue.h>

#ifdef PRESENT
unsigned int probe = WQ_BH;
#else
int WQ_BH;
#endif
