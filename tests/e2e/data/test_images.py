"""Decoding and resizing, against Pillow."""

import itertools

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.data import encoded, write


def pillow_pixels(path):
    """With alpha dropped. test_pixels.py has what goes on white."""
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey rather than scale it
        image = Image.fromarray((np.array(image) >> 8).astype(np.uint8))
    return np.array(image.convert("RGBA") if image.mode == "P" else image.convert("RGB"))[..., :3]


def difference(ours, theirs):
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(int) - theirs).max()


@pytest.fixture(scope="module")
def scene():
    """Smooth, and different under every turn and mirror."""
    y, x = np.mgrid[:45, :70]
    return Image.fromarray(np.dstack([3 * x, 5 * y, 250 - x * y // 13]).astype(np.uint8))


@pytest.mark.parametrize("suite", ["pngsuite", "jpegsuite", "exif-orientation"])
def test_the_public_suites(our_pixels, shared_data, suite):
    files = [path for path in shared_data(f"images/{suite}").rglob("*") if path.suffix in (".png", ".jpg")]
    pixels, refusals = our_pixels("legacy", files)
    assert pixels
    for path, message in refusals.items():
        assert ("x12_" in path and "8 bits" in message) or ("_dnl" in path and "DNL" in message), (
            path,
            message,
        )
    assert {path.name: d for path in pixels if (d := difference(pixels[path], pillow_pixels(path))) > 0} == {}


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [
        *[("JPEG", mode, {"progressive": True}) for mode in ("RGB", "L", "CMYK")],
        *[("JPEG", "RGB", {"subsampling": chroma}) for chroma in ("4:2:0", "4:2:2")],
        *[("WEBP", mode, {"lossless": lossless}) for mode in ("RGB", "RGBA") for lossless in (False, True)],
        *[("BMP", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")],
        *[("GIF", mode, {"interlace": interlace}) for mode in ("L", "P") for interlace in (False, True)],
        *[("PPM", mode, {}) for mode in ("1", "L", "RGB")],
        *[("TIFF", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA", "CMYK")],
        *[
            ("TIFF", "RGB", {"compression": method})
            for method in ("tiff_lzw", "tiff_adobe_deflate", "packbits")
        ],
    ],
)
def test_each_format_is_known_by_its_content(our_pixels, scene, tmp_path, format, mode, options):
    path = write(tmp_path / "misnamed.png", encoded(scene.convert(mode), format, **options))
    assert difference(our_pixels("decode", [path])[0][path], pillow_pixels(path)) == 0


def test_ycck(our_pixels, scene, tmp_path):
    # Pillow writes none, but this byte of Adobe's marker makes both decoders take the channels for YCCK.
    content = bytearray(encoded(scene.convert("CMYK")))
    plain = pillow_pixels(write(tmp_path / "cmyk.jpg", content))
    content[content.index(b"Adobe") + 11] = 2
    path = write(tmp_path / "ycck.jpg", content)
    assert (
        difference(our_pixels("decode", [path])[0][path], pillow_pixels(path))
        == 0
        < difference(plain, pillow_pixels(path))
    )


def test_our_huffman_decoder_on_real_photos_saved_in_every_way(our_pixels, shared_data, tmp_path):
    files = sorted(shared_data("flowers/train").glob("*/*"))[::10]
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (67, 93, 3), np.uint8))
    ways = itertools.product([Image.open(files[0]), noise], [1, 75, 100], [0, 1, 2], [False, True], [0, 1, 7])
    for index, (image, quality, chroma, optimize, interval) in enumerate(ways):
        options = {
            "quality": quality,
            "subsampling": chroma,
            "optimize": optimize,
            "restart_marker_blocks": interval,
        }
        files.append(write(tmp_path / f"{index}.jpg", encoded(image, **options)))
    pixels = our_pixels("decode", files)[0]
    assert [path for path in files if difference(pixels[path], pillow_pixels(path)) > 0] == []


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_every_orientation_also_when_only_a_crop_is_decoded(our_pixels, scene, tmp_path, format):
    files = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        files.append(write(tmp_path / f"{orientation}", encoded(scene, format, exif=exif)))
    pixels = our_pixels("decode", files)[0]
    assert [difference(pixels[path], pillow_pixels(path)) for path in files] == [0] * 8
    if format != "JPEG":
        upright = [
            write(path.with_suffix(".png"), encoded(Image.fromarray(pixels[path]), "PNG")) for path in files
        ]
        crops = our_pixels("tpu", files + upright, 16)[0]
        assert all(np.array_equal(crops[a], crops[b]) for a, b in zip(files, upright, strict=True))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM"])
def test_a_cut_file_is_refused_or_whole(our_pixels, scene, tmp_path, format):
    content = encoded(scene, format)
    files = [
        write(tmp_path / f"{size}", content[:size]) for size in range(0, len(content), len(content) // 40)
    ]
    whole = pillow_pixels(write(tmp_path / "whole", content))
    pixels, refusals = our_pixels("decode", files)
    assert len(refusals) >= 39
    assert all(difference(ours, whole) == 0 for ours in pixels.values())


def resized_by_pillow(image, pipeline, size):
    if pipeline == "squash":
        return image.resize((size, size), Image.BILINEAR)
    if pipeline == "pad":
        fitted = image.resize(
            [int(side * size / max(image.size) + 0.5) for side in image.size], Image.BILINEAR
        )
        corner = [(side - size) // 2 for side in fitted.size]
    else:
        sides = [side * int(size / 0.875) // min(image.size) for side in image.size]
        fitted = image.resize(sides, Image.BICUBIC if pipeline == "bicubic" else Image.BILINEAR)
        corner = [round((side - size) / 2) for side in sides]
    return fitted.crop((*corner, corner[0] + size, corner[1] + size))


@pytest.mark.parametrize("size", [37, 300])
@pytest.mark.parametrize("pipeline", ["crop", "bicubic", "pad", "squash"])
def test_resizing(our_pixels, shared_data, pipeline, size):
    files = sorted(shared_data("flowers/validation").glob("*/*"))[::40]
    files += shared_data("images/exif-orientation").glob("*.jpg")
    pixels = our_pixels(pipeline, files, size)[0]
    for path in files:
        expected = np.array(resized_by_pillow(Image.fromarray(pillow_pixels(path)), pipeline, size))
        assert difference(pixels[path], expected) == 0, path
