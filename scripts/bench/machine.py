# SPDX-License-Identifier: GPL-2.0-only
"""Where jobs run: a guest that counts instructions, or this machine in wall time."""

import json
import os
import shlex
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterator

from testbed import TOP, Guest

FOLDER = "/sys/kernel/debug/dat_bench"
JOB_TIMEOUT = 300.0
WALL_TIME_FACTOR = 256
PROFILE_FACTOR = 16
MODULES = ("dat/dat", "ib_dat_provider/ib_dat_provider", "scripts/bench/dat_bench",
           "scripts/bench/dat_bench_verbs", "scripts/bench/dat_bench_dat",
           "dat/rpc/dat_rpc", "scripts/bench/dat_bench_rpc")
# Bounce buffers would be counted as our work.
COUNTING: dict[str, Any] = {"icount": True, "append": "swiotlb=noforce"}
# Each setting's transport, and how its guest boots. perftest polls, so it needs a CPU for each end.
SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    **{transport: (transport, COUNTING) for transport in ("strict", "siw", "rxe", "ib")},
    "bounced": ("strict", {"icount": True}),
    "rxe-wall": ("rxe", {"append": "swiotlb=noforce"}),
}


class BenchError(Exception):
    """A measurement could not be made."""


@dataclass
class Machine:
    """One adapter, and a way to run shell commands beside it."""

    shell: Callable[[str], str]
    address: str
    ia: str = ""
    counts_instructions: bool = True
    runs: int = 5
    profile: bool = False
    _results: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        return "instructions" if self.counts_instructions else "ns"

    def run(self, twin: str, **job: object) -> dict[str, Any]:
        """Run a job of job.c once, however many rows ask for it."""
        job = {"address": self.address, "runs": self.runs, "profile": int(self.profile), **job}
        text = " ".join(f"{name}={value}" for name, value in job.items())
        command = f"echo {shlex.quote(text)} >{FOLDER}/{twin} && cat {FOLDER}/{twin}"
        if command not in self._results:
            result = json.loads(self.shell(command))
            if result["error"]:
                raise BenchError(f"{twin}: {result['error']}")
            self._results[command] = result
        return self._results[command]

    def busy(self, sample: dict[str, int]) -> int:
        """A guest's clock jumps ahead when it idles, and that is no work."""
        return sample["total"] - sample["idle"] * self.counts_instructions

    def enough(self, count: int) -> int:
        """Wall time is noisy and a real adapter is fast. A profile needs many samples."""
        if not self.counts_instructions:
            return count * WALL_TIME_FACTOR
        return count * PROFILE_FACTOR if self.profile else count


def _seed_random(guest: Guest) -> None:
    """Until it is seeded, as on any running machine, each random key costs many hashes."""
    add_entropy = 0x40085203    # RNDADDENTROPY
    script = (f'open(F, ">", "/dev/random") && '
              f'ioctl(F, {add_entropy}, $_ = pack("iiH*", 256, 32, $ARGV[0])) or die $!')
    guest.run(shlex.join(["perl", "-e", script, os.urandom(32).hex()]))


def in_guest(guest: Guest, transport: str) -> Machine:
    """Leave the guest with this transport alone, and load the twins."""
    guest.reset(transport)
    _seed_random(guest)
    if transport == "strict":
        guest.run("rmmod strict_rdma || { rdma link delete strict0 && rmmod strict_rdma; }")
        guest.load("strict_rdma", instant=True, max_objects=131072)
        guest.run("rdma link add strict0 type strict netdev $LINK")
    guest.run("modprobe -a dat_bench_verbs dat_bench_dat dat_bench_rpc")
    return Machine(lambda command: guest.run(command, JOB_TIMEOUT).stdout, guest.addr, guest.ia,
                   counts_instructions=guest.options.icount)


def _host_shell(command: str) -> str:
    done = subprocess.run(command, shell=True, text=True, capture_output=True)
    if done.returncode:
        raise BenchError(f"'{command}' failed: {done.stderr.strip()}")
    return done.stdout


@contextmanager
def on_this_machine(address: str, tree: Path = TOP) -> Iterator[Machine]:
    """Load what is missing of the modules in the tree, and unload it afterwards."""
    if os.geteuid():
        raise BenchError("measuring a real adapter loads modules, so it needs root")
    with ExitStack() as stack:
        _host_shell("modprobe rdma_cm")
        for module in MODULES:
            name = Path(module).name
            if not Path("/sys/module", name).exists():
                _host_shell(shlex.join(["insmod", f"{tree}/{module}.ko"]))
                stack.callback(_host_shell, f"rmmod {name}")
        if not Path(FOLDER).exists():
            raise BenchError("debugfs is not mounted on /sys/kernel/debug")
        yield Machine(_host_shell, address, counts_instructions=False)
