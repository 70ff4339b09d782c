# SPDX-License-Identifier: GPL-2.0-only
"""A mistaken peer gets a clear line, and harms no other client."""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest
from scripted_peer import (FENCE, INVALIDATE, RDMA, SENDS, call, converse, hello, reply, start_peer,
                           welcome)

PORT = 10900
HELLO = hello(7, 3)
HOLD = struct.pack("<4I", 0, 0, 0, 1)
PLAIN = bytes(16)

CLIENTS = {
    "a call that is too short": [b"short"],
    "a call of an unknown kind": [call(kind=3)],
    "a call with a bad tag": [call(tag=4)],
    "a call with too long a message": [call(room=257)],
    "a call of the wrong length": [call(PLAIN, length=24)],
    "a call with a bad bulk length": [call(flags=RDMA, bulk=128 * 1024 + 1)],
    "a call with too much inline data": [call(bulk=1025)],
    "a call with a key that it does not use": [call(flags=INVALIDATE)],
    "a malformed fence": [call(kind=FENCE, tag=1)],
    "a fence that cannot be answered": [call(kind=FENCE, serial=1)],
    "a call whose tag is in use": [*([call(HOLD, tag=tag)] for tag in range(4)), call(PLAIN)],
}
SERVERS = {
    "a reply that is too short": b"short",
    "a reply of an unknown kind": reply(zero=1),
    "a reply with a bad tag": reply(tag=4),
    "a reply to no call": reply(tag=1),
    "a reply with a bad bulk length": reply(bulk=1 << 20),
    "a reply that is longer than its call allows": reply(message=bytes(17)),
    "a reply whose bulk data has come the wrong way": reply(flags=1),
    "a malformed answer to a fence": reply(kind=FENCE),
    "an answer to no fence": reply(kind=FENCE, message=bytes(16)),
    "a call was not answered in time": None,
}


def await_line(guest, text, start):
    guest.machine.wait(lambda: text in guest.log()[start:], 60)


@pytest.mark.on("debug/rxe")
def test_a_mistaken_client_is_dropped_with_its_reason(guest):
    guest.load("dat_rpc_test", run="stay", address=guest.addr)
    for reason, messages in CLIENTS.items():
        start = len(guest.log())
        assert re.match("DISCONNECTED|BROKEN", converse(guest, PORT, HELLO, messages)[-1]), reason
        await_line(guest, f"dropped the client at {guest.addr}: {reason}", start)
    keyless = call(PLAIN, flags=SENDS | RDMA, bulk=8192, key=1)
    assert re.match("DISCONNECTED|BROKEN",
                    converse(guest, PORT, HELLO.replace(b"\x63", b"\x64"), [keyless])[-1])
    assert "connection lost" not in guest.log()
    assert "losses 0" in guest.run("cat /sys/kernel/debug/dat_rpc/sessions").stdout


@pytest.mark.on("6.12/rxe+strict")
def test_a_client_that_stalls_in_its_bulk_data_is_dropped_while_another_goes_on(guest):
    stalled = guest.ports["strict"].addr
    job = guest.start(f"modprobe dat_rpc_test run=stall address=$ADDR second={stalled}"
                      " keepalive_ms=2000")
    await_line(guest, "the call has arrived", 0)
    hold = "/sys/kernel/debug/strict_rdma/hold"
    guest.run(f"echo 1 >{hold}; echo 1 >/sys/module/dat_rpc_test/parameters/silenced")
    job.wait(check=False)
    guest.run(f"echo 0 >{hold}")
    assert not job.status
    assert re.search(f"dropped the client at {stalled}: .*keepalive", guest.log())


@pytest.mark.on("6.12/rxe", slow=["debug/rxe"])
def test_a_mistaken_server_is_left_with_its_reason(guest):
    scripts = [(f"connection lost to {guest.addr}: {reason}", welcome(), [message] * bool(message))
               for reason, message in SERVERS.items()]
    scripts += [("the server speaks another protocol", b"DBK1", []),
                ("the server grants more than was asked", welcome(credits=17), [])]
    for line, greeting, messages in scripts:
        start = len(guest.log())
        peer = start_peer(guest, PORT, greeting, messages, serving=True)
        await_line(guest, "dat_rpc_peer: listening", start)
        guest.run("modprobe dat_rpc_test run=call_in_vain address=$ADDR && rmmod dat_rpc_test")
        peer.wait()
        assert line in guest.log()[start:]


def test_no_input_breaks_the_checks(tmp_path):
    here = Path(__file__).parent
    runs = os.environ.get("KDAPL_FUZZ_RUNS", "300000")
    subprocess.run(["clang", "-g", "-O1", "-fsanitize=fuzzer,address,undefined",
                    "-fno-sanitize-recover=all", "-o", tmp_path / "wire", "fuzz/wire.c",
                    "../wire.c"], cwd=here, check=True)
    (tmp_path / "corpus").mkdir()
    seeds = [HELLO, welcome(message=100, inline=200, bulk_kib=8), call(PLAIN), call(kind=FENCE),
             call(flags=SENDS, bulk=8) + bytes(8), reply(message=b"x") + reply(flags=1, bulk=8),
             reply(kind=FENCE, message=bytes(64))]
    for number, seed in enumerate(seeds):
        (tmp_path / f"corpus/{number}").write_bytes(seed)
    done = subprocess.run(["./wire", f"-seed={os.environ.get('KDAPL_FUZZ_SEED', 1)}",
                           f"-runs={runs}", "-use_value_profile=1", "corpus"],
                          cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-5000:]
    # A fuzzer that is turned away at the first check covers far less.
    assert int(re.search(rf"#{runs}\s+DONE +cov: (\d+)", done.stderr)[1]) > 70
