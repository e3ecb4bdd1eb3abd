"""What `predict` makes of unlabelled photos, as data to train on."""

import shutil

import pytest
from support.data import COLOURS, class_folders, encoded, photo, result, write
from support.labelling import colour_of, loose_photos
from support.torch_weights import made_up_weights, save_model, timm_config

NAMES = {"blue": "=blue", "green": "leaf green", "red": "../red"}


@pytest.fixture(scope="module", params=["multiclass", "multilabel"])
def task(request):
    return ["--task", request.param]


@pytest.fixture(scope="module")
def model(resnet, task, tmp_path_factory):
    root = tmp_path_factory.mktemp("colours")
    network = save_model(root / "network", made_up_weights(), timm_config())
    tuning = ["--pretrained", network, "--fine_tune", *task]
    resnet("train", class_folders(root / "data", 20), *tuning, "--model_dir", root / "run")
    (root / "names.txt").write_text("\n".join(NAMES.values()))
    return ["--model_dir", root / "run", "--labels_file", root / "names.txt"]


def files_below(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_csv_is_a_training_list_from_any_folder(resnet, model, task, tmp_path):
    loose_photos(tmp_path / "shoot", 4)
    write(tmp_path / "shoot/cut.jpg", b"\xff\xd8\xff")
    printed = resnet("predict", "shoot", "--csv", *model, cwd=tmp_path, status=1).stdout
    write(tmp_path / "out/answers.csv", printed.encode())
    for data in (["--train_csv", "out/answers.csv"], ["out/answers.csv"]):
        checked = result(resnet("check", *data, *task, "--json", "--validation_fraction", 0, cwd=tmp_path))
        assert {each["class"]: each["train"] for each in checked["counts"]} == dict.fromkeys(
            NAMES.values(), 4
        )
        assert (checked["train"] + checked["validation"], checked["unlabelled"]) == (12, 1)


def test_predictions_that_lie_among_the_data_are_not_taken_for_its_labels(resnet, model, tmp_path):
    class_folders(tmp_path, 4)
    (tmp_path / "answers.csv").write_text(resnet("predict", ".", "--csv", *model, cwd=tmp_path).stdout)
    assert "leaf green" not in resnet("check", tmp_path, "--json", status=None).stdout


def test_images_are_sorted_by_their_answers_and_nothing_is_replaced(resnet, model, tmp_path):
    photos = loose_photos(tmp_path / "photos", 2)
    folders = NAMES | {"red": "_.._red"}
    expected = {
        f"{folders[colour_of(name)]}/{name}": content for name, content in files_below(photos).items()
    }
    namesake = write(photos / "more/blue0_.jpg", encoded(photo(COLOURS["blue"], 9)))
    mine = write(tmp_path / "sorted/leaf green/green0_.jpg", b"mine")
    expected["leaf green/green0_-2.jpg"] = expected["leaf green/green0_.jpg"]
    expected |= {"leaf green/green0_.jpg": mine.read_bytes(), "=blue/blue0_-2.jpg": namesake.read_bytes()}
    before = files_below(photos)
    for _ in range(2):
        resnet("predict", photos, "--sort_into", tmp_path / "sorted", *model)
        assert files_below(tmp_path / "sorted") == expected and files_below(photos) == before

    shutil.rmtree(tmp_path / "sorted")
    resnet("predict", photos, "--sort_into", tmp_path / "sorted", "--sure", 1, *model)
    assert any(name.startswith("unsorted/=blue/") for name in files_below(tmp_path / "sorted"))
