# SPDX-License-Identifier: GPL-2.0-only
"""The random walk in its short form. scripts/soak has the long one."""

import re

import pytest

from testbed import TOP


def test_the_walk_knows_every_call_of_the_api():
    """The call layer is another module, and has a model check of its own."""
    headers = [file for file in (TOP / "include/dat").glob("*.h")
               if file.name not in ("provider.h", "rpc.h")]
    documented = {name for file in headers
                  for name in re.findall(r"^ \* (dat_\w+)\(\) - ", file.read_text(), re.M)}
    walked = re.findall(r"WALK_CALL\((\w+)\)", (TOP / "dat/tests/walk/calls.h").read_text())
    assert len(documented) > 70
    assert set(walked) == documented


@pytest.mark.on("6.12/rxe",
                slow=["6.1/rxe", "new/rxe", "debug/rxe", "debug/siw", "debug/strict", "debug/ib"])
def test_a_seeded_walk_breaks_no_promise(guest):
    """The module also fails if a call never succeeds, or too little data moves."""
    job = guest.load("dat_walk", timeout=900, check=False, ia=guest.ia, seed=1)
    report = [line for line in guest.log().splitlines() if line.startswith("dat_walk: ")]
    assert job.status == 0, "\n".join(report)
    print(report[-1])
    counts = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", report[-1])}
    assert counts["established"] >= 30 and counts["messages_checked"] >= 100


def test_a_failed_walk_names_its_seed(guest):
    assert guest.load("dat_walk", check=False, ia="none", seed=4711).status
    assert "FAIL ia=none seed=4711 round 0: cannot open" in guest.log()
