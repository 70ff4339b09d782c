# SPDX-License-Identifier: GPL-2.0-only
# Builds the modules and the samples, or the folders that match DIRS.

root := $(KBUILD_EXTMOD)
found = $(patsubst $(root)/%/Kbuild,%,$(wildcard $(addprefix $(root)/,$(addsuffix /Kbuild,$1))))

DIRS ?= dat dat/rpc ib_dat_provider kdapltest/module samples/*
folders := $(call found,$(DIRS))
obj-m += $(addsuffix /,$(folders))

# Older kernels are written in C89, and we in C11.
dialect := $(if $(filter -std=gnu89,$(KBUILD_CFLAGS)),-std=gnu11) -Wno-declaration-after-statement
subdir-ccflags-y += -I$(root)/include $(dialect)

# A vendor's RDMA headers must be found before the kernel's own.
NOSTDINC_FLAGS += $(addprefix -I,$(RDMA_INCLUDE))
KBUILD_EXTRA_SYMBOLS += $(if $(RDMA_SYMVERS),$(root)/vendor.symvers)

ifneq ($(shell expr $(VERSION) \* 1000 + $(PATCHLEVEL) \< 5010),0)
$(error kDAPL needs Linux 5.10 or later, and this is $(VERSION).$(PATCHLEVEL))
endif

# "make clean" reads this file too, without the kernel's configuration.
ifdef CONFIG_CC_VERSION_TEXT
needed := INET $(if $(RDMA_INCLUDE),,INFINIBAND INFINIBAND_ADDR_TRANS)
$(foreach option,$(needed),$(if $(CONFIG_$(option)),,\
	$(error kDAPL needs a kernel built with CONFIG_$(option), and this one lacks it)))
endif

# Each scripts/probes/NAME.c has two forms. If the one under PRESENT compiles, the kernel
# has the thing, and <dat_compat.h> gets HAVE_NAME. If not, the other must compile, which
# it does only where the thing is absent. So a failure with any other cause stops the build.
probes := $(patsubst $(root)/%.c,%.probe,$(wildcard $(root)/scripts/probes/*.c))
targets += $(probes) include/dat_probes.h
clean-files += $(probes) include/dat_probes.h

probe = $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) -include linux/compiler_types.h \
	$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) $(dialect) -DMODULE -DKBUILD_MODNAME='"probe"' \
	-DPROBED_KERNEL=$(realpath $(objtree)) -Wno-error -Wno-missing-prototypes \
	-Wno-missing-declarations -Werror=implicit-function-declaration \
	-Werror=incompatible-pointer-types -Werror=int-conversion -fsyntax-only $<

quiet_cmd_probe = PROBE   $<
      cmd_probe = if $(probe) -DPRESENT 2>$@.log; then echo HAVE_$* | tr a-z A-Z; \
	elif ! $(probe) 2>>$@.log; then cat $@.log >&2; \
	echo "Neither form of scripts/probes/$*.c compiles, so kDAPL cannot tell which this kernel has." >&2; \
	false; fi >$@

$(obj)/scripts/probes/%.probe: $(root)/scripts/probes/%.c $(objtree)/include/config/auto.conf FORCE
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
