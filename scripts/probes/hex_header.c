// SPDX-License-Identifier: GPL-2.0-only
/* hex2bin() has a header of its own. */
#ifdef PRESENT
#include <linux/hex.h>
#elif __has_include("linux/hex.h")
#error "<linux/hex.h> exists"
#else
#include <linux/kernel.h>
#endif

int (*probe)(u8 *to, const char *from, size_t count) = hex2bin;
