"""By default neither mirroring nor cropping destroys what decides an image's class."""

import json
import re

import numpy as np
import pytest
from PIL import ImageDraw, ImageFont
from safetensors import safe_open
from support.data import COLOURS, TINY, cifar10_folder, encoded, idx_folder, photo, result, write
from support.fragile import (
    ARROW,
    ARROWS,
    SQUARE,
    THREE_BY_TWO,
    arrow_folders,
    background,
    draw_shape,
    edge_folders,
    painted_folders,
    shape,
)
from support.torch_weights import made_up_weights, save_model, timm_config

SMALL = [*TINY, "--image_size", 32]
KEPT = r"Mirroring is on: .* a mirror keeps the classes\. --norandom_flip"


def block(colour, lefts=range(80)):
    def paint(image, random):
        left, top = random.choice(lefts), random.integers(0, 80)
        image.paste(colour, (left, top, left + 16, top + 16))

    return paint


def text(word):
    font = ImageFont.load_default(36)
    return lambda image, random: ImageDraw.Draw(image).text(tuple(random.uniform(0, 35, 2)), word, 0, font)


BLOCKS = {name: block(name) for name in ("red", "lime", "blue", "yellow", "cyan", "magenta")}


@pytest.fixture
def train(resnet, tmp_path):
    def run(data, *flags, model="run", steps=1):
        length = ["--train_steps", steps]
        return resnet("train", "--json", "--data_dir", data, "--model_dir", tmp_path / model, *length, *flags)

    return run


@pytest.fixture(scope="module")
def arrows(tmp_path_factory):
    return arrow_folders(tmp_path_factory.mktemp("arrows"))


def metadata(run):
    with safe_open(max(run.glob("model-*")), "np") as checkpoint:
        return checkpoint.metadata()


def input_settings(run):
    settings = json.loads(metadata(run)["settings"])
    return " ".join(settings[name] for name in ("resize_mode", "random_warp", "random_flip"))


def test_arrows_are_learnt_and_averaging_views_does_no_harm(train, resnet, arrows, tmp_path):
    assert result(train(arrows, *SMALL, steps=400))["top1"] >= 0.95
    averaged = resnet("eval", "--json", "--model_dir", tmp_path / "run", "--tta")
    assert "flips" not in averaged.stderr and result(averaged)["top1"] >= 0.95


@pytest.mark.parametrize("size", [SQUARE, THREE_BY_TWO, (48, 32)])
def test_evidence_at_an_edge_is_learnt(train, tmp_path, size):
    data = edge_folders(tmp_path / "data", size, train=40)
    assert result(train(data, *SMALL, steps=150))["top1"] >= 0.95


@pytest.mark.parametrize(
    ("painters", "pair"),
    [
        (ARROWS, "'left' from 'right'"),
        (BLOCKS | ARROWS, "'left' from 'right'"),
        ({"port": block("red", range(20)), "star": block("red", range(60, 80))}, "'port' from 'star'"),
        ({"five": text("5"), "two": text("2")}, "'five' from 'two'"),
        ({"in": text("IN"), "up": text("UP")}, "'in' from 'up'"),
    ],
    ids=["arrows", "two of eight", "sides", "digits", "words"],
)
def test_mirroring_is_off_where_it_changes_a_class(train, tmp_path, painters, pair):
    done = train(painted_folders(tmp_path / "data", painters, SQUARE, 30, 1), *SMALL)
    assert re.search(
        f"Mirroring is off: .* images, a mirror changes what tells {pair}. --random_flip", done.stderr
    )
    assert metadata(tmp_path / "run")["horizontal_flip"] == "false"


@pytest.mark.parametrize(
    "painters",
    [BLOCKS, {"up": shape(-ARROW[:, ::-1]), "down": shape(ARROW[:, ::-1])}],
    ids=["colours", "up and down"],
)
def test_mirroring_stays_where_it_keeps_the_classes(train, tmp_path, painters):
    assert re.search(KEPT, train(painted_folders(tmp_path / "data", painters, SQUARE, 30, 1), *SMALL).stderr)
    assert metadata(tmp_path / "run")["horizontal_flip"] == "true"


@pytest.mark.parametrize("name", ["flowers", "coffee/symptom"])
def test_ordinary_photos_keep_their_mirroring(train, shared_data, name):
    assert re.search(KEPT, train(shared_data(name), *SMALL, "--mode", "train").stderr)


def test_mirroring_is_off_if_the_trial_cannot_tell_two_classes_apart(train, tmp_path):
    painters = {"a": BLOCKS["red"], "b": BLOCKS["red"], "c": BLOCKS["blue"]}
    done = train(painted_folders(tmp_path / "data", painters, SQUARE, 30, 1), *SMALL)
    assert re.search("Mirroring is off: .* unclear .* 'a' from 'b'", done.stderr)


def test_mirroring_is_off_with_more_classes_than_a_trial_can_read(train, tmp_path):
    for label in range(600):
        write(tmp_path / f"data/train/{label}/0.jpg", encoded(photo(COLOURS["red"], label)))
    done = train(tmp_path / "data", *TINY, "--validation_fraction", 0)
    assert "Mirroring is off: a quick trial cannot read enough images of each class" in done.stderr


@pytest.mark.parametrize(("points", "flips"), [(ARROW, "false"), (ARROW[:, ::-1], "true")])
def test_each_of_several_labels_has_a_say(train, tmp_path, points, flips):
    rows = ["file,red,forward"]
    for seed in range(120):
        random = np.random.default_rng(seed)
        is_red, is_forward = seed % 2, seed // 2 % 2
        image = background(SQUARE, random)
        draw_shape(image, points if is_forward else -points, random)
        if is_red:
            BLOCKS["red"](image, random)
        write(tmp_path / "data" / f"{seed}.jpg", encoded(image))
        rows.append(f"{seed}.jpg,{is_red},{is_forward}")
    write(tmp_path / "data" / "train.csv", "\n".join(rows).encode())
    train(tmp_path / "data", *SMALL, "--task", "multilabel")
    assert metadata(tmp_path / "run")["horizontal_flip"] == flips


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("", "squash true false"),
        ("--random_flip", "squash true true"),
        ("--resize_mode crop", "crop false false"),
        ("--resize_mode squash", "squash false false"),
        ("--min_crop_scale 0.5", "squash false false"),
        ("--norandom_warp", "squash false false"),
        ("--recipe official", "crop false true"),
        ("--recipe timm_a3", "crop false true"),
    ],
)
def test_flags_and_other_recipes_have_their_way(train, arrows, tmp_path, flags, settings):
    done = train(arrows, *SMALL, *flags.split())
    assert input_settings(tmp_path / "run") == settings
    assert ("Mirroring" in done.stderr) == settings.endswith("false")


@pytest.mark.parametrize("make", [cifar10_folder, idx_folder])
def test_benchmarks_get_no_trial(train, tmp_path, make):
    assert "Mirroring" not in train(make(tmp_path / "data"), *TINY).stderr
    assert input_settings(tmp_path / "run") == "crop false true"


@pytest.mark.parametrize("crop_mode", ["center", "squash"])
def test_published_weights_are_shown_the_whole_image(train, arrows, tmp_path, crop_mode):
    config = timm_config()
    config["pretrained_cfg"] |= {"crop_mode": crop_mode, "crop_pct": 0.875}
    published = save_model(tmp_path / "published", made_up_weights(), config)
    train(arrows, "--pretrained", published)
    assert input_settings(tmp_path / "run") == "squash true false"
    assert [step["kind"] for step in json.loads(metadata(tmp_path / "run")["preprocessing"])["steps"]] == [
        "resize"
    ]


def test_an_earlier_runs_weights_keep_the_mode_that_their_user_chose(train, arrows, tmp_path):
    train(arrows, *SMALL, "--resize_mode", "crop", model="cropped")
    train(arrows, "--pretrained", tmp_path / "cropped", model="further")
    assert input_settings(tmp_path / "further") == "crop false false"


def test_a_resumed_or_repeated_run_keeps_what_was_settled(train, resnet, weights, arrows, tmp_path):
    train(arrows, *SMALL, steps=8)
    train(arrows, *SMALL, "--max_train_steps", 3, steps=8, model="resumed")
    config = ["train", "--config", tmp_path / "run/settings.yaml"]
    for model, command in (("resumed", ["train"]), ("repeated", config)):
        assert "Mirroring" not in resnet(*command, "--model_dir", tmp_path / model).stderr
        assert weights(tmp_path / model) == weights(tmp_path / "run")
    resnet(*config, "--model_dir", tmp_path / "original", "--recipe", "official")
    assert input_settings(tmp_path / "original") == "crop false true"


def test_ranks_take_one_verdict(mpirun, arrows, tmp_path):
    job = mpirun(
        2, "train", "--data_dir", arrows, "--model_dir", tmp_path / "run", *SMALL, "--train_steps", 2
    )
    assert job.finish().stderr.count("Mirroring is off") == 1
    assert input_settings(tmp_path / "run") == "squash true false"
