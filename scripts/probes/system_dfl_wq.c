// SPDX-License-Identifier: GPL-2.0-only
/* The system's unbound workqueue has a new name, and the old one logs a line. */
#include <linux/workqueue.h>

#ifdef PRESENT
struct workqueue_struct **probe = &system_dfl_wq;
#else
int system_dfl_wq;
#endif
