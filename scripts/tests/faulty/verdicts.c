// SPDX-License-Identifier: GPL-2.0-only
/* One KUnit case of each outcome, to prove that the test bed reports them. */
#include <kunit/test.h>
#include <linux/module.h>

static int answer = 42;
module_param(answer, int, 0);
MODULE_PARM_DESC(answer, "Any other value than 42 fails a case");

static void answer_is_right(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, answer, 42);
}

static void is_skipped(struct kunit *test)
{
	kunit_skip(test, "on purpose");
}

static const int divisors[] = { 2, 7 };

static void divisor_name(const int *divisor, char *name)
{
	snprintf(name, KUNIT_PARAM_DESC_SIZE, "by %d", *divisor);
}

KUNIT_ARRAY_PARAM(divisor, divisors, divisor_name);

static void answer_divides(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, answer % *(const int *)test->param_value, 0);
}

static struct kunit_case verdicts_cases[] = {
	KUNIT_CASE(answer_is_right),
	KUNIT_CASE(is_skipped),
	KUNIT_CASE_PARAM(answer_divides, divisor_gen_params),
	{}
};

static struct kunit_suite verdicts_suite = {
	.name = "verdicts",
	.test_cases = verdicts_cases,
};
kunit_test_suite(verdicts_suite);

MODULE_DESCRIPTION("KUnit outcomes for the kDAPL test bed");
MODULE_LICENSE("GPL");
