// SPDX-License-Identifier: GPL-2.0-only
/* Opens IAs for a case, and closes them before their memory is freed. */
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include "kit.h"

static char *ia = "rxe0a";
module_param(ia, charp, 0644);
MODULE_PARM_DESC(ia, "Name of the IA that the suites open");

unsigned int kit_patience_ms = 20000;
EXPORT_SYMBOL_GPL(kit_patience_ms);
module_param_named(patience_ms, kit_patience_ms, uint, 0644);
MODULE_PARM_DESC(patience_ms, "How long a check waits before it fails");

struct kit_options kit_options;
EXPORT_SYMBOL_GPL(kit_options);
module_param_named(silent, kit_options.silent, charp, 0444);
MODULE_PARM_DESC(silent, "An address on the IA's link that nobody has");
module_param_named(unrouted, kit_options.unrouted, charp, 0444);
MODULE_PARM_DESC(unrouted, "An address to which this machine has no route");
module_param_named(slow, kit_options.slow, bool, 0444);
MODULE_PARM_DESC(slow, "Also run the cases that wait for many seconds");
module_param_named(cm, kit_options.cm, uint, 0444);
MODULE_PARM_DESC(cm, "The connection manager of each IA: 0 for rdma_cm, 1 for the UD one");

struct kit_allocation {
	struct list_head node;
	void *memory;
};

const char *kit_ia_name(void)
{
	return ia;
}
EXPORT_SYMBOL_GPL(kit_ia_name);

static void *kit_keep(struct kit *kit, void *memory)
{
	struct kit_allocation *allocation;

	allocation = kmalloc(sizeof(*allocation), GFP_KERNEL);
	if (allocation) {
		allocation->memory = memory;
		list_add(&allocation->node, &kit->allocations);
	} else {
		kvfree(memory);
	}
	KIT_TRUE(kit->test, allocation && memory);
	return memory;
}

void *kit_alloc(struct kit *kit, size_t size)
{
	return kit_keep(kit, kzalloc(size, GFP_KERNEL));
}
EXPORT_SYMBOL_GPL(kit_alloc);

void *kit_valloc(struct kit *kit, size_t size)
{
	return kit_keep(kit, vzalloc(size));
}
EXPORT_SYMBOL_GPL(kit_valloc);

struct dat_evd *kit_evd(struct kit *kit, enum dat_evd_flags flags)
{
	struct dat_evd *evd;

	KIT_OK(kit->test, dat_evd_kcreate(kit->ia, KIT_QLEN, DAT_UPCALL_DISABLE,
					  NULL, flags, &evd));
	return evd;
}
EXPORT_SYMBOL_GPL(kit_evd);

struct kit *kit_open(struct kunit *test, const char *name)
{
	struct kit *kit = kunit_kzalloc(test, sizeof(*kit), GFP_KERNEL);
	struct kit *first = test->priv;
	struct dat_ia_status status;
	struct sockaddr *address;

	KIT_TRUE(test, kit);
	kit->test = test;
	kit->name = name;
	INIT_LIST_HEAD(&kit->allocations);
	if (first) {
		kit->next = first->next;
		first->next = kit;
	} else {
		test->priv = kit;
	}

	KIT_OK(test, dat_ia_open(name, KIT_QLEN, &kit->async, &kit->ia));
	KIT_OK(test, dat_ia_query(kit->ia, NULL, DAT_IA_FIELD_ALL, &kit->attr,
				  DAT_PROVIDER_FIELD_ALL, &kit->provider));
	KIT_OK(test, dat_registry_query(name, &status, NULL, 0));
	if (kit_options.cm)
		KIT_OK(test, dat_ia_set_cm(kit->ia, kit_options.cm));
	KIT_OK(test, dat_pz_create(kit->ia, &kit->pz));

	kit->iwarp = status.transport == DAT_TRANSPORT_IWARP;
	address = kit->attr.ia_address_ptr;
	memcpy(&kit->address, address, address->sa_family == AF_INET ?
	       sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6));
	return kit;
}
EXPORT_SYMBOL_GPL(kit_open);

int kit_init(struct kunit *test)
{
	test->priv = NULL;
	kit_open(test, ia);
	return 0;
}
EXPORT_SYMBOL_GPL(kit_init);

void kit_exit(struct kunit *test)
{
	struct kit_allocation *allocation, *next;
	enum dat_handle_type type;
	struct kit *kit;

	for (kit = test->priv; kit; kit = kit->next) {
		if (dat_get_handle_type(kit->ia, &type) == DAT_SUCCESS)
			KUNIT_EXPECT_EQ(test, 0, dat_ia_close(kit->ia,
							      DAT_CLOSE_DEFAULT));
	}
	for (kit = test->priv; kit; kit = kit->next) {
		list_for_each_entry_safe(allocation, next, &kit->allocations,
					 node) {
			kvfree(allocation->memory);
			kfree(allocation);
		}
	}
	/* The runs of a case with parameters share their struct kunit. */
	test->priv = NULL;
}
EXPORT_SYMBOL_GPL(kit_exit);

MODULE_DESCRIPTION("KUnit fixture for tests of the DAT API");
MODULE_LICENSE("GPL");
