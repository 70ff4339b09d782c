// SPDX-License-Identifier: GPL-2.0-only
/* There is a local lock for code that has softirqs off. */
#include <linux/irqflags.h>
#include <linux/local_lock.h>
#include <linux/percpu.h>
#include <linux/sched.h>

#ifdef PRESENT
void probe(local_lock_t __percpu *lock)
{
	local_lock_nested_bh(lock);
}
#elif defined(local_lock_nested_bh)
#error "local_lock_nested_bh() exists"
#endif
