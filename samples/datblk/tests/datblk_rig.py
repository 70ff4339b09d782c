# SPDX-License-Identifier: GPL-2.0-only
"""What datblk's tests share."""

import re

DISK = "/dev/datblk0"
FIO = "fio --thread --direct=1 --ioengine=libaio --verify=crc32c --verify_state_save=0"


def await_log(guest, pattern, count=1):
    """Wait until the kernel log of this test has matched so many times."""
    guest.machine.wait(lambda: len(re.findall(pattern, guest.log())) >= count, 180)


def ram_disk(guest, mib=16):
    """An empty RAM disk, so that no earlier test's data can pass for this one's."""
    guest.run(f"rmmod brd; modprobe --first-time brd rd_nr=1 rd_size={mib * 1024}")
    return "/dev/ram0"


def serve(guest, device, **parameters):
    listening = guest.log().count("listening on")
    guest.load("datblk_server", **{"device": device, "address": guest.addr, **parameters})
    await_log(guest, "listening on", listening + 1)


def attach(guest, device=None, **parameters):
    """Both ends in one guest. The parameters are the client's."""
    serve(guest, device or ram_disk(guest))
    # A request that breaks every connection should fail its test soon.
    guest.load("datblk", **{"server": guest.addr, "reconnect_timeout": 3, **parameters})


def round_trip(guest, device="/dev/ram0"):
    """Fresh data written to datblk0 is on the device, and reads back."""
    guest.run(f"""set -e; head -c 256K /dev/urandom >data
        dd if=data of={DISK} bs=256K oflag=direct
        for disk in {device} {DISK}; do
            dd if=$disk bs=256K count=1 iflag=direct | cmp - data
        done""")
