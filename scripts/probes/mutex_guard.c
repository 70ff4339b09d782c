// SPDX-License-Identifier: GPL-2.0-only
/* A mutex can be held to the end of a scope. */
#include <linux/mutex.h>

#ifdef PRESENT
void probe(struct mutex *mutex)
{
	guard(mutex)(mutex);
}
#elif defined(guard)
#error "guard() exists"
#endif
