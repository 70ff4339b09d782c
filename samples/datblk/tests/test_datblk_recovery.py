# SPDX-License-Identifier: GPL-2.0-only
"""datblk when the link, the server, its disk or the adapter fails."""

import hashlib
import json
import re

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
    # A link refuses packets while it gets or loses a qdisc, so that is done while it is idle.
    # On rxe a refused answer to a connect would fail the management QP for good.
    qdisc = "tc qdisc {} dev $LINK root netem loss {}%".format
    server.run(f"modprobe sch_netem; {qdisc('add', 0)}")
    serve(server, ram_disk(server, 640))
    client.load("datblk", server=server.addr, io_timeout=3, reconnect_timeout=600)
    # Each block is written once, so no later write can hide a lost one.
    writer = client.start(
        f"exec {FIO} --filename={DISK} --rw=write --iodepth=8 --do_verify=0"
        " --output-format=json --output=report "
        + " ".join(f"--name={name} {job}" for name, job in jobs.items()))

    for cut, restore in ((qdisc("change", 100), lambda: server.run(qdisc("change", 0))),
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
    client.unload("datblk")
    server.run("rmmod datblk_server; rdma link delete $DEVICE; tc qdisc del dev $LINK root")


@pytest.mark.slow
@pytest.mark.on("6.12/siw", memory=160, append="slub_debug=- swiotlb=1024")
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
    await_log(guest, "it now serves something else")
    guest.unload("datblk_server")
    serve(guest, ram_disk(guest))
    await_log(guest, "reconnected")
    round_trip(guest)


@pytest.mark.on(slow=["debug/rxe"])
def test_a_timed_out_write_is_sent_again_only_after_the_old_one_has_ended(guest, loop):
    guest.run(f"modprobe ext4; mkfs.ext4 -q -O ^has_journal {ram_disk(guest)}")
    device = loop("/dev/ram0")
    attach(guest, device, io_timeout=1, reconnect_timeout=600)
    guest.run("fsfreeze -f back")
    writer = guest.start(WRITE)
    await_log(guest, "a call was not answered in time(?s:.*)reconnected")
    assert writer.status is None
    assert "awaiting a fence 1" in guest.run("cat /sys/kernel/debug/dat_rpc/sessions").stdout

    guest.run("fsfreeze -u back")
    writer.wait()
    guest.run(WRITTEN.format(device))


@pytest.mark.on("6.12/rxe", slow=("debug/rxe", "debug/siw"))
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
    await_log(guest, "cannot connect to")
    guest.run(add)
    writer.wait()
    guest.run(WRITTEN.format("/dev/ram0"))


def test_the_server_listens_once_its_port_is_free(guest):
    other = guest.start("exec kdapltest -T S -D $IA -n 10810")
    other.wait_for("Service Point Ready")
    guest.load("datblk_server", device=ram_disk(guest), address=guest.addr)
    assert "listening on" not in guest.log()
    other.stop()
    await_log(guest, "listening on")
    guest.load("datblk", server=guest.addr)
    round_trip(guest)


@pytest.mark.on("6.12/rxe+siw")
def test_the_server_follows_its_address_to_another_adapter(guest):
    guest.run("ip address add 198.18.7.1/24 dev net-rxe")
    serve(guest, ram_disk(guest), address="198.18.7.1")
    guest.load("datblk", server="198.18.7.1")
    round_trip(guest)
    guest.run("ip address del 198.18.7.1/24 dev net-rxe; ip address add 198.18.7.1/24 dev net-siw")
    await_log(guest, "listening on 198.18.7.1 port 10810 of siw0a")
    guest.run("rdma link delete rxe0")
    await_log(guest, "reconnected")
    round_trip(guest)
    guest.run("ip address del 198.18.7.1/24 dev net-siw")


def await_paths(guest):
    guest.run("until [ $(grep -c ': up' /sys/kernel/debug/dat_rpc/sessions) = 2 ];"
              " do sleep 0.1; done", 90)


@pytest.mark.on(slow=["6.12/rxe+siw"])
@pytest.mark.parametrize("second", ["rxe", "siw"])
def test_io_goes_on_while_each_of_two_paths_is_deleted_or_silent(pair, second):
    server, client = pair
    # The second path keeps siw's link and device name, whichever driver it has.
    drivers = {"rxe": "rxe", "siw": second}
    for guest in pair:
        guest.run(f"rdma link delete siw0; rdma link add siw0 type {second} netdev net-siw")
    addresses = ",".join(server.ports[name].addr for name in ("rxe", "siw"))
    # A link refuses packets while it gets a qdisc, so that is done while it is idle.
    qdisc = "tc qdisc {} dev net-{} root netem loss {}%".format
    server.run(f"modprobe sch_netem; {qdisc('add', 'rxe', 0)}; {qdisc('add', 'siw', 0)}")
    serve(server, ram_disk(server), address=addresses)
    client.load("datblk", server=addresses)
    writer = client.start(
        f"exec {FIO} --filename={DISK} --name=both --rw=randwrite --bssplit=4k/80:32k/20 --size=4m"
        " --iodepth=4 --rate_iops=100 --verify_backlog=16 --time_based --runtime=900"
        " --output-format=json --output=report")

    for name, driver in drivers.items():
        for guest, cut, mend in (
                (client, f"rdma link delete {name}0",
                 f"rdma link add {name}0 type {driver} netdev net-{name}"),
                (server, qdisc("change", name, 100), qdisc("change", name, 0))):
            await_paths(client)
            await_writes(client)
            lost = f"connection lost to {server.ports[name].addr}"
            losses = client.log().count(lost)
            guest.run(cut)
            await_log(client, lost, losses + 1)
            await_writes(client)
            guest.run(mend)
    await_paths(client)

    assert writer.status is None
    writer.signal()
    writer.wait(check=False)
    job, = json.loads(client.run("sed -n '/^{/,$p' report").stdout)["jobs"]
    longest = max(job[way]["clat_ns"]["max"] for way in ("read", "write")) / 1e9
    print(f"the longest I/O took {longest:.2f} s")
    assert job["error"] == 0 and job["read"]["io_bytes"] > 0
    assert longest < 5, "a silent path is left after 3 s"
    client.unload("datblk")
    server.run("rmmod datblk_server; rdma link delete rxe0; rdma link delete siw0;"
               " tc qdisc del dev net-rxe root; tc qdisc del dev net-siw root")


def takeover_time(guest, name):
    """Deletes an adapter under reads. Returns None if no call was waiting on its path just then."""
    await_paths(guest)
    trace = guest.run(f"""set -e; t=/sys/kernel/tracing
        mountpoint -q $t || mount -t tracefs none $t; echo >$t/trace
        echo kdapl:dat_rpc_link kdapl:dat_rpc_send kdapl:dat_rpc_answered >$t/set_event
        for n in 1 2 3 4; do
            dd if={DISK} of=/dev/null bs=4k count=300 iflag=direct & readers="$readers $!"
        done
        rdma link delete {name}0; for reader in $readers; do wait $reader; done
        echo >$t/set_event; cat $t/trace
        rdma link add {name}0 type {name} netdev net-{name}""").stdout
    lost, link = re.search(r"([\d.]+): dat_rpc_link: link=(\d+) LOST", trace).groups()
    if trace.count(f"dat_rpc_send: link={link} ") == trace.count(f"dat_rpc_answered: link={link} "):
        print(f"{name}: no call was lost")
        return None
    fenced = re.search(rf"link={link} FENCED(?s:.*?) ([\d.]+): dat_rpc_answered", trace)
    assert fenced, f"calls were lost, and none was answered after a fence:\n{trace[-4000:]}"
    return float(fenced[1]) - float(lost)


@pytest.mark.on("6.12/rxe+siw", icount=True)
def test_the_other_path_takes_over_within_a_tenth_of_a_second(guest):
    """The clock counts instructions, so this is a bound on work and on timers."""
    both = ",".join(guest.ports[name].addr for name in ("rxe", "siw"))
    serve(guest, ram_disk(guest), address=both)
    guest.load("datblk", server=both)
    for name in "rxe", "siw":
        # Only a removal that catches a call has anything to measure. The first such one counts.
        times = (takeover_time(guest, name) for _ in range(10))
        seconds = next((time for time in times if time is not None), None)
        assert seconds is not None, f"no removal of {name}0 caught a call"
        print(f"{name}: lost calls were answered after {seconds:.4f} s")
        assert seconds < 0.1
    await_paths(guest)


@pytest.mark.on(slow=["6.12/rxe"], memory=400, append="slub_debug=- swiotlb=noforce")
def test_swapping_between_two_small_guests_finishes(pair):
    """A soft adapter's packets need free memory. Without the reserve, nvme-rdma stalls too."""
    server, client = pair
    client.run("echo 32768 >/proc/sys/vm/min_free_kbytes")
    for guest in pair:
        guest.run("ip link set $LINK mtu 9000")
    with open(server.share / "disk", "wb") as disk:
        disk.truncate(600 << 20)
    device = server.run("modprobe loop; losetup --find --show /share/disk").stdout.strip()
    serve(server, device)
    client.load("datblk", server=server.addr)
    client.run(f"""set -e; mkswap {DISK}; swapon {DISK}
        perl -e '$p[$_] = pack("N", $_) x 262144 for 1 .. 340;
                 $p[$_] eq pack("N", $_) x 262144 or die for 1 .. 24'
        swapoff {DISK}""", timeout=300)
    assert int(client.run("sed -n 's/^pswpin //p' /proc/vmstat").stdout) > 2048
    assert "connection lost" not in client.log()
