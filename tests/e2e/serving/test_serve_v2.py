"""The Open Inference Protocol's REST form, on requests that no client library would make."""

import base64
import json
import resource

import numpy as np
from support.data import COLOURS, encoded, photo

INFER = "/v2/models/default/infer"
IMAGE = photo(COLOURS["blue"], 0)
PIXELS = np.array(IMAGE)[None]
TEXT = base64.b64encode(encoded(IMAGE)).decode()


def request(datatype="BYTES", shape=(1,), name="images", **fields):
    return {"inputs": [{"name": name, "datatype": datatype, "shape": shape} | fields]}


def binary(raw, size=None, **fields):
    head = json.dumps(request(**fields, parameters={"binary_data_size": size or len(raw)})).encode()
    return head + raw, {"Inference-Header-Content-Length": len(head)}


def test_data_is_flat_or_nested_and_other_fields_are_passed_over(serve):
    server = serve()
    others = {"id": None, "parameters": {"inputs": [{"data": [1]}]}, "inputs[]/name": 1}
    for body in (
        request(data=[TEXT]) | others,
        request(shape=[1, 1], data=[["data:image/jpeg;base64," + TEXT]]),
        request("UINT8", PIXELS.shape, data=PIXELS.tolist()),
        request("FP32", PIXELS.shape, data=PIXELS.ravel().tolist()),
    ):
        status, reply = server.request(INFER, body | {"outputs": [{"name": "labels"}]})
        assert (status, reply["outputs"]) == (
            200,
            [{"name": "labels", "datatype": "BYTES", "shape": [1], "data": ["blue"]}],
        )


def test_a_malformed_request_gets_its_cause_and_takes_little_memory(serve):
    server = serve("--max_body_bytes", 8 << 20, "--threads", 1)
    before = server.peak_bytes()
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (400 << 20, 400 << 20))
    plain = [
        (b"{", "parse"),
        (b"[]", "a list at '/'"),
        ({}, "one tensor"),
        ({"inputs": [{}] * 10**6}, "a second tensor"),
        (request(data=[TEXT]) | {"outputs": [{}] * 10**6}, "so many outputs"),
        (request(data=[TEXT]) | {"outputs": ["labels"]}, "text at '/outputs[]'"),
        (b'{"x":' + b"[" * 10**6, "--max_json_depth"),
        (request(data=[""] * 10**6), "--max_instances"),
        (request(data=TEXT), "text at '/inputs[]/data'"),
        (request(data=[None]), "null"),
        (request(data=[1]), "not numbers"),
        (request(shape=[2], data=[TEXT]), "not that of the 1 elements"),
        (request(shape=[-1], data=[TEXT]), "at least 1"),
        (request(shape=[1.5], data=[TEXT]), "a fraction"),
        (request(shape=[1] * 10**6, data=[TEXT]), "/inputs[]/shape[]"),
        (request(shape=[1, 2], data=[TEXT] * 2), "[batch, 1]"),
        (request("FP32", [2**62] * 4, data=[1]), "not that of"),
        (request("FP32", data=[TEXT]), "as BYTES"),
        (request("FP32", [2, 2], data=[[1, 2, 3], [4]]), "differ in length"),
        (request("UINT8", PIXELS.shape, data=PIXELS.transpose(0, 3, 1, 2).tolist()), "nested as"),
        (request("UINT8", data=[256]), "0 to 255"),
    ]
    for (body, headers), cause in [((body, {}), cause) for body, cause in plain] + [
        (binary(b"\xff\xff\xff\xff"), "cut short"),
        (binary(b"\1"), "cut short"),
        (binary(bytes(7 << 20)), "--max_instances"),
        (binary(bytes(4), size=2**40), "binary_data_size"),
        (binary(bytes(5), datatype="FP32"), "no whole number"),
        (binary(bytes(4), datatype="FP32", data=[1]), "both"),
        ((binary(bytes(4))[0], {}), "binary_data_size"),
        ((b"{}", {"Inference-Header-Content-Length": 3}), "up to the body's 2 bytes"),
    ]:
        status, reply = server.request(INFER, body, headers)
        assert status == 400 and cause in reply["error"], cause
    status, reply = server.request(INFER, *binary(bytes(7 << 20), datatype="UINT8"))
    assert status == 429 and "--max_body_bytes" in reply["error"]
    assert server.request("/v2/models/default/config")[0] == 404
    assert server.peak_bytes() - before < 48 << 20
    assert server.request(INFER, request(data=[TEXT]))[0] == 200
