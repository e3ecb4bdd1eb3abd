"""`eval`, `calibrate` and `export` on a model that was fitted to all its images."""

import shutil

import numpy as np
import pytest
from support.data import COLOURS, result, write
from support.decisions import csv_rows, json_lines, overlapping_folders, tinted
from support.torch_weights import made_up_weights, save_model, timm_config

IMAGES = 90


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("published") / "network", made_up_weights(), timm_config())


@pytest.fixture
def splits(tmp_path):
    return overlapping_folders(tmp_path / "splits")


@pytest.fixture
def on_run(resnet, tmp_path):
    return lambda command, *flags, **options: resnet(
        command, "--model_dir", tmp_path / "run", *flags, **options
    )


@pytest.fixture
def solve(on_run, published):
    return lambda data: result(on_run("train", data, "--json", "--pretrained", published, "--fine_tune"))


def test_eval_repeats_the_runs_cross_validation(on_run, solve, splits, tmp_path):
    trained = solve(splits / "train")
    table, page, curves = (tmp_path / name for name in ("table.csv", "page.html", "curves.csv"))
    scores = result(on_run("eval", "--json", "--predictions", table, "--report", page, "--curves", curves))
    assert (scores["scored_by"], scores["examples"]) == ("cross_validation", IMAGES)
    assert all(scores[key] == trained[key] for key in ("top1", "top1_interval", "loss", "scored_by"))
    assert np.mean([row["label"] == row["answer"] for row in csv_rows(table)]) == pytest.approx(
        scores["top1"]
    )
    assert "by cross-validation" in page.read_text() and "<h2>Training</h2>" not in page.read_text()
    assert {row["class"] for row in csv_rows(curves)} == set(COLOURS)
    assert f"on {IMAGES} training images, by cross-validation" in on_run("eval").stdout

    on_train = result(on_run("eval", "--json", "--split", "train"))
    assert (on_train["scored_by"], on_train["examples"]) == ("train", IMAGES)
    assert on_train["loss"] < scores["loss"]
    copy = shutil.copytree(splits / "train", tmp_path / "copy")
    assert result(on_run("eval", "--json", "--data_dir", copy)) == scores
    assert result(on_run("eval", "--json", "--data_dir", splits / "val"))["scored_by"] == "validation"


def test_flags_that_would_change_the_answers_are_refused(on_run, solve, splits):
    solve(splits / "train")
    for command, *flags in (["eval", "--tta"], ["eval", "--dtype=bf16"], ["calibrate", "--dtype=bf16"]):
        assert "name other images" in on_run(command, *flags, status=2).stderr
    on_run("eval", "--dtype=fp32")
    on_run("eval", "--tta", "--data_dir", splits / "val")


def test_changed_training_images_need_another_run(on_run, solve, splits):
    solve(splits / "train")
    (splits / "train/red/0.png").rename(splits / "train/blue/moved.png")
    for command in ("eval", "calibrate"):
        assert "run `resnet train` again, or name other images" in on_run(command, status=1).stderr
    solve(splits / "train")
    assert result(on_run("eval", "--json"))["step"] == 2


def test_calibration_is_fitted_to_the_out_of_fold_answers_and_not_the_test_split(
    on_run, solve, splits, tmp_path
):
    shutil.rmtree(splits / "val")
    solve(splits)
    assert result(on_run("eval", "--json"))["scored_by"] == "test"
    before = result(on_run("eval", "--json", "--split", "validation"))
    done = on_run("calibrate", "--json", "--recall=red=0.9")
    fitted = result(done)
    assert "cross-validation" in done.stderr and fitted["scored_by"] == "cross_validation"
    assert fitted["validation"]["before"]["loss"] == pytest.approx(before["loss"])
    assert fitted["thresholds"][0]["validation"]["recall"] >= 0.9
    assert (fitted["test"]["after"]["examples"], fitted["test"]["after"]["optimistic"]) == (60, False)
    after = result(on_run("eval", "--json", "--split", "validation"))
    assert after["optimistic"] and after["per_class"] == fitted["validation"]["after"]["per_class"]
    assert after["loss"] == pytest.approx(fitted["validation"]["after"]["loss"])

    for old, new in (("red", "other"), ("blue", "red"), ("other", "blue")):
        (splits / "test" / old).rename(splits / "test" / new)
    again = result(on_run("calibrate", "--json", "--recall=red=0.9"))
    assert again["temperature"] == fitted["temperature"]
    assert again["thresholds"][0]["threshold"] == fitted["thresholds"][0]["threshold"]


def test_the_limit_for_unknown_images_holds_on_new_ones(on_run, solve, splits, tmp_path):
    share, random = 0.2, np.random.default_rng(1)
    for name, colour in COLOURS.items():
        for number in range(100):
            write(tmp_path / "new" / name / f"{number}.png", tinted(colour, random, 55))
    solve(splits / "train")
    fitted = result(on_run("calibrate", "--json", "--unknown", share))
    assert fitted["validation"]["after"]["unknown"] == share * IMAGES

    def rejected(folder):
        return np.mean([row["unknown"] for row in json_lines(on_run("predict", "--json", folder))])

    # A limit that was fitted to the references' own images would reject just that share of them.
    assert rejected(splits / "train") < share - 0.05
    assert share / 3 < rejected(tmp_path / "new") < 1.5 * share
    assert "unknown" not in result(on_run("eval", "--json"))
    assert "a rule for unknown images" in (tmp_path / "run/report.html").read_text()


def test_the_answers_stay_in_their_own_run(resnet, on_run, solve, splits, tmp_path):
    solve(splits / "train")
    assert b"/out_of_fold/logits" in (tmp_path / "run/model-1.safetensors").read_bytes()
    on_run("export", "--export_dir", tmp_path / "out/float")
    int8 = on_run("export", "--export_dir", tmp_path / "out/int8", "--int8", status=None)
    assert "Calibrating for int8 on 30 images" in int8.stderr
    onward = ["--pretrained", tmp_path / "run", "--train_steps", 1, "--model_dir", tmp_path / "out/next"]
    resnet("train", splits, *onward)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert files and not any(b"out_of_fold" in path.read_bytes() for path in files)
    resnet("eval", "--model_dir", tmp_path / "out/float", "--data_dir", splits / "train", status=1)
