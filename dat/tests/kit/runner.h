/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What runs the cases. That is KUnit where it is built into the kernel. Most
 * distributions leave it out, or make it a module that is switched off. There
 * runner.c stands in, under KUnit's names, for as much as the suites use.
 */
#ifndef DAT_KIT_RUNNER_H
#define DAT_KIT_RUNNER_H

#ifdef CONFIG_KUNIT
#include <kunit/test.h>
#else

#include <linux/completion.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <dat_compat.h>

#define KUNIT_PARAM_DESC_SIZE	128

/* One run of a case. */
struct kunit {
	void *priv;
	const void *param_value;

	/* The runner's own. */
	struct kunit_resource *resources;	/* the newest first */
	struct completion ended;
	bool failed;
	char skipped[128];			/* why, or empty */
};

/* Something to free when the run has ended. */
struct kunit_resource {
	void *data;
	void (*free)(struct kunit_resource *resource);
	struct kunit_resource *next;
};

/* A case runs once for each element of the array. */
struct kit_parameters {
	const void *array;
	size_t size;
	size_t count;
	void (*describe)(const void *parameter, char *name);
};

struct kunit_case {
	const char *name;
	void (*run)(struct kunit *test);
	const struct kit_parameters *parameters;	/* or NULL */
};

struct kunit_suite {
	const char *name;
	int (*init)(struct kunit *test);
	void (*exit)(struct kunit *test);
	struct kunit_case *test_cases;
};

int kit_run_suites(struct kunit_suite *const *suites, int count);
__printf(2, 3) void kit_fail(struct kunit *test, const char *format, ...);
__printf(2, 3) void kit_note_skip(struct kunit *test, const char *format, ...);
void *kit_add_resource(struct kunit *test, void (*free)(struct kunit_resource *resource),
		       gfp_t gfp, void *data);
void *kit_zalloc(struct kunit *test, size_t size, gfp_t gfp);
void kit_free(struct kunit *test, void *memory);

/* A macro, since objtool knows only of the kernel's own functions that they never return. */
#define kit_end_case(test)		kthread_complete_and_exit(&(test)->ended, 0)

#define KUNIT_CASE(function)		{ #function, function }
#define KUNIT_CASE_PARAM(function, array)	{ #function, function, &(array) }

#define KUNIT_ARRAY_PARAM(prefix, array, name_of)				\
	static void prefix##_describe(const void *parameter, char *name)	\
	{									\
		name_of(parameter, name);					\
	}									\
	static const struct kit_parameters prefix##_gen_params = {		\
		array, sizeof((array)[0]), ARRAY_SIZE(array), prefix##_describe	\
	}

#define KUNIT_EXPECT_EQ(test, left, right) do {					\
	if ((left) != (right))							\
		kit_fail(test, "%s:%d: %s is not %s", __FILE__, __LINE__, #left, #right); \
} while (0)

#define KUNIT_EXPECT_STREQ(test, left, right) do {				\
	const char *__left = (left), *__right = (right);			\
										\
	if (strcmp(__left, __right))						\
		kit_fail(test, "%s:%d: '%s' is not '%s'", __FILE__, __LINE__, __left, __right); \
} while (0)

#define KUNIT_ASSERT_TRUE_MSG(test, condition, ...) do {			\
	if (!(condition)) {							\
		kit_fail(test, __VA_ARGS__);					\
		kit_end_case(test);						\
	}									\
} while (0)

#define kunit_skip(test, ...) do {						\
	kit_note_skip(test, __VA_ARGS__);					\
	kit_end_case(test);							\
} while (0)

#define kunit_alloc_resource(test, init, ...) \
	({ BUILD_BUG_ON(init); kit_add_resource(test, __VA_ARGS__); })
#define kunit_info(test, format, ...) \
	((void)(test), pr_info("    # " format "\n", ##__VA_ARGS__))
#define kunit_kzalloc		kit_zalloc
#define kunit_kfree		kit_free

#endif /* CONFIG_KUNIT */
#endif /* DAT_KIT_RUNNER_H */
