// SPDX-License-Identifier: GPL-2.0-only
/* -T F: runs the chosen cases of function_cases.c. A failed case fails the run. */
#include <linux/slab.h>

#include "function.h"

#define QLEN	8

static bool set_up(struct kdt_fixture *f)
{
	f->buffer = kzalloc(KDT_FIXTURE_BYTES, GFP_KERNEL);
	if (!f->buffer) {
		kdt_set_error(&f->job, KDAPLTEST_FAILED, "cannot allocate a buffer");
		return false;
	}
	return SUCCEEDS(f, dat_ia_open_net(f->job.session->net, f->job.session->adapter.name, QLEN,
					   &f->async_evd, &f->ia)) &&
	       SUCCEEDS(f, dat_pz_create(f->ia, &f->pz)) &&
	       SUCCEEDS(f, dat_evd_kcreate(f->ia, QLEN, DAT_UPCALL_DISABLE, NULL,
					   DAT_EVD_CR_FLAG | DAT_EVD_DTO_FLAG |
					   DAT_EVD_CONNECTION_FLAG, &f->evd));
}

/* Returns whether the case failed. */
static bool run_case(struct kdt_job *job, struct kdt_fixture *f, u32 feature, u32 number)
{
	const struct kdt_case *test = &kdt_features[feature].cases[number];
	struct kdapltest_function_result result = { .feature = feature, .number = number };

	memset(f, 0, sizeof(*f));
	kdt_job_init(&f->job, job->session, job);
	kdt_step(job, "running: %s", test->title);
	if (set_up(f))
		test->run(f);
	if (f->ia)
		SUCCEEDS(f, dat_ia_close(f->ia, DAT_CLOSE_ABRUPT_FLAG));
	kfree(f->buffer);

	if (kdt_stopped(&f->job))
		result.verdict = KDAPLTEST_VERDICT_FAIL;
	else if (f->unsupported)
		result.verdict = KDAPLTEST_VERDICT_UNSUPPORTED;
	strscpy_pad(result.title, test->title, sizeof(result.title));
	kdt_emit_text(job, KDAPLTEST_RECORD_FUNCTION, &result, sizeof(result), "%s", f->job.error);
	return result.verdict == KDAPLTEST_VERDICT_FAIL;
}

void kdt_run_function(struct kdt_job *job)
{
	const struct kdapltest_config *config = kdt_config(job);
	u32 feature, number, run = 0, failed = 0;
	struct kdt_fixture *fixture;

	if (config->cases >> kdt_features[config->feature].count) {
		kdt_set_error(job, KDAPLTEST_MISUSED, "that feature has case0 to case%u",
			      kdt_features[config->feature].count - 1);
		return;
	}
	fixture = kmalloc(sizeof(*fixture), GFP_KERNEL);
	if (!fixture) {
		kdt_set_error(job, KDAPLTEST_FAILED, "cannot allocate the test's state");
		return;
	}

	for (feature = 0; feature < ARRAY_SIZE(kdt_features); feature++) {
		if (config->feature && feature != config->feature)
			continue;
		for (number = 0; number < kdt_features[feature].count; number++) {
			if (kdt_stopped(job) || (config->cases && !(config->cases & BIT(number))))
				continue;
			failed += run_case(job, fixture, feature, number);
			run++;
		}
	}
	kfree(fixture);
	if (failed)
		kdt_set_error(job, KDAPLTEST_FAILED, "%u of %u cases failed", failed, run);
}
