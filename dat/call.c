// SPDX-License-Identifier: GPL-2.0-only
/* What every call shares and need not inline: the way in, its errors, the log. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/moduleparam.h>

#include "core.h"

/* Runs the callbacks of watches and of route requests. */
struct workqueue_struct *dat_wq;

bool dat_debug __read_mostly;
module_param_named(debug, dat_debug, bool, 0644);
MODULE_PARM_DESC(debug, "Log each call, its arguments and its result");

void dat_log(const char *call, u32 ret, const void *handle, const char *fmt,
	     ...)
{
	const char *major = "unknown", *minor = "";
	struct va_format vaf = { .fmt = fmt };
	va_list args;

	/* A polling consumer would bury everything else. */
	if (DAT_GET_TYPE(ret) == DAT_QUEUE_EMPTY)
		return;

	dat_strerror(ret, &major, &minor);
	va_start(args, fmt);
	vaf.va = &args;
	if (handle)
		pr_info("%s(%#lx%pV) = %s%s%s\n", call, dat_id(handle), &vaf,
			major, *minor ? " " : "", minor);
	else
		pr_info("%s(NULL%pV) = %s%s%s\n", call, &vaf, major,
			*minor ? " " : "", minor);
	va_end(args);
}

/**
 * dat_wrong_context() - refuse a call that its caller's context forbids, and log that
 * @call: the call's name
 * @where: completes "was called ..."
 *
 * Context: Any context.
 * Return: DAT_ERR_WRONG_CONTEXT.
 */
u32 dat_wrong_context(const char *call, const char *where)
{
	pr_warn_ratelimited("%s was called %s\n", call, where);
	return DAT_ERR_WRONG_CONTEXT;
}
EXPORT_SYMBOL_GPL(dat_wrong_context);

/* Starts a call that may sleep. On success the caller must put the object. */
u32 __dat_enter(const char *call, const void *handle, u32 type, struct dat_object **obj)
{
	u32 ret = __dat_may_sleep(call);

	if (ret)
		return ret;
	*obj = dat_lookup_get(handle, type);
	return *obj ? DAT_SUCCESS : dat_bad_handle(type);
}

u32 __dat_renumber(u32 ret, const char *positions)
{
	u32 n = ret - DAT_BAD_ARG(1);

	if (n >= strlen(positions) || positions[n] == '-')
		return ret;
	return DAT_BAD_ARG(1) + positions[n] - '1';
}
