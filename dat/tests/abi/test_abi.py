# SPDX-License-Identifier: GPL-2.0-only
"""The interface of dat.ko is the one in abi.txt. abi.py says how to accept a change."""

import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def built():
    return subprocess.check_output([sys.executable, HERE / "abi.py"], text=True).splitlines()


@pytest.mark.parametrize("kind", ["export", "parameter", "declare", "macro", "constant", "size",
                                  "field"])
def test_the_interface_is_as_pinned(built, kind):
    pinned = (HERE / "abi.txt").read_text().splitlines()
    now, then = ({line for line in lines if line.startswith(kind)} for lines in (built, pinned))
    assert then, "abi.txt pins nothing of this kind"
    assert {"gone": sorted(then - now), "new": sorted(now - then)} == {"gone": [], "new": []}
