"""The figures of docs/export.md for the ONNX file that resizes by itself. `pytest -s` prints them."""

import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import result
from support.onnx_files import WITH_PREPROCESSING, answers_from_any_size
from support.torch_weights import probabilities_by_class

# OpenVINO sends usage reports unless this package is missing.
sys.modules["openvino_telemetry"] = None


@pytest.fixture
def check(resnet, require, shared_data, tmp_path):
    def check_model(*model):
        files = sorted([*shared_data("imagenet/images").iterdir(), *shared_data("flowers").glob("val*/*/*")])
        flags = ["--format=onnx", "--export_dir", tmp_path / "export"]
        folder = Path(result(resnet("export", "--json", *model, *flags))["path"])
        predicted = resnet("predict", "--json", "--dtype=fp32", "--top_k=1000", *model, *files)
        ours = probabilities_by_class(predicted.stdout)

        def in_openvino(settings):
            compiled = require("openvino").compile_model(folder / WITH_PREPROCESSING, "CPU", settings)
            images = (np.array(Image.open(file).convert("RGB")) for file in files)
            return np.concatenate([compiled(image)["probabilities"] for image in images])

        def agreement(runtime, theirs):
            same = np.mean(theirs.argmax(1) == ours.argmax(1))
            print(f"{runtime}: {same:.1%} of {len(files)}, within {np.abs(theirs - ours).max():.1e}")
            return same

        assert (
            agreement("ONNX Runtime", answers_from_any_size(require, folder, files)["probabilities"]) >= 0.995
        )
        assert agreement("OpenVINO in float32", in_openvino({"INFERENCE_PRECISION_HINT": "f32"})) >= 0.995
        agreement("OpenVINO in the precision that it chooses", in_openvino({}))

    return check_model


def test_published_weights(check):
    check("--pretrained=timm/resnet50.a1_in1k")


@pytest.mark.parametrize("mode", ["crop", "squash", "pad"])
def test_each_resize_mode(resnet, check, shared_data, tmp_path, mode):
    network = ["--pretrained=timm/mobilenetv3_large_100.ra_in1k", "--fine_tune", f"--resize_mode={mode}"]
    resnet("train", "--model_dir", tmp_path / "run", "--data_dir", shared_data("flowers"), *network)
    check("--model_dir", tmp_path / "run")
