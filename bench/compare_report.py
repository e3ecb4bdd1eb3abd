"""The tables and the chart of compare.py."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

from common import spread
from compare_workloads import Workload


@dataclass
class Side:
    """An engine in one precision."""

    name: str
    precision: str = ""  # as the engine reports it
    speeds: list[float] = field(default_factory=list)  # images a second, in each round
    peak_memory: float = 0  # in bytes, or 0 if it was not measured

    @property
    def label(self) -> str:
        return f"{self.name}, {self.precision}"

    @property
    def median(self) -> float:
        return statistics.median(self.speeds)


@dataclass
class Result:
    workload: Workload
    ours: Side  # at our default
    ours_fp32: Side  # the same object, where the default is fp32
    other_build: Side | None
    peers: list[Side]

    @property
    def sides(self) -> list[Side]:
        fp32 = [] if self.ours_fp32 is self.ours else [self.ours_fp32]
        return [self.ours, *fp32, *([self.other_build] if self.other_build else []), *self.peers]

    @property
    def fastest_peer(self) -> Side | None:
        return max(self.peers, key=lambda peer: peer.median, default=None)


def speed(side: Side) -> str:
    return spread(side.speeds, 2 if max(side.speeds) < 100 else 0)


def ratio(ours: Side, theirs: Side) -> str:
    return spread([a / b for a, b in zip(ours.speeds, theirs.speeds, strict=True)])


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_headings(*headings: str) -> None:
    print_row(*headings)
    print("|---" * len(headings) + "|", flush=True)


def print_table_headings() -> None:
    print_headings("Workload", "Engine", "Images/s: median (range)", "Our default's speed over theirs")


def print_table_rows(result: Result) -> None:
    print_row(result.workload.title, result.ours.label, speed(result.ours), "")
    for side in result.sides[1:]:
        if side is result.fastest_peer:
            print_row("", f"**{side.label}** (fastest peer)", speed(side), f"**{ratio(result.ours, side)}**")
        else:
            print_row("", side.label, speed(side), ratio(result.ours, side))


def memory_note(result: Result) -> str:
    sizes = (f"{side.label}: {side.peak_memory / 2**30:.2f}" for side in result.sides if side.peak_memory)
    return f"{result.workload.title}, peak resident GiB. {'; '.join(sizes)}."


def print_summary(results: list[Result]) -> None:
    headings = ["Workload", "Our images/s", "Our type", "Fastest peer", "Our speed over theirs"]
    if results[0].other_build:
        headings.append("Our fp32 over the other build's")
    print_headings(*headings)
    for result in results:
        ours, peer = result.ours, result.fastest_peer
        cells = [result.workload.title, speed(ours), ours.precision]
        cells += [peer.label, ratio(ours, peer)] if peer else ["none ran", ""]
        if result.other_build:
            cells.append(ratio(result.ours_fp32, result.other_build))
        print_row(*cells)


def draw_chart(results: list[Result], path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    inches = [0.5 + 0.22 * len(result.sides) for result in results]
    figure, panels = plt.subplots(
        len(results), squeeze=False, figsize=(8, sum(inches)), height_ratios=inches, layout="constrained"
    )
    for panel, result in zip(panels.flat, results, strict=True):
        sides, fastest = result.sides, result.fastest_peer
        bars = panel.barh([side.label for side in sides], [side.median for side in sides], color="#c3cad1")
        panel.bar_label(bars, fmt=lambda speed: f"{speed:.1f}" if speed < 100 else f"{speed:.0f}", padding=3)
        bars[0].set_color("#1f6feb")
        if fastest:
            bars[sides.index(fastest)].set_color("#57606a")
        panel.set_title(f"{result.workload.title} (images/s)", loc="left", fontsize=10)
        panel.invert_yaxis()
        panel.set_xticks([])
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})
