"""Draws each run's top-1 against its training time."""

import argparse
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure


def curve(run: Path) -> tuple[np.ndarray, np.ndarray]:
    """Minutes, and top-1 in percent."""
    _, hours, top1, _ = np.loadtxt(run / "results.tsv", skiprows=1, ndmin=2).T
    return 60 * hours, top1


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/plot", description=__doc__)
    parser.add_argument("output", type=Path, help="an SVG file")
    parser.add_argument("runs", type=Path, nargs="+", help="model folders, whose names label the curves")
    parser.add_argument("--target", type=float, help="a percentage to mark")
    parser.add_argument(
        "--peer",
        nargs=2,
        metavar=("LABEL", "RATIO"),
        help="also draw the first run as it would go if each step took RATIO times as long",
    )
    options = parser.parse_args()
    matplotlib.rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for run in options.runs:
        axes.plot(*curve(run), marker=".", label=run.name)
    if options.peer:
        label, ratio = options.peer
        minutes, top1 = curve(options.runs[0])
        axes.plot(float(ratio) * minutes, top1, linestyle=":", label=label)
    if options.target:
        axes.axhline(options.target, color="grey", linestyle="--", label=f"{options.target}%")
    axes.set(xlabel="Minutes of training", ylabel="Top-1 (%)", xlim=0)
    axes.legend(loc="lower right")
    figure.savefig(options.output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
