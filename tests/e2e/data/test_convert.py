"""Folders to shards. tests/interop has TensorFlow read them."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from support.data import TINY, class_folders, encoded, photo, result, split_folders, write

SECRET = "48.8584N 2.2945E"
DESCRIPTION_TAG, ORIENTATION_TAG, TURNED_LEFT = 0x010E, 0x0112, 6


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
    state.write_text(state.read_text().removesuffix("rules 3\nfinished\n"))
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


def exif(orientation=1):
    tags = Image.Exif()
    tags.update({DESCRIPTION_TAG: SECRET, ORIENTATION_TAG: orientation})
    return tags


def segment(code, content):
    return struct.pack(">BBH", 0xFF, code, len(content) + 2) + content


def with_secrets_everywhere(jpeg):
    """In every kind of segment, between the scans, between segments, and in a second image after the end."""
    secret = SECRET.encode()
    heads = [b"JFXX\0", b"http://ns.adobe.com/xap/1.0/\0", b"MPF\0", b"Photoshop 3.0\0", b"", b""]
    codes = [0xE0, 0xE1, 0xE2, 0xED, 0xEF, 0xFE]
    segments = b"".join(segment(code, head + secret) for code, head in zip(codes, heads, strict=True))
    before, scan, after = jpeg.rpartition(b"\xff\xda")
    trailer = encoded(photo((99, 99, 99), 0), comment=SECRET) + secret
    return before + segments + secret + scan + after + trailer


def stored_image(resnet, root, file):
    """What becomes of the only validation image."""
    class_folders(root / "data/train", 2)
    write(root / "data/val/red/0.jpg", file)
    resnet("convert", "--data_dir", root / "data", "--output_dir", root / "shards")
    shard = (root / "shards/validation-00000-of-00001").read_bytes()
    assert SECRET.encode() not in shard
    return Image.open(io.BytesIO(shard[shard.index(b"\xff\xd8\xff") :]))


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"keep_rgb": True}, {"restart_marker_blocks": 1}]
)
def test_a_jpeg_loses_its_metadata_and_keeps_its_pixels(resnet, tmp_path, options):
    jpeg = encoded(photo((200, 50, 40), 7), exif=exif(), icc_profile=SECRET.encode(), **options)
    stored = stored_image(resnet, tmp_path, with_secrets_everywhere(jpeg))
    np.testing.assert_array_equal(stored, Image.open(io.BytesIO(jpeg)))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_a_turned_image_loses_its_metadata_and_stays_upright(resnet, tmp_path, format):
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", SECRET)
    file = encoded(photo((200, 50, 40), 7), format, exif=exif(TURNED_LEFT), pnginfo=text)
    assert SECRET.encode() in file
    upright = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(file))), int)
    assert np.abs(np.array(stored_image(resnet, tmp_path, file)) - upright).mean() < 1
