// SPDX-License-Identifier: GPL-2.0-only
/* -T F: the checks that a case makes. The first that fails gives the case its reason. */
#include "function.h"

bool kdt_expect_code(struct kdt_fixture *fixture, const char *call, u32 got, u32 want)
{
	u32 code = want && !(want & DAT_CLASS_ERROR) ? DAT_ERROR(want, 0) : want;

	if (got == want || (want && DAT_GET_TYPE(got) == want))
		return true;
	kdt_set_error(&fixture->job, KDAPLTEST_FAILED, "%.*s returned %s (%#x), not %s",
		      (int)strcspn(call, "("), call, dat_return_name(got), got,
		      dat_return_name(code));
	return false;
}

void kdt_expect_true(struct kdt_fixture *fixture, const char *claim, bool holds)
{
	if (!holds)
		kdt_set_error(&fixture->job, KDAPLTEST_FAILED, "expected %s", claim);
}
