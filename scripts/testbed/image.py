# SPDX-License-Identifier: GPL-2.0-only
"""What a guest boots from: its initramfs and its /lib/modules."""

import getpass
import hashlib
import lzma
import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path
from typing import Callable, Iterable

from .host import CACHE, TOP, BedError, output_of

HERE = Path(__file__).parent

# The kernel's modules that a guest can load, where that kernel has them.
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]
MODULES = BOOT_MODULES + """
    virtio_net dummy veth 8021q bridge bonding vrf sch_netem sch_prio cls_u32 act_gact
    crc32_generic crc32c_generic
    rdma_rxe siw rdma_cm rdma_ucm ib_umad ib_ipoib brd loop null_blk ext4 configfs
    nvme_rdma nvmet_rdma rnbd_client rnbd_server nfsd nfsv4 rpcrdma
""".split()

# IPoIB's usual queues would take half of the bounce buffers.
MODPROBE_CONF = "options dummy numdummies=0\noptions ib_ipoib recv_queue_size=16\n"


def _cached(name: str, inputs: bytes, make: Callable[[Path], object]) -> Path:
    """A folder that make() fills, once for these inputs."""
    folder = CACHE / "guest" / f"{name}-{hashlib.sha256(inputs).hexdigest()[:12]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            new = Path(scratch, "new")
            new.mkdir()
            make(new)
            try:
                new.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return folder


def module_name(path: str) -> str:
    return Path(path).name.split(".")[0].replace("-", "_")


def _tree(kernel: Path) -> Path:
    return next((kernel / "lib/modules").iterdir())


def _load_order(tree: Path, names: Iterable[str]) -> list[str]:
    """The files of these modules, each after those that it needs."""
    lines = (line.replace(":", "").split()
             for line in (tree / "modules.dep").read_text().splitlines())
    needs = {module_name(files[0]): files[::-1] for files in lines}
    return list(dict.fromkeys(file for name in names for file in needs.get(name, [])))


def _read_module(file: Path) -> bytes:
    if file.suffix == ".zst":
        return subprocess.check_output(["zstd", "-dc", file])
    data = file.read_bytes()
    return lzma.decompress(data) if file.suffix == ".xz" else data


def _kernel_modules(kernel: Path, cross: str) -> Path:
    """MODULES without compression, signature or BTF, which are slow to emulate."""
    tree = _tree(kernel)
    files = _load_order(tree, MODULES)

    def make(folder: Path) -> None:
        for file in files:
            copy = folder / f"{module_name(file)}.ko"
            copy.write_bytes(_read_module(tree / file))
            output_of(f"{cross}objcopy", "--strip-debug", "--remove-section=.BTF", copy)

    stamp = (tree / "modules.dep").stat().st_mtime_ns
    return _cached(kernel.name, f"{stamp} {files}".encode(), make)


def _agent(cross: str) -> Path:
    source = HERE / "agent.c"
    return _cached(f"{cross}agent", source.read_bytes(), lambda folder: output_of(
        f"{cross}gcc", "-O2", "-Wall", "-Werror", "-static", "-s", "-o", folder / "agent", source,
    )) / "agent"


def module_tree(kernel: Path, cross: str, modules: Iterable[Path], root: Path) -> None:
    """Make root/lib/modules, in which modprobe finds the kernel's modules and ours."""
    source = _tree(kernel)
    tree = root / "lib/modules" / source.name
    (tree / "extra").mkdir(parents=True)
    (tree / "kernel").symlink_to(_kernel_modules(kernel, cross))
    for file in ("modules.order", "modules.builtin", "modules.builtin.modinfo"):
        (tree / file).symlink_to(source / file)
    for module in modules:
        (tree / "extra" / module.name).symlink_to(module)
    output_of("depmod", "-b", root, source.name)


class _Archive:
    """A cpio archive in the "newc" format. The first entry for a path stands."""

    def __init__(self) -> None:
        self.entries: dict[str, tuple[int, bytes]] = {}

    def add(self, path: str, mode: int, data: bytes = b"") -> None:
        self.entries.setdefault(path, (mode, data))

    def file(self, path: str, source: Path) -> None:
        self.add(path, stat.S_IFREG | 0o755, source.read_bytes())

    def link(self, path: str, target: object) -> None:
        self.add(path, stat.S_IFLNK | 0o777, os.fsencode(str(target)))

    def mirror(self, root: str, folder: str) -> None:
        """Link each entry of a folder to the one under root on the host."""
        for name in os.listdir(root + folder):
            path = os.path.join(folder, name)
            self.link(path, f"/host{root}{path}")

    def write(self, target: Path) -> None:
        with open(target, "wb") as out:
            for path, (mode, data) in [*self.entries.items(), ("/TRAILER!!!", (0, b""))]:
                name = os.fsencode(path[1:]) + b"\0"
                fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
                for part in (b"070701" + b"%08x" * 13 % fields + name, data):
                    out.write(part + bytes(-len(part) % 4))


def initramfs(kernel: Path, cross: str, root: Path, target: Path) -> None:
    """A writable root in which the host's programs work, with the modules of root.

    A kernel for another architecture brings programs of its own.
    """
    programs = str(kernel / "root") if cross else ""
    busybox = f"{programs}/bin/busybox" if cross else shutil.which("busybox")
    if not busybox:
        raise BedError("busybox-static is not installed; run scripts/setup test")
    archive = _Archive()
    for folder in "bed bed/bin dev etc etc/modprobe.d host lib mnt proc run share sys".split():
        archive.add(f"/{folder}", stat.S_IFDIR | 0o755)
    archive.add("/tmp", stat.S_IFDIR | 0o1777)
    archive.file("/init", HERE / "init")
    archive.file("/bed/inside", HERE / "inside")
    archive.file("/bed/fabric", HERE / "fabric")
    archive.file("/bed/busybox", Path(busybox))
    archive.file("/bed/agent", _agent(cross))
    modules = _kernel_modules(kernel, cross)
    for index, file in enumerate(_load_order(_tree(kernel), BOOT_MODULES)):
        archive.file(f"/bed/{index:02}.ko", modules / f"{module_name(file)}.ko")
    archive.add("/etc/modprobe.d/bed.conf", stat.S_IFREG | 0o644, MODPROBE_CONF.encode())
    archive.link("/etc/dat.conf", "/tmp/dat.conf")
    archive.link("/etc/mtab", "/proc/mounts")
    archive.link("/lib/modules", root / "lib/modules")
    archive.link("/lib/modprobe.d", "/nowhere")
    for folder in ("/", "/etc", "/lib"):
        archive.mirror(programs, folder)
    archive.mirror("", "/")
    # The guest has these folders to itself, but for what the tests keep there.
    for path in (TOP, CACHE, Path(f"/tmp/pytest-of-{getpass.getuser()}")):
        if path.parts[1] in ("mnt", "run", "tmp") and len(path.parts) > 2:
            top = Path(*path.parts[:3])
            archive.link(str(top), f"/host{top}")
    archive.write(target)
