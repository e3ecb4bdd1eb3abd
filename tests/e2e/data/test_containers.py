"""Data in archives, in WebDataset shards and in TFDS's records, and formats that are refused."""

import bz2
import gzip
import json
import lzma
import re
import struct
import tarfile
import zipfile

import pytest
from support.containers import tar_bytes, tfds_features, tfds_record, zip_bytes
from support.data import COLOURS, TINY, cifar10_folder, encoded, photo, records, result, split_folders, write

NAMES = list(COLOURS)
SPLIT_COUNTS = dict.fromkeys(NAMES, (8, 3))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RESNET_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def check(resnet, cache):
    return lambda data, *flags, **options: resnet("check", "--json", "--data_dir", data, *flags, **options)


@pytest.fixture
def refusal(check):
    return lambda *arguments: check(*arguments, status=1).stderr


@pytest.fixture
def train(resnet, weights, tmp_path):
    """train(data, "run") is the hash of the weights."""

    def run(data, name):
        resnet("train", "--data_dir", data, "--model_dir", tmp_path / name, "--train_steps", 4, *TINY)
        return weights(tmp_path / name)

    return run


def counts(done):
    return {row["class"]: (row["train"], row["validation"]) for row in result(done)["counts"]}


def files_of(folder, prefix=""):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {prefix + str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.fixture
def photos(tmp_path):
    return files_of(split_folders(tmp_path / "photos"))


def examples(count, first=0):
    """Images and their labels, which go round the three classes."""
    return [
        (encoded(photo(COLOURS[NAMES[seed % 3]], seed)), seed % 3) for seed in range(first, first + count)
    ]


def samples(count, first=0, ending="cls", spell=str):
    files = {}
    for number, (image, label) in enumerate(examples(count, first), first):
        files[f"{number}.jpg"] = image
        if ending:
            files[f"{number}.{ending}"] = spell(label).encode()
    return files


def tfds_shard(folder, split, pairs, **names):
    content = b"".join(tfds_record(image, label, **names) for image, label in pairs)
    return write(folder / f"trees-{split}.tfrecord-00000-of-00001", content)


PACKERS = {
    "a.zip": zip_bytes,
    "download": zip_bytes,
    "a.tar": tar_bytes,
    "a.tgz": lambda files: gzip.compress(tar_bytes(files)),
    "a.tar.bz2": lambda files: bz2.compress(tar_bytes(files)),
    "a.tar.xz": lambda files: lzma.compress(tar_bytes(files)),
}


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_is_unpacked_into_the_cache(check, cache, photos, tmp_path, name):
    archive = write(tmp_path / "data" / name, PACKERS[name]({**photos, "__MACOSX/train/._red": b"fork"}))
    done = check(archive)
    assert counts(done) == SPLIT_COUNTS
    assert f"is unpacked in {cache}" in done.stderr
    assert list(archive.parent.iterdir()) == [archive]


def test_an_archive_trains_as_its_folder_does(train, photos, tmp_path):
    assert train(write(tmp_path / "a.zip", zip_bytes(photos)), "a") == train(tmp_path / "photos", "b")


def test_an_archive_is_unpacked_once_and_a_new_version_replaces_the_copy(check, cache, photos, tmp_path):
    archive = write(tmp_path / "a.zip", zip_bytes(photos))
    check(archive)
    (copy,) = cache.glob("archives/*/*/train/red/0.jpg")
    copy.unlink()
    assert counts(check(archive))["red"] == (7, 3)
    del photos["val/red/100.jpg"]
    write(archive, zip_bytes(photos))
    assert counts(check(archive))["red"] == (8, 2)
    assert len(list(cache.glob("archives/*/*"))) == 1


@pytest.mark.parametrize("kind", ["archive", "compressed TFRecords", "compressed WebDataset"])
def test_a_copy_stays_under_its_trainer_when_the_file_is_touched(check, start, cache, photos, tmp_path, kind):
    name, content, copies = {
        "archive": ("a.zip", zip_bytes(photos), "archives/*/*"),
        "compressed TFRecords": ("train-0", gzip.compress(b"".join(records([1, 2, 3] * 4))), "unpacked/*/*"),
        "compressed WebDataset": (
            "train-0.tar.gz",
            gzip.compress(tar_bytes(samples(30))),
            "decompressed/*/*",
        ),
    }[kind]
    file = write(tmp_path / "data" / name, content)
    data = file if kind == "archive" else file.parent
    run = ["--model_dir", tmp_path / "run", *TINY, "--train_steps", 10**6, "--mode", "train"]
    training = start("train", "--data_dir", data, *run)
    assert any(line.startswith("Recipe") for line in training.stderr)
    (in_use,) = cache.glob(copies)
    file.touch()
    check(data)
    assert in_use.exists() and training.poll() is None
    training.kill()
    training.wait()
    file.touch()
    check(data)
    assert len(list(cache.glob(copies))) == 1


def test_cifar_and_shards_are_found_in_wrapping_folders(check, tmp_path):
    cifar = files_of(cifar10_folder(tmp_path / "cifar"), "a/b/")
    assert result(check(write(tmp_path / "c.tar", tar_bytes({**cifar, "a/README": b""}))))["train"] == 100
    shards = {"a/train-000.tar": tar_bytes(samples(6)), "a/val-000.tar": tar_bytes(samples(3, 6))}
    assert counts(check(write(tmp_path / "s.zip", zip_bytes(shards)))) == dict.fromkeys("012", (2, 1))


@pytest.mark.parametrize("spelling", ["flagged", "utf-8", "cp437", "backslashes"])
def test_names_in_a_zip_file(check, photos, tmp_path, spelling):
    if spelling in ("utf-8", "cp437"):
        name = "rosé".encode(spelling)
        stand_in = "Q" * len(name)
        archive = zip_bytes({path.replace("red", stand_in): image for path, image in photos.items()})
        archive = archive.replace(stand_in.encode(), name)
    else:
        slash = "\\" if spelling == "backslashes" else "/"
        archive = zip_bytes(
            {p.replace("red", "rosé").replace("/", slash): image for p, image in photos.items()}
        )
    done = check(write(tmp_path / "a.zip", archive), env={"LC_ALL": "C"})
    assert counts(done)["rosé"] == (8, 3)
    assert ("code page 437" in done.stderr) == (spelling == "cp437")


def test_links_inside_an_archive_are_followed(check, photos, tmp_path):
    links = {
        "train/red/hard.jpg": (tarfile.LNKTYPE, "train/red/0.jpg"),
        "train/red/soft.jpg": (tarfile.SYMTYPE, "../red/1.jpg"),
    }
    assert counts(check(write(tmp_path / "a.tar", tar_bytes({**photos, **links}))))["red"] == (10, 3)


def flipped(content, part):
    at = content.index(part) + len(part) // 2
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def with_zip_field(archive, local_offset, value):
    """Changes a field in both headers of a zip file's only entry."""
    changed = bytearray(archive)
    for at in (local_offset, archive.rindex(b"PK\x01\x02") + local_offset + 2):
        changed[at : at + len(value)] = value
    return bytes(changed)


def zeros(megabytes):
    return bytes(megabytes << 20)


def bad_archives(tmp_path):
    """By name: how to make it, and a pattern that the message holds."""
    image = examples(1)[0][0]
    files = {"a/1.jpg": image, "b/2.jpg": b"x" * 600}
    first_entry_bytes = 512 + -(-len(image) // 512) * 512
    outside = tmp_path / "outside"
    up_to_outside = "../" * 4 + "outside"
    return {
        "empty.zip": (lambda: b"", "damaged"),
        "page.zip": (lambda: b"<html>Please sign in</html>", "no zip"),
        "cut.zip": (lambda: zip_bytes(files)[:-30], "cut short"),
        "cut.tar": (lambda: tar_bytes(files)[:900], "cut short"),
        "cut_between_entries.tar": (lambda: tar_bytes(files)[:first_entry_bytes], "cut short"),
        "cut.tgz": (lambda: gzip.compress(tar_bytes(files))[:-40], "cut short"),
        "flipped.zip": (lambda: flipped(zip_bytes(files, zipfile.ZIP_STORED), image), "damaged"),
        "flipped.tgz": (lambda: flipped(gzip.compress(tar_bytes(files), 0), image), "damaged"),
        "encrypted.zip": (lambda: with_zip_field(zip_bytes({"a": image}), 6, b"\1"), "encrypted"),
        "deflate64.zip": (lambda: with_zip_field(zip_bytes({"a": image}), 8, b"\x09"), "another program"),
        "up.zip": (lambda: zip_bytes({**files, up_to_outside: b"x"}), "leads outside"),
        "up.tgz": (lambda: gzip.compress(tar_bytes({**files, up_to_outside: b"x"})), "leads outside"),
        "backslashes.tar": (lambda: tar_bytes({up_to_outside.replace("/", "\\"): b"x"}), "leads outside"),
        "absolute.tar": (lambda: tar_bytes({str(outside): b"x"}), "leads outside"),
        "link.tar": (
            lambda: tar_bytes({"a": (tarfile.SYMTYPE, str(tmp_path)), "a/outside": b""}),
            "leads outside",
        ),
        "hard.tar": (lambda: tar_bytes({"a": (tarfile.LNKTYPE, up_to_outside)}), "leads outside"),
        "chain.tar": (
            lambda: tar_bytes({"a": (tarfile.SYMTYPE, "."), "a/b": (tarfile.SYMTYPE, "..")}),
            "a link",
        ),
        "bomb.zip": (lambda: zip_bytes({"a": zeros(257)}), "limit of 256"),
        "lying.zip": (
            lambda: with_zip_field(zip_bytes({"a": zeros(257)}), 22, struct.pack("<I", 9)),
            "limit of 256|larger than the declared",  # a newer libarchive sees the lie first
        ),
    }


def test_bad_archives_are_refused_and_leave_nothing_behind(refusal, cache, tmp_path):
    for name, (make, cause) in bad_archives(tmp_path).items():
        message = refusal(write(tmp_path / name, make()))
        assert name in message and re.search(cause, message), message
        assert [path for path in cache.glob("archives/*") if path.suffix != ".lock"] == [], name
        assert not (tmp_path / "outside").exists(), name


def test_a_folder_of_archives_is_told_what_to_do(refusal, check, photos, tmp_path):
    for name in ("train.zip", "test.zip"):
        write(tmp_path / "data" / name, zip_bytes(photos))
    assert "unzip train.zip -d train" in refusal(tmp_path / "data")
    assert counts(check(split_folders(tmp_path / "data"))) == SPLIT_COUNTS


@pytest.mark.parametrize(
    ("train_name", "validation_name", "ending", "spell"),
    [
        ("trees-train-000000.tar", "trees-val-000000.tar", "cls", str),
        ("train/000.tar", "validation/000.tar", "cls.txt", "0{}\n".format),
        ("in1k-train-0.tar.gz", "in1k-test-0.tar.gz", "txt", str),
        ("train.tar", "dev.tar", "json", lambda label: json.dumps({"width": 24, "label": label})),
    ],
)
def test_webdataset_shards(check, tmp_path, train_name, validation_name, ending, spell):
    for name, files in (
        (train_name, samples(9, 0, ending, spell)),
        (validation_name, samples(3, 9, ending, spell)),
    ):
        pack = gzip.compress if name.endswith("gz") else bytes
        # With all the images first, as a tar of an unsorted folder may have them.
        apart = dict(sorted(files.items(), key=lambda file: not file[0].endswith("jpg")))
        write(tmp_path / "data" / name, pack(tar_bytes(apart)))
    done = check(tmp_path / "data")
    assert counts(done) == dict.fromkeys("012", (3, 1))
    assert "WebDataset shards: train from 1 file, validation" in done.stderr
    write(tmp_path / "data/classnames.txt", "\n".join(NAMES).encode())
    assert counts(check(tmp_path / "data")) == dict.fromkeys(NAMES, (3, 1))


def test_shards_of_each_kind_give_the_same_examples(train, tmp_path):
    for split, count, first in (("train", 24, 0), ("validation", 6, 24)):
        write(tmp_path / f"tars/{split}-000.tar", tar_bytes(samples(count, first)))
        tfds_shard(tmp_path / "tfds", split, examples(count, first))
    assert train(tmp_path / "tars", "a") == train(tmp_path / "tfds", "b")


def test_a_range_or_info_json_names_shards_that_must_all_be_there(resnet, refusal, tmp_path):
    names = [f"x-{number:03}.tar" for number in range(4)]
    for number, name in enumerate(names[:3]):
        write(tmp_path / "data" / name, tar_bytes(samples(3, 3 * number)))
    flags = ["check", "--json", "--eval_data_path", tmp_path / "data/x-002.tar", "--train_data_path"]
    found = result(resnet(*flags, tmp_path / "data/x-{000..001}.tar"))
    assert (found["train"], found["validation"]) == (6, 3)
    assert "x-003.tar: is missing" in resnet(*flags, tmp_path / "data/x-{000..003}.tar", status=1).stderr
    write(tmp_path / "data/_info.json", json.dumps({"splits": {"train": {"filenames": names}}}).encode())
    assert "x-003.tar, which is missing" in refusal(tmp_path / "data")


def test_shards_hold_out_the_images_that_folders_do(resnet, check, train, tmp_path):
    for number, (image, label) in enumerate(examples(90)):
        write(tmp_path / f"folders/{label}/{number}.jpg", image)
    expected = counts(check(tmp_path / "folders"))
    held = sum(validation for _, validation in expected.values())
    assert held > 0
    shard = write(tmp_path / "one.tar", tar_bytes(samples(90)))
    for name, data in (("a", shard), ("b", tfds_shard(tmp_path / "tfds", "train", examples(90)).parent)):
        assert counts(check(data)) == expected
        train(data, name)
        scored = resnet("eval", "--json", "--data_dir", data, "--model_dir", tmp_path / name)
        assert result(scored)["examples"] == held


def test_class_folders_with_notes_in_a_tar_file_are_no_samples(check, photos, tmp_path):
    notes = {name.replace("jpg", "txt"): b"a note" for name in photos}
    assert counts(check(write(tmp_path / "a.tar", tar_bytes({**photos, **notes})))) == SPLIT_COUNTS


def test_samples_without_labels_are_counted_and_captions_are_refused(check, refusal, tmp_path):
    files = {**samples(6), **samples(2, 6, ending=None), **samples(1, 8, spell=lambda _: "-1")}
    done = check(write(tmp_path / "a.tar", tar_bytes(files)), "--validation_fraction", 0)
    assert result(done)["train"] == 6
    assert "3 images that have no label" in done.stderr
    captions = {f"{number}.txt": b"photo %d" % number for number in range(12)}
    assert "captions" in refusal(
        write(tmp_path / "b.tar", tar_bytes({**samples(12, ending=None), **captions}))
    )


@pytest.mark.parametrize("label", ["3 7", "rust;miner"])
def test_several_labels_do_not_become_a_class(refusal, tmp_path, label):
    files = {**samples(6), **samples(1, 6, spell=lambda _: label)}
    assert f"'{label}', which is no one class" in refusal(write(tmp_path / "a.tar", tar_bytes(files)))


def test_kaggles_records_in_split_folders(check, tmp_path):
    for split, pairs in (("train", examples(6)), ("val", examples(3, 6))):
        shard = b"".join(tfds_record(image, label, label_name="class") for image, label in pairs)
        write(tmp_path / f"data/{split}/00-24x20-{len(pairs)}.tfrec", shard)
    assert counts(check(tmp_path / "data")) == dict.fromkeys("012", (2, 1))


def test_tfds_in_its_version_folder_with_an_unlabelled_test_split(check, refusal, tmp_path):
    folder = tmp_path / "trees/3.0.1"
    names = {"image_name": "img", "label_name": "species"}
    # No label is 0, which elsewhere would mean that they count from 1.
    tfds_shard(folder, "train", [(image, label + 1) for image, label in examples(6)], **names)
    tfds_shard(folder, "validation", [(image, label + 1) for image, label in examples(3, 6)], **names)
    tfds_shard(folder, "test", [(image, -1) for image, _ in examples(4, 9)], **names)
    write(folder / "features.json", tfds_features("img", species=4))
    write(folder / "species.labels.txt", b"ash\nbirch\ncedar\noak\n")
    done = check(tmp_path / "trees")
    assert counts(done) == {"ash": (0, 0), "birch": (2, 1), "cedar": (2, 1), "oak": (2, 1)}
    assert "4 images that have no label" in done.stderr
    tfds_shard(tmp_path / "trees/4.0.0", "train", examples(3))
    assert "3.0.1" in refusal(tmp_path / "trees")
    write(folder / "features.json", tfds_features("img", species=4, genus=2))
    assert "'genus', 'species' could be the label" in refusal(folder)


def test_an_unlabelled_test_split_does_not_validate(check, tmp_path):
    tfds_shard(tmp_path / "data", "train", examples(60))
    tfds_shard(tmp_path / "data", "test", [(image, -1) for image, _ in examples(4, 60)])
    found = result(check(tmp_path / "data"))
    assert found["validation"] > 0 and found["train"] + found["validation"] == 60


@pytest.mark.parametrize(
    "test_split", [b"".join(records([0, 9])), b"no records at all"], ids=["labels", "junk"]
)
def test_a_test_split_changes_nothing_in_training(train, check, tmp_path, test_split):
    data = tmp_path / "data"
    write(data / "train-0", b"".join(records([1, 2, 3] * 4)))
    write(data / "validation-0", b"".join(records([1, 2, 3])))
    alone = train(data, "a")
    write(data / "test-0", test_split)
    assert train(data, "b") == alone
    assert any("test-0" in str(problem) for problem in result(check(data, status=None))["problems"])


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("data/train-00000-of-00001.parquet", "Parquet"),
        ("train-00000-of-00001.parquet", "Parquet"),
        ("train/data-00000-of-00001.arrow", "Arrow"),
        ("train.p", "pickle"),
        ("mnist.npz", "NumPy"),
        ("train.h5", "HDF5"),
        ("train_lmdb/data.mdb", "LMDB"),
        ("train.rec", "RecordIO"),
        ("1.0.0/trees-train.array_record-00000-of-00001", "ArrayRecord"),
    ],
)
def test_other_formats_are_refused_by_name_unless_there_are_images(check, refusal, tmp_path, name, format):
    path = write(tmp_path / "set" / name, b"bytes")
    for given in (path, tmp_path / "set"):
        message = refusal(given)
        assert format in message and "class folders" in message
    write(split_folders(tmp_path / "photos") / path.name, b"bytes")
    assert counts(check(tmp_path / "photos")) == SPLIT_COUNTS


@pytest.mark.parametrize("case", ["zip_archive", "webdataset", "tfds_records"])
def test_the_shared_cases_are_read(resnet, shared_data, case):
    folder = shared_data("cases") / case
    expected = json.loads((folder / "expected.json").read_text())
    found = result(resnet("check", "--json", *expected["args"], cwd=folder))
    for name in ("train", "validation", "classes"):
        assert found[name] == expected[name]


@pytest.mark.parametrize(("case", "format"), [("hf_parquet", "Parquet"), ("cifar_pickles", "pickles")])
def test_the_shared_cases_are_refused(refusal, shared_data, case, format):
    assert format in refusal(shared_data("cases") / case / "data")


def test_a_webdataset_key_ends_at_the_first_dot(check, tmp_path):
    files = {
        name.replace(".jpg", ".rgb.jpg").replace(".cls", ".output.cls"): content
        for name, content in samples(30).items()
    }
    shard = write(tmp_path / "data/train-000.tar", tar_bytes(files))
    assert result(check(shard.parent, "--validation_fraction", 0))["train"] == 30
    write(shard, tar_bytes({**files, "7.depth.png": files["7.rgb.jpg"]}))
    assert "'7' has several images" in check(shard.parent, status=1).stderr
