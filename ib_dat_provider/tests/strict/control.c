// SPDX-License-Identifier: GPL-2.0-only
/* Fault injection, the count of broken rules, and their debugfs files. */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "strict.h"

struct strict_controls strict_controls = {
	.failed = "none",
	.latency_us = 20,
	.warn = true,
};
EXPORT_SYMBOL_GPL(strict_controls);

module_param_named(instant, strict_controls.instant, bool, 0644);
MODULE_PARM_DESC(instant, "Complete work inside the post and move no data");

static struct dentry *strict_debugfs;

/* Every verb that can fail asks here first. Any context. */
bool strict_verb_fails(struct strict_dev *dev, const char *verb)
{
	atomic_inc(&strict_controls.verbs);
	if (atomic_dec_if_positive(&strict_controls.fail_nth))
		return false;
	WRITE_ONCE(strict_controls.failed, verb);
	dev_dbg(&dev->ib.dev, "failing %s on request\n", verb);
	return true;
}

void strict_verb_sleeps(void)
{
	might_sleep();
	if (READ_ONCE(strict_controls.slow_task) == current)
		strict_controls.slow_verb();
}

/* For what no correct consumer does, whatever its peer does. Returns -EINVAL. */
int strict_violation(struct strict_dev *dev, const char *rule)
{
	atomic_inc(&strict_controls.violations);
	if (!WARN(READ_ONCE(strict_controls.warn), "%s: violation: %s\n", dev_name(&dev->ib.dev), rule))
		dev_info_ratelimited(&dev->ib.dev, "violation: %s\n", rule);
	return -EINVAL;
}

static int strict_failed_show(struct seq_file *file, void *unused)
{
	seq_printf(file, "%s\n", READ_ONCE(strict_controls.failed));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(strict_failed);

static ssize_t strict_fatal_write(struct file *file, const char __user *text, size_t size,
				  loff_t *pos)
{
	char name[IB_DEVICE_NAME_MAX] = {};

	if (size >= sizeof(name))
		return -ENAMETOOLONG;
	if (copy_from_user(name, text, size))
		return -EFAULT;
	return strict_raise_fatal(strim(name)) ?: size;
}

static const struct file_operations strict_fatal_fops = {
	.owner = THIS_MODULE,
	.write = strict_fatal_write,
};

void strict_debugfs_create(void)
{
	struct dentry *dir = debugfs_create_dir(KBUILD_MODNAME, NULL);

	debugfs_create_atomic_t("fail_nth", 0600, dir, &strict_controls.fail_nth);
	debugfs_create_atomic_t("verbs", 0400, dir, &strict_controls.verbs);
	debugfs_create_atomic_t("violations", 0400, dir, &strict_controls.violations);
	debugfs_create_atomic_t("objects", 0400, dir, &strict_controls.objects);
	debugfs_create_file("failed", 0400, dir, NULL, &strict_failed_fops);
	debugfs_create_u32("latency_us", 0600, dir, &strict_controls.latency_us);
	debugfs_create_u32("send_delay_ms", 0600, dir, &strict_controls.send_delay_ms);
	debugfs_create_bool("hold", 0600, dir, &strict_controls.hold);
	debugfs_create_bool("instant", 0600, dir, &strict_controls.instant);
	debugfs_create_bool("silent_port", 0600, dir, &strict_controls.silent_port);
	debugfs_create_bool("no_loopback", 0600, dir, &strict_controls.no_loopback);
	debugfs_create_bool("lose_datagrams", 0600, dir, &strict_controls.lose_datagrams);
	debugfs_create_bool("reuse_numbers", 0600, dir, &strict_controls.reuse_numbers);
	debugfs_create_bool("warn", 0600, dir, &strict_controls.warn);
	debugfs_create_file("fatal", 0200, dir, NULL, &strict_fatal_fops);
	strict_debugfs = dir;
}

void strict_debugfs_remove(void)
{
	debugfs_remove(strict_debugfs);
}
