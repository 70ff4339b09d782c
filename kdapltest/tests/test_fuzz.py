# SPDX-License-Identifier: GPL-2.0-only
"""libFuzzer on all that reads outside input. $KDAPL_FUZZ_RUNS and $KDAPL_FUZZ_SEED go further."""

import os
import re
import struct
import subprocess

import pytest
from kdapltest_kit import CASES, HERE, TOP, aimed, hello, performance, transaction


def config(test, *ops):
    head = struct.pack("<7I76xI276x", 1, 0, 62000, 0, 0, 30, 10, 4)
    return head + struct.pack(f"<8I{len(ops)}I", test, 0, 1, 1, 1, 0, len(ops) // 4, 0, *ops)


COMMANDS = [*(aimed(case, "host") for case in CASES), "-T L -m 5 limit_ia", "-f file",
            "-T F -f pz case1 # why\r\n", "-T P -s h --sweep 1:9 --json --rmr --srq -M ia RW",
            "-T T -s h -V --corrupt 1:2 --timeout 3 -D a -n 5 client RW",
            "send_bw -a -b -q 2 -c UD -D 4 --expect 1Gb/s --validate h", "check h --cm ud"]
# The sources beside the fuzzer's own, and the inputs to start from.
FUZZERS = {
    "wire": ([], [hello(), transaction(), performance(), bytes(16) + b"refused"]),
    "ioctl": ([], [config(1, 2, 0, 8, 1, 2, 1, 8, 1), config(2, 0, 0, 8, 1), config(3)]),
    "command": (["names.c", "operands.c", "options.c", "perftest_options.c", "script.c"],
                [command.encode() for command in COMMANDS]),
}


@pytest.mark.parametrize("name", FUZZERS)
def test_no_input_breaks(name, tmp_path):
    sources, seeds = FUZZERS[name]
    runs = os.environ.get("KDAPL_FUZZ_RUNS", "100000")
    subprocess.run(["clang", "-g", "-O1", "-D_GNU_SOURCE", f"-I{TOP}/include",
                    "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all",
                    "-o", tmp_path / name, HERE / f"fuzz/{name}.c", "../common/check.c",
                    "../common/wire.c", *sources], cwd=TOP / "kdapltest/cli", check=True)
    (tmp_path / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (tmp_path / f"corpus/{number}").write_bytes(seed)

    done = subprocess.run([f"./{name}", f"-seed={os.environ.get('KDAPL_FUZZ_SEED', 1)}",
                           f"-runs={runs}", "-use_value_profile=1", "corpus"],
                          cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-5000:]
    # A fuzzer that is turned away at the first check covers far less.
    assert int(re.search(rf"#{runs}\s+DONE +cov: (\d+)", done.stderr)[1]) > 70
