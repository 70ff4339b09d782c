# SPDX-License-Identifier: GPL-2.0-only
"""The tree passes each linter, and builds without a warning."""

import re
import subprocess

import pytest
from testbed import TOP, build

LINTERS = ["spdx", "checkpatch", "kernel-doc", "sparse", "shellcheck", "flake8", "mypy"]


@pytest.mark.parametrize("linter", LINTERS)
def test_tree_passes(linter):
    assert subprocess.run([TOP / "scripts/lint", "--only", linter]).returncode == 0


@pytest.mark.parametrize("kernel", [
    "6.12", "6.1", "5.10", "new", "debug",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("i386", "arm64"))])
def test_modules_build_without_a_warning(kernel):
    assert list(build(kernel).glob("**/*.ko"))


@pytest.mark.slow
def test_i386_modules_need_no_64_bit_division():
    """The kernel lacks these helpers, and a cross tree has no symbols to show it."""
    modules = list(build("i386").glob("**/*.ko"))
    wanted = subprocess.check_output(["nm", "--undefined-only", "-A", *modules], text=True)
    assert " U dat_" in wanted
    assert not re.findall(r".* U __u?(?:div|mod|divmod)di\d", wanted)
