"""The Python package, as the build leaves it, against the command."""

import inspect
import io
import json
import os
import pickle
import pty
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from support.data import TINY, TINY_KEYWORDS, encoded, write
from support.decisions import CALIBRATED_EXPORT, STRIPES, leaves
from support.pictures import as_twelve_bits, png16, stripe_folders, tiff
from support.torch_weights import save_model, timm_config

ORIENTATION_TAG, TURNED_LEFT = 0x0112, 6
PHOTOMETRIC_TAG, MAX_SAMPLE_VALUE_TAG = 262, 281
BF16_IS_FAST = {"RESNET_CPU_BF16": "on"}


@pytest.fixture(scope="module")
def model(package, exported):
    return package.load(exported / "export")


@pytest.fixture
def noise():
    return np.random.default_rng(0).integers(0, 256, (30, 44, 4), np.uint8)


def probabilities(answers):
    return [[(each.label, each.probability) for each in answer.predictions] for answer in answers]


def headless_transformer(folder, width=192):
    """One block of a ViT, with random weights and no classifier."""
    shapes = {"cls_token": (1, 1, width), "pos_embed": (1, 5, width)}
    layers = {
        "patch_embed.proj": (width, 3, 16, 16),
        "blocks.0.norm1": (width,),
        "blocks.0.attn.qkv": (3 * width, width),
        "blocks.0.attn.proj": (width, width),
        "blocks.0.norm2": (width,),
        "blocks.0.mlp.fc1": (4 * width, width),
        "blocks.0.mlp.fc2": (width, 4 * width),
        "norm": (width,),
    }
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    return save_model(folder, weights, timm_config("vit_tiny_patch16_224"))


def training_script(exported, run, steps):
    settings = {"data_dir": str(exported / "data"), "model_dir": str(run), "train_steps": steps}
    return f"import resnet; resnet.train(**{settings | TINY_KEYWORDS!r})"


def test_training_gives_the_commands_weights_and_scores(package, resnet, exported, weights, tmp_path):
    result = package.train(
        data_dir=exported / "data",
        model_dir=tmp_path / "run",
        train_steps=np.int64(30),
        seed=None,
        export_dir=tmp_path / "export",
        format=["onnx", "safetensors"],
        **TINY_KEYWORDS,
    )
    assert weights(tmp_path / "run") == weights(exported / "run")
    assert sorted(os.listdir(result.export_path)) == [
        "model.onnx",
        "model.safetensors",
        "model_with_preprocessing.onnx",
    ]
    assert os.path.exists(result.checkpoint_path) and os.path.exists(result.report_path)

    printed = json.loads(resnet("eval", "--json", "--model_dir", exported / "run").stdout)
    scores = package.evaluate(model_dir=exported / "run")
    assert result.top1 == printed["top1"]
    fields = json.loads(json.dumps(scores, default=vars))
    assert fields == dict.fromkeys(fields) | printed | {"per_column": []}
    assert pickle.loads(pickle.dumps(result)) == result


def test_every_setting_of_the_command_is_a_keyword(package, resnet):
    flags = set(re.findall(r"^  --(\w+)", resnet("export", "--help_all").stdout, re.M))
    keywords = set(package.settings.ExportSettings.__annotations__)
    assert flags - keywords <= {"json", "config", "help", "help_all"} and keywords <= flags
    assert set(inspect.signature(package.export).parameters) == keywords | {"progress"}
    assert "label_smoothing: The share of each target" in package.train.__doc__


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"train_epoch": 1}, "train_epochs"),
        ({"train_epochs": -1}, "must be at least"),
        ({"batch_size": 2.5}, "whole number"),
        ({"batch_size": True}, "whole number"),
        ({"batch_size": [1, 2]}, "whole number"),
        ({"learning_rate": float("nan")}, "takes a number"),
        ({"bs": 4}, "is called batch_size"),
        ({"freeze": ["a,b"]}, "comma"),
        ({"labels_file": "a\0b"}, "null character"),
        ({"optimizer": object()}, "not object"),
    ],
)
def test_a_wrong_keyword_is_a_usage_error(package, tmp_path, settings, message):
    with pytest.raises(package.UsageError, match=message):
        package.train(data_dir=tmp_path, model_dir=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_a_failure_is_an_error_that_names_the_file(package, tmp_path):
    with pytest.raises(package.Error, match="absent") as caught:
        package.load(tmp_path / os.fsdecode(b"absent\xff"))
    assert not isinstance(caught.value, package.UsageError)


@pytest.mark.parametrize("tta", [False, True])
def test_predictions_and_embeddings_are_the_commands(resnet, model, exported, tmp_path, tta):
    folder = exported / "data/val"
    flags = ["--json", f"--tta={tta}", "--embeddings", tmp_path / "rows.npy"]
    printed = resnet("predict", "--model_dir", exported / "export", *flags, folder).stdout
    rows = [json.loads(line) for line in printed.splitlines()]
    answers = model.predict(folder, embeddings=True, tta=tta)
    assert [answer.file for answer in answers] == [row["file"] for row in rows]
    assert [answer.labels for answer in answers] == [row["labels"][:1] for row in rows]
    assert [a.probability for a in answers] == pytest.approx(
        [row["probabilities"][0] for row in rows], abs=1e-6
    )
    np.testing.assert_allclose([a.embedding for a in answers], np.load(tmp_path / "rows.npy"), atol=1e-5)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "I;16"])
def test_every_form_of_an_image_gets_the_files_answer(model, noise, tmp_path, mode):
    wide = noise[..., 0].astype(np.uint16) * 257
    image = Image.fromarray(wide) if mode == "I;16" else Image.fromarray(noise).convert(mode)
    path = tmp_path / os.fsdecode(b"caf\xe9.png")
    image.save(path)
    forms = [path, str(path), path.read_bytes(), Image.open(path), image]
    if mode in ("RGB", "RGBA", "L", "I;16"):
        forms += [np.asarray(image), np.asfortranarray(image), np.asarray(image).reshape(1, 30, 44, -1)]
    expected = probabilities(model.predict(path))
    for form in forms:
        assert probabilities(model.predict(form)) == expected, type(form)
    assert model.predict(path)[0].file == str(path)


@pytest.mark.parametrize(
    "view",
    [
        np.s_[..., 2::-1],
        np.s_[..., :3],
        np.s_[..., 1],
        np.s_[::-1, ::-1, :3],
        np.s_[3:20:2, 5:30, 1:],
        np.s_[:1, :1, :3],
    ],
)
def test_a_view_of_an_array_gets_its_files_answer(model, noise, tmp_path, view):
    packed = np.ascontiguousarray(noise[view])
    for array in (noise[view], packed[::-1], packed[1:, 2:], np.broadcast_to(packed[:1], packed.shape)):
        if array.size > 0:
            Image.fromarray(np.ascontiguousarray(array)).save(tmp_path / "same.png")
            assert probabilities(model.predict(array)) == probabilities(model.predict(tmp_path / "same.png"))


def test_a_generator_may_fill_one_array_for_every_frame(model, noise):
    frames = [np.ascontiguousarray(np.roll(noise, shift, 2)[..., :3]) // (1 + shift) for shift in range(3)]

    def from_a_camera():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer

    expected = probabilities(model.predict(frames))
    assert expected[0] != expected[1] and probabilities(model.predict(from_a_camera())) == expected


@pytest.fixture(scope="module")
def twelve_bit_model(package, tmp_path_factory):
    root = tmp_path_factory.mktemp("twelve_bits")
    folders = {"data_dir": stripe_folders(root / "data", as_twelve_bits), "model_dir": root / "run"}
    package.train(pixel_range=[4095], train_steps=6, **folders, **TINY_KEYWORDS)
    return package.load(root / "run")


def deep_files():
    values = np.random.default_rng(0).integers(0, 4096, (20, 24, 3))
    grey = values[..., :1]
    return {
        "16-bit PGM": b"P5 24 20 65535\n" + (grey * 16).astype(">u2").tobytes(),
        "12-bit PGM": b"P5 24 20 4095\n" + grey.astype(">u2").tobytes(),
        "12-bit PPM": b"P6 24 20 65535\n" + values.astype(">u2").tobytes(),
        "grey PNG": png16(grey),
        "colour PNG": png16(values),
        "TIFF that names its white": tiff(grey.astype("u2"), tags={MAX_SAMPLE_VALUE_TAG: [4095]}),
        "inverted TIFF": tiff(grey.astype("u2"), tags={PHOTOMETRIC_TAG: [0]}),
        "big-endian TIFF": tiff((grey * 16).astype("u2"), order=">"),
        "signed TIFF": tiff((grey * 16 - 32768).astype("i2")),
        "32-bit TIFF": tiff((grey << 19).astype("i4")),
        "float TIFF": tiff((grey / 4095).astype("f4")),
    }


@pytest.mark.parametrize("name", deep_files())
def test_a_deep_pil_image_gets_its_files_answer(model, twelve_bit_model, tmp_path, name):
    path = write(tmp_path / "image", deep_files()[name])
    for each in (model, twelve_bit_model):
        loaded = Image.open(path)
        loaded.load()
        forms = [Image.open(path), Image.open(io.BytesIO(path.read_bytes())), loaded]
        assert [probabilities(each.predict(form)) for form in forms] == [
            probabilities(each.predict(path))
        ] * 3


def test_a_pil_image_that_was_changed_or_is_a_later_page_is_not_its_file(model, noise, tmp_path):
    first, second = Image.fromarray(noise[..., :3]), Image.fromarray(noise[..., 1:] // 2)
    path = write(tmp_path / "pages.tif", encoded(first, "TIFF", save_all=True, append_images=[second]))
    painted, turned_to = Image.open(path), Image.open(path)
    painted.paste(second)
    turned_to.seek(1)
    assert probabilities(model.predict([painted, turned_to])) == probabilities(model.predict([second] * 2))


def test_twelve_bits_in_memory_need_a_model_that_knows_their_white(package, model, twelve_bit_model):
    file = deep_files()["TIFF that names its white"]
    samples = np.asarray(Image.open(io.BytesIO(file)))
    expected = probabilities(twelve_bit_model.predict(file))
    for form in (samples, Image.fromarray(samples)):
        assert probabilities(twelve_bit_model.predict(form)) == expected
        with pytest.raises(package.Error, match="the model has no pixel_range"):
            model.predict(form)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_pil_photo_is_turned_upright_as_its_file_is(model, noise, tmp_path, mode):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = TURNED_LEFT
    Image.fromarray(noise[..., :3]).convert(mode).save(tmp_path / "photo.jpg", exif=exif)
    photo = Image.open(tmp_path / "photo.jpg")
    expected = probabilities(model.predict(tmp_path / "photo.jpg"))
    assert probabilities(model.predict(photo)) == expected
    assert probabilities(model.predict(np.asarray(photo.convert("RGB")))) != expected


@pytest.mark.parametrize(
    "image, message",
    [
        (np.zeros((8, 8, 3), np.float32), "which value is white"),
        (np.zeros((8, 8, 3), np.int64), "which value is white"),
        (Image.new("I", (8, 8), 30000), "which value is white"),
        (Image.new("La", (8, 8)), "mode La"),
        (np.zeros((3, 8, 8), np.uint8), "channels last"),
        (np.zeros((0, 8, 3), np.uint8), "is no image"),
        (io.BytesIO(b"abc"), "no open file"),
        (7, "not int"),
    ],
)
def test_pixels_of_unclear_meaning_are_refused(package, model, image, message):
    with pytest.raises(package.UsageError, match=message):
        model.predict(image)


def test_a_bad_image_is_named_and_has_no_label(package, model, noise, tmp_path):
    images = [noise, b"no image", tmp_path / "absent.jpg", noise]
    with pytest.raises(package.Error, match="^image 1: "):
        model.predict(images)
    first, garbage, absent, last = model.predict(iter(images), errors="keep", batch_size=3)
    assert first.error is None and first.label == last.label
    assert absent.error.startswith(f"{tmp_path}/absent.jpg: ")
    for name in ("label", "labels", "probability", "embedding"):
        with pytest.raises(package.Error, match="image 1"):
            getattr(garbage, name)
    with pytest.raises(package.Error, match="holds no image"):
        model.predict(tmp_path)
    assert model.predict([]) == []


def test_several_labels_are_those_of_the_command(package, resnet, tmp_path):
    leaves(tmp_path / "leaves")
    folders = {"data_dir": tmp_path / "leaves", "model_dir": tmp_path / "run"}
    result = package.train(task="multilabel", train_steps=40, **folders, **TINY_KEYWORDS)
    assert result.evaluation.top5 is None
    printed = resnet("predict", "--json", "--model_dir", tmp_path / "run", tmp_path / "leaves").stdout
    rows = map(json.loads, printed.splitlines())
    expected = [
        [name for name, yes in zip(row["labels"], row["present"], strict=True) if yes] for row in rows
    ]
    assert [
        answer.labels for answer in package.load(tmp_path / "run").predict(tmp_path / "leaves")
    ] == expected
    assert len({len(labels) for labels in expected}) > 1


def test_weights_without_a_classifier_give_embeddings_alone(package, resnet, exported, tmp_path):
    network = headless_transformer(tmp_path / "network")
    photo = exported / "data/val/blue/100.jpg"
    resnet("predict", "--pretrained", network, "--embeddings", tmp_path / "rows.npy", photo)
    model = package.load(pretrained=network)
    [answer] = model.predict(photo, embeddings=True)
    assert answer.predictions == []
    np.testing.assert_array_equal([answer.embedding], np.load(tmp_path / "rows.npy"))
    with pytest.raises(package.Error, match="has no classifier"):
        model.predict(photo)
    assert "has no classifier" in resnet(network, photo, program="examples/embed", status=1).stderr


def test_unknown_is_none_unless_the_model_and_the_image_can_tell(package, model):
    stripes, garbage = package.load(CALIBRATED_EXPORT).predict([STRIPES, b"no image"], errors="keep")
    assert (stripes.unknown, garbage.unknown, model.predict(STRIPES)[0].unknown) == (True, None, None)


def test_auto_takes_the_place_of_a_recipes_type(package, exported, tmp_path):
    def dtype(**settings):
        settings |= {"data_dir": str(exported / "data"), "model_dir": str(tmp_path), "clean": True}
        settings |= {"recipe": "cifar10", "resnet_size": 8, "batch_size": 4, "train_steps": 1}
        script = f"import resnet; print(resnet.train(**{settings!r}).dtype)"
        return subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | BF16_IS_FAST, text=True
        )

    assert (dtype(), dtype(dtype="auto")) == ("fp32\n", "bf16\n")


def test_threads_share_a_model(model, exported):
    files = sorted((exported / "data/val").glob("*/*.jpg"))
    with ThreadPoolExecutor(4) as pool:
        assert list(map(probabilities, pool.map(model.predict, files))) == [
            probabilities(model.predict(file)) for file in files
        ]


def test_python_runs_while_the_library_works(package, exported, tmp_path):
    """The library waits for a file that only a Python thread can write."""
    pipe = tmp_path / "photo"
    os.mkfifo(pipe)
    writer = threading.Thread(
        target=pipe.write_bytes, args=[(exported / "data/val/blue/100.jpg").read_bytes()]
    )
    writer.start()
    assert package.load(exported / "run").predict(pipe)[0].label == "blue"
    writer.join()


def test_ctrl_c_saves_and_the_same_call_resumes_exactly(package, resnet, exported, weights, tmp_path):
    steps = 600
    command = [sys.executable, "-c", training_script(exported, tmp_path / "run", steps)]
    process = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert any(line.startswith("Step ") for line in process.stderr)
    process.send_signal(signal.SIGINT)
    rest = process.communicate()[1]
    assert process.returncode == -signal.SIGINT and rest.endswith("KeyboardInterrupt\n")
    stopped_at = re.search(r"Stopped at step (\d+), and saved", rest)[1]

    resumed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"Resuming from step {stopped_at}" in resumed.stderr and resumed.stdout == ""
    assert "%|" not in resumed.stderr  # a log gets no bar
    whole = ["--data_dir", exported / "data", "--model_dir", tmp_path / "whole", "--train_steps", steps]
    resnet("train", *whole, *TINY)
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_no_further_interrupt_returns_before_the_work_has_ended(package, number):
    """The work stands for a slow save: it goes on until the third signal has been handled."""
    handled, saved = threading.Semaphore(0), threading.Event()

    def interrupt(*_):
        handled.release()
        raise KeyboardInterrupt

    def work(_call):
        for _ in range(3):
            time.sleep(0.1)  # for the caller to be waiting again
            signal.pthread_kill(threading.main_thread().ident, number)
            handled.acquire()
        time.sleep(0.1)
        saved.set()

    usual = signal.signal(number, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            package._progress.run_watched(work, progress=False)
        assert saved.is_set()
        assert signal.getsignal(number) is interrupt
    finally:
        saved.wait()
        signal.signal(number, usual)


def test_ctrl_c_again_and_again_still_saves(package, exported, tmp_path):
    process = subprocess.Popen(
        [sys.executable, "-c", training_script(exported, tmp_path / "run", 10**6)],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not list(tmp_path.glob("run/events*")):
        assert process.poll() is None
        time.sleep(0.01)
    while process.poll() is None:
        process.send_signal(signal.SIGINT)
        time.sleep(0.001)
    stopped_at = int(re.search(r"Stopped at step (\d+)", process.communicate()[1])[1])
    assert stopped_at == 0 or (tmp_path / f"run/model-{stopped_at}.safetensors").exists()


def test_a_terminal_gets_a_bar(package, exported, tmp_path):
    screen, terminal = pty.openpty()
    subprocess.run(["stty", "cols", "100", "rows", "30"], stdin=terminal, check=True)
    script = training_script(exported, tmp_path / "run", 10**6)
    process = subprocess.Popen([sys.executable, "-c", script], stderr=terminal)
    os.close(terminal)
    shown = b""
    while not re.search(rb"Training: +\d+%\|.*images/s, loss \d", shown):
        shown += os.read(screen, 4096)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    os.close(screen)


def test_the_example_runs(package, exported, hub_of_resnet18, tmp_path):
    example = shutil.copy(os.path.join(os.path.dirname(__file__), "../../../examples/fine_tune.py"), tmp_path)
    command = [sys.executable, example, exported / "data", exported / "data/val/blue"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | hub_of_resnet18.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert len(np.load(tmp_path / "embeddings.npy")) == done.stdout.count(".jpg: ") > 0
