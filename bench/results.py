"""What a run is asked for, and how it shows what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

Curves = Mapping[str, Sequence[tuple[float, float]]]  # by contender


class Axis(NamedTuple):
    label: str
    scale: str = "linear"


def report(name: str, contender: str, figure: str) -> None:
    print(f"{name:<30}{contender:<16}{figure}", flush=True)


@dataclass(frozen=True)
class Run:
    targets: list[str]
    warm_up: float
    out: Path

    def plot(self, name: str, panels: Mapping[str, Curves], across: Axis, up: Axis, marker: str = "o") -> None:
        figure = Figure(figsize=(1 + 4 * len(panels), 3.6), layout="constrained")
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (title, curves) in zip(row, panels.items(), strict=True):
            for contender, points in curves.items():
                axes.plot(*zip(*points, strict=True), marker=marker, markersize=4, label=contender)
            axes.set(title=title, xlabel=across.label, xscale=across.scale, yscale=up.scale)
            axes.grid(alpha=0.3)
        row[0].set(ylabel=up.label, ylim=(0 if up.scale == "linear" else None, None))
        row[0].legend()
        self.out.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.out / f"{name}.png", dpi=110)
