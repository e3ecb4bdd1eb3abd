"""A classifier that was made of names, in other runtimes."""

import numpy as np
from support.siglip import save_whole_siglip
from support.torch_weights import probabilities_by_class, save_photo


def test_onnx_runtime_and_tensorflow_give_our_answers(resnet, require, tmp_path):
    model = ["--pretrained", save_whole_siglip(tmp_path / "siglip"), "--classes", "tulip,daisy,rose"]
    photo = tmp_path / "photo.png"
    pixels = save_photo(photo, seed=4)
    ours = probabilities_by_class(resnet("predict", "--json", *model, photo).stdout)
    resnet("export", *model, "--export_dir", tmp_path / "export")
    [folder] = (tmp_path / "export").iterdir()

    session = require("onnxruntime").InferenceSession(folder / "model.onnx")
    [onnx] = session.run(["probabilities"], {session.get_inputs()[0].name: np.float32([pixels])})
    np.testing.assert_allclose(onnx, ours, atol=1e-5)
    tf = require("tensorflow")
    saved = tf.saved_model.load(str(folder)).signatures["serving_default"](tf.constant([photo.read_bytes()]))
    np.testing.assert_allclose(saved["probabilities"], ours, atol=1e-5)
