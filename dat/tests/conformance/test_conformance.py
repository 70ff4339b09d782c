# SPDX-License-Identifier: GPL-2.0-only
"""The conformance suite, on each transport."""

import pytest

PARAMETERS = "/sys/module/ib_dat_provider/parameters"
PORT_RANGE = "/proc/sys/net/ipv4/ip_local_port_range"
# Enough for every case, and few enough for those that reach the limits.
MAX_OBJECTS = 40
# A guest has no default route.
UNROUTED = "2001:db8:ffff::1"


@pytest.fixture
def conform(guest, kunit, request):
    def run(only=None, **settings):
        settings["max_objects"] = MAX_OBJECTS
        before = {name: guest.run(f"cat {PARAMETERS}/{name}").stdout.strip() for name in settings}
        for name, value in settings.items():
            guest.run(f"echo {value} >{PARAMETERS}/{name}")
        # The strict adapter sends no packet, so no host can be silent to it.
        unused = guest.addr.rpartition(".")[0] + ".99"
        silent = {} if guest.transport == "strict" else {"silent": unused}
        guest.load("dat_kit", ia=guest.ia, slow=request.config.getoption("slow"),
                   unrouted=UNROUTED, **silent)
        cases = kunit("dat_conformance", only=only)
        for name, value in before.items():
            guest.run(f"echo {value} >{PARAMETERS}/{name}")
        return cases

    return run


@pytest.mark.on("debug/rxe", slow=["debug/siw", "debug/strict", "debug-6.1/rxe"])
def test_conformance(conform):
    conform()


@pytest.mark.on("debug/rxe")
def test_with_every_port_taken(guest, conform):
    before = guest.run(f"cat {PORT_RANGE}").stdout.strip()
    guest.run(f"echo 7200 7201 >{PORT_RANGE}")
    try:
        assert [case.outcome for case in conform("dat_listen.any_qualifier*")] == ["passed"]
    finally:
        guest.run(f"echo {before} >{PORT_RANGE}")


@pytest.mark.on("debug/siw", "debug/strict")
def test_transfers_on_iwarp(conform):
    conform("dat_transfer")


@pytest.mark.on("debug/rxe")
def test_transfers_with_the_iwarp_paths_forced(conform):
    conform("dat_transfer", force_iwarp=1)


@pytest.mark.on(slow=["debug/rxe"])
def test_conformance_with_the_iwarp_paths_forced(conform):
    conform(force_iwarp=1)
