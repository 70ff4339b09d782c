# SPDX-License-Identifier: GPL-2.0-only
"""What tests rely on in a sound guest."""

import signal
import subprocess

import pytest
from testbed import TOP, GuestError, ktap, release
from trees import manual_block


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


@pytest.mark.on("6.12/rxe", "6.12/siw", "6.12/rxe+siw", "6.12/none", "6.1/rxe", "5.10/rxe",
                "new/rxe+siw")
def test_guest_has_the_kernel_and_devices_asked_for(guest):
    found, *devices = guest.run("uname -r; ls /sys/class/infiniband || true").stdout.split()
    assert found == release(guest.kernel)
    assert found.startswith(f"{guest.kernel}.") or guest.kernel == "new"
    assert devices == [f"{name}0" for name in guest.transports]


@pytest.mark.on(slow=["arm64/rxe"])
def test_the_arm64_guest_has_large_pages(guest):
    assert guest.run("uname -m; grep -m 1 KernelPageSize /proc/self/smaps").stdout.split() == [
        "aarch64", "KernelPageSize:", "64", "kB"]


def try_module(folder, *words):
    return subprocess.run([TOP / "scripts/guest", "--module", folder, *words], text=True,
                          capture_output=True)


@pytest.mark.slow
def test_a_folder_with_the_manuals_makefile_runs_in_one_command(tmp_path):
    (tmp_path / "mine.c").write_text((TOP / "samples/pingpong/dat_pingpong.c").read_text())
    (tmp_path / "Makefile").write_text(
        manual_block("file: Makefile").replace("dat_pingpong", "mine"))
    done = try_module(tmp_path, "-l", "modprobe mine ia=$IA rounds=3")
    assert done.returncode == 0 and "mine: client on rxe0a: 3 round trips" in done.stdout, done
    assert sorted(file.name for file in tmp_path.iterdir()) == ["Makefile", "mine.c"]


@pytest.mark.slow
def test_kasan_watches_a_module_of_the_users_own(tmp_path):
    (tmp_path / "mine.c").write_text((TOP / "scripts/tests/faulty/faulty.c").read_text())
    done = try_module(tmp_path, "-k", "debug", "-q", "modprobe mine fault=use_after_free")
    assert done.returncode == 125 and "KASAN: slab-use-after-free" in done.stderr, done


def test_a_folder_that_does_not_build_is_refused_by_name(tmp_path):
    assert "there is no folder" in try_module(tmp_path / "none", "true").stderr
    assert "builds no module" in try_module(tmp_path, "true").stderr
    (tmp_path / "mine.c").write_text("nonsense\n")
    assert f"{tmp_path}/mine.c:1" in try_module(tmp_path, "true").stderr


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
