# SPDX-License-Identifier: GPL-2.0-only
"""The build as a user runs it: clean on old and new kernels, and clear when it refuses."""

import re

import pytest
from testbed import TOP
from trees import MODULES, files, kdir, make, repository, run, vendor_ofed


@pytest.fixture
def tree(tmp_path):
    return repository(tmp_path / "kdapl")


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["5.10", "new"])
def test_make_prints_no_warning_and_clean_undoes_it(tree, kernel):
    before = files(tree)
    output = make(tree, kdir(kernel), "KCFLAGS=-g0").stdout
    assert not re.findall(r".*\bwarning\b.*", output, re.I)
    # It builds what a user needs, and says which sample it leaves out.
    old = kernel == "5.10"
    assert {file.stem for file in tree.glob("**/*.ko")} == {
        *MODULES, "dat_pingpong", "kv", "kv_server",
        *([] if old else ["datblk", "datblk_server"])}
    assert output.count("Leaving out the datblk sample, which needs a newer kernel") == old
    assert (tree / "kdapltest/cli/kdapltest").exists()
    assert run("git", "-C", tree, "status", "--porcelain").stdout == ""
    # Packages and test trees are made from this list.
    assert sorted(run("bash", "-c", '. "$0/scripts/lib.sh"; project_files', tree).stdout.split()) \
        == sorted(run("git", "-C", tree, "ls-files").stdout.split())
    make(tree, "clean")
    assert files(tree) == before


# On make's command line, these stand for what another kernel's files would say.
@pytest.mark.parametrize("setting, sentence", [
    ("VERSION=5", "kDAPL needs Linux 5.10 or later, and this is 5.1."),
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


def keep_one_probe(tree):
    for probe in (tree / "scripts/probes").glob("*.c"):
        if probe.stem != "wq_hog_detection":
            probe.unlink()
    return tree / "scripts/probes/wq_hog_detection.c"


def test_no_kernel_is_refused_for_being_new(tree):
    keep_one_probe(tree)
    make(tree, "modules", kdir("6.12"), "VERSION=12", "ANY_KERNEL=1", "DIRS=dat/tests/spec",
         "KBUILD_MODPOST_WARN=1")
    assert (tree / "dat/tests/spec/dat_spec_consumer.ko").exists()
    assert (tree / "include/dat_probes.h").read_text() == "#define HAVE_WQ_HOG_DETECTION 1\n"


@pytest.mark.parametrize("right, wrong", [("workqueue.h", "renamed.h"), ("= WQ_BH", "= WQ_TYPO")],
                         ids=["header", "other-name"])
def test_a_probe_that_fails_for_another_reason_stops_the_build(tree, right, wrong):
    probe = keep_one_probe(tree)
    probe.write_text(probe.read_text().replace(right, wrong))
    done = make(tree, "modules", kdir("6.12"), "DIRS=dat", check=False)
    assert done.returncode and wrong.strip("= ") in done.stdout
    assert "Neither form of scripts/probes/wq_hog_detection.c compiles" in done.stdout
    assert not list(tree.glob("**/*.o"))


def test_only_the_compat_header_knows_a_difference_between_kernels():
    sources = [file for file in TOP.glob("**/*.[ch]") if file.name != "dat_probes.h"]
    assert [file.name for file in sources
            if re.search(r"\bHAVE_[A-Z]|LINUX_VERSION_CODE", file.read_text())] == ["dat_compat.h"]


def test_dkms_skips_only_kernels_that_are_too_old():
    settings = (TOP / "scripts/package/dkms.conf.in").read_text()
    pattern = re.search('BUILD_EXCLUSIVE_KERNEL="(.*)"', settings)
    names = ["4.19.0", "5.4.0-9", "5.9.1", "5.10.0-32", "5.14.0-70.el9", "6.8.0", "7.3.8", "10.0"]
    assert [name for name in names if re.search(pattern[1], name)] == names[3:]


def test_help_lists_the_targets():
    targets = {line.split()[0] for line in make(TOP, "-s", "help").stdout.splitlines()}
    assert targets >= {"all", "demo", "test", "install", "install-dkms", "uninstall", "deb"}


@pytest.mark.slow
def test_vendor_headers_and_symbol_versions_win_over_the_kernels(tree, tmp_path):
    theirs = vendor_ofed("6.1", tmp_path / "ofed")
    make(tree, "modules", kdir("6.1"), "DIRS=dat ib_dat_provider", f"OFED_DIR={tmp_path}/ofed",
         "KCFLAGS=-g0")

    module = tree / "ib_dat_provider/ib_dat_provider.ko"
    assert b"vendor header" in module.read_bytes()
    versions = dict(line.split()[::-1] for line in
                    run("modprobe", "--dump-modversions", module).stdout.splitlines())
    assert "rdma_listen" in versions and "ib_register_client" in versions
    assert {name for name, crc in versions.items() if crc == "0x0fed0fed"} == {*versions} & theirs
