# SPDX-License-Identifier: GPL-2.0-only
"""Delete the device again and again under a kdapltest server and its client."""

import shlex

import pytest

LIMIT = 5.0     # seconds

# Each test, and how many request queues it keeps busy.
TESTS = (("-T T -t 2 -V -i 100000000 {} client RW 4096 server RR 4096", 4),
         ("-T P -i 100000000 -p 16 {} RW 16384", 1))

# A queue is busy once it has moved 10,000 bytes.
DELETE = r"""set -e
    state=/sys/kernel/debug/ib_dat_provider/$IA
    until [ $(grep -c 'requests.*bytes [0-9]\{5\}' $state) -ge $1 ]; do sleep 0.05; done
    read start _ </proc/uptime
    rdma link delete $DEVICE
    read end _ </proc/uptime
    echo $start $end"""


def delete_under_load(guest, test, busy_queues):
    """Return how many seconds the deletion took."""
    server = guest.start("exec kdapltest -T S -D $IA")
    server.wait_for("Service Point Ready", 30)
    client = guest.start(f"exec kdapltest {test.format('-D $IA -s $ADDR')}")
    client.wait_for("Starting Test", 30)

    # The load leaves an emulated CPU little time to start programs.
    times = guest.run(f"exec nice -n -20 sh -c {shlex.quote(DELETE)} sh {busy_queues}", timeout=30)
    for job in server, client:
        job.wait(30, check=False)
        assert job.status == 1 and f"the adapter of {guest.ia} was removed" in job.stderr, job
    guest.run("rdma link add $DEVICE type $TRANSPORT netdev $LINK")
    start, end = map(float, times.stdout.split())
    return end - start


@pytest.mark.on("6.12/rxe", "6.12/siw")
def test_deletion_returns_soon_and_each_kdapltest_says_why_it_failed(guest, request):
    times = 50 if request.config.getoption("slow") else 3
    seconds = []
    for turn in range(times):
        test, queues = TESTS[turn % len(TESTS)]
        # Every third deletion does not wait for the test to have connected.
        seconds.append(delete_under_load(guest, test, 0 if turn % 3 == 2 else queues))
        print(f"{seconds[-1]:.2f}", end=" ", flush=True)
    print(f"\n{times} deletions, the slowest in {max(seconds):.2f} s")
    assert max(seconds) < LIMIT
