"""Runs one peer: warms it up, then for each line "STEPS" on standard input prints the median step time.

Usage: worker.py PEER NETWORK BATCH THREADS FOLDER. NETWORK is a depth in shapes.py, speedrun, or timm's name.
The peer "export" writes the inference peers' model in FOLDER. Each int8 peer quantises that in its own way.
"""

import statistics
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Step = Callable[[], object]


def side_of(network: str) -> int:
    return 32 if network in ("20", "speedrun") else 224


def torch_model(network: str) -> Any:
    if network.isdigit():
        import torch_resnet

        return torch_resnet.build(int(network))
    if network == "speedrun":
        import torch_speedrun

        return torch_speedrun.build()
    import timm

    return timm.create_model(network)


def pytorch(network: str, batch: int, threads: int, _: Path, compiled: bool) -> Step:
    import torch

    torch.set_num_threads(threads)
    model = torch_model(network).to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, 0.9, weight_decay=1e-4, nesterov=True, fused=True)
    forward = torch.compile(model) if compiled else model
    images = torch.randn(batch, 3, side_of(network), side_of(network)).to(memory_format=torch.channels_last)
    labels = torch.randint(10, (batch,))

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(forward(images), labels).backward()
        optimizer.step()

    return step


def tensorflow(network: str, batch: int, threads: int, _: Path) -> Step:
    import keras
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    layers = keras.layers

    def conv_norm(x: Any, filters: int, size: int, stride: int = 1) -> Any:
        return layers.BatchNormalization()(layers.Conv2D(filters, size, stride, "same", use_bias=False)(x))

    large = network == "50"
    inputs = keras.Input((side_of(network), side_of(network), 3))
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
    images = tf.random.normal((batch, side_of(network), side_of(network), 3))
    labels = tf.random.uniform((batch,), 0, 10, tf.int32)
    train_step = tf.function(model.train_step)
    return lambda: train_step((images, labels))


def noise(network: str, batch: int) -> Any:
    return np.random.default_rng(0).standard_normal(
        (batch, 3, side_of(network), side_of(network)), np.float32
    )


def export(network: str, batch: int, folder: Path) -> None:
    import torch

    model = torch_model(network).eval()
    example = (torch.from_numpy(noise(network, batch)),)
    torch.onnx.export(
        model, example, folder / f"{network}-{batch}.onnx", input_names=["images"], verbose=False
    )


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


def onnx_runtime(network: str, batch: int, threads: int, folder: Path, int8: bool) -> Step:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    file = folder / f"{network}-{batch}.onnx"
    if int8:
        file = quantize_for_onnx_runtime(file, noise(network, batch))
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    return partial(session.run, None, {"images": noise(network, batch)})


def quantize_for_open_vino(model: Any, network: str, images: Any) -> Any:
    import nncf

    kind = nncf.ModelType.TRANSFORMER if network.startswith("vit") else None
    return nncf.quantize(model, nncf.Dataset([images]), subset_size=1, model_type=kind)


def open_vino(network: str, batch: int, threads: int, folder: Path, int8: bool) -> Step:
    # OpenVINO and NNCF send usage reports unless their telemetry package is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    core = openvino.Core()
    model = core.read_model(folder / f"{network}-{batch}.onnx")
    if int8:
        model = quantize_for_open_vino(model, network, noise(network, batch))
    compiled = core.compile_model(model, "CPU", settings)
    return partial(compiled.create_infer_request().infer, [noise(network, batch)], share_inputs=True)


PEERS: dict[str, Callable[[str, int, int, Path], Step]] = {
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


def main() -> None:
    peer, network, folder = sys.argv[1], sys.argv[2], Path(sys.argv[5])
    batch, threads = map(int, sys.argv[3:5])
    if peer == "export":
        return export(network, batch, folder)
    with redirect_stdout(sys.stderr):
        step = PEERS[peer](network, batch, threads, folder)
    for _ in range(2):
        step()
    print("ready", flush=True)
    for line in sys.stdin:
        step()  # untimed, as ours is in each turn
        print(statistics.median(timed(step) for _ in range(int(line))), flush=True)


if __name__ == "__main__":
    main()
