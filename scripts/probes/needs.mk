# SPDX-License-Identifier: GPL-2.0-only
# For the Kbuild of a sample or a test that is not worth porting to older kernels.
# $(call if_probed,PROBE,WHAT) is "m" if the kernel has PROBE, and else says so and is empty.
if_probed = $(if $(CONFIG_CC_VERSION_TEXT),$(if \
	$(shell cat $(KBUILD_EXTMOD)/scripts/probes/$1.probe),m,$(info \
	Leaving out $2, which needs a newer kernel than $(KERNELRELEASE))))
