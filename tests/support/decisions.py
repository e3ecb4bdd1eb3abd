"""Data on which a tiny model makes some mistakes, and what the commands say about it."""

import csv
import json
from pathlib import Path

import numpy as np
from PIL import Image
from support.data import COLOURS, TINY, encoded, write

LABELS = ["miner", "phoma", "rust"]
SHORT = [*TINY, "--train_steps", 40]
# Of `leaves`, in format version 3, with thresholds and --unknown 0.05. And an image unlike any of those.
CALIBRATED_EXPORT = Path(__file__).parents[1] / "fixtures/version3/export"
STRIPES = encoded(Image.fromarray(np.uint8(255 * (np.indices((20, 24))[1] // 2 % 2))), "PNG")


def tinted(colour, random, spread):
    pixels = colour + random.normal(0, spread, 3) + random.integers(-30, 31, (20, 24, 3))
    return encoded(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), "PNG")


def overlapping_folders(root, colours=COLOURS):
    """Of each class, 30 training, 40 validation and 20 test images."""
    random = np.random.default_rng(0)
    for split, count in {"train": 30, "val": 40, "test": 20}.items():
        for name, colour in colours.items():
            for number in range(count):
                write(root / split / name / f"{number}.png", tinted(colour, random, 55))
    return root


def leaves(root, spread=35):
    """Each label brightens one channel. Returns (file, labels, split) for each row of leaves.csv."""
    random = np.random.default_rng(0)
    rows, lines = [], [",".join(["file", *LABELS, "split"])]
    for number in range(176):
        marks = np.array([number >> bit & 1 for bit in range(3)])
        write(root / f"{number}.png", tinted(70 + 110 * marks, random, spread))
        split = ["train", "val", "test"][(number >= 80) + (number >= 144)]
        rows.append(
            (f"{number}.png", [label for label, mark in zip(LABELS, marks, strict=True) if mark], split)
        )
        lines.append(",".join([f"{number}.png", *map(str, marks), split]))
    (root / "leaves.csv").write_text("\n".join(lines))
    return rows


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def strict_run(resnet, root):
    """A run that calls nearly every defective part so, at the cost of many functional ones."""
    overlapping_folders(root / "data", {"defective": (150, 100, 100), "functional": (100, 140, 100)})
    resnet("train", "--data_dir", root / "data", *SHORT, "--model_dir", root / "run")
    resnet("calibrate", "--model_dir", root / "run", "--recall=defective=0.97")
    return root / "run"


def overruled_photo(resnet, run):
    """The line of `predict --json` for a photo that `strict_run` calls defective against the odds."""
    rows = json_lines(resnet("predict", "--json", "--model_dir", run, run.parent / "data/val"))
    return next(row for row in rows if row["labels"][0] == "defective" and row["probabilities"][0] < 0.5)


def csv_rows(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def answer_of(row):
    """The classes that a line of `predict --json` gives."""
    return sorted(
        index for index, present in zip(row["classes"], row.get("present", [True]), strict=False) if present
    )
