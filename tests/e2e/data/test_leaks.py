"""No score comes from images that the model was trained on."""

import shutil

import pytest
from support.data import TINY, class_folders, result, split_folders


@pytest.fixture
def train(resnet, tmp_path):
    def run(name, *flags, data="data", steps=2):
        folders = ["--data_dir", tmp_path / data, "--model_dir", tmp_path / name]
        model = ["--batch_size", 8] if "--pretrained" in flags else TINY
        return resnet("train", "--json", *folders, "--train_steps", steps, *model, *flags)

    return run


def scored(resnet, run):
    return result(resnet("eval", "--json", "--model_dir", run))["examples"]


@pytest.mark.parametrize("converted", [False, True])
def counts(done):
    return result(done)["examples"], result(done)["leaked"]


@pytest.mark.parametrize("converted", [False, True])
def test_copies_of_training_images_are_left_out_and_counted(resnet, train, tmp_path, converted):
    data = split_folders(tmp_path / "data")
    class_folders(data / "test", 2, first=200)
    for copy in ("val/red/copy.jpg", "val/red/again.jpg", "test/red/copy.jpg"):
        shutil.copy(data / "train/red/0.jpg", data / copy)
    if converted:
        resnet("convert", "--data_dir", data, "--output_dir", tmp_path / "shards")
    trained = train("run", data="shards" if converted else "data")
    assert trained.stderr.index("2 of the 11 validation images are left out") < trained.stderr.index("Model:")
    evaluate = ["eval", "--json", "--model_dir", tmp_path / "run"]
    assert counts(trained) == counts(resnet(*evaluate)) == (9, 2)
    assert counts(resnet(*evaluate, "--split", "test")) == (6, 1)
    assert result(resnet("check", "--json", "--data_dir", data))["leaked"] == 3
    assert "Copies of training images left out" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("name", ["val", "test"])
def test_a_hold_out_stands_in_for_a_split_of_nothing_but_copies(resnet, train, tmp_path, name):
    class_folders(tmp_path / "data/train", 40)
    class_folders(tmp_path / "data" / name, 1)
    trained = train("run", "--validation_fraction", 0.2)
    examples, leaked = counts(trained)
    assert examples > 10 and leaked == 3 and f"{120 - examples} training" in trained.stderr
    again = resnet("eval", "--json", "--model_dir", tmp_path / "run")
    assert counts(again) == counts(trained) and result(again)["loss"] == pytest.approx(
        result(trained)["loss"]
    )
    assert counts(train("run", steps=4)) == counts(trained)


def test_the_training_images_are_scored_only_on_request(resnet, train, tmp_path):
    data = split_folders(tmp_path / "data")
    train("run")
    evaluate = ["eval", "--json", "--model_dir", tmp_path / "run", "--data_dir", data / "train"]
    assert "was trained on all 24" in resnet(*evaluate, status=1).stderr
    assert counts(resnet(*evaluate, "--split", "train", "--validation_fraction", 0)) == (24, 0)


def test_copies_stay_on_one_side_of_a_hold_out(resnet, tmp_path):
    for path in list(class_folders(tmp_path, 20).glob("*/*")):
        shutil.copy(path, path.with_stem(f"copy of {path.stem}"))
    found = result(resnet("check", "--json", "--data_dir", tmp_path, "--validation_fraction", 0.4))
    assert found["validation"] > 0 and found["problems"] == []


def test_a_later_stage_holds_out_nothing_that_an_earlier_one_trained_on(resnet, train, tmp_path):
    class_folders(tmp_path / "data", 40)
    train("first", "--validation_fraction", 0.1)
    held_out = scored(resnet, tmp_path / "first")
    second = train("second", "--pretrained", tmp_path / "first", "--validation_fraction", 0.5)
    assert "stay out of the hold-out" in second.stderr
    assert result(second)["examples"] == scored(resnet, tmp_path / "second") == held_out

    # The record passes on, and outlives the runs that it tells of.
    train("third", "--pretrained", tmp_path / "second", "--validation_fraction", 0.8)
    for run in ("first", "second"):
        shutil.rmtree(tmp_path / run)
    resumed = resnet(
        "train", "--json", "--model_dir", tmp_path / "third", "--train_steps", 4, "--allow_changes"
    )
    assert result(resumed)["examples"] == held_out


def test_new_photos_can_still_be_held_out(resnet, train, tmp_path):
    class_folders(tmp_path / "data", 10)
    train("first", "--validation_fraction", 0)
    class_folders(tmp_path / "data", 20, first=100)
    class_folders(tmp_path / "new", 20, first=100)
    flags = ["--validation_fraction", 0.5]
    of_new = result(resnet("check", "--json", "--data_dir", tmp_path / "new", *flags))["validation"]
    assert result(train("second", "--pretrained", tmp_path / "first", *flags))["examples"] == of_new


def test_a_validation_folder_loses_what_an_earlier_stage_trained_on(resnet, train, tmp_path):
    class_folders(tmp_path / "all", 1, first=100)
    train("first", "--validation_fraction", 0, data="all")
    split_folders(tmp_path / "data")
    second = train("second", "--pretrained", tmp_path / "first")
    assert "3 of the 9 validation images are left out" in second.stderr
    assert result(second)["examples"] == scored(resnet, tmp_path / "second") == 6


def test_a_run_remembers_what_it_trained_on_before_its_data_changed(resnet, train, tmp_path):
    data = split_folders(tmp_path / "data")
    train("run")
    assert "has changed" not in resnet("eval", "--model_dir", tmp_path / "run").stderr
    (data / "train/red/0.jpg").rename(data / "val/red/moved.jpg")
    evaluate = ["eval", "--json", "--model_dir", tmp_path / "run"]
    assert counts(resnet(*evaluate)) == (9, 1)
    assert counts(train("run", "--allow_changes", steps=4)) == counts(resnet(*evaluate)) == (9, 1)
    class_folders(data / "val", 1, first=300)
    assert "validation data has changed" in resnet(*evaluate).stderr
    assert (
        "1 of the 13 validation images are left out" in train("next", "--pretrained", tmp_path / "run").stderr
    )
