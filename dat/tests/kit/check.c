// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks that print DAT's names. They are functions because KUnit's own macros
 * cost a stack frame's worth of code at each use.
 */
#include "kit.h"

/* KUNIT_FAIL() would let the case run on. */
#define kit_stop(test, ...) KUNIT_ASSERT_TRUE_MSG(test, false, __VA_ARGS__)

void __kit_true(struct kunit *test, const char *where, bool holds)
{
	if (!holds)
		kit_stop(test, "%s is false", where);
}
EXPORT_SYMBOL_GPL(__kit_true);

void __kit_equal(struct kunit *test, const char *where, u64 got, u64 wanted)
{
	if (got != wanted)
		kit_stop(test, "%s is %lld (%#llx), not %lld (%#llx)", where,
			 got, got, wanted, wanted);
}
EXPORT_SYMBOL_GPL(__kit_equal);

void __kit_result(struct kunit *test, const char *where, u32 got, u32 wanted,
		  u32 mask)
{
	if ((got & mask) != wanted)
		kit_stop(test, "%s: got %s (%#x), not %s (%#x)", where,
			 dat_return_name(got), got, dat_return_name(wanted),
			 wanted);
}
EXPORT_SYMBOL_GPL(__kit_result);

struct dat_event __kit_event(struct kunit *test, const char *where,
			     struct dat_evd *evd, enum dat_event_number number)
{
	struct dat_event event = {};
	u32 ret = dat_evd_wait(evd, KIT_PATIENCE_US, &event);

	if (ret)
		kit_stop(test, "%s: got %s, not %s", where,
			 dat_return_name(ret),
			 number ? dat_event_name(number) : "an event");
	if (number && event.event_number != number)
		kit_stop(test, "%s: got %s, not %s", where,
			 dat_event_name(event.event_number),
			 dat_event_name(number));
	if (event.evd_handle != evd)
		kit_stop(test, "%s: the event names another EVD", where);
	return event;
}
EXPORT_SYMBOL_GPL(__kit_event);

static bool status_matches(int got, int wanted)
{
	if (wanted == KIT_ANY_ERROR)
		return got != DAT_DTO_SUCCESS;
	return wanted == KIT_ANY_STATUS || got == wanted;
}

struct dat_dto_completion_event_data
__kit_dto(struct kunit *test, const char *where, struct dat_evd *evd,
	  u64 cookie, int status)
{
	struct dat_dto_completion_event_data dto;
	struct dat_event event;

	event = __kit_event(test, where, evd, DAT_DTO_COMPLETION_EVENT);
	dto = event.event_data.dto_completion_event_data;
	if (dto.user_cookie.as_64 != cookie)
		kit_stop(test, "%s: got cookie %llu (%s), not %llu", where,
			 dto.user_cookie.as_64, dat_dto_status_name(dto.status),
			 cookie);
	if (!status_matches(dto.status, status))
		kit_stop(test, "%s: got %s, not %s", where,
			 dat_dto_status_name(dto.status),
			 status < 0 ? "an error" : dat_dto_status_name(status));
	return dto;
}
EXPORT_SYMBOL_GPL(__kit_dto);

void __kit_empty(struct kunit *test, const char *where, struct dat_evd *evd)
{
	struct dat_event event;
	u32 ret = dat_evd_dequeue(evd, &event);

	if (DAT_GET_TYPE(ret) != DAT_QUEUE_EMPTY)
		kit_stop(test, "%s: got %s, not an empty queue", where,
			 ret ? dat_return_name(ret) :
			       dat_event_name(event.event_number));
}
EXPORT_SYMBOL_GPL(__kit_empty);

void __kit_ended(struct kunit *test, const char *where, struct kit_end *end)
{
	struct dat_event event = __kit_event(test, where, end->conn, 0);

	if (event.event_number != DAT_CONNECTION_EVENT_DISCONNECTED &&
	    event.event_number != DAT_CONNECTION_EVENT_BROKEN)
		kit_stop(test, "%s: got %s, not the end of the connection",
			 where, dat_event_name(event.event_number));
	__kit_equal(test, where, kit_state(end), DAT_EP_STATE_DISCONNECTED);
}
EXPORT_SYMBOL_GPL(__kit_ended);
