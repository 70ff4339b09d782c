// SPDX-License-Identifier: GPL-2.0-only
/* A page can be mapped for one thread without turning preemption off. */
#include <linux/highmem.h>

#ifdef PRESENT
void *probe(struct page *page)
{
	return kmap_local_page(page);
}
#else
int kmap_local_page;
#endif
