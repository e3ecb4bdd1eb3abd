"""The REST protocol, as TensorFlow Serving's clients and curl use it."""

import base64
import gzip
import json
import os
import re
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image
from support.data import TINY, result, write
from support.serving import b64, free_ports

LABELS = ['<b>"rosé"', "blue", "green"]
MEAN, DEVIATION = 255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])


def curl(*arguments, **options):
    command = ["curl", "--silent", "--show-error", "--noproxy", "*", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize("on_xla", [False, True], ids=["cpu", "xla"])
def test_rows_and_columns_of_files_and_tensors_agree_with_predict(serve, request, photos, expected, on_xla):
    server = serve(*(["--device", request.getfixturevalue("xla")] if on_xla else []))
    files = [b64(path.read_bytes()) for path in photos]
    pixels = np.array([Image.open(path) for path in photos])
    for signature, key, values in [
        ("serving_default", "image_bytes", files),
        ("pixels", "images", pixels.tolist()),
        ("serving_default", "images", pixels.tolist()),
        ("predict", "input", ((pixels - MEAN) / DEVIATION).tolist()),
        ("classify", "image_bytes", files),
    ]:
        for instances in (values, [{key: value} for value in values]):
            status, reply = server.predict({"signature_name": signature, "instances": instances})
            assert (status, list(reply)) == (200, ["predictions"]), reply
            assert [row["classes"] for row in reply["predictions"]] == [0, 1, 2]
            np.testing.assert_allclose(
                [row["probabilities"] for row in reply["predictions"]], expected, atol=1e-5
            )
        for inputs in (values, {key: values}):
            outputs = server.predict({"inputs": inputs, "signature_name": signature})[1]["outputs"]
            np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-5)
    assert server.predict({"inputs": files, "parameters": {"a": [1]}})[1]["outputs"]["labels"] == LABELS


def test_the_originals_other_keys(serve, photos):
    server, file = serve(), b64(photos[1].read_bytes())
    for signature, key in [("classify", "input"), ("predict", "image_bytes")]:
        [row] = server.predict({"signature_name": signature, "instances": [{key: file}]})[1]["predictions"]
        assert (row.keys(), row["classes"]) == ({"classes", "probabilities"}, 1)
    outputs = server.predict({"signature_name": "classes", "inputs": {"image_bytes": file}})[1]["outputs"]
    assert (outputs["class"], outputs["classid"]) == (["blue"], [1])


def test_the_curl_line_that_it_prints_works_even_with_an_awkward_name(serve, photos, expected, tmp_path):
    server = serve("--model_name", "my $(model)/'ü'")
    # Over a megabyte, curl asks whether it may send the body.
    write(tmp_path / "photo.jpg", photos[2].read_bytes() + bytes(2 << 20))
    line = re.search("curl .*", server.messages)[0]
    done = subprocess.run(
        line, shell=True, cwd=tmp_path, capture_output=True, env=os.environ | {"no_proxy": "*"}
    )
    assert result(done)["labels"][0] == "green"
    assert result(done)["probabilities"] == pytest.approx(sorted(expected[2], reverse=True), abs=1e-5)
    url = line.split("'")[1]
    chunked = curl("-H", "Transfer-Encoding: chunked", "--data-binary", f"@{photos[0]}", f"{url}?top_k=1")
    assert result(chunked)["labels"] == LABELS[:1]
    as_json = curl("-d", json.dumps({"instances": [b64(photos[1].read_bytes())]}), url)
    assert result(as_json)["predictions"][0]["labels"] == "blue"


def test_an_image_may_come_compressed_in_a_form_or_as_a_data_uri(serve, photos):
    server, photo = serve(), photos[0].read_bytes()
    url, plain = f"http://127.0.0.1:{server.rest_port}/v1/models/default:predict", server.predict(photo)
    uri = "data:image/jpeg;base64," + base64.b64encode(photo).decode()
    for coding, pack in (("gzip", gzip.compress), ("Deflate", zlib.compress)):
        assert server.predict(pack(photo), headers={"Content-Encoding": coding}) == plain
        assert server.predict(pack(photo)[:-9], headers={"Content-Encoding": coding})[0] == 400
    assert server.predict(photo, headers={"Content-Encoding": "br"})[0] == 415
    assert server.predict(uri) == server.request("/v1/models/default%3Apredict", photo) == plain
    rows = server.predict({"instances": [b64(photo)] * 2})
    assert server.predict({"instances": [uri, {"b64": uri}]}) == rows
    assert result(curl("-F", "note=text", "-F", f"file=@{photos[0]}", url)) == plain[1]
    several = curl("-F", "top_k=1", *(f"-Ffile=@{path}" for path in photos), url)
    assert [row["labels"] for row in result(several)["predictions"]] == [[label] for label in LABELS]


def test_pixels_on_the_wrong_scale_are_refused(serve, photos):
    server, pixels = serve(), np.array(Image.open(photos[0]), float)
    good = {"images": pixels, "input": (pixels - MEAN) / DEVIATION}
    for key, values, way_out in [
        ("images", pixels / 255, "from 0 to 1 by 255"),
        ("images", pixels // 100 / 255, "from 0 to 1 by 255"),
        ("images", (pixels - MEAN) / DEVIATION, "seem normalised"),
        ("images", (200 + pixels // 5 - MEAN) / DEVIATION, "seem normalised"),
        ("images", pixels / 127.5 - 1, "seem normalised"),
        ("images", pixels - MEAN, "subtract no mean"),
        ("images", pixels * 16, "scale them"),
        ("input", pixels, "under the key 'images'"),
        ("input", pixels / 255, "under the key 'images'"),
    ]:
        batch = [good[key].tolist(), values.tolist()]
        for signature in ("serving_default", "pixels" if key == "images" else "predict"):
            for body in ({"inputs": {key: batch}}, {"instances": [{key: image} for image in batch]}):
                status, reply = server.predict(body | {"signature_name": signature})
                assert status == 400 and "image 2 of 2" in reply["error"] and way_out in reply["error"]


def test_dark_and_overshooting_pixels_are_taken(serve, photos):
    server, pixels = serve(), np.array([Image.open(photos[0])], float)
    for values in (
        0 * pixels,
        pixels // 128,
        pixels // 64,
        pixels / 64,
        pixels * 1.2 - 20,
        130 + pixels // 6,
    ):
        status, reply = server.predict({"inputs": values.tolist()})
        assert (status, list(reply)) == (200, ["outputs"]), reply
        assert server.predict({"inputs": {"input": ((values - MEAN) / DEVIATION).tolist()}})[0] == 200
    assert server.predict({"inputs": {"input": (0 * pixels).tolist()}})[0] == 200


@pytest.mark.parametrize(
    "name", ["floats_default_signature", "gzip", "multipart", "pixels_0_to_1", "version_label"]
)
def test_a_shared_case_gets_the_reply_of_its_twin(resnet, serve, shared_data, exported, tmp_path, name):
    folder = shared_data(f"cases/request_{name}")
    case = json.loads((folder / "expected.json").read_text())
    run = [
        "--data_dir",
        exported / "data",
        "--model_dir",
        tmp_path / "run",
        "--export_dir",
        tmp_path / "export",
    ]
    resnet("train", *run, *TINY, "--image_size", 32, "--train_steps", 2)
    [version] = os.listdir(tmp_path / "export")
    model = f'name: "default" base_path: "export" version_labels {{ key: "stable" value: {version} }}'
    write(tmp_path / "models.config", b"model_config_list { config { %s } }" % model.encode())
    server = serve("--model_config_file", "models.config", base=None, cwd=tmp_path)
    status, reply = server.request(case["path"], (folder / case["body"]).read_bytes(), case["headers"])
    twin = server.request(case["twin"]["path"], (folder / case["twin"]["body"]).read_bytes())[1]
    if name == "pixels_0_to_1":
        assert status == 400 and "0 to 255" in reply["error"]
    else:
        assert (status, reply) == (200, twin)


def test_status_metadata_and_versions(serve, exported, photos):
    server, [version] = serve(), os.listdir(exported / "export")
    entry = {"version": version, "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    for path in ("/v1/models/default", f"/V1/Models/%64efault/versions/0{version}"):
        assert server.request(path) == (200, {"model_version_status": [entry]})
    metadata = server.request("/v1/models/default/metadata")[1]
    assert metadata["model_spec"] == {"name": "default", "signature_name": "", "version": version}
    signature = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
    shape = {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}
    assert signature["inputs"] == {
        "image_bytes": {"dtype": "DT_STRING", "tensor_shape": shape, "name": "image_bytes:0"}
    }
    assert signature["outputs"].keys() == {"classes", "labels", "probabilities"}
    assert server.request(f"/v1/models/default/versions/{version}:predict", photos[0].read_bytes())[0] == 200
    assert server.request("/healthz")[0] == 200
    assert (server.metric("images_total"), server.metric("model_version")) == (1, int(version))


def test_errors_have_tensorflow_servings_shapes(serve, photos):
    server, file = serve(), b64(photos[0].read_bytes())
    connection, image = server.connect(), np.zeros((20, 24, 3)).tolist()

    def refused(path, body, status, start):
        got, reply = server.request(f"/v1/models/{path}", body, connection=connection)
        assert (got, list(reply), reply["error"][: len(start)]) == (status, ["error"], start), body

    refused("other:predict", {"instances": [file]}, 404, "Servable not found for request: Latest(other)")
    refused(
        "default/versions/1:predict",
        {"inputs": file},
        404,
        "Servable not found for request: Specific(default, 1)",
    )
    refused("other", None, 404, "Could not find any versions of model")
    refused("default/versions/1", None, 404, "Could not find version")
    for path, body in [
        ("default:predict", None),
        ("default:regress", {}),
        ("default/versions/x", None),
        ("", None),
    ]:
        refused(path, body, 400, "Malformed request:")
    for body, start in [
        (b"", "JSON Parse error:"),
        (b'{"instances": [', "JSON Parse error:"),
        (b"[]", "JSON Value:"),
        ({}, "Missing 'inputs' or 'instances' key"),
        ({"instances": [file], "inputs": [file]}, "JSON Value:"),
        ({"instances": []}, "JSON Value:"),
        ({"instances": file}, "JSON Value:"),
        ({"instances": [file], "signature_name": 1}, "JSON Value:"),
        ({"instances": [{"b64": "?"}]}, "Failed to process element:"),
        ({"instances": [{"b64": 1}]}, "Failed to process element:"),
        ({"instances": [{}]}, "Failed to process element:"),
        ({"instances": [{"image_bytes": file, "key": file}]}, "Failed to process element:"),
        ({"inputs": [[1, 2], [3]]}, "JSON Value:"),
        ({"inputs": [[1], 2]}, "JSON Value:"),
        ({"inputs": [1, file]}, "JSON Value:"),
        ({"instances": [file], "signature_name": "x"}, 'Serving signature name: "x" not found'),
        ({"instances": [{"photo": file}]}, "the signature serving_default takes the input 'image_bytes'"),
        ({"instances": [image], "signature_name": "classify"}, "the signature classify takes image files"),
        ({"instances": [image[1:]], "signature_name": "pixels"}, "the input has the shape [1, 19, 24, 3]"),
        (
            {"instances": [np.full((20, 24, 3), 1e300).tolist()], "signature_name": "pixels"},
            "the input holds NaN",
        ),
        ({"instances": [file, b64(b"text")]}, "image 2 of 2: not a JPEG"),
        (photos[0].read_bytes()[:-99], "image 1 of 1: the JPEG file is cut short"),
    ]:
        refused("default:predict", body, 400, start)
    assert server.predict({"instances": [file]}, connection=connection)[0] == 200


def test_a_token_guards_all_but_the_page_and_the_health_check(serve, photos, tmp_path):
    server = serve("--token_file", write(tmp_path / "token", b"\xef\xbb\xbfs3cret\r\n"))
    for header in (
        {},
        {"Authorization": "Bearer s3cre"},
        {"Authorization": "s3cret"},
        {"Authorization": "Bearer"},
    ):
        assert server.predict(photos[0].read_bytes(), headers=header)[0] == 401
    assert server.predict(photos[0].read_bytes(), headers={"Authorization": "bearer s3cret"})[0] == 200
    paths = ["/", "/healthz", "/metrics", "/v1/models/default"]
    assert [server.request(path)[0] for path in paths] == [200, 200, 401, 401]
    assert "s3cret" not in server.messages


def test_a_token_on_a_public_address_needs_tls_or_a_flag(resnet, exported, certificate, tmp_path):
    def refusal(*flags):
        # The token's file is absent, so that no port ever opens.
        token = ["--token_file", tmp_path / "absent"]
        return resnet("serve", "--model_base_path", exported / "export", *token, *flags, status=None).stderr

    for flags in (["--host", "0.0.0.0"], ["--host", "::"], ["--host", "0.0.0.0", "--rest_api_port", 0]):
        assert "--allow_token_without_tls" in refusal(*flags)
        assert "absent" in refusal(*flags, "--allow_token_without_tls")
        assert "absent" in refusal(*flags, *certificate)
    for host in ("127.0.0.2", "::1", "localhost"):
        assert "absent" in refusal("--host", host)


def test_tls(serve, certificate, photos):
    server = serve(*certificate)
    url = f"127.0.0.1:{server.rest_port}/v1/models/default:predict"
    assert curl("--data-binary", f"@{photos[1]}", f"http://{url}").returncode != 0
    done = curl("--cacert", certificate[1], "--data-binary", f"@{photos[1]}", f"https://{url}")
    assert result(done)["labels"][0] == "blue"


def test_it_follows_vertex_ais_variables(serve, exported, photos):
    env = {"AIP_HTTP_PORT": "{server.rest_port}", "AIP_GRPC_PORT": "{server.grpc_port}"}
    env |= {"AIP_HEALTH_ROUTE": "/v1/endpoints/7", "AIP_PREDICT_ROUTE": "/v1/endpoints/7:predict"}
    server = serve(base=None, env=env | {"AIP_STORAGE_URI": str(next(exported.glob("export/*")))})
    assert server.request("/v1/endpoints/7")[0] == 200
    reply = server.request("/v1/endpoints/7:predict", {"instances": [b64(photos[2].read_bytes())]})[1]
    assert reply["predictions"][0]["labels"] == "green"


def test_it_listens_on_loopback_alone(serve):
    server = serve()
    tables = "".join(
        open(path).read() for path in ("/proc/net/tcp", "/proc/net/tcp6") if os.path.exists(path)
    )
    for port in (server.rest_port, server.grpc_port):
        [address] = re.findall(rf"(\w+):{port:04X} 0+:0000 0A", tables)
        assert address.endswith("0100007F")


def test_what_cannot_be_served_is_refused_at_the_start(resnet, serve, exported, certificate, tmp_path):
    def refusal(base, *flags):
        rest, grpc = free_ports(2)
        ports = ["--rest_api_port", rest, "--port", grpc]
        return resnet("serve", "--model_base_path", base, *ports, *flags, status=1).stderr

    assert "no such folder" in refusal(tmp_path / "absent")
    assert "give it as --model_dir" in refusal(exported / "run")
    write(tmp_path / "1/model.safetensors", (exported / "run/model-30.safetensors").read_bytes())
    assert "is a checkpoint of training" in refusal(tmp_path)
    taken, good = serve(), exported / "export"
    assert "another --rest_api_port" in refusal(good, "--rest_api_port", taken.rest_port, "--port", 0)
    assert "another --port" in refusal(good, "--rest_api_port", 0, "--port", taken.grpc_port)
    assert "certificate's key" in refusal(good, *certificate[:3], certificate[1])
    assert "one token" in refusal(good, "--token_file", write(tmp_path / "token", b"\n"))


def test_a_run_is_served_as_it_is_with_the_heat_maps_of_predict(resnet, serve, exported, tmp_path):
    run, file = ["--model_dir", exported / "run"], exported / "data/val/blue/100.jpg"
    expected = result(resnet("predict", "--json", *run, "--heatmaps", tmp_path / "maps", file))
    for server in (serve(*run, base=None), serve("--model_dir", exported / "export", base=None)):
        reply = server.predict(file.read_bytes())[1]
        assert reply["labels"] == expected["labels"]
        assert reply["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-6)
        connection = server.connect()
        connection.request("POST", "/v1/models/default:explain", file.read_bytes())
        assert connection.getresponse().read() == next(tmp_path.glob("maps/*")).read_bytes()
        assert server.request("/v1/models/default:explain", b"{}")[0] == 400
    assert "give one" in resnet("serve", *run, "--model_base_path=x", status=2).stderr
    ports = ["--port=0", "--rest_api_port", *free_ports(1)]
    assert "give it as --model_dir" in resnet("serve", "--model_base_path", run[1], *ports, status=1).stderr
    assert "holds no checkpoint" in resnet("serve", "--model_dir", exported / "data", *ports, status=1).stderr
