# SPDX-License-Identifier: GPL-2.0-only
"""The tree passes each linter, and builds without a warning."""

import re
import shutil
import subprocess

import pytest
from testbed import TOP, build

LINTERS = ["spdx", "checkpatch", "columns", "kernel-doc", "sparse", "layers", "shellcheck",
           "flake8", "mypy"]


@pytest.mark.parametrize("linter", LINTERS)
def test_tree_passes(linter):
    assert subprocess.run([TOP / "scripts/lint", "--only", linter]).returncode == 0


@pytest.mark.parametrize("file, callee, complaint", [
    ("ib_dat_provider/core/added.o", "ibd_post_recv", "added.o calls up to ibd_post_recv"),
    ("ib_dat_provider/ep/state.o", "ibd_conn_tear_down", "a circle: "),
    ("dat/names.o", "dat_log", "a circle: "),
    ("kdapltest/module/job.o", "kdt_run_server", "a circle: "),
])
def test_layers_refuse_an_upward_call(tmp_path, file, callee, complaint):
    built = shutil.copytree(build("6.12"), tmp_path / "built", symlinks=True)
    (tmp_path / "call.c").write_text(f"void {callee}(void); void added(void) {{ {callee}(); }}")
    before = [(built / file).rename(tmp_path / "before.o")] if (built / file).exists() else []
    subprocess.run(["gcc", "-r", "-o", built / file, tmp_path / "call.c", *before], check=True)
    result = subprocess.run([TOP / "scripts/layers", TOP, built], capture_output=True, text=True)
    assert result.returncode == 1 and complaint in result.stdout and callee in result.stdout


def test_layers_refuse_an_upward_include(tmp_path):
    (tmp_path / "ib_dat_provider/mem").mkdir(parents=True)
    (tmp_path / "ib_dat_provider/mem/a.c").write_text('#include "core/a.h"\n#include "ep/ep.h"\n')
    result = subprocess.run([TOP / "scripts/layers", tmp_path, build("6.12")],
                            capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stdout == "ib_dat_provider/mem/a.c includes ep/ep.h, which is above it\n"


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
