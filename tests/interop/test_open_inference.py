"""The Open Inference Protocol, through NVIDIA's and KServe's clients."""

import base64
import json
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import field, write
from support.open_inference import Triton

LABELS = ['<b>"rosé"', "blue", "green"]


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_tritonclient_gets_the_answers_of_predict(require, serve, exported, photos, expected, protocol):
    triton, [version] = Triton(require, serve(), protocol), [p.name for p in exported.glob("export/*")]
    client, files = triton.client, np.array([path.read_bytes() for path in photos], object)
    pixels = np.array([Image.open(path) for path in photos])
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("default", version)
    assert not client.is_model_ready("other") and not client.is_model_ready("default", "1")
    as_json = {"as_json": True} if protocol == "grpc" else {}
    assert client.get_server_metadata(**as_json)["extensions"] == ["binary_tensor_data"]
    described = client.get_model_metadata("default", **as_json)
    assert described["versions"] == [version]
    assert [
        (t["name"], t["datatype"], list(map(int, t["shape"])))
        for t in described["inputs"] + described["outputs"]
    ] == [
        ("image_bytes", "BYTES", [-1]),
        ("images", "FP32", [-1, *pixels.shape[1:]]),
        ("classes", "INT64", [-1]),
        ("labels", "BYTES", [-1]),
        ("probabilities", "FP32", [-1, 3]),
    ]

    compressed = {"request_compression_algorithm" if protocol == "http" else "compression_algorithm": "gzip"}
    replies = [
        triton.infer("image_bytes", files, model_version=version, request_id="7"),
        triton.infer("image_bytes", files[:, None]),
        triton.infer("images", pixels),
        triton.infer("images", pixels.astype(np.float32), **compressed),
    ]
    if protocol == "http":
        texts = np.array([base64.b64encode(file) for file in files], object)
        mixed = [
            triton.api.InferRequestedOutput(name, name == "labels")
            for name in ("probabilities", "labels", "classes")
        ]
        replies += [
            triton.infer(name, array, {"binary_data": False}, outputs=mixed)
            for name, array in [("image_bytes", texts), ("images", pixels)]
        ]
    for reply in replies:
        np.testing.assert_allclose(reply.as_numpy("probabilities"), expected, atol=1e-5)
        assert reply.as_numpy("classes").tolist() == [0, 1, 2]
        assert [label.decode() for label in reply.as_numpy("labels")] == LABELS
    assert replies[0].get_response(**as_json)["id"] == "7"
    only_labels = triton.infer("image_bytes", files, outputs=[triton.api.InferRequestedOutput("labels")])
    assert only_labels.as_numpy("classes") is None

    for name, array, options, cause in [
        ("image_bytes", np.array([b"notes."], object), {}, "not a JPEG"),
        ("images", pixels.astype(np.float64), {}, "BYTES, UINT8 or FP32"),
        ("images", pixels.astype(np.float32) / 255, {}, "0 to 255"),
        ("images", pixels.transpose(0, 3, 1, 2), {}, "the model takes"),
        ("x", pixels, {}, "name it 'images'"),
        ("images", pixels, {"model_name": "other"}, "not found"),
        ("images", pixels, {"outputs": [triton.api.InferRequestedOutput("x")]}, "classes, labels"),
        (
            "images",
            pixels,
            {"outputs": [triton.api.InferRequestedOutput("probabilities", class_count=2)]},
            "classification",
        ),
    ]:
        with pytest.raises(triton.error, match=cause):
            triton.infer(name, array, **options)


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_the_token_and_the_metrics_are_shared(require, serve, photos, tmp_path, protocol):
    server = serve("--token_file", write(tmp_path / "token", b"s3cret"))
    triton, files = Triton(require, server, protocol), np.array([photos[1].read_bytes()], object)
    token = {"authorization": "Bearer s3cret"}
    assert triton.client.is_server_ready()
    with pytest.raises(triton.error, match="needs its token"):
        triton.infer("image_bytes", files)
    assert triton.infer("image_bytes", files, headers=token).as_numpy("classes") == [1]
    assert "resnet_images_total 1\n" in server.request("/metrics", headers=token)[1]


def test_kserves_clients_get_the_answers_of_predict(absent, serve, photos, expected):
    # Its pins clash with TensorFlow's, so it has an environment of its own.
    python = Path(sys.prefix).with_name("venv-kserve") / "bin/python"
    if not python.exists():
        absent("KServe's client")
    server, script = serve(), Path(__file__).parents[1] / "support/kserve_client.py"
    command = [python, "-I", script, str(server.rest_port), str(server.grpc_port), *photos]
    answers = json.loads(subprocess.check_output(command, env={"no_proxy": "*"}))
    assert len(answers) == 10
    for how, probabilities in answers.items():
        np.testing.assert_allclose(probabilities, expected, atol=1e-5, err_msg=how)


def test_malformed_messages_take_little_memory(require, serve):
    grpc, server = require("grpc"), serve("--max_body_bytes", 8 << 20, "--threads", 1)
    channel = grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}", [("grpc.enable_http_proxy", 0)])
    infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
    predict = channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
    before = server.peak_bytes()
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (400 << 20, 400 << 20))

    def request(datatype, shape, raw):
        return (
            field(1, b"default")
            + field(5, field(1, b"images") + field(2, datatype) + field(3, shape))
            + field(7, raw)
        )

    largest = b"\xff" * 8 + b"\x7f"
    for call, message, code in [
        (infer, b"\xff", "INVALID_ARGUMENT"),
        (infer, field(1, b"default"), "INVALID_ARGUMENT"),
        (infer, request(b"FP32", largest * 4, bytes(4)), "INVALID_ARGUMENT"),
        (infer, request(b"BYTES", b"\x01", b"\xff\xff\xff\xff"), "INVALID_ARGUMENT"),
        (infer, request(b"BYTES", b"\x01", bytes(7 << 20)), "INVALID_ARGUMENT"),
        (infer, request(b"UINT8", b"\x01", bytes(7 << 20)), "RESOURCE_EXHAUSTED"),
        (infer, bytes(9 << 20), "RESOURCE_EXHAUSTED"),
        (infer, field(5, b"") * (3 << 20), "RESOURCE_EXHAUSTED"),
        (predict, field(2, b"") * (3 << 20), "RESOURCE_EXHAUSTED"),
        (channel.unary_unary("/inference.GRPCInferenceService/ModelConfig"), b"", "UNIMPLEMENTED"),
    ]:
        with pytest.raises(grpc.RpcError) as caught:
            call(message, 60)
        assert caught.value.code().name == code, caught.value.details()
    assert server.peak_bytes() - before < 100 << 20
