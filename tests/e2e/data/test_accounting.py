"""Whatever a reading leaves over stops the command if it could change the answer, and only then."""

import csv
import json
import os
import shutil
from collections import Counter
from random import Random
from xml.etree import ElementTree

import pytest
from support import layouts
from support.data import COLOURS, TINY, class_folders, encoded, photo, result, split_folders, write
from support.layouts import LAYOUTS, examples, upload_folder, uploaded, write_images
from support.leftovers import UNKNOWN_FORMATS, add_clutter

SEEDS = range(int(os.environ.get("RESNET_TEST_LEFTOVERS", "40")))


@pytest.fixture
def check(resnet, tmp_path):
    def run(*flags, status=0):
        return resnet(
            "check", "--json", "--data_dir", tmp_path, "--validation_fraction", 0, *flags, status=status
        )

    return run


def sizes(done):
    """How many images each class has in each split."""
    splits = ["train", "validation", "test"]
    return +Counter(
        {(row["class"], i): row[split] for row in result(done)["counts"] for i, split in enumerate(splits)}
    )


def is_right_or_stops(done, data):
    return done.returncode == 1 or sizes(done) == Counter((e.label, e.split) for e in data)


def unsplit(random):
    data = examples(random)
    for example in data:
        example.split = 0
    return data


@pytest.mark.parametrize("seed", SEEDS)
def test_labels_in_an_unknown_format_are_never_passed_over(check, tmp_path, seed):
    random = Random(seed)
    data = unsplit(random)
    inner = tmp_path / random.choice(["", "images"])
    write_images(data, lambda e: inner / upload_folder(e))
    spell = random.choice([lambda e: e.file, lambda e: e.name, uploaded, lambda e: f"C:\\photos\\{e.file}"])
    label = random.choice([str, str, list(COLOURS).index])
    path = tmp_path / random.choice(["export", "results", "meta/data", "labels", "ground_truth"])
    add = random.choice(UNKNOWN_FORMATS)
    path = add(path, [(spell(e), label(e.label)) for e in data], random)
    done = check(status=None)
    if done.returncode == 0:
        assert sorted(sizes(done).values()) == [9, 9, 9], path.read_bytes()
    else:
        assert path.name in done.stderr
        assert result(check("--ignore", path.name))["classes"] == ["monday", "tuesday"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_further_level_of_folders_never_becomes_the_classes(check, tmp_path, seed):
    random = Random(seed)
    data = examples(random)
    level = random.choice(
        [upload_folder, lambda e: e.label[0] < "h" and "a" or "b", lambda e: e.name[:3], lambda e: "images"]
    )
    is_above = random.random() < 0.5
    for example in data:
        folders = [level(example), example.label] if is_above else [example.label, level(example)]
        write_images([example], lambda e, f=folders: tmp_path.joinpath(["train", "val", "test"][e.split], *f))
    done = check(status=None)
    assert is_right_or_stops(done, data)
    if done.returncode != 0:
        assert "--class_level" in done.stderr
        assert sizes(check("--class_level", 1 + is_above)) == Counter((e.label, e.split) for e in data)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_spoilt_cell_costs_at_most_its_row(check, tmp_path, seed):
    random = Random(seed)
    data = examples(random)
    write_images(data, lambda e: tmp_path / "images")
    form = random.choice(["names", "marks", "several marks"])
    columns = {"file": [e.file for e in data]}
    if form == "names":
        columns[random.choice(["label", "colour"])] = [e.label for e in data]
    else:
        columns |= {label: [int(e.label == label) for e in data] for label in COLOURS}
    columns[random.choice(["split", "fold", "use"])] = [["train", "val", "test"][e.split] for e in data]
    row = random.choice([i for i, e in enumerate(data) if e.split == 0])
    columns[random.choice(list(columns)[1:])][row] = random.choice(
        ["-1", "?", "2", "0.5", "tbd", "", "trian", "x y"]
    )
    layouts.write_columns(tmp_path / "labels.csv", columns, random)
    done = check(*["--task", "multilabel"] * (form == "several marks"), status=None)
    assert is_right_or_stops(done, data) or is_right_or_stops(done, data[:row] + data[row + 1 :])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_clutter_of_a_download_stops_nothing(check, tmp_path, seed):
    random = Random(seed)
    if seed % 2 == 0:
        data = examples(random)
        random.choice(LAYOUTS)(tmp_path, data, random)
    else:
        data = unsplit(random)
        write_images(data, lambda e: tmp_path / e.label)
    add_clutter(tmp_path, random)
    assert sizes(check()) == Counter((e.label, e.split) for e in data)


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_a_file_that_agrees_with_the_folders_stops_nothing(check, tmp_path, seed):
    random = Random(seed)
    data = unsplit(random)
    write_images(data, lambda e: tmp_path / e.label)
    random.choice(UNKNOWN_FORMATS[:8])(tmp_path / "export", [(e.file, e.label) for e in data], random)
    assert sorted(sizes(check()).values()) == [9, 9, 9]


@pytest.mark.parametrize("text", ["{}\n", '{{"camera": "A", "tags": [{{"name": "{}"}}]}}'])
def test_a_label_in_a_file_for_each_image(check, tmp_path, text):
    data = unsplit(Random(0))
    write_images(data, lambda e: tmp_path / upload_folder(e))
    for example in data:
        write((tmp_path / uploaded(example)).with_suffix(".meta"), text.format(example.label).encode())
    assert "'blue', 'green', 'red'" in check(status=1).stderr
    assert result(check("--ignore", "*.meta"))["train"] == len(data)


def test_labels_in_a_list_for_each_class_or_by_the_order_of_the_images(check, tmp_path):
    data = unsplit(Random(0))
    write_images(data, lambda e: tmp_path / upload_folder(e))
    for label in COLOURS:
        write(tmp_path / f"lists/{label}.txt", "\n".join(e.file for e in data if e.label == label).encode())
    assert "--ignore 'lists/*.txt'" in check(status=1).stderr
    check("--ignore", "lists/*.txt")
    for name, lines in {"y.txt": [e.label for e in data], "test_rows.txt": map(str, range(9))}.items():
        path = write(tmp_path / name, "\n".join(lines).encode())
        assert f"--ignore '{name}'" in check("--ignore", "lists", status=1).stderr
        path.unlink()


def test_the_flowers_and_the_coffee_leaves_get_no_stop(resnet, shared_data):
    resnet("check", "--data_dir", shared_data("flowers"))
    leaves = ["--task", "multilabel", "--train_csv", shared_data("coffee/leaves.csv")]
    assert result(resnet("check", "--json", *leaves))["classes"] == ["cercospora", "miner", "phoma", "rust"]


def test_boxes_are_refused_as_such_unless_the_labels_are_known(check, tmp_path):
    data = unsplit(Random(0))
    write_images(data, lambda e: tmp_path / "images" / upload_folder(e))
    twice = "".join(f"{e.file},{e.label},1,2,8,9\n" for e in data * 2)
    files = {
        "annotations.json": json.dumps(layouts.coco_of(data, bbox=[1, 2, 8, 9])).encode(),
        "annotations.xml": ElementTree.tostring(layouts.cvat_of(data, "box")),
        "_annotations.csv": f"filename,class,xmin,ymin,xmax,ymax\n{twice}".encode(),
    }
    for name, content in files.items():
        path = write(tmp_path / name, content)
        assert "boxes" in check(status=1).stderr
        assert "detection" in check("--train_csv", path, status=1).stderr
        path.unlink()
    shutil.rmtree(tmp_path / "images")
    write_images(data, lambda e: tmp_path / "images" / e.label)
    for name, content in files.items():
        write(tmp_path / name, content)
    for example in data:
        write(tmp_path / f"labels/{example.name}.txt", b"0 0.5 0.5 0.9 0.9\n")
    assert result(check())["classes"] == list(COLOURS)


@pytest.mark.parametrize(
    "name", ["no_label", "Unlabeled", "unsorted", "test", "val_images", "images", "red_mask"]
)
def test_a_folder_that_may_be_no_class(check, tmp_path, name):
    class_folders(tmp_path, 4, colours={**COLOURS, name: (99, 99, 99)})
    assert f"--ignore '{name}'" in check(status=1).stderr
    for spelling in (name, f"{name}/", tmp_path / name):
        assert result(check("--ignore", spelling))["classes"] == list(COLOURS)
    names = write(tmp_path / "names.txt", "\n".join([*COLOURS, name]).encode())
    assert result(check("--labels_file", names))["train"] == 16


@pytest.mark.parametrize(
    ("mask", "pattern"),
    [("{}_mask.png", "*_mask.png"), ("{}.png", "*.png"), ("{}m_1.png", "*m_1.png"), ("seg-{}.jpg", "seg-*")],
)
def test_images_that_pair_off(check, tmp_path, mask, pattern):
    for path in list(class_folders(tmp_path, 4).glob("*/*")):
        write(path.with_name(mask.format(path.stem)), encoded(photo((99, 99, 99), int(path.stem)), "PNG"))
    assert f"--ignore '{pattern}'" in check(status=1).stderr
    assert (result(check("--ignore", pattern))["train"], result(check("--keep_pairs"))["train"]) == (12, 24)


@pytest.mark.parametrize("twin", ["Red", "\uff52\uff45\uff44", "red."])
def test_classes_that_are_spelt_nearly_alike(check, tmp_path, twin):
    class_folders(tmp_path, 4, colours={**COLOURS, twin: (99, 99, 99)})
    said = check(status=1).stderr
    assert f"'{twin}'" in said and "'red'" in said
    names = write(tmp_path / "names.txt", "\n".join([*COLOURS, twin]).encode())
    assert result(check("--labels_file", names))["classes"] == [*COLOURS, twin]


def test_a_pattern_takes_the_class_from_the_name(check, tmp_path):
    for number, example in enumerate(unsplit(Random(0))):
        write(tmp_path / f"images/light_{example.label}_{number}.jpg", example.content)
    assert "--label_pattern" in check(status=1).stderr
    for pattern in (r"(.+)_\d+", r"^(.*)_\d+\.jpg$"):
        assert result(check("--label_pattern", pattern))["classes"] == [f"light_{name}" for name in COLOURS]
    assert "does not fit" in check("--label_pattern", "(red)", status=1).stderr
    for wrong in ("red", "(red"):
        assert "--label_pattern" in check("--label_pattern", wrong, status=2).stderr


def test_check_refuses_what_train_would(check, tmp_path):
    class_folders(tmp_path, 4, colours={"good": COLOURS["red"]})
    assert "only the class" in check(status=1).stderr
    shutil.rmtree(tmp_path / "good")
    class_folders(tmp_path / "val", 4)
    assert "no training split" in check(status=1).stdout


def test_a_run_remembers_what_was_settled_and_is_not_asked_again(resnet, tmp_path):
    data, run = split_folders(tmp_path / "data"), ["--model_dir", tmp_path / "run"]
    class_folders(data / "train", 3, colours={"to sort": (99, 99, 99)})
    resnet(
        "train",
        "--data_dir",
        data,
        *run,
        *TINY,
        "--train_steps",
        4,
        "--max_train_steps",
        2,
        "--ignore",
        "to sort",
    )
    write(data / "labels.mat", bytes(range(256)))
    assert "in 3 classes" in resnet("train", *run).stderr
    assert result(resnet("eval", "--json", *run))["examples"] == 9


def patients(root, count, heading="patient_id", split=None):
    """Each has four images of one class."""
    rows = [["file", "label", heading, *["split"] * bool(split)]]
    for number in range(4 * count):
        label = list(COLOURS)[number // 4 % 3]
        write(root / f"images/{number}.jpg", encoded(photo(COLOURS[label], number)))
        rows.append([f"{number}.jpg", label, f"P{number // 4}", *([split(number)] if split else [])])
    layouts.write_table(root / "metadata.csv", rows, Random(0))
    return root


@pytest.mark.parametrize(
    ("count", "heading", "flags"), [(30, "patient_id", []), (6, "tray", ["--group_column", "tray"])]
)
def test_a_group_stays_on_one_side_of_the_hold_out(resnet, tmp_path, count, heading, flags):
    data, run = patients(tmp_path / "data", count, heading), ["--model_dir", tmp_path / "run"]
    trained = resnet("train", "--json", "--data_dir", data, *run, *TINY, "--train_steps", 2, *flags)
    assert f"{count} groups in '{heading}'" in trained.stderr
    scored = result(resnet("eval", "--json", *run, "--predictions", tmp_path / "scored.csv"))
    assert scored["examples"] == result(trained)["examples"] > 0
    with open(tmp_path / "scored.csv", encoding="utf-8-sig") as file:
        numbers = [int(row["file"].split("/")[-1].removesuffix(".jpg")) for row in csv.DictReader(file)]
    assert set(Counter(number // 4 for number in numbers).values()) == {4}


def test_groups_need_a_list(check, tmp_path):
    class_folders(tmp_path, 4)
    assert "--train_csv" in check("--group_column", "patient", status=2).stderr


def test_groups_that_are_too_few_or_cut_through_are_said(check, tmp_path):
    patients(tmp_path, 6)
    assert "the 6 values of 'patient_id' are not taken for groups" in check().stderr
    patients(tmp_path, 12, split=lambda number: "val" if number in (0, 4, 8, 9, 10, 11) else "train")
    [problem] = result(check())["problems"]
    assert problem["kind"] == "group_in_two_splits" and "2 of the 12 groups" in problem["message"]
    assert result(check("--group_column", "none"))["problems"] == []
