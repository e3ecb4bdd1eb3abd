"""The features that `train`, `check`, `calibrate` and `predict` share through the cache."""

import re
import resource
import shutil

import numpy as np
import pytest
from support.data import cifar10_folder, class_folders, encoded, photo, result, write
from support.decisions import json_lines
from support.torch_weights import made_up_weights, save_model, timm_config

TRAIN, VALIDATION = 45, 21
ALL = TRAIN + VALIDATION


def counts(done):
    """How many images a command says that it computed, and how many it found stored."""
    lines = re.findall(r"Features: (\d+) computed, (\d+) stored already", done.stderr)
    return tuple(sum(int(line[column]) for line in lines) for column in (0, 1))


class Desk:
    """Photos, published weights that crop them, and a cache of their own."""

    def __init__(self, resnet, root):
        self.resnet, self.root = resnet, root
        self.data, self.cache = root / "data", root / "cache"
        class_folders(self.data / "train", TRAIN // 3)
        class_folders(self.data / "val", VALIDATION // 3, first=100)
        self.network = save_model(root / "published", made_up_weights(), timm_config())

    def run(self, *arguments, **options):
        return self.resnet(*arguments, "--json", "--cache_dir", self.cache, **options)

    def train_arguments(self, model):
        folders = ["--data_dir", self.data, "--model_dir", self.root / model, "--pretrained", self.network]
        return ["train", *folders, "--train_steps", 8]

    def fine_tune(self, model="run", *flags, **options):
        return self.run(*self.train_arguments(model), "--fine_tune", *flags, **options)

    def check(self, *flags, network=None, **options):
        return self.run(
            "check", "--data_dir", self.data, "--pretrained", network or self.network, *flags, **options
        )

    def embed(self, model, *flags, **options):
        array = self.root / "embeddings.npy"
        done = self.run("predict", "--model_dir", model, "--embeddings", array, self.data, *flags, **options)
        return done, np.load(array)


@pytest.fixture
def desk(resnet, tmp_path):
    return Desk(resnet, tmp_path)


@pytest.mark.parametrize("dtype", ["--dtype=fp32", "--dtype=bf16"])
def test_after_fine_tune_no_command_passes_an_image_through_the_network_again(desk, dtype):
    run = desk.root / "run"
    assert counts(desk.fine_tune("run", dtype)) == (ALL, 0)
    for model in (desk.network, run):
        assert counts(desk.check(dtype, network=model)) == (0, ALL)
    assert counts(desk.embed(run, dtype)[0]) == (0, ALL)
    assert counts(desk.run("calibrate", "--model_dir", run, "--unknown=0.05", dtype)) == (0, ALL)
    all_layers = [*desk.train_arguments("all layers"), "--batch_size=32"]
    assert counts(desk.run(*all_layers, dtype)) == (0, TRAIN)


def test_an_added_or_edited_photo_costs_one_pass_and_a_moved_one_none(desk):
    desk.fine_tune()
    write(desk.data / "train/red/new.jpg", encoded(photo((200, 50, 40), 900)))
    assert counts(desk.check()) == (1, ALL)
    write(desk.data / "train/red/0.jpg", encoded(photo((200, 50, 40), 901)))
    assert counts(desk.check()) == (1, ALL)
    (desk.data / "train/red/1.jpg").rename(desk.data / "val/blue/moved.jpg")
    assert counts(desk.fine_tune("again")) == (0, ALL + 1)


def test_another_body_type_or_preprocessing_shares_nothing_but_another_classifier_does(desk):
    def network_with_doubled(name):
        weights = made_up_weights()
        return save_model(desk.root / name, weights | {name: 2 * weights[name]}, timm_config())

    desk.check()
    assert counts(desk.check(network=network_with_doubled("fc.weight"))) == (0, ALL)
    assert counts(desk.check(network=network_with_doubled("layer4.1.bn2.running_var"))) == (ALL, 0)
    assert counts(desk.check("--dtype=bf16")) == (ALL, 0)
    for flag in ("--resize_mode=pad", "--image_size=40", "--eval_batch_size=1"):
        assert counts(desk.fine_tune(flag[2:], flag)) == (ALL, 0)


def test_a_transparent_image_is_not_shared_with_weights_that_drop_alpha(desk):
    glass = photo((200, 50, 40), 0)
    glass.putalpha(40)
    write(desk.data / "train/red/glass.png", encoded(glass, "PNG"))
    desk.fine_tune("run", "--resize_mode=crop")
    assert counts(desk.embed(desk.network)[0]) == (1, ALL)
    assert counts(desk.embed(desk.root / "run")[0]) == (0, ALL + 1)


def test_pixels_are_stored_as_files_are(desk):
    desk.data = cifar10_folder(desk.root / "cifar")
    images = sum(counts(desk.fine_tune("run", "--resize_mode=squash")))
    assert images == 120 and counts(desk.check()) == (0, images)


def test_a_run_ends_at_the_same_weights_whatever_the_store_held(desk, weights):
    desk.fine_tune("cold")
    desk.fine_tune("warm")
    (records,) = desk.cache.glob("features/*/records")
    damaged = bytearray(records.read_bytes()[:-5])
    damaged[len(damaged) // 2 + 40] ^= 1
    records.write_bytes(damaged)
    assert counts(desk.fine_tune("damaged")) == (2, ALL - 2)

    desk.resnet("cache", "--clear", "--cache_dir", desk.cache)
    some = sorted(desk.data.glob("*/*/*"))[::-3]
    desk.run("predict", "--model_dir", desk.root / "cold", "--embeddings", desk.root / "some.npy", *some)
    assert counts(desk.fine_tune("part")) == (ALL - len(some), len(some))
    assert len({weights(desk.root / model) for model in ("cold", "warm", "damaged", "part")}) == 1


def test_predictions_from_the_store_are_those_of_plain_predict_which_leaves_it_alone(desk):
    run = desk.root / "run"
    desk.fine_tune()
    desk.run("calibrate", "--model_dir", run, "--unknown=0.2")
    shutil.rmtree(desk.cache / "features")
    write(desk.data / "train/green/3.jpg", b"damaged")
    plain = desk.run("predict", "--model_dir", run, desk.data, status=1)
    assert not (desk.cache / "features").exists()

    cold, computed = desk.embed(run, status=1)
    warm, stored = desk.embed(run, status=1)
    assert (counts(cold), counts(warm)) == ((ALL - 1, 0), (0, ALL - 1))
    assert cold.stdout == warm.stdout and computed.tobytes() == stored.tobytes()
    assert np.isnan(stored).all(axis=1).tolist() == ["error" in row for row in json_lines(plain)]
    for row, expected in zip(json_lines(warm), json_lines(plain), strict=True):
        assert row.pop("probabilities", []) == pytest.approx(expected.pop("probabilities", []), abs=1e-5)
        assert row == expected


def test_views_are_averaged_rather_than_read_from_the_store(desk):
    single = desk.embed(desk.network)[1]
    assert not np.allclose(desk.embed(desk.network, "--tta")[1], single)
    assert np.array_equal(desk.embed(desk.network)[1], single)


def test_a_cache_that_is_full_or_no_folder_costs_one_notice(desk):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (7000, 7000))

    full = desk.check(preexec_fn=limit_files)
    after = desk.check()
    assert counts(after) == (ALL - 32, 32)  # the first batch did fit
    shutil.rmtree(desk.cache / "features")
    (desk.cache / "features").touch()
    for done in (full, desk.check()):
        assert done.stderr.count("cannot be stored") == 1 and result(done) == result(after)


def test_the_cache_lists_the_features_and_holds_them_to_its_limit(desk):
    desk.check()
    listed = {cache["name"]: cache for cache in result(desk.run("cache"))["caches"]}
    assert listed["features"]["entries"] == 1
    assert counts(desk.check(env={"RESNET_CACHE_LIMIT_GIB": "1e-6"})) == (ALL, 0)


def test_ranks_share_one_store_or_each_fill_their_own(desk, mpirun, weights):
    def on_two_ranks(model, *caches):
        each = [["--cache_dir", desk.root / cache] for cache in caches]
        mpirun(2, *desk.train_arguments(model), "--fine_tune", each=each).finish()
        return weights(desk.root / model)

    write(desk.data / "train/red/2.jpg", encoded(photo((200, 50, 40), 2))[:-40])
    assert on_two_ranks("together", "first", "first") == on_two_ranks("apart", "first", "second")
    first, second = (next(desk.root.glob(f"{cache}/features/*/records")) for cache in ("first", "second"))
    assert first.stat().st_size == second.stat().st_size > 0
