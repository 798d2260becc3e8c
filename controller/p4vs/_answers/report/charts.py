"""A line chart whose plot stretches to any width, while its labels stay ordinary text."""

from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from p4vs._answers.report.markup import tag

_SIZE = 1000  # of the plot, in its own units
_MOST_BANDS = 5


class Axis(NamedTuple):
    end: float
    label: Callable[[float], str]
    title: str = ""
    step: float = 0  # between labels; by default a round number

    def ticks(self) -> list[float]:
        step = self.step or _round_step(self.end)
        return [step * number for number in range(int(self.end / step) + 1)]

    def labels(self) -> list[Element]:
        return [tag("span", self.label(tick), style=f"--at: {tick / self.end:.2%}") for tick in self.ticks()]

    def place(self, value: float) -> float:
        return round(value / self.end * _SIZE, 1)


def _round_step(end: float) -> int:
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return int(next(step for step in steps if step * _MOST_BANDS >= end))


def round_end(largest: int) -> int:
    """The least end of an axis that holds `largest`, and has a label."""
    step = _round_step(largest)
    return max(-(-largest // step), 1) * step


def chart(name: str, remark: str, points: Sequence[tuple[float, float]], across: Axis, up: Axis) -> Element:
    """Each point's value holds from the point before it, or from zero, up to its own place."""
    edges = [0, *(across.place(x) for x, _ in points)]
    heights = [_SIZE - up.place(y) for _, y in points]
    steps = " ".join(f"V{height:g} H{edge:g}" for height, edge in zip(heights, edges[1:], strict=True))
    grid = " ".join(f"M0,{_SIZE - up.place(tick):g} H{_SIZE}" for tick in up.ticks())
    readings = (
        tag(
            "rect",
            tag("title", f"{up.label(y)} at {across.label(x)}"),
            x=left,
            width=f"{right - left:.1f}",
            height=_SIZE,
        )
        for (x, y), (left, right) in zip(points, pairwise(edges), strict=True)
    )
    plot = tag(
        "svg",
        tag("path.grid", d=grid),
        tag("path.area", d=f"M0,{_SIZE} {steps} V{_SIZE} Z"),
        tag("path.line", d=f"M0,{heights[0]:g} {steps}"),
        *readings,
        viewBox=f"0 0 {_SIZE} {_SIZE}",
        preserveAspectRatio="none",
        role="img",
        aria_label=f"{name}, ending at {up.label(points[-1][1])}",
    )
    return tag(
        f"figure.card.{name.lower().replace(' ', '-')}",
        tag("figcaption", tag("h2", name), tag("p.quiet", remark)),
        tag(
            "div.chart",
            tag("div.up", *up.labels()),
            plot,
            tag("div.across", *across.labels()),
            tag("p.unit", across.title),
        ),
    )
