# SPDX-License-Identifier: GPL-2.0-only
"""The benchmark works and reports rightly. Nothing here judges a time."""

import json
import subprocess
import sys
from itertools import product
from xml.etree import ElementTree

import pytest

from bench import rows
from bench.machine import FOLDER, BenchError, Machine, in_guest
from bench.plot import plot
from bench.result import Result, Series
from testbed import TOP

BOTH = pytest.mark.on("6.12/rxe", "6.12/siw", slow=("new/rxe", "debug/siw"))


def command(*words):
    return subprocess.run([sys.executable, "-m", "bench", *words], cwd=TOP / "scripts",
                          text=True, capture_output=True)


def canned(output, **settings):
    return Machine(lambda _: output, "192.0.2.1", **settings)


@pytest.mark.slow
@BOTH
@pytest.mark.parametrize("twin", rows.TWINS)
def test_each_twin_delivers_the_data_in_every_mode(guest, twin):
    machine = in_guest(guest, guest.transport)
    jobs = [{"op": op, "mode": mode, "depth": (1, 16)[turn % 2], "size": (64, 5000)[turn // 2 % 2]}
            for turn, (op, mode) in enumerate(product(rows.OPS, rows.MODES))]
    jobs += [{"op": "bind"}, {"test": "register"}, {"test": "connect", "count": 1},
             {"connections": 3, "regions": 5}]
    for job in jobs:
        assert len(machine.run(twin, runs=2, warm_up=0, **job)["samples"]) == 2
    assert machine.run(f"{twin}_long", runs=1, size=4096, segments=4, fence=1, sync=1)["samples"]


@pytest.mark.on(slow=["6.12/rxe"])
def test_datagram_twins_deliver_and_connections_come_in_bursts(guest):
    machine = in_guest(guest, "rxe")
    for twin in rows.TWINS:
        assert machine.run(f"{twin}_ud", op="send", runs=1)["samples"]
    assert machine.run("dat", test="connect", cm="ud", burst=1, count=10, runs=1)["samples"]


@pytest.mark.on("6.12/strict")
def test_data_that_never_moves_fails_the_job(guest):
    machine = in_guest(guest, "strict")
    for twin in rows.TWINS:
        with pytest.raises(BenchError, match="the data did not arrive"):
            machine.run(twin, op="write")


@pytest.mark.on("6.12/rxe")
def test_the_allocation_count_sees_the_packets_of_rxe(guest):
    assert in_guest(guest, "rxe").run("verbs", allocations=1, count=16, runs=1)["allocations"] >= 16


@pytest.mark.on("6.12/rxe")
def test_a_bad_job_is_refused_by_name(guest):
    machine = in_guest(guest, "rxe")
    for job, complaint in [({"size": 0}, "bad size"), ({"depth": 3}, "bad depth"),
                           ({"op": '"%n'}, "bad op"), ({"colour": 1}, "bad word"),
                           ({"count": 2, "depth": 4}, "bad count"),
                           ({"address": "here"}, "bad address")]:
        with pytest.raises(BenchError, match=complaint):
            machine.run("verbs", **job)
    assert "bad address" in guest.run(f"cat {FOLDER}/dat").stdout


@pytest.mark.on(slow=("6.12/rxe",))
def test_it_runs_in_wall_time_on_the_machine_that_has_the_adapter(guest):
    guest.run("cd $TOP/scripts && /usr/bin/python3 -B -m bench --address $ADDR --modules $BUILD"
              " --rows bind/4K --runs 1 --json /share/wall.json", timeout=600)
    [row] = json.loads((guest.share / "wall.json").read_text())["rows"]
    assert (row["name"], row["unit"]) == ("adapter/bind/4K", "ns")
    assert "dat_bench" not in guest.run("cat /proc/modules").stdout


def test_a_row_compares_medians_and_marks_a_miss():
    row = Result("row", "ns", Series("verbs", [90, 100, 400]), Series("dat", [104, 104, 105]), 1.03)
    assert (row.value, row.met, row.baseline.spread) == (1.04, False, 3.1)
    assert row.as_text().endswith("1.040  1.03 MISSED")
    row.difference, row.target = True, 4
    assert (row.as_json()["difference"], row.met) == (4, True)


def test_idle_time_is_left_out_of_instruction_counts_only():
    output = json.dumps({"samples": [{"total": 1000, "idle": 600}], "error": None})
    assert rows.timed(canned(output), "dat", count=4).values == [100]
    assert rows.timed(canned(output, counts_instructions=False), "dat", count=4).values == [250]


def test_a_rival_script_adds_its_rows():
    [row] = rows.rival(canned("noise\nrival read ours=1,2,3 theirs=4\n"), "rxe/x", TOP / "x.sh")
    assert (row.name, row.baseline.label, row.value) == ("rxe/x/read", "theirs", 0.5)
    for output in ("", "rival read ours=1\n", "rival read ours=fast theirs=4\n"):
        with pytest.raises(BenchError, match="x.sh printed"):
            rows.rival(canned(output), "rxe/x", TOP / "x.sh")


def test_the_plot_has_a_point_for_each_transfer_row():
    names = command("--list", "--rows", "^rxe/(send|write|read)/").stdout.split()
    results = [Result(name, "ns", Series("verbs", [100]), Series("dat", [99 + index % 7]))
               for index, name in enumerate([*names, "rxe/connect"])]
    assert len(ElementTree.fromstring(plot(results)).findall("{*}circle")) == len(names) > 0


@pytest.mark.parametrize("words, complaint", [
    (["--rows", "nothing"], "no row has such a name"), (["--rows", "("], "no regular expression"),
    (["--runs", "0"], "--runs must be"), (["--json", "/no/such/folder"], "cannot be written")])
def test_bad_usage_is_refused_before_a_guest_boots(words, complaint):
    done = command(*words)
    assert done.returncode and complaint in done.stderr
