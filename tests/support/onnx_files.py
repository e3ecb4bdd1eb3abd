"""The ONNX file that resizes and crops by itself."""

import json

import numpy as np
from PIL import Image

WITH_PREPROCESSING = "model_with_preprocessing.onnx"


def answers_from_any_size(require, folder, files):
    """Each output, with a row for each file."""
    require("onnx").checker.check_model(str(folder / WITH_PREPROCESSING), full_check=True)
    session = require("onnxruntime").InferenceSession(folder / WITH_PREPROCESSING)
    plain = require("onnxruntime").InferenceSession(folder / "model.onnx").get_modelmeta().custom_metadata_map
    preprocessing = json.loads(plain["preprocessing"])

    def decoded(file):
        """The originals' recipes decode as TensorFlow does, which differs from Pillow by a few levels."""
        if preprocessing["jpeg_method"] == "tensorflow":
            return require("tensorflow").io.decode_image(file.read_bytes(), preprocessing["channels"]).numpy()
        return np.atleast_3d(Image.open(file).convert({1: "L", 3: "RGB"}[preprocessing["channels"]]))

    rows = [session.run(None, {"image": decoded(file)}) for file in files]
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, map(np.concatenate, zip(*rows, strict=True)), strict=True))
