"""A calibrated model decides alike in `predict`, `eval`, the library, `serve` and both exports."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import result
from support.decisions import SHORT, answer_of, csv_rows, json_lines, leaves, overlapping_folders
from support.onnx_files import answers_from_any_size
from support.open_inference import Triton
from support.serving import b64

GOALS = {
    "multiclass": ["--recall=red=0.97", "--precision=green=0.9", "--unknown=0.2"],
    "multilabel": ["--recall=rust=0.96", "--unknown=0.2"],
}


def decisions_in(outputs):
    """From a signature's or the ONNX file's outputs."""
    answers = (
        [np.flatnonzero(row).tolist() for row in outputs["present"]]
        if "present" in outputs
        else [[int(c)] for c in outputs["classes"]]
    )
    return list(zip(answers, map(bool, outputs["unknown"]), strict=True))


def over_grpc(require, server, contents):
    tf = require("tensorflow")
    request = require("tensorflow_serving.apis.predict_pb2").PredictRequest()
    request.model_spec.name = "default"
    request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto(contents))
    with require("grpc").insecure_channel(
        f"127.0.0.1:{server.grpc_port}", [("grpc.enable_http_proxy", 0)]
    ) as channel:
        reply = (
            require("tensorflow_serving.apis.prediction_service_pb2_grpc")
            .PredictionServiceStub(channel)
            .Predict(request)
        )
    return {name: tf.make_ndarray(tensor) for name, tensor in reply.outputs.items()}


@pytest.mark.parametrize("task", GOALS)
def test_everyone_decides_alike(resnet, require, serve, tmp_path, task):
    data, run = tmp_path / "data", tmp_path / "run"
    (leaves if task == "multilabel" else overlapping_folders)(data)
    resnet("train", "--data_dir", data, "--task", task, *SHORT, "--model_dir", run)
    resnet("eval", "--model_dir", run, "--predictions", tmp_path / "before.csv")
    resnet("calibrate", "--model_dir", run, *GOALS[task])
    resnet("eval", "--model_dir", run, "--predictions", tmp_path / "after.csv")
    table = csv_rows(tmp_path / "after.csv")
    assert [row["answer"] for row in table] != [row["answer"] for row in csv_rows(tmp_path / "before.csv")]
    names = result(resnet("info", "--json", "--model_dir", run))["class_names"]
    expected = [
        ([names.index(name) for name in row["answer"].split(";") if name], row["unknown"] == "true")
        for row in table
    ]
    assert {unknown for _, unknown in expected} == {False, True}
    probabilities = [[float(row[f"probability_{name}"]) for name in names] for row in table]

    familiarities = [float(row["familiarity"]) for row in table]

    files = [Path(row["file"]) for row in table]
    contents = [file.read_bytes() for file in files]
    pixels = np.array([Image.open(file) for file in files], np.float32)
    folder = Path(
        result(resnet("export", "--json", "--model_dir", run, "--export_dir", tmp_path / "export"))["path"]
    )
    for model in (run, folder):
        rows = json_lines(resnet("predict", "--json", "--model_dir", model, *files))
        assert [(answer_of(row), row["unknown"]) for row in rows] == expected
        assert [row["familiarity"] for row in rows] == pytest.approx(familiarities, abs=1e-4)
        lines = [
            list(map(int, line.split()))
            for line in resnet(model, *files, program="tests/library_answers").stdout.splitlines()
        ]
        assert [(sorted(line[1:]), bool(line[0])) for line in lines] == expected

    tf, server = require("tensorflow"), serve(base=folder.parent)
    require("onnx").checker.check_model(str(folder / "model.onnx"), full_check=True)
    session = require("onnxruntime").InferenceSession(
        folder / "model.onnx", providers=["CPUExecutionProvider"]
    )
    saved = tf.saved_model.load(str(folder))
    outputs = {
        "ONNX Runtime": dict(
            zip([o.name for o in session.get_outputs()], session.run(None, {"images": pixels}), strict=True)
        ),
        "TensorFlow": saved.signatures["serving_default"](tf.constant(contents)),
        "REST": server.predict({"inputs": list(map(b64, contents))})[1]["outputs"],
        "gRPC": over_grpc(require, server, contents),
        "ONNX from any size": answers_from_any_size(require, folder, files),
        "v2 over REST": Triton(require, server, "http").outputs(contents),
        "v2 over gRPC": Triton(require, server, "grpc").outputs(contents),
    }
    for name, output in outputs.items():
        assert decisions_in(output) == expected, name
        np.testing.assert_allclose(output["probabilities"], probabilities, atol=1e-4, err_msg=name)
        np.testing.assert_allclose(output["familiarity"], familiarities, atol=1e-4, err_msg=name)
    labels = [np.array(each["labels"]).astype(str).tolist() for each in outputs.values() if "labels" in each]
    assert labels == [labels[0]] * 6
    raw = [server.predict(content)[1] for content in contents]
    assert [(answer_of(reply), reply["unknown"]) for reply in raw] == expected
    assert [reply["familiarity"] for reply in raw] == pytest.approx(familiarities, abs=1e-4)
