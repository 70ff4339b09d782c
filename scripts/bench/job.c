// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each twin is a file in /sys/kernel/debug/dat_bench/. Write a job to it as
 * NAME=VALUE words; a read then runs the job and gives one line of JSON.
 */
#include <linux/debugfs.h>
#include <linux/inet.h>
#include <linux/log2.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "driver.h"

#define BENCH_MAX_JOB		512
#define BENCH_MAX_CONNECTIONS	100000
/* A result that did not fit would make seq_file run the job again. */
#define BENCH_MAX_RESULT	SZ_256K

static struct dentry *bench_dir;
static DEFINE_MUTEX(bench_mutex);	/* one job at a time; guards the text */
static char bench_text[BENCH_MAX_JOB];

static const char *const bench_tests[] = { "stream", "calls", "register", "connect", NULL };
static const char *const bench_ops[] = { "send", "write", "read", "fence", "bind", NULL };
static const char *const bench_modes[] = { "poll", "softirq", "process", NULL };
static const char *const bench_cms[] = { "rdma", "ud", NULL };

#define BENCH_KEY(field) .name = #field, .offset = offsetof(struct bench_job, field)

static const struct bench_key {
	const char *name;
	size_t offset;
	const char *const *words;
	u32 min, max;
} bench_keys[] = {
	{ BENCH_KEY(test), .words = bench_tests },
	{ BENCH_KEY(op), .words = bench_ops },
	{ BENCH_KEY(mode), .words = bench_modes },
	{ BENCH_KEY(size), .min = 1, .max = SZ_1M },
	{ BENCH_KEY(depth), .min = 1, .max = BENCH_MAX_DEPTH },
	{ BENCH_KEY(count), .min = 1, .max = SZ_16M },
	{ BENCH_KEY(runs), .min = 1, .max = BENCH_MAX_RUNS },
	{ BENCH_KEY(connections), .min = 1, .max = BENCH_MAX_CONNECTIONS },
	{ BENCH_KEY(regions), .min = 1, .max = SZ_1M },
	{ BENCH_KEY(warm_up), .max = 1 },
	{ BENCH_KEY(verify), .max = 1 },
	{ BENCH_KEY(allocations), .max = 1 },
	{ BENCH_KEY(memory), .max = 1 },
	{ BENCH_KEY(spare), .max = BENCH_DEFAULT_QUEUE },
	{ BENCH_KEY(profile), .max = 1 },
	{ BENCH_KEY(cm), .words = bench_cms },
	{ BENCH_KEY(segments), .min = 1, .max = BENCH_DEFAULT_SEGMENTS },
	{ BENCH_KEY(fence), .max = 1 },
	{ BENCH_KEY(sync), .max = 1 },
	{ BENCH_KEY(burst), .max = 1 },
};

static bool bench_parse_value(const struct bench_key *key, const char *text, u32 *value)
{
	int index;

	if (!key->words)
		return !kstrtou32(text, 10, value) && *value >= key->min && *value <= key->max;
	index = match_string(key->words, -1, text);
	*value = index;
	return index >= 0;
}

/* Returns what is wrong, or NULL. The user's text never reaches the result. */
static const char *bench_parse_word(char *word, struct bench_job *job)
{
	const char *name = strsep(&word, "=");
	const struct bench_key *key;

	if (word && !strcmp(name, "address"))
		return inet_pton_with_scope(&init_net, AF_UNSPEC, word, NULL, &job->address) ?
		       "address" : NULL;
	for (key = bench_keys; word && key < bench_keys + ARRAY_SIZE(bench_keys); key++)
		if (!strcmp(name, key->name))
			return bench_parse_value(key, word, (void *)job + key->offset) ?
			       NULL : key->name;
	return "word, which is no known NAME=VALUE";
}

static const char *bench_check(const struct bench_twin *twin, const struct bench_job *job)
{
	if (!job->address.ss_family)
		return "address";
	if (job->op == BENCH_FENCE)
		return "op";
	if (!is_power_of_2(job->depth) || (job->op == BENCH_BIND && job->depth > 1))
		return "depth, which must be a power of two, and 1 for binds";
	if (!twin->register_once && !twin->stream &&
	    (job->test != BENCH_STREAM || job->op != BENCH_SEND || job->size > 256))
		return "job for datagrams, which is a stream of sends of up to 256 bytes";
	if (job->size % job->segments)
		return "segments, which must divide the size";
	if (job->burst && !twin->bursts)
		return "burst, which this twin cannot make";
	if (job->test != BENCH_CONNECT && (!is_power_of_2(job->count) || job->count < job->depth))
		return "count, which must be a power of two and at least the depth";
	if (job->test == BENCH_CONNECT && job->count * job->runs > BENCH_MAX_CONNECTIONS)
		return "count, which makes too many connections";
	if (job->connections > 1 && !twin->stream &&
	    (job->test != BENCH_STREAM || job->op != BENCH_WRITE || job->depth > 1))
		return "connections, since several need a stream of writes at depth 1";
	return NULL;
}

static const char *bench_parse(const struct bench_twin *twin, char *text, struct bench_job *job)
{
	const char *wrong = NULL;
	char *word;

	while (!wrong && (word = strsep(&text, "\n\t ")))
		if (*word)
			wrong = bench_parse_word(word, job);
	return wrong ?: bench_check(twin, job);
}

static int bench_show(struct seq_file *out, void *unused)
{
	struct bench_job job = {
		.op = BENCH_WRITE, .mode = BENCH_PROCESS, .size = 64, .depth = 1, .count = 16,
		.runs = 1, .warm_up = 1, .connections = 1, .regions = 1, .verify = 1, .segments = 1,
	};
	const char *wrong;

	if (mutex_lock_killable(&bench_mutex))
		return -EINTR;
	wrong = bench_parse(out->private, bench_text, &job);
	bench_text[0] = '\0';
	seq_putc(out, '{');
	if (wrong)
		seq_printf(out, "\"error\": \"bad %s\"", wrong);
	else
		bench_measure(out->private, &job, out);
	seq_puts(out, "}\n");
	mutex_unlock(&bench_mutex);
	return 0;
}

static int bench_open(struct inode *inode, struct file *file)
{
	return single_open_size(file, bench_show, inode->i_private, BENCH_MAX_RESULT);
}

static ssize_t bench_write(struct file *file, const char __user *text, size_t length, loff_t *pos)
{
	bool lost;

	if (length >= sizeof(bench_text))
		return -E2BIG;
	if (mutex_lock_killable(&bench_mutex))
		return -EINTR;
	lost = copy_from_user(bench_text, text, length);
	bench_text[lost ? 0 : length] = '\0';
	mutex_unlock(&bench_mutex);
	return lost ? -EFAULT : length;
}

static const struct file_operations bench_fops = {
	.owner = THIS_MODULE,
	.open = bench_open,
	.read = seq_read,
	.write = bench_write,
	.release = single_release,
};

/* Waits for a running job. */
void bench_remove_twins(struct bench_twin *twins, int count)
{
	while (count--)
		debugfs_remove(twins[count].file);
}
EXPORT_SYMBOL_GPL(bench_remove_twins);

int bench_add_twins(struct bench_twin *twins, int count)
{
	for (int i = 0; i < count; i++) {
		struct bench_twin *twin = &twins[i];

		twin->file = debugfs_create_file(twin->name, 0600, bench_dir, twin, &bench_fops);
		if (IS_ERR(twin->file)) {
			bench_remove_twins(twins, i);
			return PTR_ERR(twin->file);
		}
	}
	return 0;
}
EXPORT_SYMBOL_GPL(bench_add_twins);

static int __init bench_init(void)
{
	bench_dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
	return PTR_ERR_OR_ZERO(bench_dir);
}
module_init(bench_init);

static void __exit bench_exit(void)
{
	debugfs_remove(bench_dir);
}
module_exit(bench_exit);

MODULE_DESCRIPTION("Driver of the kDAPL benchmark");
MODULE_LICENSE("GPL");
