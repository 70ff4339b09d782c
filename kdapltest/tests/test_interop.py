# SPDX-License-Identifier: GPL-2.0-only
"""Everyday command lines, between two kdapltests and with dapltest at either end."""

import re
import shutil

import pytest
from kdapltest_kit import CASES, assert_fails, client, serve, stop
from testbed import PERSONALITIES

# dapltest exits with 0 whatever happens.
TROUBLE = re.compile("Error|error|FAIL|Warning|mismatch")
REPORT = re.compile("Total WQE|raw: R[RW]")
needs_dapltest = pytest.mark.skipif(not shutil.which("dapltest"),
                                    reason="stock dapltest is not installed; Debian 13 lacks it")


def cases(guest):
    """The debug kernel is many times slower."""
    return [re.sub(r"-i \d+", "-i 2", case) if guest.options.debug else case for case in CASES]


def run_cases(guest, program, server_program, options=""):
    server = serve(guest, options, server_program)
    ia = "cma0" if program == "dapltest" else guest.ia
    for case in cases(guest):
        job = client(guest, case, f"-D {ia} {options}", program=program)
        assert REPORT.search(job.stdout) and not TROUBLE.search(job.output), job
    client(guest, "-T Q", f"-D {ia} {options}", program=program)

    output = server.wait(30).output
    assert not TROUBLE.search(output) and not server.stderr, server
    finished = re.findall(r"Transaction Test Finished|performance test.  Exiting", output)
    assert len(finished) == len(CASES), server


@pytest.mark.on("6.12/rxe", "6.12/siw", "6.1/rxe", "5.10/rxe", "new/rxe", "new/siw", "debug/rxe",
                slow=["arm64/rxe"])
def test_kdapltest_at_both_ends(guest):
    run_cases(guest, "kdapltest", "kdapltest")


@pytest.mark.on("6.12/rxe", slow=["6.12/ib", "debug/rxe", "6.1/rxe", "5.10/rxe", "new/rxe",
                                  "arm64/rxe"])
def test_kdapltest_over_the_ud_manager(guest):
    run_cases(guest, "kdapltest", "kdapltest", "--cm ud")


@pytest.mark.on("6.12/rxe")
def test_ends_with_different_managers_find_no_server(guest):
    for ours, theirs in ("ud", "rdma"), ("rdma", "ud"):
        server = serve(guest, f"--cm {theirs}")
        assert_fails(client(guest, "-T Q", f"--cm {ours}", check=False), "--cm")
        client(guest, "-T Q", f"--cm {theirs}")
        server.wait(30)


@pytest.mark.on("6.12/siw")
def test_iwarp_refuses_the_ud_manager_by_name(guest):
    assert_fails(guest.run("kdapltest -T S --cm ud", check=False), "siw0a is iWARP.*--cm ud")


@pytest.mark.on(*PERSONALITIES[:2], slow=PERSONALITIES[2:])
@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_a_case_on_the_test_adapter(guest, case):
    """One with more segments than the adapter takes is refused, and counts as skipped."""
    limits = guest.run("kdapltest -T I -D $IA").stdout
    most = int(re.search(r"Segments per post +: (\d+)", limits)[1])
    segments = max(int(count or 1) for count in re.findall(r"(?:SR|RW|RR) \d+ ?(\d*)", case))
    server = serve(guest)
    job = client(guest, case, "-D $IA", check=segments <= most)
    if segments > most:
        assert job.status == 1 and re.search(f"segments.* {most}\\b", job.stderr), job
        pytest.skip(job.stderr.strip())
    assert REPORT.search(job.stdout) and not TROUBLE.search(job.output), job
    stop(guest, server)


@needs_dapltest
@pytest.mark.on("6.12/rxe", slow=["6.12/siw", "new/rxe", "new/siw", "debug/rxe"])
def test_a_dapltest_client(guest):
    guest.run("modprobe rdma_ucm")
    run_cases(guest, "dapltest", "kdapltest")


@needs_dapltest
@pytest.mark.on("6.12/rxe", slow=["6.12/siw", "new/rxe", "new/siw", "debug/rxe"])
def test_a_dapltest_server(guest):
    guest.run("modprobe rdma_ucm")
    run_cases(guest, "kdapltest", "dapltest")


@needs_dapltest
@pytest.mark.on("6.12/siw", fresh=True)
def test_a_slow_dapltest_server_stops_without_an_error(guest):
    """siw fails the server's reply if the client closes before the server has run again."""
    guest.run("""set -e
        modprobe rdma_ucm
        echo full >/sys/kernel/debug/sched/preempt
        echo 0 >/sys/devices/system/cpu/cpu1/online""")
    for _ in range(8):
        server = serve(guest, program="dapltest")
        guest.run("chrt --all-tasks --idle -p 0 $(pgrep -x dapltest)")
        stop(guest, server)
        assert not TROUBLE.search(server.output), server


@pytest.mark.on("6.12/siw")
@pytest.mark.parametrize("times", [5, pytest.param(200, marks=pytest.mark.slow)])
def test_a_read_into_two_segments_ends_on_iwarp(guest, times):
    server = serve(guest)
    job = guest.run(f"for i in $(seq {times}); do "
                    "kdapltest -T P -s $ADDR -i 10 RR 4096 2 || exit; done", 300)
    assert job.stdout.count("raw: RR, 10, 4096, 2,") == times
    stop(guest, server)
