# SPDX-License-Identifier: GPL-2.0-only
"""Each test and option of kdapltest, and what it says when it cannot run."""

import re
import subprocess

import pytest
from kdapltest_kit import (CLI, ENDLESS, EVERY_OPERATION, PARAMETERS, PING_PONG, READY, aimed,
                           assert_fails, assert_idle, client, objects, results, serve, stop)

BOTH = ("6.12/rxe", "6.12/siw")
VALIDATED = f"-T T -i 3 -w 2 -V {EVERY_OPERATION}"


@pytest.mark.on("debug/rxe")
def test_the_wire_format(kunit):
    kunit("kdapltest_unit")


@pytest.mark.on(*BOTH, slow=["debug/rxe"])
def test_every_kind_of_memory_and_queue_carries_checked_data(guest):
    for options in ("-M physical", "-M platform --rmr", "-M ia --srq", "--rmr --srq"):
        server = serve(guest, options)
        job = client(guest, VALIDATED, f"-r {options}")
        assert "Validation       : passed" in job.stdout
        assert "raw: RR" in client(guest, "-T P -i 3 RR 5000 2", options).stdout
        stop(guest, server)


@pytest.mark.on(*BOTH)
def test_a_server_is_found_by_ipv6_address_and_by_name(guest):
    server = serve(guest)
    job = client(guest, VALIDATED, "-R LL", server="$ADDR6")
    assert f"Server Net Address: {guest.addr6}\n" in job.stdout

    # The name's first address is on a link that has no adapter.
    by_name = f"""
        ip link add plain up type dummy; ip address add 2001:db8:9::1/64 dev plain nodad
        printf "2001:db8:9::2 far\\n$ADDR far\\n198.18.0.1 far\\n" >hosts
        RESOLV_MULTI=on unshare -m sh -c 'mount --bind hosts /etc/hosts &&
            kdapltest -T T -s far -d --timeout 3600 -i 1 {PING_PONG}'
        status=$?; ip link delete plain; exit $status"""
    job = guest.run(by_name)
    assert re.findall(r"Step: connecting to (\S+)", job.stdout) == [guest.addr]
    assert f"Server Name: far\nServer Net Address: {guest.addr}\n" in job.stdout
    stop(guest, server)
    assert_fails(guest.run(by_name, check=False), f"no server listens at {guest.addr}")


def test_a_spoiled_byte_fails_validation_at_its_operation_and_offset(guest):
    server = serve(guest, "--corrupt 5:8999")
    assert_fails(client(guest, VALIDATED, check=False),
                 r"Validation Error in operation 5 \(client RR 3000 3\) at offset 8999: "
                 "expected 0x03, got 0xfc")

    assert client(guest, "-T T -i 2 -V client RW 5000", "--corrupt 1:4100", check=False).status == 1
    server.wait_for(r"operation 1 \(client RW 5000 1\) at offset 4100", 30)
    client(guest, "-T Q")
    assert server.wait(30, check=False).status == 1


@pytest.mark.on(*BOTH, slow=["new/rxe", "new/siw"])
def test_between_two_guests(pair):
    near, far = pair
    server = serve(far)
    assert "Validation       : passed" in client(near, VALIDATED, server="$PEER").stdout
    assert "raw: RW" in client(near, "-T P -i 20 RW 65536", server="$PEER").stdout
    stop(far, server)


@pytest.mark.on("6.12/siw", slow=["6.12/rxe"])
def test_a_peer_that_dies_in_silence_is_noticed(pair):
    near, far = pair
    server = serve(far, "--timeout 3")
    # So long a test earns more patience than this one has: only the keepalive can end it.
    job = near.start("kdapltest -T P -s $PEER -d -i 4000000000 -p 1 RR 64")
    job.wait_for("measuring throughput", 30)
    near.crash()
    server.wait_for(f"dropped the client at {near.addr}: .*(lost|failed)", 30)


def test_json_gives_the_figures(guest):
    server = serve(guest, "--json")
    job = client(guest, "-T T -i 7 -t 2 -w 3 client SR 10 server SR 20 2 client RR 100 "
                 "server RW 1000", "--json")
    [result] = results(job, "transaction")
    assert [result[key] / 42 for key in ("operations", "bytes_sent", "bytes_received",
                                         "bytes_read", "bytes_written")] == [4, 10, 40, 100, 1000]
    assert objects(job)[-1] == {"type": "end", "status": "passed"}

    rows = results(client(guest, "-T P -i 20 -p 4 RW", "--json --sweep 64:200"), "performance")
    assert [(row["segment_size"], row["pipeline"]) for row in rows] == [(64, 4), (128, 4), (200, 4)]
    for row in rows:
        latency = [row["latency_us"][key] for key in ("min", "p50", "p99", "p999", "max")]
        assert latency == sorted(latency) and latency[0] > 0 and row["latency_us"]["count"] == 20
        assert row["post_us"]["count"] + row["post_us"]["switched"] == 20

    assert results(client(guest, "-T Q", "--json"), "started")[0]["server"] == guest.addr
    assert sorted(served["test"] for served in results(server.wait(30), "client")) == [
        "performance"] * 3 + ["quit", "transaction"]


def test_text_shows_steps_percentiles_and_sweeps(guest):
    server = serve(guest)
    text = client(guest, "-T P -i 5 RW 100 2", "-d").stdout
    for line in ("Operation 1: client RW 100 2", f"{guest.ia}: RoCE, up", "Step: measuring latency",
                 "99.9th percentile", "raw: RW, 5, 100, 2, 5,"):
        assert line in text
    text = client(guest, "-T P -i 5 RR 1 2", "--sweep 1024:4096").stdout
    assert re.findall(r"^ +(\d+)(?: +\d+\.\d\d){6}$", text, re.M) == ["2048", "4096", "8192"]
    stop(guest, server)


def test_a_terminal_sees_progress_and_ctrl_c_stops_the_test(guest):
    server = serve(guest)
    job = guest.start("mkfifo keys; exec script -qec "
                      f'"exec kdapltest {aimed(ENDLESS)}" /dev/null <>keys')
    job.wait_for(r"\d\.\d % done", 30)
    guest.run(r"printf '\003' >keys; rm keys")
    assert job.wait(10, check=False).status == 130
    server.wait_for("dropped the client", 10)
    server.stop(2, 10)
    assert_idle(guest)


@pytest.mark.on("6.12/rxe+siw")
def test_adapters_are_listed_and_chosen(guest):
    siw = guest.ports["siw"]
    rxe, iwarp = sorted(results(guest.run("kdapltest -T I --json"), "adapter"),
                        key=lambda adapter: adapter["ia"])
    assert (rxe["ia"], rxe["transport"], rxe["state"]) == ("rxe0a", "RoCE", "up")
    assert (iwarp["ia"], iwarp["transport"]) == ("siw0a", "iWARP")
    assert {siw.addr, siw.addr6} <= set(iwarp["addresses"]) and iwarp["max_eps"] > 0

    assert_fails(guest.run("kdapltest -T S", check=False), "several IAs: give -D one of .*siw0a")
    server = guest.start("kdapltest -T S -D siw0a")
    server.wait_for(READY, 30)
    assert re.search(r"Objects:\n.*kdapltest", guest.run("kdapltest -T I -d -D siw0a").stdout, re.S)
    assert "device_name: siw0a" in client(guest, "-T Q", server=siw.addr).stdout
    server.wait(30)

    [route] = results(client(guest, "-T A", "--json", server=siw.addr6), "route")
    assert (route["ia"], route["adapter_port"], route["source"]) == ("siw0a", 1, siw.addr6)
    assert f"Destination GID : ::ffff:{guest.addr}\n" in client(guest, "-T A").stdout


@pytest.mark.on("6.12/rxe+siw")
def test_a_loopback_address_stands_for_the_ias_own(guest):
    server = serve(guest)
    for address in ("127.0.0.1", "::1"):
        assert_fails(client(guest, "-T A", server=address, check=False),
                     f"{address} is a loopback address, which each IA takes for its own")
        assert_fails(client(guest, "-T Q", server=address, check=False),
                     "there are several IAs: give -D")
        client(guest, f"-T T -i 1 {PING_PONG}", "-D $IA", server=address)
    server.stop()


@pytest.mark.on(*BOTH, "debug/rxe", slow=["5.10/rxe", "new/rxe"])
def test_the_function_cases_pass(guest):
    cases = results(guest.run("kdapltest -T F --json"), "function")
    assert len(cases) == 38 and cases[0]["case"] == "case0"
    assert [case["title"] for case in cases if case["result"] != "PASS"] == [
        "query a CNO, which kDAPL does not have"]


def test_a_failed_function_case_fails_the_run(guest):
    server = serve(guest)
    job = guest.run("kdapltest -T F -f connmgt case1", check=False)
    assert_fails(job, "1 of 1 cases failed")
    assert re.search("Result: FAIL: .*DAT_CONN_QUAL_IN_USE", job.stdout)
    assert_fails(guest.run("kdapltest -T F -f pz case3", check=False), "case0 to case2", 2)
    stop(guest, server)


@pytest.mark.on(*BOTH)
def test_limits_are_counted(guest):
    job = guest.run("kdapltest -T L -m 6 -w 2 --json")
    *counts, size = results(job, "limit")
    assert [(count["value"], count["reached"]) for count in counts] == [(6, False)] * 8
    assert counts[-1]["total"] == 12
    assert 4096 <= size["value"] <= results(job, "adapter")[0]["max_lmr_size"]

    text = guest.run("kdapltest -T L -m 100000 limit_rpost").stdout
    assert re.search(r"posted per EP: \d+\n.*\n.*The limit: .*INSUFFICIENT_RESOURCES", text)


def test_each_mishap_gets_one_line_that_says_what_to_do(guest):
    def fails(command, pattern):
        assert_fails(guest.run(command, 20, check=False), pattern)

    fails("kdapltest -T S -D nosuch", "no IA is named 'nosuch': give -D one of rxe0a")
    fails("kdapltest -T Q -s $ADDR", "no server listens .* run 'kdapltest -T S' there")
    fails("kdapltest -T A -s 198.51.100.9", "no IA reaches 198.51.100.9 .no route to it")
    fails("kdapltest -T A -s 0.0.0.0", "not the address of one host")
    fails("kdapltest -T P -s $ADDR RW 1 200", r"200 segments, and rxe0a allows \d+")
    fails("cp $(command -v kdapltest) mine; setpriv --reuid 65534 ./mine -T I", "run .* as root")
    server = serve(guest)
    fails("kdapltest -T S", "port 62000 of rxe0a is in use")
    stop(guest, server)
    fails("ip address flush dev $LINK; kdapltest -T S", "rxe0a has no IP address")
    fails("ip link set $LINK down; kdapltest -T S", "the link of rxe0a is down")
    assert "rxe0a: RoCE, link down" in guest.run("kdapltest -T I").stdout
    fails("rdma link delete $DEVICE; kdapltest -T S", "there is no IA: .*rdma link add")


@pytest.mark.on("6.12/rxe", load=False)
def test_it_loads_its_modules_or_says_how(guest):
    job = guest.run("cp $(command -v kdapltest) mine; setpriv --reuid 65534 ./mine -T I",
                    check=False)
    assert_fails(job, "run 'modprobe -a ib_dat_provider kdapltest' as root")
    assert "rxe0a: RoCE, up" in guest.run("kdapltest -T I").stdout
    assert guest.run("modinfo -F depends kdapltest").stdout == "dat\n"


def test_a_buffer_that_cannot_be_had_is_reported_and_leaves_nothing(guest):
    # Room for the EP, but not for all of its buffers as well.
    job = guest.run(f"cd {PARAMETERS}; was=$(cat max_memory_mb); echo 1 >max_memory_mb;"
                    "kdapltest -T T -s $ADDR client SR 500000 server SR 500000;"
                    "status=$?; echo $was >max_memory_mb; exit $status", check=False)
    assert_fails(job, f"more than 1 MiB of memory: raise {PARAMETERS}/max_memory_mb")
    assert_idle(guest)


@pytest.mark.slow
@pytest.mark.on("debug/rxe")
def test_a_failed_allocation_is_reported_and_leaves_nothing(guest):
    server = serve(guest)
    test = f"kdapltest -T T -s $ADDR -i 1 {'client SR 1 16 server SR 1 16 ' * 10} >/dev/null"
    # New kernel threads inherit kthreadd's mark. One allocation fails, after so many bytes.
    # That goes on until it has been a buffer's, however much is allocated before those.
    job = guest.run(f"""
        cd /sys/kernel/debug/failslab
        echo 0 >verbose; echo N >ignore-gfp-wait; echo Y >task-filter; echo 100 >probability
        echo 1 >/proc/2/make-it-fail
        : >/tmp/errors
        for bytes in $(seq 0 9000 900000); do
            echo $bytes >space; echo 1 >times
            {test} 2>>/tmp/errors
            echo $? $(cat times)
            [ $bytes -ge 99000 ] && grep -q 'a buffer of' /tmp/errors && break
        done
        echo 0 >/proc/2/make-it-fail; echo 0 >probability; cat /tmp/errors >&2""")
    # Each run met its fault. Some have another way to get the memory.
    runs = job.stdout.splitlines()
    assert len(runs) >= 12 and set(runs) <= {"0 0", "1 0"}
    assert job.stderr.count("\n") == runs.count("1 0") > 0
    assert re.search("cannot (allocate|register) a buffer of", job.stderr)
    guest.run(test)
    server.stop()
    assert_idle(guest)


def test_the_debug_parameter_logs_each_call_and_its_result(guest):
    guest.run("cd /sys/module/dat/parameters; echo 1 >debug;"
              "kdapltest -T F -f endpoint case6; status=$?; echo 0 >debug; exit $status")
    assert re.search(r"dat_ep_disconnect\(.+\).*(0x8007002e|EP_UNCONNECTED)", guest.log())


def test_a_32_bit_program_drives_a_64_bit_kernel(guest):
    subprocess.run(["make", "-s", "-C", CLI.parent, f"PROGRAM={guest.share}/kdapltest32",
                    "CC=i686-linux-gnu-gcc", "LDFLAGS=-static"], check=True)
    assert (guest.share / "kdapltest32").read_bytes()[:5] == b"\x7fELF\x01"
    server = serve(guest, program="/share/kdapltest32")
    job = client(guest, VALIDATED, program="/share/kdapltest32")
    assert "Validation       : passed" in job.stdout
    assert guest.run("/share/kdapltest32 -T I").stdout == guest.run("kdapltest -T I").stdout
    stop(guest, server)


@pytest.mark.slow
def test_the_default_limits_allow_500_connections(guest):
    server = serve(guest)
    assert "10 threads, 50 EPs" in client(guest, f"-T T -i 2 -t 10 -w 50 {PING_PONG}").stdout
    stop(guest, server)


@pytest.mark.on("new/siw", slow=["6.12/siw"])
def test_a_close_that_overtakes_the_last_send_breaks_nothing(guest):
    """With full preemption, the peer closes before siw has finished one send in ten."""
    server = serve(guest)
    mode = "/sys/kernel/debug/sched/preempt"
    before = re.search(r"\((\w+)\)", guest.run(f"cat {mode}").stdout)[1]
    try:
        guest.run(f"echo full >{mode}; for run in $(seq 60); do kdapltest -T T -s $ADDR -i 2 -t 2"
                  " -w 2 client RR 4096 server RR 4096 client SR 4096 server SR 4096 || exit; done")
    finally:
        guest.run(f"echo {before} >{mode}")
    stop(guest, server)
    assert "broke" not in guest.log()
