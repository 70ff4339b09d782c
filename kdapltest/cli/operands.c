// SPDX-License-Identifier: GPL-2.0-only
/* The words that follow the options: operations, or the names of cases. */
#include <ctype.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include "command.h"

#define DEFAULT_SEGMENT_SIZE	4096

struct cursor {
	struct command *command;
	char **words;
	int next;
	int count;
};

bool refuse(struct command *command, int word, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(command->error, sizeof(command->error), format, args);
	va_end(args);
	command->error_word = word;
	return false;
}

/* Decimal digits up to the character @end, and nothing else: no sign, no space. */
bool parse_number(const char *text, char end, __u32 *value)
{
	uint64_t sum = 0;

	do {
		if (!isdigit((unsigned char)*text))
			return false;
		sum = sum * 10 + (*text - '0');
		if (sum > UINT32_MAX)
			return false;
	} while (*++text != end);
	*value = sum;
	return true;
}

static const char *peek(const struct cursor *at)
{
	return at->next < at->count ? at->words[at->next] : "";
}

static bool take(struct cursor *at, const char *word)
{
	if (strcmp(peek(at), word))
		return false;
	at->next++;
	return true;
}

static bool refuse_word(struct cursor *at, const char *what)
{
	if (at->next == at->count)
		return refuse(at->command, at->next - 1, "expected %s after '%.64s'", what,
			      at->words[at->next - 1]);
	return refuse(at->command, at->next, "expected %s, not '%.64s'%s", what, peek(at),
		      peek(at)[0] == '-' ? ": options go before it" : "");
}

static bool take_optional_number(struct cursor *at, __u32 *value)
{
	if (!isdigit((unsigned char)peek(at)[0]))
		return true;
	if (!parse_number(peek(at), '\0', value))
		return refuse_word(at, "a decimal number below 4294967296");
	at->next++;
	return true;
}

/* TYPE [SIZE [COUNT]] [-f] */
static bool take_op(struct cursor *at, __u32 flags, const char *types)
{
	struct kdapltest_plan *plan = &at->command->config.plan;
	struct kdapltest_op op = { 0, flags, DEFAULT_SEGMENT_SIZE, 1 };
	int first = at->next, type = find_name(op_names, peek(at));
	const char *problem;

	if (type < 0 || !strstr(types, peek(at)))
		return refuse_word(at, types);
	at->next++;
	op.type = type;
	if (!take_optional_number(at, &op.segment_size) ||
	    !take_optional_number(at, &op.segment_count))
		return false;
	if (take(at, "-f"))
		op.flags |= KDAPLTEST_OP_PAIRED;

	problem = kdt_check_op(&op);
	if (problem)
		return refuse(at->command, first, "%s", problem);
	if (plan->num_ops + (plan->flags & KDAPLTEST_PLAN_VALIDATE ? KDT_VALIDATION_OPS : 0) ==
	    KDAPLTEST_MAX_OPS)
		return refuse(at->command, first,
			      "a test may have 100 operations at most, or 97 with -V");
	plan->ops[plan->num_ops++] = op;
	return true;
}

static bool take_transaction(struct cursor *at)
{
	struct kdapltest_plan *plan = &at->command->config.plan;

	do {
		bool server = take(at, "server");

		if (!server && !take(at, "client"))
			return refuse_word(at, "an operation, starting with 'client' or 'server'");
		if (!take_op(at, server ? KDAPLTEST_OP_BY_SERVER : 0, "SR, RR or RW"))
			return false;
	} while (at->next < at->count);

	for (int i = 0; plan->flags & KDAPLTEST_PLAN_VALIDATE && i < KDT_VALIDATION_OPS; i++)
		plan->ops[plan->num_ops++] = (struct kdapltest_op){
			KDAPLTEST_OP_SEND, i == 1 ? 0 : KDAPLTEST_OP_BY_SERVER,
			DEFAULT_SEGMENT_SIZE, 1
		};
	return true;
}

static bool take_limits(struct cursor *at)
{
	for (; at->next < at->count; at->next++) {
		int limit = find_name(limit_names, peek(at));

		if (limit < 0)
			return refuse_word(at, "limit_ and ia, pz, evd, ep, rsp, psp, lmr, rpost or size_lmr");
		at->command->config.cases |= 1U << limit;
	}
	return true;
}

static bool take_cases(struct cursor *at)
{
	__u32 number;

	for (; at->next < at->count; at->next++) {
		if (strncmp(peek(at), "case", 4) || !parse_number(peek(at) + 4, '\0', &number) ||
		    number >= 32)
			return refuse_word(at, "a case such as case0");
		at->command->config.cases |= 1U << number;
	}
	return true;
}

bool parse_operands(struct command *command, int next, int count, char **words)
{
	struct cursor at = { command, words, next, count };

	switch (command->config.plan.test) {
	case KDAPLTEST_TRANSACTION:
		return take_transaction(&at);
	case KDAPLTEST_LIMIT:
		return take_limits(&at);
	case KDAPLTEST_FUNCTION:
		return take_cases(&at);
	case KDAPLTEST_PERFORMANCE:
		if (!take_op(&at, 0, "RR or RW"))
			return false;
	}
	return at.next == count || refuse_word(&at, "the end of the command");
}

/* The one operand of a subcommand. */
bool take_host(struct command *command, int word, char **words)
{
	if (command->server || !words[word][0])
		return refuse(command, word, "%s takes one host name or address, not '%.64s'", words[1],
			      words[word]);
	command->server = words[word];
	return true;
}

/* The words that getopt has left, which are those after "--". */
bool take_hosts(struct command *command, int next, int count, char **words)
{
	while (next < count)
		if (!take_host(command, next++, words))
			return false;
	return true;
}

/* Checks the command as the module will, with the largest size of a sweep. */
bool check_command(struct command *command, bool has_server)
{
	struct kdapltest_config config = command->config;
	const char *problem;

	if (has_server)
		config.server.ip_version = 4;
	if (command->sweep_last)
		config.plan.ops[0].segment_size = command->sweep_last;
	problem = kdt_check_config(&config);
	return !problem || refuse(command, 0, "%s", problem);
}
