# SPDX-License-Identifier: GPL-2.0-only
"""Races, floods and failed connects in one guest."""

import re

import pytest

from racing import PORT, fail_to_connect, report, run, silence

OTHERS = ["debug/rxe", "debug/siw"]
on_rxe = pytest.mark.on("6.12/rxe", slow=OTHERS)
on_siw = pytest.mark.on("6.12/siw", slow=OTHERS)
on_both = pytest.mark.on("6.12/rxe", "6.12/siw", slow=["6.1/rxe", "new/rxe", "new/siw", *OTHERS])
contexts = pytest.mark.parametrize("softirq", [False, True], ids=["process", "softirq"])


@pytest.fixture
def attempts(guest, request):
    """Many show a slow leak. The debug kernel sees the first leak, and takes far longer."""
    return 1000 if request.config.getoption("slow") and not guest.options.debug else 50


@on_both
def test_each_upcall_can_free_each_object_and_reconnect(guest):
    run(guest, "free_in_upcalls")


@on_rxe
@contexts
def test_an_upcall_can_poll_its_own_evd_and_post(guest, softirq):
    run(guest, "poll_in_upcall", softirq=softirq, count=200 if guest.options.debug else 2000)


@on_rxe
def test_threads_that_fight_over_a_queue_only_find_it_full(guest):
    run(guest, "crowded_queue", count=20 if guest.options.debug else 200)


@on_rxe
@contexts
def test_a_flooded_evd_starves_nothing(guest, softirq):
    run(guest, "flood", softirq=softirq, count=5000)


@on_rxe
def test_broken_transfers_keep_their_cookies_and_the_first_error(guest):
    run(guest, "broken_transfers")
    lines = re.findall(r"ib_dat_provider: connection to \S+ broke: (.*)", guest.log())
    assert 1 <= len(lines) <= 2 and not [line for line in lines if "flush" in line]
    # The reader is only flushed on siw, and on rxe if the peer's disconnect overtakes its refusal.
    assert "remote access error" in lines or "with DAT_DTO_ERR_FLUSHED" in report(guest)


@on_siw
def test_a_keepalive_does_not_break_a_busy_connection(guest):
    with guest.tracing("dat_keepalive") as events:
        run(guest, "busy_keepalive", count=200)
    # Off iWARP a read that is unfinished serves as the keepalive, and here one always is.
    assert len(events) >= 5 or guest.transport == "rxe"


@on_both
def test_a_race_of_timeout_accept_and_free_has_one_outcome(guest):
    goal = 5 if guest.options.debug else 30
    run(guest, "outcomes", port=PORT, count=goal)
    wins = re.search(r"(\d+) established, (\d+) timed out, (\d+) freed early", report(guest))
    assert min(map(int, wins.groups())) >= goal


@on_rxe
def test_an_abrupt_close_keeps_what_a_sleeping_upcall_points_to(guest):
    run(guest, "close_under_upcall")


@on_siw
def test_connections_come_and_go(guest):
    run(guest, "cycles", count=20)


@on_rxe
def test_connects_to_a_rejecting_peer_leave_nothing(guest, attempts):
    fail_to_connect(guest, "PEER_REJECTED", count=attempts)


@on_rxe
def test_connects_to_a_closed_port_leave_nothing(guest, attempts):
    fail_to_connect(guest, "NON_PEER_REJECTED", count=attempts, port=PORT)


@on_siw
def test_connects_to_a_peer_that_drops_everything_leave_nothing(guest, attempts):
    """A dummy link needs no ARP, so each of its addresses resolves."""
    fail_to_connect(guest, silence(guest), count=attempts, port=PORT, timeout_ms=300,
                    peer=f"{guest.addr}9")


@pytest.mark.on(slow=OTHERS)
def test_connects_to_an_unused_address_leave_nothing(guest, attempts):
    arp = f"/proc/sys/net/ipv4/neigh/{guest.link}/retrans_time_ms"
    guest.run(f"ip link set $LINK arp on; ip neighbour flush dev $LINK nud all; echo 100 >{arp}")
    try:
        fail_to_connect(guest, "UNREACHABLE", count=attempts, port=PORT, peer=f"{guest.addr}8")
    finally:
        guest.run(f"ip link set $LINK arp off; echo 1000 >{arp}")


@pytest.mark.on("6.12/siw", fresh=True)
def test_a_close_that_overtakes_siws_thread_neither_makes_nor_hides_a_break(guest):
    """All else runs before siw's thread has finished its response to a read, or its refusal."""
    guest.run("""set -e
        echo full >/sys/kernel/debug/sched/preempt
        for thread in $(pgrep siw_tx); do chrt --idle -p 0 $thread; done
        echo 0 >/sys/devices/system/cpu/cpu1/online""")
    guest.load("dat_races", ia=guest.ia, scenario="cycles", count=500, settle_ms=0)
    assert "broke" not in guest.log()
    guest.unload("dat_races")

    for refusals in range(1, 11):
        run(guest, "broken_transfers")
        assert guest.log().count("broke: QP request error") == refusals
