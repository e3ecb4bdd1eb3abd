"""The server, through tensorflow-serving-api's gRPC client, Prometheus's parser and a browser."""

import json
import socket

import numpy as np
import pytest
from PIL import Image
from support.data import write
from support.serving import b64, with_descriptors


class Client:
    def __init__(self, require, port, certificate=None, identity=(), compression=None):
        self.tf, self.grpc = require("tensorflow"), require("grpc")
        self.api = lambda name: require(f"tensorflow_serving.apis.{name}")
        address = f"127.0.0.1:{port}" if isinstance(port, int) else f"unix:{port}"
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if certificate:
            channel = self.grpc.secure_channel(
                address, self.grpc.ssl_channel_credentials(certificate, *identity), options
            )
        else:
            channel = self.grpc.insecure_channel(address, options, compression)
        self.channel = channel
        self.predictions = self.api("prediction_service_pb2_grpc").PredictionServiceStub(channel)
        self.models = self.api("model_service_pb2_grpc").ModelServiceStub(channel)

    def predict(self, value, key="image_bytes", output_filter=(), metadata=(), **spec):
        request = self.api("predict_pb2").PredictRequest(
            model_spec={"name": "default"} | spec, output_filter=output_filter
        )
        request.inputs[key].CopyFrom(
            value if hasattr(value, "tensor_shape") else self.tf.make_tensor_proto(value)
        )
        return self.predictions.Predict(request, 120, metadata)

    def failure(self, *arguments, **options):
        with pytest.raises(self.grpc.RpcError) as caught:
            self.predict(*arguments, **options)
        return caught.value.code().name


@pytest.fixture(scope="module")
def photos(exported):
    return sorted(exported.glob("data/val/*/100.jpg"))


def test_grpc_predicts_what_rest_does(require, serve, photos):
    server, files = serve("--max_body_bytes", 10**5), [path.read_bytes() for path in photos]
    client, expected = (
        Client(require, server.grpc_port),
        server.predict({"inputs": list(map(b64, files))})[1]["outputs"],
    )
    reply = client.predict(files)
    assert list(reply.outputs["classes"].int64_val) == expected["classes"] == [0, 1, 2]
    assert [label.decode() for label in reply.outputs["labels"].string_val] == expected["labels"]
    assert (reply.model_spec.name, reply.model_spec.signature_name) == ("default", "serving_default")
    pixels = np.array([Image.open(path) for path in photos], np.float32)
    listed = client.tf.make_tensor_proto(pixels)
    listed.tensor_content = b""
    listed.float_val.extend(pixels.flat)
    whole = client.tf.make_tensor_proto(pixels.astype(np.uint8))
    whole_listed = type(whole)(
        dtype=whole.dtype, tensor_shape=whole.tensor_shape, int_val=whole.tensor_content
    )
    for answer in [reply] + [
        client.predict(each, "images", signature_name=signature)
        for each in (pixels, listed, whole, whole_listed)
        for signature in ("pixels", "")
    ]:
        np.testing.assert_allclose(
            client.tf.make_ndarray(answer.outputs["probabilities"]), expected["probabilities"], atol=1e-6
        )
    assert list(client.predict(files[1], signature_name="classes").outputs["classid"].int_val) == [1]
    assert list(
        client.predict(files, output_filter=["labels"], version=reply.model_spec.version).outputs
    ) == ["labels"]

    assert client.failure(files, name="other") == client.failure(files, version={"value": 1}) == "NOT_FOUND"
    assert client.failure(files, signature_name="other") == "FAILED_PRECONDITION"
    assert client.failure([bytes(10**5)]) == "RESOURCE_EXHAUSTED"
    for value, options in [
        ([b"text"], {}),
        ([1, 2], {}),
        (pixels / 255, {"key": "images"}),
        (pixels / 255, {"key": "images", "signature_name": "pixels"}),
        (pixels, {"key": "input", "signature_name": "predict"}),
        (files, {"key": "x"}),
        (files, {"output_filter": ["x"]}),
    ]:
        assert client.failure(value, **options) == "INVALID_ARGUMENT"


def test_grpc_status_and_metadata_are_the_saved_models(require, serve, exported):
    client, [folder] = Client(require, serve().grpc_port), exported.glob("export/*")
    request = client.api("get_model_status_pb2").GetModelStatusRequest(model_spec={"name": "default"})
    [status] = client.models.GetModelStatus(request).model_version_status
    assert (status.version, status.state, status.status.error_code) == (int(folder.name), status.AVAILABLE, 0)
    messages = client.api("get_model_metadata_pb2")
    request = messages.GetModelMetadataRequest(
        model_spec={"name": "default"}, metadata_field=["signature_def"]
    )
    served = messages.SignatureDefMap()
    assert client.predictions.GetModelMetadata(request).metadata["signature_def"].Unpack(served)
    saved = require("tensorflow.core.protobuf.saved_model_pb2").SavedModel.FromString(
        (folder / "saved_model.pb").read_bytes()
    )
    assert dict(served.signature_def) == dict(saved.meta_graphs[0].signature_def)


def test_grpc_with_tls_and_a_token(require, serve, certificate, photos, tmp_path):
    server = serve(*certificate, "--token_file", write(tmp_path / "token", b"s3cret"))
    client, files = Client(require, server.grpc_port, certificate[1].read_bytes()), [photos[1].read_bytes()]
    assert (
        client.failure(files)
        == client.failure(files, metadata=[("authorization", "Bearer x")])
        == "UNAUTHENTICATED"
    )
    assert client.predict(files, metadata=[("authorization", "Bearer s3cret")]).outputs[
        "classes"
    ].int64_val == [1]
    assert Client(require, server.grpc_port).failure(files) == "UNAVAILABLE"


@pytest.mark.parametrize("method", ["Gzip", "Deflate"])
def test_a_compressed_message_is_inflated_only_after_the_token_and_within_the_limit(
    require, serve, photos, tmp_path, method
):
    server = serve("--token_file", write(tmp_path / "token", b"s3cret"), "--max_body_bytes", 1 << 20)
    client = Client(require, server.grpc_port, compression=require("grpc").Compression[method])
    token, before = [("authorization", "Bearer s3cret")], server.peak_bytes()
    # The padding makes it worth the client's while to compress.
    assert client.predict([photos[1].read_bytes() + bytes(9999)], metadata=token).outputs[
        "classes"
    ].int64_val == [1]
    assert client.failure([bytes(100 << 20)]) == "UNAUTHENTICATED"
    assert client.failure([bytes(100 << 20)], metadata=token) == "RESOURCE_EXHAUSTED"
    assert server.peak_bytes() - before < 20 << 20


def test_idle_connections_do_not_lock_grpc_out(require, serve, photos):
    server = serve(preexec_fn=with_descriptors(64))
    idle = [socket.create_connection(("127.0.0.1", server.grpc_port)) for _ in range(200)]
    assert Client(require, server.grpc_port).predict([photos[1].read_bytes()]).outputs[
        "classes"
    ].int64_val == [1]
    for each in idle:
        each.close()


def test_tensorflow_servings_flags_for_grpc(require, serve, exported, photos, tmp_path):
    [version] = (int(folder.name) for folder in exported.glob("export/*"))
    entry = {"name": "trees", "base_path": str(exported / "export"), "model_platform": "tensorflow"}
    entry |= {"model_version_policy": {"all": {}}, "version_labels": {"stable": version}}
    messages = require("tensorflow_serving.config.model_server_config_pb2")
    config = write(
        tmp_path / "config", str(messages.ModelServerConfig(model_config_list={"config": [entry]})).encode()
    )
    flags = ["--enable_grpc_healthcheck_service", "--enable_serialization_as_tensor_content"]
    flags += ["--grpc_channel_arguments=grpc.max_receive_message_length=50000"]
    serve("--model_config_file", config, "--grpc_socket_path", tmp_path / "socket", *flags, base=None)
    client = Client(require, tmp_path / "socket")
    reply = client.predict([path.read_bytes() for path in photos], name="trees", version_label="stable")
    assert (reply.model_spec.name, reply.model_spec.version.value) == ("trees", version)
    assert np.frombuffer(reply.outputs["classes"].tensor_content, np.int64).tolist() == [0, 1, 2]
    assert client.failure([bytes(50000)], name="trees") == "RESOURCE_EXHAUSTED"
    assert client.channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"


def test_an_ssl_config_can_require_the_clients_certificate(require, serve, certificate, photos, tmp_path):
    public, key = certificate[1].read_text(), certificate[3].read_text()
    fields = {"server_key": key, "server_cert": public, "custom_ca": public, "client_verify": True}
    text = "\n".join(f"{name}: {json.dumps(value)}" for name, value in fields.items())
    server, files = (
        serve("--ssl_config_file", write(tmp_path / "ssl", text.encode())),
        [photos[1].read_bytes()],
    )
    assert Client(require, server.grpc_port, public.encode()).failure(files) == "UNAVAILABLE"
    known = Client(require, server.grpc_port, public.encode(), (key.encode(), public.encode()))
    assert known.predict(files).outputs["classes"].int64_val == [1]


def test_prometheus_parses_the_metrics(require, serve, photos):
    server = serve()
    server.predict(photos[0].read_bytes())
    server.predict(b"")
    families = require("prometheus_client.parser").text_string_to_metric_families(
        server.request("/metrics")[1]
    )
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert (
        samples["resnet_requests_total", "rest", "200"]
        == samples["resnet_requests_total", "rest", "400"]
        == 1
    )
    assert (
        samples["resnet_prediction_seconds_bucket", "+Inf"]
        == samples["resnet_prediction_seconds_count",]
        == 1
    )


DROP = """
const dropped = new DataTransfer();
dropped.items.add(new File([Uint8Array.from(arguments[0])], arguments[1]));
document.getElementById("zone").dispatchEvent(new DragEvent("drop", {dataTransfer: dropped, bubbles: true}));
"""


def test_the_page_in_a_browser(browser, serve, photos, tmp_path):
    server = serve("--model_name", '"</script>', "--token_file", write(tmp_path / "token", b"s3cret"))
    browser.get(f"http://127.0.0.1:{server.rest_port}/")

    def await_message(text):
        server.wait_until(lambda: text in browser.find_element("id", "message").text)
        return [cell.text for cell in browser.find_elements("css selector", "td:first-child")]

    browser.find_element("id", "file").send_keys(str(photos[1]))
    assert await_message("needs its token") == []
    browser.find_element("id", "token").send_keys("s3cret\n")
    assert await_message("100.jpg")[0] == "blue"
    browser.execute_script(DROP, list(photos[0].read_bytes()), "<i>.jpg")
    assert await_message("<i>.jpg")[0] == '<b>"rosé"'
    assert browser.find_elements("css selector", "b, i") == []
    server.wait_until(browser.find_element("id", "preview").is_displayed)
    browser.execute_script(DROP, list(b"notes"), "notes.txt")
    assert await_message("not a JPEG") == []


def test_the_page_takes_many_photos_and_shows_the_chosen_ones_heat_map(browser, serve, exported, tmp_path):
    server, files = serve(), sorted(exported.glob("data/val/*/10[01].jpg"))
    browser.get(f"http://127.0.0.1:{server.rest_port}/")
    browser.find_element("id", "file").send_keys(
        "\n".join(map(str, [*files, write(tmp_path / "x.jpg", b"notes")]))
    )
    buttons, heat_map = (
        browser.find_elements("css selector", "#photos button"),
        browser.find_element("id", "heatmap"),
    )
    server.wait_until(lambda: "…" not in [button.get_attribute("textContent") for button in buttons])
    assert [b.get_attribute("textContent") for b in buttons] == [path.parent.name for path in files] + [
        "failed"
    ]
    buttons[2].click()
    assert browser.find_element("id", "decision").text == "Decision: blue"
    server.wait_until(lambda: heat_map.is_displayed() and heat_map.get_property("naturalWidth") == 24)
    buttons[-1].click()
    assert "not a JPEG" in browser.find_element("id", "message").text and not heat_map.is_displayed()
