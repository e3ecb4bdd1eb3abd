"""The same images give the same data set however they are laid out, and what is unclear is asked about."""

import json
import shutil
from random import Random

import pytest
from support.data import COLOURS, TINY, class_folders, encoded, photo, result, split_folders, write
from support.layouts import LAYOUTS, examples

SEEDS = range(4)


def counts(resnet, *flags, **options):
    found = result(resnet("check", "--json", *flags, **options))
    return found["train"], found["validation"], found["test"]


def outcome(resnet, data, run):
    """What was learnt from the training split, and how that scores on each of the others."""
    resnet("train", "--data_dir", data, "--model_dir", run, "--train_steps", 3, *TINY)
    scores = [result(resnet("eval", "--json", "--model_dir", run, "--split", s)) for s in ("val", "test")]
    digest = result(resnet("info", "--json", "--model_dir", run))["weights_sha256"]
    return digest, [(score["examples"], pytest.approx(score["loss"], rel=1e-5)) for score in scores]


@pytest.fixture(scope="module")
def plain_outcome(resnet, tmp_path_factory):
    root = tmp_path_factory.mktemp("plain")
    for example in examples(Random(0)):
        split = ["train", "val", "test"][example.split]
        write(root / "data" / split / example.label / example.file, example.content)
    digest, scores = outcome(resnet, root / "data", root / "run")
    assert [size for size, _ in scores] == [6, 3]
    return digest, [(size, loss.expected) for size, loss in scores]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.__name__)
def test_every_layout_gives_the_same_examples(resnet, plain_outcome, tmp_path, layout, seed):
    random = Random(f"{layout.__name__} {seed}")
    data = tmp_path / "data"
    inner = data.joinpath(*random.choice([[], [], ["archive"], ["leaves", "leaves"]]))
    layout(inner, examples(random), random)
    write(inner / "README.txt", b"Leaves, 2024")
    if seed == 0:
        data = shutil.make_archive(tmp_path / "packed", random.choice(["zip", "gztar"]), data)
    assert outcome(resnet, data, tmp_path / "run") == plain_outcome


# Those that may also be refused, but are to be read.
READ = {"coco_json", "cvat_xml", "fiftyone", "spaced_label", "split_joined", "unassigned", "workbook"}


@pytest.mark.parametrize("folder", ["cases", "more-cases"])
def test_the_cases_from_public_reports(resnet, shared_data, folder):
    checked = 0
    for path in sorted(shared_data(folder).glob("*/expected.json")):
        expected = json.loads(path.read_text())
        if expected["kind"] != "dataset":
            continue
        checked += 1
        done = resnet("check", "--json", *expected["args"], cwd=path.parent, status=None)
        if path.parent.name in ("cifar_pickles", "hf_parquet"):
            assert done.returncode == 1 and path.parent.name[-7:-1] in done.stderr.lower()
            continue
        if path.parent.name == "list_padded_columns":
            assert "--label_column" in done.stderr
            done = resnet("check", "--json", *expected["args"], "--label_column", 2, cwd=path.parent)
        assert any(words in done.stderr + done.stdout for words in expected.get("must_say", [""])), path
        if done.returncode != 0 and path.parent.name not in READ:
            assert any(
                words in done.stderr for words in expected.get("or_says", expected.get("must_say", []))
            ), (path, done.stderr)
            continue
        assert done.returncode == 0, (path, done.stderr)
        found = result(done)
        if expected["validation"] is None:
            found.update(train=found["train"] + found["validation"], validation=None)
        for key in ("train", "validation", "test", "unlabelled"):
            assert found[key] == expected.get(key, 0), (path, key)
        assert sorted(found["classes"]) == sorted(expected["classes"]), path
        assert folder == "more-cases" or found["classes"] == expected["classes"], path
    assert checked > 0


def test_the_coffee_symptoms_have_three_splits_and_a_file_in_two(resnet, shared_data):
    found = result(resnet("check", "--json", "--data_dir", shared_data("coffee/symptom")))
    assert (found["train"], found["validation"], found["test"]) == (1905, 408, 409)
    copies = [problem for problem in found["problems"] if problem["file"].endswith("0327_0347.jpg")]
    assert [copy["kind"] for copy in copies] == ["duplicate"]
    assert "1631_" in copies[0]["message"]


def test_one_line_says_what_was_understood(resnet, tmp_path):
    split_folders(tmp_path, "seg_train", "seg_test")
    write(tmp_path / "seg_pred" / "1.jpg", encoded(photo(COLOURS["red"], 50)))
    said = resnet("check", "--data_dir", ".", cwd=tmp_path).stderr
    [line] = [line for line in said.splitlines() if "Layout:" in line]
    assert "train from ./seg_train" in line and "validation from ./seg_test" in line
    assert "1 images have no label" in line


def test_a_class_may_be_called_train(resnet, tmp_path):
    class_folders(
        tmp_path, 4, colours=dict(zip(["bus", "test_tube", "train"], COLOURS.values(), strict=True))
    )
    assert result(resnet("check", "--json", "--data_dir", tmp_path))["classes"] == [
        "bus",
        "test_tube",
        "train",
    ]


def test_splits_without_labels_do_not_become_classes(resnet, tmp_path):
    class_folders(tmp_path, 4, colours={"train": COLOURS["red"], "test": COLOURS["blue"]})
    assert "have no labels" in resnet("check", "--data_dir", tmp_path, status=1).stderr


def test_folders_that_are_no_classes_are_refused(resnet, tmp_path):
    class_folders(tmp_path / "segments", 2, colours={"images": COLOURS["red"], "masks": COLOURS["blue"]})
    assert "not classes" in resnet("check", "--data_dir", tmp_path / "segments", status=1).stderr
    for fold in ("fold1", "fold2"):
        split_folders(tmp_path / "folds" / fold)
    assert "a whole data set" in resnet("check", "--data_dir", tmp_path / "folds", status=1).stderr


def test_cubs_lists_are_joined_by_their_numbers(resnet, tmp_path):
    paths = sorted(class_folders(tmp_path / "images", 4, first=100).glob("*/*"))
    rows = [f"{number} {path.parent.name}/{path.name}" for number, path in enumerate(paths, 1)]
    write(tmp_path / "images.txt", "\n".join(rows).encode())
    flags = ["--data_dir", tmp_path, "--validation_fraction", 0]
    assert result(resnet("check", "--json", *flags))["classes"] == list(COLOURS)
    splits = write(tmp_path / "train_test_split.txt", b"1 0\n2 1\n")
    assert "no line for the image numbered 3" in resnet("check", *flags, status=1).stderr
    write(splits, "".join(f"{number} {int(number % 4 > 0)}\n" for number in range(1, 13)).encode())
    assert counts(resnet, *flags) == (9, 3, 0)


def test_stray_numbers_beside_class_folders_stop_nothing(resnet, tmp_path):
    write(class_folders(tmp_path, 4) / "results.txt", b"1 0.5\n2 0.7\n")
    done = resnet("check", "--json", "--data_dir", tmp_path, "--validation_fraction", 0)
    assert result(done)["classes"] == list(COLOURS)


def test_pictures_that_cannot_be_read_do_not_pass_for_notes(resnet, tmp_path):
    write(class_folders(tmp_path, 4) / "red/scan.dcm", bytes(128) + b"DICM" + bytes(400))
    problems = result(resnet("check", "--json", "--data_dir", tmp_path))["problems"]
    assert any("DICOM" in problem["message"] for problem in problems)


def test_two_folders_for_one_split_are_asked_about(resnet, tmp_path):
    split_folders(tmp_path, "train_a", "val")
    class_folders(tmp_path / "train_b", 2, first=50)
    assert "could be the same split" in resnet("check", "--data_dir", tmp_path, status=1).stderr


def test_the_test_split_changes_nothing_of_a_run(resnet, weights, tmp_path):
    split_folders(tmp_path / "data")
    flags = ["--data_dir", tmp_path / "data", "--train_steps", 3, *TINY]
    resnet("train", *flags, "--model_dir", tmp_path / "without")
    assert (
        "no test split"
        in resnet("eval", "--model_dir", tmp_path / "without", "--split", "test", status=1).stderr
    )
    write(tmp_path / "data/test/pink/1.jpg", encoded(photo(COLOURS["red"], 7, size=(50, 50))))
    resnet("train", *flags, "--model_dir", tmp_path / "with")
    assert weights(tmp_path / "with") == weights(tmp_path / "without")
    assert "'pink'" in resnet("eval", "--model_dir", tmp_path / "with", "--split", "test", status=1).stderr


def test_a_test_list_beside_a_hold_out(resnet, tmp_path):
    class_folders(tmp_path / "data", 20)
    class_folders(tmp_path / "later", 1, first=50)
    test_list = write(tmp_path / "later.csv", "".join(f"later/{c}/50.jpg,{c}\n" for c in COLOURS).encode())
    flags = ["--data_dir", tmp_path / "data", "--test_csv", test_list]
    train, validation, test = counts(resnet, *flags)
    assert (train + validation, test) == (60, 3) and validation > 0
    run = ["--model_dir", tmp_path / "run"]
    resnet("train", *flags, *run, "--train_steps", 2, *TINY)
    scored = [
        result(resnet("eval", "--json", *run, "--split", s))["examples"] for s in ("train", "val", "test")
    ]
    assert scored == [train, validation, test]
    assert result(resnet("eval", "--json", *run, "--test_csv", test_list))["examples"] == 3


def test_a_conversion_keeps_the_test_split(resnet, tmp_path):
    class_folders(split_folders(tmp_path / "data") / "test", 2, first=200)
    resnet("convert", "--data_dir", tmp_path / "data", "--output_dir", tmp_path / "shards")
    assert counts(resnet, "--data_dir", tmp_path / "shards") == (24, 9, 6)
