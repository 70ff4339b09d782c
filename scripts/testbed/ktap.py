# SPDX-License-Identifier: GPL-2.0-only
"""Run a KUnit module, and read its results from the kernel log."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Iterable, Iterator, Literal, Optional

from .guest import Guest
from .machine import GuestError

SUBTEST = re.compile(r"\s*# Subtest: (.*)")
RESULT = re.compile(r"( *)(ok|not ok) \d+ (?:- )?(.*?)(?: # SKIP ?(.*))?")
KUNIT_FILTER = "/sys/module/kunit/parameters/filter_glob"
# On a kernel without KUnit, the conformance suite's fixture runs the cases.
KIT_FILTER = "/sys/module/dat_kit/parameters/only"


@dataclass
class Case:
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str     # why it was skipped, or what it logged


@dataclass
class _Group:
    name: str
    outcomes: set[str] = field(default_factory=set)


def parse(lines: Iterable[str]) -> Iterator[Case]:
    """Each case, or each parameter of one. A suite that does not end has failed."""
    groups: list[_Group] = []
    logged: list[str] = []
    for line in lines:
        if start := SUBTEST.fullmatch(line):
            groups.append(_Group(start[1]))
            continue
        result = RESULT.fullmatch(line)
        if not result or not groups:
            logged.append(line)
            continue
        indent, verdict, name, skip = result.groups()
        inner = groups.pop().outcomes if len(indent) // 4 < len(groups) else set()
        path = ".".join([*(group.name for group in groups), name])
        case = Case(path, "passed", "\n".join(logged))
        if verdict != "ok":
            case.outcome = "failed"
        elif skip is not None:
            case.outcome, case.detail = "skipped", skip or "no reason was given"
        # A group's own line counts only if its members do not explain it.
        if not inner or (case.outcome == "failed" and "failed" not in inner):
            yield case
        if groups:
            groups[-1].outcomes.add(case.outcome)
        logged = []
    if groups:
        yield Case(".".join(group.name for group in groups), "failed",
                   "\n".join(["it did not finish", *logged[-60:]]))


def run(guest: Guest, module: str, timeout: float, only: Optional[str],
        parameters: dict[str, object]) -> Iterator[Case]:
    """Load and unload a module, and yield its cases even if the guest fails.

    only is a pattern such as "suite.case*".
    """
    switch = KUNIT_FILTER if guest.options.debug else KIT_FILTER
    first = len(guest.machine.log)
    try:
        if only:
            prepare = "" if guest.options.debug else "modprobe dat_kit && "
            guest.run(f"{prepare}printf %s {shlex.quote(only)} >{switch}")
        job = guest.load(module, timeout, False, **parameters)
        if not job.status:
            guest.unload(module)
        if only:
            guest.run(f"printf '*' >{switch}")
    except GuestError:
        yield from parse(guest.machine.log[first:])
        raise
    cases = list(parse(guest.machine.log[first:]))
    # Without KUnit a failed case fails the load too. Nothing else may.
    if not cases or (job.status and all(case.outcome != "failed" for case in cases)):
        raise GuestError(f"{module} ran no case, or did not load:\n{job.output}")
    yield from cases
