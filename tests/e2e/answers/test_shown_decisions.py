"""What `predict` and `calibrate` show of a model whose thresholds overrule its likeliest class."""

import re

import pytest
from support.data import result, write
from support.decisions import (
    CALIBRATED_EXPORT,
    SHORT,
    STRIPES,
    json_lines,
    leaves,
    overruled_photo,
    strict_run,
)


@pytest.fixture(scope="module")
def run(resnet, tmp_path_factory):
    return strict_run(resnet, tmp_path_factory.mktemp("strict"))


def test_the_table_shows_the_decision_first_with_its_threshold(resnet, run):
    row = overruled_photo(resnet, run)
    [threshold] = result(resnet("calibrate", "--json", "--model_dir", run, "--recall=defective=0.97"))[
        "thresholds"
    ]
    assert row["thresholds"] == [pytest.approx(threshold["threshold"]), None]
    header, first, second = resnet("predict", "--model_dir", run, row["file"]).stdout.splitlines()
    assert header.split() == ["FILE", "DECISION", "PROBABILITY", "THRESHOLD", "LABEL"]
    decision, probability, shown, label = first.split()[1:]
    assert (decision, label) == ("yes", "defective") and second.split()[::2] == ["no", "-"]
    assert float(probability[:-1]) == pytest.approx(100 * row["probabilities"][0], abs=0.05)
    assert float(shown[:-1]) == pytest.approx(100 * threshold["threshold"], rel=0.05)


def test_each_of_several_labels_shows_its_threshold(resnet, tmp_path):
    arguments = ["predict", "--model_dir", CALIBRATED_EXPORT, write(tmp_path / "a.png", STRIPES)]
    [row] = json_lines(resnet(*arguments, "--json"))
    assert row["present"] == [p >= t for p, t in zip(row["probabilities"], row["thresholds"], strict=True)]
    shown = re.findall(r"(yes|no) +\S+% +(\S+)%", resnet(*arguments).stdout)
    assert [decision == "yes" for decision, _ in shown] == row["present"]
    assert [float(share) / 100 for _, share in shown] == pytest.approx(row["thresholds"], abs=1e-3)


def test_calibrate_says_what_a_recall_costs_the_other_class(resnet, run):
    arguments = ["calibrate", "--model_dir", run, "--recall=defective=0.97"]
    scores = result(resnet(*arguments, "--json"))["validation"]
    before, after = (100 * (1 - scores[when]["per_class"][1]["recall"]) for when in ("before", "after"))
    cost = (
        rf"Cost: {after:.1f}% .* of the 40 images of 'functional' are now taken for .*, up from {before:.1f}%"
    )
    assert re.search(cost, resnet(*arguments).stdout)


def test_calibrate_says_what_a_recall_costs_the_images_without_the_label(resnet, tmp_path):
    leaves(tmp_path / "data", spread=70)
    resnet(
        "train", "--data_dir", tmp_path / "data", "--task=multilabel", *SHORT, "--model_dir", tmp_path / "run"
    )
    arguments = ["calibrate", "--model_dir", tmp_path / "run", "--recall=rust=0.96"]
    rust = result(resnet(*arguments, "--json"))["validation"]["after"]["per_class"][2]
    false_alarms = rust["recall"] * (1 / rust["precision"] - 1)  # as many images have the label as lack it
    assert re.search(
        rf"Cost: {100 * false_alarms:.1f}% .* of the 32 images without 'rust'", resnet(*arguments).stdout
    )
