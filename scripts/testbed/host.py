# SPDX-License-Identifier: GPL-2.0-only
"""The host's side: the cache, builds, and the queue for running guests."""

import fcntl
import functools
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

TOP = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("KDAPL_CACHE")
             or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kdapl")
os.environ["PATH"] += ":/usr/sbin:/sbin"


class BedError(Exception):
    """Something that the test bed needs did not work."""


class Unavailable(BedError):
    """The mirror does not answer, or lacks the kernel."""


def output_of(*command: object) -> str:
    """Run a host program, which explains its own failures on stderr."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, stdout=subprocess.PIPE, text=True)
    except FileNotFoundError:
        raise BedError(f"{words[0]} is not installed; run scripts/setup test") from None
    if done.returncode == os.EX_UNAVAILABLE:
        raise Unavailable(f"'{' '.join(words)}' could not fetch its packages")
    if done.returncode:
        raise BedError(f"'{' '.join(words)}' failed")
    return done.stdout.strip()


@functools.cache
def kernel_dir(name: str) -> Path:
    """The folder of a kernel that scripts/kernel knows, made ready."""
    return Path(output_of(TOP / "scripts/kernel", name))


def release(kernel: str) -> str:
    """What uname -r prints on that kernel."""
    return next((kernel_dir(kernel) / "lib/modules").iterdir()).name


@functools.cache
def is_available(name: str) -> bool:
    """Whether scripts/kernel can fetch it. A mirror that is down is asked only once."""
    try:
        return bool(kernel_dir(name))
    except Unavailable:
        return False


@functools.cache
def build(kernel: str, *arguments: str) -> Path:
    """The folder of the modules that scripts/build makes from these arguments."""
    return Path(output_of(TOP / "scripts/build", kernel, *arguments))


def build_own(folder: Path, kernel: str, *arguments: str) -> list[Path]:
    """Build a folder of the user's against those modules, and return its own."""
    built = Path(output_of(TOP / "scripts/build", "--module", folder, kernel, *arguments))
    return list(built.glob("**/*.ko"))


@functools.cache
def build_cli(cross: str = "") -> Path:
    """The folder that has kdapltest, built with this prefix of the compiler."""
    folder = CACHE / "cli" / cross if cross else TOP / "kdapltest/cli"
    folder.mkdir(parents=True, exist_ok=True)
    # The cache serves every checkout, so the age of a program there says nothing.
    words = ["-B", f"CC={cross}gcc", f"PROGRAM={folder}/kdapltest"] if cross else []
    output_of("env", "-u", "MAKEFLAGS", "make", "-s", "-C", TOP / "kdapltest/cli", *words)
    return folder


class Queue:
    """Lets one process at a time run guests, in order of arrival.

    Each process locks a ticket file named for its time of arrival, and waits
    for the locks on all earlier ones. A process that dies gives up its place.
    Children share their parent's turn, or they would wait for it for ever.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def turn(self) -> Iterator[None]:
        if os.path.exists(os.environ.get("KDAPL_TICKET", "")):
            yield
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with open(self.folder / "door", "w") as door:
            fcntl.flock(door, fcntl.LOCK_EX)
            earlier = sorted(self.folder.glob("*.ticket"))
            path = self.folder / f"{time.time_ns()}-{os.getpid()}.ticket"
            ticket = open(path, "w")
            fcntl.flock(ticket, fcntl.LOCK_EX)
        try:
            self._wait_for(earlier)
            os.environ["KDAPL_TICKET"] = str(path)
            yield
        finally:
            os.environ.pop("KDAPL_TICKET", None)
            path.unlink(missing_ok=True)
            ticket.close()

    @staticmethod
    def _wait_for(tickets: list[Path]) -> None:
        for index, path in enumerate(tickets):
            with suppress(FileNotFoundError), open(path) as ticket:
                try:
                    fcntl.flock(ticket, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    print(f"Waiting for {len(tickets) - index} earlier guest run(s)",
                          file=sys.stderr, flush=True)
                    fcntl.flock(ticket, fcntl.LOCK_SH)
                path.unlink()


QUEUE = Queue(CACHE / "queue")
