"""Draws each run's top-1 against its training time."""

import argparse
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/plot", description=__doc__)
    parser.add_argument("output", type=Path, help="an SVG file")
    parser.add_argument("runs", type=Path, nargs="+", help="model folders, whose names label the curves")
    parser.add_argument("--target", type=float, help="a percentage to mark")
    options = parser.parse_args()
    matplotlib.rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for run in options.runs:
        _, hours, top1, _ = np.loadtxt(run / "results.tsv", skiprows=1, ndmin=2).T
        axes.plot(60 * hours, top1, marker=".", label=run.name)
    if options.target:
        axes.axhline(options.target, color="grey", linestyle="--", label=f"{options.target}%")
    axes.set(xlabel="Minutes of training", ylabel="Top-1 (%)", xlim=0)
    axes.legend(loc="lower right")
    figure.savefig(options.output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
