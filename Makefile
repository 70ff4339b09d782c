# SPDX-License-Identifier: GPL-2.0-only

KDAPL_VERSION := $(shell awk '/define KDAPL_(MAJOR|MINOR|PATCH)/ { print $$3 }' \
	include/kdapl_version.h | paste -sd .)
KDIR ?= /lib/modules/$(shell uname -r)/build
PRODUCT := dat dat/rpc ib_dat_provider kdapltest/module
# The kernel that "make demo" boots. Only Debian's apt can fetch Debian's.
KERNEL ?= $(if $(shell grep -sx ID=debian /etc/os-release),6.12,host)
PYTEST := /usr/bin/python3 -m pytest

# The folder of a vendor's OFED, such as /usr/src/ofa_kernel/default.
ifdef OFED_DIR
export RDMA_INCLUDE ?= $(abspath $(OFED_DIR))/include $(realpath $(OFED_DIR)/include/uapi)
export RDMA_SYMVERS ?= $(abspath $(OFED_DIR))/Module.symvers
endif

MAKEFLAGS += --no-print-directory
.PHONY: all modules product conformance check-adapter cli clean install install-dkms uninstall deb
.PHONY: demo lint test test-all soak coverage bench docs help

all: modules cli ## Build the modules, the samples and the CLI in the tree [KDIR=kernel build folder]

modules: ## Build the modules alone [KDIR=...] [DIRS="folders"] [OFED_DIR=...]
	@test -e "$(KDIR)/Makefile" || { \
		echo "There are no kernel headers in $(KDIR). Install them, or set KDIR." >&2; \
		exit 1; }
	@for path in $(RDMA_INCLUDE) $(RDMA_SYMVERS); do test -e "$$path" || { \
		echo "There is no $$path. Check OFED_DIR, RDMA_INCLUDE and RDMA_SYMVERS." >&2; \
		exit 1; }; done
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" modules

product: ## Build only the modules that are installed [KDIR=...] [OFED_DIR=...]
	@$(MAKE) modules DIRS="$(PRODUCT)"

conformance: ## Build those and the conformance suite [KDIR=...] [OFED_DIR=...]
	@$(MAKE) modules DIRS="$(PRODUCT) dat/tests/kit dat/tests/conformance"

check-adapter: conformance cli ## As root, check an adapter of this machine and write a report IA=name
	@scripts/check-adapter "$(IA)"

cli: ## Build the kdapltest program alone
	$(MAKE) -C kdapltest/cli

clean: ## Remove what was built in the tree
	$(MAKE) -C kdapltest/cli clean
	find . -name .git -prune -o -type f \( -name '*.o' -o -name '*.ko' -o -name '*.mod' \
		-o -name '*.mod.c' -o -name '.*.cmd' -o -name '.*.o.d' -o -name '*.gcno' \
		-o -name '*.probe' -o -name '*.probe.log' -o -name dat_probes.h \
		-o -name modules.order -o -name '*.symvers' \) -exec rm {} +

PREFIX ?= /usr/local
DEB_DIR ?= packages
INSTALLER = DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" KDIR="$(KDIR)" VERSION=$(KDAPL_VERSION) \
	PRODUCT="$(PRODUCT)" scripts/package/install

install: product cli ## Install the modules for one kernel, the headers and the CLI [DESTDIR=...] [PREFIX=...]
	@$(INSTALLER) modules headers tool

install-dkms: cli ## The same, but DKMS builds the modules, now and for each new kernel
	@$(INSTALLER) headers tool source dkms

uninstall: ## Undo install and install-dkms, for every kernel [DESTDIR=...] [PREFIX=...]
	@$(INSTALLER) remove

# One part alone, for a package: install-source, install-headers or install-tool.
install-%:
	@$(INSTALLER) $*

deb: ## Build the Debian packages [DEB_DIR=packages]
	@scripts/package/deb "$(DEB_DIR)"

demo: ## Boot a kernel in QEMU and run kdapltest over soft RoCE [KERNEL=host, new, ...]
	@scripts/setup demo "$(KERNEL)"
	@scripts/demo "$(KERNEL)"

lint: ## Run the linters [FILES="files or folders"]
	@scripts/setup test
	@scripts/lint $(FILES)

test: ## Run the linters and the tests [SUITE=file or folder] [K=name pattern]
	@scripts/setup test
	@$(PYTEST) $(if $(K),-k '$(K)') $(SUITE)

test-all: ## The same with the slow tests: more kernels, packages, larger counts
	@scripts/setup all
	@$(PYTEST) --slow $(if $(K),-k '$(K)') $(SUITE)

soak: ## Connect 5,000 times, and walk for 20 minutes [CYCLES=n] [MINUTES=n] [SEED=n]
	@scripts/setup test
	@scripts/soak $(if $(CYCLES),--cycles $(CYCLES)) $(if $(MINUTES),--minutes $(MINUTES)) \
		$(if $(SEED),--seed $(SEED))

coverage: ## Measure the lines of dat/ and ib_dat_provider/ that the tests run [SUITE=...]
	@scripts/setup test
	@scripts/coverage $(SUITE)

BENCH_OPTIONS = $(if $(ROWS),--rows '$(ROWS)') $(if $(RUNS),--runs '$(RUNS)') \
	$(if $(JSON),--json '$(JSON)') $(if $(PLOT),--plot '$(PLOT)') \
	$(if $(PROFILE),--profile) $(if $(ADDRESS),--address '$(ADDRESS)')

bench: $(if $(ADDRESS),cli) ## Measure DAT against raw verbs [ROWS=pattern] [JSON=file] [ADDRESS=of a real adapter]
	@$(if $(ADDRESS),$(MAKE) modules DIRS="$(PRODUCT) scripts/bench",scripts/setup bench)
	@PYTHONPATH=scripts /usr/bin/python3 -m bench $(BENCH_OPTIONS)

docs: ## Make Documentation/api.md again from the headers
	scripts/apidoc Documentation/api.md

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 12
