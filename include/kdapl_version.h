/* SPDX-License-Identifier: GPL-2.0-only */
/* The release, for the modules, the CLI and the Makefile. This header is not installed. */
#ifndef KDAPL_VERSION_H
#define KDAPL_VERSION_H

#define KDAPL_MAJOR	1
#define KDAPL_MINOR	1
#define KDAPL_PATCH	0

#define KDAPL_QUOTE(text)	#text
#define KDAPL_EXPAND(text)	KDAPL_QUOTE(text)
#define KDAPL_VERSION		KDAPL_EXPAND(KDAPL_MAJOR.KDAPL_MINOR.KDAPL_PATCH)

#endif /* KDAPL_VERSION_H */
