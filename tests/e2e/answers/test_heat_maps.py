"""`predict --heatmaps`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import TINY, encoded, write
from support.decisions import json_lines, leaves
from support.patches import add_plain, misses, plant

FAMILIES = ["resnet18", "test_vit", "test_convnext2", "test_efficientnet", "regnety_002", "resnet10t"]


# On mid-grey noise, the ConvNeXt fits its training images and misses the patch in new ones.
DARK = (20, 60)


def noise(count, height, width, random, levels=(90, 160)):
    return random.integers(*levels, (count, height, width, 3))


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_finds_the_patch_that_decides_the_class(resnet, tmp_path, name):
    random = np.random.default_rng(0)
    plant(tmp_path / "data/train", noise(160, 128, 128, random, DARK), 24, random)
    add_plain(tmp_path / "data/train", noise(80, 128, 128, random, DARK))
    middles = plant(tmp_path / "new", noise(20, 128, 128, random, DARK), 24, random)
    network = ["--resnet_size=18", "--width=0.25"] if name == "resnet18" else ["--model", name]
    flags = [
        *network,
        "--train_steps=200",
        "--batch_size=16",
        "--min_crop_scale=1",
        "--mode=train",
    ]
    resnet("train", "--data_dir", tmp_path / "data", "--model_dir", tmp_path / "run", *flags)
    rows = json_lines(
        resnet(
            "predict",
            "--json",
            "--model_dir",
            tmp_path / "run",
            "--heatmaps",
            tmp_path / "maps",
            tmp_path / "new",
        )
    )
    # A cell that is chosen at random is this close one time in five.
    assert np.mean(misses(rows, middles) < 0.25) >= 0.8


def test_the_heat_lies_on_the_patch_of_the_whole_upright_photo(resnet, tmp_path):
    random = np.random.default_rng(0)
    plant(tmp_path / "data/train", noise(80, 48, 48, random), 10, random)
    resnet(
        "train",
        "--data_dir",
        tmp_path / "data",
        "--model_dir",
        tmp_path / "run",
        *TINY,
        "--train_steps=60",
        "--resize_mode=crop",
        "--mode=train",
    )
    photo = np.full((240, 480, 3), 125, np.uint8)
    photo[30:80, 280:330] = (20, 40, 255)
    turned = Image.Exif()
    turned[0x0112] = 6
    write(tmp_path / "new/a/1.png", encoded(Image.fromarray(photo), "PNG"))
    write(tmp_path / "new/b/1.png", encoded(Image.fromarray(np.rot90(photo)), exif=turned, quality=95))
    write(tmp_path / "new/b/2.png", b"damaged")
    rows = json_lines(
        resnet(
            "predict",
            "--json",
            "--model_dir",
            tmp_path / "run",
            "--heatmaps",
            tmp_path / "maps",
            tmp_path / "new",
            status=1,
        )
    )
    paths = [tmp_path / "maps" / folder / "1.png.heatmap.jpg" for folder in "ab"]
    assert [row["heatmaps"][0]["file"] for row in rows[:2]] == list(map(str, paths)) and "error" in rows[2]
    for path in paths:
        drawn = np.array(Image.open(path), int)
        assert drawn.shape == photo.shape
        assert np.abs(drawn[:, :110] - 50).max() < 4, "what the crop leaves out is dark"
        reddening = drawn[..., 0] - photo[..., 0]
        row, column = np.unravel_index(reddening.argmax(), reddening.shape)
        assert 25 <= row < 85 and 275 <= column < 335


def test_each_of_several_labels_has_its_own(resnet, xla, tmp_path):
    leaves(tmp_path / "data", spread=0)
    resnet(
        "train",
        "--data_dir",
        tmp_path / "data",
        "--task=multilabel",
        "--model_dir",
        tmp_path / "run",
        *TINY,
        "--train_steps=40",
    )
    predict = [
        "predict",
        "--json",
        "--model_dir",
        tmp_path / "run",
        "--heatmaps",
        tmp_path / "maps",
        tmp_path / "data/5.png",
    ]
    [ours], [theirs] = (json_lines(resnet(*predict, "--device", device)) for device in ("cpu", xla))
    assert sorted(path.name for path in (tmp_path / "maps").iterdir()) == [
        "5.png.heatmap-0.jpg",
        "5.png.heatmap-2.jpg",
    ]
    np.testing.assert_allclose(ours["heatmaps"][0]["evidence"], theirs["heatmaps"][0]["evidence"], atol=1e-5)


def test_names_of_any_length_get_their_own_heat_maps(resnet, exported, tmp_path):
    photo = (exported / "data/val/blue/100.jpg").read_bytes()
    names = ["a" * 239 + ".jpg", "a" * 250 + "1.jpg", "a" * 250 + "2.jpg", "a" + "ż" * 125 + ".jpg", "z.jpg"]
    files = [write(tmp_path / "new" / name, photo) for name in names]
    done = resnet(
        "predict", "--json", "--model_dir", exported / "run", "--heatmaps", tmp_path / "maps", *files
    )
    paths = [Path(row["heatmaps"][0]["file"]) for row in json_lines(done)]
    assert sorted(paths) == sorted((tmp_path / "maps").iterdir())
    assert [paths[0].name, paths[-1].name] == [f"{name}.heatmap.jpg" for name in (names[0], names[-1])]


def test_a_heat_map_that_cannot_be_written_ends_no_other(resnet, exported, tmp_path):
    photo = (exported / "data/val/blue/100.jpg").read_bytes()
    files = [write(tmp_path / "new" / name, photo) for name in ("a/1.jpg", "b.jpg", "c.jpg")]
    write(tmp_path / "maps/a", b"no folder")
    (tmp_path / "maps/b.jpg.heatmap.jpg").mkdir()
    outputs = ["--heatmaps", tmp_path / "maps", "--embeddings", tmp_path / "e.npy"]
    done = resnet("predict", "--json", "--model_dir", exported / "run", *outputs, *files, status=1)
    assert [(row["labels"][0], "heatmaps" in row) for row in json_lines(done)] == [("blue", False)] * 2 + [
        ("blue", True)
    ]
    assert "a/1.jpg: has no heat map" in done.stderr and "2 of 3 files" in done.stderr
    assert len(np.load(tmp_path / "e.npy")) == 3


def test_class_draws_the_map_of_another_class_than_the_answer(resnet, exported, tmp_path):
    predict = ["predict", "--json", "--model_dir", exported / "run", exported / "data/val/blue/100.jpg"]
    usual, same, other = (
        json_lines(resnet(*predict, "--heatmaps", tmp_path, *flags))[0]
        for flags in ([], ["--class=blue"], ["--class=green"])
    )
    assert usual["labels"] == other["labels"] and usual["labels"][0] == "blue"
    (usual_map,), (same_map,), (other_map,) = (answer["heatmaps"] for answer in (usual, same, other))
    assert usual_map["evidence"] == same_map["evidence"] != other_map["evidence"]
    assert other_map["class"] == other["classes"][other["labels"].index("green")]
    assert len(list(tmp_path.glob("*.jpg"))) == 3
    assert "choose among" in resnet(*predict, "--heatmaps", tmp_path, "--class=pink", status=2).stderr
    assert "--heatmaps" in resnet(*predict, "--class=green", status=2).stderr
