# SPDX-License-Identifier: GPL-2.0-only
"""Networks as people have them. Wherever rping works, kdapltest does, from the same address."""

import re
from dataclasses import dataclass

import pytest
from networking import COMMAND, await_residents, last_client, refusal, serve, validate

on_both = pytest.mark.on("6.12/rxe", "6.12/siw")

# A script finds its guest's number in $N, the other's in $P, and the second cable in $OTHER.
PRELUDE = """set -e
N=${ADDR##*.} P=${PEER##*.} NET=${ADDR%.*}
OTHER=$(ls /sys/class/net | grep -xE 'eth.|net-(rxe|siw)' | grep -vx $LINK || true)
unaddress() { for link; do ip address flush dev $link scope global; done; }
adapter() { rdma link add $1 type $TRANSPORT netdev $2; }
vlan() { modprobe 8021q; ip link add v$1 link $LINK up type vlan id $1; }
"""
RESTORE = """set +e
for device in $(ls /sys/class/infiniband); do rdma link delete $device; done
for link in $(ls /sys/class/net | grep -xE 'v[0-9]+|upper|plain[0-9]*'); do
    echo link delete $link
done | ip -force -batch -
while ip rule delete pref 100; do :; done 2>/dev/null
ip route flush table 100 2>/dev/null
unaddress $LINK $OTHER
tc qdisc delete dev $LINK root 2>/dev/null
ip link set $LINK nomaster mtu 1500 up
cd /proc/sys/net/ipv4/conf/all; echo 0 >arp_ignore; echo 0 >arp_announce"""


@dataclass
class Network:
    script: str
    server: str
    source: str
    ia: str = ""    # the client's choice, for which rping needs the source
    server_options: str = ""


NETWORKS = {
    "first-vlan-down": Network("""
        unaddress $LINK
        for id in 100 200; do vlan $id; ip address add 10.$id.0.$N/24 dev v$id; done
        ip link set v100 down""", "10.200.0.2", "10.200.0.1"),
    "two-adapters-in-a-subnet": Network("""
        cd /proc/sys/net/ipv4/conf/all; echo 1 >arp_ignore; echo 2 >arp_announce
        unaddress $LINK $OTHER; ip link set $OTHER up
        if [ $N = 1 ]; then
            ip address add 10.1.0.1/24 dev $LINK; ip address add 10.2.0.1/24 dev $OTHER
        fi
        ip address add 10.1.0.1$N/24 dev $OTHER
        ip route add 10.1.0.0/24 dev $OTHER table 100
        ip rule add pref 100 from 10.1.0.1$N lookup 100
        adapter second $OTHER""", "10.1.0.12", "10.1.0.11", "seconda", "-D seconda"),
    "second-subnet": Network("ip address add 10.1.0.$N/24 dev $LINK", "10.1.0.2", "10.1.0.1"),
    "preferred-source": Network("""
        ip address add 10.1.0.$N/24 dev $LINK; ip address add 10.1.0.1$N/24 dev $LINK
        ip route add 10.1.0.$P dev $LINK src 10.1.0.1$N""", "10.1.0.2", "10.1.0.11"),
    "gateway-by-source-rule": Network("""
        ip address add 10.$N.0.1/24 dev $LINK
        ip route add default via $PEER table 100
        ip rule add pref 100 from 10.$N.0.1 lookup 100
        [ $N = 1 ] || ip route add 10.1.0.0/24 via $PEER""", "10.2.0.1", "10.1.0.1", "$IA"),
    "point-to-point": Network("ip address add 10.$N.0.1 peer 10.$P.0.1 dev $LINK",
                              "10.2.0.1", "10.1.0.1"),
    "ipv6-with-a-deprecated-address": Network("""
        unaddress $LINK
        ip address add 2001:db8:7::$N/64 dev $LINK nodad
        ip address add 2001:db8:7::1$N/64 dev $LINK nodad preferred_lft 0""",
                                              "2001:db8:7::2", "2001:db8:7::1"),
    "bridge": Network("""
        rdma link delete $DEVICE; unaddress $LINK
        modprobe bridge
        ip link add upper type bridge; ip link set $LINK master upper; ip link set upper up
        ip address add 10.1.0.$N/24 dev upper; adapter $DEVICE upper""", "10.1.0.2", "10.1.0.1"),
    "bond-after-a-failover": Network("""
        rdma link delete $DEVICE; unaddress $LINK $OTHER
        modprobe bonding max_bonds=0; ip link add upper type bond mode active-backup
        for link in $LINK $OTHER; do ip link set $link down; ip link set $link master upper; done
        ip link set upper up; ip address add 10.1.0.$N/24 dev upper; adapter $DEVICE upper
        ip link set upper type bond active_slave $OTHER""", "10.1.0.2", "10.1.0.1"),
}


def script(guest, text, **options):
    return guest.run(PRELUDE + text, **options)


def scripts(guests, text):
    for job in [guest.start(PRELUDE + text) for guest in guests]:
        job.wait()


@pytest.fixture
def hosts(pair):
    yield pair
    sound = [guest for guest in pair if not guest.machine.failure]
    for guest in sound:
        guest.settle()
    scripts(sound, RESTORE)


@pytest.fixture
def host(guest):
    yield guest
    if not guest.machine.failure:
        guest.settle()
        script(guest, RESTORE)


def rping(near, far, network):
    far.start(f"exec rping -s -a {network.server} -p 7174 -C 1")
    far.run("until rdma resource show cm_id | grep -q 'LISTEN.*:7174'; do sleep 0.1; done", 30)
    source = f"-I {network.source}" * bool(network.ia)
    client = f"rping -c -d -a {network.server} -p 7174 -C 1 -V {source}"
    job = near.run(f"timeout 10 stdbuf -oL {client}", 60, check=False)
    # siw may miss a connection's first message, and rping has no way round that.
    assert "rdma_connect successful" in job.stdout and (near.transport == "siw" or not job.status)


@pytest.mark.slow
@pytest.mark.on("6.12/rxe", slow=["6.12/siw"])
@pytest.mark.parametrize("name", NETWORKS)
def test_it_works_wherever_rping_does(hosts, request, name):
    near, far = hosts
    network = NETWORKS[name]
    if name == "point-to-point" and near.transport == "rxe":
        pytest.skip("ib_core makes a RoCE GID of the peer's address, so rping fails here too")
    scripts(hosts, "modprobe rdma_ucm\n" + network.script)
    # The control says nothing of our code, so it is left to the long run.
    if request.config.getoption("slow"):
        rping(near, far, network)
    server = serve(far, network.server_options)
    validate(near, network.server, f"-D {network.ia}" * bool(network.ia))
    assert last_client(server) == network.source
    near.run(f"kdapltest check {network.server} " + f"-D {network.ia}" * bool(network.ia), 60)


@pytest.mark.slow
@on_both
def test_a_server_follows_its_address_onto_a_vlan(hosts):
    near, far = hosts
    server = serve(far)
    scripts(hosts, "vlan 7; ip address delete $ADDR/24 dev $LINK; ip address add $ADDR/24 dev v7")
    far.run("until rdma resource show cm_id | grep -q \"LISTEN.* $ADDR:\"; do sleep 0.1; done", 30)
    validate(near, far.addr)
    assert last_client(server) == near.addr


@on_both
def test_the_source_can_be_chosen_on_either_side(hosts):
    near, far = hosts
    scripts(hosts, "ip address add $NET.1$N/24 dev $LINK")
    server = serve(far, "--source ${ADDR%.*}.12")
    validate(near, "${ADDR%.*}.12", "--source ${ADDR%.*}.11")
    assert last_client(server).endswith(".11")
    assert "no server listens" in refusal(near, "kdapltest -T Q -s $PEER")
    assert "does not have the address 10.9.9.9: check --source" in refusal(
        near, "kdapltest -T Q -s $PEER --source 10.9.9.9")


@on_both
def test_a_route_is_found_in_a_vrf_through_the_ia_or_from_the_source(host):
    script(host, """modprobe vrf
                    ip link add upper up type vrf table 100; ip link set $LINK master upper
                    ip address flush dev $LINK scope global
                    for net in 10.1.0 10.2.0; do ip address add $net.1/24 dev $LINK; done""")
    assert "no IA reaches" in refusal(host, "kdapltest -T A -s 10.2.0.2")
    for option in "-D $IA", "-D 0", "--source 10.2.0.1":
        assert "Source          : 10.2.0.1" in host.run(
            f"kdapltest -T A -s 10.2.0.2 {option}").stdout


def test_on_roce_registering_needs_neither_an_address_nor_a_link(host):
    host.load("dat_resident")
    script(host, f"""echo open $IA >{COMMAND}
                     unaddress $LINK; ip link set $LINK down
                     echo register >{COMMAND}""")
    assert "ib_dat_provider" not in host.run("rdma resource show cm_id").stdout


@pytest.mark.on("6.12/siw")
def test_on_iwarp_any_one_live_address_is_enough_to_register(host):
    host.load("dat_resident")
    script(host, f"""echo open $IA >{COMMAND}
                     ip rule add pref 200 lookup local; ip rule delete pref 0
                     ip rule add pref 100 to $ADDR prohibit
                     echo register >{COMMAND} && status=0 || status=1
                     ip rule add pref 0 lookup local; ip rule delete pref 200; exit $status""")


def count_calls(guest, functions, command):
    """How often the kernel calls each function during a command."""
    probes = "".join(f"echo p:counted/{name} {name} >>kprobe_events\n" for name in functions)
    job = script(guest, f"""cd /sys/kernel/tracing
        {probes} echo 1 >events/counted/enable
        {command} >/dev/null
        echo 0 >events/counted/enable; cat kprobe_profile; echo >kprobe_events""")
    return {name: int(count) for name, count in re.findall(r"(\w+) +(\d+) +\d+", job.stdout)}


@pytest.mark.slow
@pytest.mark.on("6.12/siw", slow=["6.12/rxe"])
def test_links_and_addresses_that_are_not_ours_cost_nothing(host):
    functions = "ibd_port_recheck", "ibd_walk_link", "rdma_bind_addr"
    connects = "kdapltest -T T -s $ADDR -w 20 -i 1 client SR 1 server SR 1"
    serve(host)
    host.run(connects)
    before = count_calls(host, functions, connects)
    script(host, """for link in $(seq 30); do
            echo link add plain$link up type dummy
            for i in $(seq 100); do echo address add 10.$link.$i.1/32 dev plain$link; done
        done | ip -batch -""")
    churn = host.start("""echo started; while :; do
        ip address add 10.0.0.1/32 dev plain1; ip address delete 10.0.0.1/32 dev plain1
        unshare -n ip link set lo up; done""")
    churn.wait_for("started")
    after = count_calls(host, functions, connects)
    # A port number that TCP still holds costs a few more, in either run.
    assert after.pop("ibd_port_recheck") == 0
    assert all(0 < after[name] < 1.3 * before[name] for name in after), (before, after)


@pytest.mark.slow
@on_both
def test_a_lack_of_port_numbers_ends_no_listener(host):
    ports = "/proc/sys/net/ipv4/ip_local_port_range"
    server = serve(host, "-n 7200")
    serve(host, "-n 7201")
    script(host, f"""range=$(cat {ports}); echo 7200 7201 >{ports}
        ip address add $NET.50/24 dev $LINK
        until rdma resource show cm_id | grep -q "LISTEN.* $NET.50:7200"; do sleep 0.1; done
        echo $range >{ports}""", timeout=30)
    host.run("kdapltest -T Q -s $ADDR -n 7200")
    server.wait()


@pytest.mark.on("6.12/rxe+siw")
def test_a_wildcard_listener_serves_adapters_that_come_are_renamed_and_go(guest):
    guest.run("rdma link delete siw0")
    guest.load("dat_resident")
    guest.run(f"echo serve >{COMMAND}")
    await_residents(guest, 1, 0)
    guest.run("rdma dev set rxe0 name other; rdma link add siw0 type siw netdev net-siw")
    await_residents(guest, 2, 0)
    guest.run("rdma link delete other")
    await_residents(guest, 2, 1)
    guest.unload("dat_resident")
    log = guest.log()
    assert re.findall(r"dat_resident: added (.*)", log) == ["rxe0a: DAT_SUCCESS",
                                                            "siw0a: DAT_SUCCESS"]
    assert "unloaded without cleaning up: closed 0 IAs, cancelled 1 callbacks" in log


def test_each_side_chooses_its_type_of_service(hosts):
    near, far = hosts
    count = """modprobe -a sch_prio cls_u32 act_gact
        tc qdisc add dev $LINK root handle 1: prio
        tc filter add dev $LINK parent 1: protocol ip u32 match ip tos 0x${N}8 0xff action pass"""
    scripts(hosts, count)
    serve(far, "--tos 40")
    validate(near, far.addr, "--tos 0x18")
    for guest in hosts:
        sent = re.search(r"Sent (\d+) bytes", guest.run("tc -s filter show dev $LINK").stdout)
        assert int(sent[1]) > 5000


@pytest.mark.slow
@pytest.mark.parametrize("options, reason", [
    ("--retries 0", "transport retry counter exceeded"),
    ("--retries 0 --ack-timeout 31", "no answer to the keepalive")], ids=["retries", "timeout"])
def test_the_retry_count_and_the_ack_timeout_decide_what_notices_a_lost_peer(hosts, options,
                                                                             reason):
    near, far = hosts
    serve(far)
    job = near.start(f"kdapltest -T P -s $PEER -d --timeout 4 {options} -i 4000000000 -p 1 RR 64")
    job.wait_for("measuring throughput", 30)
    far.run("modprobe sch_netem; tc qdisc add dev $LINK root netem loss 100%")
    assert reason in job.wait(30, check=False).stderr
    far.run("tc qdisc delete dev $LINK root")


def test_mtus_that_differ_are_named_as_the_likely_cause(hosts):
    near, far = hosts
    near.run("ip link set $LINK mtu 9000")
    server = serve(far, "--timeout 4")
    assert "MTUs of the two ends" in refusal(
        near, "kdapltest -T T -s $PEER --timeout 4 -i 1 client SR 1 server SR 1")
    server.wait_for("MTUs of the two ends probably differ", 30)


@pytest.mark.slow
def test_a_check_names_mtus_that_differ_and_their_cure(hosts):
    near, far = hosts
    near.run("ip link set $LINK mtu 9000")
    serve(far)
    assert "ip link set INTERFACE mtu" in refusal(near, "kdapltest check $PEER")


@pytest.mark.slow
def test_a_failed_management_qp_is_named_with_its_cure(hosts):
    """rxe's fails for good when it cannot send. Here it repeats a request on a dead link."""
    near, far = hosts
    server = serve(far)
    far.run("ip neighbour replace $PEER lladdr $(cat /sys/class/net/$LINK/address) dev $LINK")
    near.run("ip neighbour replace $PEER lladdr 52:54:00:00:00:02 dev $LINK")
    job = near.start("kdapltest -T Q -s $PEER --timeout 6")
    near.run("""until rdma resource show cm_id | grep -q CONNECT; do sleep 0.1; done
                ip link set $LINK down
                until rdma resource show qp | grep -q 'GSI state ERR'; do sleep 0.1; done
                ip link set $LINK up""", 30)
    job.wait(30, check=False)
    server.stop()
    far.run("ip neighbour delete $PEER dev $LINK")

    assert re.search("rxe0a: RoCE, management QP failed\n.*To mend *: run 'rdma link delete'",
                     near.run("kdapltest -T I").stdout, re.S)
    for command in "-T S", "-T Q -s $PEER":
        assert "the management QP of rxe0a has failed" in refusal(near, f"kdapltest {command}")
    assert "management QP failed: run 'rdma link delete'" in refusal(near, "kdapltest check $PEER")
    script(near, "rdma link delete $DEVICE; adapter $DEVICE $LINK")
    serve(far)
    validate(near, far.addr)
