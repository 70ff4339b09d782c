// SPDX-License-Identifier: GPL-2.0-only
/* Misbehaves on request, to prove that the test bed notices. */
#include <linux/completion.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <rdma/ib_verbs.h>

static char *fault = "";
module_param(fault, charp, 0);
MODULE_PARM_DESC(fault, "warn, leak, leak_pd, use_after_free, hang or stick");

static void *lost;

static void faulty_leak(void)
{
	/* Several, since a stale pointer on some stack may hide one. */
	for (int i = 0; i < 16; i++)
		WRITE_ONCE(lost, kzalloc(1234, GFP_KERNEL));
	WRITE_ONCE(lost, NULL);
}

static void faulty_use_after_free(void)
{
	WRITE_ONCE(lost, kzalloc(64, GFP_KERNEL));
	kfree(lost);
	pr_info("faulty: read %d\n", *(char *)READ_ONCE(lost));
}

static int faulty_add_pd(struct ib_device *device)
{
	return PTR_ERR_OR_ZERO(ib_alloc_pd(device, 0));
}

static int faulty_leak_pd(void)
{
	static struct ib_client client = { .name = "faulty", .add = faulty_add_pd };
	int err = ib_register_client(&client);

	if (!err)
		ib_unregister_client(&client);
	return err;
}

static int __init faulty_init(void)
{
	static DECLARE_COMPLETION(never);

	if (!strcmp(fault, "warn"))
		WARN(1, "faulty: asked to warn\n");
	else if (!strcmp(fault, "leak"))
		faulty_leak();
	else if (!strcmp(fault, "leak_pd"))
		return faulty_leak_pd();
	else if (!strcmp(fault, "use_after_free"))
		faulty_use_after_free();
	else if (!strcmp(fault, "hang"))
		wait_for_completion(&never);
	else if (!strcmp(fault, "stick"))
		__module_get(THIS_MODULE);
	else
		return -EINVAL;
	return 0;
}
module_init(faulty_init);

static void __exit faulty_exit(void)
{
}
module_exit(faulty_exit);

MODULE_DESCRIPTION("Deliberate faults for the kDAPL test bed");
MODULE_LICENSE("GPL");
