# SPDX-License-Identifier: GPL-2.0-only
"""A consumer in the specification's own names, and what it is told when it cannot open."""

import re
from pathlib import Path

import pytest

MODULE = "dat_spec_consumer"


def test_it_uses_no_name_of_ours():
    source = Path(__file__).with_name("consumer.c").read_text()
    assert re.findall(r"#include <(dat/.*)>", source) == ["dat/kdat.h"]
    assert not re.findall(r"\b(?:(?:struct|union|enum) dat_\w+|u32|u64|bool)\b", source)


@pytest.mark.on("debug/rxe", "debug/siw")
def test_it_moves_its_text(guest):
    guest.load(MODULE, ia=guest.ia)
    assert 'read back "written to the specification"' in guest.log()


@pytest.mark.on("6.12/rxe")
def test_a_consumer_with_untyped_handles_builds_without_a_warning_and_runs(guest):
    assert guest.load("dat_untyped_consumer", ia=guest.ia, check=False).status == 0


@pytest.mark.on("debug/rxe")
def test_debug_logs_each_call_with_its_arguments_and_result(guest):
    switches = "/sys/module/dat/parameters/debug /sys/module/ib_dat_provider/parameters/debug"
    guest.run(f"echo 1 | tee {switches}")
    try:
        guest.load(MODULE, ia=guest.ia)
    finally:
        guest.run(f"echo 0 | tee {switches}")
    for line in (r"dat_psp_create_any\(0x\w+, qualifier \d+, evd 0x\w+, .*\) = DAT_SUCCESS",
                 r"dat_ep_post_send\(0x\w+, segments 1, flags 0x0\) = DAT_SUCCESS",
                 r"EP 0x\w+: DAT_CONNECTION_EVENT_ESTABLISHED"):
        assert re.search(line, guest.log())


@pytest.mark.on("debug/rxe")
def test_each_failure_to_open_has_its_own_reason(guest):
    def refused(ia, reason):
        line = f"dmesg | grep '{MODULE}: open' | tail -n 1 | grep -q ': {reason} *$'"
        guest.run(f"until ! modprobe {MODULE} ia={ia} && {line}; do rmmod {MODULE}; sleep .1; done",
                  timeout=30)

    refused("none0a", "DAT_PROVIDER_NOT_FOUND DAT_NAME_NOT_REGISTERED")
    guest.run("ip address flush dev $LINK")
    refused(guest.ia, "DAT_INVALID_ADDRESS")
    guest.run("ip link set $LINK down")
    refused(guest.ia, "DAT_INVALID_ADDRESS DAT_INVALID_ADDRESS_UNREACHABLE")
    # The next test gets a new device, and need not wait for this one to notice its link.
    guest.run("rdma link delete $DEVICE")
