// SPDX-License-Identifier: GPL-2.0-only
/* The parameters, the list of scenarios, and the verdict. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "races.h"

#define MAX_REPORTS	10

struct race_options race_options = { .count = 100, .timeout_ms = 30000, .expect = "" };

static char *ia = "rxe0a";
module_param(ia, charp, 0444);
MODULE_PARM_DESC(ia, "The IA to use");

static char *scenario = "";
module_param(scenario, charp, 0444);
MODULE_PARM_DESC(scenario, "The scenario to run");

static char *peer;
module_param(peer, charp, 0444);
MODULE_PARM_DESC(peer, "The address to connect to; by default the IA's own");

static char *server_ia;
module_param(server_ia, charp, 0444);
MODULE_PARM_DESC(server_ia, "Serve the port too, on this IA");

module_param_named(port, race_options.port, uint, 0444);
MODULE_PARM_DESC(port, "The port to connect to or to serve");
module_param_named(count, race_options.count, uint, 0444);
MODULE_PARM_DESC(count, "How often to repeat");
module_param_named(timeout_ms, race_options.timeout_ms, uint, 0444);
MODULE_PARM_DESC(timeout_ms, "The timeout of a connect");
module_param_named(read_size, race_options.read_size, uint, 0444);
MODULE_PARM_DESC(read_size, "The longest RDMA read of a client; by default 16 KiB");
module_param_named(settle_ms, race_options.settle_ms, uint, 0444);
MODULE_PARM_DESC(settle_ms, "The pause before memory is weighed");
module_param_named(expect, race_options.expect, charp, 0444);
MODULE_PARM_DESC(expect, "The name of the event that ends a failed connect");
module_param_named(softirq, race_options.softirq, bool, 0444);
MODULE_PARM_DESC(softirq, "Take completions in softirq context");
module_param_named(proceed, race_options.proceed, bool, 0644);
MODULE_PARM_DESC(proceed, "Set it to tell a waiting scenario that the link is cut");

static const struct scenario {
	const char *name;
	bool (*run)(struct rig *rig);
	bool stays;	/* goes on in upcalls until the module is unloaded */
} scenarios[] = {
	{ "free_in_upcalls", race_free_in_upcalls },
	{ "poll_in_upcall", race_poll_in_upcall },
	{ "flood", race_flood },
	{ "crowded_queue", race_crowded_queue },
	{ "broken_transfers", race_broken_transfers },
	{ "busy_keepalive", race_busy_keepalive },
	{ "empty_after_read", race_empty_after_read },
	{ "failed_connects", race_failed_connects },
	{ "outcomes", race_outcomes },
	{ "cycles", race_cycles },
	{ "serve", race_serve, true },
	{ "traffic", race_traffic },
	{ "traffic_until_lost", race_traffic_until_lost },
	{ "idle_until_lost", race_idle_until_lost },
	{ "stuck_teardown", race_stuck_teardown },
	{ "silent_peer", race_silent_peer },
	{ "stuck_registration", race_stuck_registration },
	{ "interrupted_registration", race_interrupted_registration },
	{ "acceptor_speaks_first", race_acceptor_speaks_first },
	{ "waiting_connects", race_waiting_connects },
	{ "close_under_upcall", race_close_under_upcall },
	{ "reconnect_without_io", race_reconnect_without_io },
};

static struct rig rig, server;
static atomic_t failures;

bool race_check(bool holds, const char *what, const char *file, int line)
{
	if (!holds && atomic_inc_return(&failures) <= MAX_REPORTS)
		pr_err("FAIL %s:%d: %s\n", kbasename(file), line, what);
	return holds;
}

bool race_returned(u32 ret, u32 type, const char *call, const char *file, int line)
{
	if (DAT_GET_TYPE(ret) == type)
		return true;
	if (atomic_inc_return(&failures) <= MAX_REPORTS)
		pr_err("FAIL %s:%d: %s from %s\n", kbasename(file), line,
		       dat_return_name(ret), call);
	return false;
}

bool race_failed(void)
{
	return atomic_read(&failures);
}

static int run(const struct scenario *chosen)
{
	bool finished = (!server_ia ||
			 (rig_open(&server, server_ia, NULL) && race_serve(&server))) &&
			rig_open(&rig, ia, peer) && chosen->run(&rig);

	if (!chosen->stays)
		rig_close(&rig);
	rig_close(&server);
	finished &= !race_failed();
	pr_info("%s %s on %s\n", finished ? "PASS" : "FAIL", scenario, ia);
	if (finished)
		return 0;
	rig_close(&rig);
	return -EIO;
}

static int __init races_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(scenarios); i++)
		if (!strcmp(scenarios[i].name, scenario))
			return run(&scenarios[i]);
	pr_err("there is no scenario \"%*pE\"\n", (int)strlen(scenario), scenario);
	return -EINVAL;
}
module_init(races_init);

static void __exit races_exit(void)
{
	rig_close(&rig);
}
module_exit(races_exit);

MODULE_DESCRIPTION("Scenarios of races, floods and lost peers for the DAT API");
MODULE_LICENSE("GPL");
