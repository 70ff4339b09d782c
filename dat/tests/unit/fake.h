/* SPDX-License-Identifier: GPL-2.0-only */
/* A provider with IAs and PZs and no adapter, to test dat.ko alone. */
#ifndef DAT_FAKE_H
#define DAT_FAKE_H

#include <kunit/test.h>
#include <dat/provider.h>

#define FAKE_NAME	"fake0a"
#define FAKE_IAS	4

/* Each case finds one in test->priv, registered under FAKE_NAME. */
struct fake {
	struct dat_provider provider;
	struct dat_provider_info info;
	struct dat_ia *ias[FAKE_IAS];
	int num_ias;
};

/* Objects that have been made and not yet released. */
extern atomic_t fake_objects;

int fake_init(struct kunit *test);
void fake_exit(struct kunit *test);
u32 fake_openv(struct fake *fake, const char *name, u32 major, u32 minor, bool thread_safe);
struct dat_ia *fake_open(struct kunit *test);

#endif /* DAT_FAKE_H */
