// SPDX-License-Identifier: GPL-2.0-only
/* Loading the module runs every suite. */
#include <linux/module.h>

#include "conformance.h"

#define WITH_SUITES(use)							\
	use(&codes_suite, &handles_suite, &ia_suite, &limits_suite, &evd_suite,	\
	    &upcall_suite, &states_suite, &connect_suite, &disconnect_suite,	\
	    &modify_suite, &listen_suite, &address_suite, &post_suite,		\
	    &transfer_suite, &lmr_suite, &rmr_suite, &srq_suite, &fast_suite,	\
	    &scatter_suite, &extensions_suite, &ends_suite, &traps_suite,	\
	    &wildcard_suite, &datagram_suite, &ucm_suite)
#define AS_ARRAY(...)	{ __VA_ARGS__ }

#ifdef CONFIG_KUNIT
WITH_SUITES(kunit_test_suites);
#else
/* The load fails if a case does. */
static int __init conformance_init(void)
{
	static struct kunit_suite *const suites[] = WITH_SUITES(AS_ARRAY);

	return kit_run_suites(suites, ARRAY_SIZE(suites));
}
module_init(conformance_init);

static void __exit conformance_exit(void)
{
}
module_exit(conformance_exit);
#endif

MODULE_DESCRIPTION("Conformance suite for the DAT API");
MODULE_LICENSE("GPL");
