"""The data as a plain argument, and runs that get their folders from it."""

import shutil

import pytest
from support.data import TINY, TINY_KEYWORDS, class_folders, list_rows, result, split_folders
from support.decisions import json_lines

BRIEF = [*TINY, "--train_steps", 2]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photos(tmp_path):
    """Also as archives and lists."""
    root = split_folders(tmp_path / "photos")
    for kind in ("zip", "gztar"):
        shutil.make_archive(tmp_path / "photos", kind, root)
    rows = "".join(f"photos/{path},{label}\n" for path, label in list_rows(root / "train", root))
    (tmp_path / "leaves.csv").write_text("file,label\n" + rows)
    return root


@pytest.fixture
def folder_of(resnet):
    return lambda *data, **options: result(resnet("train", "--json", *data, *BRIEF, **options))["model_dir"]


@pytest.mark.parametrize(
    "data, name",
    [
        (data, "photos")
        for data in ("photos/", "./photos/train", "photos/val/..", "photos.zip", "photos.tar.gz")
    ]
    + [("leaves.csv", "leaves")],
)
def test_a_run_is_named_after_its_data(folder_of, photos, tmp_path, data, name):
    assert folder_of(data) == f"runs/{name}"
    assert (tmp_path / "runs" / name / "model-2.safetensors").exists()


def test_a_pattern_of_shards_is_data_too(resnet, folder_of, photos):
    resnet("convert", "--data_dir", photos, "--output_dir", "packed")
    assert folder_of("packed/train-*") == "runs/packed"


def test_data_sets_of_one_name_keep_their_own_runs(resnet, folder_of, weights, photos, tmp_path):
    class_folders(tmp_path / "other/photos", 9, first=500)
    assert folder_of("photos") == "runs/photos"
    first = weights("runs/photos")
    assert folder_of("other/photos", "--clean") == "runs/photos-2"
    assert weights("runs/photos") == first != weights("runs/photos-2")
    assert "already reached" in resnet("train", "--data_dir", photos, *BRIEF).stderr
    assert "of the model and its training have no effect" in resnet("train", "photos", "--eval_only").stderr

    shutil.rmtree("runs/photos")
    assert folder_of("other/photos") == "runs/photos-2"
    (tmp_path / "runs/photos-2/model-2.safetensors").unlink()  # as if it had been killed before it saved
    assert folder_of("other/photos") == "runs/photos-2"


def test_a_folder_of_the_users_is_left_alone_and_a_typo_makes_none(resnet, folder_of, photos, tmp_path):
    resnet("train", "phtos", *BRIEF, status=1)
    assert not (tmp_path / "runs").exists()
    (tmp_path / "runs/photos").mkdir(parents=True)
    (tmp_path / "runs/photos/notes.txt").write_text("mine")
    assert folder_of("photos") == "runs/photos-2"
    assert folder_of("photos", env={"AIP_MODEL_DIR": "managed"}) == "managed"


def test_runs_inside_the_data_are_no_class_but_a_class_may_be_called_so(resnet, folder_of, tmp_path):
    data = class_folders(tmp_path / "pets", 9)
    before = result(resnet("check", "--json", ".", cwd=data))
    assert folder_of(".", cwd=data) == folder_of(".", cwd=data) == "runs/pets"
    assert result(resnet("check", "--json", ".", cwd=data)) == before
    shutil.rmtree(data / "runs/pets")
    assert result(resnet("check", "--json", ".", cwd=data)) == before
    (data / "red").rename(data / "runs/sprints")
    assert "runs" in resnet("check", "pets", "--class_level", 1).stdout


def test_flags_may_come_before_the_data(resnet, folder_of, photos, tmp_path):
    for flags in (["--clean"], ["--clean", "true"], ["--nouse_cache"], ["--seed", 3, "--clean", "--"]):
        assert result(resnet("train", "--json", *BRIEF, *flags, "photos"))["model_dir"] == "runs/photos"
    (tmp_path / "config.yaml").write_text("data_dir: elsewhere\n")
    assert result(resnet("check", "--config", "config.yaml", "--json", "photos"))["train"] == 24


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["train", "photos", "--data_dir", "photos"], "--data_dir names the data already"),
        (["check", "leaves.csv", "--train_csv", "leaves.csv"], "--train_csv names the data already"),
        (["train", "--clean", "no", "photos"], "--clean=false"),
        (["train"], "resnet train photos"),
        (["predict", "photos"], "name one model"),
    ],
)
def test_wrong_usage(resnet, photos, arguments, message):
    assert message in resnet(*arguments, status=2).stderr


def test_predict_takes_the_only_run_and_any_form_of_the_data(resnet, folder_of, photos):
    folder_of("photos")
    done = resnet("predict", "--json", "photos/train")
    assert "Taking runs/photos" in done.stderr
    assert [row["probabilities"] for row in json_lines(resnet("predict", "--json", "leaves.csv"))] == [
        row["probabilities"] for row in json_lines(done)
    ]
    assert len(json_lines(resnet("predict", "--json", "photos.zip"))) == 33
    (photos / "new.txt").write_text("val/red/101.jpg\nval/red/gone.jpg\nval/blue/100.jpg\n")
    rows = json_lines(resnet("predict", "--json", "photos/new.txt", status=1))
    assert [(row["file"][-7:], "error" in row) for row in rows] == [
        ("101.jpg", False),
        ("one.jpg", True),
        ("100.jpg", False),
    ]
    folder_of("leaves.csv")
    assert "runs/leaves, runs/photos" in resnet("predict", "photos", status=2).stderr


def test_python_takes_the_data_first_too(package, photos):
    class_folders(photos / "test", 2, first=200)
    trained = package.train("photos", train_steps=2, progress=False, **TINY_KEYWORDS)
    assert (trained.model_dir, trained.scored_by, trained.candidates) == ("runs/photos", "validation", [])
    assert trained.top1_interval[0] <= trained.top1 <= trained.top1_interval[1]
    assert (trained.test.scored_by, trained.test.examples) == ("test", 6)
    with pytest.raises(package.UsageError, match="not both"):
        package.train("photos", data_dir="photos")
