// SPDX-License-Identifier: GPL-2.0-only
/* The handle table: growth, reuse, and who keeps what alive. */
#include "fake.h"

/* More than the table keeps free, so that it must grow and reuse. */
#define MANY		6000
#define INDEX(handle)	((unsigned long)(handle) & GENMASK(19, 0))

static struct dat_pz *new_pz(struct kunit *test, struct dat_ia *ia)
{
	struct dat_pz *pz;

	KUNIT_ASSERT_EQ(test, dat_pz_create(ia, &pz), 0U);
	return pz;
}

static u32 probe(void *handle)
{
	struct dat_pz_param param;

	return dat_pz_query(handle, DAT_PZ_FIELD_ALL, &param);
}

static void no_changed_bit_gives_a_handle_of_the_same_type(struct kunit *test)
{
	struct dat_ia *ia = fake_open(test);
	struct dat_pz *pz = new_pz(test, ia);
	int bit;

	KUNIT_EXPECT_EQ(test, probe(pz), 0U);
	for (bit = 0; bit < BITS_PER_LONG; bit++)
		KUNIT_EXPECT_EQ(test, probe((void *)((unsigned long)pz ^ BIT(bit))),
				DAT_BAD_HANDLE(PZ));
	KUNIT_EXPECT_EQ(test, probe(ia), DAT_BAD_HANDLE(PZ));
	KUNIT_EXPECT_EQ(test, probe(test), DAT_BAD_HANDLE(PZ));
	dat_pz_free(pz);
}

static void a_slot_comes_back_late_and_under_another_handle(struct kunit *test)
{
	struct dat_ia *ia = fake_open(test);
	struct dat_pz *first = new_pz(test, ia), *pz = first;
	int others = -1;

	do {
		KUNIT_ASSERT_EQ(test, dat_pz_free(pz), 0U);
		pz = new_pz(test, ia);
		others++;
	} while (INDEX(pz) != INDEX(first) && others < BIT(20));

	KUNIT_EXPECT_EQ(test, INDEX(pz), INDEX(first));
	KUNIT_EXPECT_GE(test, others, 4096);
	KUNIT_EXPECT_EQ(test, probe(first), DAT_BAD_HANDLE(PZ));
	KUNIT_EXPECT_EQ(test, dat_pz_free(first), DAT_BAD_HANDLE(PZ));
	KUNIT_EXPECT_EQ(test, dat_pz_free(pz), 0U);
}

static void handles_keep_their_objects_while_the_table_grows(struct kunit *test)
{
	struct dat_pz **pzs = kunit_kzalloc(test, MANY * sizeof(*pzs), GFP_KERNEL);
	struct dat_ia *ia = fake_open(test);
	union dat_context context;
	int i, right = 0;

	KUNIT_ASSERT_NOT_NULL(test, pzs);
	for (i = 0; i < MANY; i++) {
		pzs[i] = new_pz(test, ia);
		dat_set_consumer_context(pzs[i], (union dat_context){ .as_64 = i });
	}
	for (i = 0; i < MANY; i++)
		right += !dat_get_consumer_context(pzs[i], &context) && context.as_64 == i &&
			 !dat_pz_free(pzs[i]);
	KUNIT_EXPECT_EQ(test, right, MANY);
}

static void an_object_keeps_the_memory_of_its_ia(struct kunit *test)
{
	struct dat_ia *ia = fake_open(test);
	struct dat_pz *pz = new_pz(test, ia);

	KUNIT_EXPECT_EQ(test, dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), 0U);
	KUNIT_EXPECT_EQ(test, atomic_read(&fake_objects), 2);
	KUNIT_EXPECT_EQ(test, probe(pz), 0U);
	KUNIT_EXPECT_EQ(test, dat_pz_free(pz), 0U);
	KUNIT_EXPECT_EQ(test, atomic_read(&fake_objects), 0);
}

static void the_key_of_another_type_is_no_lmr_context(struct kunit *test)
{
	struct dat_pz *pz = new_pz(test, fake_open(test));
	struct dat_object *obj, *as_lmr = NULL;

	rcu_read_lock();
	obj = dat_object_find(pz, DAT_HANDLE_TYPE_PZ);
	if (obj)
		as_lmr = dat_object_find_lmr(obj->key);
	rcu_read_unlock();
	KUNIT_EXPECT_NOT_NULL(test, obj);
	KUNIT_EXPECT_NULL(test, as_lmr);
	dat_pz_free(pz);
}

static struct kunit_case table_cases[] = {
	KUNIT_CASE(no_changed_bit_gives_a_handle_of_the_same_type),
	KUNIT_CASE(a_slot_comes_back_late_and_under_another_handle),
	KUNIT_CASE(handles_keep_their_objects_while_the_table_grows),
	KUNIT_CASE(an_object_keeps_the_memory_of_its_ia),
	KUNIT_CASE(the_key_of_another_type_is_no_lmr_context),
	{}
};

static struct kunit_suite table_suite = {
	.name = "dat_table",
	.init = fake_init,
	.exit = fake_exit,
	.test_cases = table_cases,
};

kunit_test_suite(table_suite);
