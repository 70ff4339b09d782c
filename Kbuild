# SPDX-License-Identifier: GPL-2.0-only
# Builds each folder that has a Kbuild, or only those named in DIRS.

root := $(KBUILD_EXTMOD)
found = $(patsubst $(root)/%/Kbuild,%,$(wildcard $(addprefix $(root)/,$(addsuffix /Kbuild,$1))))

DIRS ?= dat ib_dat_provider kdapltest/module \
	*/tests */tests/* samples/* samples/*/tests scripts/bench scripts/bench/*
folders := $(call found,$(DIRS))
obj-m += $(addsuffix /,$(folders))

subdir-ccflags-y += -I$(root)/include

# A vendor's RDMA headers must be found before the kernel's own.
NOSTDINC_FLAGS += $(addprefix -I,$(RDMA_INCLUDE))
KBUILD_EXTRA_SYMBOLS += $(if $(RDMA_SYMVERS),$(root)/vendor.symvers)

# "make clean" reads this file too, without the kernel's configuration.
ifdef CONFIG_CC_VERSION_TEXT
ifeq ($(filter 6.1 6.12,$(VERSION).$(PATCHLEVEL))$(ANY_KERNEL),)
$(error kDAPL supports Linux 6.1 and 6.12, and this is $(VERSION).$(PATCHLEVEL). Add ANY_KERNEL=1 to try it all the same)
endif
needed := INET $(if $(RDMA_INCLUDE),,INFINIBAND INFINIBAND_ADDR_TRANS)
$(foreach option,$(needed),$(if $(CONFIG_$(option)),,\
	$(error kDAPL needs a kernel built with CONFIG_$(option), and this one lacks it)))
endif

# Each scripts/probes/NAME.c that compiles defines HAVE_NAME for <dat_compat.h>.
probes := $(patsubst $(root)/%.c,%.probe,$(wildcard $(root)/scripts/probes/*.c))
targets += $(probes) include/dat_probes.h
clean-files += $(probes) include/dat_probes.h

probe_flags = $(NOSTDINC_FLAGS) $(LINUXINCLUDE) -include linux/compiler_types.h \
	$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) -DMODULE -DKBUILD_MODNAME='"probe"' \
	-DPROBED_KERNEL=$(CURDIR) -Wno-error -Wno-missing-prototypes \
	-Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
	-Werror=int-conversion

quiet_cmd_probe = PROBE   $<
      cmd_probe = if $(CC) $(probe_flags) -fsyntax-only $< 2>$@.log; \
	then echo HAVE_$(notdir $*) | tr a-z A-Z; fi >$@

$(obj)/%.probe: $(root)/%.c include/config/auto.conf FORCE
	$(call if_changed,probe)

filechk_probes = sed 's/.*/$(pound)define & 1/' $(sort $(real-prereqs)) /dev/null

$(obj)/include/dat_probes.h: $(addprefix $(obj)/,$(probes)) FORCE
	$(call filechk,probes)

$(addprefix $(obj)/,$(folders)): $(obj)/include/dat_probes.h

# modpost lets a vendor's symbol replace the kernel's only if their modules' paths differ.
filechk_vendor = sed 's|\t|\tvendor/|2' $(RDMA_SYMVERS)
clean-files += vendor.symvers

$(obj)/vendor.symvers: FORCE
	$(call filechk,vendor)

$(addprefix $(obj)/,$(folders)): $(if $(RDMA_SYMVERS),$(obj)/vendor.symvers)
