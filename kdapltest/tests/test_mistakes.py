# SPDX-License-Identifier: GPL-2.0-only
"""Clients that are wrong, silent or killed, and what a client or a program can see."""

import re
import struct

import pytest
from kdapltest_kit import (ENDLESS, HERE, PARAMETERS, PING_PONG, RR, RW, SR, aimed, assert_fails,
                           assert_idle, client, compile_into, hello, performance, serve, stop,
                           transaction)

CONNECT = "connect:62000"
GREET = "'connect:0:DAPL and RDMA rule! Test 4321.'"
SMALL = f"-T T -i 2 {PING_PONG}"


def send(message=b"", length=8192):
    return f"send:{length}:{message.hex()}"


def ask(command, test=1):
    return [CONNECT, send(hello(test)), send(command), "receive"]


# A whole transaction test of one iteration, less its last message.
STEPS = [*ask(transaction()), GREET, send(length=1200), "receive", "receive", send(length=64),
         send(length=64), "receive", "receive"]
# After so many steps, the server waits for this.
STAGES = {1: "its greeting", 2: "its command", 4: "its next connection", 5: "its memory table",
          8: "its signal to start", 9: "its next message", 12: "its signal that the test is over"}


def peer(guest, steps):
    program = compile_into(guest, "peer", "gcc", HERE / "programs/peer.c", "-lrdmacm", "-libverbs")
    return guest.start(f"[ -d /sys/module/rdma_ucm ] || modprobe rdma_ucm;"
                       f"exec {program} $ADDR {' '.join(steps)}")


def seen(job):
    return [bytes.fromhex(line.split()[1]) for line in job.wait(30).stdout.splitlines()]


def dropped(server, count):
    """Wait until the server has dropped so many clients, and return its reasons."""
    server.machine.wait(lambda: server.stderr.count("\n") >= count, 30, server)
    return re.findall(r"^kdapltest: dropped the client at [\d.]+: (.*)", server.stderr, re.M)


@pytest.mark.on("6.12/rxe", slow=["6.12/siw"])
def test_a_wrong_client_is_dropped_with_the_reason(guest):
    sends = [(0, SR, 1, 64), (1, SR, 1, 64)]
    mistakes = [
        ([CONNECT, send(hello(), 16), "hold"], "wrong length: 16 bytes, not 8192"),
        ([CONNECT, send(hello(), 9000), "hold"], "wrong length"),
        ([CONNECT, send(hello(version=5)), send(transaction()), "receive"], "version is not 6"),
        (ask(b"", test=9), "test type is unknown"),
        (ask(transaction(threads=0)), "-t must be"),
        (ask(transaction(threads=65536, endpoints=65536)), "-t times -w"),
        (ask(transaction(threads=1000)), "more than 256 threads"),
        (ask(transaction(endpoints=60000)), "more than 2048 endpoints"),
        (ask(transaction(count=0xffffffff)), "100 operations at most"),
        (ask(transaction(sends + [(0, RR, 4, 0x40000100)])), "1 GiB at most"),
        (ask(transaction(sends + [(0, SR, 1, 1 << 20)], endpoints=2000)), "memory"),
        (ask(performance(iterations=0), test=2), "-i must be"),
        ([*STEPS[:9], send(length=63), "hold"], "wrong length: 63 bytes, not 64"),
    ]
    server = serve(guest)
    for number, (steps, reason) in enumerate(mistakes, 1):
        job = peer(guest, steps)
        assert reason in dropped(server, number)[-1]
        if steps[-1] == "receive":
            assert reason.encode() in seen(job)[0]
        job.stop()
    assert "Total WQE" in client(guest, SMALL).stdout
    client(guest, "-T Q")
    server.wait(30)
    assert_idle(guest)


@pytest.mark.slow
@pytest.mark.on("6.12/rxe", slow=["6.12/siw"])
@pytest.mark.parametrize("last", ["hold", ""], ids=["falls silent", "leaves"])
def test_a_client_that_stops_at_any_step_is_dropped(guest, last):
    server = serve(guest, "--timeout 4")
    for count in STAGES:
        job = peer(guest, [*STEPS[:count], last])
        job.wait_for("holding", 30) if last else job.wait(30)
    assert "Total WQE" in client(guest, SMALL).stdout

    reasons = dropped(server, len(STAGES))
    assert len(reasons) == len(STAGES)
    if last:
        assert {re.sub(r"the peer fell silent: we waited \d+ s for ", "", reason)
                for reason in reasons} == set(STAGES.values())
    client(guest, "-T Q")
    server.wait(30)


def fall_silent_in_a_huge_test(guest, operation):
    return peer(guest, [*ask(performance(operation, iterations=0xffffffff), 2), "connect:0",
                        "receive", "hold"])


@pytest.mark.slow
@pytest.mark.on("6.12/rxe", slow=["6.12/siw"])
def test_a_client_that_writes_is_kept_until_it_stops(guest):
    server = serve(guest, "--timeout 2")
    writer = guest.start(f"exec kdapltest {aimed('-T P -d -i 4000000000 -p 1 RW')}")
    writer.wait_for("measuring", 60)
    # One after the other, so that the writer outlasts several timeouts.
    for count in (1, 2):
        job = fall_silent_in_a_huge_test(guest, RW)
        assert dropped(server, count) == [
            "the peer fell silent: we waited 2 s for its next RDMA write"] * count
        job.stop()
    assert not writer.stderr
    writer.stop()


def test_a_client_that_may_be_reading_gets_no_more_than_the_grace(guest):
    server = serve(guest, "--timeout 2")
    try:
        assert guest.run(f"cat {PARAMETERS}/max_grace_seconds").stdout == "3600\n"
        guest.run(f"echo 1 >{PARAMETERS}/max_grace_seconds")
        fall_silent_in_a_huge_test(guest, RR)
        assert re.search("we waited 3 s .* raise .*/max_grace_seconds", dropped(server, 1)[0])
    finally:
        guest.run(f"echo 3600 >{PARAMETERS}/max_grace_seconds")


@pytest.mark.slow
@pytest.mark.on("6.12/siw", "debug/siw")
def test_a_client_that_speaks_at_once_is_heard(guest):
    """Now and then its first messages arrive before siw has finished accepting."""
    server = serve(guest, "--timeout 8")
    for _ in range(1 if guest.options.debug else 15):
        assert len(seen(peer(guest, ask(b"", test=9) * 20))) == 20
    client(guest, "-T Q")
    server.wait(30)


def test_a_stranger_at_a_tests_port_does_not_end_it(guest):
    server = serve(guest)
    peer(guest, [*STEPS[:4], "hold"]).wait_for("holding", 30)
    assert "cannot connect" in peer(guest, ["connect:62001:hello"]).wait(30, check=False).stderr
    server.wait_for("rejected a connection to port 62001", 10)
    peer(guest, [GREET.replace(":0:", ":62001:"), *STEPS[5:], send(length=64), "hold"])
    server.wait_for("Transaction Test Finished", 30)


def test_limits_can_be_changed_while_a_server_runs(guest):
    server = serve(guest)
    try:
        # The client's two threads leave one for the server.
        guest.run(f"echo 3 >{PARAMETERS}/total_threads")
        assert_fails(client(guest, SMALL, "-t 2", check=False),
                     "the server refused the test: the running tests need more than 3 threads")
        guest.run(f"echo 4 >{PARAMETERS}/total_threads; echo 0 >{PARAMETERS}/max_clients")
        assert "cannot connect" in peer(guest, [CONNECT]).wait(30, check=False).stderr
        assert "too many clients" in dropped(server, 2)[-1]
        guest.run(f"echo 64 >{PARAMETERS}/max_clients")
        assert "Total WQE" in client(guest, SMALL, "-t 2").stdout
    finally:
        guest.run(f"echo 1024 >{PARAMETERS}/total_threads; echo 64 >{PARAMETERS}/max_clients")


@pytest.mark.slow
@pytest.mark.on("6.12/rxe")
def test_a_server_killed_at_any_stage_leaves_nothing(guest):
    waits = [STEPS[:count] for count in STAGES]
    waits += [ask(performance(), 2), [*ask(performance(), 2), "connect:0", "receive"]]
    for steps in waits:
        server = serve(guest)
        job = peer(guest, [*steps, "hold"])
        job.wait_for("holding", 30)
        server.stop(timeout=10)
        job.stop()
    assert_idle(guest)


@pytest.mark.on("6.12/rxe", slow=["6.12/siw", "debug/rxe"])
def test_a_client_killed_after_any_step_leaves_nothing(guest):
    server = serve(guest, "--timeout 2")
    commands = [aimed(f"-T T -d -i 50 -V {PING_PONG}"), aimed("-T P -d -i 50 RR"), aimed("-T A -d"),
                "-T L -d -m 20 limit_rsp", "-T F -d -n 50000 -f endpoint case4", "-T I -d"]
    # Kills the command once it has shown one step, then two, until it ends first.
    job = guest.run("""
        mkfifo steps
        kill_each() {
            stage=0
            while :; do
                kdapltest "$@" >steps &
                exec 3<steps
                seen=0
                while [ $seen -lt $stage ] && read -r line; do
                    case $line in Step:*) seen=$((seen + 1)) ;; esac
                done <&3
                kill -9 $! 2>/dev/null; wait $!; echo "status $?"
                exec 3<&-
                [ $seen = $stage ] || break
                stage=$((stage + 1))
            done
        }
        """ + "\n".join(f"kill_each {command}" for command in commands) + "\nrm steps", 120)
    assert job.stdout.count("status 137") >= 15 and "status 1\n" not in job.stdout
    assert "Total WQE" in client(guest, SMALL).stdout
    client(guest, "-T Q")
    server.wait(30)
    assert_idle(guest)


@pytest.mark.on("6.12/rxe", "6.12/siw", slow=["debug/rxe"])
def test_each_run_says_that_its_adapter_vanished(guest):
    jobs = [serve(guest), serve(guest, "-n 50000")]
    for command in (ENDLESS, "-T P -i 4000000000 -p 4 RW"):
        jobs.append(guest.start(f"kdapltest {aimed(command, options='-d')}"))
        jobs[-1].wait_for("running|measuring", 60)
    guest.run("rdma link delete $DEVICE", 30)
    for job in jobs:
        assert job.wait(30, check=False).status == 1
        assert job.stderr.endswith(f"the adapter of {guest.ia} was removed or has failed\n")


# Debian's kernels zero every page anyway, so only the debug kernel shows that we do.
@pytest.mark.on("6.12/rxe", slow=["6.12/siw", "debug/rxe"])
@pytest.mark.parametrize("options", ["", "-M physical --rmr", "-M platform", "-M ia"])
def test_a_peer_sees_only_zeros_and_no_address(guest, options):
    server = serve(guest, options)
    # Leaves used pages behind.
    client(guest, "-T T -i 1 -V client RW 12000")

    reply, region, data = seen(peer(guest, [*ask(performance(RR, 12000), 2), "connect:0", "receive",
                                            "read:12000", send(length=12)]))
    assert reply == struct.pack("<3I", 6, 1, 62002).ljust(8192, b"\0")
    assert region[4:] == bytes(8) and data == bytes(12000)

    ops = [(0, RR, 1, 100), (0, SR, 1, 64), (1, SR, 1, 64)]
    _, table, sync, message, end = seen(peer(guest, [*ask(transaction(ops)), *STEPS[4:],
                                                     send(length=64)]))
    assert table[4:] == bytes(1196) and sync == message == end == bytes(64)
    stop(guest, server)


def test_the_device_checks_its_input_and_shows_nothing_of_the_kernel(guest):
    program = compile_into(guest, "device", "gcc", HERE / "programs/device.c")
    records = [bytes.fromhex(line) for line in guest.run(f"{program} $ADDR").stdout.split()]
    payload_sizes = {0: 4, 1: 0, 3: 384, 4: 0, 5: 32, 6: 0, 7: 48, 8: 168, 9: 24, 10: 112, 11: 104,
                     12: 0}
    assert {record[0] for record in records} == set(payload_sizes)
    for record in records:
        text, _, padding = record[8:512].partition(b"\0")
        assert not any(record[1:8] + padding + record[512 + payload_sizes[record[0]]:])
        assert not re.search(rb"ffff[0-9a-f]{12}", text)
        # Kernel addresses, and the poison of fresh and of freed memory.
        for word, in struct.iter_unpack("<Q", record[512:]):
            assert not 0xffff8 <= word >> 44 < 0xffffe and word >> 32 != 0xffffffff, record
        assert not re.search(rb"\x5a{4}|\x6b{4}", record)
