"""Steps of the three original recipes, against TensorFlow programs written from their description."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from support.data import encoded, write

CLASSES = 5


@dataclass
class Original:
    name: str
    depth: int
    blocks: list
    side: int
    epochs: int
    norm_decay: float
    weight_decay: float
    batch: int = 4
    images: int = 8

    @property
    def steps(self):
        return self.epochs * self.images // self.batch

    def rate(self, t):
        per_epoch = self.images / self.batch
        if self.name == "tpu":
            peak, epoch = 0.1 * self.batch / 256, t / per_epoch
            return peak * epoch / 5 if epoch < 5 else peak * 0.1 ** sum(epoch >= e for e in (30, 60, 80))
        if self.name == "official":
            peak, warm = 0.128 * self.batch / 256, int(5 * per_epoch)
            return (
                peak * t / warm
                if t < warm
                else peak * 0.1 ** sum(t > int(e * per_epoch) for e in (30, 60, 80, 90))
            )
        return 0.1 * self.batch / 128 * 0.1 ** sum(t > int(e * per_epoch) for e in (91, 136, 182))


ORIGINALS = [
    Original("tpu", 50, [3, 4, 6, 3], 66, 90, 0.9, 1e-4),
    Original("official", 18, [2, 2, 2, 2], 66, 90, 0.997, 1e-4),
    Original("cifar10", 20, [3, 3, 3], 12, 182, 0.997, 2e-4),
]


def forward(tf, original, state, images):
    """The logits, the new moving statistics, and how near any ReLU's input came to zero."""
    moving, margins = {}, []

    def relu(x):
        margins.append(tf.reduce_min(tf.where(x == 0, tf.ones_like(x), tf.abs(x))))
        return tf.nn.relu(x)

    def conv_bn(x, conv, norm, stride=1):
        kernel = state[f"{conv}/kernel"]
        edge = [kernel.shape[0] // 2] * 2
        x = tf.nn.conv2d(tf.pad(x, [[0, 0], edge, edge, [0, 0]]), kernel, stride, "VALID")
        mean, variance = tf.nn.moments(x, [0, 1, 2])
        count = math.prod(x.shape[:3])
        for name, seen in (("moving_mean", mean), ("moving_variance", variance * count / (count - 1))):
            moving[f"{norm}/{name}"] = (
                original.norm_decay * state[f"{norm}/{name}"] + (1 - original.norm_decay) * seen
            )
        return tf.nn.batch_normalization(
            x, mean, variance, state[f"{norm}/beta"], state[f"{norm}/gamma"], 1.001e-5
        )

    if original.name == "cifar10":
        mean, variance = tf.nn.moments(images, [1, 2, 3], keepdims=True)
        x = (images - mean) / tf.maximum(tf.sqrt(variance), math.prod(images.shape[1:]) ** -0.5)
        x = relu(conv_bn(x, "stem/conv", "stem/norm"))
    else:
        if original.name == "tpu":
            x = (images - 255 * np.array([0.485, 0.456, 0.406])) / (255 * np.array([0.229, 0.224, 0.225]))
        else:
            x = images - np.array([123.68, 116.78, 103.94])
        x = tf.nn.max_pool2d(relu(conv_bn(x, "stem/conv", "stem/norm", 2)), 3, 2, "SAME")
    for stage, blocks in enumerate(original.blocks):
        for block in range(blocks):
            at = f"stage{stage + 1}/block{block + 1}"
            stride = 2 if stage and not block else 1
            shortcut = x if block else conv_bn(x, f"{at}/shortcut", f"{at}/shortcut_norm", stride)
            strides = [1, stride, 1] if original.depth == 50 else [stride, 1]
            for number, each in enumerate(strides, 1):
                x = conv_bn(x, f"{at}/conv{number}", f"{at}/norm{number}", each)
                x = relu(x + shortcut if number == len(strides) else x)
    logits = tf.reduce_mean(x, [1, 2]) @ state["classifier/kernel"] + state["classifier/bias"]
    return logits, moving, tf.reduce_min(margins)


def train_step(tf, original, state, images, labels, rate):
    """In float64: the loss with its decay term, the next state, and the ReLUs' margin."""
    state = {name: tf.cast(value, tf.float64) for name, value in state.items()}
    weights = {name: w for name, w in state.items() if "moving" not in name and "optimizer" not in name}
    with tf.GradientTape() as tape:
        tape.watch(weights)
        logits, after, margin = forward(tf, original, state, tf.cast(images, tf.float64))
        decayed = [w for name, w in weights.items() if original.name == "cifar10" or "norm" not in name]
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        loss += original.weight_decay * tf.add_n([tf.nn.l2_loss(w) for w in decayed])
    for name, gradient in tape.gradient(loss, weights).items():
        velocity = after[f"optimizer/velocity/{name}"] = 0.9 * state[f"optimizer/velocity/{name}"] + gradient
        after[name] = weights[name] - rate * (
            gradient + 0.9 * velocity if original.name == "tpu" else velocity
        )
    return loss, {name: tf.cast(value, tf.float32) for name, value in after.items()}, margin


def update_errors(before, ours, theirs):
    """Relative L2 errors of the change, for weights, moving statistics and velocities apart."""

    def kind(name):
        return "velocities" if "optimizer" in name else "statistics" if "moving" in name else "weights"

    assert ours.keys() == theirs.keys()
    errors = {}
    for group, names in groupby(sorted(ours, key=kind), kind):
        names = list(names)
        old, got, wanted = (
            np.concatenate([np.ravel(side[name]) for name in names]) for side in (before, ours, theirs)
        )
        errors[group] = np.linalg.norm(got - wanted) / max(np.linalg.norm(wanted - old), 1e-30)
    return errors


@pytest.mark.parametrize("original", ORIGINALS, ids=lambda original: original.name)
def test_steps_match_tensorflows(resnet, require, tmp_path, original):
    tf = require("tensorflow")
    chance = np.random.default_rng(0)
    for index in range(original.images):
        pixels = chance.integers(0, 256, (original.side, original.side, 3), np.uint8)
        for split in ("train", "val"):
            write(
                tmp_path / f"data/{split}/{index % CLASSES}/{index}.png",
                encoded(Image.fromarray(pixels), "PNG"),
            )
    run = tmp_path / "run"
    flags = [
        "train",
        "--recipe",
        original.name,
        "--data_dir",
        tmp_path / "data",
        "--model_dir",
        run,
        "--mode=train",
    ]
    flags += ["--resnet_size", original.depth, "--width", 1 / 4 if original.name == "cifar10" else 1 / 16]
    flags += ["--batch_size", original.batch, "--train_steps", original.steps, "--image_size", original.side]
    flags += ["--save_checkpoints_steps", 1, "--keep_checkpoint_max", 0, "--log_steps", 1]
    resnet(*flags, "--max_train_steps", 0)
    resnet(*flags)
    sizes = [original.side, original.batch, original.steps]
    resnet(tmp_path / "batches", tmp_path / "data", original.name, *sizes, program="tests/write_batches")
    batches = load_file(tmp_path / "batches")
    events = (
        require("tensorboard.backend.event_processing.event_accumulator").EventAccumulator(str(run)).Reload()
    )
    logged = {
        name: [event.value for event in events.Scalars(name)] for name in ("loss", "l2_loss", "learning_rate")
    }
    rates = [original.rate(t) for t in range(original.steps)]
    assert logged["learning_rate"] == pytest.approx(rates, rel=1e-6)

    step = tf.function(lambda *arguments: train_step(tf, original, *arguments))

    def theirs(t):
        before = load_file(run / f"model-{t}.safetensors")
        rate = tf.constant(rates[t], tf.float64)
        return t, before, *step(before, batches[f"images/{t}"], batches[f"labels/{t}"], rate)

    # The warm-up and each level of the rate. A ReLU that rounding tips the other way changes so small a
    # network's gradient by a percent, so of ten steps in each, the two clearest of that are compared.
    firsts = [0, *(t for t in range(10, original.steps - 9) if rates[t] != rates[t - 1])]
    assert len(firsts) == {"tpu": 5, "official": 5, "cifar10": 3}[original.name]
    for first in firsts:
        candidates = sorted(map(theirs, range(first, first + 10)), key=lambda each: -float(each[-1]))
        for t, _, loss, _, _ in candidates:
            assert logged["loss"][t] + logged["l2_loss"][t] == pytest.approx(float(loss), abs=1e-4), t
        for t, before, loss, after, margin in candidates[:2]:
            errors = update_errors(before, load_file(run / f"model-{t + 1}.safetensors"), after)
            print(t, f"margin {margin:.1e}", logged["loss"][t] + logged["l2_loss"][t] - float(loss), errors)
            assert max(errors.values()) < 1e-3, (t, errors)
