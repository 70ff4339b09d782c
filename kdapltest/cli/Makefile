# SPDX-License-Identifier: GPL-2.0-only

PROGRAM ?= kdapltest
CFLAGS ?= -O2 -g

# The module's own checks are built in, so that both refuse the same things.
sources := $(wildcard *.c) ../common/check.c
headers := $(wildcard *.h) ../common/check.h ../common/portable.h \
	../../include/uapi/kdapltest.h ../../include/kdapl_version.h

$(PROGRAM): $(sources) $(headers) Makefile
	$(CC) -std=gnu11 -Wall -Wextra -D_GNU_SOURCE -I../../include \
		$(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(sources) -lm

.PHONY: clean
clean:
	rm -f $(PROGRAM)
