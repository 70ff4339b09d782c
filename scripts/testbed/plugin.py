# SPDX-License-Identifier: GPL-2.0-only
"""pytest's side of the test bed: the "on" mark, the fixtures and the count.

Tests are sorted so that those which need the same guest follow each other.
That guest lives until the last of them ends or it fails, and the verdict on
it is passed in the teardown of that last test.
"""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Callable, Generator, Iterator, Optional

import pytest

from . import host, ktap
from .guest import Guest, power, prepare_drivers
from .machine import Options


@dataclass(frozen=True)
class Place:
    """Where a test runs."""

    options: Options
    count: int
    transports: str
    load: bool
    fresh: bool

    @property
    def boot(self) -> tuple[Options, int]:
        return self.options, self.count


class Pool:
    """The guests that are running now."""

    def __init__(self) -> None:
        self.guests: list[Guest] = []
        self._stack = ExitStack()

    def take(self, place: Place) -> list[Guest]:
        if not self.guests:
            self.guests = self._stack.enter_context(power(*place.boot))
        for guest in self.guests:
            guest.reset(place.transports, place.load)
        return self.guests

    def release(self, keep: bool) -> None:
        """Raise what went wrong in the guests, unless a test has already seen it."""
        sound = [guest for guest in self.guests if not (guest.crashed or guest.machine.failure)]
        keep = keep and sound == self.guests
        try:
            for guest in sound:
                guest.pause(False)
            for guest in sound:
                if keep:
                    guest.settle()
                else:
                    guest.finish()
        except BaseException:
            keep = False
            raise
        finally:
            if not keep:
                self.close()

    def close(self) -> None:
        self.guests = []
        self._stack.close()


POOL = Pool()


def place_of(item: Optional[pytest.Item]) -> Optional[Place]:
    callspec = getattr(item, "callspec", None)
    return callspec.params.get("place") if callspec else None


def shares_boot(item: pytest.Item, nextitem: Optional[pytest.Item]) -> bool:
    this, following = place_of(item), place_of(nextitem)
    return bool(this and following and this.boot == following.boot
                and not this.fresh and not following.fresh)


def is_at_hand(kernel: str) -> bool:
    """Backports drop old kernels and go offline. Any other kernel must be there."""
    return kernel != "new" or host.is_available("siw-new")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--slow", action="store_true", help="run the tests marked slow too")
    parser.addoption("--quick", action="store_true", help="boot debug kernels without kmemleak")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "place" not in metafunc.fixturenames:
        return
    default = "debug/rxe" if "kunit" in metafunc.fixturenames else "6.12/rxe"
    mark = metafunc.definition.get_closest_marker("on") or pytest.mark.on(default).mark
    settings = dict(mark.kwargs)
    slow = settings.pop("slow", ())
    load, fresh = settings.pop("load", True), settings.pop("fresh", False)
    count = 2 if "pair" in metafunc.fixturenames else 1
    places = []
    for name in [*mark.args, *slow]:
        kernel, _, transports = name.partition("/")
        options = Options(kernel, **settings)
        if metafunc.config.getoption("quick"):
            options = replace(options, leaks=False)
        places.append(pytest.param(Place(options, count, transports or "rxe", load, fresh),
                                   id=name, marks=[pytest.mark.slow] * (name in slow)))
    metafunc.parametrize("place", places)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    def order(item: pytest.Item) -> tuple[Any, ...]:
        place = place_of(item)
        return (repr(place.boot), place.fresh, place.transports, place.load) if place else ()

    if not config.getoption("slow"):
        config.hook.pytest_deselected(
            items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    items.sort(key=order)


def pytest_runtest_setup(item: pytest.Item) -> None:
    """A test names its kernel in its place, or in a parameter called "kernel"."""
    place = place_of(item)
    named = getattr(getattr(item, "callspec", None), "params", {}).get("kernel", "")
    if not is_at_hand(place.options.kernel if place else named):
        pytest.skip("the newest kernel could not be fetched from Debian 13's backports")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed:
        for guest in POOL.guests:
            report.sections.append(("kernel log", "\n".join(guest.log().splitlines()[-60:])))


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item: pytest.Item, nextitem: Optional[pytest.Item]) -> None:
    POOL.release(keep=shares_boot(item, nextitem))


def pytest_unconfigure(config: pytest.Config) -> None:
    POOL.close()
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats and not config.getoption("collectonly"):
        passed, failed, errors, skipped = (len(reporter.stats.get(outcome, []))
                                           for outcome in ("passed", "failed", "error", "skipped"))
        reporter.write_line(f"{passed} passed, {failed + errors} failed"
                            + f", {skipped} skipped" * bool(skipped))


@pytest.fixture(scope="session")
def drivers(request: pytest.FixtureRequest) -> None:
    """A shared guest needs, when it boots, the drivers of all its tests."""
    for place in filter(None, map(place_of, request.session.items)):
        if is_at_hand(place.options.kernel):
            prepare_drivers(place.options, place.transports)


@pytest.fixture
def guest(place: Place, drivers: None) -> Guest:
    """A guest in each place that the test's "on" mark names."""
    return POOL.take(place)[0]


@pytest.fixture
def pair(place: Place, drivers: None) -> tuple[Guest, ...]:
    """Two guests that are wired to each other."""
    return tuple(POOL.take(place))


@pytest.fixture
def kunit(guest: Guest, request: pytest.FixtureRequest) -> Iterator[Callable[..., list[ktap.Case]]]:
    """kunit(module, **parameters) runs a KUnit module, and counts each case as a test."""
    item = request.node
    reports: list[pytest.TestReport] = []

    def run(module: str, timeout: float = 900, only: Optional[str] = None,
            **parameters: object) -> list[ktap.Case]:
        cases = []
        for case in ktap.run(guest, module, timeout, only, parameters):
            cases.append(case)
            why: Any = {"passed": None, "failed": case.detail or "it failed",
                        "skipped": (str(item.path), 0, f"{case.name}: {case.detail}")}
            reports.append(pytest.TestReport(
                f"{item.nodeid}::{case.name}", (item.location[0], None, case.name), {},
                case.outcome, why[case.outcome], "call"))
        return cases

    yield run
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
