# SPDX-License-Identifier: GPL-2.0-only
"""What an InfiniBand fabric does, with the real opensm. The server is on the far node."""

import json
import re

import pytest

pytestmark = pytest.mark.on("6.12/ib")

CONTROLS = "/sys/kernel/debug/strict_rdma"
PORT = "/sys/class/infiniband/ib0/ports/1"
FAR, IN_FAR = "198.19.0.200", "ip netns exec far"
CHILD, FAR_CHILD = "198.19.1.1", "198.19.1.200"
VALIDATED = "-i 2 -V client RW 5000 server RR 3000"
DEFAULT = "Default=0x7fff, ipoib: ALL=full;"


class Fabric:
    def __init__(self, guest):
        self.guest = guest
        self.server = guest.start(f"exec {IN_FAR} kdapltest -T S -D far0a")
        self.server.wait_for("Service Point Ready", 30)

    def until(self, condition):
        self.guest.run(f"until {condition}; do sleep 0.1; done", 60)

    def manager(self, verb):
        self.guest.inside(f"{verb}_manager", f"{verb} opensm")

    def state(self):
        """What "kdapltest -T I" says of the near port, with its advice."""
        return self.guest.run("kdapltest -T I -D $IA").stdout

    def await_state(self, state):
        self.until(f"kdapltest -T I -D $IA | grep -q 'InfiniBand, {state}'")

    def validate(self, address=FAR):
        job = self.guest.run(f"kdapltest -T T -s {address} --timeout 20 {VALIDATED}")
        assert "Validation       : passed" in job.stdout

    def refusal(self, address=FAR):
        command = f"kdapltest -T T -s {address} -D $IA --timeout 3 {VALIDATED}"
        job = self.guest.run(command, 20, check=False)
        assert job.status == 1 and job.stderr.count("\n") == 1, job
        return job.stderr

    def route(self, address=FAR):
        lines = self.guest.run(f"kdapltest -T A -s {address} --json").stdout.splitlines()
        return next(found for found in map(json.loads, lines) if found["type"] == "route")

    def traffic(self, address=FAR, options=""):
        """Start a client that never ends by itself."""
        client = self.guest.start(f"exec kdapltest -T T -s {address} -i 4000000000 {options}"
                                  " client SR 64 server SR 64")
        client.wait_for("Starting Test", 30)
        self.await_progress(client)
        return client

    def await_progress(self, client):
        bytes_moved = "$(grep -h requests /sys/kernel/debug/ib_dat_provider/$IA)"
        self.guest.run(f"""for step in 1 2 3; do before="{bytes_moved}"
            until [ "$before" != "{bytes_moved}" ]; do sleep 0.1; done; done""", 30)
        assert client.status is None, client

    def partition(self, near, far):
        """Give each node a child interface in the partition 0x12, as that kind of member."""
        guids = self.guest.run("tr -d : </sys/class/infiniband/ib0/node_guid;"
                               "tr -d : </sys/class/infiniband/far0/node_guid").stdout.split()
        self.set_partitions(f"Storage=0x12, ipoib, sl=3: 0x{guids[0]}={near}, 0x{guids[1]}={far};")
        self.until(f"grep -q 012 {PORT}/pkeys/1")
        for enter, link, address in ("", "$LINK", CHILD), ("-n far", "net-far", FAR_CHILD):
            self.guest.run(f"""set -e
                ip {enter} link add link {link} name child type ipoib pkey 0x8012
                ip {enter} address add {address}/24 dev child
                ip {enter} link set child up""")
            self.until(f"ip {enter} link show child | grep -q 'state UP'")

    def set_partitions(self, more):
        self.guest.run(f"printf '%s\\n' '{DEFAULT}' '{more}' >/tmp/opensm/partitions")
        self.manager("run")


@pytest.fixture
def fabric(guest):
    """Each test gets new nodes, and a manager that has seen nothing."""
    yield Fabric(guest)
    if not guest.machine.failure:
        guest.settle()
        guest.run(f"echo 0 >{CONTROLS}/lose_datagrams; echo 0 >{CONTROLS}/reuse_numbers")
        guest.inside("unplug", "remove the nodes")


def test_the_path_record_is_the_managers(guest, fabric):
    lids = [int(lid, 16) for lid in
            guest.run(f"cat {PORT}/lid /sys/class/infiniband/far0/ports/1/lid").stdout.split()]
    fabric.partition("full", "full")
    route = fabric.route(FAR_CHILD)
    assert [route[key] for key in ("slid", "dlid", "sl", "pkey", "mtu", "rate_mbps")] == [
        *lids, 3, 0x8012, 4096, 10000]
    assert "Rate            : 10 Gb/s" in guest.run(f"kdapltest -T A -s {FAR}").stdout


def test_no_link_no_manager_and_no_address_are_told_apart(guest, fabric):
    fabric.manager("stop")
    guest.run("ip link set cable carrier off")
    fabric.await_state("link down")
    assert "check the cable" in fabric.state() and "is down" in fabric.refusal()

    guest.run("ip link set cable carrier on")
    fabric.await_state("no subnet manager")
    assert "start opensm" in fabric.state() and "start opensm" in fabric.refusal()
    job = guest.run(f"kdapltest check {FAR}", check=False)
    assert re.search("link +FAILED", job.stdout) and "start opensm" in job.stderr, job

    guest.plug()
    fabric.await_state("up")
    fabric.validate()
    guest.run("ip address flush dev $LINK")
    fabric.await_state("no address")
    assert "modprobe ib_ipoib" in fabric.state()


@pytest.mark.slow
def test_the_manager_is_absent_at_load_and_arrives_late(guest, fabric):
    fabric.server.stop()
    fabric.manager("stop")
    guest.run("ip link set cable down; ip link set cable up; rmmod ib_dat_provider")
    guest.load("ib_dat_provider")
    assert "no subnet manager" in fabric.state()
    guest.plug()
    fabric.await_state("up")
    Fabric(guest).validate()


@pytest.mark.slow
def test_a_connection_outlasts_the_manager_and_its_restart(guest, fabric):
    client = fabric.traffic()
    fabric.manager("stop")
    fabric.await_progress(client)
    assert "198.19.0.200" in fabric.refusal()
    fabric.manager("run")
    fabric.until("grep -c 'SUBNET UP' /tmp/opensm/log | grep -qx 2")
    fabric.await_progress(client)
    guest.plug()
    fabric.validate()


@pytest.mark.slow
def test_a_new_lid_ends_the_connections_to_the_old_one_and_new_ones_work(guest, fabric):
    """A connected QP keeps its peer's LID, so no adapter could carry on."""
    client = fabric.traffic(options="--ack-timeout 14")
    fabric.manager("stop")
    guest.run("echo 0x$(tr -d : </sys/class/infiniband/ib0/node_guid) 0x0033 0x0033"
              " >/tmp/opensm/guid2lid")
    fabric.manager("run")
    fabric.until(f"grep -qx 0x33 {PORT}/lid")
    assert client.wait(60, check=False).status == 1 and client.stderr.count("\n") == 1
    guest.plug()
    assert fabric.route()["slid"] == 0x33
    fabric.validate()


@pytest.mark.slow
def test_a_connection_outlasts_a_short_loss_of_the_link(guest, fabric):
    client = fabric.traffic()
    guest.run("ip link set cable carrier off")
    fabric.await_state("link down")
    guest.plug()
    fabric.await_progress(client)
    fabric.validate()


@pytest.mark.slow
def test_a_limited_member_works_with_a_full_one_until_its_p_key_is_taken(guest, fabric):
    fabric.partition("limited", "full")
    assert fabric.route(FAR_CHILD)["pkey"] & 0x7fff == 0x12
    # No other address may lend the limited member a path to itself.
    guest.run("ip address flush dev $LINK; ip -6 address flush dev child")
    fabric.validate(FAR_CHILD)

    client = fabric.traffic(FAR_CHILD, "--ack-timeout 14")
    fabric.set_partitions("")
    assert client.wait(60, check=False).status == 1 and client.stderr.count("\n") == 1
    fabric.refusal(FAR_CHILD)
    guest.plug()
    fabric.validate()


@pytest.mark.slow
def test_two_limited_members_get_a_clear_refusal(guest, fabric):
    fabric.partition("limited", "limited")
    assert FAR_CHILD in fabric.refusal(FAR_CHILD)
    # They cannot hear each other's ARP either. With that out of the way, the manager refuses.
    guest.run(f"ip neighbour replace {FAR_CHILD} dev child"
              f" lladdr $({IN_FAR} cat /sys/class/net/child/address)")
    assert "full member of the partition" in fabric.refusal(FAR_CHILD)


@pytest.mark.slow
def test_an_active_backup_bond_fails_over(guest, fabric):
    """Each slave is on a node of its own, and the server follows the active one."""
    fabric.server.stop()
    guest.run("""set -e
        modprobe bonding max_bonds=0
        ip -n far link set net-far netns 1
        ip link add bond type bond mode active-backup miimon 100
        ip link set $LINK down
        ip address flush dev $LINK
        for link in $LINK net-far; do ip link set $link master bond; done
        ip address add $ADDR/24 dev bond
        ip link set bond up""")
    for link, ia in (guest.link, "ib0a"), ("net-far", "far0a"):
        fabric.until(f"ip link set bond type bond active_slave {link} 2>/dev/null")
        fabric.until(f"kdapltest -T A -s $ADDR 2>&1 | grep -q ': {ia}'")
        server = guest.start(f"exec kdapltest -T S -D {ia}")
        server.wait_for("Service Point Ready", 30)
        fabric.validate(guest.addr)
        server.stop()
    assert re.search(r"ib0a: InfiniBand, no address", fabric.state())
    guest.run("ip link delete bond")


def test_a_connect_waits_out_a_peer_that_remembers_its_qp_number(guest, fabric):
    """The client goes without a word, as in a crash, and its successor has the same QP numbers."""
    guest.run(f"echo 1 >{CONTROLS}/reuse_numbers")
    client = guest.start(f"exec kdapltest -T P -s {FAR} -i 4000000000 RW 64")
    client.wait_for("Starting Test", 30)
    fabric.await_progress(client)
    guest.run(f"echo 1 >{CONTROLS}/lose_datagrams")
    client.stop()
    fabric.until("! rdma resource show cm_id link ib0 | grep -q ib_dat_provider")
    guest.run(f"echo 0 >{CONTROLS}/lose_datagrams")
    with guest.tracing("dat_cm_event") as events:
        # The number depends on when the control connection goes, so three EPs try each in turn.
        job = guest.run(f"kdapltest -T T -s {FAR} -w 3 -i 2 -V client SR 64 server SR 64")
    assert "Validation       : passed" in job.stdout
    assert any(event.endswith("REJECTED status=10") for event in events), events
