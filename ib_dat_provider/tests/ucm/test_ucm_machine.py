# SPDX-License-Identifier: GPL-2.0-only
"""The UD manager's pure parts, in user space. $KDAPL_FUZZ_RUNS and $KDAPL_FUZZ_SEED go further."""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PROVIDER = HERE.parents[1]
RUNS = os.environ.get("KDAPL_FUZZ_RUNS", "100000")
SEED = os.environ.get("KDAPL_FUZZ_SEED", "1")


def build(name, folder, sanitizers):
    subprocess.run(["clang", "-g", "-O1", "-Wall", "-Werror", f"-I{PROVIDER}",
                    f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-o", folder / name,
                    HERE / f"programs/{name}.c", "machine.c", "wire.c"],
                   cwd=PROVIDER / "cm/ud", check=True)
    return folder / name


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return build("model", tmp_path_factory.mktemp("model"), "address,undefined")


@pytest.mark.parametrize("loss", [0, 20])
def test_each_end_has_one_outcome_whatever_the_channel_does(model, loss):
    done = subprocess.run([model, SEED, RUNS, str(loss)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = re.findall(r"=(\d+)", done.stdout)
    assert len(counts) == 4 and min(map(int, counts)) > int(RUNS) / 50, done.stdout


def test_no_input_breaks(tmp_path):
    fuzzer = build("fuzz", tmp_path, "fuzzer,address,undefined")
    (tmp_path / "corpus").mkdir()
    for op in range(1, 9):
        (tmp_path / f"corpus/{op}").write_bytes(struct.pack(
            ">4H2IH2x2I8x4xI19xB28xI52x", 9, op, 1, 7, 20, 21, 2, 5, 0, 30, 2, 0x6b444100 + op)
            + b"hi")
    done = subprocess.run([fuzzer, f"-seed={SEED}", f"-runs={RUNS}", "-max_len=300", "corpus"],
                          cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-5000:]
    assert int(re.search(rf"#{RUNS}\s+DONE +cov: (\d+)", done.stderr)[1]) > 100
