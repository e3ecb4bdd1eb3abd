"""Each kind of data behind --data_dir, as people save it."""

import gzip
import shutil
import unicodedata
import zlib

import pytest
from support.data import (
    COLOURS,
    TINY,
    cifar10_folder,
    cifar_records,
    class_folders,
    encoded,
    idx_folder,
    list_rows,
    photo,
    records,
    result,
    split_folders,
    write,
)


@pytest.fixture
def counts(resnet):
    """The training and validation images of each class."""

    def check(*flags):
        found = result(resnet("check", "--json", "--data_dir", *flags))
        return {row["class"]: (row["train"], row["validation"]) for row in found["counts"]}

    return check


@pytest.fixture
def train(resnet, tmp_path):
    def run(data, *flags, model="run", **options):
        arguments = ["--data_dir", data, "--model_dir", tmp_path / model, "--json", "--train_steps", 30]
        return resnet("train", *arguments, *TINY, *flags, **options)

    return run


def test_flowers_score_the_same_as_folders_lists_and_shards(resnet, shared_data, tmp_path):
    flowers = shared_data("flowers")
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/photos").symlink_to(flowers)
    for split in ("train", "validation"):
        rows = list_rows(tmp_path / "lists/photos" / split, tmp_path / "lists")
        (tmp_path / f"lists/{split}.csv").write_text(
            "".join(f"{path},{label}\n" for path, label in rows[::-1])
        )
    resnet("convert", "--data_dir", flowers, "--output_dir", tmp_path / "shards", "--train_shards", 3)
    sources = [flowers, tmp_path / "lists", tmp_path / "shards"]
    flags = ["--resnet_size", 18, "--width", 0.25, "--image_size", 72, "--train_epochs", 8, "--json"]
    for index, source in enumerate(sources):
        trained = result(
            resnet("train", "--data_dir", source, "--model_dir", tmp_path / f"run{index}", *flags)
        )
        assert trained["examples"] == 400
        assert trained["top1"] > 0.5  # chance is 0.2
    for source, batch in zip(sources, (400, 7, 128), strict=True):
        scored = resnet(
            "eval", "--data_dir", source, "--model_dir", tmp_path / "run2", "--bs", batch, "--json"
        )
        assert result(scored)["per_class"] == trained["per_class"]
        assert result(scored)["loss"] == pytest.approx(trained["loss"], rel=1e-5)


@pytest.mark.parametrize("names", [("train", "validation"), ("Train", "VALID"), ("TRAIN", "Test")])
def test_split_folders_in_any_letter_case(counts, tmp_path, names):
    assert counts(split_folders(tmp_path, *names)) == dict.fromkeys(COLOURS, (8, 3))


def test_clutter_is_counted_and_links_are_followed(resnet, counts, tmp_path):
    data = split_folders(tmp_path / "data")
    for name in ("Thumbs.db", ".DS_Store", "._0.jpg", "notes.txt", "clip.mp4", "__MACOSX/0.jpg"):
        write(data / "train/red" / name, b"no image")
    write(tmp_path / "elsewhere/deep/no extension", encoded(photo(COLOURS["red"], 50), "PNG"))
    (data / "train/red/more").symlink_to(tmp_path / "elsewhere")
    (data / "train/red/loop").symlink_to(data / "train")
    assert counts(data)["red"] == (9, 3)
    assert "passed over 7 files" in resnet("check", "--data_dir", data).stderr


def test_classes_match_by_name_whatever_the_unicode_form_or_the_folders_present(resnet, train, tmp_path):
    data = split_folders(tmp_path / "data")
    (data / "train/red").rename(data / "train" / unicodedata.normalize("NFC", "rosé"))
    (data / "val/red").rename(data / "val" / unicodedata.normalize("NFD", "rosé"))
    assert result(train(data, env={"LC_ALL": "C"}))["top1"] == 1
    shutil.rmtree(data / "val/blue")
    scored = result(resnet("eval", "--data_dir", data / "val", "--model_dir", tmp_path / "run", "--json"))
    assert (scored["examples"], scored["top1"]) == (6, 1)
    (data / "val/green").rename(data / "val/lime")
    assert (
        "'lime'"
        in resnet("eval", "--data_dir", data / "val", "--model_dir", tmp_path / "run", status=1).stderr
    )


def test_the_hold_out_goes_by_content(resnet, counts, train, tmp_path):
    data = class_folders(tmp_path / "data", 30)
    before = counts(data, "--validation_fraction", 0.3)
    held = sum(validation for _, validation in before.values())
    assert 15 < held < 40
    assert result(train(data, "--validation_fraction", 0.3))["examples"] == held

    def scored(folder):
        return result(resnet("eval", "--data_dir", folder, "--model_dir", tmp_path / "run", "--json"))[
            "examples"
        ]

    assert scored(data) == held
    assert scored(class_folders(tmp_path / "unseen", 10, first=200)) == 30
    for path in list(data.glob("*/*")):
        shutil.copy(path, path.with_name(f"a copy of {path.name}"))
    assert counts(data, "--validation_fraction", 0.3) == {
        name: (2 * a, 2 * b) for name, (a, b) in before.items()
    }
    assert scored(data) == 2 * held


@pytest.mark.parametrize("labels", ["synset_labels.txt", "LOC_val_solution.csv"])
def test_imagenet_as_it_is_downloaded(train, tmp_path, labels):
    synsets = dict(zip(["n01440764", "n01443537", "n01484850"], COLOURS.values(), strict=True))
    kaggle = labels.endswith("csv")
    root = tmp_path / "data" / ("ILSVRC/Data/CLS-LOC" if kaggle else "")
    class_folders(root / "train", 8, colours=synsets)
    order = {f"ILSVRC2012_val_{index:08}": list(synsets)[index * 2 % 3] for index in range(1, 8)}
    for name, synset in order.items():
        write(
            root / ("val" if kaggle else "validation") / f"{name}.JPEG", encoded(photo(synsets[synset], 99))
        )
    rows = ["ImageId,PredictionString"] + [f"{name},{synset} 1 2 3 4 " for name, synset in order.items()][
        ::-1
    ]
    (tmp_path / "data" / labels).write_text("\n".join(rows if kaggle else order.values()))
    scored = result(train(tmp_path / "data"))
    assert (scored["examples"], scored["top1"]) == (7, 1)


LISTS = {
    "header and BOM": lambda rows: "\n".join(["\ufeffpath,label"] + [f"{p},{c}" for p, c in rows]).encode(),
    "UTF-16 with tabs": lambda rows: "\r\n".join(f"{p}\t{c}" for p, c in rows).encode("utf-16"),
    "Windows-1252": lambda rows: "\r\n".join(f"{p};{c}".replace("/", "\\") for p, c in rows).encode("cp1252"),
    "title, blanks, quotes": lambda rows: "".join(
        ["My photos, 2026\n\nClass,File\n,\n"] + [f' "{c}" , "{p}" \n\n' for p, c in rows]
    ).encode(),
    "more columns": lambda rows: "\n".join(
        ["id,file,label,note"] + [f'{i},{p},{c},"a, b"' for i, (p, c) in enumerate(rows)]
    ).encode(),
}


@pytest.mark.parametrize("style", LISTS)
def test_lists_as_people_save_them(counts, tmp_path, style):
    class_folders(tmp_path / "my photos", 2, colours={"rosé": COLOURS["red"], "sky blue": COLOURS["blue"]})
    path = write(tmp_path / "list.csv", LISTS[style](list_rows(tmp_path / "my photos", tmp_path)))
    assert counts(path, "--validation_fraction", 0) == {"rosé": (2, 0), "sky blue": (2, 0)}


def test_a_list_without_labels_goes_by_folders_even_if_its_paths_have_spaces(resnet, tmp_path):
    rows = list_rows(class_folders(tmp_path / "my photos", 3), tmp_path)
    path = write(tmp_path / "list.csv", "\n".join(path for path, _ in rows).encode())
    flags = ["--json", "--data_dir", path, "--validation_fraction", 0]
    assert result(resnet("check", *flags))["classes"] == list(COLOURS)
    write(path, "\n".join(path for path, _ in rows[:3]).encode())
    assert "no row gives an image and its label" in resnet("check", *flags, status=1).stderr


def test_a_labels_file_orders_the_classes_and_an_unlisted_label_is_refused(resnet, counts, tmp_path):
    split_folders(tmp_path, "a", "b")
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("\n".join(map(",".join, list_rows(tmp_path / name, tmp_path))))
    labels = write(tmp_path / "names", b"red\r\nblue\r\ngreen\r\n")
    flags = [
        "--train_csv",
        tmp_path / "a.csv",
        "--validation_csv",
        tmp_path / "b.csv",
        "--labels_file",
        labels,
    ]
    assert list(counts(tmp_path, *flags).items()) == [(name, (8, 3)) for name in ("red", "blue", "green")]
    labels.write_text("red\nblue\n")
    refused = resnet("train", "--model_dir", tmp_path / "run", *flags, status=1)
    assert "its class 'green' is not in" in refused.stderr


def test_tensorflows_own_shards_count_from_zero(resnet, shared_data):
    done = resnet("check", "--json", "--data_dir", shared_data("tensorflow/records"))
    assert [result(done)[split] for split in ("train", "validation")] == [512, 128]
    assert len(result(done)["classes"]) == 10
    assert "count from 0" in done.stderr


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
def test_shards_plain_or_compressed_with_the_offset_worked_out_over_both_splits(
    resnet, counts, tmp_path, pack
):
    write(tmp_path / "train-00000-of-00001", pack(b"".join(records([1, 2, 2]))))
    write(tmp_path / "validation-00000-of-00001", pack(b"".join(records([1, 2]))))
    assert counts(tmp_path) == {"0": (1, 1), "1": (2, 1)}
    write(tmp_path / "validation-00000-of-00001", pack(b"".join(records([0, 2]))))
    assert counts(tmp_path) == {"0": (0, 1), "1": (1, 0), "2": (2, 1)}
    assert len(list(tmp_path.iterdir())) == 2
    globs = ["--train_data_path", tmp_path / "val*", "--eval_data_path", tmp_path / "tr*"]
    assert result(resnet("check", "--json", *globs))["validation"] == 3


def test_an_ambiguous_offset_is_asked_for_and_then_recorded(resnet, train, tmp_path):
    data = tmp_path / "data"
    write(data / "train-0", b"".join(records([1, 3] * 8)))
    write(data / "validation-0", b"".join(records([1, 3])))
    assert "--label_offset" in train(data, status=1).stderr
    assert result(train(data, "--label_offset", 0))["top1"] == 1
    assert result(resnet("eval", "--data_dir", data, "--model_dir", tmp_path / "run", "--json"))["top1"] == 1


def test_an_incomplete_set_of_shards_is_refused(train, tmp_path):
    for number in (0, 2):
        write(tmp_path / f"data/train-0000{number}-of-00003", b"".join(records([0, 1])))
    assert "the first missing is 00001" in train(tmp_path / "data", status=1).stderr


@pytest.mark.parametrize("compress", [False, True])
def test_idx_files(counts, tmp_path, compress):
    assert counts(idx_folder(tmp_path, compress=compress)) == {"0": (30, 11), "1": (30, 10), "2": (30, 10)}


def test_cifar_binaries(counts, tmp_path):
    assert counts(cifar10_folder(tmp_path / "10")) == {str(label): (10, 2) for label in range(10)}
    write(tmp_path / "100/cifar-100-binary/train.bin", cifar_records(200, 100, label_bytes=2))
    write(tmp_path / "100/cifar-100-binary/test.bin", cifar_records(100, 100, label_bytes=2))
    assert counts(tmp_path / "100") == {str(label): (2, 1) for label in range(100)}
