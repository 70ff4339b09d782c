# SPDX-License-Identifier: GPL-2.0-only
"""Code that is not ours runs on the test adapter unchanged, so it is a fair adapter."""

import pytest

TARGET = """set -e
    modprobe -a configfs brd nvmet_rdma nvme_rdma
    mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
    cd /sys/kernel/config/nvmet
    mkdir -p subsystems/disk/namespaces/1 ports/1
    echo 1 >subsystems/disk/attr_allow_any_host
    echo -n /dev/ram0 >subsystems/disk/namespaces/1/device_path
    echo 1 >subsystems/disk/namespaces/1/enable
    for setting in trtype=rdma adrfam=ipv4 traddr=$ADDR trsvcid=4420; do
        echo ${setting#*=} >ports/1/addr_${setting%=*}
    done
    ln -s $PWD/subsystems/disk ports/1/subsystems/"""
HOST = """set -e
    echo transport=rdma,traddr=$ADDR,trsvcid=4420,nqn=disk,queue_size=16 >/dev/nvme-fabrics
    until [ -b /dev/nvme0n1 ]; do sleep 0.1; done"""
END = """set -e
    echo 1 >/sys/class/nvme/nvme0/delete_controller
    cd /sys/kernel/config/nvmet
    rm ports/1/subsystems/disk
    rmdir ports/1 subsystems/disk/namespaces/1 subsystems/disk
    rmmod nvme_rdma nvmet_rdma brd"""


@pytest.mark.on("6.12/ib", slow=["new/ib"])
def test_opensm_brings_both_ports_up_and_ipoib_carries_a_ping(guest):
    assert guest.run("rdma link").stdout.count("state ACTIVE physical_state LINK_UP") == 2
    for far in "198.19.0.200", "2001:db8:5::200":
        assert " 0% packet loss" in guest.run(f"ping -c 2 -i 0.2 -s 3000 {far}").stdout


@pytest.mark.slow
@pytest.mark.on("6.12/ib", "6.12/roce", iommu=True)
def test_the_kernels_nvme_passes_a_verified_job(guest):
    """Not under bounce buffers: the target maps a reply before it fills it, and never syncs."""
    guest.run(TARGET)
    guest.run(HOST, timeout=60)
    job = guest.run("fio --name=job --filename=/dev/nvme0n1 --direct=1 --ioengine=libaio"
                    " --iodepth=8 --rw=randwrite --bsrange=4k-128k --size=8m --verify=crc32c")
    assert "err= 0" in job.stdout and "READ:" in job.stdout
    guest.run(END)
