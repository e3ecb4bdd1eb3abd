"""Runs one peer: warms it up, then for each line "STEPS" on standard input prints the median step time.

Usage: worker.py PEER PRECISION NETWORK SIDE BATCH THREADS FOLDER. Once warm it prints "ready", and then the
precision that the peer took. NETWORK is a depth in shapes.py, speedrun, or timm's name.
The peer "export" writes the inference peers' model in FOLDER. Each int8 peer quantises that in its own way.
"""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Step = Callable[[], object]
UNTIMED_STEPS = 2  # at the start, and before each turn


@dataclass(frozen=True)
class Job:
    precision: str  # fp32 or bf16, and for OpenVINO also fp16 or default
    network: str
    side: int
    batch: int
    threads: int
    folder: Path

    @property
    def onnx_file(self) -> Path:
        return self.folder / "model.onnx"

    def noise(self) -> Any:
        return np.random.default_rng(0).standard_normal((self.batch, 3, self.side, self.side), np.float32)


def torch_model(network: str, side: int) -> Any:
    if network.isdigit():
        import torch_resnet

        return torch_resnet.build(int(network))
    if network == "speedrun":
        import torch_speedrun

        return torch_speedrun.build()
    import timm

    config = timm.models.get_pretrained_cfg(network)
    size = {"img_size": side} if config and config.fixed_input_size else {}
    return timm.create_model(network, num_classes=1000, **size)


def pytorch(job: Job, compiled: bool) -> tuple[Step, str]:
    import torch

    torch.set_num_threads(job.threads)
    model = torch_model(job.network, job.side).to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, 0.9, weight_decay=1e-4, nesterov=True, fused=True)
    forward = torch.compile(model) if compiled else model
    images = torch.randn(job.batch, 3, job.side, job.side).to(memory_format=torch.channels_last)
    labels = torch.randint(10, (job.batch,))

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=job.precision == "bf16"):
            loss = torch.nn.functional.cross_entropy(forward(images), labels)
        loss.backward()
        optimizer.step()

    return step, job.precision


def tensorflow(job: Job) -> tuple[Step, str]:
    import keras
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(job.threads)
    keras.config.set_dtype_policy("mixed_bfloat16" if job.precision == "bf16" else "float32")
    layers = keras.layers

    def conv_norm(x: Any, filters: int, size: int, stride: int = 1) -> Any:
        return layers.BatchNormalization()(layers.Conv2D(filters, size, stride, "same", use_bias=False)(x))

    large = job.network == "50"
    inputs = keras.Input((job.side, job.side, 3))
    x = layers.ReLU()(conv_norm(inputs, 64, 7, 2) if large else conv_norm(inputs, 16, 3))
    x = layers.MaxPool2D(3, 2, "same")(x) if large else x
    for stage, blocks in enumerate([3, 4, 6, 3] if large else [3, 3, 3]):
        width = (64 if large else 16) << stage
        for index in range(blocks):
            stride = 2 if stage > 0 and index == 0 else 1
            y = layers.ReLU()(conv_norm(x, width, 1)) if large else x
            y = layers.ReLU()(conv_norm(y, width, 3, stride))
            y = conv_norm(y, 4 * width, 1) if large else conv_norm(y, width, 3)
            x = layers.ReLU()(y + (conv_norm(x, y.shape[-1], 1, stride) if index == 0 else x))
    model = keras.Model(inputs, layers.Dense(1000 if large else 10)(layers.GlobalAveragePooling2D()(x)))
    optimizer = keras.optimizers.SGD(1e-3, 0.9, nesterov=True, weight_decay=1e-4)
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True), jit_compile=False)
    images = tf.random.normal((job.batch, job.side, job.side, 3))
    labels = tf.random.uniform((job.batch,), 0, 10, tf.int32)
    train_step = tf.function(model.train_step)
    return partial(train_step, (images, labels)), job.precision


def export(job: Job) -> None:
    import torch

    model = torch_model(job.network, job.side).eval()
    example = (torch.from_numpy(job.noise()),)
    torch.onnx.export(model, example, job.onnx_file, input_names=["images"], verbose=False)


def quantize_for_onnx_runtime(file: Path, images: Any) -> Path:
    """As its manual advises for x86: QDQ nodes, unsigned activations, and signed weights by channel."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        batches = iter([{"images": images}])

        def get_next(self) -> Any:
            return next(self.batches, None)

    quantized = file.with_suffix(".int8.onnx")
    quantization.quantize_static(
        file, quantized, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )
    return quantized


def onnx_runtime(job: Job, int8: bool) -> tuple[Step, str]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    file = job.onnx_file
    if int8:
        file = quantize_for_onnx_runtime(file, job.noise())
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    return partial(session.run, None, {"images": job.noise()}), "fp32"


def quantize_for_open_vino(model: Any, network: str, images: Any) -> Any:
    import nncf

    kind = nncf.ModelType.TRANSFORMER if network.startswith("vit") else None
    return nncf.quantize(model, nncf.Dataset([images]), subset_size=1, model_type=kind)


def open_vino(job: Job, int8: bool) -> tuple[Step, str]:
    # OpenVINO and NNCF send usage reports unless their telemetry package is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {"INFERENCE_NUM_THREADS": job.threads, "PERFORMANCE_HINT": "LATENCY"}
    if job.precision != "default":
        settings["INFERENCE_PRECISION_HINT"] = job.precision.replace("fp", "f")
    core = openvino.Core()
    model = core.read_model(job.onnx_file)
    if int8:
        model = quantize_for_open_vino(model, job.network, job.noise())
    compiled = core.compile_model(model, "CPU", settings)
    taken = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    step = partial(compiled.create_infer_request().infer, [job.noise()], share_inputs=True)
    return step, {"f32": "fp32", "f16": "fp16"}.get(taken, taken)


PEERS: dict[str, Callable[[Job], tuple[Step, str]]] = {
    "pytorch": partial(pytorch, compiled=False),
    "pytorch-compiled": partial(pytorch, compiled=True),
    "tensorflow": tensorflow,
    "onnxruntime": partial(onnx_runtime, int8=False),
    "onnxruntime-int8": partial(onnx_runtime, int8=True),
    "openvino": partial(open_vino, int8=False),
    "openvino-int8": partial(open_vino, int8=True),
}


def timed(step: Step) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def release_freed_memory() -> None:
    """So that idle peers fit in memory together. It takes two steps to page it all in again."""
    ctypes.CDLL(None).malloc_trim(0)


def main() -> None:
    peer, precision, network, side, batch, threads, folder = sys.argv[1:]
    job = Job(precision, network, int(side), int(batch), int(threads), Path(folder))
    if peer == "export":
        return export(job)
    with redirect_stdout(sys.stderr):
        step, precision = PEERS[peer](job)
    for _ in range(UNTIMED_STEPS):
        step()
    release_freed_memory()
    print("ready", precision, sep="\n", flush=True)
    for line in sys.stdin:
        for _ in range(UNTIMED_STEPS):
            step()
        seconds = statistics.median(timed(step) for _ in range(int(line)))
        release_freed_memory()
        print(seconds, flush=True)


if __name__ == "__main__":
    main()
