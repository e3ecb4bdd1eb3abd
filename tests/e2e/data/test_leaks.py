"""No score comes from images that the model was trained on, unless it says so."""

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
def test_a_file_in_two_splits_is_named_before_training(resnet, train, tmp_path, converted):
    data = split_folders(tmp_path / "data")
    shutil.copy(data / "train/red/0.jpg", data / "val/red/copy.jpg")
    if converted:
        resnet("convert", "--data_dir", data, "--output_dir", tmp_path / "shards")
    said = train("run", data="shards" if converted else "data").stderr
    assert said.index("1 of the 10 validation images are also in the train split") < said.index("Model:")
    assert "trained on 1 of these 10 images" in resnet("eval", "--model_dir", tmp_path / "run").stderr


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
    assert "validation data has changed" in resnet("eval", "--model_dir", tmp_path / "run").stderr

    assert "trained on 1 of these 10 images" in train("run", "--allow_changes", steps=4).stderr
    said = resnet("eval", "--model_dir", tmp_path / "run").stderr
    assert "trained on 1 of these 10 images" in said and "has changed" not in said
    assert (
        "1 of the 10 validation images are left out" in train("next", "--pretrained", tmp_path / "run").stderr
    )
