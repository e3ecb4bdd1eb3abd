"""Both exports have the outputs that a task declares, whatever they are."""

import numpy as np
import pytest
from support.decisions import json_lines
from support.numbers import GREYS, PROGRAM, TRAINING, grey_files


def test_tensorflow_and_onnx_runtime_give_the_value_of_predict(resnet, require, tmp_path):
    tf, onnxruntime = require("tensorflow"), require("onnxruntime")
    run, export, files = tmp_path / "run", tmp_path / "export", grey_files(tmp_path)
    resnet("train", "--model_dir", run, *TRAINING, program=PROGRAM)
    formats = "--format=saved_model,onnx"
    resnet("export", "--model_dir", run, "--export_dir", export, formats, program=PROGRAM)
    (version,) = export.glob("[0-9]*")
    rows = json_lines(resnet("predict", "--json", "--model_dir", run, *files, program=PROGRAM))
    expected = pytest.approx([row["value"] for row in rows], abs=1e-4)

    model = tf.saved_model.load(str(version))
    outputs = model.signatures["serving_default"](tf.constant([file.read_bytes() for file in files]))
    assert outputs["value"].numpy().tolist() == expected

    session = onnxruntime.InferenceSession(version / "model.onnx")
    pixels = np.stack([np.full((8, 8, 3), grey, np.float32) for grey in GREYS])
    assert session.run(["value"], {"images": pixels})[0].tolist() == expected
