# SPDX-License-Identifier: GPL-2.0-only
"""The first command that a newcomer runs, on the hosts that newcomers have."""

import os
import re
import shutil
import subprocess

import pytest
from testbed import CACHE, TOP, kernel_dir, release
from testbed.image import MODULES, _load_order
from trees import repository, run


def assert_it_passed(output):
    assert re.search(r"^Validation +: passed$", output, re.M)
    assert float(re.search(r"Bandwidth +: ([\d.]+) MB/sec", output)[1]) > 0
    assert "Both tests passed" in output


def test_demo_shows_a_validated_test_and_a_performance_test():
    assert_it_passed(subprocess.check_output(["make", "-C", TOP, "demo"], text=True))


@pytest.mark.slow
def test_demo_passes_in_a_debian_13_that_has_only_make_and_git(tmp_path):
    if os.geteuid():
        pytest.skip("only root can make and enter a clean Debian root")
    root = tmp_path / "root"
    try:
        run(TOP / "scripts/package/root", "bare", root, KDAPL_CACHE=str(CACHE))
        assert (root / "etc/debian_version").read_text().startswith("13")
        assert not (root / "usr/bin/gcc").exists() and not (root / "usr/bin/python3").exists()
        repository(root / "origin")
        assert_it_passed(run(TOP / "scripts/package/root", "online", root, "sh", "-c",
                             "git clone -q /origin kdapl && make -C kdapl demo").stdout)
    finally:
        shutil.rmtree(root, ignore_errors=True)


def setup_with(tmp_path, *fakes):
    """Run the set-up on a machine that has next to nothing, and these programs."""
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
    for name in fakes:
        (tmp_path / name).write_text('#!/bin/sh\necho "ran $*"; exit 1\n')
        (tmp_path / name).chmod(0o755)
    done = run(TOP / "scripts/setup", "demo", "host", check=False, PATH=str(tmp_path))
    assert done.returncode == 1
    return done.stdout


def test_a_system_without_apt_or_dnf_is_told_what_to_install(tmp_path):
    assert re.search("neither apt nor dnf.* qemu-system-x86$", setup_with(tmp_path))


def test_a_system_with_dnf_gets_its_own_package_names(tmp_path):
    assert re.search("^ran .*install gcc make .*glibc-static .*qemu-system-x86-core$",
                     setup_with(tmp_path, "dnf", "sudo"), re.M)


class Host:
    """A machine whose own kernel is 6.12, with its modules compressed as Ubuntu's are."""

    def __init__(self, folder):
        kernel, name = kernel_dir("6.12"), release("6.12")
        self.tree = folder / "lib/modules" / name
        self.image = folder / f"boot/vmlinuz-{name}"
        self.settings = {"KDAPL_HOST_ROOT": str(folder), "KDAPL_HOST_RELEASE": name,
                         "KDAPL_CACHE": str(folder / "cache")}
        self.image.parent.mkdir()
        self.tree.mkdir(parents=True)
        shutil.copy(kernel / "vmlinuz", self.image)
        (self.tree / "build").symlink_to(kernel / "build")
        self.stock = kernel / "lib/modules" / name
        for file in self.stock.glob("modules.*"):
            shutil.copy(file, self.tree)

    def compress_modules(self):
        for file in _load_order(self.stock, MODULES):
            if file.endswith(".xz"):
                run("sh", "-c", 'mkdir -p "${1%/*}"; xz -dc "$0" | zstd -q -o "${1%.xz}.zst"',
                    self.stock / file, self.tree / file)
        lines = (self.stock / "modules.dep").read_text().splitlines(True)
        (self.tree / "modules.dep").write_text(
            "".join(line.replace(".xz", ".zst") for line in lines if not line.startswith("extra")))

    def lose(self, module):
        index = self.tree / "modules.dep"
        index.write_text(index.read_text().replace(f"/{module}.ko", "/other.ko"))

    def complaint(self, *prefix):
        done = run(*prefix, "make", "-C", TOP, "demo", "KERNEL=host", check=False, **self.settings)
        assert done.returncode
        return done.stdout


@pytest.mark.slow
def test_demo_boots_the_hosts_own_kernel_with_zstd_modules(tmp_path):
    host = Host(tmp_path)
    host.compress_modules()
    assert_it_passed(run("make", "-C", TOP, "demo", "KERNEL=host", **host.settings).stdout)


@pytest.mark.parametrize("module", ["rdma_rxe", "9p"])
def test_a_host_kernel_that_lacks_a_module_is_named_with_it(tmp_path, module):
    host = Host(tmp_path)
    host.lose(module)
    assert f"Linux {release('6.12')} has no {module} module" in host.complaint()


def test_a_host_kernel_that_cannot_be_read_or_built_for_says_what_to_do(tmp_path):
    host = Host(tmp_path)
    host.image.chmod(0)
    # Root reads any file unless it gives that up.
    plain = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    assert f"sudo chmod +r {host.image}" in host.complaint(*plain)
    (host.tree / "build").unlink()
    assert "Install linux-headers-" in host.complaint()
