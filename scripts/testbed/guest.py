# SPDX-License-Identifier: GPL-2.0-only
"""A guest with RDMA devices and the stack loaded, and the verdict on it."""

import re
import shlex
import socket
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

from . import host, image
from .machine import BOOT_TIMEOUT, TIMEOUT, Job, Machine, Options

KERNELS = ("6.12", "6.1", "5.10", "new", "host", "debug", "arm64")
DEBIANS = KERNELS[:4]
STACK = ("dat", "ib_dat_provider", "kdapltest")
SUCCESS_MARK = "the guest is clean"

# Address ranges set aside for documentation and for tests.
NETWORKS = {"rxe": ("192.0.2.", "2001:db8:1::"),
            "siw": ("198.51.100.", "2001:db8:2::"),
            "strict": ("203.0.113.", "2001:db8:3::"),
            "roce": ("198.18.0.", "2001:db8:4::"),
            "ib": ("198.19.0.", "2001:db8:5::")}
WIRED = ("rxe", "siw")
# The test adapter's transports, and the personalities that each can take.
MODELS = {"strict": ("irdma", "irdma_x722", "cxgb4", "qedr", "erdma"),
          "roce": ("mlx5", "mlx4", "bnxt_re", "irdma", "qedr", "hns", "erdma", "mlx5_raw"),
          "ib": ("mlx5", "mlx4", "hfi1")}
# Every place with InfiniBand, RoCE or a personality that has an IA. The usual two come first.
PERSONALITIES = tuple(dict.fromkeys([
    "6.12/ib@mlx5", "6.12/roce@irdma", "6.12/ib", "6.12/roce",
    *(f"6.12/{name}@{model}" for name in MODELS for model in MODELS[name] if model != "mlx5_raw")]))


@dataclass(frozen=True)
class Port:
    """The names and addresses of one transport in one guest."""

    transport: str
    device: str
    ia: str
    link: str
    addr: str
    addr6: str


def _port(transport: str, number: int) -> Port:
    ipv4, ipv6 = NETWORKS[transport]
    return Port(transport, f"{transport}0", f"{transport}0a", f"net-{transport}",
                f"{ipv4}{number}", f"{ipv6}{number}")


def parse_transports(text: str) -> dict[str, str]:
    """Split "rxe+ib@mlx5" into transports and their personalities. "none" is no transport."""
    models = {}
    for word in () if text == "none" else text.replace(",", "+").split("+"):
        name, at, model = word.partition("@")
        if name not in NETWORKS:
            raise host.BedError(f"there is no transport '{name}'; try {', '.join(NETWORKS)}")
        if at and model not in MODELS.get(name, ()):
            raise host.BedError(f"{name} has no personality '{model}'; it has "
                                + (", ".join(MODELS.get(name, ())) or "none"))
        models[name] = model
    return models


def prepare_drivers(options: Options, transports: str) -> None:
    """Debian's kernels have siw only once it has been built for them."""
    if "siw" in parse_transports(transports) and options.kernel in DEBIANS:
        host.kernel_dir(f"siw-{options.kernel}")


class Guest:
    """Made by boot() or boot_pair(). transport, model, device, ia, link, addr
    and addr6 are those of the first transport; ports has them for each."""

    def __init__(self, options: Options, folder: Path, number: int, paired: bool) -> None:
        self.options = options
        self.kernel = options.kernel
        self.folder = folder
        self.share = folder / "share"   # writable, and /share in the guest
        self.ports = {name: _port(name, number) for name in NETWORKS}
        self.transports: dict[str, str] = {}
        self.crashed = False
        self._peer_number = 3 - number if paired else number
        self._paired = paired
        self._log_start = 0
        self._select({})
        self.share.mkdir(parents=True)
        self._prepare()

    def _prepare(self) -> None:
        options = self.options
        if options.kernel not in KERNELS:
            raise host.BedError(f"there is no kernel '{options.kernel}'; try {', '.join(KERNELS)}")
        kernel = host.kernel_dir(options.kernel)
        if options.root:
            self.build = options.root
            self._programs = options.root / "usr/bin"
            release = host.release(options.kernel)
            files = list(options.root.glob(f"lib/modules/{release}/updates/*/*.ko*"))
        else:
            self.build = host.build(options.kernel, *options.build)
            self._programs = host.build_cli(options.cross)
            files = list(self.build.glob("**/*.ko"))
        for folder in options.modules:
            files += host.build_own(folder, options.kernel, *options.build)
        self.modules = {image.module_name(file.name): file for file in files}
        image.module_tree(kernel, options.cross, files, self.folder)
        image.initramfs(kernel, options.cross, self.folder, self.folder / "initramfs")

    def _select(self, transports: dict[str, str]) -> None:
        self.transports = transports
        port = self.ports[next(iter(transports), "rxe")]
        self.model = transports.get(port.transport, "")
        self.transport, self.device, self.ia = port.transport, port.device, port.ia
        self.link, self.addr, self.addr6 = port.link, port.addr, port.addr6

    def power_on(self, wires: Sequence[tuple[socket.socket, str]]) -> None:
        self.machine = Machine(self.options, host.kernel_dir(self.kernel) / "vmlinuz",
                               self.folder, wires)

    def await_boot(self) -> None:
        self.machine.wait(lambda: self.machine.ready, BOOT_TIMEOUT)
        self.inside("mount_host", "mount the host's files")

    def _environment(self) -> str:
        peer = _port(self.transport, self._peer_number)
        values = {
            "PATH": f"{self._programs}:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/tmp",
            "TOP": host.TOP, "BUILD": self.build, "TRANSPORT": self.transport,
            "DEVICE": self.device, "IA": self.ia, "LINK": self.link, "ADDR": self.addr,
            "ADDR6": self.addr6, "PEER": peer.addr, "PEER6": peer.addr6,
            "DAT_OVERRIDE": "/tmp/dat.conf"}
        return " ".join(f"{name}={shlex.quote(str(value))}" for name, value in values.items())

    def inside(self, script: str, purpose: str) -> Job:
        """Run functions of the script "inside". If they fail, so does the guest."""
        script = f"OURS='{' '.join(self.modules)}'; {script}"
        job = self.machine.start(["/bed/inside", script], purpose).wait(BOOT_TIMEOUT, check=False)
        if job.status:
            self.machine.fail(f"could not {purpose}:\n{job.output}\n"
                              + "\n".join(self.machine.log[-15:]))
        return job

    def _plug_step(self, transport: str) -> str:
        port, model = self.ports[transport], self.transports[transport]
        nic = f"eth{WIRED.index(transport)}" if self._paired and transport in WIRED else ""
        return f"plug {transport}{'@' * bool(model)}{model} {port.addr} {port.addr6} {nic}"

    def plug(self) -> None:
        """Give the first transport whatever it has lost: its device, link and addresses."""
        self.inside(self._plug_step(self.transport), f"plug in {self.transport}")

    def reset(self, transports: str = "rxe", load: bool = True) -> None:
        """Leave exactly these devices, and of our modules the stack or none."""
        before = self.transports
        self._select(parse_transports(transports))
        stack = [name for name in STACK if load and name in self.modules]
        keep = stack + ["strict_rdma"] * any(name in MODELS for name in self.transports)
        devices = [self.ports[name].device for name, model in self.transports.items()
                   if before.get(name) == model]
        steps = ["clear_switches", f"unload strict_rdma {' '.join(stack)}",
                 f"unplug {' '.join(devices)}", f"unload {' '.join(keep)}",
                 *map(self._plug_step, self.transports)]
        steps += [f"load {' '.join(stack)}",
                  "echo 'cma0 u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0"
                  f" \"{self.link} 0\" \"\"' >/tmp/dat.conf"]
        self.inside("; ".join(steps), f"set up {transports}")
        self._log_start = len(self.machine.log)

    def start(self, command: str) -> Job:
        """Start a shell command in /tmp, and do not wait for it."""
        script = f"export {self._environment()}; cd /tmp\n{command}"
        return self.machine.start(["/bin/sh", "-c", script], command)

    def run(self, command: str, timeout: float = TIMEOUT, check: bool = True) -> Job:
        """Run a shell command. With check, a status other than 0 is an error."""
        return self.start(command).wait(timeout, check)

    def load(self, module: str, timeout: float = TIMEOUT, check: bool = True,
             **parameters: object) -> Job:
        words = [f"{name}={int(value) if isinstance(value, bool) else value}"
                 for name, value in parameters.items()]
        return self.run(shlex.join(["modprobe", "--first-time", module, *words]), timeout, check)

    def unload(self, *modules: str) -> None:
        self.run(shlex.join(["rmmod", *modules]))

    def await_releases(self) -> None:
        """The provider releases a closed IA's connections in the background. Wait for that."""
        self.run("while { rdma resource show cm_id; rdma resource show pd; } |"
                 " grep -q ib_dat_provider; do sleep 0.1; done", 90)

    @contextmanager
    def tracing(self, event: str) -> Iterator[list[str]]:
        """Yields a list that has, after the block, the fields of each hit of our tracepoint."""
        enter = "t=/sys/kernel/tracing; mountpoint -q $t || mount -t tracefs none $t; cd $t"
        hits: list[str] = []
        self.run(f"{enter}; echo >trace; echo 1 >tracing_on; echo kdapl:{event} >set_event")
        yield hits
        trace = self.run(f"{enter}; echo >set_event; cat trace").stdout
        hits += re.findall(f"{event}: (.*)", trace)

    def log(self) -> str:
        """The kernel log since the last reset, up to the end of the last command."""
        return "\n".join(self.machine.log[self._log_start:])

    def settle(self) -> None:
        """Kill the commands that still run, and raise any warning not yet seen."""
        for job in list(self.machine.jobs.values()):
            job.stop()
        self.machine.start(["/bed/busybox", "true"], "settle").wait()

    def crash(self) -> None:
        """Cut the power on purpose. No verdict is passed on this guest."""
        self.crashed = True
        self.machine.kill()

    def pause(self, paused: bool = True) -> None:
        """Freeze the whole guest, or let it go on."""
        self.machine.pause(paused)

    def finish(self) -> None:
        """Unload everything, look for leaks, and demand the success mark."""
        if self.crashed:
            return
        self.settle()
        leaks = "leaks" if self.options.debug and self.options.leaks else ""
        job = self.inside(f"finish {leaks}", "finish cleanly")
        sys.stderr.write(job.stderr)
        if SUCCESS_MARK not in job.stdout:
            self.machine.fail("the guest ended without its success mark")


@contextmanager
def power(options: Options, count: int) -> Iterator[list[Guest]]:
    """Boot one guest, or two wired to each other, and pass no verdict on them."""
    (host.CACHE / "run").mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=host.CACHE / "run")))
        guests = [Guest(options, folder / str(number), number, count > 1)
                  for number in range(1, count + 1)]
        stack.enter_context(host.QUEUE.turn())
        cables = [socket.socketpair() for _ in WIRED if count > 1]
        for side, guest in enumerate(guests):
            wires = [(cable[side], f"52:54:00:00:0{index}:0{side + 1}")
                     for index, cable in enumerate(cables)]
            guest.power_on(wires)
            stack.callback(guest.machine.kill)
            for wire, _ in wires:
                wire.close()
        for guest in guests:
            guest.await_boot()
        yield guests


@contextmanager
def session(options: Options, count: int, transports: str, load: bool) -> Iterator[list[Guest]]:
    prepare_drivers(options, transports)
    with power(options, count) as guests:
        for guest in guests:
            guest.reset(transports, load)
        yield guests
        for guest in guests:
            guest.finish()


@contextmanager
def boot(kernel: str = "6.12", transports: str = "rxe", load: bool = True,
         **options: Any) -> Iterator[Guest]:
    """A guest for a with block, whose end passes the verdict. See Options."""
    with session(Options(kernel, **options), 1, transports, load) as guests:
        yield guests[0]


@contextmanager
def boot_pair(kernel: str = "6.12", transports: str = "rxe", load: bool = True,
              **options: Any) -> Iterator[tuple[Guest, Guest]]:
    """As boot(), for two guests that are wired to each other."""
    with session(Options(kernel, **options), 2, transports, load) as guests:
        yield guests[0], guests[1]
