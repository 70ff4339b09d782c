// SPDX-License-Identifier: GPL-2.0-only
/*
 * The pure parts of kdapltest.ko, built in since it exports nothing. Offsets are
 * written as numbers, so that they check those of wire.c.
 */
#include <kunit/test.h>
#include <linux/module.h>

#include "../common/check.c"
#include "../module/histogram.c"
#include "../common/wire.c"

struct word {
	u32 offset;
	u32 value;
};

/* Full of rubbish, which an encoder must not leave. */
static u8 *new_message(struct kunit *test)
{
	u8 *message = kunit_kmalloc(test, 8192, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, message);
	return memset(message, 0xa5, 8192);
}

static void set_word(u8 *message, u32 offset, u32 value)
{
	*(__le32 *)(message + offset) = cpu_to_le32(value);
}

/* The message holds these words, and zeros everywhere else. */
static void expect_words(struct kunit *test, const u8 *message, const struct word *words, int count)
{
	u8 *want = memset(new_message(test), 0, 8192);
	int i;

	for (i = 0; i < count; i++)
		set_word(want, words[i].offset, words[i].value);
	for (i = 0; i < 8192; i++)
		KUNIT_ASSERT_EQ_MSG(test, message[i], want[i], "at offset %d", i);
}

#define EXPECT_WORDS(test, message, ...) do {				\
	static const struct word words[] = { __VA_ARGS__ };		\
	expect_words(test, message, words, ARRAY_SIZE(words));		\
} while (0)

static struct kdapltest_config *transaction(struct kunit *test)
{
	struct kdapltest_config *config = kunit_kzalloc(test, sizeof(*config), GFP_KERNEL);
	static const struct kdapltest_plan plan = {
		.test = KDAPLTEST_TRANSACTION,
		.flags = KDAPLTEST_PLAN_POLL | KDAPLTEST_PLAN_RSP,
		.iterations = 70000, .threads = 3, .endpoints = 5, .num_ops = 3,
		.ops = {
			{ KDAPLTEST_OP_SEND, KDAPLTEST_OP_PAIRED, 1024, 3 },
			{ KDAPLTEST_OP_SEND, KDAPLTEST_OP_BY_SERVER | KDAPLTEST_OP_PAIRED, 256, 2 },
			{ KDAPLTEST_OP_WRITE, KDAPLTEST_OP_BY_SERVER, 4096, 1 },
		},
	};

	KUNIT_ASSERT_NOT_NULL(test, config);
	config->qualifier = 62000;
	config->plan = plan;
	return config;
}

static void hello_names_the_test_and_counts_connections(struct kunit *test)
{
	u8 *message = new_message(test);
	u32 type = 0;

	kdt_encode_hello(message, &transaction(test)->plan);
	EXPECT_WORDS(test, message, { 0, 6 }, { 4, 1 }, { 8, 1 }, { 12, 15 });
	KUNIT_EXPECT_NULL(test, kdt_decode_hello(message, &type));
	KUNIT_EXPECT_EQ(test, type, 1);
}

static void a_wrong_hello_is_refused(struct kunit *test)
{
	static const struct word faults[] = {
		{ 0, 5 }, { 0, 7 }, { 4, 0 }, { 8, 0 }, { 8, 3 }, { 8, 5 }, { 8, 6 }, { 8, ~0U },
	};
	u8 *message = new_message(test);
	u32 i, type;

	for (i = 0; i < ARRAY_SIZE(faults); i++) {
		kdt_encode_hello(message, &transaction(test)->plan);
		set_word(message, faults[i].offset, faults[i].value);
		KUNIT_EXPECT_NOT_NULL_MSG(test, kdt_decode_hello(message, &type), "fault %u", i);
	}
}

static void the_transaction_command_has_count_before_size(struct kunit *test)
{
	struct kdapltest_plan *sent, *got = &transaction(test)->plan;
	struct kdapltest_config *config = transaction(test);
	u8 *message = new_message(test);

	kdt_encode_command(message, config);
	EXPECT_WORDS(test, message, { 0, 6 }, { 4, 1 }, { 264, 70000 }, { 268, 3 }, { 272, 5 },
		     { 280, 1 }, { 292, 1 }, { 296, 62000 }, { 564, 3 },
		     { 572, 2 }, { 576, 3 }, { 580, 1024 }, { 584, 1 },
		     { 588, 1 }, { 592, 2 }, { 596, 2 }, { 600, 256 }, { 604, 1 },
		     { 608, 1 }, { 612, 1 }, { 616, 1 }, { 620, 4096 });

	/* The server learns all but -f. */
	sent = &config->plan;
	sent->ops[0].flags &= ~KDAPLTEST_OP_PAIRED;
	sent->ops[1].flags &= ~KDAPLTEST_OP_PAIRED;
	memset(got, 0xa5, sizeof(*got));
	KUNIT_EXPECT_NULL(test, kdt_decode_command(message, KDAPLTEST_TRANSACTION, got));
	KUNIT_EXPECT_EQ(test, memcmp(got, sent, sizeof(*got)), 0);
}

static void an_absurd_transaction_is_refused(struct kunit *test)
{
	static const struct word faults[] = {
		{ 264, 0 }, { 268, 0 }, { 268, 65537 }, { 272, 0 }, { 272, 0x55555556 }, { 288, 1 },
		{ 564, 0 }, { 564, 1 }, { 564, 101 }, { 564, ~0U }, { 568, 2 }, { 572, 3 },
		{ 576, 0 }, { 576, 257 }, { 580, 0x40000000 }, { 580, 0x55555556 },
	};
	struct kdapltest_plan *got = &transaction(test)->plan;
	struct kdapltest_config *config = transaction(test);
	u8 *message = new_message(test);
	u32 i;

	for (i = 0; i < ARRAY_SIZE(faults); i++) {
		kdt_encode_command(message, config);
		set_word(message, faults[i].offset, faults[i].value);
		KUNIT_EXPECT_NOT_NULL_MSG(test, kdt_decode_command(message, 1, got), "fault %u", i);
	}
}

static void the_performance_command_has_size_before_count(struct kunit *test)
{
	struct kdapltest_plan *got = &transaction(test)->plan;
	struct kdapltest_config *config = transaction(test);
	u8 *message = new_message(test);

	config->plan.test = KDAPLTEST_PERFORMANCE;
	config->plan.ops[0] = (struct kdapltest_op){ KDAPLTEST_OP_WRITE, 0, 65536, 2 };
	kdt_encode_command(message, config);
	EXPECT_WORDS(test, message, { 0, 6 }, { 4, 1 }, { 528, 1 }, { 532, 70000 }, { 536, ~0U },
		     { 540, 1 }, { 544, 65536 }, { 548, 2 }, { 556, 62000 });

	KUNIT_EXPECT_NULL(test, kdt_decode_command(message, KDAPLTEST_PERFORMANCE, got));
	KUNIT_EXPECT_EQ(test, got->iterations, 70000);
	KUNIT_EXPECT_EQ(test, memcmp(got->ops, config->plan.ops, sizeof(got->ops[0])), 0);
	set_word(message, 540, 2);
	KUNIT_EXPECT_NOT_NULL(test, kdt_decode_command(message, KDAPLTEST_PERFORMANCE, got));
}

static void quit_carries_nothing(struct kunit *test)
{
	struct kdapltest_config *config = transaction(test);
	u8 *message = new_message(test);

	config->plan.test = KDAPLTEST_QUIT;
	kdt_encode_command(message, config);
	KUNIT_EXPECT_NULL(test, memchr_inv(message, 0, 8192));
	kdt_encode_hello(message, &config->plan);
	EXPECT_WORDS(test, message, { 0, 6 }, { 4, 1 }, { 8, 4 });
}

static void the_reply_gives_the_first_port(struct kunit *test)
{
	char reason[KDT_REASON_SIZE] = "stale";
	u8 *message = new_message(test);
	u32 port;

	kdt_encode_reply(message, 62001);
	EXPECT_WORDS(test, message, { 0, 6 }, { 4, 1 }, { 8, 62001 });
	KUNIT_EXPECT_NULL(test, kdt_decode_reply(message, &port, reason));
	KUNIT_EXPECT_EQ(test, port, 62001);
	KUNIT_EXPECT_STREQ(test, reason, "");
	set_word(message, 0, 5);
	KUNIT_EXPECT_NOT_NULL(test, kdt_decode_reply(message, &port, reason));
}

static void a_refusal_is_bounded_printable_text(struct kunit *test)
{
	u8 *message = new_message(test);
	char reason[KDT_REASON_SIZE];
	u32 port;

	kdt_encode_refusal(message, "no\033[2J%s\n");
	KUNIT_EXPECT_NOT_NULL(test, kdt_decode_reply(message, &port, reason));
	KUNIT_EXPECT_STREQ(test, reason, "no?[2J%s?");

	memset(message + 16, 'x', 8192 - 16);
	kdt_decode_reply(message, &port, reason);
	KUNIT_EXPECT_EQ(test, strlen(reason), KDT_REASON_SIZE - 1);
}

static void a_region_is_twelve_packed_bytes(struct kunit *test)
{
	u8 *table = memset(new_message(test), 0, 8192);

	kdt_encode_region(table, 99, (struct kdt_region){ 0x11223344, 0x8899aabbccddeeffULL });
	EXPECT_WORDS(test, table, { 1188, 0x11223344 }, { 1192, 0xccddeeff }, { 1196, 0x8899aabb });
	KUNIT_EXPECT_EQ(test, kdt_decode_region(table, 99).key, 0x11223344);
	KUNIT_EXPECT_EQ(test, kdt_decode_region(table, 99).address, 0x8899aabbccddeeffULL);
}

static void the_pattern_starts_at_one_and_wraps(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, kdt_pattern(0), 1);
	KUNIT_EXPECT_EQ(test, kdt_pattern(254), 255);
	KUNIT_EXPECT_EQ(test, kdt_pattern(255), 0);
}

static void percentiles_are_within_their_stated_error(struct kunit *test)
{
	struct kdt_histogram *histogram = kunit_kzalloc(test, sizeof(*histogram), GFP_KERNEL);
	static const u32 permilles[] = { 1, 500, 990, 999, 1000 };
	u32 i;

	KUNIT_ASSERT_NOT_NULL(test, histogram);
	for (i = 1; i <= 1000; i++)
		kdt_histogram_add(histogram, i * 1000);
	for (i = 0; i < ARRAY_SIZE(permilles); i++) {
		u64 got = kdt_histogram_permille(histogram, permilles[i]);

		KUNIT_EXPECT_GE(test, got, permilles[i] * 996);
		KUNIT_EXPECT_LE(test, got, permilles[i] * 1004);
	}
	kdt_histogram_add(histogram, U64_MAX);
	KUNIT_EXPECT_GT(test, kdt_histogram_permille(histogram, 1000), U64_MAX / 1000 * 996);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(hello_names_the_test_and_counts_connections),
	KUNIT_CASE(a_wrong_hello_is_refused),
	KUNIT_CASE(the_transaction_command_has_count_before_size),
	KUNIT_CASE(an_absurd_transaction_is_refused),
	KUNIT_CASE(the_performance_command_has_size_before_count),
	KUNIT_CASE(quit_carries_nothing),
	KUNIT_CASE(the_reply_gives_the_first_port),
	KUNIT_CASE(a_refusal_is_bounded_printable_text),
	KUNIT_CASE(a_region_is_twelve_packed_bytes),
	KUNIT_CASE(the_pattern_starts_at_one_and_wraps),
	KUNIT_CASE(percentiles_are_within_their_stated_error),
	{}
};

static struct kunit_suite suite = { .name = "kdapltest_wire", .test_cases = cases };
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of kdapltest's wire format");
MODULE_LICENSE("GPL");
