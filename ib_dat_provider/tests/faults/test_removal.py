# SPDX-License-Identifier: GPL-2.0-only
"""Take away the adapter, its link, its address or a module from under a consumer.

The consumer is open, listening, connecting to a silent peer, sitting on a
request, idle and transferring all at once, and never closes unless told to.
"""

import re

import pytest

UNKNOWN_NAME, NO_ADDRESS, LINK_DOWN = 0x800a0062, 0x80120000, 0x80120060
DRIVERS = {"rxe": "rdma_rxe", "siw": "siw", "strict": "strict_rdma", "ib": "strict_rdma"}
LISTENERS = 5   # of the states that the consumer holds
ADD_DEVICE = "rdma link add $DEVICE type $TRANSPORT netdev $LINK"

ethernet = pytest.mark.on("6.12/rxe", "6.12/siw", "6.12/strict")
everywhere = pytest.mark.on(*ethernet.args, slow=["debug/ib"])
slow_on_soft = pytest.mark.on("6.12/strict", slow=["6.12/rxe", "6.12/siw", "debug/ib"])
# Without its address no answer reaches an open request, and siw waits 10 s for one.
slow_on_siw = pytest.mark.on("6.12/rxe", "6.12/strict", slow=["6.12/siw", "debug/ib"])


def assert_nothing_is_left(guest):
    """The kernel's own MAD agents hold a PD, a CQ and a QP on rxe. So does IPoIB, and more."""
    guest.await_releases()
    if guest.transport == "ib":
        left = guest.run("for kind in pd cq qp srq mr cm_id; do rdma resource show $kind; done")
        assert set(re.findall(r"comm \[(\w+)", left.stdout)) <= {"ib_core", "ib_ipoib"}
        return
    counts = dict(re.findall(r"(\w+) (\d+)", guest.run("rdma resource show $DEVICE").stdout))
    own = "1" if guest.transport == "rxe" else "0"
    assert [counts[kind] for kind in ("pd", "cq", "qp", "cm_id", "mr")] == [own] * 3 + ["0"] * 2


def assert_it_works(consumer):
    consumer.tell("expect-seen $IA $ADDR", "use $IA")
    assert_nothing_is_left(consumer.guest)


def wire(guest):
    """The link whose state the port has."""
    return "cable" if guest.transport == "ib" else guest.link


def revive_rxe(guest):
    """Its management QP fails for good if its link is set down, or if it sends with no address.

    The held connect repeats its request every few seconds, so that may have happened.
    """
    if guest.transport == "rxe":
        guest.run(f"rdma link delete $DEVICE && {ADD_DEVICE}")


def await_listeners(guest, address, count):
    """They follow the addresses soon, but not at once."""
    guest.run(f"""until [ $(rdma resource show cm_id | grep -c 'LISTEN.* {address}:') = {count} ]
                  do sleep 0.1; done""", timeout=30)


@everywhere
def test_a_deleted_device_can_be_added_again_and_used(guest, consumer):
    consumer.hold()
    guest.run("rdma link delete $DEVICE", timeout=30)
    assert consumer.open(guest.ia) == UNKNOWN_NAME
    consumer.tell("expect-seen $IA absent")
    guest.plug()
    consumer.tell("expect-gone", "expect-adapter-blamed", "free")
    assert_it_works(consumer)


@pytest.mark.on("6.12/rxe", slow=["debug/rxe", "6.12/ib"])
def test_datagram_eps_and_the_ud_manager_lose_their_device(guest, ud_consumer):
    ud_consumer.hold()
    guest.run("rdma link delete $DEVICE", timeout=30)
    ud_consumer.tell("expect-seen $IA absent")
    guest.plug()
    ud_consumer.tell("expect-gone", "expect-adapter-blamed", "free")
    assert_it_works(ud_consumer)


@pytest.mark.on(slow=["debug/roce"])
def test_the_ud_manager_ends_with_a_fatal_error_and_with_its_consumer(guest, ud_consumer):
    ud_consumer.hold()
    guest.run("echo $DEVICE >/sys/kernel/debug/strict_rdma/fatal")
    ud_consumer.tell("expect-seen $IA absent", "expect-gone", "free")
    guest.run("rdma link delete $DEVICE", timeout=30)
    guest.plug()
    ud_consumer.hold()
    guest.unload("dat_faults", "ib_dat_provider")


@everywhere
def test_the_driver_unloads_under_a_consumer(guest, consumer):
    # siw stops its transmit threads before it removes its devices, and then waits
    # for ever for a QP that has sent something since.
    consumer.hold(traffic=guest.transport != "siw")
    guest.run(f"rmmod {DRIVERS[guest.transport]}", timeout=30)
    consumer.tell("expect-seen $IA absent", "expect-gone", "expect-adapter-blamed", "close")


@slow_on_siw
def test_a_consumer_unloads_without_closing_when_its_link_is_deleted(guest, consumer):
    consumer.hold()
    guest.run(f"ip link delete {wire(guest)}")
    consumer.tell("expect-seen $IA absent", "expect-gone")
    guest.unload("dat_faults", "ib_dat_provider")


@slow_on_soft
def test_only_the_consumer_can_unload_and_its_ias_are_closed_for_it(guest, consumer):
    consumer.hold()
    for module in "ib_dat_provider", "dat", "rdma_cm", "ib_core":
        assert "in use" in guest.run(f"rmmod {module}", check=False).stderr
    consumer.tell("expect-working")
    guest.unload("dat_faults")
    assert re.search(r"dat: module dat_faults .*closed 7 IAs, cancelled 1 callback", guest.log())
    assert_nothing_is_left(guest)

    guest.load("dat_faults")
    consumer.tell("expect-seen $IA $ADDR")
    guest.unload("ib_dat_provider")
    consumer.tell("expect-seen $IA absent")
    guest.load("ib_dat_provider")
    assert_it_works(consumer)


@slow_on_soft
def test_a_rename_and_a_new_address_disturb_nothing_and_listeners_follow(guest, consumer):
    consumer.hold()
    guest.run("rdma dev set $DEVICE name other0")
    assert consumer.open(guest.ia) == UNKNOWN_NAME
    assert consumer.open("other0a") == 0
    consumer.tell("expect-seen $IA absent", "expect-seen other0a $ADDR")

    added = consumer.neighbour(50)
    guest.run(f"ip address add {added}/24 dev $LINK")
    await_listeners(guest, added, LISTENERS)
    consumer.tell(f"expect-seen other0a {added}", f"redirect {added}", "expect-working")
    guest.run(f"ip address delete {added}/24 dev $LINK")
    await_listeners(guest, added, 0)
    await_listeners(guest, guest.addr, LISTENERS)

    guest.run("rdma dev set other0 name $DEVICE")
    consumer.tell("expect-seen other0a absent", "close")
    assert_nothing_is_left(guest)


@pytest.mark.on("6.12/siw")
def test_a_listener_waits_for_its_port_to_come_free_on_a_new_address(guest, consumer):
    consumer.hold(traffic=False)
    ids = guest.run("rdma resource show cm_id").stdout
    port = re.search(rf"LISTEN.* {re.escape(guest.addr)}:(\d+)", ids)[1]
    added = consumer.neighbour(50)
    squatter = guest.start(f"""echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind
        exec /usr/bin/perl -MIO::Socket::INET -e '$| = 1;
            $s = IO::Socket::INET->new(LocalAddr => "{added}:{port}", Listen => 1) or die $!;
            print "listening\\n"; sleep'""")
    squatter.wait_for("listening")
    guest.run("echo 0 >/proc/sys/net/ipv4/ip_nonlocal_bind\n"
              f"ip address add {added}/24 dev $LINK")
    await_listeners(guest, added, LISTENERS - 1)
    squatter.stop()
    await_listeners(guest, added, LISTENERS)
    guest.run(f"ip address delete {added}/24 dev $LINK")
    consumer.tell("close")


@everywhere
def test_a_link_that_goes_down_is_reported_and_cannot_be_opened(guest, consumer):
    consumer.hold()
    guest.run(f"ip link set {wire(guest)} down")
    consumer.tell("expect-link-down", "expect-seen $IA down")
    assert consumer.open(guest.ia) == LINK_DOWN
    guest.plug()
    consumer.tell("expect-link-up", "expect-seen $IA $ADDR", "free")
    revive_rxe(guest)
    assert_it_works(consumer)


@ethernet
def test_the_same_port_works_again_after_it_had_no_link_or_no_address(guest, consumer):
    """No connect is held here, so rxe needs no new device."""
    consumer.tell("expect-seen $IA $ADDR")
    for lose, state, regain in (
            ("link set $LINK carrier off", "down", "link set $LINK carrier on"),
            ("address flush dev $LINK", "unaddressed", "address add $ADDR/24 dev $LINK")):
        guest.run(f"ip {lose}")
        consumer.tell(f"expect-seen $IA {state}")
        guest.run(f"ip {regain}")
        assert_it_works(consumer)
    guest.run("rdma link delete $DEVICE && ip link delete $LINK")


@slow_on_siw
def test_without_an_address_nothing_opens_or_listens(guest, consumer):
    consumer.hold()
    guest.run("ip address flush dev $LINK")
    assert consumer.open(guest.ia) == NO_ADDRESS
    consumer.tell("expect-no-address", "expect-seen $IA unaddressed", "free")
    guest.run("ip address add $ADDR/24 dev $LINK")
    revive_rxe(guest)
    assert_it_works(consumer)
    # Only a new link has its link-local address again.
    guest.run(f"rdma link delete $DEVICE && ip link delete {wire(guest)}")


@pytest.mark.on("debug/strict", slow=["debug/ib", "debug/ib@mlx5"])
def test_a_fatal_error_is_like_a_removal(guest, consumer):
    consumer.hold()
    guest.run("echo $DEVICE >/sys/kernel/debug/strict_rdma/fatal")
    consumer.tell("expect-seen $IA absent", "expect-gone", "free")
    assert_nothing_is_left(guest)
    guest.run("rdma link delete $DEVICE")
    guest.plug()
    assert_it_works(consumer)


@pytest.mark.on("6.12/strict")
def test_the_link_is_followed_although_the_driver_raises_no_events(guest, consumer):
    guest.run(f"""set -e
        rdma link delete $DEVICE
        echo 1 >/sys/kernel/debug/strict_rdma/silent_port
        ip address flush dev $LINK
        ip link set $LINK carrier off
        {ADD_DEVICE}""")
    assert consumer.open(guest.ia) == LINK_DOWN
    guest.run("ip link set $LINK carrier on; ip address add $ADDR6/64 dev $LINK nodad")
    consumer.tell("expect-seen $IA $ADDR6", "use $IA")
    guest.run("ip link set $LINK carrier off")
    consumer.tell("expect-seen $IA down")
    guest.run("ip link delete $LINK; rmmod strict_rdma")
