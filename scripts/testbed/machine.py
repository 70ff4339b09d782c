# SPDX-License-Identifier: GPL-2.0-only
"""One QEMU process, and the jobs that agent.c runs in it."""

import codecs
import enum
import os
import re
import select
import socket
import struct
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP
from typing import Callable, NoReturn, Optional, Sequence

from .host import BedError

TIMEOUT = 180.0
BOOT_TIMEOUT = 600.0
HEADER = struct.Struct("<III")
Kind = enum.IntEnum("Kind", "RUN SIGNAL READY STDOUT STDERR EXIT LOG", start=0)

SPLAT = re.compile(
    r"\b(WARNING|BUG|UBSAN|Oops):|kernel BUG at|Kernel panic|general protection fault"
    r"|INFO: (task .* blocked|rcu_\w+ .*stall|trying to register)|^BUG |DMA-API: .*device driver")


class GuestError(BedError):
    """The guest warned, leaked, hung or died, or a command failed in it."""


@dataclass(frozen=True)
class Options:
    """How a guest boots. Tests that ask for the same options share one guest."""

    kernel: str = "6.12"
    icount: bool = False            # one CPU, on which a nanosecond is an instruction
    leaks: bool = True              # run kmemleak, if the kernel has it
    cpus: int = 2
    memory: int = 1024              # MiB
    append: str = ""                # more of the kernel's command line
    build: tuple[str, ...] = ()     # arguments of scripts/build
    modules: tuple[Path, ...] = ()  # folders of the user's own, to build too
    root: Optional[Path] = None     # take modules and programs from this installed root
    iommu: bool = False             # the test adapter is behind one, and nothing bounces
    terminal: bool = False          # join /dev/hvc0 to the caller's terminal

    @property
    def debug(self) -> bool:
        return self.kernel == "debug"

    @property
    def cross(self) -> str:
        """The prefix of the tools for a guest of another architecture."""
        return "aarch64-linux-gnu-" if self.kernel == "arm64" else ""


def _board(options: Options) -> list[str]:
    if options.cross:
        return ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a72"]
    iommu = ["-device", "intel-iommu", "-device", "pci-testdev"] * options.iommu
    return ["qemu-system-x86_64", "-M", "q35,sata=off,smbus=off", *iommu]


def _accelerator(options: Options) -> list[str]:
    if options.icount:
        return ["-accel", "tcg", "-smp", "1", "-icount", "shift=0,sleep=off"]
    cpus = ["-smp", str(options.cpus)]
    if options.cross:
        return ["-accel", "tcg,thread=multi", *cpus]
    if (os.access("/dev/kvm", os.W_OK)
            and re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())):
        return ["-accel", "kvm", "-cpu", "host", *cpus]
    # Threaded emulation races with a kernel that patches its code, as Debian's do.
    return ["-accel", f"tcg,thread={'multi' if options.debug else 'single'}", *cpus]


def _command_line(options: Options) -> str:
    words = ["console=ttyAMA0" if options.cross else "console=ttyS0",
             "loglevel=5 log_buf_len=4M panic=-1 oops=panic printk.devkmsg=on",
             "no_timer_check tsc=reliable cryptomgr.notests",
             "intel_iommu=on iommu.strict=1" if options.iommu else "swiotlb=force",
             # A busy host must not look like a stuck guest.
             "watchdog_thresh=60 rcupdate.rcu_cpu_stall_timeout=120"]
    if options.debug:
        words.append("kasan_multi_shot" + ("" if options.leaks else " kmemleak=off"))
    elif not options.icount:
        words.append("slub_debug=FZP")
    return " ".join([*words, options.append])


class Job:
    """A command in a guest. output holds stdout and stderr as they came."""

    def __init__(self, machine: "Machine", number: int, command: str) -> None:
        self.machine = machine
        self.number = number
        self.command = command
        self.status: Optional[int] = None
        self.stdout = self.stderr = self.output = ""
        self.echo: Optional[Callable[[str, bool], object]] = None
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2)]

    def __repr__(self) -> str:
        return f"<{self.command!r}: status {self.status}, output {self.output[-2000:]!r}>"

    def feed(self, data: bytes, is_stderr: bool) -> None:
        text = self._decoders[is_stderr].decode(data)
        self.output += text
        if is_stderr:
            self.stderr += text
        else:
            self.stdout += text
        if self.echo:
            self.echo(text, is_stderr)

    def signal(self, number: int = SIGINT) -> None:
        """Signal the command and its children."""
        self.machine.send(Kind.SIGNAL, self.number, bytes([number]))

    def wait(self, timeout: float = TIMEOUT, check: bool = True) -> "Job":
        """Wait for the end. With check, a status other than 0 is an error."""
        self.machine.wait(lambda: self.status is not None, timeout, self)
        if check and self.status:
            raise GuestError(f"'{self.command}' ended with status {self.status}:\n{self.output}")
        return self

    def wait_for(self, pattern: str, timeout: float = TIMEOUT) -> "re.Match[str]":
        """Wait until the output matches a regular expression."""
        search = re.compile(pattern, re.MULTILINE).search
        self.machine.wait(lambda: self.status is not None or search(self.output), timeout, self)
        match = search(self.output)
        if not match:
            raise GuestError(f"'{self.command}' ended without '{pattern}':\n{self.output}")
        return match

    def stop(self, number: int = SIGKILL, timeout: float = TIMEOUT) -> "Job":
        self.signal(number)
        return self.wait(timeout, check=False)


class Machine:
    """Once it has warned, hung or died, failure says why and every wait raises."""

    running: list["Machine"] = []

    def __init__(self, options: Options, image: Path, folder: Path,
                 wires: Sequence[tuple[socket.socket, str]] = ()) -> None:
        self.console = folder / "console"
        self.log: list[str] = []
        self.failure: Optional[str] = None
        self.jobs: dict[int, Job] = {}
        self.ready = False
        self._splat: Optional[int] = None
        self._last_job = 0
        self._input = bytearray()
        self._socket, theirs = socket.socketpair()
        export = "local,security_model=none,multidevs=remap"
        command = [
            "setpriv", "--pdeathsig", "KILL", *_board(options),
            "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-nic", "none",
            "-m", str(options.memory), *_accelerator(options), "-kernel", str(image),
            "-initrd", str(folder / "initramfs"), "-append", _command_line(options),
            "-serial", f"file:{self.console}", "-device", "virtio-serial-pci,max_ports=2",
            "-chardev", f"socket,id=agent,fd={theirs.fileno()}",
            "-device", "virtserialport,chardev=agent,nr=1",
            "-virtfs", f"{export},path=/,mount_tag=host,readonly=on",
            "-virtfs", f"{export},path={folder / 'share'},mount_tag=share"]
        if options.terminal:
            command += ["-chardev", "stdio,id=tty,signal=off", "-device", "virtconsole,chardev=tty"]
        for index, (wire, mac) in enumerate(wires):
            command += ["-netdev", f"socket,id=wire{index},fd={wire.fileno()}",
                        "-device", f"virtio-net-pci,netdev=wire{index},mac={mac},romfile="]
        with theirs, open(folder / "qemu", "w") as errors:
            self._errors = Path(errors.name)
            self._qemu = subprocess.Popen(
                command, stdin=None if options.terminal else subprocess.DEVNULL, stderr=errors,
                pass_fds=[theirs.fileno(), *(wire.fileno() for wire, _ in wires)])
        self.running.append(self)

    def fileno(self) -> int:
        return self._socket.fileno()

    def kill(self) -> None:
        """Pull the plug."""
        if self in self.running:
            self.running.remove(self)
        self._qemu.terminate()
        self._qemu.send_signal(SIGCONT)
        try:
            self._qemu.wait(5)
        except subprocess.TimeoutExpired:
            self._qemu.kill()
            self._qemu.wait()
        self._socket.close()

    def pause(self, paused: bool) -> None:
        self._qemu.send_signal(SIGSTOP if paused else SIGCONT)

    def send(self, kind: Kind, job: int, data: bytes) -> None:
        try:
            self._socket.sendall(HEADER.pack(kind, job, len(data)) + data)
        except OSError:
            self._died()

    def start(self, words: Sequence[str], label: str) -> Job:
        self._last_job += 1
        job = self.jobs[self._last_job] = Job(self, self._last_job, label)
        self.send(Kind.RUN, job.number, "".join(f"{word}\0" for word in words).encode())
        return job

    def wait(self, done: Callable[[], object], timeout: float, job: Optional[Job] = None) -> None:
        """Wait until done() holds, and raise if the guest misbehaves first."""
        if self.failure:
            raise GuestError(self.failure)
        finished = self._pump(lambda: done() or self._splat is not None, timeout)
        during = f"\nduring '{job.command}', which printed:\n{job.output[-4000:]}" if job else ""
        if self._splat is not None:
            self._pump(done, 3)     # for the rest of the report
            report = "\n".join(self.log[max(self._splat - 15, 0):self._splat + 150])
            self.fail(f"the kernel warned:\n{report}{during}")
        if finished:
            return
        if self not in self.running:
            self._died(during)
        self.fail(f"the guest hung: no result in {timeout:g} s{during}\n{self._stacks()}")

    def fail(self, why: str) -> NoReturn:
        self.failure = self.failure or why
        raise GuestError(self.failure)

    def _last_words(self) -> str:
        text = "".join(file.read_text(errors="replace")
                       for file in (self.console, self._errors) if file.exists())
        return "\n".join(text.splitlines()[-120:])

    def _died(self, during: str = "") -> NoReturn:
        self.fail(f"the guest died without its success mark{during}\n{self._last_words()}")

    def _stacks(self) -> str:
        """The end of the kernel log, with the stacks of blocked and running tasks."""
        if self.ready:
            first = max(len(self.log) - 30, 0)
            dump = self.start(["/bed/busybox", "sh", "-c",
                               "for key in w l; do echo $key >/proc/sysrq-trigger; done"], "sysrq")
            if self._pump(lambda: dump.status is not None, 15):
                return "\n".join(self.log[first:first + 250])
        return self._last_words()

    def _pump(self, done: Callable[[], object], timeout: float) -> bool:
        """Serve all guests, so that none stalls on its output while another is awaited."""
        deadline = time.monotonic() + timeout
        while not done():
            left = deadline - time.monotonic()
            if left <= 0 or self not in self.running:
                return False
            for machine in select.select(self.running, [], [], left)[0]:
                machine._receive()
        return True

    def _receive(self) -> None:
        try:
            data = self._socket.recv(1 << 20)
        except ConnectionError:
            data = b""
        if not data:
            self.running.remove(self)
        self._input += data
        while len(self._input) >= HEADER.size:
            kind, job, length = HEADER.unpack_from(self._input)
            end = HEADER.size + length
            if len(self._input) < end:
                break
            self._handle(kind, job, bytes(self._input[HEADER.size:end]))
            del self._input[:end]

    def _handle(self, kind: int, job: int, data: bytes) -> None:
        if kind == Kind.READY:
            self.ready = True
        elif kind == Kind.LOG:
            self._record(data)
        elif kind == Kind.EXIT:
            self.jobs.pop(job).status = int.from_bytes(data, "little")
        else:
            self.jobs[job].feed(data, kind == Kind.STDERR)

    def _record(self, record: bytes) -> None:
        escaped = record.partition(b";")[2].partition(b"\n")[0]
        text = re.sub(rb"\\x(0a|09|5c)", lambda match: bytes([int(match[1], 16)]), escaped)
        for line in text.decode(errors="replace").splitlines():
            if self._splat is None and SPLAT.search(line):
                self._splat = len(self.log)
            self.log.append(line)
