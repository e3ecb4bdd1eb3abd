"""The ways to call a model, for bench/interfaces. Each gives the seconds that a job takes."""

import base64
import http.client
import importlib
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import RESNET
from PIL import Image

# Enough to keep the server busy.
CLIENTS, IMAGES_IN_A_REQUEST = 4, 16


@dataclass
class Job:
    files: list[Path]
    repeats: int


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def library_seconds(model: Path, feature: str, job: Job) -> float:
    program = RESNET.parent / "tests" / "time_library"
    return float(subprocess.check_output([program, model, feature, str(job.repeats), *job.files]))


def command_seconds(model: Path, flags: list[str], job: Job) -> float:
    """From its start to its end, with an empty store of features."""

    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            command = [str(RESNET), "predict", f"--model_dir={model}", "--cache_dir=cache", *flags]
            command += map(str, job.files)
            subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)

    return median_seconds(run, min(job.repeats, 5))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


class Server:
    """`resnet serve`, and its clients. Their requests are made before the clock starts."""

    def __init__(self, model: Path, *flags: str) -> None:
        self.rest_port, self.grpc_port = free_port(), free_port()
        ports = [f"--rest_api_port={self.rest_port}", f"--port={self.grpc_port}"]
        command = [str(RESNET), "serve", f"--model_base_path={model}", *ports, *flags]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        if not any("curl" in line for line in self.process.stderr or []):
            raise SystemExit("the server did not start")
        self.own = threading.local()

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def memory(self) -> dict[str, int]:
        """In MiB."""
        lines = (line.split() for line in Path(f"/proc/{self.process.pid}/status").read_text().splitlines())
        return {words[0].rstrip(":"): int(words[1]) // 1024 for words in lines if words[-1] == "kB"}

    def post(self, body: bytes) -> None:
        if not hasattr(self.own, "connection"):
            self.own.connection = http.client.HTTPConnection("127.0.0.1", self.rest_port)
        self.own.connection.request("POST", "/v1/models/default:predict", body)
        reply = self.own.connection.getresponse()
        if (text := reply.read()) and reply.status != 200:
            raise SystemExit(text.decode())

    def rest_seconds(self, job: Job) -> float:
        def body(files: list[bytes]) -> bytes:
            rows = [{"b64": base64.b64encode(file).decode()} for file in files]
            return files[0] if len(files) == 1 else json.dumps({"instances": rows}).encode()

        return self._seconds(self.post, body, job)

    def grpc_seconds(self, job: Job) -> float:
        import grpc
        import tensorflow as tf
        from tensorflow_serving.apis import predict_pb2

        def body(files: list[bytes]) -> bytes:
            request = predict_pb2.PredictRequest()
            request.model_spec.name = "default"
            request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto(files))
            return bytes(request.SerializeToString())

        with grpc.insecure_channel(f"127.0.0.1:{self.grpc_port}") as channel:
            return self._seconds(
                channel.unary_unary("/tensorflow.serving.PredictionService/Predict"), body, job
            )

    @staticmethod
    def _seconds(send: Callable[[bytes], object], body: Callable[[list[bytes]], bytes], job: Job) -> float:
        files = [path.read_bytes() for path in job.files]
        each = max(1, min(IMAGES_IN_A_REQUEST, len(files) // CLIENTS))
        bodies = [body(files[first : first + each]) for first in range(0, len(files), each)]
        with ThreadPoolExecutor(min(CLIENTS, len(bodies))) as clients:
            return median_seconds(lambda: list(clients.map(send, bodies)), job.repeats)


class Doors:
    FEATURES = ("classify", "embeddings", "tta", "heatmaps")

    def __init__(self, model: Path) -> None:
        sys.path.insert(0, str(RESNET.parent / "python"))
        self.model = model
        self.loaded = importlib.import_module("resnet").load(model, device="cpu")
        self.server = Server(model, "--device=cpu")

    def __enter__(self) -> "Doors":
        return self

    def __exit__(self, *_: object) -> None:
        self.server.stop()

    def python_seconds(self, opened: Callable[[Path], Any], job: Job, **keywords: bool) -> float:
        images: Sequence[Any] = [opened(path) for path in job.files]
        self.loaded.predict(images[:IMAGES_IN_A_REQUEST], **keywords)
        return median_seconds(partial(self.loaded.predict, images, **keywords), job.repeats)

    def all(self) -> dict[tuple[str, str], Callable[[Job], float]]:
        def array(path: Path) -> Any:
            return np.asarray(Image.open(path))

        command, library = partial(command_seconds, self.model), partial(library_seconds, self.model)
        python = self.python_seconds
        return {
            ("classify", "the command"): partial(command, []),
            ("classify", "C++"): partial(library, "classify"),
            ("classify", "Python, files"): partial(python, Path),
            ("classify", "Python, arrays"): partial(python, array),
            ("classify", "Python, views of BGR"): partial(python, lambda path: array(path)[..., ::-1]),
            ("classify", "Python, PIL images"): partial(python, lambda path: Image.open(path).convert("RGB")),
            ("classify", "REST"): self.server.rest_seconds,
            ("classify", "gRPC"): self.server.grpc_seconds,
            ("embeddings", "the command"): partial(command, ["--embeddings=features.npy"]),
            ("embeddings", "C++"): partial(library, "embeddings"),
            ("embeddings", "Python, files"): partial(python, Path, embeddings=True),
            ("tta", "the command"): partial(command, ["--tta"]),
            ("tta", "C++"): partial(library, "tta"),
            ("tta", "Python, files"): partial(python, Path, tta=True),
            ("heatmaps", "the command"): partial(command, ["--heatmaps=maps"]),
        }
