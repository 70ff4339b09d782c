# SPDX-License-Identifier: GPL-2.0-only

PREFIX ?= /usr/local
DEB_DIR ?= packages
INSTALLER = DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" KDIR="$(KDIR)" VERSION=$(KDAPL_VERSION) \
	PRODUCT="$(PRODUCT)" scripts/install

.PHONY: install install-dkms uninstall deb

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
	@scripts/deb "$(DEB_DIR)"
