# SPDX-License-Identifier: GPL-2.0-only
"""The bounds that Documentation/safety.md states, with no slack for a busy host.

The guest's clock counts instructions, and jumps ahead whenever the guest is idle. So all
that must happen in step is in one command, and both ends of a connection are in one guest.
Reading the host's files is idle time too, so a program runs once before it is timed.
"""

import re

import pytest

from racing import PORT, WRONG_SERVER, report, silence

on_both = pytest.mark.on("6.12/rxe", "6.12/siw", icount=True)
ABRUPT = 0.1
AT_ONCE = 0.05

# siw's loopback passes through lo, but rxe's passes through no link at all. So it gets a second
# device, across a cable that the routes prefer to local delivery.
CABLE = """modprobe veth
ip link add near type veth peer name far
ip rule add pref 20 lookup local; ip rule delete pref 0
for end in 'near 1 2' 'far 2 1'; do
    set -- $end
    echo 1 >/proc/sys/net/ipv4/conf/$1/accept_local
    ip address add 10.0.0.$2/24 dev $1; ip link set $1 up
    ip route add 10.0.0.$3 dev $1 table 10$2
    ip rule add pref 10 iif lo from 10.0.0.$2 to 10.0.0.$3 lookup 10$2
    rdma link add ${1}0 type rxe netdev $1
done
sleep 2"""
UNCABLE = """rdma link delete near0; rdma link delete far0; ip link delete near
ip rule add pref 0 lookup local; for pref in 10 10 20; do ip rule delete pref $pref; done"""

# Asks the given port for an iWARP connection, with eight bytes of private data.
MPA_CLIENT = """/usr/bin/perl -MIO::Socket::INET -e '
    $s = IO::Socket::INET->new("$ENV{ADDR}:$ARGV[0]") or die;
    print $s pack("a16 n n a8", "MPA ID Req Frame", 0x4001, 8, "stranger");
    read($s, $reply, 20) == 20 or die;
    print unpack("x16 n", $reply) & 0x2000 ? "rejected" : "accepted"'"""

# lap NAME COMMAND...: log how long a command takes, as the module does for its calls.
LAP = """set -e
now() { read -r seconds _ </proc/uptime; echo ${seconds%.*}${seconds#*.}; }
lap() {
    name=$1 since=$(now)
    shift
    "$@"
    echo "dat_races: $name took $((10 * ($(now) - since))) ms" >/dev/kmsg
}
"""


def late(seconds):
    """The kernel's timers may be an eighth late."""
    return seconds * 9 / 8 + 0.02


def laps(guest):
    took = {step: int(ms) / 1000 for step, ms in re.findall(r"(\w+) took (\d+)", report(guest))}
    print(f"Seconds: {took}")
    return took


def run_with(guest, parameters, midway, meanwhile="", afterwards=""):
    """Runs a command when the scenario is ready for it, and returns what each step took."""
    job = guest.run(f"""{LAP}
        dmesg -C
        modprobe dat_races {parameters} &
        until dmesg | grep -qE 'dat_races: (ready|FAIL)'; do sleep 1; done
        {midway}
        echo 1 >/sys/module/dat_races/parameters/proceed
        {meanwhile}
        wait $!; rmmod dat_races
        {afterwards}""", 60, check=False)
    assert job.status == 0, job.output + report(guest)
    return laps(guest)


@pytest.fixture
def run_and_cut(guest):
    """Runs a scenario against a server in the same guest, and cuts the link between them."""
    if guest.transport == "rxe":
        guest.run(f"set -e; {CABLE}")
        client, server, link, mend = "near0a peer=10.0.0.2", "far0a", "far", UNCABLE
    else:
        client, server, link, mend = "$IA", "$IA", "lo", "tc qdisc delete dev lo root"
    yield lambda scenario, serve=True, **commands: run_with(
        guest, f"ia={client} port={PORT} scenario={scenario}" + serve * f" server_ia={server}",
        f"modprobe sch_netem; tc qdisc add dev {link} root netem loss 100%", **commands)
    if not guest.machine.failure:
        guest.run(mend)


@on_both
def test_each_end_of_a_connection_with_full_queues_and_a_cut_link(guest, run_and_cut):
    took = run_and_cut("stuck_teardown")
    assert took["graceful_call"] < AT_ONCE
    assert max(took["abrupt"], took["free"], took["close"]) < late(ABRUPT)
    for free in "lmr_free", "rmr_free":
        assert 0.99 < took[free] < 1 + late(ABRUPT)
        assert took[f"beside_{free}"] < AT_ONCE
    assert took["graceful_end"] < late(10) + late(ABRUPT)


@on_both
def test_a_lost_peer_is_noticed(guest, run_and_cut):
    took = run_and_cut("silent_peer")
    assert 2 < took["keepalive"] < late(2 * 1 + 3) + late(ABRUPT)
    assert guest.transport == "siw" or 6 < took["request"] < late(7.6) + late(ABRUPT)


@pytest.mark.on("6.12/siw", icount=True)
def test_a_registration_that_gets_no_answer(guest, run_and_cut):
    took = run_and_cut("stuck_registration", serve=False,
                       afterwards="lap removal rdma link delete $DEVICE")
    assert 10 <= took["registration"] < late(10)
    assert took["beside_registration"] < AT_ONCE
    assert took["close"] < late(ABRUPT)
    assert took["removal"] < 1


@pytest.mark.on("6.12/siw", icount=True)
def test_a_removal_ends_a_registration_that_gets_no_answer(run_and_cut):
    took = run_and_cut("interrupted_registration", serve=False,
                       meanwhile="sleep 1; lap removal rdma link delete $DEVICE")
    assert 0.9 < took["registration"] < 2
    assert took["removal"] < 1


@pytest.mark.on("6.12/siw", icount=True)
def test_a_stranger_cannot_take_the_place_of_a_registrations_own_connect(guest, run_and_cut):
    """That connect is lost on lo, so its listener waits. The stranger comes by a cable."""
    guest.run(f"""set -e; modprobe veth; mkdir -p /run/netns; ip netns add stranger
        ip link add near type veth peer name far netns stranger
        ip address add 10.0.0.1/24 dev near; ip link set near up
        ip netns exec stranger sh -ec 'ip address add 10.0.0.2/24 dev far; ip link set far up
                                       ip route add default via 10.0.0.1'
        {MPA_CLIENT} || true; rdma resource show cm_id; sleep 2""")
    # The rig's own listener is the older one.
    port = (r"$(rdma resource show cm_id | grep LISTEN | tail -1 |"
            r" sed 's/.*src-addr [^ ]*:\([0-9]*\).*/\1/')")
    run_and_cut("stuck_registration", serve=False,
                meanwhile=f"sleep 0.5; ip netns exec stranger {MPA_CLIENT} {port} >answer")
    assert guest.run("cat answer; ip netns delete stranger").stdout == "rejected"


@pytest.mark.on("6.12/siw", icount=True)
def test_on_iwarp_the_accepting_side_gives_the_other_time_to_send_first(guest):
    guest.load("dat_races", ia=guest.ia, scenario="acceptor_speaks_first")
    assert 0.09 < laps(guest)["first_write"] < late(0.1)


@pytest.mark.on("6.12/siw", icount=True)
def test_more_connects_than_can_wait_for_tcp_at_once(guest):
    guest.run(f"modprobe dat_races ia=$IA scenario=waiting_connects peer={guest.addr}9 port={PORT}"
              f" count=600 timeout_ms=5000 expect=DAT_CONNECTION_EVENT_{silence(guest)}")
    assert laps(guest)["connects"] < late(5 + ABRUPT + 0.25)


@pytest.mark.on("6.12/siw+rxe", icount=True)
def test_a_peer_that_holds_up_a_removal_delays_no_close_and_no_other_adapter(guest):
    other = guest.ports["rxe"]
    guest.start(WRONG_SERVER % (PORT + 1, "")).wait_for("listening")
    guest.run(f"""{LAP}
        link_is() {{ until kdapltest -T I | grep -q "{other.ia}: .*$1"; do sleep 0.05; done; }}
        kdapltest -T A -s {other.addr}; link_is up; sleep 0; rdma link
        modprobe dat_races ia=$IA scenario=waiting_connects port={PORT + 1} count=1 \\
            timeout_ms=500 expect=DAT_CONNECTION_EVENT_TIMED_OUT
        lap removal rdma link delete $DEVICE &
        sleep 0.5
        lap route kdapltest -T A -s {other.addr}
        ip link set {other.link} carrier off
        lap link_event link_is down
        ip link set {other.link} carrier on
        wait $!""", 60)
    took = laps(guest)
    assert took["close"] < late(ABRUPT)
    assert max(took["route"], took["link_event"]) < 0.5
    assert 5 < took["removal"] < late(10)


@on_both
def test_closing_and_reconnecting_need_no_io_and_no_new_worker(guest):
    address = f"{guest.addr}7/24 dev $LINK"
    run_with(guest, "ia=$IA scenario=reconnect_without_io count=2",
             f"ip address add {address}; sleep 1; ip address delete {address}; sleep 1")
    rescuers = re.findall(r"^kworker/R-(ibd\w*)", guest.run("cat /proc/[0-9]*/comm").stdout, re.M)
    assert set(rescuers) == {"ibd", "ibd_sync", "ibd_conn", "ibd_connect", "ibd_registrar",
                             "ibd_ah"}
