"""The photos of phones, against pillow-heif."""

import subprocess

import numpy as np
import pytest
from PIL import Image
from support.data import encoded, write
from support.pictures import on_white


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_it_is_upright_and_has_the_same_colours(require, our_pixels, tmp_path, orientation):
    require("pillow_heif").register_heif_opener()
    y, x = np.mgrid[:96, :128]
    exif = Image.Exif()
    exif[0x112] = orientation
    scene = Image.fromarray(np.dstack([2 * x, 2 * y, 250 - x]).astype(np.uint8))
    path = write(tmp_path / "photo", encoded(scene, "HEIF", quality=95, exif=exif.tobytes()))
    cut = write(tmp_path / "cut", path.read_bytes()[:-40])
    pixels, refusals = our_pixels("decode", [path, cut])
    expected = np.array(Image.open(path))
    assert pixels[path].shape == expected.shape == ((128, 96, 3) if orientation > 4 else (96, 128, 3))
    # Releases of libheif differ in how they enlarge the chroma.
    assert np.abs(pixels[path].astype(int) - expected).max() <= 4
    assert list(refusals) == [str(cut)]


def test_a_transparent_one_goes_on_white(our_pixels, require, tmp_path):
    require("pillow_heif").register_heif_opener()
    ink = Image.new("RGBA", (64, 64))
    ink.paste((0, 0, 0, 255), (0, 0, 32, 64))
    path = write(tmp_path / "ink", encoded(ink, "HEIF", quality=-1))
    np.testing.assert_array_equal(our_pixels("decode", [path])[0][path], on_white(ink))
    assert our_pixels("legacy", [path])[0][path].max() == 0


def test_avif_is_read(our_pixels, tmp_path):
    y, x = np.mgrid[:96, :128]
    scene = Image.fromarray(np.dstack([2 * x, 2 * y, 250 - x]).astype(np.uint8))
    path = write(tmp_path / "photo", encoded(scene, "AVIF", quality=95, subsampling="4:4:4"))
    pixels = our_pixels("decode", [path])[0][path]
    assert np.abs(pixels.astype(int) - np.array(Image.open(path))).max() <= 1


def test_an_unreadable_photo_of_ios_18_names_the_libheif_that_it_needs(require, our_pixels, tmp_path):
    require("pillow_heif").register_heif_opener()
    version = subprocess.run(["pkg-config", "--modversion", "libheif"], capture_output=True, text=True).stdout
    is_old = tuple(map(int, version.split(".")[:2])) < (1, 18)
    damaged = encoded(Image.new("RGB", (64, 64)), "HEIF").replace(b"pitm", b"free")
    plain = write(tmp_path / "plain", damaged)
    with_gain_map = write(tmp_path / "with gain map", damaged.replace(b"miaf", b"tmap", 1))
    refusals = our_pixels("decode", [plain, with_gain_map])[1]
    assert "libheif 1.18" not in refusals[str(plain)]
    assert ("libheif 1.18" in refusals[str(with_gain_map)]) == is_old
