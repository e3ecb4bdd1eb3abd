"""Folders to shards. tests/interop has TensorFlow read them."""

import pytest
from support.data import TINY, result, split_folders, write


@pytest.fixture
def convert(resnet, tmp_path):
    split_folders(tmp_path / "data")
    folders = ["--data_dir", tmp_path / "data", "--output_dir", tmp_path / "shards"]
    return lambda *flags, **options: resnet(
        "convert", "--json", *folders, "--train_shards", 3, *flags, **options
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".resnet-lock"}


def test_it_counts_what_it_skips_and_stores_jpegs_as_they_are(convert, tmp_path):
    write(tmp_path / "data/train/red/empty.jpg", b"")
    done = convert()
    assert result(done) == {"train": 24, "validation": 9, "skipped": 1}
    assert "empty.jpg" in done.stderr
    stored = contents(tmp_path / "shards")
    assert stored["labels.txt"] == b"blue\ngreen\nred\n"
    assert all(
        path.read_bytes() in stored["validation-00000-of-00001"] for path in tmp_path.glob("data/val/*/*")
    )


def test_an_unfinished_conversion_is_refused_and_then_goes_on(resnet, convert, tmp_path):
    shards = tmp_path / "shards"
    convert()
    expected = contents(shards)
    state = next(path for path in shards.iterdir() if path.read_bytes().endswith(b"finished\n"))
    state.write_text(state.read_text().removesuffix("finished\n"))
    (shards / "validation-00000-of-00001").unlink()
    assert (
        "unfinished"
        in resnet("train", "--data_dir", shards, "--model_dir", tmp_path / "run", status=1).stderr
    )
    written = (shards / "train-00000-of-00003").stat().st_ino
    assert result(convert()) == {"train": 24, "validation": 9, "skipped": 0}
    assert contents(shards) == expected
    assert (shards / "train-00000-of-00003").stat().st_ino == written


def test_a_conversion_begun_under_other_rules_is_not_mixed_with_these(convert, tmp_path):
    convert()
    state = tmp_path / "shards/conversion.txt"
    state.write_text(state.read_text().removesuffix("rules 2\nfinished\n"))
    assert "or rules; remove it" in convert(status=1).stderr


def test_it_overwrites_nothing(convert, tmp_path):
    mine = write(tmp_path / "shards/labels.txt", b"mine")
    assert "in the way" in convert(status=1).stderr
    assert mine.read_bytes() == b"mine"
    mine.unlink()
    convert()
    before = contents(tmp_path / "shards")
    assert "other flags" in convert("--max_side", 10, status=1).stderr
    assert contents(tmp_path / "shards") == before


def test_max_side_shrinks(resnet, convert, tmp_path):
    convert("--max_side", 12)
    resnet(
        "train", "--data_dir", tmp_path / "shards", "--model_dir", tmp_path / "run", "--train_steps", 1, *TINY
    )
    assert result(resnet("info", "--json", "--model_dir", tmp_path / "run"))["input_shape"] == [10, 12, 3]
