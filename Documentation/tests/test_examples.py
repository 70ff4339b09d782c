# SPDX-License-Identifier: GPL-2.0-only
"""Every command and code example in the README and the guides is run or compiled."""

import os
import re
import shutil
import subprocess

import pytest
from pages import MANUAL, TOP, TUTORIALS, blocks, pages_with, script, write_files
from testbed import boot, host

# The stack is built already, and the other targets take minutes: see that they exist.
QUICK_MAKE = """
make() {
    if [ "${1:-}" = -C ]; then command make "$@"; return; fi
    for word; do
        case $word in *=* | -*) ;; *) command make help | grep "^$word " ;; esac
    done
}
"""

# A machine as the pages assume it: an Ethernet port, and nothing of ours loaded.
READER = """
sudo() { "$@"; }
trap 'rdma link delete rxe0; ip link delete eth0' EXIT
ip address del 192.0.2.1/24 dev net-rxe 2>/dev/null || true
rmmod brd 2>/dev/null || true
modprobe dummy
ip link add eth0 up type dummy
ip address add 192.0.2.1/24 dev eth0
dmesg --clear
cd /share/tree
"""


@pytest.mark.parametrize("page", TUTORIALS)
def test_every_block_says_how_it_is_tested(page):
    allowed = {("from", "c"), ("file", "c"), ("file", "make"), ("run", "sh"), ("output", "text"),
               ("", "text")}
    for block in blocks(page):
        assert (block.kind, block.language) in allowed, block.text
        assert block.kind != "run" or block.argument in ("host", "guest"), block.text
    assert 2 * len(blocks(page)) == len(re.findall("^ *```", (TOP / page).read_text(), re.M))
    assert "sudo" not in script(page, "host"), "tests must not change the build machine"


@pytest.mark.parametrize("page", pages_with("from", pages=MANUAL))
def test_excerpts_are_in_files_that_are_compiled(page):
    for block in blocks(page, "from"):
        source = TOP / block.argument
        assert source.suffix == ".h" or f"{source.stem}.o" in (
            source.parent / "Kbuild").read_text()
        rest = " ".join(source.read_text().split())
        for part in re.split(r"^\s*\.\.\.$", block.text, flags=re.M):
            part = " ".join(part.split())
            assert part in rest, f"{block.argument} no longer has: {part}"
            rest = rest[rest.index(part) + len(part):]


def run_on_host(page, tree, kernel, prelude=""):
    """Do in a copy of the sources what the page has its reader do before loading."""
    sources = host.output_of("bash", "-c", '. "$0/scripts/lib.sh"; cd "$0"; project_files', TOP)
    for name in sources.splitlines():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(TOP / name, tree / name)
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith(("MAKE", "MFLAGS", "PYTEST")) and name != "K"}
    # With this SUITE, "make test" does not come back here.
    environment.update(KDIR=str(host.kernel_dir(kernel) / "build"), KCFLAGS="-Werror -g0",
                       SUITE="Documentation/tests/test_reference.py")
    for block in blocks(page):
        if block.kind == "file":
            write_files(page, tree)
        elif (block.kind, block.argument) == ("run", "host"):
            subprocess.run(["bash", "-ec", prelude + block.text], cwd=tree, env=environment,
                           check=True, timeout=3600)


def run_in_guest(page, guest):
    (guest.share / "commands").write_text(READER + script(page, "guest"))
    lines = guest.run("bash -e /share/commands").stdout.splitlines()
    for block in blocks(page, "output"):
        assert set(block.text.splitlines()) <= set(lines)


@pytest.mark.parametrize("page", [page for page in pages_with("run") if not script(page, "guest")])
def test_commands_name_real_targets(page, tmp_path):
    run_on_host(page, tmp_path, "6.12", QUICK_MAKE)


@pytest.mark.on("6.12/none", slow=["new/none"], load=False)
@pytest.mark.parametrize("page", pages_with("run", "guest"))
def test_commands_work_on_the_built_stack(guest, page):
    tree = guest.share / "tree"
    shutil.rmtree(tree, ignore_errors=True)
    shutil.copytree(guest.build, tree, symlinks=True)
    (tree / "kdapltest/cli").mkdir(parents=True, exist_ok=True)
    for program in TOP.glob("kdapltest/cli/kdapltest"):
        shutil.copy(program, tree / "kdapltest/cli")
    run_on_host(page, tree, guest.kernel, QUICK_MAKE)
    run_in_guest(page, guest)


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("run", "host"))
def test_commands_work_from_nothing(page, tmp_path):
    run_on_host(page, tmp_path, "6.12")
    if script(page, "guest"):
        with boot("6.12", "none", load=False) as guest:
            shutil.copytree(tmp_path, guest.share / "tree")
            run_in_guest(page, guest)
