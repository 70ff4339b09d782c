// SPDX-License-Identifier: GPL-2.0-only
/* The module, and cleaning up after a consumer that has unloaded. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/notifier.h>
#include <kdapl_version.h>

#include "core.h"

/* Nothing may call into a module that has gone, or use its memory. */
static int dat_module_event(struct notifier_block *nb, unsigned long state,
			    void *data)
{
	unsigned int ias = 0, callbacks = 0;
	struct module *mod = data;
	struct dat_object *obj;
	u32 cursor = 0;

	if (state != MODULE_STATE_GOING)
		return NOTIFY_DONE;

	/* The callbacks go first, since they may open IAs. */
	while ((obj = dat_lookup_owned(mod, &cursor))) {
		if (obj->type == DAT_HANDLE_TYPE_WATCH)
			callbacks += !dat_registry_unwatch(obj->handle);
		else if (obj->type == DAT_HANDLE_TYPE_ROUTE)
			callbacks += dat_route_cancel(obj->handle);
		else if (obj->type == DAT_HANDLE_TYPE_LISTENER)
			callbacks += !dat_listener_free(obj->handle);
		dat_object_put(obj);
	}
	cursor = 0;
	while ((obj = dat_lookup_owned(mod, &cursor))) {
		if (obj->type == DAT_HANDLE_TYPE_IA)
			ias += !dat_ia_close(obj->handle, DAT_CLOSE_ABRUPT_FLAG);
		dat_object_put(obj);
	}

	if (ias || callbacks)
		pr_warn("module %s unloaded without cleaning up: closed %u IAs, cancelled %u callbacks\n",
			mod->name, ias, callbacks);
	return NOTIFY_OK;
}

static struct notifier_block dat_module_notifier = {
	.notifier_call = dat_module_event,
};

static int __init dat_init(void)
{
	int err;

	dat_wq = alloc_workqueue("dat", WQ_UNBOUND, 0);
	if (!dat_wq)
		return -ENOMEM;
	err = register_pernet_subsys(&dat_pernet_ops);
	if (err) {
		destroy_workqueue(dat_wq);
		return err;
	}

	/* This fails only for a notifier that is already registered. */
	return register_module_notifier(&dat_module_notifier);
}
module_init(dat_init);

static void __exit dat_exit(void)
{
	unregister_module_notifier(&dat_module_notifier);
	unregister_pernet_subsys(&dat_pernet_ops);
	destroy_workqueue(dat_wq);
	dat_table_free();
}
module_exit(dat_exit);

MODULE_DESCRIPTION("The DAT (kDAPL 1.2) API and its provider registry");
MODULE_LICENSE("GPL");
MODULE_VERSION(KDAPL_VERSION);
