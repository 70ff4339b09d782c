// SPDX-License-Identifier: GPL-2.0-only
/*
 * The device that DMA mappings are made for, and the way from a DMA address to memory.
 *
 * That is a platform device, on which the bus sees physical memory. A guest with an IOMMU
 * has a spare PCI function behind it instead. Each access then goes through the IOMMU's
 * page table, so that a mapping that is gone faults.
 */
#include <linux/dma-direct.h>
#include <linux/highmem.h>
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/platform_device.h>

#include "strict.h"

/* QEMU's pci-testdev, for which Linux has no driver. */
#define STRICT_SPARE_FUNCTION	0x0005

static bool keep_offsets = true;
module_param(keep_offsets, bool, 0644);
MODULE_PARM_DESC(keep_offsets, "Bounce buffers of new devices keep their offset in the page");

int strict_bus_attach(struct strict_dev *dev)
{
	struct pci_dev *spare = pci_get_device(PCI_VENDOR_ID_REDHAT, STRICT_SPARE_FUNCTION, NULL);
	struct platform_device *pdev;

	if (spare) {
		dev->bus_device = &spare->dev;
	} else {
		pdev = platform_device_register_simple(KBUILD_MODNAME, PLATFORM_DEVID_AUTO,
						       NULL, 0);
		if (IS_ERR(pdev))
			return PTR_ERR(pdev);
		dev->bus_device = &pdev->dev;
		set_dev_node(dev->bus_device, first_online_node);
	}
	dev->ib.dev.parent = dev->bus_device;

	/* No real RDMA driver asks for this. Without it, most scatterlists cannot fill an MR. */
	dma_set_min_align_mask(dev->bus_device, READ_ONCE(keep_offsets) ? PAGE_SIZE - 1 : 0);
	dma_set_max_seg_size(dev->bus_device, dev->model->message);
	return dma_set_mask_and_coherent(dev->bus_device, DMA_BIT_MASK(64));
}

void strict_bus_detach(struct strict_dev *dev)
{
	if (dev->bus_device && dev_is_pci(dev->bus_device))
		put_device(dev->bus_device);
	else if (dev->bus_device)
		platform_device_unregister(to_platform_device(dev->bus_device));
}

static bool strict_bus_translate(struct strict_dev *dev, u64 addr, phys_addr_t *phys)
{
	const void *pointer = (const void *)(uintptr_t)addr;

	if (strict_has(dev, VIRTUAL_DMA)) {
		if (!virt_addr_valid(pointer))
			return false;
		*phys = __pa(pointer);
		return true;
	}
	if (device_iommu_mapped(dev->bus_device)) {
		*phys = iommu_iova_to_phys(iommu_get_domain_for_dev(dev->bus_device), addr);
		return *phys;
	}
	*phys = dma_to_phys(dev->bus_device, addr);
	return pfn_valid(PHYS_PFN(*phys));
}

/* Good to the end of the page, and until kunmap_local(). Returns NULL after a fault. */
u8 *strict_bus_map(struct strict_dev *dev, u64 addr)
{
	phys_addr_t phys;

	if (strict_bus_translate(dev, addr, &phys))
		return kmap_local_pfn(PHYS_PFN(phys)) + offset_in_page(phys);
	strict_violation(dev, "not a DMA address");
	return NULL;
}
