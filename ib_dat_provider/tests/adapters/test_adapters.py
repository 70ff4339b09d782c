# SPDX-License-Identifier: GPL-2.0-only
"""What the conformance suite cannot see of an adapter, and the check for owners of real ones."""

import re

import pytest

CONTROLS = "/sys/kernel/debug/strict_rdma"


@pytest.mark.on("6.12/roce@mlx5_raw+rxe", load=False)
def test_a_port_without_a_connection_manager_is_no_ia(guest):
    listing = guest.run("modprobe -a ib_dat_provider kdapltest; kdapltest -T I").stdout
    assert re.findall(r"^(\w+): ", listing, re.M) == ["rxe0a"]
    assert "skipping port 1 of roce0, which has no connection manager" in guest.log()


@pytest.mark.on("6.12/roce@qedr")
def test_a_region_is_no_larger_than_the_driver_can_map(guest):
    assert re.search(rf"Bytes per LMR +: {8192 * 4096}\n", guest.run("kdapltest -T I").stdout)


@pytest.mark.on(slow=["6.12/strict@qedr"])
def test_an_iwarp_adapter_that_cannot_reach_itself_refuses_to_register(guest):
    guest.load("dat_resident")
    command = "/sys/module/dat_resident/parameters/command"
    job = guest.run(f"""echo 1 >{CONTROLS}/no_loopback; echo open $IA >{command}
        /bin/echo register >{command}; status=$?
        echo 0 >{CONTROLS}/no_loopback; exit $status""", timeout=30, check=False)
    assert job.status
    guest.run(f"/bin/echo register >{command}")


@pytest.mark.on(slow=["6.12/roce@erdma"], load=False)
def test_the_check_for_real_adapters_ends_in_a_report(guest):
    job = guest.run("$TOP/scripts/check-adapter none0a", check=False)
    assert job.status == 1 and "no IA is named 'none0a'" in job.stderr
    job = guest.run("$TOP/scripts/check-adapter $IA", timeout=400)
    assert re.fullmatch(r"\d{3} passed, 0 failed, \d+ skipped\n", job.stdout)
    report = guest.run("cat kdapl-report.txt").stdout
    assert "roce0a: RoCE, up" in report and "ok - -T P -i 10 RR 4096 2 # SKIP" in report
    assert "ok - -T T -i 100 client SR 4096 1 server SR 4096 1\n" in report
