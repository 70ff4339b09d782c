// SPDX-License-Identifier: GPL-2.0-only
/* Loading the module runs all its suites. */
#include <linux/module.h>

#include "scale.h"

#ifdef CONFIG_KUNIT
kunit_test_suites(&slow_verbs_suite, &cpus_suite, &bounce_suite);
#else
static int __init scale_init(void)
{
	static struct kunit_suite *const suites[] = {
		&slow_verbs_suite, &cpus_suite, &bounce_suite,
	};

	return kit_run_suites(suites, ARRAY_SIZE(suites));
}
module_init(scale_init);

static void __exit scale_exit(void)
{
}
module_exit(scale_exit);
#endif

MODULE_DESCRIPTION("Tests of the DAT provider under many threads, CPUs and mappings");
MODULE_LICENSE("GPL");
