// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs suites on a kernel without KUnit, and logs the results in KTAP, as KUnit would.
 *
 * A case may end at any depth of its calls, so it gets a thread that it can exit.
 * The suite's exit hook gets another, and so runs however the case has ended.
 */
#include <linux/sched/signal.h>

#include "runner.h"

static char only[64] = "*";
module_param_string(only, only, sizeof(only), 0644);
MODULE_PARM_DESC(only, "Run only SUITE or SUITE.CASE; a * at the end stands for any rest");

/* From the mildest on, since the worst of its members is a group's outcome. */
enum outcome { SKIPPED, PASSED, FAILED, OUTCOMES };

struct run {
	struct kunit test;
	const struct kunit_suite *suite;
	const struct kunit_case *what;
	unsigned int counts[OUTCOMES];
};

void kit_fail(struct kunit *test, const char *format, ...)
{
	va_list args;
	struct va_format text = { format, &args };

	va_start(args, format);
	pr_err("    # %pV\n", &text);
	va_end(args);
	test->failed = true;
}
EXPORT_SYMBOL_GPL(kit_fail);

void kit_note_skip(struct kunit *test, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(test->skipped, sizeof(test->skipped), format, args);
	va_end(args);
}
EXPORT_SYMBOL_GPL(kit_note_skip);

void *kit_add_resource(struct kunit *test, void (*free)(struct kunit_resource *resource),
		       gfp_t gfp, void *data)
{
	struct kunit_resource *resource = kmalloc(sizeof(*resource), gfp);

	if (!resource)
		return NULL;
	*resource = (struct kunit_resource){ data, free, test->resources };
	test->resources = resource;
	return data;
}
EXPORT_SYMBOL_GPL(kit_add_resource);

static void free_memory(struct kunit_resource *resource)
{
	kfree(resource->data);
}

void *kit_zalloc(struct kunit *test, size_t size, gfp_t gfp)
{
	void *memory = kzalloc(size, gfp);

	if (memory && kit_add_resource(test, free_memory, gfp, memory))
		return memory;
	kfree(memory);
	return NULL;
}
EXPORT_SYMBOL_GPL(kit_zalloc);

void kit_free(struct kunit *test, void *memory)
{
	struct kunit_resource *resource;

	for (resource = test->resources; resource; resource = resource->next)
		if (resource->data == memory)
			resource->data = NULL;
	kfree(memory);
}
EXPORT_SYMBOL_GPL(kit_free);

static int case_thread(void *data)
{
	struct run *run = data;

	if (run->suite->init && run->suite->init(&run->test))
		kit_fail(&run->test, "the suite's init hook failed");
	else
		run->what->run(&run->test);
	kit_end_case(&run->test);
}

static int cleanup_thread(void *data)
{
	struct run *run = data;

	if (run->suite->exit)
		run->suite->exit(&run->test);
	kit_end_case(&run->test);
}

static void run_in_thread(struct run *run, int (*function)(void *data))
{
	init_completion(&run->test.ended);
	if (IS_ERR(kthread_run(function, run, "dat_kit")))
		kit_fail(&run->test, "cannot start a thread");
	else
		wait_for_completion(&run->test.ended);
}

static void report(int depth, enum outcome outcome, int number, const char *name, const char *why)
{
	pr_info("%*s%s %d %s%s%s\n", 4 * depth, "", outcome == FAILED ? "not ok" : "ok", number,
		name, outcome == SKIPPED ? " # SKIP " : "", outcome == SKIPPED ? why : "");
}

static enum outcome run_once(struct run *run, const void *parameter)
{
	struct kunit *test = &run->test;
	struct kunit_resource *resource;
	enum outcome outcome;

	*test = (struct kunit){ .param_value = parameter };
	run_in_thread(run, case_thread);
	run_in_thread(run, cleanup_thread);
	while ((resource = test->resources)) {
		test->resources = resource->next;
		resource->free(resource);
		kfree(resource);
	}
	outcome = test->failed ? FAILED : test->skipped[0] ? SKIPPED : PASSED;
	run->counts[outcome]++;
	return outcome;
}

static enum outcome run_case(struct run *run)
{
	const struct kit_parameters *parameters = run->what->parameters;
	enum outcome outcome, worst = SKIPPED;
	char name[KUNIT_PARAM_DESC_SIZE];
	int count = 0;

	if (!parameters)
		return run_once(run, NULL);

	pr_info("        # Subtest: %s\n", run->what->name);
	while (count < parameters->count) {
		const void *parameter = parameters->array + count * parameters->size;

		parameters->describe(parameter, name);
		outcome = run_once(run, parameter);
		report(2, outcome, ++count, name, run->test.skipped);
		worst = max(worst, outcome);
	}
	pr_info("        1..%d\n", count);
	return worst;
}

static bool is_chosen(const struct run *run)
{
	size_t length = strcspn(only, "*\n");
	char path[160];

	snprintf(path, sizeof(path), "%s.%s", run->suite->name, run->what->name);
	return !strncmp(path, only, length) &&
	       (only[length] == '*' || !path[length] || path[length] == '.');
}

/* Returns false, and logs nothing, if no case of the suite was chosen. */
static bool run_suite(struct run *run, int number)
{
	enum outcome outcome, worst = SKIPPED;
	int count = 0;

	for (run->what = run->suite->test_cases; run->what->name; run->what++) {
		if (!is_chosen(run) || fatal_signal_pending(current))
			continue;
		if (!count)
			pr_info("    # Subtest: %s\n", run->suite->name);
		outcome = run_case(run);
		report(1, outcome, ++count, run->what->name, run->test.skipped);
		worst = max(worst, outcome);
	}
	if (count) {
		pr_info("    1..%d\n", count);
		report(0, worst, number, run->suite->name, "each case was skipped");
	}
	return count;
}

/* A kill of the loading program ends the run after the present case. */
int kit_run_suites(struct kunit_suite *const *suites, int count)
{
	struct run run = {};
	int i, number = 0;

	pr_info("KTAP version 1\n");
	for (i = 0; i < count; i++) {
		run.suite = suites[i];
		number += run_suite(&run, number + 1);
	}
	pr_info("1..%d\n", number);
	pr_info("# %u passed, %u failed, %u skipped\n", run.counts[PASSED], run.counts[FAILED],
		run.counts[SKIPPED]);
	if (fatal_signal_pending(current))
		return -EINTR;
	if (!number)
		pr_err("# No case is named '%s'\n", only);
	return number && !run.counts[FAILED] ? 0 : -EINVAL;
}
EXPORT_SYMBOL_GPL(kit_run_suites);
