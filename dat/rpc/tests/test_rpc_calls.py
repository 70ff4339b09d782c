# SPDX-License-Identifier: GPL-2.0-only
"""The call layer's promises, with both ends in one guest. cases.c and model.c have the checks."""

import os
import random
import re
from pathlib import Path

import pytest

CASES = re.findall(r"^\tCASE\((\w+)\)", (Path(__file__).parent / "cases.c").read_text(), re.M)
DEBUGFS = "/sys/kernel/debug/dat_rpc"


def attempt(guest, case, **parameters):
    second = guest.addr.rpartition(".")[0] + ".7"
    if "another_service" in case:
        guest.run(f"ip address add {second}/24 dev $LINK")
    job = guest.load("dat_rpc_test", run=case, address=guest.addr, second=second, check=False,
                     **parameters)
    guest.run(f"rmmod dat_rpc_test; ip address del {second}/24 dev $LINK", check=False)
    return job.status


def failures(guest):
    return re.findall("dat_rpc_test: failed.*", guest.log())


@pytest.mark.on("debug/rxe", "6.12/strict@cxgb4",
                slow=["debug/strict", "6.12/siw", "6.12/ib@mlx5", "6.12/roce@hns",
                      "6.12/strict@erdma", "new/rxe", "new/siw", "5.10/rxe"])
def test_cases(guest):
    assert [case for case in CASES if attempt(guest, case)] == [], failures(guest)
    assert "the server has service 0x7, not 0x8" in guest.log()
    assert "the server has version 3, not 4" in guest.log()


@pytest.mark.on(slow=["6.12/rxe"])
def test_cases_over_the_ud_manager(guest):
    assert [case for case in CASES if attempt(guest, case, ud=True)] == [], failures(guest)


@pytest.mark.on("6.12/rxe")
def test_the_ud_manager_is_used_when_it_is_asked_for(guest):
    guest.load("dat_rpc_test", run="stay", address=guest.addr, ud=True)
    assert f"path {guest.addr}: up" in guest.run(f"cat {DEBUGFS}/sessions").stdout
    assert "ps TCP" not in guest.run("rdma resource show cm_id state LISTEN").stdout


@pytest.mark.on("debug/rxe", slow=["6.12/siw"])
def test_an_atomic_service(guest):
    chosen = [case for case in CASES if re.search("many_calls|lost_call|cancel", case)]
    assert [case for case in chosen if attempt(guest, case, atomic=True)] == [], failures(guest)


@pytest.mark.on("debug/rxe")
def test_debugfs_shows_both_ends_and_an_unload_ends_what_is_left(guest):
    guest.load("dat_rpc_test", run="stay", address=guest.addr)
    assert f"path {guest.addr}: up, link 1, queues 2" in guest.run(f"cat {DEBUGFS}/sessions").stdout
    assert guest.run(f"grep -c 'connection on {guest.ia}' {DEBUGFS}/services").stdout == "2\n"
    guest.unload("dat_rpc_test")
    assert guest.run(f"cat {DEBUGFS}/*").stdout == ""
    assert "dat_rpc_test: unloaded without closing a session" in guest.log()
    assert "dat_rpc_test: unloaded without ending a service" in guest.log()


def test_tracepoints_tie_a_call_to_its_request(guest):
    guest.load("dat_rpc")
    with guest.tracing("dat_rpc_send") as sent:
        assert not attempt(guest, "the_ends_agree_on_the_smaller_limits")
    with guest.tracing("dat_rpc_request") as served:
        assert not attempt(guest, "the_ends_agree_on_the_smaller_limits")
    assert sent == served
    assert sent[0] == "link=1 tag=0 serial=1 message=16 bulk=101 flags=SENDS|RDMA|INVALIDATE"


@pytest.mark.on("debug/roce+strict")
def test_the_model_check(guest, request):
    """$KDAPL_SEED chooses another run. "hold" silences both of the adapters."""
    seed = int(os.environ.get("KDAPL_SEED", 1))
    seconds = 60 if request.config.getoption("slow") else 20
    choose = random.Random(seed).choice
    job = guest.start(f"modprobe dat_rpc_test run=model_check address=$ADDR seconds={seconds}"
                      f" second={guest.ports['strict'].addr} seed={seed} keepalive_ms=1000")
    guest.machine.wait(lambda: "has begun" in guest.log() or job.status is not None, 90)
    hold = "/sys/kernel/debug/strict_rdma/hold"
    troubles = [f"echo 1 >{hold}; sleep 1.5; echo 0 >{hold}",
                *(f"rdma link delete {name}0; rdma link add {name}0 type {kind} netdev net-{name}"
                  for name, kind in (("roce", "strict_roce"), ("strict", "strict")))]
    while job.status is None:
        guest.run(f"sleep 3; {choose(troubles)}")
    assert not job.status, failures(guest)
    counts = re.search(r"(\d+) answered, (\d+) never ran, (\d+) may have run, (\d+) repeated",
                       guest.log())
    print(counts[0])
    assert int(counts[1]) and int(counts[3])
