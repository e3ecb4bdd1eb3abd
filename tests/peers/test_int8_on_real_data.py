"""The int8 figures of docs/export.md, on photos that the export never saw. `pytest -s` prints them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import result
from support.torch_weights import probabilities_by_class

SIDE = 224


def cropped(path, short_side):
    image = Image.open(path).convert("RGB")
    width, height = (short_side * side // min(image.size) for side in image.size)
    left, top = (round((side - SIDE) / 2) for side in (width, height))
    return image.resize((width, height), Image.BICUBIC).crop((left, top, left + SIDE, top + SIDE))


@pytest.fixture
def top_classes(resnet, require, tmp_path):
    def find(model, calibration, files, short_side):
        """A row each for the float model, our int8, and ONNX Runtime's."""
        flags = ["--data_dir", calibration, "--export_dir", tmp_path / "export"]
        exported = result(resnet("export", "--json", "--int8", *model, *flags))
        print(exported)
        folder = Path(exported["path"])
        rows = [
            probabilities_by_class(resnet("predict", "--json", *each, "--top_k", 1000, *files).stdout)
            for each in (model, ["--model_dir", folder])
        ]
        session = require("onnxruntime").InferenceSession(
            folder / "model.onnx", providers=["CPUExecutionProvider"]
        )
        batches = (np.array([cropped(path, short_side)], np.float32) for path in files)
        rows.append([session.run(["logits"], {"images": batch})[0][0] for batch in batches])
        return np.array([np.argmax(row, axis=1) for row in rows])

    return find


def check_agreement(name, classes):
    exact, ours, onnx_runtime = classes
    with_float, with_onnx_runtime = np.mean(ours == exact), np.mean(ours == onnx_runtime)
    print(f"{name}, {len(ours)} photos: float {with_float:.1%}, ONNX Runtime {with_onnx_runtime:.1%}")
    assert with_float >= 0.98 and with_onnx_runtime >= 0.98


@pytest.mark.parametrize("network", ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"])
def test_each_half_of_the_imagenet_photos_after_calibrating_on_the_other(
    top_classes, shared_data, tmp_path, network
):
    files, found = sorted(shared_data("imagenet/images").iterdir()), []
    for half in (0, 1):
        calibration = tmp_path / f"half{half}"
        calibration.mkdir()
        for path in files[half::2]:
            shutil.copy(path, calibration)
        found.append(
            top_classes(["--pretrained", network], calibration, files[1 - half :: 2], short_side=235)
        )
    check_agreement(network, np.hstack(found))


def test_dinov2_fine_tuned_on_flowers(resnet, top_classes, shared_data, tmp_path):
    model = ["--model_dir", tmp_path / "run"]
    resnet(
        "train",
        *model,
        "--data_dir",
        shared_data("flowers"),
        "--pretrained",
        "facebook/dinov2-small",
        "--fine_tune",
    )
    files = sorted(shared_data("flowers/validation").glob("*/*"))
    check_agreement("DINOv2", top_classes(model, shared_data("flowers/train"), files, short_side=256))


def test_mobilenetv3_with_five_classes_is_small(resnet, shared_data, tmp_path):
    model = ["--model_dir", tmp_path / "run"]
    network = ["--pretrained", "timm/mobilenetv3_large_100.ra_in1k", "--fine_tune"]
    resnet("train", *model, "--data_dir", shared_data("flowers"), *network)
    exported = result(resnet("export", "--json", "--int8", *model, "--export_dir", tmp_path / "export"))
    print(exported)
    assert max(exported["bytes"].values()) <= 6e6 and exported["int8_agreement"] >= 0.98
