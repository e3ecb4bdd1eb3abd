"""Damaged data: what `train`, `eval` and `check` say of it, and what they keep."""

import shutil
import struct

import pytest
from support.data import (
    TINY,
    cifar10_folder,
    class_folders,
    idx_folder,
    masked_crc,
    record,
    records,
    result,
    split_folders,
    write,
)


@pytest.fixture
def train(resnet, tmp_path):
    def run(*flags, model="run", **options):
        arguments = ["--data_dir", tmp_path / "data", "--model_dir", tmp_path / model, "--train_steps", 12]
        return resnet("train", "--json", *arguments, *TINY, *flags, **options)

    return run


def cut(path):
    path.write_bytes(path.read_bytes()[:-50])


DAMAGE = {
    "is missing": lambda path: path.unlink(),
    "is empty": lambda path: path.write_bytes(b""),
    "is cut short": cut,
}


@pytest.mark.parametrize("cause", DAMAGE)
@pytest.mark.parametrize(
    ("make", "name"),
    [
        (cifar10_folder, "data_batch_3.bin"),
        (cifar10_folder, "test_batch.bin"),
        (idx_folder, "t10k-images-idx3-ubyte"),
    ],
)
def test_a_damaged_binary_is_named_before_any_work(train, tmp_path, make, name, cause):
    DAMAGE[cause](make(tmp_path / "data") / name)
    assert f"{name}: {cause}" in train(status=1).stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("make", "name", "at"),
    [(cifar10_folder, "data_batch_1.bin", 3073), (idx_folder, "train-labels-idx1-ubyte", 9)],
)
def test_a_label_out_of_range_is_refused(train, tmp_path, make, name, at):
    path = make(tmp_path / "data") / name
    path.write_bytes(path.read_bytes()[:at] + b"\xc8" + path.read_bytes()[at + 1 :])
    message = train(status=1).stderr
    assert name in message and "label 200" in message


def test_data_that_cannot_train_is_refused(train, tmp_path):
    assert "there is no such folder" in train(status=1).stderr
    (tmp_path / "data").mkdir()
    assert "holds no data" in train(status=1).stderr
    class_folders(tmp_path / "data", 9, colours={"red": (200, 50, 40)})
    assert "at least two classes" in train(status=1).stderr
    write(tmp_path / "data/blue/empty.jpg", b"")
    assert "the class 'blue' has no usable training image" in train(status=1).stderr


def test_bad_photos_are_named_once_counted_and_leave_resume_exact(train, weights, tmp_path):
    data = split_folders(tmp_path / "data")
    cut(data / "train/red/1.jpg")
    write(data / "train/blue/1.jpg", b"")
    write(data / "val/blue/100.jpg", b"<html>")
    done = train()
    for name in ("train/red/1.jpg", "train/blue/1.jpg", "val/blue/100.jpg"):
        assert done.stderr.count(name) == 1
    assert (result(done)["examples"], result(done)["skipped"]) == (8, 1)
    train("--max_train_steps", 5, "--loader_threads", 1, model="halves")
    train("--loader_threads", 5, model="halves")
    assert weights(tmp_path / "halves") == weights(tmp_path / "run")


def test_too_many_bad_photos_stop_the_run_with_its_checkpoint_intact(resnet, train, tmp_path):
    data = split_folders(tmp_path / "data")
    class_folders(data / "train", 20)
    for number in range(10):
        cut(data / f"train/red/{number}.jpg")
    assert "--max_bad_fraction" in train(status=1).stderr
    assert 0 < result(resnet("info", "--json", "--model_dir", tmp_path / "run"))["step"] < 12
    assert result(train("--max_bad_fraction", 0.5))["step"] == 12


def test_bad_records_are_named_by_offset_and_their_neighbours_survive(resnet, train, tmp_path):
    good = records([0, 1, 2] * 4)
    flipped = good[0][:100] + bytes([good[0][100] ^ 1]) + good[0][101:]
    length = struct.pack("<Q", 2 << 30)
    bad = {
        "fails its CRC": flipped,
        "not a JPEG": record(b"text", 1),
        "more than the limit": length + masked_crc(length),
        "cut short": good[0][:-9],
    }
    content, expected = b"", {}
    for index, (cause, damaged) in enumerate(bad.items()):
        content += b"".join(good[3 * index : 3 * index + 3])
        expected[f"{tmp_path}/data/train-0, offset {len(content)}"] = cause
        content += damaged
    write(tmp_path / "data/train-0", content)
    found = result(resnet("check", "--json", "--data_dir", tmp_path / "data", status=1))
    problems = {problem["file"]: problem["message"] for problem in found["problems"]}
    assert problems.keys() == expected.keys()
    assert all(cause in problems[place] for place, cause in expected.items())
    assert found["train"] == 16
    messages = train().stderr
    assert [messages.count(f"{place}:") for place in expected] == [1] * 4


def test_check_lists_every_problem_by_file(resnet, tmp_path):
    data = split_folders(tmp_path)
    assert "No problems found" in resnet("check", "--data_dir", data).stdout
    shutil.copy(data / "train/red/0.jpg", data / "val/red/leak.jpg")
    shutil.copy(data / "train/red/1.jpg", data / "train/blue/confused.jpg")
    shutil.rmtree(data / "val/green")
    resnet("check", "--data_dir", data)
    cut(data / "train/green/2.jpg")
    problems = result(resnet("check", "--json", "--data_dir", data, status=1))["problems"]
    assert {(problem["kind"], problem["file"].removeprefix(f"{data}/")) for problem in problems} == {
        ("unreadable", "train/green/2.jpg"),
        ("duplicate", "val/red/leak.jpg"),
        ("duplicate", "train/red/1.jpg"),
        ("missing_class", "train"),
    }


def test_check_names_each_record_whose_label_is_out_of_range(resnet, tmp_path):
    write(tmp_path / "train-0", b"".join(records([0, 1, 7])))
    write(tmp_path / "labels.txt", b"cat\ndog\n")
    [problem] = result(resnet("check", "--json", "--data_dir", tmp_path, status=1))["problems"]
    assert problem["kind"] == "label_out_of_range" and "label 7" in problem["message"]
