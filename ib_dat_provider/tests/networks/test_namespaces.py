# SPDX-License-Identifier: GPL-2.0-only
"""IAs in network namespaces: their own addresses, their deletion, and the exclusive mode."""

import re

import pytest
from networking import COMMAND, await_residents, last_client, refusal, serve, validate

NO_DEVICES_BUT = "while ls /sys/class/infiniband | grep -qvx $DEVICE; do sleep 0.1; done"


@pytest.fixture
def namespaces(guest):
    """Two, joined by a cable, each with an adapter. Yields the words that enter each."""
    guest.run("""set -e
        modprobe veth; mkdir -p /run/netns; ip netns add one; ip netns add two
        ip link add end1 netns one type veth peer name end2 netns two
        for side in 'one 1' 'two 2'; do
            set -- $side
            ip netns exec $1 sh -ec "ip link set lo up; ip link set end$2 up
                ip address add 10.7.0.$2/24 dev end$2
                rdma link add $1 type $TRANSPORT netdev end$2"
        done""")
    yield "ip netns exec one", "ip netns exec two"
    if not guest.machine.failure:
        guest.settle()
        guest.run(f"ip -all netns delete; {NO_DEVICES_BUT}", 90)


@pytest.mark.on("6.12/siw", "new/rxe", "new/siw")
def test_a_server_and_a_client_in_two_namespaces(guest, namespaces):
    one, two = namespaces
    server = serve(guest, enter=two)
    # No step may last until its timeout, although rdma_cm misses the answer to its ARP.
    validate(guest, "10.7.0.2", "--timeout 3600", one)
    assert last_client(server) == "10.7.0.1"
    assert "no server listens" in refusal(guest, "kdapltest -T Q -s $ADDR")

    assert "onea: from 10.7.0.1 to" in guest.run(f"{one} kdapltest check").stdout

    # The port number is free on the host, and a namespace sees only its own addresses.
    serve(guest)
    assert re.findall(r"Address +: ([\d.]+)\n", guest.run(f"{one} kdapltest -T I").stdout) == [
        "10.7.0.1"]
    assert "has no IP address in this network namespace" in refusal(
        guest, f"{one} kdapltest -T S -D $IA")


@pytest.mark.on("6.12/rxe")
def test_a_driver_that_cannot_leave_the_initial_namespace_is_named(guest, namespaces):
    one, _ = namespaces
    assert "onea works only in the initial network namespace" in refusal(
        guest, f"{one} kdapltest -T S")
    assert "onea: RoCE, initial namespace only" in guest.run(f"{one} kdapltest -T I").stdout
    assert "without 'ip netns exec'" in refusal(guest, f"{one} kdapltest check")


@pytest.mark.on("6.12/siw", slow=["new/rxe", "new/siw"])
def test_deleting_a_namespace_is_like_removing_the_adapter(guest, namespaces):
    one, _ = namespaces
    guest.run("dmesg -C; modprobe dat_resident")
    guest.run(f"{one} sh -c 'echo serve >{COMMAND}'")
    await_residents(guest, 1, 0)

    # A mount alone keeps a namespace alive, and so does a process.
    guest.run("sleep 1")
    stay = guest.start(f"exec {one} sh -c 'echo inside; exec sleep 600'")
    stay.wait_for("inside")
    guest.run("ip netns delete one; sleep 1")
    await_residents(guest, 1, 0)
    stay.stop()
    await_residents(guest, 1, 1)
    guest.run(NO_DEVICES_BUT, 90)
    assert "broke: the adapter or its namespace has gone" in guest.log()
    guest.run(f"until dmesg | grep -q 'the first watch has lost {guest.ia}'; do sleep 0.1; done",
              30)


@pytest.mark.on("new/rxe")
def test_no_open_gets_the_async_evd_of_another_namespace(guest, namespaces):
    """A VLAN gives one RoCE port addresses in two namespaces. iWARP cannot have that."""
    one, _ = namespaces
    guest.load("dat_resident")
    guest.run(f"""set -e; modprobe 8021q; ip link add v7 link $LINK netns one type vlan id 7
        {one} sh -ec 'ip link set v7 up; ip address add 10.8.0.1/24 dev v7; kdapltest -T I -D $IA'
        echo open $IA >{COMMAND}; echo share $IA >{COMMAND}""")
    share = f"{one} sh -c 'echo share $IA >{COMMAND}'"
    assert guest.run(share, check=False).status
    serve(guest, "-D $IA", one)
    guest.run(share)


@pytest.mark.on("6.12/siw", slow=["debug/siw"])
def test_namespaces_come_and_go_under_load(guest):
    """Each ends while its consumer is writing, and as the next ones are being made."""
    count = 100 if guest.options.debug else 4
    guest.load("dat_resident")
    guest.run(f"""PATH=$PATH:/bed/bin; cat >visit <<'END'
            ip link add inner type dummy; ip link set lo up; ip link set inner up
            ip address add 10.7.0.1/24 dev inner
            $RDMA link add visitor$1 type siw netdev inner
            echo serve >{COMMAND}
            until read working _ <{COMMAND} && [ $working = $1 ]; do sleep 0.05; done
END
        export RDMA=$(command -v rdma) PATH=/bed/bin
        for i in $(seq {count}); do unshare -n sh -e visit $i || exit; done""", 900)
    await_residents(guest, count, count)
    guest.run(NO_DEVICES_BUT, 90)


@pytest.mark.on("6.12/strict")
def test_in_exclusive_mode_an_ia_is_seen_only_where_its_adapter_is(guest):
    inside = "ip netns exec own kdapltest -T I"
    set_mode = "until rdma system set netns {}; do sleep 0.1; done"
    guest.run(f"{set_mode.format('exclusive')}; mkdir -p /run/netns; ip netns add own", 60)
    try:
        assert "there is no IA" in refusal(guest, inside)
        guest.run("rdma dev set $DEVICE netns own")
        assert f"{guest.ia}: iWARP, no address" in guest.run(inside).stdout
        assert "there is no IA" in refusal(guest, "kdapltest -T I")
    finally:
        guest.run(f"ip netns delete own; {set_mode.format('shared')}", 60)
    guest.run("until kdapltest -T I | grep -q 'iWARP, up'; do sleep 0.1; done", 30)
