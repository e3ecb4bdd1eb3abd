"""Training methods, and DAWNBench's clock."""

import math
import re

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from safetensors.numpy import load_file
from support.data import TINY, encoded, idx_folder, result, split_folders, write

METHODS = {
    "average": "--ema_decay 0.9",
    "mixup": "--mixup_alpha 0.5",
    "cutmix": "--cutmix_alpha 1",
    "trivial": "--trivial_augment",
    "progressive": "--progressive_sizes 8,16,12",
    "muon": "--optimizer muon",
    "cosine": "--learning_rate_schedule cosine",
    "vertical": "--vertical_flip",
    "turns": "--quarter_turns",
    "crop": "--min_crop_scale 0.5",
    "warp": "--random_warp",
    "jitter": "--color_jitter 0.3",
    "depth": "--stochastic_depth 0.3",
    "clip": "--clip_gradient_norm 0.5",
    "layers": "--layer_decay 0.8",
    "rand": "--rand_augment 7",
    "erasing": "--random_erasing 0.5",
    "repeats": "--repeated_augmentation 3",
    "bce": "--bce_loss",
    "threshold": "--bce_loss --mixup_alpha 0.5 --bce_target_threshold 0.2",
    "dropblock": "--dropblock_groups 2,3 --dropblock_size 2 --dropblock_keep_prob 0.7",
}


@pytest.fixture
def train(resnet, tmp_path):
    flags = ["train", "--json", "--data_dir", idx_folder(tmp_path / "data"), *TINY]
    return lambda *more, model="run", **options: resnet(
        *flags, "--model_dir", tmp_path / model, *more, **options
    )


def test_each_method_changes_the_weights_and_resumes_exactly(train, weights, tmp_path):
    hashes = set()
    for name, flags in {"none": "", **METHODS, "all": " ".join(METHODS.values())}.items():
        flags = f"--optimizer nesterov {flags}"
        train("--train_steps", 18, *flags.split(), model=name)
        for stop in (6, 8, 18):  # at a change of size, and within a size
            train(
                "--train_steps", 18, "--max_train_steps", stop, *flags.split() * (stop == 6), model=name + "2"
            )
        assert weights(tmp_path / name) == weights(tmp_path / f"{name}2"), name
        hashes.add(weights(tmp_path / name))
    assert len(hashes) == len(METHODS) + 2


def test_all_methods_on_xla_match_the_cpu_and_resume_exactly(train, xla, weights, tmp_path):
    flags = ["--train_steps", 6, "--eval_image_size", 16, *" ".join(METHODS.values()).split()]
    flags += ["--learning_rate", 0.01]
    on_cpu, on_xla = (result(train(*flags, "--device", device, model=device)) for device in ("cpu", xla))
    assert on_xla["train_loss"] == pytest.approx(on_cpu["train_loss"], abs=1e-3)
    assert on_xla["loss"] == pytest.approx(on_cpu["loss"], abs=1e-3)
    train(*flags, "--device", xla, "--max_train_steps", 3)
    train("--device", xla)
    assert weights(tmp_path / "run") == weights(tmp_path / xla)


def test_the_average_is_the_model_and_training_goes_on_without_it(resnet, train, tmp_path):
    flags = ["--train_steps", 12, "--save_checkpoints_steps", 1, "--keep_checkpoint_max", 0]
    train(*flags, "--ema_decay", 0, model="plain")
    scored = result(train(*flags, "--ema_decay", 0.4))
    name = "classifier/kernel"
    average = load_file(tmp_path / "run/model-1.safetensors")[name]
    for step in range(1, 12):
        decay = min(0.4, (1 + step) / (10 + step))
        average = (
            decay * average + (1 - decay) * load_file(tmp_path / f"plain/model-{step + 1}.safetensors")[name]
        )
    assert load_file(tmp_path / "run/model-12.safetensors")[name] == pytest.approx(average, abs=1e-5)
    assert result(resnet("eval", "--json", "--model_dir", tmp_path / "run"))["loss"] == pytest.approx(
        scored["loss"]
    )


def test_a_larger_evaluation_size_is_the_exports_too(resnet, weights, tmp_path):
    flags = ["train", "--json", "--data_dir", split_folders(tmp_path / "data"), *TINY, "--train_steps", 10]
    flags += ["--image_size", 16]
    usual = result(resnet(*flags, "--model_dir", tmp_path / "usual"))
    larger = result(
        resnet(
            *flags, "--model_dir", tmp_path / "run", "--eval_image_size", 20, "--export_dir", tmp_path / "e"
        )
    )
    assert weights(tmp_path / "run") == weights(tmp_path / "usual") and larger["loss"] != usual["loss"]
    assert "20 x 20" in resnet("info", "--model_dir", tmp_path / "e").stdout
    exported = result(
        resnet("eval", "--json", "--model_dir", tmp_path / "e", "--data_dir", tmp_path / "data")
    )
    assert exported["loss"] == pytest.approx(larger["loss"], abs=1e-5)


def test_dawnbench_has_the_originals_sizes(resnet, tmp_path):
    flags = [
        "--use_fast_lr",
        "--resnet_size",
        18,
        "--width",
        1 / 16,
        "--batch_size",
        2,
        "--num_train_images",
        4,
    ]
    flags += ["--data_dir", split_folders(tmp_path / "data"), "--image_size", 224, "--mode=train"]
    done = resnet("train", "--json", *flags, "--model_dir", tmp_path / "run")
    assert re.findall(r"at (\d+) pixels from step (\d+)", done.stderr) == [
        ("128", "0"),
        ("224", "36"),
        ("288", "82"),
    ]
    assert result(done)["step"] == 100


def test_fast_takes_muon_only_where_it_is_cheap(train, tmp_path):
    for expected, flags in [
        ("muon", ["--batch_size", 32]),
        ("nesterov", ["--resnet_size", 18]),
        ("momentum", ["--batch_size", 32, "--optimizer", "momentum"]),
    ]:
        train("--max_train_steps", 1, *flags, model=expected)
        assert f"optimizer: {expected}\n" in (tmp_path / expected / "settings.yaml").read_text()


def rows(folder):
    header, *lines = (line.split("\t") for line in (folder / "results.tsv").read_text().splitlines())
    assert header == ["epoch", "hours", "top1Accuracy", "top5Accuracy"]
    return lines


def test_results_have_the_contests_form_and_their_clock_survives_a_resume(train, tmp_path):
    train("--train_steps", 220, "--steps_per_eval", 11, "--max_train_steps", 209)
    before = rows(tmp_path / "run")
    scored = result(train())
    *earlier, last = rows(tmp_path / "run")
    assert earlier == before
    assert [int(row[0]) for row in rows(tmp_path / "run")] == list(range(1, 21))
    assert last[2:] == [f"{100 * scored['top1']:.2f}", f"{100 * scored['top5']:.2f}"]
    hours = [float(row[1]) for row in rows(tmp_path / "run")]
    assert 0 < hours[0] and hours == sorted(set(hours))


def test_a_watcher_writes_the_results_of_a_run_that_never_evaluates(resnet, train, tmp_path):
    train("--train_steps", 22, "--mode=train")
    resnet("eval", "--watch", "--model_dir", tmp_path / "run")
    [(epoch, hours, *_)] = rows(tmp_path / "run")
    assert epoch == "2" and float(hours) > 0


def test_a_threshold_ends_the_run(train, tmp_path):
    assert result(train("--train_epochs", 40, "--stop_threshold", 0.9))["step"] < 450
    *earlier, last = (float(row[2]) for row in rows(tmp_path / "run"))
    assert last >= 90 > max(earlier, default=0)


def test_a_time_budget_fixes_a_length_and_records_it(train, weights, tmp_path):
    done = train("--time_budget", "4s", "--max_train_steps", 5)
    [steps] = re.findall(r"so (\d+) fit", done.stderr)
    assert f"train_steps: {steps}\n" in (tmp_path / "run/settings.yaml").read_text()
    assert "Timing" not in train("--time_budget", "4s", "--max_train_steps", 10).stderr
    train("--train_steps", steps, "--max_train_steps", 10, model="plain")
    assert weights(tmp_path / "run") == weights(tmp_path / "plain")
    assert "leaves room for no step" in train("--time_budget", "0.001s", model="none", status=1).stderr
    assert "such as 90s" in train("--time_budget", "soon", model="none", status=2).stderr


def affine(image, *matrix):
    return image.transform(image.size, Image.AFFINE, matrix)


OPERATIONS = [
    lambda image, s: image,
    lambda image, s: affine(image, 1, 0.99 * s, 0, 0, 1, 0),
    lambda image, s: affine(image, 1, 0, 0, 0.99 * s, 1, 0),
    lambda image, s: affine(image, 1, 0, -math.trunc(32 * s), 0, 1, 0),
    lambda image, s: affine(image, 1, 0, 0, 0, 1, -math.trunc(32 * s)),
    lambda image, s: image.rotate(135 * s),
    lambda image, s: ImageEnhance.Brightness(image).enhance(1 + 0.99 * s),
    lambda image, s: ImageEnhance.Color(image).enhance(1 + 0.99 * s),
    lambda image, s: ImageEnhance.Contrast(image).enhance(1 + 0.99 * s),
    lambda image, s: ImageEnhance.Sharpness(image).enhance(1 + 0.99 * s),
    lambda image, s: ImageOps.posterize(image, 8 - round(6 * abs(s))),
    lambda image, s: ImageOps.solarize(image, 255 * (1 - abs(s))),
    lambda image, s: ImageOps.autocontrast(image),
    lambda image, s: ImageOps.equalize(image),
]


@pytest.mark.parametrize("number", range(len(OPERATIONS)))
def test_trivial_augments_operations_are_pillows(our_pixels, tmp_path, number):
    image = Image.fromarray(
        np.random.default_rng(0).normal(120, 30, (47, 58, 3)).clip(9, 240).astype(np.uint8)
    )
    path = write(tmp_path / "image.png", encoded(image, "PNG"))
    for level in (-30, -7, 0, 13, 30):
        ours = our_pixels(f"operation{number}", [path], level)[0][path].astype(int)
        difference = np.abs(ours - np.asarray(OPERATIONS[number](image, level / 30)))
        # Pillow finds the nearest pixel in fixed point, so a tie may go the other way.
        assert (difference > 0).mean() < 0.005 if number in (1, 2, 5) else difference.max() == 0, level
