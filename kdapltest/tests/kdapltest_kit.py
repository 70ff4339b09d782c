# SPDX-License-Identifier: GPL-2.0-only
"""What kdapltest's tests share."""

import functools
import json
import re
import struct
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[1]
CLI = TOP / "kdapltest/cli/kdapltest"
CASES = [line for line in (HERE / "cases.txt").read_text().splitlines() if line[0] != "#"]
READY = "Dapltest: Service Point Ready"
PING_PONG = "client SR 64 server SR 64"
ENDLESS = f"-T T -i 4000000000 {PING_PONG}"
EVERY_OPERATION = ("client SR 1000 3 server SR 5000 client RW 4097 2 server RW 100 4 "
                   "client RR 3000 3 server RR 70000")
PARAMETERS = "/sys/module/kdapltest/parameters"
RR, RW, SR = range(3)


def serve(guest, options="", program="kdapltest"):
    """Start a server, and wait until it listens."""
    ia = "cma0" if program == "dapltest" else guest.ia
    server = guest.start(f"exec {program} -T S -D {ia} {options}")
    server.wait_for(f'{READY}|"listening"', 60)
    return server


def aimed(command, server="$ADDR", options=""):
    """The command, which starts with -T and a letter, with a server and more options."""
    return f"{command[:4]} -s {server} {options}{command[4:]}"


def client(guest, command, options="", server="$ADDR", check=True, program="kdapltest"):
    return guest.run(f"{program} {aimed(command, server, options)}", 120, check)


def stop(guest, server):
    """Send -T Q, and demand that the server served every client well."""
    client(guest, "-T Q")
    assert "Exiting." in server.wait(30).stdout
    assert not server.stderr


def objects(job):
    return [json.loads(line) for line in job.stdout.splitlines()]


def results(job, kind):
    return [found for found in objects(job) if found["type"] == kind]


def assert_fails(job, pattern, status=1):
    """It failed, and said why in one line."""
    assert job.status == status, job
    assert re.fullmatch(f"kdapltest: .*{pattern}.*\n", job.stderr), job


def assert_idle(guest):
    """Nothing of kdapltest's is left. Adapters free some things a moment later."""
    probe = ("cat /sys/module/kdapltest/refcnt; grep -h ^kdapltest/ /proc/[0-9]*/comm;"
             "rdma resource show cm_id; rdma resource show qp | grep -v GSI")
    deadline = time.monotonic() + 20
    while (left := guest.run(probe, check=False).stdout) != "0\n":
        assert time.monotonic() < deadline, left


def compile_into(guest, name, compiler, *arguments):
    """Build a program where the guest can run it, and return its path there."""
    if not (guest.share / name).exists():
        subprocess.run([compiler, "-Wall", "-Werror", f"-I{TOP}/include", "-o", guest.share / name,
                        *arguments], check=True)
    return f"/share/{name}"


@functools.cache
def build_cli():
    subprocess.run(["env", "-u", "MAKEFLAGS", "make", "-s", "-C", CLI.parent], check=True)


def hello(test=1, version=6):
    return struct.pack("<4I", version, 1, test, 1)


def transaction(ops=((0, SR, 1, 64), (1, SR, 1, 64)), iterations=1, threads=1, endpoints=1,
                count=None):
    """dapltest's command. An operation is (by the server, type, segments, size)."""
    head = struct.pack("<264x3I288xI", iterations, threads, endpoints,
                       len(ops) if count is None else count)
    return head + b"".join(struct.pack("<4I4x", *op) for op in ops)


def performance(operation=RR, size=4096, iterations=1):
    return struct.pack("<532x5I", iterations, 1, operation, size, 1)
