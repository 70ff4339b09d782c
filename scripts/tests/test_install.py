# SPDX-License-Identifier: GPL-2.0-only
"""Each way of installing gives a stack that works, and can be undone.

The slow tests run the commands of Documentation/install.md in a clean Debian root.
"""

import fcntl
import os
import re
import shutil
from contextlib import contextmanager

import pytest
from testbed import CACHE, TOP, boot, release
from trees import (JOBS, MODULES, VERSION, files, kdir, make, manual_block, repository, run,
                   vendor_ofed)

SAMPLE = TOP / "samples/pingpong/dat_pingpong.c"
SHELL = 'sudo() { "$@"; }; apt() { apt-get -y "$@"; }\n'


def check_stack(guest, sample, enter=""):
    """Load the installed stack, and move data with kdapltest and with the sample."""
    guest.run(f"{enter} modprobe -a ib_dat_provider kdapltest dat_rpc")
    versions = guest.run(f"cd /sys/module; cat {'/version '.join(MODULES)}/version").stdout
    assert versions.split() == [VERSION] * len(MODULES)
    assert VERSION in guest.run(f"{enter} kdapltest --version").stdout.split()

    server = guest.start(f"{enter} kdapltest -T S")
    server.wait_for("Service Point Ready")
    client = guest.run(f"{enter} kdapltest -T T -s $ADDR -i 10 -V client SR 4096 server SR 4096")
    assert "Validation       : passed" in client.stdout
    server.stop()

    guest.run(f"insmod {sample} ia=$IA rounds=7 && rmmod dat_pingpong")
    assert "client on rxe0a: 7 round trips" in guest.log()


@pytest.fixture
def clone(tmp_path):
    """Always at one path, where ccache knows the objects from the last run."""
    folder = CACHE / "clone"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "clone.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(folder, ignore_errors=True)
        run("git", "clone", repository(tmp_path / "origin").as_uri(), folder)
        yield folder
        shutil.rmtree(folder, ignore_errors=True)


def test_staged_install_is_complete_works_and_is_undone(clone, tmp_path):
    stage, tree = tmp_path / "a stage", f"lib/modules/{release('6.12')}"
    where = [f"DESTDIR={stage}", "PREFIX=/usr"]
    make(clone, "install", kdir("6.12"), *where, "KCFLAGS=-g0", DEBIAN_KERNEL_USE_CCACHE="1",
         CCACHE_DIR=str(CACHE / "ccache"),
         CCACHE_DEPEND="1", CCACHE_SLOPPINESS="include_file_mtime,include_file_ctime")
    shutil.rmtree(clone)
    stage = stage.rename(tmp_path / "stage")
    assert files(stage) == sorted([
        *(f"{tree}/updates/kdapl/{name}.ko" for name in MODULES),
        f"{tree}/kdapl/Module.symvers", f"{tree}/kdapl/include",
        *(f"usr/include/kdapl/dat/{file.name}" for file in TOP.glob("include/dat/*.h")),
        "usr/bin/kdapltest", "usr/share/man/man8/kdapltest.8",
        "usr/share/bash-completion/completions/kdapltest"])

    consumer = tmp_path / "consumer"
    consumer.mkdir()
    shutil.copy(SAMPLE, consumer)
    (consumer / "Makefile").write_text(manual_block("file: Makefile"))
    make(consumer, kdir("6.12"), f"KBUILD_EXTRA_SYMBOLS={stage}/{tree}/kdapl/Module.symvers",
         f"KCFLAGS=-I{stage}{os.readlink(stage / tree / 'kdapl/include')}")
    with boot("6.12", root=stage, load=False) as guest:
        check_stack(guest, consumer / "dat_pingpong.ko")

    (stage / "usr/bin/other").touch()
    make(TOP, "uninstall", f"DESTDIR={stage}", "PREFIX=/usr")
    assert files(stage) == ["usr/bin/other"]
    assert not list(stage.glob("**/kdapl"))


@pytest.mark.parametrize("words, sentence", [
    (["install-headers", "PREFIX=relative"], "PREFIX must be an absolute path"),
    (["install-everything"], "there is no part named everything"),
    (["install-modules", "KDIR=/nowhere"], "there are no kernel headers in /nowhere"),
], ids=["prefix", "part", "kernel"])
def test_install_refuses_before_it_writes(tmp_path, words, sentence):
    done = make(TOP, *words, f"DESTDIR={tmp_path}", check=False)
    assert done.returncode and sentence in done.stdout
    assert not list(tmp_path.iterdir())


class Root:
    """A clean Debian root, with /work for what its user makes."""

    # What apt and DKMS keep for themselves, and what scripts/package/root does.
    NOT_OURS = ("work", ".kernels", "var/log/", "var/cache/", "var/lib/apt/", "var/lib/dpkg/",
                "var/lib/dkms/mok.")

    def __init__(self, path):
        self.path = path
        run(TOP / "scripts/package/root", "new", path, KDAPL_CACHE=str(CACHE))
        (path / "work").mkdir()
        self.before = self.contents()

    def contents(self):
        names = run("find", self.path, "-printf", "%P\n").stdout.splitlines()
        return {name for name in names if not name.startswith(self.NOT_OURS)}

    def add_kernel(self, kernel):
        """Add a kernel's headers, and call DKMS as their package does."""
        before = self.contents()
        run(TOP / "scripts/package/root", "kernel", self.path, kernel, KDAPL_CACHE=str(CACHE))
        self.before |= self.contents() - before
        self.run(f"/etc/kernel/header_postinst.d/dkms {release(kernel)}")

    def run(self, script, kernel=None, check=True):
        setting = f"export KDIR=/lib/modules/{release(kernel)}/build\n" if kernel else ""
        return run(TOP / "scripts/package/root", "run", self.path, "bash", "-ec",
                   f"{SHELL}{setting}cd /work\n{script}", check=check)

    def follow(self, label, kernel=None, folder="."):
        return self.run(f"cd {folder}; export MAKEFLAGS={JOBS}\n{manual_block(f'run: {label}')}",
                        kernel)

    def clone(self):
        repository(self.path / "work/origin")
        self.run("git clone file:///work/origin kdapl")

    def build_consumer(self, kernel):
        folder = self.path / "work" / kernel
        folder.mkdir()
        shutil.copy(SAMPLE, folder)
        makefile = manual_block("file: Makefile")
        assert len(makefile.splitlines()) == 5
        (folder / "Makefile").write_text(makefile)
        assert "warning" not in self.run(f"make -C {kernel}", kernel).stdout.lower()
        return folder / "dat_pingpong.ko"

    @contextmanager
    def boot(self, kernel, transports):
        """A guest, and the words that run a command of this root in it."""
        with boot(kernel, transports, root=self.path, load=False) as guest:
            guest.run("for d in dev proc sys; do"
                      f" /bed/busybox mount --bind /$d {self.path}/$d; done")
            yield guest, f"PATH=/usr/local/bin:/usr/sbin:/usr/bin chroot {self.path}"

    def check_nothing_is_left(self):
        assert self.contents() ^ self.before == set()
        for index in self.path.glob("lib/modules/*/modules.dep"):
            assert "updates/" not in index.read_text()


@pytest.fixture
def root(tmp_path):
    if os.geteuid():
        pytest.skip("only root can make and enter a clean Debian root")
    yield Root(tmp_path / "root")
    shutil.rmtree(tmp_path / "root")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    tree = repository(tmp_path_factory.mktemp("deb"))
    make(tree, "deb")
    assert run("git", "-C", tree, "status", "--porcelain").stdout == ""
    return tree / "packages"


@pytest.mark.slow
def test_packages_are_clean_under_lintian(packages):
    assert sorted(file.name.split("_")[:2] for file in packages.glob("*.deb")) == [
        [name, VERSION] for name in ("kdapl-dev", "kdapl-dkms", "kdapltest")]
    run("lintian", "--allow-root", "--fail-on", "error,warning", *packages.glob("*.changes"))


@pytest.mark.slow
def test_packages_install_follow_a_kernel_upgrade_and_leave_nothing(root, packages):
    shutil.copytree(packages, root.path / "work/packages")
    root.add_kernel("6.1")
    root.follow("install packages")
    root.add_kernel("6.12")
    samples = {kernel: root.build_consumer(kernel) for kernel in ("6.1", "6.12")}
    for kernel, sample in samples.items():
        assert root.run(f"modinfo -k {release(kernel)} -F signer dat").stdout.startswith("DKMS")
        with root.boot(kernel, "rxe") as (guest, enter):
            check_stack(guest, sample, enter)

    root.clone()
    assert "Remove them with apt" in root.run("make -C kdapl uninstall", check=False).stdout
    root.follow("remove packages")
    root.check_nothing_is_left()


@pytest.mark.slow
def test_clone_installs_is_signed_runs_on_ethernet_and_leaves_nothing(root):
    root.add_kernel("6.12")
    root.clone()
    root.follow("install", "6.12", "kdapl")
    assert "'make uninstall' first" in root.run("make -C kdapl install-dkms", "6.12", False).stdout
    root.run("mv kdapl hidden")
    root.run(f"uname() {{ echo {release('6.12')}; }}\n{manual_block('run: sign')}")
    for name in MODULES:
        assert root.run(f"modinfo -k {release('6.12')} -F signer {name}").stdout == "kDAPL\n"

    sample = root.build_consumer("6.12")
    with root.boot("6.12", "none") as (guest, enter):
        # The root has no iproute2, and of the kernel's modules only the RDMA core.
        (guest.share / "try").write_text(
            f'{SHELL}kdapltest() {{ {enter} kdapltest "$@"; }}\n{manual_block("run: rxe")}')
        guest.run("modprobe -a dummy crc32_generic; ip link add eth0 up type dummy;"
                  " ip address add $ADDR/24 dev eth0")
        assert "Validation       : passed" in guest.run("bash -e /share/try").stdout
        guest.run("rdma link add rxe0 type rxe netdev eth0; rmmod kdapltest ib_dat_provider dat")
        check_stack(guest, sample, enter)

    root.follow("uninstall", folder="hidden")
    root.check_nothing_is_left()


def add_vendor_ofed(root):
    """A package that comes after ours in DKMS's own order, and that installs its files."""
    source = root.path / "usr/src/vendor-ofed-1"
    vendor_ofed("6.12", source)
    (source / "Module.symvers").rename(source / "symbols")
    (source / "Kbuild").write_text("obj-m := vendor.o\n")
    (source / "vendor.c").write_text('#include <linux/module.h>\nMODULE_LICENSE("GPL");\n')
    (source / "publish").write_text(
        "#!/bin/sh\nmkdir -p $1; cd /usr/src/vendor-ofed-1\n"
        "cp -r include $1; cp symbols $1/Module.symvers\n")
    (source / "publish").chmod(0o755)
    (source / "dkms.conf").write_text(
        "PACKAGE_NAME=vendor-ofed\nPACKAGE_VERSION=1\nAUTOINSTALL=yes\n"
        "BUILT_MODULE_NAME[0]=vendor\nDEST_MODULE_LOCATION[0]=/updates/dkms\n"
        'POST_INSTALL="publish /usr/src/ofa_kernel/$arch/$kernelver"\n')
    root.run("dkms add vendor-ofed/1")


@pytest.mark.slow
def test_clone_installs_through_dkms_and_leaves_nothing(root):
    root.add_kernel("6.1")
    root.clone()
    root.follow("install dkms", "6.1", "kdapl")
    assert root.run("dkms status").stdout == (
        f"kdapl/{VERSION}, {release('6.1')}, x86_64: installed\n")
    assert "DKMS has installed" in root.run("make -C kdapl install-modules", "6.1", False).stdout
    assert run("modinfo", "-F", "depends", root.build_consumer("6.1")).stdout == "dat\n"

    # A new kernel arrives, and one run of DKMS must build a vendor's OFED first.
    add_vendor_ofed(root)
    (root.path / "etc/dkms/kdapl.conf").write_text(manual_block("file: /etc/dkms/kdapl.conf"))
    root.add_kernel("6.12")
    assert root.run(f"dkms status -k {release('6.12')}").stdout.count(": installed") == 2
    assert "0x0fed0fed\trdma_listen" in root.run(
        f"modprobe --dump-modversions $(modinfo -k {release('6.12')} -n ib_dat_provider)").stdout
    root.run("dkms remove vendor-ofed/1 --all\n"
             "rm -r /etc/dkms/kdapl.conf /usr/src/vendor-ofed-1 /usr/src/ofa_kernel")

    root.follow("uninstall", folder="kdapl")
    root.check_nothing_is_left()


@pytest.mark.slow
@pytest.mark.on("6.12/rxe", load=False)
def test_the_manuals_commands_run_the_conformance_suite_without_kunit(guest):
    (guest.share / "check").write_text(SHELL + manual_block("run: conformance"))
    output = guest.run("dmesg --clear; cd $BUILD; bash -e /share/check").stdout
    assert re.fullmatch(r".*# 3\d\d passed, 0 failed, \d skipped\n", output)
