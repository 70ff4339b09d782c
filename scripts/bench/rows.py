# SPDX-License-Identifier: GPL-2.0-only
"""What is measured, and the target of each row."""

import shlex
import shutil
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Callable, Iterator, Optional

from testbed import TOP

from .machine import BenchError, Machine
from .result import Result, Series

KIB = 1024
MIB = KIB * KIB
OPS = ("send", "write", "read")
MODES = ("poll", "softirq", "process")
DEPTHS = (1, 16)
TWINS = ("verbs", "dat")
# Operations in a run. Emulation moves large messages slowly.
COUNTS = {64: 256, 4 * KIB: 128, 64 * KIB: 16, MIB: 2}

RATIO_TO_VERBS = 1.03
RATIO_AT_SCALE = 1.1
RATIO_TO_RDMA_CM = 1.1
RATIO_TO_RDMA_CM_ON_SIW = 1.25
RATIO_OF_CALL_TO_VERBS = 1.05
RATIO_OF_LARGE_REGISTRATION = 1.3
RATIO_OF_UD_MANAGER = 0.7
RATIO_TO_RIVAL = 1.0
OWN_INSTRUCTIONS = 200
OWN_INSTRUCTIONS_LONG_WAY = 300
OWN_BYTES = 8 * KIB
SPARE_REQUESTS = 8      # IBD_SPARE_WRS


@dataclass(frozen=True)
class Row:
    """measure() takes the machine and the row's name."""

    name: str
    measure: Callable[[Machine, str], list[Result]]


def size_name(size: int) -> str:
    for unit, suffix in ((MIB, "M"), (KIB, "K")):
        if size >= unit:
            return f"{size // unit}{suffix}"
    return str(size)


def timed(machine: Machine, twin: str, label: str = "", part: str = "", **job: Any) -> Series:
    """The cost of one operation of a job, or of one part of it."""
    result = machine.run(twin, **job)
    samples: Counter[str] = Counter()
    for function, count in result.get("profile", []):
        samples[function] += count
    return Series(label or twin,
                  [(sample[part] if part else machine.busy(sample)) / job["count"]
                   for sample in result["samples"]],
                  {function: count / sum(samples.values()) for function, count in samples.items()})


def against_verbs(machine: Machine, name: str, target: Optional[float] = None,
                  **job: Any) -> list[Result]:
    if job.get("test") != "connect":
        job["count"] = machine.enough(job["count"])
    verbs, dat = (timed(machine, twin, **job) for twin in TWINS)
    return [Result(name, machine.unit, verbs, dat, target)]


def at_scale(machine: Machine, name: str, what: str, many: int, twin: str = "dat",
             **job: Any) -> list[Result]:
    """A twin with many connections or regions, against itself with ten."""
    job.update(op="write", count=machine.enough(256))
    few, more = (timed(machine, twin, f"{count:,}", "", **job, **{what: count})
                 for count in (10, many))
    return [Result(name, machine.unit, few, more, RATIO_AT_SCALE if twin == "dat" else None)]


def rival(machine: Machine, name: str, script: Path) -> list[Result]:
    """A script prints "rival ROW OURS=NS,NS,... THEIRS=NS,NS,..." for each of its rows.

    ROW:1.15 asks for 1.15 times their speed.
    """
    command = shlex.join([str(script), machine.address, machine.ia, str(min(machine.runs, 2))])
    results = []
    for line in machine.shell(f"MODULES=$BUILD {command}").splitlines():
        if not line.startswith("rival "):
            continue
        try:
            _, row, *sides = line.split()
            row, _, lead = row.partition(":")
            ours, theirs = (Series(label, [float(value) for value in values.split(",")])
                            for label, values in (side.split("=") for side in sides))
        except ValueError:
            raise BenchError(f"{script.name} printed a malformed row: {line!r}") from None
        target = 1 / float(lead) if lead else RATIO_TO_RIVAL
        results.append(Result(f"{name}/{row}", machine.unit, theirs, ours, round(target, 3)))
    if not results:
        raise BenchError(f"{script.name} printed no row")
    return results


def transfer_rows() -> Iterator[Row]:
    for op, (size, count), depth, mode in product(OPS, COUNTS.items(), DEPTHS, MODES):
        job: dict[str, Any] = {"op": op, "size": size, "depth": depth, "mode": mode,
                               "count": max(count, depth)}
        if size > 4 * KIB:
            job.update(runs=1 if size * depth > MIB else 3, warm_up=0)
        elif mode != "poll":
            job["target"] = RATIO_TO_VERBS
        # A megabyte hides the way of completion.
        if size < MIB or mode == "process":
            yield Row(f"{op}/{size_name(size)}/depth{depth}/{mode}", partial(against_verbs, **job))


def call(machine: Machine, name: str, mode: str) -> list[Result]:
    """A call and its reply, against the bare ping-pongs."""
    verbs, dat, rpc = (timed(machine, twin, op="send", size=64, depth=1, mode=mode,
                             count=machine.enough(COUNTS[64])) for twin in (*TWINS, "rpc"))
    return [Result(name, machine.unit, dat, rpc, RATIO_TO_VERBS),
            Result(f"{name}/verbs", machine.unit, verbs, rpc, RATIO_OF_CALL_TO_VERBS)]


def clients(machine: Machine, name: str, many: int) -> list[Result]:
    one, more = (timed(machine, "rpc", str(count), op="send", size=64, depth=1, mode="softirq",
                       count=machine.enough(256), connections=count) for count in (1, many))
    return [Result(name, machine.unit, one, more, RATIO_AT_SCALE)]


def adapter_rows(connect: float = RATIO_TO_RDMA_CM) -> Iterator[Row]:
    """The rows for any adapter that moves data."""
    yield Row("connect", partial(against_verbs, target=connect, test="connect", count=16))
    for size in (4 * KIB, MIB):
        yield Row(f"register/{size_name(size)}",
                  partial(against_verbs, test="register", size=size, count=64,
                          target=RATIO_OF_LARGE_REGISTRATION if size == MIB else None))
        yield Row(f"bind/{size_name(size)}",
                  partial(against_verbs, op="bind", mode="softirq", size=size, count=64))
    yield from transfer_rows()
    for mode in ("softirq", "process"):
        yield Row(f"call/64/{mode}", partial(call, mode=mode))
    yield Row("call/allocations", partial(allocations, ours="rpc", op="send", size=64, depth=1,
                                          mode="softirq"))
    yield Row("call/clients", partial(clients, many=256))
    for mode in ("poll", "process"):
        yield Row(f"connections/{mode}",
                  partial(at_scale, what="connections", many=1000, mode=mode))
        # What of that growth is the transport's own.
        yield Row(f"connections/{mode}/verbs",
                  partial(at_scale, what="connections", many=1000, mode=mode, twin="verbs"))
    yield Row("regions", partial(at_scale, what="regions", many=100_000))
    yield Row("memory/1000", partial(memory, connections=1000))


def ud_connect(machine: Machine, name: str) -> list[Result]:
    """The job's first connection, which is not timed, makes the peer known."""
    verbs, dat = (timed(machine, twin, test="connect", count=16, cm=cm)
                  for twin, cm in zip(TWINS, ("rdma", "ud")))
    return [Result(name, machine.unit, verbs, dat, RATIO_OF_UD_MANAGER)]


def ud_burst(machine: Machine, name: str, many: int) -> list[Result]:
    few, more = (timed(machine, "dat", f"{count:,}", test="connect", cm="ud", burst=1, count=count,
                       runs=min(machine.runs, 3), warm_up=0) for count in (10, many))
    return [Result(name, machine.unit, few, more, RATIO_AT_SCALE)]


def datagrams(machine: Machine, name: str, mode: str) -> list[Result]:
    verbs, dat = (timed(machine, f"{twin}_ud", twin, op="send", size=64, depth=1, mode=mode,
                        count=machine.enough(COUNTS[64])) for twin in TWINS)
    return [Result(name, machine.unit, verbs, dat, RATIO_TO_VERBS)]


def ud_rows() -> Iterator[Row]:
    """The rows for InfiniBand and RoCE."""
    yield Row("ud/connect", ud_connect)
    yield Row("ud/connect/1000", partial(ud_burst, many=1000))
    for mode in ("softirq", "process"):
        yield Row(f"ud/datagram/64/{mode}", partial(datagrams, mode=mode))


def rival_rows() -> Iterator[Row]:
    if shutil.which("dapltest"):
        yield Row("dapltest", partial(rival, script=TOP / "scripts/bench/dapltest.sh"))
    for script in sorted(TOP.glob("samples/*/bench.sh")):
        yield Row(script.parent.name, partial(rival, script=script))


def calls(machine: Machine, twin: str, part: str, **job: Any) -> Series:
    return timed(machine, twin, part=part, test="calls", count=machine.enough(256),
                 verify=0, **job)


def own_post(machine: Machine, name: str, part: str, **job: Any) -> list[Result]:
    verbs, dat = (calls(machine, twin, part, mode="poll", depth=1, **job) for twin in TWINS)
    return [Result(name, machine.unit, verbs, dat, OWN_INSTRUCTIONS, difference=True)]


def own_long_post(machine: Machine, name: str, target: int = OWN_INSTRUCTIONS_LONG_WAY,
                  size: int = 4 * KIB, **job: Any) -> list[Result]:
    verbs, dat = (calls(machine, f"{twin}_long", "post", mode="poll", depth=1, op="write",
                        size=size, **job) for twin in TWINS)
    return [Result(name, machine.unit, verbs, dat, target, difference=True)]


def own_post_after_tracing(machine: Machine, name: str) -> list[Result]:
    """The size is this row's own, so that no earlier job stands in for it."""
    machine.shell("t=/sys/kernel/tracing; mountpoint -q $t || mount -t tracefs none $t;"
                  " echo 1 >$t/events/kdapl/enable && echo 0 >$t/events/kdapl/enable")
    return own_long_post(machine, name, size=2 * KIB)


def own_completion(machine: Machine, name: str, mode: str, depth: int) -> list[Result]:
    """A write from post to completion, less the post.

    The post is timed in polling mode, where no upcall can run inside it.
    """
    sides = []
    for twin in TWINS:
        job = partial(calls, machine, twin, op="write", size=4 * KIB, depth=depth)
        whole, post = job("", mode=mode), job("post", mode="poll").median
        share = whole.median / (whole.median - post)
        sides.append(Series(twin, [value - post for value in whole.values],
                            {function: part * share for function, part in whole.profile.items()}))
    return [Result(name, machine.unit, sides[0], sides[1], OWN_INSTRUCTIONS, difference=True)]


def allocations(machine: Machine, name: str, ours: str = "dat", **job: Any) -> list[Result]:
    """Every allocation in the machine during 1,024 operations."""
    verbs, dat = (Series(twin, [machine.run(twin, allocations=1, verify=0, count=1024, runs=1,
                                            **job)["allocations"]]) for twin in ("verbs", ours))
    return [Result(name, "allocations", verbs, dat, 0, difference=True)]


def memory(machine: Machine, name: str, connections: int) -> list[Result]:
    """What one end of an idle connection takes from the machine.

    The baseline has queues as deep as the provider's, so the adapter's share cancels.
    """
    job = {"memory": 1, "verify": 0, "runs": 1, "warm_up": 0, "connections": connections}
    verbs, dat = (Series(twin, [machine.run(twin, spare=spare, **job)["memory"] / connections / 2])
                  for twin, spare in zip(TWINS, (SPARE_REQUESTS, 0)))
    return [Result(name, "bytes", verbs, dat, OWN_BYTES, difference=True)]


def own_rows() -> Iterator[Row]:
    """The rows for the test adapter, which completes work at once and so hides nothing."""
    for op in OPS:
        yield Row(f"post/{op}", partial(own_post, part="post", op=op, size=4 * KIB))
    yield Row("post/send-inline", partial(own_post, part="post", op="send", size=64))
    yield Row("post/receive", partial(own_post, part="post_recv", op="send", size=4 * KIB))
    yield Row("post/other-lmr", partial(own_long_post, target=OWN_INSTRUCTIONS, regions=2))
    yield Row("post/segments", partial(own_long_post, segments=2))
    yield Row("post/fence", partial(own_long_post, fence=1))
    yield Row("post/tracing-off", own_post_after_tracing)
    for mode, depth in product(MODES, DEPTHS):
        yield Row(f"completion/depth{depth}/{mode}",
                  partial(own_completion, mode=mode, depth=depth))
    for op, mode in product(OPS, MODES):
        yield Row(f"allocations/{op}/{mode}", partial(allocations, op=op, mode=mode, depth=4))
    yield Row("allocations/bind", partial(allocations, op="bind", mode="softirq", size=4 * KIB))
    yield Row("regions", partial(at_scale, what="regions", many=100_000, verify=0))
    for count in (1000, 10_000):
        yield Row(f"memory/{count}", partial(memory, connections=count))


def plan(real_adapter: bool) -> dict[str, list[Row]]:
    """The rows of each setting of machine.py, whose name starts theirs."""
    if real_adapter:
        return {"adapter": list(adapter_rows())}
    return {"strict": list(own_rows()),
            "siw": [*adapter_rows(RATIO_TO_RDMA_CM_ON_SIW), *rival_rows()],
            "rxe": [*adapter_rows(), *ud_rows(), *rival_rows()], "ib": list(ud_rows())[:2],
            "bounced": [Row("post/sync", partial(own_long_post, size=128, sync=1))],
            "rxe-wall": [Row("perftest", partial(rival, script=TOP / "scripts/bench/perftest.sh"))]}
