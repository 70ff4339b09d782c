# SPDX-License-Identifier: GPL-2.0-only
"""The conformance suite, on each transport."""

import re
from pathlib import Path

import pytest
from testbed import PERSONALITIES, ktap

PARAMETERS = "/sys/module/ib_dat_provider/parameters"
PORT_RANGE = "/proc/sys/net/ipv4/ip_local_port_range"
# Enough for every case, and few enough for those that reach the limits.
MAX_OBJECTS = 40
ALL_QUIRKS = 0xffffffff
# A guest has no default route.
UNROUTED = "2001:db8:ffff::1"


@pytest.fixture
def conform(guest, kunit, request):
    def run(only=None, cm=0, **settings):
        settings["max_objects"] = MAX_OBJECTS
        before = {name: guest.run(f"cat {PARAMETERS}/{name}").stdout.strip() for name in settings}
        for name, value in settings.items():
            guest.run(f"echo {value} >{PARAMETERS}/{name}")
        # The strict adapter sends no packet, so no host can be silent to it.
        unused = guest.addr.rpartition(".")[0] + ".99"
        silent = {} if guest.transport == "strict" else {"silent": unused}
        guest.run("rmmod dat_conformance dat_kit", check=False)
        # The long cases wait for timers of ours and of the kernel, whatever the driver.
        slow = request.config.getoption("slow") and not guest.model
        guest.load("dat_kit", ia=guest.ia, slow=slow, cm=cm, unrouted=UNROUTED, **silent)
        cases = kunit("dat_conformance", only=only)
        for name, value in before.items():
            guest.run(f"echo {value} >{PARAMETERS}/{name}")
        return cases

    return run


# Not on 5.10, whose rxe hangs at a send that finds no receive.
@pytest.mark.on("debug/rxe", "new/rxe", *PERSONALITIES[:2],
                slow=["debug/siw", "debug/strict", "new/siw", "new/strict", "6.1/rxe",
                      "arm64/rxe", *PERSONALITIES[2:]])
def test_conformance(conform):
    suites = {case.name.partition(".")[0] for case in conform()}
    assert suites == {f"dat_{file.stem}" for file in Path(__file__).parent.glob("*.c")
                      if "KUNIT_CASE" in file.read_text()}


@pytest.mark.on(slow=["6.12/rxe", "6.12/ib", "debug/rxe"])
def test_conformance_over_the_ud_manager(conform):
    conform(cm=1)


@pytest.mark.on("6.12/rxe", "6.12/ib@mlx5")
def test_connecting_over_the_ud_manager(conform):
    conform("dat_connect", cm=1)


@pytest.mark.on(slow=["6.12/roce"], iommu=True)
def test_conformance_behind_an_iommu(guest, conform):
    assert "iommu_group" in guest.run("ls /sys/class/infiniband/$DEVICE/device/").stdout
    for suite in "dat_transfer", "dat_lmr", "dat_rmr", "dat_scatter", "dat_srq", "dat_disconnect":
        conform(suite)


@pytest.mark.on("6.12/roce", "6.12/strict")
def test_bounce_buffers_may_move_memory_within_its_pages(guest, conform):
    """That is how it is with every real driver."""
    option = "/sys/module/strict_rdma/parameters/keep_offsets"
    guest.run(f"rdma link delete $DEVICE; echo 0 >{option}")
    guest.plug()
    guest.run(f"echo 1 >{option}")
    conform("dat_transfer")
    conform("dat_rmr")
    guest.run("rdma link delete $DEVICE")


@pytest.mark.on(slow=["arm64/strict@irdma"])
def test_transfers_where_the_adapter_lacks_the_kernels_page_size(conform):
    conform("dat_transfer")


@pytest.mark.on("6.12/roce@hns", "6.12/roce@bnxt_re", slow=["6.12/ib@hfi1"])
def test_forcing_the_iwarp_paths_leaves_alone_an_adapter_that_cannot_take_them(conform):
    conform("dat_transfer.read*", force_iwarp=1)


@pytest.mark.on("6.12/rxe")
def test_without_kunit_a_failed_case_is_named_and_fails_the_load(guest):
    guest.load("dat_kit", ia="none0a")
    cases = list(ktap.run(guest, "dat_conformance", 180, "dat_address.*", {}))
    assert len(cases) > 5 and {case.outcome for case in cases} == {"failed"}
    assert re.search(r"fixture.c:\d+: got DAT_NAME_NOT_REGISTERED", cases[-1].detail)
    assert f"# 0 passed, {len(cases)} failed, 0 skipped" in guest.log()

    guest.unload("dat_kit")
    guest.load("dat_kit", only="dat_cod")
    assert guest.load("dat_conformance", check=False).status
    assert "No case is named 'dat_cod'" in guest.log()


@pytest.mark.on("debug/rxe")
def test_with_every_port_taken(guest, conform):
    before = guest.run(f"cat {PORT_RANGE}").stdout.strip()
    guest.run(f"echo 7200 7201 >{PORT_RANGE}")
    try:
        assert [case.outcome for case in conform("dat_listen.any_qualifier*")] == ["passed"]
    finally:
        guest.run(f"echo {before} >{PORT_RANGE}")


@pytest.mark.on("6.12/siw", "6.12/strict")
def test_reasons_and_returned_buffers_on_iwarp(conform):
    for cases in "dat_ends", "dat_srq.buffer*":
        assert "passed" in {case.outcome for case in conform(cases)}


@pytest.mark.on("6.12/rxe", load=False)
def test_a_wrong_context_and_a_refused_attribute_are_named_in_the_log(guest, conform):
    guest.load("ib_dat_provider")
    conform("dat_traps.wrong_context*")
    assert re.findall("dat: (.* was called .*)", guest.log()) == [
        "dat_ep_post_recv was called in a hard interrupt",
        "dat_evd_dequeue was called in a hard interrupt",
        *["dat_ep_free was called where it cannot sleep"] * 2,
        "dat_ia_close was called from an upcall"]
    conform("dat_limits", debug=1)
    assert re.search(r"refusing max_recv_dtos = \d+, which must be from 0 to", guest.log())


@pytest.mark.on("debug/siw", "debug/strict", "new/siw", "new/strict")
def test_transfers_on_iwarp(conform):
    conform("dat_transfer")


@pytest.mark.on("debug/rxe")
def test_transfers_with_the_iwarp_paths_forced(conform):
    conform("dat_transfer", force_iwarp=1)


@pytest.mark.on(slow=["debug/rxe"])
def test_conformance_with_the_iwarp_paths_forced(conform):
    conform(force_iwarp=1)


@pytest.mark.on("6.12/strict", "6.12/rxe")
def test_transfers_with_every_quirk_forced(conform):
    conform("dat_transfer", force_quirks=ALL_QUIRKS)


@pytest.mark.on("6.12/rxe")
def test_connecting_with_every_quirk_forced(conform):
    conform("dat_connect", force_quirks=ALL_QUIRKS)


@pytest.mark.on("6.12/strict")
def test_the_largest_message_arrives(conform):
    """rxe's and siw's are too large for a guest."""
    assert [case.outcome for case in conform("dat_limits.message_of*")] == ["passed"]
