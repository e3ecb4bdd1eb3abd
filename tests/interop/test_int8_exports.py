"""ONNX Runtime and TensorFlow run our int8 exports. tests/peers has published networks on real photos."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import encoded, result, write
from support.torch_weights import probabilities_by_class

SIDE = 64


@pytest.mark.parametrize("name", ["resnet10t", "test_vit3", "test_convnext2", "test_efficientnet"])
def test_other_runtimes_give_our_answers(resnet, require, shared_data, tmp_path, name):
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
        result(resnet("export", "--json", "--int8", *run, "--export_dir", tmp_path / "export"))["path"]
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
    session = require("onnxruntime").InferenceSession(
        folder / "model.onnx", providers=["CPUExecutionProvider"]
    )
    saved = tf.saved_model.load(str(folder))
    pixels = np.array(images, np.float32)
    answers = {
        "ONNX Runtime": session.run(["probabilities"], {"images": pixels})[0],
        "TensorFlow": saved.signatures["pixels"](images=tf.constant(pixels))["probabilities"],
    }
    for runtime, theirs in answers.items():
        print(runtime, np.abs(theirs - ours).max())
        # A value that lies between two levels may round either way.
        np.testing.assert_allclose(theirs, ours, atol=0.02, rtol=0, err_msg=runtime)
