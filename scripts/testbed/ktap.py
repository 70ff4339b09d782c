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
FILTER = "/sys/module/kunit/parameters/filter_glob"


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

    only is a pattern such as "suite.case*"; Linux 6.1 cannot filter.
    """
    first = len(guest.machine.log)
    try:
        if only:
            guest.run(f"printf %s {shlex.quote(only)} >{FILTER}")
        guest.load(module, timeout, True, **parameters)
        guest.run(f"rmmod {shlex.quote(module)}" + (f" && printf '*' >{FILTER}" if only else ""))
    except GuestError:
        yield from parse(guest.machine.log[first:])
        raise
    cases = list(parse(guest.machine.log[first:]))
    if not cases:
        raise GuestError(f"{module} ran no KUnit case")
    yield from cases
