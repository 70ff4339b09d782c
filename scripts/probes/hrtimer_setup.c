// SPDX-License-Identifier: GPL-2.0-only
/* An hrtimer is initialised together with its function. */
#include <linux/hrtimer.h>

#ifdef PRESENT
void probe(struct hrtimer *timer, enum hrtimer_restart (*function)(struct hrtimer *timer))
{
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}
#else
int hrtimer_setup;
#endif
