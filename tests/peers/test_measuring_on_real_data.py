"""The figures of docs/numbers.md and docs/anomalies.md, on the coffee leaves. `pytest -s` prints them."""

import random

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support.data import result
from support.decisions import csv_rows, json_lines

DISEASES = ["miner", "rust", "phoma", "cercospora"]
MARK_COLOURS = ["black", "white", "saddlebrown", "orange"]
MARK_RADIUS = 8


@pytest.fixture(scope="module")
def coffee(shared_data):
    return shared_data("coffee")


@pytest.mark.parametrize(
    "flags, least",
    [
        ([], 0.75),
        (["--pretrained=timm/mobilenetv3_large_100.ra_in1k"], 0.85),
        (["--pretrained=none", "--image_size=64"], 0.75),
    ],
)
def test_the_severity_of_a_leaf(resnet, coffee, tmp_path, flags, least):
    data = [coffee / "leaves.csv", "--label_column=severity", "--task=regression"]
    resnet("train", *data, *flags, "--model_dir", tmp_path)
    scores = result(resnet("eval", "--json", "--model_dir", tmp_path))
    print(flags, scores["per_column"])
    assert scores["r2"] >= least and 0.86 <= scores["interval_coverage"] <= 0.94


def leaves(coffee, split, healthy):
    rows = [row for row in csv_rows(coffee / "leaves.csv") if (row["split"] == "train") == (split == "train")]
    return [
        coffee / f"leaf/{row['id']}.jpg"
        for row in rows
        if all(row[name] == "0" for name in DISEASES) == healthy
    ]


@pytest.fixture(scope="module", params=["random", "earliest"])
def memory(request, resnet, coffee, tmp_path_factory):
    """A run on 100 healthy leaves of the training split, and that split's other healthy leaves."""
    root, healthy = tmp_path_factory.mktemp("leaves"), leaves(coffee, "train", True)
    if request.param == "random":
        random.Random(0).shuffle(healthy)
    for folder, files in {
        "train/good": healthy[:100],
        "test/good": leaves(coffee, "validation", True),
        "test/diseased": leaves(coffee, "validation", False),
    }.items():
        (root / "data" / folder).mkdir(parents=True)
        for file in files:
            (root / "data" / folder / file.name).symlink_to(file)
    scores = result(resnet("train", root / "data", "--task=anomaly", "--json", "--model_dir", root / "run"))
    return root / "run", scores, healthy[100:]


def test_diseased_leaves_are_found_from_healthy_ones(resnet, memory):
    run, scores, others = memory
    alarms = np.mean(
        [row["anomalous"] for row in json_lines(resnet("predict", "--json", "--model_dir", run, *others))]
    )
    print({name: scores[name] for name in ("roc_auc", "recall", "false_alarm_rate")}, len(others), alarms)
    assert scores["roc_auc"] >= 0.93 and max(scores["false_alarm_rate"], alarms) <= 0.1


def test_the_hottest_patch_is_on_a_painted_mark(resnet, coffee, memory, tmp_path):
    chance, marks = random.Random(0), {}
    for number, file in enumerate(leaves(coffee, "validation", True)):
        leaf, path = Image.open(file), tmp_path / f"{number}.png"
        x, y = marks[str(path)] = (
            chance.uniform(0.3, 0.7) * leaf.width,
            chance.uniform(0.35, 0.65) * leaf.height,
        )
        ImageDraw.Draw(leaf).circle((x, y), MARK_RADIUS, MARK_COLOURS[number % len(MARK_COLOURS)])
        leaf.save(path)
    rows = json_lines(
        resnet("predict", "--json", "--model_dir", memory[0], "--heatmaps", tmp_path / "maps", *marks)
    )
    hits = 0
    for row in rows:
        distances = np.array(row["heatmaps"][0]["evidence"])
        cell = np.array(leaf.size) / distances.shape[::-1]
        corner = np.unravel_index(distances.argmax(), distances.shape)[::-1] * cell
        mark = marks[row["file"]]
        hits += np.linalg.norm(np.clip(mark, corner, corner + cell) - mark) < MARK_RADIUS
    print("on the mark:", hits, "of", len(rows), "and anomalous:", sum(row["anomalous"] for row in rows))
    assert hits >= 0.9 * len(rows)
