"""NVIDIA's clients of the Open Inference Protocol."""

import numpy as np


class Triton:
    def __init__(self, require, server, protocol):
        self.api = require(f"tritonclient.{protocol}")
        self.error = require("tritonclient.utils").InferenceServerException
        self.type_of = require("tritonclient.utils").np_to_triton_dtype
        port = server.rest_port if protocol == "http" else server.grpc_port
        self.client = self.api.InferenceServerClient(f"127.0.0.1:{port}")

    def infer(self, name, array, input_options=None, **options):
        tensor = self.api.InferInput(name, list(array.shape), self.type_of(array.dtype))
        tensor.set_data_from_numpy(array, **(input_options or {}))
        return self.client.infer(options.pop("model_name", "default"), [tensor], **options)

    def outputs(self, contents):
        """All that the model has, for image files."""
        reply = self.infer("image_bytes", np.array(contents, object))
        described = self.client.get_model_metadata("default")
        names = (
            [o["name"] for o in described["outputs"]]
            if isinstance(described, dict)
            else [o.name for o in described.outputs]
        )
        return {name: reply.as_numpy(name) for name in names}
