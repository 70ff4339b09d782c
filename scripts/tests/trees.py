# SPDX-License-Identifier: GPL-2.0-only
"""Copies of the sources and runs of make, for the tests of building and installing."""

import os
import re
import shutil
import subprocess

from testbed import TOP, kernel_dir
from testbed.host import output_of

MODULES = ["dat", "dat_rpc", "ib_dat_provider", "kdapltest"]
VERSION = re.match(r"kdapl \((.*?)\)", (TOP / "scripts/package/debian/changelog").read_text())[1]
JOBS = f"-j{len(os.sched_getaffinity(0))}"


def kdir(kernel):
    return f"KDIR={kernel_dir(kernel)}/build"


def run(*command, check=True, **environment):
    """Run a program as a user would, with none of the variables of "make test"."""
    environment = {"PATH": os.environ["PATH"], "HOME": os.environ.get("HOME", "/"), **environment}
    done = subprocess.run([str(word) for word in command], env=environment, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=3600)
    assert not (check and done.returncode), done.stdout[-6000:]
    return done


def make(folder, *words, **options):
    return run("make", "-C", folder, JOBS, *words, **options)


def repository(folder):
    """A git repository of the sources as they are now, committed or not."""
    for name in output_of("bash", "-c", '. "$0/scripts/lib.sh"; project_files', TOP).splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(TOP / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Test", "--no-gpg-sign"]):
        run(*git, *words, HOME=str(folder))
    return folder


def files(root):
    """Everything under root but the folders."""
    return sorted(run("find", root, "!", "-type", "d", "-printf", "%P\n").stdout.splitlines())


def vendor_ofed(kernel, folder):
    """The kernel's RDMA headers with a mark, and their symbols with another version."""
    shutil.copytree(next(kernel_dir(kernel).glob("usr/src/*-common/include/rdma")),
                    folder / "include/rdma")
    with open(folder / "include/rdma/ib_verbs.h", "a") as header:
        header.write('asm(".pushsection .rodata; .asciz \\"vendor header\\"; .popsection");\n')
    symbols = (kernel_dir(kernel) / "build/Module.symvers").read_text().splitlines(True)
    theirs = [line[10:] for line in symbols if "\tdrivers/infiniband/core/" in line]
    (folder / "Module.symvers").write_text("".join(f"0x0fed0fed{line}" for line in theirs))
    return {line.split()[0] for line in theirs}


def manual_block(label):
    """The code block of the installation page that follows <!-- label -->."""
    page = (TOP / "Documentation/install.md").read_text()
    return re.search(rf"^<!-- {label} -->\n```\w*\n(.*?)^```$", page, re.M | re.S)[1]
