# SPDX-License-Identifier: GPL-2.0-only

VERSION := $(shell sed -n 's/^KDAPL_VERSION := //p' ../../Makefile)
PROGRAM ?= kdapltest
CFLAGS ?= -O2 -g

# The module's own checks are built in, so that both refuse the same things.
sources := $(wildcard *.c) ../module/check.c
headers := $(wildcard *.h) ../module/check.h ../module/portable.h ../../include/uapi/kdapltest.h

$(PROGRAM): $(sources) $(headers) Makefile ../../Makefile
	$(CC) -std=gnu11 -Wall -Wextra -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -I../../include \
		$(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(sources)

.PHONY: clean
clean:
	rm -f $(PROGRAM)
