"""TIFF files with more bands or channel pages than a model takes, as tifffile writes them."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from support.data import TINY, encoded, result, write
from support.pictures import stripe_folders

BANDS = ["--bands", "4,3,2"]
WRITERS = {
    "samples": lambda cube: (
        np.moveaxis(cube, 0, 2),
        {"photometric": "minisblack", "planarconfig": "contig"},
    ),
    "planes": lambda cube: (
        cube,
        {"photometric": "minisblack", "planarconfig": "separate", "tile": (16, 16)},
    ),
    "infrared": lambda cube: (np.moveaxis(cube[:4], 0, 2), {"photometric": "rgb", "extrasamples": [0]}),
    "OME pages": lambda cube: (cube, {"ome": True, "metadata": {"axes": "CYX"}}),
    "ImageJ pages": lambda cube: (cube, {"imagej": True, "metadata": {"axes": "CYX"}}),
}


def cube_of(pattern):
    """Bands 2, 3 and 4 differ, and the others are noise."""
    cube = np.random.default_rng(0).integers(0, 256, (6, *pattern.shape), np.uint8)
    cube[1:4] = [pattern, pattern // 2, 255 - pattern]
    return cube


def as_tiff(writer, scale=None):
    def encode(pattern):
        cube = cube_of(pattern)
        array, options = WRITERS[writer](np.rint(cube * scale).astype(np.uint16) if scale else cube)
        file = io.BytesIO()
        tifffile.imwrite(file, array, **options)
        return file.getvalue()

    return encode


def as_twin(pattern):
    return encoded(Image.fromarray(np.dstack(cube_of(pattern)[[3, 2, 1]])), "PNG")


@pytest.fixture
def train(resnet, tmp_path):
    def run(data, name, *flags, **options):
        return resnet(
            "train", "--data_dir", data, "--model_dir", tmp_path / name, "--train_steps", 2, *flags, **options
        )

    return run


def answers(resnet, run, data):
    lines = resnet("predict", "--json", "--model_dir", run, data / "train").stdout.splitlines()
    return [json.loads(line)["probabilities"] for line in lines]


@pytest.mark.parametrize("scale", [None, 4095 / 255], ids=["8 bits", "12 bits"])
@pytest.mark.parametrize("writer", WRITERS)
def test_bands_are_asked_for_picked_and_remembered(resnet, train, tmp_path, writer, scale):
    data = stripe_folders(tmp_path / "data", as_tiff(writer, scale))
    twins = stripe_folders(tmp_path / "twins", as_twin)
    assert "--bands" in resnet("check", "--data_dir", data, status=1).stderr
    assert "--bands" in train(data, "run", *TINY, status=1).stderr
    assert result(resnet("check", "--json", "--data_dir", data, *BANDS))["problems"] == []
    train(data, "run", *TINY, *BANDS)
    assert answers(resnet, tmp_path / "run", data) == answers(resnet, tmp_path / "run", twins)


def test_shards_and_later_runs_take_the_bands_on(resnet, train, tmp_path):
    data = stripe_folders(tmp_path / "data", as_tiff("samples"))
    twins = stripe_folders(tmp_path / "twins", as_twin)
    assert "--bands" in resnet("convert", "--data_dir", data, "--output_dir", tmp_path / "s", status=1).stderr
    resnet("convert", "--data_dir", data, "--output_dir", tmp_path / "s", *BANDS)
    train(tmp_path / "s", "first", *TINY)
    train(data, "second", "--pretrained", tmp_path / "first")
    for run in ("first", "second"):
        assert answers(resnet, tmp_path / run, data) == answers(resnet, tmp_path / run, twins)


def test_bands_that_the_images_lack(train, tmp_path):
    data = stripe_folders(tmp_path / "data", as_tiff("samples"))
    assert "has 6 bands" in train(data, "run", "--bands", "7", status=1).stderr
    assert "three bands" in train(data, "run", "--bands", "1,2", status=2).stderr
    assert (
        "leave --bands out"
        in train(stripe_folders(tmp_path / "twins", as_twin), "run", *BANDS, status=1).stderr
    )


@pytest.mark.parametrize("case", ["tiff_bands", "tiff_pages"])
def test_a_model_without_bands_refuses_such_a_file(resnet, exported, shared_data, case):
    done = resnet(
        "predict", "--model_dir", exported / "run", shared_data(f"more-cases/{case}/image.tif"), status=1
    )
    assert "bands or channel pages" in done.stdout + done.stderr


def test_a_page_of_a_document_and_a_smaller_copy_are_no_channels(resnet, exported, tmp_path):
    page = Image.new("L", (32, 32), 200)
    fax = encoded(page.convert("1"), "TIFF", save_all=True, append_images=[page.convert("1")])
    pyramid = encoded(page, "TIFF", save_all=True, append_images=[page.resize((16, 16))])
    resnet(
        "predict",
        "--model_dir",
        exported / "run",
        write(tmp_path / "a.tif", fax),
        write(tmp_path / "b.tif", pyramid),
    )


def test_a_model_of_an_earlier_release_takes_the_first_bands_as_it_did(resnet, tmp_path):
    pattern = np.random.default_rng(0).integers(0, 256, (16, 16), np.uint8)
    write(tmp_path / "a/train/1.tif", as_tiff("infrared")(pattern))
    write(tmp_path / "b/train/1.png", encoded(Image.fromarray(np.dstack(cube_of(pattern)[:3])), "PNG"))
    run = Path(__file__).parents[2] / "fixtures/0852c3e/finished"
    assert answers(resnet, run, tmp_path / "a") == answers(resnet, run, tmp_path / "b")
