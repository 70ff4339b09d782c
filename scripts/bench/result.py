# SPDX-License-Identifier: GPL-2.0-only
"""A measured row, and its forms as text and as JSON."""

import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Optional

HEADING = (f"{'row':<38}{'baseline':>23} {'spread':>6}{'measured':>23} {'spread':>6}"
           f"{'result':>9}  target")


@dataclass
class Series:
    """One value for each run of one side of a comparison."""

    label: str
    values: list[float]
    profile: dict[str, float] = field(default_factory=dict)     # function: its share

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def spread(self) -> float:
        """The range of the runs, as a part of their median."""
        return (max(self.values) - min(self.values)) / abs(self.median or 1)

    def as_text(self) -> str:
        return f"{self.label:>11} {self.median:>11,.0f} {self.spread:>6.1%}"

    def as_json(self) -> dict[str, Any]:
        return {"label": self.label, "median": self.median, "spread": self.spread,
                "values": self.values, **({"profile": self.profile} if self.profile else {})}


@dataclass
class Result:
    """Two costs, compared by their ratio or by their difference. Less is better."""

    name: str
    unit: str
    baseline: Series
    measured: Series
    target: Optional[float] = None
    difference: bool = False

    @property
    def value(self) -> float:
        if self.difference:
            return self.measured.median - self.baseline.median
        return self.measured.median / self.baseline.median

    @property
    def met(self) -> Optional[bool]:
        return None if self.target is None else self.value <= self.target

    def as_text(self) -> str:
        value = f"{self.value:+,.0f}" if self.difference else f"{self.value:.3f}"
        verdict = "" if self.target is None else f"{self.target:g}{'' if self.met else ' MISSED'}"
        line = f"{self.name:<38}{self.baseline.as_text()}{self.measured.as_text()}{value:>9}"
        return "\n".join([f"{line}  {verdict}".rstrip(), *self._profile_lines()])

    def _profile_lines(self, limit: int = 24) -> list[str]:
        """The functions whose cost differs most between the two sides."""
        change: Counter[str] = Counter()
        for sign, series in ((-1, self.baseline), (1, self.measured)):
            for function, share in series.profile.items():
                change[function] += round(sign * share * series.median)
        largest = sorted(change, key=lambda function: -abs(change[function]))[:limit]
        return [f"{change[function]:>+14,}  {function}"
                for function in sorted(largest, key=lambda function: -change[function])]

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "unit": self.unit, "baseline": self.baseline.as_json(),
                "measured": self.measured.as_json(),
                "difference" if self.difference else "ratio": self.value,
                "target": self.target, "met": self.met}
