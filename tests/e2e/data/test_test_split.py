"""A test split with no validation split beside it, and scores on images that helped to choose the model."""

import shutil

import pytest
from support.data import (
    COLOURS,
    TINY,
    cifar10_folder,
    class_folders,
    encoded,
    photo,
    result,
    split_folders,
    write,
)
from support.torch_weights import made_up_weights, save_model, timm_config

TRAIN, TEST = 300, 25
MARK = "helped to choose the model"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("lone_test")
    class_folders(root / "train", TRAIN // 3)
    class_folders(root / "test", TEST // 3, first=1000)
    write(root / "test/red/wrong.jpg", encoded(photo(COLOURS["blue"], 2000)))
    return root


@pytest.fixture
def on_run(resnet, tmp_path):
    return lambda command, *flags, **options: resnet(
        command, "--model_dir", tmp_path / "run", *flags, **options
    )


def scored(done):
    return tuple(result(done)[key] for key in ("scored_by", "examples", "optimistic"))


def test_no_choice_depends_on_the_test_split(resnet, weights, data, tmp_path):
    """With the test labels rotated, every choice by them would turn round."""
    rotated = shutil.copytree(data, tmp_path / "rotated", ignore=shutil.ignore_patterns("test"))
    for name, other in zip(COLOURS, ["green", "red", "blue"], strict=True):
        shutil.copytree(data / "test" / name, rotated / "test" / other)
    published = save_model(tmp_path / "published", made_up_weights(), timm_config())
    ways = {
        "best": [*TINY, "--train_steps", 12, "--steps_per_eval", 2, "--best_metric", "loss"],
        "fallback": ["--pretrained", published, "--learning_rate", 3, "--train_steps", 6],
    }
    for way, flags in ways.items():
        runs = [tmp_path / f"{way}-{folder.name}" for folder in (data, rotated)]
        results, calibrations = [], []
        for run, folder in zip(runs, (data, rotated), strict=True):
            results.append(
                result(resnet("train", "--json", "--data_dir", folder, "--model_dir", run, *flags))
            )
            calibrations.append(result(resnet("calibrate", "--json", "--model_dir", run, "--unknown", 0.1)))
        assert weights(runs[0]) == weights(runs[1])
        assert calibrations[0]["least_familiarity"] == calibrations[1]["least_familiarity"]
        assert results[0]["top1"] > 0.5 > results[1]["top1"]
    assert results[0]["step"] == 0 and results[0]["classifier_top1"] == results[0]["top1"]


def test_the_result_is_of_the_test_split_and_calibration_takes_the_hold_out(on_run, data):
    trained = on_run("train", "--json", "--data_dir", data, *TINY, "--train_steps", 12, "--best_metric", "f1")
    assert scored(trained) == scored(on_run("eval", "--json")) == ("test", TEST, False)
    assert scored(on_run("eval", "--json", "--split", "test")) == ("test", TEST, False)
    assert result(on_run("eval", "--json"))["loss"] == pytest.approx(result(trained)["loss"])
    _, trained_on, _ = scored(on_run("eval", "--json", "--split", "train"))
    assert scored(on_run("eval", "--json", "--split", "validation")) == (
        "validation",
        TRAIN - trained_on,
        True,
    )
    calibrated = result(on_run("calibrate", "--json", "--unknown", 0.1))
    assert calibrated["validation"]["after"]["examples"] == TRAIN - trained_on
    assert (calibrated["test"]["after"]["examples"], calibrated["test"]["after"]["optimistic"]) == (
        TEST,
        False,
    )


@pytest.mark.parametrize("flags", [["--recipe", "cifar10"], ["--validation_fraction", 0]])
def test_a_run_on_everything_marks_the_test_split_once_it_has_a_say(on_run, data, tmp_path, flags):
    trained = on_run("train", "--json", "--data_dir", data, *TINY, "--train_steps", 4, *flags)
    assert f"{TRAIN} training" in trained.stderr and scored(trained) == ("test", TEST, False)
    assert "calibrated on the test split" in on_run("calibrate", "--unknown", 0.1).stderr
    assert scored(on_run("eval", "--json", "--split", "test")) == ("test", TEST, True)
    on_run("calibrate", "--undo")
    assert scored(on_run("eval", "--json")) == ("test", TEST, False)

    longer = on_run("train", "--train_steps", 8, "--best_metric", "loss", "--allow_changes")
    assert f"{TRAIN} training" in longer.stderr and MARK in longer.stdout


def test_a_benchmark_is_trained_on_whole_unless_steps_are_compared(on_run, tmp_path):
    flags = ["--json", "--data_dir", cifar10_folder(tmp_path / "cifar"), *TINY, "--train_steps", 2, "--clean"]
    assert "CIFAR-10, 100 training" in on_run("train", *flags).stderr
    compared = on_run("train", *flags, "--best_metric", "loss")
    assert "CIFAR-10, 100 training" not in compared.stderr and scored(compared) == ("test", 20, False)
    _, trained_on, _ = scored(on_run("eval", "--json", "--split", "train"))
    assert scored(on_run("eval", "--json", "--split", "validation")) == ("validation", 100 - trained_on, True)


def test_few_images_still_give_a_hold_out_and_no_class_loses_its_last(on_run, tmp_path):
    data = tmp_path / "data"
    class_folders(data / "train", 1)
    class_folders(data / "test", 2, first=100)
    flags = ["--json", "--data_dir", data, *TINY, "--train_steps", 2, "--best_metric", "loss", "--clean"]
    assert scored(on_run("train", *flags)) == ("test", 6, True)
    class_folders(data / "train", 3)
    done = on_run("train", *flags, "--validation_fraction", 0.001)
    assert "are held out" in done.stderr and scored(done) == ("test", 6, False)


def test_check_counts_it_as_validation_and_convert_keeps_its_name(resnet, on_run, data, tmp_path):
    shards = tmp_path / "shards"
    counts = result(resnet("convert", "--json", "--data_dir", data, "--output_dir", shards))
    assert (counts["train"], counts["validation"], counts["test"]) == (TRAIN, 0, TEST)
    assert list(shards.glob("test-*")) and not list(shards.glob("validation-*"))
    for folder in (data, shards):
        found = result(resnet("check", "--json", "--data_dir", folder))
        assert (found["train"], found["validation"], found["test"]) == (TRAIN, TEST, 0)
    trained = on_run(
        "train", "--json", "--data_dir", shards, *TINY, "--train_steps", 2, "--best_metric", "loss"
    )
    assert scored(trained) == scored(on_run("eval", "--json")) == ("test", TEST, False)


def test_a_score_that_chose_the_model_is_marked_wherever_it_appears(resnet, on_run, package, tmp_path):
    data = split_folders(tmp_path / "data")
    class_folders(data / "test", 2, first=200)
    flags = ["--data_dir", data, *TINY, "--train_steps", 6, "--steps_per_eval", 2, "--clean"]
    assert MARK not in on_run("train", *flags).stdout + on_run("eval").stdout
    assert MARK in on_run("eval", "--checkpoint", "best").stdout

    export = ["--export_dir", tmp_path / "export", "--format=safetensors"]
    assert MARK in on_run("train", *flags, "--best_metric", "loss", *export).stdout
    assert MARK in on_run("eval", "--report", tmp_path / "r.html").stdout
    assert all(MARK in (tmp_path / page).read_text() for page in ("r.html", "run/report.html"))
    assert package.evaluate(model_dir=tmp_path / "run", progress=False).optimistic
    assert MARK in resnet("eval", "--model_dir", tmp_path / "export", "--data_dir", data).stdout
    assert MARK not in on_run("eval", "--split", "test").stdout
    class_folders(data / "val", 1, first=300)
    assert MARK in on_run("eval").stdout


def test_a_test_image_that_took_part_in_a_choice_is_not_scored_as_new(on_run, tmp_path):
    data = split_folders(tmp_path / "data")
    shutil.copytree(data / "val", data / "test")
    on_run("train", "--data_dir", data, *TINY, "--train_steps", 4, "--best_metric", "loss")
    _, shared, optimistic = scored(on_run("eval", "--json", "--split", "test"))
    assert optimistic
    class_folders(data / "test", 2, first=200)
    done = on_run("eval", "--json", "--split", "test")
    assert scored(done) == ("test", 6, False) and result(done)["leaked"] == shared
