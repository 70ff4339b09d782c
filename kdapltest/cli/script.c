// SPDX-License-Identifier: GPL-2.0-only
/* -f FILE: one command line, spread over any number of lines, with # comments. */
#include "command.h"

#define BYTE_ORDER_MARK	"\xef\xbb\xbf"
#define NO_BREAK_SPACE	"\xc2\xa0"	/* as in a command pasted from a web page */

static bool ends_line(const char *at)
{
	return at[0] == '\n' || (at[0] == '\r' && at[1] != '\n');
}

const char *split_script(struct script *script, char *text, size_t size)
{
	bool in_word = false, in_comment = false;
	char *at = text, *end = text + size;
	int line = 1;

	*script = (struct script){ .count = 1, .words = { "kdapltest" }, .error_line = 1 };
	*end = '\0';
	if (!strncmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		at += strlen(BYTE_ORDER_MARK);

	for (; at < end; at++) {
		script->error_line = line;
		if (!*at)
			return "this is not plain text: save the file as UTF-8";
		if (!strncmp(at, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
			memset(at, ' ', strlen(NO_BREAK_SPACE));
		if (ends_line(at)) {
			line++;
			in_comment = false;
		}

		if (in_comment || strchr(" \t\r\n\f\v", *at)) {
			*at = '\0';
			in_word = false;
		} else if (!in_word && *at == '#') {
			in_comment = true;
		} else if (!in_word) {
			if (script->count > SCRIPT_MAX_WORDS)
				return "a script may have 1024 words at most";
			script->lines[script->count] = line;
			script->words[script->count++] = at;
			in_word = true;
		}
	}

	/* A fault of the whole command is put down to the line on which it starts. */
	script->lines[0] = script->lines[1];
	return script->count > 1 ? NULL : "the file holds no command: start one with -T";
}
