/* SPDX-License-Identifier: GPL-2.0-only */
/* -T F: the cases, and what the runner gives each of them. */
#ifndef KDT_FUNCTION_H
#define KDT_FUNCTION_H

#include "kdapltest.h"

#define KDT_FIXTURE_BYTES	1024

/*
 * Each case has an IA of its own, with a PZ and an EVD for every stream. The
 * runner's abrupt close frees whatever the case leaves. A case goes on after a
 * failed check, which is safe since no handle can be misused.
 */
struct kdt_fixture {
	struct kdt_job job;
	struct dat_ia *ia;
	struct dat_evd *async_evd;
	struct dat_pz *pz;
	struct dat_evd *evd;
	void *buffer;
	struct dat_ia_attr ia_attr;
	struct dat_provider_attr provider_attr;
	bool unsupported;
};

struct kdt_case {
	const char *title;
	void (*run)(struct kdt_fixture *fixture);
};

struct kdt_feature {
	const struct kdt_case *cases;
	u32 count;
};

extern const struct kdt_feature kdt_features[KDAPLTEST_FEATURE_QUERYINFO + 1];

/* @want is a whole return code, or a type to allow any subtype. */
bool kdt_expect_code(struct kdt_fixture *fixture, const char *call, u32 got, u32 want);
void kdt_expect_true(struct kdt_fixture *fixture, const char *claim, bool holds);

#define EXPECT(fixture, want, call)	kdt_expect_code(fixture, #call, call, want)
#define SUCCEEDS(fixture, call)		kdt_expect_code(fixture, #call, call, DAT_SUCCESS)
#define HOLDS(fixture, claim)		kdt_expect_true(fixture, #claim, claim)

#endif /* KDT_FUNCTION_H */
