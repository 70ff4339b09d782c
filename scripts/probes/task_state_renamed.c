// SPDX-License-Identifier: GPL-2.0-only
/* A task's state has two underscores in front. */
#include <linux/sched.h>

#ifdef PRESENT
size_t probe = offsetof(struct task_struct, __state);
#else
size_t probe = offsetof(struct task_struct, state);
#endif
