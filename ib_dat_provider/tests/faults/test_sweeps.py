# SPDX-License-Identifier: GPL-2.0-only
"""Fail each allocation and each verb of each call in turn. calls.c has the cases."""

import re
from pathlib import Path

import pytest

ALL = re.findall(r'^\t\{ "(\w+)", ', (Path(__file__).parent / "calls.c").read_text(), re.M)
CASES = [case for case in ALL if not case.startswith("datagram")]
UD_CASES = ["ep_create", "connect", "accept", "reject", "disconnect", "abrupt_close",
            *(case for case in ALL if case not in CASES)]
NO_VERB = {"ia_open", "evd_create", "evd_resize", "ep_create", "ep_modify", "busy_port",
           "registry_query", "watch", "route"}
# In these the stack allocates nothing itself, although a driver or rdma_cm may.
NO_ALLOCATION = {"posts", "chained_posts", "srq_posts", "bind", "scatterlists", "relay",
                 "keepalive", "disconnect", "frees", "abrupt_close", "reject", "revoke", "route"}


@pytest.fixture
def failing_memory(guest):
    """Let allocations be failed, on one CPU so that they come in one order.

    The kernel's checkers must keep working, so their caches are left out, and with
    them the nodes of xarrays, which the DMA checker uses. So is iw_cm_listen(), which
    makes the same allocation for each place in the backlog. One address is enough.

    On InfiniBand and RoCE, what cma_ib_req_handler() allocates itself is left out instead. If that
    fails it destroys the new id under the listener's lock, which lockdep takes for the same.
    """
    module, function, depth = (("rdma_cm", "cma_ib_req_handler", 5) if guest.transport != "strict"
                               else ("iw_cm", "iw_cm_listen", 32))
    symbols = guest.run(f"grep -F '[{module}]' /proc/kallsyms").stdout
    starts = {line.split()[2]: int(line.split()[0], 16) for line in symbols.splitlines()}
    start = starts[function]
    end = min(address for address in starts.values() if address > start)
    guest.run(f"""set -e
        ip -6 address flush dev $LINK
        cd /sys/kernel/slab
        for cache in kmalloc-* ibd_*; do
            echo 1 >$cache/failslab
        done
        cd /sys/kernel/debug
        echo 99 >fail_page_alloc/min-order
        echo 0 >failslab/verbose
        echo 0 >failslab/ignore-gfp-wait
        echo 1 >failslab/cache-filter
        echo {depth} >failslab/stacktrace-depth
        echo {start:#x} >failslab/reject-start
        echo {end:#x} >failslab/reject-end
        echo 0 >/sys/devices/system/cpu/cpu1/online""")
    yield
    if not guest.machine.failure:
        guest.run("""set -e
            echo 1 >/sys/devices/system/cpu/cpu1/online
            cd /sys/kernel/debug
            echo 1 >fail_page_alloc/min-order
            echo 1 >failslab/ignore-gfp-wait
            for file in cache-filter reject-start reject-end; do echo 0 >failslab/$file; done
            rdma link delete $DEVICE
            [ $TRANSPORT = ib ] || ip link delete $LINK""")


def sweep(consumer, what, cases, saying=": 0 faults"):
    """Run the cases, and return those whose report says that."""
    jobs = {}
    for case in cases:
        jobs[case] = consumer.attempt(f"fail-{what} $IA {case}")
        print(jobs[case].stdout, end="")
    assert not [case for case in cases if jobs[case].status]
    # On InfiniBand the kernel has objects of its own, so a sweep counts only those that it adds.
    if consumer.guest.transport == "strict":
        assert int(consumer.guest.run("cat /sys/kernel/debug/strict_rdma/objects").stdout) == 0
    return {case for case in cases if saying in jobs[case].stdout}


@pytest.mark.on("6.12/strict", slow=["debug/ib"])
def test_any_verb_may_fail(guest, consumer):
    # Only on iWARP is listening the driver's work.
    listening = {"psp_create", "handoff"} if guest.transport == "ib" else set()
    assert sweep(consumer, "verbs", CASES) == NO_VERB | listening


@pytest.mark.on("debug/strict", slow=["debug/ib"])
def test_any_allocation_may_fail(guest, consumer, failing_memory):
    cases = [case for case in CASES if case not in ("first_lmr", "call_layer")]
    assert sweep(consumer, "allocations", cases, " 0 own allocations") == NO_ALLOCATION
    assert "dma-debug disabled" not in guest.log()


@pytest.mark.slow
@pytest.mark.on("debug/strict")
def test_any_allocation_of_the_first_registration_may_fail(consumer, failing_memory):
    """One fault makes iw_cm drop the provider's request to itself, which takes 10 s."""
    assert not sweep(consumer, "allocations", ["first_lmr"])


@pytest.mark.on(slow=["debug/strict"])
def test_any_allocation_of_the_call_layer_may_fail(consumer, failing_memory):
    assert not sweep(consumer, "allocations", ["call_layer"])


@pytest.mark.on(slow=["6.12/roce", "6.12/ib"])
def test_any_verb_of_datagrams_and_their_manager_may_fail(ud_consumer):
    assert not sweep(ud_consumer, "verbs", [*UD_CASES, "rsp"])


@pytest.mark.on("6.12/roce@irdma")
def test_a_datagram_ep_goes_on_whichever_verb_fails(ud_consumer):
    assert not sweep(ud_consumer, "verbs", ["datagram_posts"])


@pytest.mark.on(slow=["debug/roce"])
def test_any_allocation_of_datagrams_and_their_manager_may_fail(ud_consumer, failing_memory):
    # Saying no or goodbye must need no memory.
    assert sweep(ud_consumer, "allocations", UD_CASES) == {"reject", "disconnect", "abrupt_close"}
