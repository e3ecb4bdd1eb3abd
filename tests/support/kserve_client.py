"""Prints what KServe's clients get for image files. Usage: kserve_client.py REST_PORT GRPC_PORT FILE..."""

import asyncio
import base64
import json
import sys
from pathlib import Path

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from PIL import Image


def requests_for(paths):
    contents = [path.read_bytes() for path in paths]
    pixels = np.array([Image.open(path) for path in paths])
    texts = [base64.b64encode(content).decode() for content in contents]
    yield "base64", InferInput("input-0", [len(paths)], "BYTES", texts)
    for label, name, datatype, array, is_binary in [
        ("files", "image_bytes", "BYTES", np.array(contents, object), True),
        ("raw bytes", "images", "UINT8", pixels, True),
        ("listed bytes", "images", "UINT8", pixels, False),
        ("listed floats", "images", "FP32", pixels.astype(np.float32), False),
    ]:
        tensor = InferInput(name, list(array.shape), datatype)
        tensor.set_data_from_numpy(array, is_binary)
        yield label, tensor


async def main(rest_port, grpc_port, *files):
    url, paths, answers = f"http://127.0.0.1:{rest_port}", list(map(Path, files)), {}
    rest, grpc = InferenceRESTClient(RESTConfig(protocol="v2")), InferenceGRPCClient(f"127.0.0.1:{grpc_port}")
    assert await rest.is_server_live(url) and await rest.is_server_ready(url)
    assert await grpc.is_server_live() and await grpc.is_server_ready()
    assert await rest.is_model_ready(url, "default") and await grpc.is_model_ready("default")
    for protocol in ("REST", "gRPC"):
        for label, tensor in requests_for(paths):
            request = InferRequest("default", [tensor], request_id="7")
            reply = await (rest.infer(url, request, "default") if protocol == "REST" else grpc.infer(request))
            assert reply.id == "7"
            answers[f"{protocol}, {label}"] = reply.get_output_by_name("probabilities").as_numpy().tolist()
    await rest.close()
    await grpc.close()
    print(json.dumps(answers))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
