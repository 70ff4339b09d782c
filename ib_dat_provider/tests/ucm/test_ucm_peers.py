# SPDX-License-Identifier: GPL-2.0-only
"""The UD manager against another guest, and against stock uDAPL. dat_ucm_peer.c is our end."""

import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

COMMAND = "/sys/module/dat_ucm_peer/parameters/command"
PORT = 7000
SPARE = "192.0.2.77"
# Where the stock programs swap addresses, and where they listen.
SWAP_PORT = 15828
DTESTCM_PORT = 45248
DTESTX_SERVER_PORT, DTESTX_CLIENT_PORT = 31112, 31111
CLEAN = {"failed": 0, "repeated": 0}

needs_stock = pytest.mark.skipif(not shutil.which("dtestcm"),
                                 reason="stock uDAPL is not installed; Debian 13 lacks it")


class Peer:
    def __init__(self, guest, **parameters):
        self.guest = guest
        guest.load("dat_ucm_peer", ia=guest.ia, **parameters)

    def tell(self, command):
        self.guest.run(f"echo {command} >{COMMAND}", 150)

    def report(self):
        words = re.findall(r"(\w+)=(\w+)", self.guest.run(f"cat {COMMAND}").stdout)
        return {name: value if name in ("address", "reason") else int(value)
                for name, value in words}

    def await_counts(self, **wanted):
        deadline = time.monotonic() + 60
        while not wanted.items() <= (report := self.report()).items():
            assert time.monotonic() < deadline, report
            time.sleep(0.2)


@pytest.mark.on("6.12/rxe")
def test_200_connections_end_once_at_each_end_although_a_fifth_is_lost(pair):
    client, server = (Peer(guest, numbered=True) for guest in pair)
    server.tell(f"serve {PORT}")
    pair[0].run("ping -c 1 $PEER")
    for guest in pair:
        guest.run("modprobe sch_netem; tc qdisc add dev $LINK root netem loss 20%")
    try:
        client.tell(f"connect $PEER {PORT} 200")
        client.await_counts(established=200, disconnected=200, **CLEAN)
        server.await_counts(requests=200, established=200, disconnected=200, **CLEAN)
        for guest in pair:
            counts = guest.run("tc -s qdisc show dev $LINK").stdout
            assert int(re.search(r"dropped (\d+)", counts)[1]) > 30
    finally:
        for guest in pair:
            guest.run("tc qdisc delete dev $LINK root")


@pytest.mark.on(slow=["6.12/rxe"])
def test_a_peer_that_restarts_is_found_again_and_one_that_has_gone_refuses(pair):
    client = Peer(pair[0])
    addresses = set()
    for turn in 1, 2:
        server = Peer(pair[1])
        addresses.add(server.report()["address"])
        server.tell(f"serve {PORT}")
        client.tell(f"connect $PEER {PORT} 2")
        client.await_counts(written=2 * turn, disconnected=2 * turn, **CLEAN)
        pair[1].unload("dat_ucm_peer")
        pair[1].await_releases()
    assert len(addresses) == 2
    client.tell(f"connect $PEER {PORT} 1")
    client.await_counts(failed=1, reason="DAT_END_NO_LISTENER")


@pytest.mark.on("6.12/rxe", slow=["debug/rxe", "new/rxe"])
def test_a_send_from_an_address_that_has_gone_fails_alone(guest):
    """rxe stops the QP for it, and reports only a flush."""
    guest.run(f"ip address add {SPARE}/32 dev $LINK; "
              f"until kdapltest -T I | grep -q {SPARE}; do sleep 0.1; done")
    peer = Peer(guest)
    for command in f"echo {PORT}", f"greet {SPARE} {PORT}", "send":
        peer.tell(command)
    peer.await_counts(datagrams=1, failed=0)
    guest.run(f"ip address delete {SPARE}/32 dev $LINK; "
              f"while kdapltest -T I | grep -q {SPARE}; do sleep 0.1; done")
    peer.tell("send")
    peer.await_counts(failed=1)
    peer.tell(f"greet $ADDR {PORT}")
    peer.tell("send")
    peer.await_counts(datagrams=2, failed=1)


@pytest.fixture
def stock(guest):
    """Starts a stock program on ucm."""
    subprocess.run(["gcc", "-Wall", "-Werror", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o",
                    guest.share / "roce_lids.so", Path(__file__).parent / "programs/roce_lids.c"],
                   check=True)
    guest.run("modprobe ib_uverbs; echo 'ucm0 u2.0 nonthreadsafe default libdaploucm.so.2 "
              "dapl.2.0 \"rxe0 1\" \"\"' >/tmp/dat.conf")
    return lambda command: guest.start(
        f"LD_PRELOAD=/share/roce_lids.so exec stdbuf -oL {command} -P ucm0")


def swap_addresses(guest, ours, as_server):
    """Starts our half of a stock program's first words. The job prints the program's half.

    Each is a padded line: the LID, the QP number with its bytes reversed, the QP's type, an
    unused IP address and the provider. Stock refuses a LID of zero. The preloaded library leads
    any other to us.
    """
    socket = "IO::Socket::INET->new"
    connect = (f'$c = {socket}(LocalPort => {SWAP_PORT}, Listen => 1, ReuseAddr => 1);'
               ' print "listening\\n"; $c = $c->accept' if as_server else
               f'select(undef, undef, undef, 0.1) until $c = {socket}("$ENV{{ADDR}}:{SWAP_PORT}")')
    line = f"0200:{bytes.fromhex(ours[8:16])[::-1].hex()}:00000004:00000000:ucm0"
    job = guest.start(f"""exec /usr/bin/perl -MIO::Socket::INET -e '$| = 1; {connect};
        syswrite($c, pack("Z1024", "{line}")); sysread($c, $a, 1024);
        print "address=", unpack("Z*", $a), "\\n"; sleep'""")
    if as_server:
        job.wait_for("listening", 30)
    return job


def address_of(guest, swap):
    """Stock leaves out the GID, which on RoCE is the guest's address."""
    lid, qp = (bytes.fromhex(field)[::-1].hex()
               for field in swap.wait_for(r"address=(\w+):(\w+):", 30).groups())
    gid = "0" * 20 + "ffff" + bytes(map(int, guest.addr.split("."))).hex()
    return f"0a00{lid}{qp}{gid}00000004"


@needs_stock
@pytest.mark.on("6.12/rxe")
def test_connections_to_stock_dtestcm_carry_a_write(guest, stock):
    peer = Peer(guest)
    server = stock("dtestcm -w -c 5 -b 1")
    address = address_of(guest, swap_addresses(guest, peer.report()["address"], False))
    peer.tell(f"connect {address} {DTESTCM_PORT} 5")
    peer.await_counts(established=5, written=5, disconnected=5, **CLEAN)
    assert "Test Complete" in server.wait(60).output


@needs_stock
@pytest.mark.on("6.12/rxe")
def test_connections_from_stock_dtestcm_are_accepted(guest, stock):
    peer = Peer(guest)
    peer.tell(f"serve {DTESTCM_PORT}")
    swap_addresses(guest, peer.report()["address"], True)
    output = stock("dtestcm -w -c 5 -b 1 -h $ADDR").wait(60).output
    assert "Test Complete" in output and "ERR" not in output
    peer.await_counts(requests=5, established=5, disconnected=5, **CLEAN)


@needs_stock
@pytest.mark.on("6.12/rxe")
@pytest.mark.parametrize("stock_serves", [True, False], ids=["server", "client"])
def test_datagrams_are_exchanged_with_stock_dtestx(guest, stock, stock_serves):
    """Each end asks for the other's EP, and then they swap messages."""
    ours, theirs = (DTESTX_SERVER_PORT, DTESTX_CLIENT_PORT)[::-1 if stock_serves else 1]
    peer = Peer(guest)
    peer.tell(f"echo {ours}")
    swap = swap_addresses(guest, peer.report()["address"], not stock_serves)
    program = stock("dtestx -v -U 1" if stock_serves else "dtestx -v -U 1 -c -h $ADDR")
    address = address_of(guest, swap)
    program.wait_for(r"waiting for connect\[0\] request", 30)
    peer.tell(f"greet {address} {theirs}")
    assert "PASSED" in program.wait(60).output
    report = peer.report()
    assert report["requests"] == 1 and report["datagrams"] >= 1 and not report["failed"]
