"""Checkpoints that TensorFlow wrote give the answers that TensorFlow computes from them."""

import collections
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from support.torch_weights import probabilities_by_class


@pytest.fixture(scope="module")
def tf(require):
    return require("tensorflow").compat.v1


def made_up(name, shape, rng):
    if name.endswith("kernel"):
        return rng.normal(0, np.prod(shape[:-1]) ** -0.5, shape).astype(np.float32)
    positive = name.endswith(("gamma", "variance"))
    return (rng.uniform(0.7, 1.3, shape) if positive else rng.normal(0, 0.1, shape)).astype(np.float32)


def predicted(resnet, model, files):
    return probabilities_by_class(
        resnet("predict", "--model_dir", model, "--json", "--top_k=1001", *files).stdout
    )


def assert_same_answers(ours, theirs):
    """Also that the answers depend on the image, by far more than the tolerance."""
    assert np.ptp(np.log(theirs), axis=0).max() > 0.05
    np.testing.assert_allclose(ours, theirs, rtol=2e-4)


def test_the_official_export_on_made_up_weights(resnet, tf, shared_data, tmp_path):
    export = shared_data("tensorflow/resnet50-v2-export")
    photos = sorted(shared_data("flowers/validation").glob("*/*.jpg"))[::100]
    Image.open(photos[0]).resize((1201, 903)).save(tmp_path / "large.jpg", progressive=True)
    Image.open(photos[1]).resize((41, 67)).convert("L").save(tmp_path / "grey.jpg")
    photos += [tmp_path / "large.jpg", tmp_path / "grey.jpg"]

    model, rng = tmp_path / "export" / "1538687457", np.random.default_rng(0)
    values = {
        name: made_up(name, shape, rng)
        for name, shape in tf.train.list_variables(str(export / "variables/variables"))
    }
    values["global_step"] = np.int64(450_000)
    values["resnet_model/conv2d/kernel"] /= 60  # this program does not scale its pixels
    (model / "variables").mkdir(parents=True)
    tf.raw_ops.SaveV2(
        prefix=str(model / "variables/variables"),
        tensor_names=list(values),
        shape_and_slices=[""] * len(values),
        tensors=list(values.values()),
    )
    shutil.copy(export / "saved_model.pb", model)
    with tf.Session(graph=tf.Graph()) as session:
        tf.saved_model.load(session, ["serve"], str(model))
        theirs = session.run("softmax_tensor:0", {"input_tensor:0": [p.read_bytes() for p in photos]})

    ours = predicted(resnet, model, photos)
    print(f"largest relative difference in a probability: {np.abs(ours / theirs - 1).max():.1e}")
    assert_same_answers(ours, theirs)
    summary = json.loads(resnet("info", "--pretrained", model.parent, "--json").stdout)
    assert (summary["model"], summary["parameters"], summary["step"]) == ("ResNet-50 v2", 25_551_401, 450_000)


class Network:
    """A narrow ResNet in TensorFlow's operators, its variables named as tf.layers named them."""

    def __init__(self, tf, v2, bottleneck):
        self.tf, self.v2, self.bottleneck = tf, v2, bottleneck
        self.counts, self.rng = collections.Counter(), np.random.default_rng(1)

    def layer(self, kind, **shapes):
        layer = f"{kind}_{self.counts[kind]}" if self.counts[kind] else kind
        self.counts[kind] += 1
        return [
            self.tf.get_variable(f"{layer}/{k}", initializer=made_up(k, s, self.rng))
            for k, s in shapes.items()
        ]

    def conv(self, x, size, filters, stride=1):
        [kernel] = self.layer("conv2d", kernel=(size, size, x.shape[3], filters))
        x = self.tf.pad(x, [[0, 0], [size // 2] * 2, [size // 2] * 2, [0, 0]])
        return self.tf.nn.conv2d(x, kernel, stride, "VALID")

    def norm(self, x):
        shapes = dict.fromkeys(["gamma", "beta", "moving_mean", "moving_variance"], [x.shape[3]])
        variables = self.layer("batch_normalization", **shapes)
        return self.tf.nn.fused_batch_norm(x, *variables, epsilon=1e-5, is_training=False)[0]

    def block(self, x, filters, stride, project):
        relu = self.tf.nn.relu
        path = [(3, filters, stride), (3, filters, 1)]
        if self.bottleneck:
            path = [(1, filters, 1), (3, filters, stride), (1, 4 * filters, 1)]
        y = relu(self.norm(x)) if self.v2 else x
        if project:
            x = self.conv(y, 1, path[-1][1], stride)
            x = x if self.v2 else self.norm(x)
        y = self.conv(y, *path[0])
        for shape in path[1:]:
            y = self.conv(relu(self.norm(y)), *shape)
        return x + y if self.v2 else relu(x + self.norm(y))

    def __call__(self, x, blocks, classes):
        tf, large = self.tf, len(blocks) == 4
        x = self.conv(x, 7, 4, 2) if large else self.conv(x, 3, 4)
        x = x if self.v2 else tf.nn.relu(self.norm(x))
        x = tf.nn.max_pool(x, 3, 2, "SAME") if large else x
        for stage, count in enumerate(blocks):
            for block in range(count):
                x = self.block(x, 4 << stage, 2 if stage and not block else 1, project=block == 0)
        x = tf.reduce_mean(tf.nn.relu(self.norm(x)) if self.v2 else x, [1, 2])
        kernel, bias = self.layer("dense", kernel=(x.shape[1], classes), bias=[classes])
        return tf.matmul(x, kernel) + bias


# For images of 256 x 256 pixels, or CIFAR's 32 x 32.
def tpu_input(tf, pixels):
    return (pixels[:, 16:240, 16:240] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


def official_input(tf, pixels):
    return pixels[:, 16:240, 16:240] - [123.68, 116.78, 103.94]


def cifar_input(tf, pixels):
    return tf.image.per_image_standardization(pixels)


@pytest.mark.parametrize(
    "prepare, scope, v2, bottleneck, blocks, classes",
    [
        (tpu_input, "", False, True, (1, 2, 1, 1), 1000),
        (tpu_input, "", False, False, (2, 2, 2, 2), 5),
        (official_input, "resnet_model", False, False, (2, 1, 3, 1), 1001),
        (official_input, "", True, True, (2, 1, 1, 1), 1001),
        (cifar_input, "resnet_model", False, False, (3, 3, 3), 10),
        (cifar_input, "", True, False, (1, 1, 1), 10),
    ],
)
def test_a_training_checkpoint(resnet, tf, tmp_path, prepare, scope, v2, bottleneck, blocks, classes):
    side = 32 if prepare is cifar_input else 256
    pixels = np.random.default_rng(2).integers(110, 130, (2, side, side, 3), dtype=np.uint8)
    pixels[1, : side // 2, :, 0] += 20
    if prepare is tpu_input:  # which scales its pixels down
        pixels[1] = np.random.default_rng(3).choice([0, 255], (side, side, 3))
    for index, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"{index}.png")

    with tf.Session(graph=tf.Graph(), config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        with tf.variable_scope(scope):
            logits = Network(tf, v2, bottleneck)(
                prepare(tf, tf.constant(pixels, tf.float32)), blocks, classes
            )
        with tf.device("/cpu:1"):  # which makes a second shard
            step = tf.train.get_or_create_global_step()
        weights = [v for v in tf.trainable_variables() if "moving" not in v.name]
        tf.train.MomentumOptimizer(0.1, 0.9).apply_gradients([(w + 0, w) for w in weights], step)
        session.run(tf.global_variables_initializer())
        theirs = session.run(tf.nn.softmax(logits))
        (tmp_path / "run").mkdir()
        tf.train.Saver(sharded=True).save(
            session, str(tmp_path / "run/model.ckpt"), 12, write_meta_graph=False
        )

    assert (tmp_path / "run/model.ckpt-12.data-00001-of-00002").exists()
    assert_same_answers(predicted(resnet, tmp_path / "run", sorted(tmp_path.glob("*.png"))), theirs)


def test_an_object_based_checkpoint_is_refused_by_name(resnet, require, tmp_path):
    tf2 = require("tensorflow")
    tf2.train.Checkpoint(weights=tf2.Variable([1.0])).save(str(tmp_path / "ckpt"))
    assert "object-based checkpoint" in resnet("info", "--pretrained", tmp_path, status=1).stderr
