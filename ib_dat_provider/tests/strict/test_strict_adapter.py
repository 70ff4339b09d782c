# SPDX-License-Identifier: GPL-2.0-only
"""The strict adapter itself, driven by raw verbs."""

import pytest

CONTROLS = "/sys/kernel/debug/strict_rdma"


@pytest.mark.on("debug/strict")
def test_it_enforces_its_rules(guest, kunit):
    kunit("strict_rdma_test", address=guest.addr)


@pytest.mark.on("6.12/strict", slow=["6.1/strict", "new/strict"])
def test_its_port_follows_the_link(guest):
    state = f"cat /sys/class/infiniband/{guest.device}/ports/1/state"
    assert "DOWN" in guest.run(f"ip link set $LINK down; {state}").stdout
    assert "ACTIVE" in guest.run(f"ip link set $LINK up; {state}").stdout


@pytest.mark.on("6.12/strict")
def test_a_fatal_error_needs_the_name_of_a_strict_device(guest):
    job = guest.run(f"/bin/echo nosuch0 >{CONTROLS}/fatal", check=False)
    assert "No such device" in job.stderr
