# SPDX-License-Identifier: GPL-2.0-only
"""Each way in which a guest can go wrong fails the run, whatever its command returned."""

import os
import subprocess
import sys

import pytest
from testbed import TOP

BED_FAILED = 125
FAULTY = "scripts/tests/faulty"


def run(command, *options):
    return subprocess.run([TOP / "scripts/guest", "--no-load", "-t", "none", "-b", FAULTY, *options,
                           command], capture_output=True, text=True)


def slow(*values, id):
    return pytest.param(*values, id=id, marks=pytest.mark.slow)


@pytest.mark.parametrize("command, options, words", [
    pytest.param("modprobe faulty fault=warn", [],
                 ["the kernel warned", "asked to warn"], id="warning"),
    slow("modprobe faulty fault=leak", ["-k", "debug"],
         ["memory leaked", "unreferenced object"], id="leak"),
    slow("modprobe faulty fault=hang", ["-T", "8"],
         ["the guest hung", "task:modprobe"], id="hang"),
    pytest.param("modprobe faulty fault=stick", [],
                 ["module faulty will not unload"], id="stuck-module"),
    # QEMU exits with 0 here, and the log is clean.
    pytest.param("/bed/busybox poweroff -f", [],
                 ["died without its success mark"], id="no-success-mark"),
    slow("modprobe faulty fault=leak_pd", ["-t", "rxe"],
         ["the kernel warned", "rxe"], id="leaked-rdma-object"),
])
def test_fault_fails_the_run(command, options, words):
    done = run(command, *options)
    assert done.returncode == BED_FAILED, done.stderr
    for word in words:
        assert word in done.stderr


def test_fault_that_no_test_saw_fails_pytest_and_is_counted(tmp_path):
    (tmp_path / "test_blind.py").write_text(
        "import pytest\n"
        f"@pytest.mark.on('6.12/none', load=False, build=('{FAULTY}',))\n"
        "def test_blind(guest):\n"
        "    guest.load('faulty', fault='stick')\n")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "testbed.plugin"], cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(TOP / "scripts")}, capture_output=True, text=True)
    assert done.returncode == 1 and "will not unload" in done.stdout
    assert done.stdout.splitlines()[-1] == "1 passed, 1 failed"


def test_a_mirror_that_lacks_the_newest_kernel_gives_counted_skips(tmp_path):
    (tmp_path / "test_new.py").write_text(
        "import pytest\n"
        "@pytest.mark.on('new/rxe', 'new/siw')\n"
        "def test_boots(guest): assert False\n"
        "@pytest.mark.parametrize('kernel', ['new'])\n"
        "def test_builds(kernel): assert False\n")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-rs", "-p", "testbed.plugin"], cwd=tmp_path, text=True,
        env={**os.environ, "PYTHONPATH": str(TOP / "scripts"), "KDAPL_CACHE": f"{tmp_path}/cache",
             "KDAPL_MIRROR": f"file:{tmp_path}/nothing"}, capture_output=True)
    assert done.returncode == 0 and "could not be fetched" in done.stdout
    assert done.stdout.splitlines()[-1] == "0 passed, 0 failed, 3 skipped"


def test_only_the_leaks_of_requests_that_iw_cm_dropped_are_excused(tmp_path):
    def report(*frames):
        return "".join(["unreferenced object 0x1 (size 8):\n", *(f"    {f}\n" for f in frames)])

    def sift(*reports):
        (tmp_path / "leaks").write_text("".join(reports))
        return subprocess.run(["busybox", "sh", TOP / "scripts/testbed/inside",
                               f"sift_leaks {tmp_path}/leaks"], capture_output=True, text=True)

    data = report("cm_event_handler+0x1/0x2 [iw_cm]", "siw_cm_work_handler+0x1/0x2 [siw]")
    request, listener, connect = (report("siw_cep_alloc+0x1/0x2 [siw]", f"{caller}+0x1/0x2 [siw]")
                                  for caller in ("siw_cm_work_handler", "siw_create_listen",
                                                 "siw_connect"))
    ours = report("siw_alloc_mr+0x1/0x2 [siw]", "0xffffffffa0242ee4")
    done = sift(data, ours, listener, request, connect)
    assert done.stdout == ours + connect
    assert "leaked 2 objects" in done.stderr
    assert sift(listener).stdout == listener
