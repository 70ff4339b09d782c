# SPDX-License-Identifier: GPL-2.0-only
"""The build as a user runs it: clean on both kernels, and clear when it refuses."""

import re
import shutil

import pytest
from testbed import TOP, kernel_dir
from trees import MODULES, files, kdir, make, repository, run


@pytest.fixture
def tree(tmp_path):
    return repository(tmp_path / "kdapl")


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["6.12", "6.1"])
def test_make_prints_no_warning_and_clean_undoes_it(tree, kernel):
    before = files(tree)
    assert not re.findall(r".*\bwarning\b.*", make(tree, kdir(kernel)).stdout, re.I)
    assert set(MODULES) < {file.stem for file in tree.glob("**/*.ko")}
    assert (tree / "kdapltest/cli/kdapltest").exists()
    assert run("git", "-C", tree, "status", "--porcelain").stdout == ""
    # Packages and test trees are made from this list.
    assert sorted(run("bash", "-c", '. "$0/scripts/lib.sh"; project_files', tree).stdout.split()) \
        == sorted(run("git", "-C", tree, "ls-files").stdout.split())
    make(tree, "clean")
    assert files(tree) == before


# On make's command line, these stand for what another kernel's files would say.
@pytest.mark.parametrize("setting, sentence", [
    ("PATCHLEVEL=6", "kDAPL supports Linux 6.1 and 6.12, and this is 6.6."),
    ("CONFIG_INET=", "needs a kernel built with CONFIG_INET,"),
    ("CONFIG_INFINIBAND=", "needs a kernel built with CONFIG_INFINIBAND,"),
    ("CONFIG_INFINIBAND_ADDR_TRANS=", "needs a kernel built with CONFIG_INFINIBAND_ADDR_TRANS,"),
    ("KDIR=/nowhere", "There are no kernel headers in /nowhere."),
    ("OFED_DIR=/nowhere", "There is no /nowhere/include."),
])
def test_build_stops_with_a_sentence(tree, setting, sentence):
    done = make(tree, "modules", kdir("6.1"), setting, check=False)
    assert done.returncode and sentence in done.stdout
    assert not list(tree.glob("**/*.o"))


def test_help_lists_the_targets():
    targets = {line.split()[0] for line in make(TOP, "-s", "help").stdout.splitlines()}
    assert targets >= {"all", "demo", "test", "install", "install-dkms", "uninstall", "deb"}


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["6.12", "6.1"])
def test_vendor_headers_and_symbol_versions_win_over_the_kernels(tree, tmp_path, kernel):
    ofed = tmp_path / "ofed"
    shutil.copytree(next(kernel_dir(kernel).glob("usr/src/*-common/include/rdma")),
                    ofed / "include/rdma")
    with open(ofed / "include/rdma/ib_verbs.h", "a") as header:
        header.write('asm(".pushsection .rodata; .asciz \\"vendor header\\"; .popsection");\n')
    symbols = (kernel_dir(kernel) / "build/Module.symvers").read_text().splitlines(True)
    theirs = [line[10:] for line in symbols if "\tdrivers/infiniband/core/" in line]
    (ofed / "Module.symvers").write_text("".join(f"0x0fed0fed{line}" for line in theirs))

    make(tree, "modules", kdir(kernel), "DIRS=dat ib_dat_provider", f"OFED_DIR={ofed}",
         "KCFLAGS=-g0")

    module = tree / "ib_dat_provider/ib_dat_provider.ko"
    assert b"vendor header" in module.read_bytes()
    versions = dict(line.split()[::-1] for line in
                    run("modprobe", "--dump-modversions", module).stdout.splitlines())
    assert "rdma_listen" in versions and "ib_register_client" in versions
    assert ({name for name, crc in versions.items() if crc == "0x0fed0fed"}
            == versions.keys() & {line.split()[0] for line in theirs})
