// SPDX-License-Identifier: GPL-2.0-only
/*
 * A test writes a command to /sys/module/dat_faults/parameters/command, and
 * reads the report from the same file. The write fails if any check has failed
 * since the last read. The parameter's own lock keeps commands apart.
 *
 * The module closes nothing when it unloads: that is one of the faults.
 */
#include <linux/module.h>
#include <linux/string.h>

#include "faults.h"

static DEFINE_SPINLOCK(report_lock);
static char report_text[PAGE_SIZE];
static size_t report_length;
static bool report_is_bad;

void report(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	spin_lock_bh(&report_lock);
	report_length += vscnprintf(report_text + report_length,
				    sizeof(report_text) - report_length, format, args);
	spin_unlock_bh(&report_lock);
	va_end(args);
}

void complain(const struct rig *rig, const char *format, ...)
{
	va_list args;
	struct va_format text = { format, &args };

	va_start(args, format);
	report("FAILED %s: %pV\n", rig->name, &text);
	va_end(args);
	WRITE_ONCE(report_is_bad, true);
}

bool complained(void)
{
	return READ_ONCE(report_is_bad);
}

bool rig_check(const struct rig *rig, bool holds, const char *otherwise)
{
	if (!holds)
		complain(rig, "%s", otherwise);
	return holds;
}

bool rig_check_return(const struct rig *rig, u32 ret, u32 wanted, const char *call)
{
	if (ret != wanted)
		complain(rig, "%s gave %#x (%s), not %s", call, ret, dat_return_name(ret),
			 dat_return_name(wanted));
	return ret == wanted;
}

/* Reports what dat_ia_open() returns. */
static int try_open(char **argv)
{
	struct dat_evd *async_evd = NULL;
	struct dat_ia *ia;
	u32 ret = dat_ia_open(argv[0], 8, &async_evd, &ia);

	report("%#x\n", ret);
	return ret ? 0 : dat_errno(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
}

static const struct {
	const char *name;
	int arguments;
	int (*run)(char **argv);
} commands[] = {
	{ "open", 1, try_open },			/* IA */
	{ "use", 1, hold_use },				/* IA */
	{ "fail-allocations", 2, sweep_allocations },	/* IA CASE */
	{ "fail-verbs", 2, sweep_verbs },		/* IA CASE */
	{ "hold", 2, hold_start },			/* IA SILENT_ADDRESS */
	{ "transfer", 0, hold_start_traffic },
	{ "redirect", 1, hold_redirect },		/* ADDRESS */
	{ "expect-seen", 2, watch_expect },		/* IA STATE */
	{ "expect-working", 0, hold_expect_working },
	{ "expect-gone", 0, hold_expect_gone },
	{ "expect-adapter-blamed", 0, hold_expect_adapter_blamed },
	{ "expect-link-down", 0, hold_expect_link_down },
	{ "expect-link-up", 0, hold_expect_link_up },
	{ "expect-no-address", 0, hold_expect_no_address },
	{ "free", 0, hold_free },
	{ "close", 0, hold_close },
};

static int command_set(const char *line, const struct kernel_param *param)
{
	int argc, i, err = -EINVAL;
	char **argv = argv_split(GFP_KERNEL, line, &argc);

	if (!argv)
		return -ENOMEM;
	for (i = 0; i < ARRAY_SIZE(commands); i++)
		if (argc == commands[i].arguments + 1 && !strcmp(argv[0], commands[i].name))
			err = commands[i].run(argv + 1);
	argv_free(argv);
	return complained() ? -EPROTO : err;
}

static int command_get(char *page, const struct kernel_param *param)
{
	int length;

	spin_lock_bh(&report_lock);
	length = report_length;
	memcpy(page, report_text, length);
	report_length = 0;
	WRITE_ONCE(report_is_bad, false);
	spin_unlock_bh(&report_lock);
	return length;
}

static const struct kernel_param_ops command_ops = {
	.set = command_set,
	.get = command_get,
};
module_param_cb(command, &command_ops, NULL, 0600);
MODULE_PARM_DESC(command, "Write a command, and read its report");

static int __init faults_init(void)
{
	return 0;
}
module_init(faults_init);

static void __exit faults_exit(void)
{
	hold_stop_traffic();
}
module_exit(faults_exit);

MODULE_DESCRIPTION("A DAT consumer for tests of faults");
MODULE_LICENSE("GPL");
