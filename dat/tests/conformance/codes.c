// SPDX-License-Identifier: GPL-2.0-only
/* Return codes, and the names of codes, events, statuses and states. */
#include "conformance.h"

static void code_splits_into_class_type_and_subtype(struct kunit *test)
{
	u32 ret = DAT_ERROR(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_UNCONNECTED);

	KIT_EQ(test, ret, 0x8007002e);
	KIT_EQ(test, DAT_GET_TYPE(ret), 0x00070000);
	KIT_EQ(test, DAT_GET_SUBTYPE(ret), 0x2e);
	KIT_TRUE(test, !DAT_IS_WARNING(ret));
	KIT_TRUE(test, DAT_IS_WARNING(DAT_CLASS_WARNING | DAT_QUEUE_FULL));
}

static void strerror_names_type_and_subtype(struct kunit *test)
{
	const char *major, *minor;

	KIT_OK(test, dat_strerror(0x8005000b, &major, &minor));
	KUNIT_EXPECT_STREQ(test, major, "DAT_INVALID_HANDLE");
	KUNIT_EXPECT_STREQ(test, minor, "DAT_INVALID_HANDLE_IA");
	KIT_OK(test, dat_strerror(DAT_SUCCESS, &major, &minor));
	KUNIT_EXPECT_STREQ(test, major, "DAT_SUCCESS");
	KUNIT_EXPECT_STREQ(test, minor, "");
	KIT_OK(test, dat_strerror(DAT_ERROR(DAT_NOT_IMPLEMENTED, 0), &major, &minor));
	KUNIT_EXPECT_STREQ(test, major, "DAT_NOT_IMPLEMENTED");
}

static void every_defined_code_has_a_name_of_its_own(struct kunit *test)
{
	const char *major, *minor, *last = "";
	u32 code;

	for (code = DAT_ABORT; code <= DAT_CONN_QUAL_UNAVAILABLE; code += DAT_ABORT) {
		KIT_OK(test, dat_strerror(DAT_ERROR(code, 0), &major, &minor));
		KIT_TRUE(test, strstarts(major, "DAT_") && strcmp(major, last));
		KIT_TRUE(test, dat_errno(DAT_ERROR(code, 0)) < 0);
		last = major;
	}
	for (code = DAT_SUB_INTERRUPTED; code <= DAT_THREAD_SAFETY_NOT_FOUND; code++) {
		KIT_OK(test, dat_strerror(DAT_ERROR(DAT_ABORT, code), &major, &minor));
		KIT_TRUE(test, strstarts(minor, "DAT_") && strcmp(minor, last));
		last = minor;
	}
}

static void strerror_refuses_undefined_codes(struct kunit *test)
{
	const char *major, *minor;

	BAD_ARG(test, dat_strerror(DAT_ERROR(0x00150000, 0), &major, &minor), 1);
	BAD_ARG(test, dat_strerror(DAT_ERROR(DAT_ABORT, 0x66), &major, &minor), 1);
	BAD_ARG(test, dat_strerror(~0U, &major, &minor), 1);
	BAD_ARG(test, dat_strerror(DAT_SUCCESS, NULL, &minor), 2);
	BAD_ARG(test, dat_strerror(DAT_SUCCESS, &major, NULL), 3);
}

static void errno_is_the_nearest_one(struct kunit *test)
{
	KIT_EQ(test, dat_errno(DAT_SUCCESS), 0);
	KIT_EQ(test, dat_errno(DAT_ERROR(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2)), -EINVAL);
	KIT_EQ(test, dat_errno(DAT_ERROR(DAT_CONN_QUAL_IN_USE, 0)), -EADDRINUSE);
	KIT_EQ(test, dat_errno(DAT_ERROR(DAT_TIMEOUT_EXPIRED, 0)), -ETIMEDOUT);
	KIT_EQ(test, dat_errno(DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY)),
	       -ENOMEM);
	KIT_TRUE(test, dat_errno(~0U) < 0);
}

static void events_and_statuses_have_errnos(struct kunit *test)
{
	struct dat_event event = { .event_number = DAT_DTO_COMPLETION_EVENT };

	KIT_EQ(test, dat_event_errno(&event), 0);
	event.event_data.dto_completion_event_data.status = DAT_DTO_ERR_REMOTE_ACCESS;
	KIT_EQ(test, dat_event_errno(&event), -EACCES);
	event = (struct dat_event){ .event_number = DAT_RMR_BIND_COMPLETION_EVENT };
	event.event_data.rmr_completion_event_data.status = DAT_DTO_ERR_FLUSHED;
	KIT_EQ(test, dat_event_errno(&event), -ECANCELED);

	event.event_number = DAT_CONNECTION_EVENT_ESTABLISHED;
	KIT_EQ(test, dat_event_errno(&event), 0);
	while (event.event_number++ != DAT_CONNECTION_EVENT_UNREACHABLE)
		KIT_TRUE(test, dat_event_errno(&event) < 0);
	for (int status = DAT_DTO_ERR_FLUSHED; status < 20; status++)
		KIT_TRUE(test, dat_dto_errno(status) < 0);
	for (int reason = DAT_END_NONE; reason <= DAT_END_MTU_MISMATCH; reason++)
		KIT_TRUE(test, strstarts(dat_end_reason_name(reason), "DAT_END_"));
	KUNIT_EXPECT_STREQ(test, dat_end_reason_name(-1), "unknown");
}

static void names_are_those_of_the_constants(struct kunit *test)
{
	KUNIT_EXPECT_STREQ(test, dat_return_name(0x8007002e), "DAT_INVALID_STATE_EP_UNCONNECTED");
	KUNIT_EXPECT_STREQ(test, dat_return_name(0x800d0000), "DAT_QUEUE_EMPTY");
	KUNIT_EXPECT_STREQ(test, dat_event_name(0x4006), "DAT_CONNECTION_EVENT_BROKEN");
	KUNIT_EXPECT_STREQ(test, dat_dto_status_name(6), "DAT_DTO_ERR_REMOTE_ACCESS");
	KUNIT_EXPECT_STREQ(test, dat_ep_state_name(11), "DAT_EP_STATE_DISCONNECTED");
}

static void undefined_values_are_named_unknown(struct kunit *test)
{
	KUNIT_EXPECT_STREQ(test, dat_return_name(~0U), "unknown");
	KUNIT_EXPECT_STREQ(test, dat_event_name(0x4009), "unknown");
	KUNIT_EXPECT_STREQ(test, dat_dto_status_name(12), "unknown");
	KUNIT_EXPECT_STREQ(test, dat_dto_status_name(-1), "unknown");
	KUNIT_EXPECT_STREQ(test, dat_ep_state_name(13), "unknown");
}

static struct kunit_case codes_cases[] = {
	KUNIT_CASE(code_splits_into_class_type_and_subtype),
	KUNIT_CASE(strerror_names_type_and_subtype),
	KUNIT_CASE(every_defined_code_has_a_name_of_its_own),
	KUNIT_CASE(strerror_refuses_undefined_codes),
	KUNIT_CASE(errno_is_the_nearest_one),
	KUNIT_CASE(events_and_statuses_have_errnos),
	KUNIT_CASE(names_are_those_of_the_constants),
	KUNIT_CASE(undefined_values_are_named_unknown),
	{}
};

struct kunit_suite codes_suite = {
	.name = "dat_codes",
	.test_cases = codes_cases,
};
