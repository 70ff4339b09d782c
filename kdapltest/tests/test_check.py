# SPDX-License-Identifier: GPL-2.0-only
"""kdapltest check. The tests of networks, namespaces and fabrics also run it on their faults."""

import re

import pytest
from kdapltest_kit import assert_fails, objects, serve, stop

LOCAL = ["modules", "adapter", "link", "address", "route", "MTU", "registration"]
REMOTE = ["connect", "send", "write", "read", "latency", "bandwidth"]

pytestmark = pytest.mark.on("6.12/rxe")


def passed(job):
    return re.findall(r"^(\w+) +ok ", job.stdout, re.M)


def assert_stops(guest, command, step, reason):
    job = guest.run(command, 30, check=False)
    steps = LOCAL + REMOTE
    assert passed(job) == steps[:steps.index(step)], job
    assert re.search(f"^{step} +FAILED\n\\Z", job.stdout, re.M), job
    assert_fails(job, reason)


@pytest.mark.on("6.12/rxe", slow=["6.12/siw", "6.12/ib@mlx5", "debug/rxe"])
def test_a_sound_machine_passes_each_step(guest):
    assert passed(guest.run("kdapltest check -D $IA")) == LOCAL
    server = serve(guest)
    job = guest.run("kdapltest check $ADDR -D $IA --timeout 30", 120)
    assert passed(job) == LOCAL + REMOTE and not job.stderr
    for unit in "us", "Gb/s":
        assert float(re.search(rf"([\d.]+) {unit}", job.stdout)[1]) > 0
    stop(guest, server)


def test_without_a_server_it_stops_at_the_connect_and_says_so_in_json_too(guest):
    assert_stops(guest, "kdapltest check $ADDR", "connect", "run 'kdapltest -T S' there")
    begin, *steps, end = objects(guest.run("kdapltest check --json $ADDR", check=False))
    assert [(step["step"], step["passed"]) for step in steps] == [
        *((name, True) for name in LOCAL), ("connect", False)]
    assert begin["test"] == "check" and "no server listens" in end["error"]


def test_a_wrong_name_no_address_and_no_link_each_get_their_cure(guest):
    assert_stops(guest, "kdapltest check -D rxe9a", "adapter", "give -D one of rxe0a")
    guest.run("ip link add spare up type dummy; rdma link add idle type rxe netdev spare;"
              "ip address flush dev spare")
    try:
        guest.run("until kdapltest -T I | grep -q 'idlea: RoCE, no address'; do sleep 0.1; done")
        assert_stops(guest, "kdapltest check -D idlea", "address", "run 'ip address add")
        guest.run("ip link set spare down;"
                  "until kdapltest -T I | grep -q 'link down'; do sleep 0.1; done")
        assert_stops(guest, "kdapltest check -D idlea", "link", "run 'ip link set INTERFACE up'")
        # An adapter that is not in use fails nothing.
        assert "idlea: link down" in guest.run("kdapltest check").stdout
    finally:
        guest.run("rdma link delete idle; ip link delete spare")


def test_an_address_that_no_adapter_reaches_is_passed_over(guest):
    guest.run("""ip link add plain up type dummy; ip address add 2001:db8:9::1/64 dev plain nodad
                 printf "2001:db8:9::2 far\\n$ADDR far\\n" >hosts""")
    try:
        assert_stops(guest, "kdapltest check 2001:db8:9::2", "route", "no IA reaches")
        assert_stops(guest, "unshare -m sh -c 'mount --bind hosts /etc/hosts &&"
                     " kdapltest check far --timeout 3600'", "connect",
                     f"no server listens at {guest.addr}")
    finally:
        guest.run("ip link delete plain")


def test_modules_that_cannot_be_loaded_are_the_first_step(guest):
    assert_stops(guest, "unshare -m sh -c 'mount -t tmpfs none /dev && kdapltest check'",
                 "modules", "run 'modprobe -a ib_dat_provider kdapltest'")
