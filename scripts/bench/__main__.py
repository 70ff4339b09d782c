# SPDX-License-Identifier: GPL-2.0-only
"""Measure DAT against raw verbs: in instructions in a guest, or in time on a real adapter.

The exit status is 1 if a row could not be measured. A missed target is only marked.
"""

import argparse
import ipaddress
import json
import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Iterator

from testbed import TOP, BedError, Options, boot
from testbed.guest import prepare_drivers

from .machine import SETTINGS, BenchError, Machine, in_guest, on_this_machine
from .plot import plot
from .result import HEADING, Result
from .rows import Row, plan

MAX_RUNS = 32
FOLDERS = ("scripts/bench", "ib_dat_provider/tests/strict", "kdapltest/module", "samples/datblk")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench", description=__doc__)
    add = parser.add_argument
    add("--rows", default="", metavar="REGEX", help="measure only the rows whose name matches")
    add("--list", action="store_true", help="name the rows and measure nothing")
    add("--runs", type=int, default=5, help="runs of each small row (default: 5)")
    add("--json", type=Path, metavar="FILE", help="write the results here too")
    add("--plot", type=Path, metavar="FILE", help="draw the transfer rows here, as SVG")
    add("--profile", action="store_true",
        help="show the functions whose cost differs; sampling inflates the totals")
    add("--address", type=ipaddress.ip_address,
        help="use this machine's adapter with this address, in wall time; needs root")
    add("--modules", type=Path, default=TOP, metavar="FOLDER",
        help="with --address: the tree that holds the built modules")
    arguments = parser.parse_args()
    if not 1 <= arguments.runs <= MAX_RUNS:
        parser.error(f"--runs must be from 1 to {MAX_RUNS}")
    for path in (arguments.json, arguments.plot):
        if path and (path.is_dir() or not path.parent.is_dir()):
            parser.error(f"{path} cannot be written")
    return arguments


def choose(arguments: argparse.Namespace) -> dict[str, list[Row]]:
    try:
        wanted = re.compile(arguments.rows).search
    except re.error as error:
        raise BenchError(f"--rows is no regular expression: {error}") from None
    chosen: dict[str, list[Row]] = {}
    for transport, rows in plan(bool(arguments.address)).items():
        for row in rows:
            if wanted(name := f"{transport}/{row.name}"):
                chosen.setdefault(transport, []).append(replace(row, name=name))
    if not chosen:
        raise BenchError("no row has such a name; --list shows them")
    return chosen


def machines(arguments: argparse.Namespace, settings: list[str],
             stack: ExitStack) -> Iterator[Machine]:
    if arguments.address:
        yield stack.enter_context(on_this_machine(str(arguments.address), arguments.modules))
        return
    for setting in settings:
        prepare_drivers(Options(), SETTINGS[setting][0])
    for options, group in groupby(settings, lambda setting: SETTINGS[setting][1]):
        stack.close()
        guest = stack.enter_context(boot("6.12", "none", build=FOLDERS, **options))
        for setting in group:
            yield in_guest(guest, SETTINGS[setting][0])


def measure(machine: Machine, row: Row, results: list[Result], failures: dict[str, str]) -> None:
    try:
        for result in row.measure(machine, row.name):
            results.append(result)
            print(result.as_text(), flush=True)
    except BenchError as error:
        failures[row.name] = str(error)
        print(f"{row.name:<38}FAILED: {error}", flush=True)


def save(arguments: argparse.Namespace, results: list[Result], failures: dict[str, str]) -> None:
    if arguments.json:
        report = {"rows": [result.as_json() for result in results], "failures": failures}
        arguments.json.write_text(json.dumps(report, indent=1) + "\n")
    if arguments.plot:
        arguments.plot.write_text(plot(results))


def main() -> int:
    arguments = parse_arguments()
    chosen = choose(arguments)
    if arguments.list:
        print("\n".join(row.name for rows in chosen.values() for row in rows))
        return 0

    results: list[Result] = []
    failures: dict[str, str] = {}
    try:
        with ExitStack() as stack:
            for machine, rows in zip(machines(arguments, list(chosen), stack), chosen.values()):
                machine.runs, machine.profile = arguments.runs, arguments.profile
                print(f"\nMedians, in {machine.unit} unless the row names another unit\n{HEADING}")
                for row in rows:
                    measure(machine, row, results, failures)
    finally:
        if results or failures:
            save(arguments, results, failures)
    verdicts = [result.met for result in results]
    print(f"\n{len(results)} rows: {verdicts.count(True)} targets met, "
          f"{verdicts.count(False)} missed, {len(failures)} rows failed")
    return int(bool(failures))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, BedError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
