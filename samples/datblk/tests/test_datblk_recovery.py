# SPDX-License-Identifier: GPL-2.0-only
"""datblk when the link, the server, its disk or the adapter fails."""

import hashlib
import json

import pytest
from datblk_rig import DISK, FIO, attach, await_log, ram_disk, round_trip, serve

WRITE = f"head -c 64K /dev/urandom >late; dd if=late of={DISK} bs=64K oflag=direct"
WRITTEN = "dd if={} bs=64K count=1 iflag=direct | cmp - late"


def await_writes(guest):
    """Wait until 64 more writes have been acknowledged."""
    guest.run("""writes() { read -r _ _ _ _ count _ </sys/block/datblk0/stat; }
        writes; goal=$((count + 64))
        while [ $count -lt $goal ]; do sleep 0.1; writes; done""")


@pytest.mark.slow
@pytest.mark.on("6.12/rxe", "6.12/siw")
def test_no_acknowledged_write_is_lost_to_a_cut_link_or_a_reloaded_server(pair):
    server, client = pair
    jobs = {"inline": "--bs=4k --offset=0 --rate=256k", "rdma": "--bs=32k --offset=128m --rate=1m"}
    serve(server, ram_disk(server, 640))
    client.load("datblk", server=server.addr, io_timeout=3, reconnect_timeout=600)
    # Each block is written once, so no later write can hide a lost one.
    writer = client.start(
        f"exec {FIO} --filename={DISK} --rw=write --iodepth=8 --do_verify=0"
        " --output-format=json --output=report "
        + " ".join(f"--name={name} {job}" for name, job in jobs.items()))

    for cut, restore in (("tc qdisc add dev $LINK root netem loss 100%",
                          lambda: server.run("tc qdisc del dev $LINK root")),
                         ("rmmod datblk_server", lambda: serve(server, "/dev/ram0"))):
        await_writes(client)
        losses = client.log().count("connection lost")
        server.run(cut)
        await_log(client, "connection lost", losses + 1)
        restore()
    await_writes(client)

    assert writer.status is None
    writer.signal()
    writer.wait(check=False)
    report = client.run("sed -n '/^{/,$p' report").stdout
    checks = []
    for job in json.loads(report)["jobs"]:
        assert job["error"] == 0 and job["write"]["io_bytes"] > 0
        checks.append(f"--name=check {jobs[job['jobname']].partition(' --rate')[0]}"
                      f" --size={job['write']['io_bytes']}")
    server.run(f"{FIO} --filename=/dev/ram0 --rw=read {' '.join(checks)}")


@pytest.mark.slow
@pytest.mark.on("6.12/siw", "6.12/rxe", memory=160, append="slub_debug=- swiotlb=1024")
def test_buffered_writes_of_twice_the_clients_ram_finish(pair):
    server, client = pair
    for guest in pair:
        guest.run("ip link set $LINK mtu 9000")     # fewer packets to emulate
    size = 2 * client.options.memory << 20
    with open(server.share / "disk", "wb") as disk:
        disk.truncate(size)
    device = server.run("modprobe loop; losetup --find --show /share/disk").stdout.strip()
    serve(server, device)
    client.load("datblk", server=server.addr)
    client.run(f"yes 0123456789abcd | dd of={DISK} bs=1M count={size >> 20}"
               " iflag=fullblock conv=fsync", timeout=900)
    client.unload("datblk")
    server.run(f"rmmod datblk_server && losetup -d {device}")
    expected = (b"0123456789abcd\n" * (size // 15 + 1))[:size]
    assert (hashlib.sha1((server.share / "disk").read_bytes()).digest()
            == hashlib.sha1(expected).digest())


@pytest.mark.on("6.12/rxe")
def test_io_fails_after_the_reconnect_timeout_and_works_again_later(guest):
    attach(guest, reconnect_timeout=1)
    guest.unload("datblk_server")
    assert "Input/output error" in guest.run(WRITE, check=False).stderr

    serve(guest, ram_disk(guest, 8))
    await_log(guest, "the server now exports a different disk")
    guest.unload("datblk_server")
    serve(guest, ram_disk(guest))
    await_log(guest, "reconnected")
    round_trip(guest)


@pytest.mark.slow
@pytest.mark.on("6.12/rxe", "debug/rxe")
def test_a_timed_out_write_is_sent_again_only_after_the_old_one_has_ended(guest, loop):
    guest.run(f"modprobe ext4; mkfs.ext4 -q -O ^has_journal {ram_disk(guest)}")
    device = loop("/dev/ram0")
    attach(guest, device, io_timeout=1, reconnect_timeout=600)
    guest.run("fsfreeze -f back")
    writer = guest.start(WRITE)
    await_log(guest, "connection lost: a request timed out(?s:.*)cannot reconnect yet")
    assert writer.status is None

    guest.run("fsfreeze -u back")
    writer.wait()
    guest.run(WRITTEN.format(device))


@pytest.mark.on("6.12/rxe", slow=("6.12/siw", "debug/rxe", "debug/siw"))
def test_both_ends_outlive_their_adapter_and_the_server_may_load_before_it(guest):
    remove = "rdma link delete $DEVICE"
    add = "rdma link add $DEVICE type $TRANSPORT netdev $LINK"
    guest.run(remove)
    guest.load("datblk_server", device=ram_disk(guest), address=guest.addr)
    guest.run(add)
    await_log(guest, "listening on")
    guest.load("datblk", server=guest.addr)

    guest.run(remove)
    writer = guest.start(WRITE)
    await_log(guest, "cannot reconnect yet")
    guest.run(add)
    writer.wait()
    guest.run(WRITTEN.format("/dev/ram0"))
