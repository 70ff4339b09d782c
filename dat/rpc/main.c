// SPDX-License-Identifier: GPL-2.0-only
/* The module: its files in debugfs, which are not an ABI, and what a consumer leaves behind. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>
#include <kdapl_version.h>

#include "client/client.h"
#include "service/service.h"

static struct dentry *rpc_debugfs;

DEFINE_SHOW_ATTRIBUTE(rpc_sessions);
DEFINE_SHOW_ATTRIBUTE(rpc_services);

/* This comes after a module's exit function, and while its callbacks still exist. */
static int rpc_module_event(struct notifier_block *block, unsigned long state, void *data)
{
	struct module *module = data;
	struct dat_rpc_session *session;
	struct dat_rpc_service *service;

	if (state != MODULE_STATE_GOING)
		return NOTIFY_DONE;
	while ((session = rpc_session_of(module))) {
		rpc_log(warn, &session->end, "unloaded without closing a session");
		dat_rpc_close(session);
	}
	while ((service = rpc_service_of(module))) {
		rpc_log(warn, &service->end, "unloaded without ending a service");
		dat_rpc_unlisten(service);
	}
	return NOTIFY_OK;
}

static struct notifier_block rpc_module_notifier = { .notifier_call = rpc_module_event };

static int __init rpc_init(void)
{
	int err;

	rpc_request_wq = alloc_workqueue("dat_rpc",
					 WQ_PERCPU | WQ_MEM_RECLAIM | COMPAT_WQ_MAY_HOG, 0);
	if (!rpc_request_wq)
		return -ENOMEM;
	rpc_close_wq = alloc_workqueue("dat_rpc_close", WQ_UNBOUND, 0);
	if (!rpc_close_wq) {
		err = -ENOMEM;
		goto destroy_request_wq;
	}
	err = register_module_notifier(&rpc_module_notifier);
	if (err)
		goto destroy_close_wq;
	rpc_debugfs = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("sessions", 0400, rpc_debugfs, NULL, &rpc_sessions_fops);
	debugfs_create_file("services", 0400, rpc_debugfs, NULL, &rpc_services_fops);
	return 0;

destroy_close_wq:
	destroy_workqueue(rpc_close_wq);
destroy_request_wq:
	destroy_workqueue(rpc_request_wq);
	return err;
}
module_init(rpc_init);

static void __exit rpc_exit(void)
{
	debugfs_remove(rpc_debugfs);
	unregister_module_notifier(&rpc_module_notifier);
	destroy_workqueue(rpc_close_wq);
	destroy_workqueue(rpc_request_wq);
}
module_exit(rpc_exit);

MODULE_DESCRIPTION("Calls with replies over DAT, with reconnecting and multipath");
MODULE_VERSION(KDAPL_VERSION);
MODULE_LICENSE("GPL");
