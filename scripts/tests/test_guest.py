# SPDX-License-Identifier: GPL-2.0-only
"""What tests rely on in a sound guest."""

import signal

import pytest
from testbed import TOP, GuestError, ktap


def test_command_gives_status_and_both_streams(guest):
    job = guest.run("echo out; echo err >&2; exit 3", check=False)
    assert (job.status, job.stdout, job.stderr) == (3, "out\n", "err\n")
    with pytest.raises(GuestError, match="ended with status 1"):
        guest.run("false")


def test_background_command_can_be_awaited_and_interrupted(guest):
    job = guest.start("echo listening on 7; exec sleep 1000")
    assert job.wait_for(r"on (\d)")[1] == "7"
    assert job.stop(signal.SIGINT).status == 128 + signal.SIGINT


def test_host_is_read_only_but_for_the_share(guest):
    assert "Read-only" in guest.run(f"touch '{TOP}/scribble'", check=False).stderr
    guest.run("echo kept >/share/note")
    assert (guest.share / "note").read_text() == "kept\n"


@pytest.mark.on("6.12/rxe", "6.12/siw", "6.12/rxe+siw", "6.12/none", "6.1/rxe")
def test_guest_has_the_kernel_and_devices_asked_for(guest):
    release, *devices = guest.run("uname -r; ls /sys/class/infiniband || true").stdout.split()
    assert release.startswith(f"{guest.kernel}.")
    assert devices == [f"{name}0" for name in guest.transports]


@pytest.mark.on("6.12/rxe+siw")
def test_two_guests_reach_each_other(pair):
    server, client = pair
    for name in server.transports:
        address = server.ports[name].addr
        assert address != client.ports[name].addr
        client.run(f"/bed/busybox ping -c 1 -W 60 {address}")


@pytest.mark.on("debug/rxe")
def test_kunit_cases_are_told_apart(guest):
    cases = list(ktap.run(guest, "verdicts", 180, None, {"answer": 4}))
    assert [(case.name, case.outcome) for case in cases] == [
        ("verdicts.answer_is_right", "failed"),
        ("verdicts.is_skipped", "skipped"),
        ("verdicts.answer_divides.by 2", "passed"),
        ("verdicts.answer_divides.by 7", "failed")]
    assert "answer == 4" in cases[0].detail
    assert cases[1].detail == "on purpose"


def test_kunit_cases_can_be_chosen(kunit):
    cases = kunit("verdicts", only="verdicts.answer_is_*")
    assert [case.name for case in cases] == ["verdicts.answer_is_right"]


def test_unfinished_kunit_suite_has_failed():
    cases = list(ktap.parse(["    # Subtest: suite", "    1..2", "    ok 1 first"]))
    assert [(case.name, case.outcome) for case in cases] == [
        ("suite.first", "passed"), ("suite", "failed")]
