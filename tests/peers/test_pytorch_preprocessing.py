"""The preprocessing that a config describes, against its own library's, through a tiny network."""

import json

import numpy as np
import pytest
from PIL import Image
from support.torch_weights import MEAN, STD, forward, made_up_weights, save_model

WEIGHTS = made_up_weights()
# Excesses of each parity, in both orientations, and an image that must be enlarged. None loses much more
# height than width, where Pillow 13 swaps its two passes and so rounds otherwise than its earlier releases.
SHAPES = [(90, 131), (133, 90), (64, 67), (301, 420), (20, 31)]


@pytest.fixture
def check(resnet, tmp_path):
    def same_features(folder, prepare, *flags):
        """`prepare` takes a Pillow image to the network's input, channels first."""
        files, expected = [], []
        for height, width in SHAPES:
            image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
            files.append(tmp_path / f"{height}.png")
            image.save(files[-1])
            pixels = (np.asarray(prepare(image)).transpose(1, 2, 0) * STD + MEAN) * 255
            expected.append(forward(WEIGHTS, pixels)[0])
        resnet("predict", "--pretrained", folder, "--embeddings", tmp_path / "out.npy", *flags, *files)
        np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, rtol=1e-4, atol=1e-5)

    return same_features


@pytest.mark.parametrize(
    "name, settings",
    [
        ("ViT", {}),
        ("ViT", {"size": 40, "resample": 3, "image_mean": MEAN, "image_std": STD}),
        ("ViT", {"size": {"height": 56, "width": 40}, "do_normalize": False}),
        ("DeiT", {}),
        ("DeiT", {"size": 47, "crop_size": 40}),
        ("DeiT", {"size": 47, "do_center_crop": False}),
        ("Bit", {}),
        ("Bit", {"size": 47, "crop_size": {"height": 40, "width": 36}}),
        ("Bit", {"size": {"shortest_edge": 43}, "crop_size": 40}),
        ("ConvNext", {}),
        ("ConvNext", {"size": 40, "crop_pct": 0.85}),
    ],
)
def test_transformers_image_processors(require, check, tmp_path, name, settings):
    config = {"model_type": "resnet", "layer_type": "basic", "depths": [2, 2, 2, 2]}
    folder = save_model(tmp_path / "m", WEIGHTS, config)
    settings = {"image_processor_type": f"{name}ImageProcessor", **settings}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    processor = getattr(require("transformers"), f"{name}ImageProcessorPil").from_pretrained(folder)
    check(folder, lambda image: processor(image).pixel_values[0])


@pytest.mark.parametrize("for_testing", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"crop_mode": "center", "crop_pct": 0.85, "test_input_size": [3, 56, 56], "test_crop_pct": 1.0},
        {"crop_mode": "squash", "crop_pct": 1.0, "test_crop_pct": 0.85},
        {"crop_mode": "squash", "crop_pct": 0.92, "input_size": [3, 56, 40], "interpolation": "bilinear"},
    ],
)
def test_timms_crop_modes_and_test_sizes(require, check, tmp_path, settings, for_testing):
    data = require("timm.data")
    settings = {"input_size": [3, 40, 40], **settings}
    folder = save_model(tmp_path / "m", WEIGHTS, {"architecture": "resnet18", "pretrained_cfg": settings})
    prepare = data.create_transform(**data.resolve_data_config({}, settings, use_test_size=for_testing))
    check(folder, prepare, *["--test_input_size"] * for_testing)
