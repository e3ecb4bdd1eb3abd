"""TensorFlow, ONNX Runtime, `resnet serve` and `resnet predict` give one model's same answers."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import encoded, idx_folder, result, write
from support.onnx_files import WITH_PREPROCESSING, answers_from_any_size
from support.pictures import as_opaque, as_twelve_bits, png16, stripe_folders, stripes
from support.serving import b64
from support.torch_weights import probabilities_by_class

NARROW = [
    "--width",
    0.25,
    "--train_epochs",
    3,
    "--batch_size",
    16,
    "--batch_norm_decay",
    0.8,
    "--mode",
    "train",
]
# The flags, and how tests/tools/write_pixels names the preprocessing and its size.
MODELS = {
    "v1": (["--resnet_size", 18, "--resnet_version", 1, "--resize_mode", "crop"], "crop", 72),
    "v2": (
        ["--resnet_size", 50, "--resnet_version", 2, "--recipe", "official", "--learning_rate", 0.05],
        "official",
        72,
    ),
    "tpu": (["--resnet_size", 18, "--recipe", "tpu", "--learning_rate", 0.1], "tpu", 72),
    "pad": (["--resnet_size", 8, "--resize_mode", "pad"], "pad", 40),
    "squash": (["--resnet_size", 8, "--resize_mode", "squash"], "squash", 40),
}


@pytest.fixture(scope="module")
def tf(require):
    return require("tensorflow")


@pytest.fixture(scope="module")
def flowers(shared_data):
    return sorted(shared_data("flowers/validation").glob("*/*"))[::2]


@pytest.fixture
def check_agreement(resnet, tf, require, serve, tmp_path):
    def check(model, files, pixels):
        """`pixels` is what the first few files come to."""
        folder = Path(result(resnet("export", "--json", *model, "--export_dir", tmp_path / "export"))["path"])
        info = result(resnet("info", "--json", *model))
        ours = probabilities_by_class(resnet("predict", "--json", *model, "--top_k", 1000, *files).stdout)
        assert np.ptp(ours[: len(pixels)], axis=0).max() > 0.02, "the answers must depend on the image"
        contents, pixels = [path.read_bytes() for path in files], np.array(pixels, np.float32)

        require("onnx").checker.check_model(str(folder / "model.onnx"), full_check=True)
        session = require("onnxruntime").InferenceSession(
            folder / "model.onnx", providers=["CPUExecutionProvider"]
        )
        assert json.loads(session.get_modelmeta().custom_metadata_map["class_names"]) == info["class_names"]

        def prepared_as(metadata):
            norm = json.loads(metadata["preprocessing"])
            if norm["per_image"]:
                return tf.image.per_image_standardization(pixels).numpy()
            return ((pixels - norm["mean"]) / norm["deviation"]).astype(np.float32)

        for_onnx = prepared_as(session.get_modelmeta().custom_metadata_map)
        with require("safetensors").safe_open(folder / "model.safetensors", "np") as stored:
            normalized = prepared_as(stored.metadata())
        saved, server = tf.saved_model.load(str(folder)), serve(base=folder.parent)
        for count in (1, len(pixels)):
            served = server.predict({"signature_name": "pixels", "inputs": pixels[:count].tolist()})[1]
            answers = {
                "ONNX Runtime": session.run(["probabilities"], {"images": for_onnx[:count]})[0],
                "TensorFlow": saved.signatures["pixels"](images=tf.constant(pixels[:count]))["probabilities"],
                "predict": saved.signatures["predict"](input=tf.cast(normalized[:count], "float32"))[
                    "probabilities"
                ],
                "serve": served["outputs"]["probabilities"],
            }
            for name, theirs in answers.items():
                np.testing.assert_allclose(theirs, ours[:count], atol=1e-4, rtol=0, err_msg=name)

        theirs = saved.signatures["serving_default"](image_bytes=tf.constant(contents))
        same = np.mean(theirs["classes"].numpy() == ours.argmax(1))
        gap = np.abs(theirs["probabilities"] - ours).max()
        print(f"\nFrom {len(files)} files: the same top class on {same:.1%}, probabilities within {gap:.1e}")
        assert same >= 0.99 and gap < 0.03
        assert [label.decode() for label in theirs["labels"].numpy()] == [
            info["class_names"][i] for i in theirs["classes"]
        ]
        theirs = answers_from_any_size(require, folder, files)
        same, gap = np.mean(theirs["classes"] == ours.argmax(1)), np.abs(theirs["probabilities"] - ours).max()
        print(f"ONNX from any size: the same top class on {same:.1%}, probabilities within {gap:.1e}")
        assert same >= 0.995 and gap < 0.03
        assert theirs["labels"].tolist() == [info["class_names"][i] for i in theirs["classes"]]
        served = server.predict({"inputs": [b64(content) for content in contents]})[1]["outputs"]
        np.testing.assert_allclose(served["probabilities"], ours, atol=1e-4, rtol=0)

    return check


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trained_on_photos(resnet, check_agreement, our_pixels, shared_data, flowers, tmp_path, name):
    flags, pipeline, size = MODELS[name]
    model = ["--model_dir", tmp_path / "run"]
    resnet("train", *model, "--data_dir", shared_data("flowers"), "--image_size", size, *NARROW, *flags)
    files = flowers[::40] + flowers
    pixels = our_pixels(pipeline, files[:5], size)[0]
    check_agreement(model, files, [pixels[path] for path in files[:5]])


@pytest.mark.parametrize("name", MODELS)
def test_onnx_prepares_images_of_any_shape_as_we_do(resnet, require, our_pixels, shared_data, tmp_path, name):
    flags, pipeline, size = MODELS[name]
    folders = ["--model_dir", tmp_path / "run", "--export_dir", tmp_path / "export"]
    brief = ["--width=0.125", "--train_steps=1", "--batch_size=4", "--mode=train"]
    resnet("train", "--data_dir", shared_data("flowers"), *folders, "--image_size", size, *brief, *flags)
    random = np.random.default_rng(0)
    shapes = [(1, 1), (2, 900), (700, 3), (size, size), (1500, 2000), *random.integers(5, 300, (30, 2))]
    images = [random.integers(0, 256, (*shape, 3), np.uint8) for shape in shapes]
    files = [
        write(tmp_path / f"{i}.png", encoded(Image.fromarray(each), "PNG")) for i, each in enumerate(images)
    ]
    ours = our_pixels(pipeline, files, size)[0]

    onnx = require("onnx")
    model = onnx.load(next(tmp_path.glob("export/*")) / WITH_PREPROCESSING)
    batch = next(node.output[0] for node in model.graph.node if node.op_type == "Unsqueeze")
    model.graph.output.append(onnx.ValueInfoProto(name=batch))
    session = require("onnxruntime").InferenceSession(model.SerializeToString())
    for image, file in zip(images, files, strict=True):
        gaps = np.abs(session.run([batch], {"image": image})[0][0] - ours[file])
        # A value halfway between two levels may round either way, in each of two passes.
        assert gaps.max() <= 2 and gaps.mean() < 0.1, image.shape


def test_a_cifar_model(resnet, check_agreement, shared_data, flowers, tmp_path):
    for path in shared_data("flowers/train").glob("*/*"):
        write(tmp_path / "data" / path.parent.name / path.name, encoded(Image.open(path).resize((32, 32))))
    model = ["--model_dir", tmp_path / "run"]
    resnet(
        "train",
        *model,
        "--data_dir",
        tmp_path / "data",
        "--recipe",
        "cifar10",
        "--resnet_size",
        20,
        *NARROW,
        "--learning_rate",
        0.1,
    )
    small = sorted(tmp_path.glob("data/*/*"))[::120]
    check_agreement(model, small + flowers, [Image.open(path) for path in small])


def test_an_imported_timm_model(check_agreement, shared_data):
    files = sorted(shared_data("imagenet/images").iterdir())
    # Its 227-pixel files go to 235, and then lose a border of 6 and 5.
    pixels = [
        Image.open(path).convert("RGB").resize((235, 235), Image.BICUBIC).crop((6, 6, 230, 230))
        for path in files[:3]
    ]
    check_agreement(["--pretrained", "timm/resnet18.a1_in1k"], files, pixels)


def test_dinov2_fine_tuned_on_flowers(resnet, check_agreement, shared_data, flowers, tmp_path):
    model = ["--model_dir", tmp_path / "run"]
    flags = ["--data_dir", shared_data("flowers"), "--pretrained", "facebook/dinov2-small", "--fine_tune"]
    assert result(resnet("train", "--json", *model, *flags, "--resize_mode=crop"))["top1"] >= 0.945

    def cropped(path):
        image = Image.open(path).convert("RGB")
        width, height = (256 * side // min(image.size) for side in image.size)
        left, top = (width - 224) // 2, (height - 224) // 2
        return image.resize((width, height), Image.BICUBIC).crop((left, top, left + 224, top + 224))

    files = flowers[::40] + flowers[::8]
    check_agreement(model, files, [cropped(path) for path in files[:5]])


@pytest.mark.parametrize(
    "name", ["test_vit3", "convnextv2_atto", "tf_mobilenetv3_small_075", "regnety_002", "ecaresnet26t"]
)
def test_each_family(resnet, check_agreement, shared_data, flowers, tmp_path, name):
    model = ["--model_dir", tmp_path / "run"]
    flags = ["--model", name, "--image_size", 64, "--train_steps", 30, "--batch_size", 16, "--mode", "train"]
    flags += ["--optimizer", "adamw", "--resize_mode", "squash"]
    resnet("train", *model, "--data_dir", shared_data("flowers"), *flags)
    images = [Image.open(path).convert("RGB").resize((64, 64)) for path in flowers[::20]]
    files = [write(tmp_path / f"{i}.png", encoded(image, "PNG")) for i, image in enumerate(images)]
    check_agreement(model, files, images)


def test_a_transformer_with_inner_features(resnet, check_agreement, shared_data, flowers, tmp_path):
    model, body = ["--model_dir", tmp_path / "run"], tmp_path / "body.safetensors"
    flags = ["--data_dir", shared_data("flowers"), "--image_size", 64, "--resize_mode", "squash"]
    flags += ["--batch_size", 16, "--optimizer", "adamw", "--mode", "train"]
    resnet("train", "--model_dir", tmp_path / "plain", "--model", "test_vit", "--train_steps", 1, *flags)
    resnet(tmp_path / "plain", body, program="tests/add_inner_features")
    resnet("train", *model, "--pretrained", body, "--train_steps", 30, *flags)
    images = [Image.open(path).convert("RGB").resize((64, 64)) for path in flowers[::20]]
    files = [write(tmp_path / f"{i}.png", encoded(image, "PNG")) for i, image in enumerate(images)]
    check_agreement(model, files, images)


def test_a_custom_model_of_every_operator_on_grey_images(resnet, check_agreement, tmp_path):
    model = ["--model_dir", tmp_path / "run"]
    flags = ["--data_dir", idx_folder(tmp_path / "data"), "--train_steps", 3, "--learning_rate", 1e-3]
    resnet("train", *model, *flags, program="tests/every_operator")
    pixels = np.random.default_rng(0).integers(0, np.arange(1, 9)[:, None, None] * 32, (8, 12, 12), np.uint8)
    files = [
        write(tmp_path / f"{i}.png", encoded(Image.fromarray(image), "PNG")) for i, image in enumerate(pixels)
    ]
    check_agreement(model, files, pixels[..., None])


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("flags", [[], ["--pixel_range", "100,4095"]])
def test_tensorflow_puts_transparent_files_on_white_and_applies_the_range(resnet, tf, tmp_path, grey, flags):
    encode = (lambda pattern: encoded(Image.fromarray(pattern), "PNG")) if grey else as_opaque
    model = ["--model_dir", tmp_path / "run"]
    resnet("train", *model, "--data_dir", stripe_folders(tmp_path / "data", encode), *NARROW, *flags)
    folder = result(resnet("export", "--json", *model, "--export_dir", tmp_path / "export"))["path"]
    samples = np.dstack([stripes(seed % 2, seed) for seed in range(4)])
    rgba, plain = Image.fromarray(samples), Image.fromarray(stripes(0, 0) // 64 * 64)
    contents = [
        *(
            encoded(image, "PNG")
            for image in (rgba, rgba.convert("LA"), rgba.quantize(16), plain.quantize(4))
        ),
        *(
            encoded(plain.convert(mode), "PNG", transparency=clear)
            for mode, clear in [("L", 0), ("RGB", (0,) * 3)]
        ),
        encoded(plain.convert("1"), "PNG"),
        encoded(plain),
        as_twelve_bits(stripes(1, 0)),
        png16(samples[..., :1] * np.array([16])),
        png16(samples * np.array([16, 16, 16, 257])),
    ]
    files = [write(tmp_path / f"{index}.image", content) for index, content in enumerate(contents)]
    ours = probabilities_by_class(resnet("predict", "--json", *model, *files).stdout)
    assert np.ptp(ours, axis=0).max() > 0.02, "the answers must depend on the image"
    saved = tf.saved_model.load(folder)
    theirs = saved.signatures["serving_default"](image_bytes=tf.constant(contents))["probabilities"]
    np.testing.assert_allclose(theirs, ours, atol=1e-4, rtol=0)
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def["serving_default"]
        feed = {signature.inputs["image_bytes"].name: contents}
        np.testing.assert_allclose(
            session.run(signature.outputs["probabilities"].name, feed), ours, atol=1e-4, rtol=0
        )


def test_the_originals_signatures_in_a_session_as_tensorflow_serving_runs_them(
    resnet, tf, exported, tmp_path
):
    flags = ["--model_dir", exported / "run", "--export_dir", tmp_path, "--image_bytes_as_serving_input"]
    folder = result(resnet("export", "--json", *flags))["path"]
    photo = (exported / "data/val/green/100.jpg").read_bytes()
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def

        def call(name, value):
            signature = signatures[name]
            assert signature.method_name == "tensorflow/serving/predict"
            fetches = {key: port.name for key, port in signature.outputs.items()}
            outputs = session.run(fetches, {signature.inputs["image_bytes"].name: value})
            assert outputs.pop("probabilities").shape == (np.size(value), 3)
            return {key: array.tolist() for key, array in outputs.items()}

        assert call("classify", [photo] * 2) == call("predict", [photo] * 2) == {"classes": [2, 2]}
        assert call("classes", photo) == {"class": [b"green"], "classid": [2]}
