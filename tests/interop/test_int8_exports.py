"""ONNX Runtime and TensorFlow run our int8 exports. tests/peers has published networks on real photos."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import encoded, result, write
from support.onnx_files import answers_from_any_size
from support.torch_weights import probabilities_by_class

SIDE = 64


def assert_in_tensorrts_form(onnx, graph):
    """By its manual: signed bytes, zero points of 0, one scale for an activation and one for each filter."""
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    assert not any(array.dtype == np.uint8 for array in stored.values())
    scales = {}
    for node in graph.node:
        if node.op_type == "Transpose" and node.input[0] in scales:
            scales[node.output[0]] = scales[node.input[0]]
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            continue
        scale, zero_point = stored[node.input[1]], stored[node.input[2]]
        assert zero_point.dtype == np.int8 and not zero_point.any() and (scale > 0).all()
        if node.input[0] in stored:
            assert scale.shape == stored[node.input[0]].shape[:1] and stored[node.input[0]].min() >= -127
        else:
            assert scale.shape == () and (node.op_type == "QuantizeLinear" or scale == scales[node.input[0]])
            scales[node.output[0]] = scale


NAMES = ["resnet10t", "test_vit3", "test_convnext2", "test_efficientnet"]


@pytest.mark.parametrize(
    ("name", "form"), [*((name, []) for name in NAMES), *((name, ["--symmetric"]) for name in NAMES[:2])]
)
def test_other_runtimes_give_our_answers(resnet, require, shared_data, tmp_path, name, form):
    run = ["--model_dir", tmp_path / "run"]
    flags = [
        "--model",
        name,
        "--image_size",
        SIDE,
        "--train_steps",
        60,
        "--batch_size",
        16,
        "--mode",
        "train",
    ]
    flags += ["--optimizer", "adamw", "--resize_mode", "squash", "--batch_norm_decay", 0.8]
    resnet("train", *run, "--data_dir", shared_data("flowers"), *flags)
    folder = Path(
        result(resnet("export", "--json", "--int8", *form, *run, "--export_dir", tmp_path / "export"))["path"]
    )

    photos = sorted(shared_data("flowers/validation").glob("*/*"))[::20]
    images = [Image.open(path).convert("RGB").resize((SIDE, SIDE)) for path in photos]
    files = [write(tmp_path / f"{i}.png", encoded(image, "PNG")) for i, image in enumerate(images)]
    ours = probabilities_by_class(resnet("predict", "--json", "--model_dir", folder, *files).stdout)
    assert np.ptp(ours, axis=0).max() > 0.1, "the answers must depend on the image"

    onnx, tf = require("onnx"), require("tensorflow")
    onnx.checker.check_model(str(folder / "model.onnx"), full_check=True)
    operators = {node.op_type for node in onnx.load(folder / "model.onnx").graph.node}
    assert {"QuantizeLinear", "DequantizeLinear"} <= operators
    if form:
        assert_in_tensorrts_form(onnx, onnx.load(folder / "model.onnx").graph)
    session = require("onnxruntime").InferenceSession(
        folder / "model.onnx", providers=["CPUExecutionProvider"]
    )
    saved = tf.saved_model.load(str(folder))
    pixels = np.array(images, np.float32)
    answers = {
        "ONNX Runtime": session.run(["probabilities"], {"images": pixels})[0],
        "ONNX from any size": answers_from_any_size(require, folder, files)["probabilities"],
        "TensorFlow": saved.signatures["pixels"](images=tf.constant(pixels))["probabilities"],
    }
    for runtime, theirs in answers.items():
        print(runtime, np.abs(theirs - ours).max())
        # A value that lies between two levels may round either way.
        np.testing.assert_allclose(theirs, ours, atol=0.02, rtol=0, err_msg=runtime)
