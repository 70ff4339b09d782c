# SPDX-License-Identifier: GPL-2.0-only
"""datblk as a disk, with both ends in one guest."""

import re

import pytest
from datblk_rig import DISK, FIO, attach, ram_disk, round_trip, serve

OTHERS = ("6.1/rxe", "new/siw", "6.12/strict", "debug/rxe")
SIZES = ("512", "1536", "4k", "16k", "16896", "64k", "128k", "1m")


def verify(guest, jobs):
    """Write and verify through datblk, then verify on the device behind it."""
    guest.run(f"{FIO} --filename={DISK} {jobs}", timeout=900)
    guest.run(f"{FIO} --filename=/dev/ram0 --verify_only {jobs}", timeout=900)
    assert "connection lost" not in guest.log()


@pytest.mark.on("6.12/rxe", "6.12/siw", "new/rxe", slow=OTHERS)
def test_fio_verifies_sizes_from_512_bytes_to_1_mib(guest):
    attach(guest)
    counts = (32, 32, 32, 8, 8, 4, 2, 1)
    verify(guest, "--rw=randwrite --iodepth=16 " + " ".join(
        f"--name={size} --bs={size} --offset={index}m --size=1m --number_ios={count}"
        for index, (size, count) in enumerate(zip(SIZES, counts))))


@pytest.mark.on("6.12/strict")
def test_replies_may_overtake_the_completions_of_their_requests(guest):
    attach(guest, queues=1)
    delay = "/sys/kernel/debug/strict_rdma/send_delay_ms"
    guest.run(f"echo 50 >{delay}")
    try:
        with guest.tracing("dat_complete") as completions:
            verify(guest, "--name=late --rw=randwrite --bs=32k --size=1m --number_ios=12")
    finally:
        guest.run(f"echo 0 >{delay}")
    # The client is the one that binds. Its send follows each bind.
    client = next(line.split()[0] for line in completions if "op=bind" in line)
    steps = [re.search("op=(bind|send|receive)", line)[1]
             for line in completions if line.split()[0] == client]
    assert "bind receive send" in " ".join(steps)


@pytest.mark.slow
@pytest.mark.on("6.12/rxe", "6.12/siw")
def test_fio_verifies_a_deep_mix_of_sizes_and_alignments(guest):
    attach(guest)
    verify(guest, "--rw=randwrite --iodepth=128 --iomem_align=512"
                  " --name=small --bsrange=512-20k --size=2m"
                  " --name=any --bsrange=512-1m --offset=2m --size=14m")


def copy_and_check(guest, mib):
    attach(guest, ram_disk(guest, 2 * mib + 8))
    guest.run(f"""set -e; modprobe ext4; rm -rf tree; mkdir -p mnt tree
        cp -r $TOP/include tree; head -c {mib}M /dev/urandom >tree/large
        mkfs.ext4 -q -b 4096 -O ^has_journal {DISK}; tune2fs -J size=4 {DISK}
        mount {DISK} mnt; cp -r tree mnt; umount mnt
        e2fsck -fn {DISK}
        mount -o ro {DISK} mnt; diff -r tree mnt/tree || failed=1; umount mnt
        rm -r tree; exit $failed""", timeout=900)
    assert "connection lost" not in guest.log()


@pytest.mark.on("6.12/siw", slow=("6.12/rxe",))
def test_ext4_passes_fsck_after_a_copy(guest):
    copy_and_check(guest, 2)


@pytest.mark.on(slow=["6.12/siw"])
def test_ext4_passes_fsck_after_a_large_copy(guest):
    copy_and_check(guest, 32)


@pytest.mark.on("6.12/siw")
def test_the_client_keeps_within_its_credits(guest):
    """On iWARP, one request too many would end the connection."""
    serve(guest, ram_disk(guest), credits=2)
    guest.load("datblk", server=guest.addr)
    guest.run(f"{FIO} --filename={DISK} --name=deep --rw=randwrite --bs=4k --size=512k"
              " --iodepth=64 --iodepth_batch=64")
    assert "connection lost" not in guest.log()


@pytest.mark.on("6.12/rxe", slow=("6.1/rxe",))
def test_flush_and_fua_reach_the_device(guest, loop):
    device = loop()
    attach(guest, device)

    def bios(command):
        trace = guest.run(f"""set -e; mkdir -p tracing; mount -t tracefs none tracing
            cd tracing; : >trace; echo 1 >events/block/block_bio_queue/enable
            {command}
            echo 0 >events/block/block_bio_queue/enable; cat trace; cd ..; umount tracing""")
        return re.findall(rf"block_bio_queue: 7,{device[9:]} (\w+) ", trace.stdout)

    write = f"dd if=/dev/zero of={DISK} bs=4k count=1"
    assert bios(f"{write} oflag=direct") == ["WS"]
    assert bios(f"{write} oflag=direct conv=fsync") == ["WS", "FWS"]
    assert bios(f"{write} oflag=direct,dsync")[0] == "WFS"


def test_a_discard_frees_the_devices_blocks(guest, loop):
    device = loop()
    attach(guest, device)
    round_trip(guest, device)
    guest.run(f"blkdiscard -f {DISK}; cmp -n 256K {DISK} /dev/zero")
    assert guest.run("stat -c %b back/file").stdout == "0\n"


def test_a_full_device_fails_the_write_and_keeps_the_connection(guest, loop):
    device = loop("-t tmpfs -o size=512k none")
    attach(guest, device)
    full = guest.run(f"dd if=/dev/zero of={DISK} bs=128k count=8 oflag=direct", check=False)
    assert re.search("No space left on device|Input/output error", full.stderr)
    round_trip(guest, device)
    assert "connection lost" not in guest.log()


def test_size_block_size_and_read_only_reach_the_client_over_ipv6(guest, loop):
    serve(guest, loop(options="--sector-size 4096"), address=guest.addr6, read_only=True)
    guest.load("datblk", server=guest.addr6)
    assert guest.run(f"blockdev --getsize64 --getss --getro {DISK}").stdout.split() == [
        str(8 << 20), "4096", "1"]


def test_buffered_writes_of_twice_the_memory_limit_finish(guest):
    attach(guest)
    guest.run(f"""set -e; mkdir -p cgroup; mount -t cgroup2 none cgroup
        echo +memory >cgroup/cgroup.subtree_control; mkdir cgroup/writer
        echo 3M >cgroup/writer/memory.high; head -c 6M /dev/urandom >data
        sh -c 'echo 0 >cgroup/writer/cgroup.procs; dd if=data of={DISK} bs=64k conv=fsync'
        grep -x 'high [1-9].*' cgroup/writer/memory.events
        rmdir cgroup/writer; umount cgroup
        dd if=/dev/ram0 bs=1M count=6 iflag=direct | cmp - data""")
