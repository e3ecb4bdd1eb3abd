"""`calibrate`, --best_metric, and the tables of `eval`."""

import re
import shutil

import numpy as np
import pytest
from support.data import COLOURS, TINY, result, split_folders, write
from support.decisions import LABELS, SHORT, csv_rows, json_lines, leaves, overlapping_folders

ODD_NAME = "=red, or 1"


@pytest.fixture(scope="module")
def trained(resnet, tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    colours = {ODD_NAME if name == "red" else name: colour for name, colour in COLOURS.items()}
    resnet(
        "train",
        "--data_dir",
        overlapping_folders(root / "data", colours),
        *TINY,
        "--train_steps=160",
        "--model_dir",
        root / "run",
    )
    return root


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained / "run", tmp_path / "run")


def checkpoints(run):
    return {path.name: path.read_bytes() for path in run.glob("model-*")}


def test_goals_are_met_and_eval_gives_the_scores_that_were_printed(resnet, run):
    before = result(resnet("eval", "--json", "--model_dir", run))
    goals = ["--recall", f"{ODD_NAME}=0.97", "--recall=green=0.5", "--precision=green=0.9", "--unknown=0.1"]
    chosen = result(resnet("calibrate", "--json", "--model_dir", run, *goals))
    red, green = chosen["thresholds"]
    assert before["per_class"][0]["recall"] < 0.97 <= red["validation"]["recall"]
    assert green["validation"]["precision"] >= 0.9 and green["validation"]["recall"] >= 0.5
    assert red["test"]["recall_interval"][0] < red["test"]["recall"] <= red["test"]["recall_interval"][1]
    assert chosen["validation"]["before"]["top1"] == before["top1"]
    assert chosen["validation"]["after"]["loss"] < before["loss"]
    assert chosen["validation"]["after"]["unknown"] == 12
    for split in ("validation", "test"):
        scores = result(resnet("eval", "--json", "--model_dir", run, "--split", split))
        for name in ("examples", "top1", "f1", "loss", "unknown"):
            assert scores[name] == pytest.approx(chosen[split]["after"][name], rel=1e-5)


def test_the_library_stores_what_the_command_stores(resnet, run, tmp_path):
    twin = shutil.copytree(run, tmp_path / "twin")
    goals = ["--recall=green=0.5", "--precision=green=0.9", "--unknown=0.1"]
    chosen = result(resnet("calibrate", "--json", "--model_dir", run, *goals))
    fitted = resnet("--calibrate", twin, "green", program="tests/library_answers").stdout.split()
    expected = [chosen["temperature"], chosen["thresholds"][0]["threshold"], chosen["least_familiarity"]]
    assert list(map(float, fitted)) == expected
    assert checkpoints(twin) == checkpoints(run)


def test_the_temperature_gives_the_lowest_loss(resnet, run, tmp_path):
    resnet("eval", "--model_dir", run, "--predictions", tmp_path / "p.csv")
    rows = csv_rows(tmp_path / "p.csv")
    logits = np.log([[float(cell) for cell in list(row.values())[3:]] for row in rows])
    labels = np.unique([row["label"] for row in rows], return_inverse=True)[1]
    tried = np.geomspace(0.1, 10, 2000)
    losses = [
        np.mean(np.log(np.exp(logits / t).sum(1)) - logits[np.arange(len(rows)), labels] / t) for t in tried
    ]
    assert result(resnet("calibrate", "--json", "--model_dir", run))["temperature"] == pytest.approx(
        tried[np.argmin(losses)], rel=5e-3
    )


def test_it_can_be_undone(resnet, weights, trained, run):
    assert "Called unknown" in resnet("calibrate", "--model_dir", run, "--unknown=0.05").stdout
    assert weights(run) == weights(trained / "run")
    assert "unknown images" in resnet("info", "--model_dir", run).stdout
    resnet("calibrate", "--model_dir", run, "--undo")
    assert checkpoints(run) == checkpoints(trained / "run")


def test_further_training_starts_without_it(resnet, weights, trained, run, tmp_path):
    resnet("calibrate", "--model_dir", run, "--unknown=0.05")
    plain = shutil.copytree(trained / "run", tmp_path / "plain")
    assert "later steps will have none" in resnet("train", "--model_dir", run, "--train_steps=162").stderr
    resnet("train", "--model_dir", plain, "--train_steps=162")
    assert weights(run) == weights(plain)
    assert result(resnet("info", "--json", "--model_dir", run))["calibration"] is None
    assert result(resnet("info", "--json", "--model_dir", run, "--checkpoint=160"))["calibration"]["unknown"]


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--recall=green=0.99"], 1, "needs at least 99 validation images of it, and there are 40"),
        (["--recall=green=0.97", "--precision=green=0.97"], 1, "support at most"),
        (["--unknown=0.001"], 1, "at least 1000 validation images"),
        (["--recall=green=95"], 2, "above 0 and below 1"),
        (["--recall=green"], 2, "such as rust=0.95"),
        (["--recall=pink=0.5"], 2, "no class 'pink'"),
        (["--recall=green=0.5,green=0.6"], 2, "two values"),
        ([f"--recall=green=0.5,blue=0.5,{ODD_NAME}=0.5"], 2, "leave one out"),
        (["--undo", "--unknown=0.1"], 2, "alone"),
    ],
)
def test_a_refusal_changes_nothing(resnet, trained, run, flags, status, message):
    assert message in resnet("calibrate", "--model_dir", run, *flags, status=status).stderr
    assert checkpoints(run) == checkpoints(trained / "run")


def test_an_export_and_a_few_images_are_refused(resnet, exported, tmp_path):
    assert "calibrate its run" in resnet("calibrate", "--model_dir", exported / "export", status=1).stderr
    run = shutil.copytree(exported / "run", tmp_path / "run")
    assert "too few examples to tell" in resnet("calibrate", "--model_dir", run, status=1).stderr


def test_a_folder_that_is_no_run_is_left_alone(resnet, tmp_path):
    assert "holds no checkpoint" in resnet("calibrate", "--model_dir", tmp_path, status=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_each_of_several_labels_gets_a_threshold(resnet, tmp_path):
    leaves(tmp_path / "data")
    resnet(
        "train", "--data_dir", tmp_path / "data", "--task=multilabel", *SHORT, "--model_dir", tmp_path / "run"
    )
    chosen = result(resnet("calibrate", "--json", "--model_dir", tmp_path / "run"))
    assert [threshold["class"] for threshold in chosen["thresholds"]] == LABELS
    assert chosen["validation"]["after"]["f1"] > chosen["validation"]["before"]["f1"]


def test_xla_calls_the_same_images_unknown(resnet, xla, trained, run):
    resnet("calibrate", "--model_dir", run, "--unknown=0.3")
    predict = ["predict", "--json", "--model_dir", run, trained / "data/val"]
    ours, theirs = (
        [row["unknown"] for row in json_lines(resnet(*predict, "--device", device))]
        for device in ("cpu", xla)
    )
    assert ours == theirs and sum(ours) == 36


def test_the_table_of_predictions_has_every_file_and_overwrites_only_its_like(resnet, trained, run, tmp_path):
    data = shutil.copytree(trained / "data", tmp_path / "data")
    write(data / "val/blue/0.png", b"damaged")
    flags = [
        "eval",
        "--json",
        "--model_dir",
        run,
        "--data_dir",
        data,
        "--predictions",
        tmp_path / "p.csv",
        "--curves",
        tmp_path / "c.csv",
    ]
    resnet(*flags)
    scores = result(resnet(*flags))
    rows = csv_rows(tmp_path / "p.csv")
    assert len(rows) == 120 and rows[0]["label"] == "'" + ODD_NAME
    assert [row["file"] for row in rows if not row["answer"]] == [str(data / "val/blue/0.png")]
    assert sum(row["label"] == row["answer"] for row in rows) == round(119 * scores["top1"])
    points = np.array(
        [
            [row["false_positive_rate"], row["recall"]]
            for row in csv_rows(tmp_path / "c.csv")
            if row["class"] == "blue"
        ],
        float,
    )
    assert np.trapezoid([0, *points[:, 1]], [0, *points[:, 0]]) == pytest.approx(
        scores["per_class"][1]["roc_auc"]
    )

    labels = write(tmp_path / "train.csv", b"file,label\n")
    assert "would be lost" in resnet("eval", "--model_dir", run, "--predictions", labels, status=1).stderr
    assert labels.read_bytes() == b"file,label\n"


def test_best_metric_chooses_the_model_and_stops_the_run(resnet, tmp_path):
    # Two classes change places in the validation split, so that its loss rises as the model learns.
    data = split_folders(tmp_path / "data")
    for old, new in [("red", "spare"), ("blue", "red"), ("spare", "blue")]:
        (data / "val" / old).rename(data / "val" / new)
    train = ["train", "--json", "--data_dir", data, *SHORT, "--steps_per_eval=4"]

    done = resnet(*train, "--model_dir", tmp_path / "run", "--best_metric=loss")
    losses = {
        int(step): float(loss) for step, loss in re.findall(r"Step (\d+): .*loss (\S+) on", done.stderr)
    }
    best = min(losses, key=losses.get)
    assert result(done)["step"] == best < 40
    assert result(resnet("info", "--json", "--model_dir", tmp_path / "run"))["step"] == best

    done = resnet(
        *train, "--model_dir", tmp_path / "early", "--best_metric=loss", "--early_stopping_patience=2"
    )
    assert "Stopping early" in done.stderr and "Step 40" not in done.stderr

    changed = ["--model_dir", tmp_path / "run", "--best_metric=roc_auc", "--train_steps=44"]
    assert "--best_metric was loss" in resnet("train", *changed, status=1).stderr
    assert result(resnet("train", "--json", *changed, "--allow_changes"))["step"] >= 40
