# SPDX-License-Identifier: GPL-2.0-only
"""The transfer rows as an SVG picture: a panel for each transport and operation."""

import math
from dataclasses import dataclass
from typing import Iterator

from .result import Result
from .rows import COUNTS, DEPTHS, MODES, OPS, RATIO_TO_VERBS, size_name

COLOURS = dict(zip(MODES, ("#0072b2", "#d55e00", "#009e73")))
DASHES = dict(zip(DEPTHS, ("none", "5 3")))
SIZES = [size_name(size) for size in COUNTS]
WIDTH, HEIGHT = 230, 170        # of a panel
LEFT, TOP, GAP = 50, 80, 56


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{text}</text>'


def _line(points: list[tuple[float, float]], colour: str, dashes: str = "none") -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-dasharray="{dashes}"/>'


@dataclass
class Panel:
    """low and high are the ends of the vertical axis, in percent."""

    left: float
    top: float
    low: int
    high: int
    step: int

    def x(self, size: str) -> float:
        return self.left + WIDTH * (SIZES.index(size) + 0.5) / len(SIZES)

    def y(self, ratio: float) -> float:
        return self.top + HEIGHT * (self.high - 100 * ratio) / (self.high - self.low)

    def rule(self, ratio: float, colour: str, dashes: str = "none") -> str:
        return _line([(self.left, self.y(ratio)), (self.left + WIDTH, self.y(ratio))],
                     colour, dashes)

    def draw(self, prefix: str, ratios: dict[str, float]) -> Iterator[str]:
        yield _text(self.left + WIDTH / 2, self.top - 8, prefix.replace("/", ": "))
        for percent in range(self.low, self.high + 1, self.step):
            yield self.rule(percent / 100, "#444" if percent == 100 else "#ddd")
            yield _text(self.left - 5, self.y(percent / 100) + 4, f"{percent / 100:.2f}", "end")
        yield self.rule(RATIO_TO_VERBS, "#000", "1 3")
        for size in SIZES:
            yield _text(self.x(size), self.top + HEIGHT + 16, size)
        for mode, colour in COLOURS.items():
            for depth, dashes in DASHES.items():
                names = {size: f"{prefix}/{size}/depth{depth}/{mode}" for size in SIZES}
                points = [(self.x(size), self.y(ratios[name]))
                          for size, name in names.items() if name in ratios]
                yield _line(points, colour, dashes)
                for x, y in points:
                    yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2" fill="{colour}"/>'


def _legend() -> Iterator[str]:
    keys = [*((mode, colour, "none") for mode, colour in COLOURS.items()),
            *((f"depth {depth}", "#444", dashes) for depth, dashes in DASHES.items()),
            ("target to 4K", "#000", "1 3")]
    for index, (label, colour, dashes) in enumerate(keys):
        x = LEFT + 115 * index
        yield _line([(x, 42), (x + 26, 42)], colour, dashes)
        yield _text(x + 32, 46, label, "start")


def plot(results: list[Result]) -> str:
    ratios = {result.name: result.value for result in results if result.name.split("/")[1] in OPS}
    transports = list(dict.fromkeys(name.split("/")[0] for name in ratios))
    percents = [100 * ratio for ratio in (1, RATIO_TO_VERBS, *ratios.values())]
    step = next((step for step in (1, 2, 5, 10, 20) if max(percents) - min(percents) < 8 * step),
                50)
    low, high = math.floor(min(percents) / step) * step, math.ceil(max(percents) / step) * step

    parts = [_text(LEFT, 22, "Cost of an operation in DAT over its cost in raw verbs, "
                             "by size in bytes. Lower is better.", "start"), *_legend()]
    for row, transport in enumerate(transports):
        for column, op in enumerate(OPS):
            panel = Panel(LEFT + column * (WIDTH + GAP), TOP + row * (HEIGHT + GAP),
                          low, high, step)
            parts += panel.draw(f"{transport}/{op}", ratios)
    size = (f'width="{LEFT + len(OPS) * (WIDTH + GAP) - GAP + 15}" '
            f'height="{TOP + len(transports) * (HEIGHT + GAP) - GAP // 2}"')
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" '
                      'font-size="12">', "<!-- SPDX-License-Identifier: GPL-2.0-only -->",
                      f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
