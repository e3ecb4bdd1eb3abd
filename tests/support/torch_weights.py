"""Tiny ResNets in torchvision's naming, and what they compute, in NumPy alone."""

import json
import re

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

SIDE = 36
MEAN, STD = [0.4, 0.5, 0.6], [0.3, 0.2, 0.25]
PROCESSOR = {"size": {"shortest_edge": SIDE}, "crop_pct": 1, "image_mean": MEAN, "image_std": STD}


def made_up_weights(blocks=(2, 2, 2, 2), bottleneck=False, classes=7, filters=4):
    rng = np.random.default_rng(0)
    weights = {}

    def conv_norm(conv, norm, inputs, outputs, size):
        weights[f"{conv}.weight"] = rng.normal(
            0, (inputs * size * size) ** -0.5, (outputs, inputs, size, size)
        )
        for name in ("weight", "running_var"):
            weights[f"{norm}.{name}"] = rng.uniform(0.7, 1.3, outputs)
        for name in ("bias", "running_mean"):
            weights[f"{norm}.{name}"] = rng.normal(0, 0.1, outputs)
        return outputs

    channels = conv_norm("conv1", "bn1", 3, filters, 7)
    for stage, count in enumerate(blocks):
        width = filters << stage
        path = [(width, 1), (width, 3), (4 * width, 1)] if bottleneck else [(width, 3), (width, 3)]
        for block in range(count):
            at = f"layer{stage + 1}.{block}."
            if channels != path[-1][0]:
                conv_norm(at + "downsample.0", at + "downsample.1", channels, path[-1][0], 1)
            for k, (outputs, size) in enumerate(path, 1):
                channels = conv_norm(f"{at}conv{k}", f"{at}bn{k}", channels, outputs, size)
    weights["fc.weight"] = rng.normal(0, channels**-0.5, (classes, channels))
    weights["fc.bias"] = rng.normal(0, 0.1, classes)
    return {name: value.astype(np.float32) for name, value in weights.items()}


def in_transformers_naming(weights):
    def rename(name):
        name = re.sub(
            r"^layer(\d)\.(\d)\.", lambda m: f"resnet.encoder.stages.{int(m[1]) - 1}.layers.{m[2]}.", name
        )
        name = re.sub(r"^(conv|bn)1", r"resnet.embedder.embedder.<\1>", name)
        name = re.sub(r"(conv|bn)(\d)", lambda m: f"layer.{int(m[2]) - 1}.<{m[1]}>", name)
        name = name.replace("downsample.0", "shortcut.<conv>").replace("downsample.1", "shortcut.<bn>")
        return (
            name.replace("<conv>", "convolution")
            .replace("<bn>", "normalization")
            .replace("fc.", "classifier.1.")
        )

    return {rename(name): value for name, value in weights.items()}


def timm_config(architecture="resnet18", **fields):
    """An image of SIDE x SIDE pixels passes its preprocessing unchanged."""
    settings = {"input_size": [3, SIDE, SIDE], "crop_pct": 1.0, "mean": MEAN, "std": STD}
    return {"architecture": architecture, "pretrained_cfg": settings, **fields}


def save_model(folder, weights, config=None):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "model.safetensors")
    if config is not None:
        (folder / "config.json").write_text(json.dumps(config))
    return folder


def save_transformers_model(folder, weights, **fields):
    """`made_up_weights` as transformers saves them, with the preprocessing of `timm_config`."""
    config = {"model_type": "resnet", "layer_type": "basic", "depths": [2, 2, 2, 2], **fields}
    save_model(folder, in_transformers_naming(weights), config)
    (folder / "preprocessor_config.json").write_text(json.dumps(PROCESSOR))
    return folder


def save_photo(path, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 64 + 40 * (seed % 5), (SIDE, SIDE, 3), dtype=np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "PNG")
    return pixels


def windows(x, size, stride):
    padded = np.pad(x, [(size // 2, size // 2)] * 2 + [(0, 0)])
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (0, 1))[::stride, ::stride]


def forward(weights, pixels, strided_conv=1, mean=MEAN, std=STD):
    """The features and probabilities of one image. `strided_conv` counts along a block's main path."""

    def conv_norm(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"].astype(np.float64)
        x = np.einsum("hwcij,ocij->hwo", windows(x, kernel.shape[2], stride), kernel)
        x = (x - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return x * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    x = conv_norm((pixels / 255 - mean) / std, "conv1", "bn1", 2).clip(0)
    x = windows(x, 3, 2).max((3, 4))
    for at in sorted(name.removesuffix("conv1.weight") for name in weights if ".conv1." in name):
        stride = 2 if at.endswith(".0.") and not at.startswith("layer1") else 1
        shortcut = x
        if at + "downsample.0.weight" in weights:
            shortcut = conv_norm(x, at + "downsample.0", at + "downsample.1", stride)
        for k in (1, 2, 3) if at + "conv3.weight" in weights else (1, 2):
            x = conv_norm(x.clip(0), f"{at}conv{k}", f"{at}bn{k}", stride if k == strided_conv else 1)
        x = (x + shortcut).clip(0)
    features = x.mean((0, 1))
    odds = np.exp(weights["fc.weight"] @ features + weights["fc.bias"])
    return features, odds / odds.sum()


def probabilities_by_class(stdout):
    """From `predict --json` with a --top_k that covers every class."""
    rows = map(json.loads, stdout.splitlines())
    return np.array([np.array(row["probabilities"])[np.argsort(row["classes"])] for row in rows])
