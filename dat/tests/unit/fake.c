// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "fake.h"

struct fake_object {
	struct dat_object obj;
	atomic_t freed;
	struct rcu_head rcu;
};

atomic_t fake_objects;

static struct fake_object *to_fake(struct dat_object *obj)
{
	return container_of(obj, struct fake_object, obj);
}

static void fake_release(struct dat_object *obj)
{
	struct fake_object *fake = to_fake(obj);

	atomic_dec(&fake_objects);
	kfree_rcu(fake, rcu);
}

static u32 fake_ia_open(const struct dat_open *open)
{
	struct fake_object *ia = kzalloc(sizeof(*ia), GFP_KERNEL);

	if (!ia || dat_object_add_ia(&ia->obj, open)) {
		kfree(ia);
		return DAT_OUT_OF(MEMORY);
	}
	atomic_inc(&fake_objects);
	*open->ia = ia->obj.handle;
	return DAT_SUCCESS;
}

static u32 fake_pz_create(struct dat_object *ia, struct dat_pz **handle)
{
	struct fake_object *pz = kzalloc(sizeof(*pz), GFP_KERNEL);

	if (!pz || dat_object_add(&pz->obj, DAT_HANDLE_TYPE_PZ, ia)) {
		kfree(pz);
		return DAT_OUT_OF(MEMORY);
	}
	atomic_inc(&fake_objects);
	*handle = pz->obj.handle;
	return DAT_SUCCESS;
}

static u32 fake_pz_query(struct dat_object *pz, struct dat_pz_param *param)
{
	param->ia_handle = pz->parent->handle;
	return DAT_SUCCESS;
}

static u32 fake_free(struct dat_object *obj)
{
	if (atomic_xchg(&to_fake(obj)->freed, 1))
		return dat_bad_handle(obj->type);
	dat_object_withdraw(obj);
	dat_object_put(obj);
	return DAT_SUCCESS;
}

static u32 fake_ia_close(struct dat_object *ia, enum dat_close_flags flags)
{
	return fake_free(ia);
}

static u32 fake_ia_status(struct dat_provider *provider, struct dat_ia_status *status,
			  struct sockaddr_storage *addresses, int max)
{
	*status = (struct dat_ia_status){ .transport = DAT_TRANSPORT_OTHER, .link_up = true };
	return DAT_SUCCESS;
}

static const struct dat_ops fake_ops = {
	.module		= THIS_MODULE,
	.release	= fake_release,
	.ia_open	= fake_ia_open,
	.ia_status	= fake_ia_status,
	.ia_close	= fake_ia_close,
	.pz_create	= fake_pz_create,
	.pz_query	= fake_pz_query,
	.pz_free	= fake_free,
};

u32 fake_openv(struct fake *fake, const char *name, u32 major, u32 minor, bool thread_safe)
{
	struct dat_evd *async = NULL;
	u32 ret = dat_ia_openv(name, 1, &async, &fake->ias[fake->num_ias], major, minor,
			       thread_safe);

	fake->num_ias += !ret;
	return ret;
}

struct dat_ia *fake_open(struct kunit *test)
{
	struct fake *fake = test->priv;

	KUNIT_ASSERT_EQ(test, fake_openv(fake, FAKE_NAME, 1, 2, true), 0U);
	return fake->ias[fake->num_ias - 1];
}

int fake_init(struct kunit *test)
{
	struct fake *fake = kunit_kzalloc(test, sizeof(*fake), GFP_KERNEL);

	if (!fake)
		return -ENOMEM;
	test->priv = fake;
	fake->provider.ops = &fake_ops;
	fake->info = (struct dat_provider_info){
		.ia_name = FAKE_NAME,
		.dapl_version_major = 1,
		.dapl_version_minor = 2,
		.is_thread_safe = true,
	};
	return dat_errno(dat_registry_add_provider(&fake->provider, &fake->info));
}

void fake_exit(struct kunit *test)
{
	struct fake *fake = test->priv;

	if (!fake)
		return;
	while (fake->num_ias)
		dat_ia_close(fake->ias[--fake->num_ias], DAT_CLOSE_ABRUPT_FLAG);
	dat_registry_withdraw_provider(&fake->provider);
	KUNIT_EXPECT_EQ(test, atomic_xchg(&fake_objects, 0), 0);
}

MODULE_DESCRIPTION("KUnit tests of dat.ko's registry and handle table");
MODULE_LICENSE("GPL");
