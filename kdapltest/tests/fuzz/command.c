// SPDX-License-Identifier: GPL-2.0-only
/* Any bytes as a script, and so any words as a command line. */
#include "../../cli/command.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const __u8 *data, size_t size)
{
	char *text = memcpy(malloc(size + 1), data, size);
	static struct script script;
	struct command command;

	if (split_script(&script, text, size)) {
		assert(script.error_line > 0);
	} else if (!parse_command(&command, script.count, script.words)) {
		assert(command.error[0] && command.error_word < script.count);
		assert(script.lines[command.error_word] > 0);
	} else if (command.action == ACTION_RUN) {
		assert_survives_the_wire(&command.config);
	}
	free(text);
	return 0;
}
