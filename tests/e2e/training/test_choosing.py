"""`resnet train photos`: choosing a network, solving its classifier, and going on."""

import json
import random
import shutil
import signal
import time

import pytest
from support.data import (
    COLOURS,
    TINY,
    cifar10_folder,
    class_folders,
    encoded,
    photo,
    result,
    split_folders,
    write,
)
from support.decisions import overlapping_folders
from support.fragile import edge_folders
from support.networks import LARGE, MIDDLE, SMALL, USUAL, blind, offline_hub, resnet_of


class Desk:
    def __init__(self, resnet, root):
        self.resnet, self.root = resnet, root
        self.data, self.run = root / "photos", root / "runs/photos"
        self.stock(USUAL)

    def stock(self, networks):
        shutil.rmtree(self.root / "hf", ignore_errors=True)
        self.env = offline_hub(self.root / "hf", networks) | {"RESNET_CACHE_DIR": str(self.root / "cache")}

    def __call__(self, *arguments, **options):
        return self.resnet(*arguments, env=self.env, cwd=self.root, **options)

    def train(self, *flags, **options):
        return self("train", "photos", "--json", *flags, **options)

    def steps(self):
        return sorted(int(path.stem[6:]) for path in self.run.glob("model-*"))


@pytest.fixture
def desk(resnet, tmp_path):
    return Desk(resnet, tmp_path)


def chosen(trained):
    (candidate,) = (each for each in trained["candidates"] if each["chosen"])
    return candidate


def skipped(trained):
    return {each["pretrained"]: each["why_skipped"] for each in trained["candidates"] if each["why_skipped"]}


def test_no_flags_give_an_ordinary_model_that_has_seen_every_image(desk):
    class_folders(desk.data, 12)
    done = desk.train()
    trained = result(done)
    assert (trained["scored_by"], trained["examples"], trained["top1"]) == ("cross_validation", 36, 1)
    assert {each["pretrained"] for each in trained["candidates"]} == {SMALL, MIDDLE, LARGE}
    assert {each["features"] for each in trained["candidates"] if each["pretrained"] == LARGE} == {
        "last",
        "layers",
    }
    assert all(name in done.stderr for name in USUAL) and "takes up to about" in done.stderr
    assert "epochs" not in done.stderr

    assert result(desk("eval", "--json", "--model_dir", desk.run))["loss"] == pytest.approx(trained["loss"])
    class_folders(desk.root / "new", 4, first=500)
    desk("export", "--model_dir", desk.run, "--export_dir", "export", "--format", "safetensors,onnx")
    for model in (desk.run, "export"):
        lines = desk("predict", "--json", "--model_dir", model, "new").stdout.splitlines()
        assert [json.loads(line)["labels"][0] for line in lines] == [
            name for name in COLOURS for _ in range(4)
        ]


@pytest.mark.parametrize("sighted", [SMALL, MIDDLE, LARGE])
def test_the_network_that_sees_the_classes_is_chosen(desk, sighted):
    class_folders(desk.data, 12)
    desk.stock({name: USUAL[name] if name == sighted else blind for name in USUAL})
    trained = result(desk.train())
    assert (chosen(trained)["pretrained"], trained["top1"]) == (sighted, 1)


def test_a_weak_network_is_dropped_after_a_sample(desk):
    class_folders(desk.data, 200)
    desk.stock({SMALL: blind, MIDDLE: blind, LARGE: USUAL[LARGE]})
    trained = result(desk.train())
    seen = {
        each["pretrained"]: each["examples"]
        for each in trained["candidates"]
        if each["resize_mode"] == "squash"
    }
    assert seen[MIDDLE] < 450 and seen[LARGE] == trained["examples"] == 600


def test_larger_networks_are_skipped_where_a_small_one_makes_no_mistake(desk):
    class_folders(desk.data, 80)
    reasons = skipped(result(desk.train()))
    assert reasons.keys() == {MIDDLE, LARGE} and "nothing to gain" in reasons[LARGE]


def test_shuffled_labels_score_at_chance(desk):
    names = random.Random(0).choices(["a", "b", "c"], k=150)
    for seed, name in enumerate(names):
        write(desk.data / name / f"{seed}.jpg", encoded(photo([*COLOURS.values()][seed % 3], seed)))
    trained = result(desk.train())
    assert trained["top1_interval"][0] < trained["majority_share"]


def test_images_of_one_group_are_never_on_both_sides(desk):
    # The colour tells the patient, and nothing tells the class.
    generator, rows = random.Random(0), ["file,label,patient_id"]
    for patient in range(30):
        colour = [generator.randrange(40, 216) for _ in range(3)]
        for shot in range(5):
            write(desk.data / f"{patient}-{shot}.jpg", encoded(photo(colour, shot)))
            rows.append(f"{patient}-{shot}.jpg,{'ab'[patient % 2]},{patient}")
    (desk.data / "labels.csv").write_text("\n".join(rows))
    assert result(desk.train())["top1"] < 0.7


def test_validation_and_test_images_have_no_say(desk, weights):
    overlapping_folders(desk.data)
    trained = result(desk.train())
    assert (trained["scored_by"], trained["optimistic"], trained["test"]["scored_by"]) == (
        "validation",
        False,
        "test",
    )
    for split, scores in (("validation", trained), ("test", trained["test"])):
        again = result(desk("eval", "--json", "--model_dir", desk.run, "--split", split))
        assert (again["top1"], again["loss"]) == pytest.approx((scores["top1"], scores["loss"]), rel=1e-3)

    for split in desk.data.iterdir():
        if split.name not in ("train", "test"):
            shutil.rmtree(split)
    assert result(desk.train("--model_dir", "lone"))["scored_by"] == "test"
    assert weights(desk.root / "lone") == weights(desk.run)


def test_evidence_at_an_edge_is_kept(desk):
    for name, colour in COLOURS.items():
        for seed in range(12):
            image = photo(colour, seed, size=(108, 36))
            image.paste(photo((128, 128, 128), len(name) * 100 + seed, size=(60, 36)), (24, 0))
            write(desk.data / name / f"{seed}.jpg", encoded(image))
    assert result(desk.train())["top1"] == 1
    assert result(desk.train("--resize_mode", "crop"))["top1"] < 0.7


@pytest.mark.parametrize("flags", [[], ["--pretrained", SMALL, "--fine_tune"]])
def test_new_photos_and_classes_give_a_new_model_beside_the_old(desk, weights, flags):
    class_folders(desk.data, 12)
    desk.train(*flags)
    desk("calibrate", "--model_dir", desk.run)
    first = (desk.run / "model-1.safetensors").read_bytes()
    assert "stays as it is" in desk.train(*flags).stderr and desk.steps() == [1]

    class_folders(desk.data, 1, first=12)
    done = desk.train(*flags)
    assert (result(done)["step"], result(done)["examples"]) == (2, 39)
    computed, stored = map(int, done.stderr.split("Features: ")[1].split()[0:3:2])
    assert stored == 12 * computed

    class_folders(desk.data, 13, colours={"grey": (128, 128, 128)})
    assert len(result(desk.train(*flags))["per_class"]) == 4
    assert desk.steps() == [1, 2, 3] and (desk.run / "model-1.safetensors").read_bytes() == first
    desk.train(*flags, "--model_dir", "fresh")
    assert weights(desk.run) == weights(desk.root / "fresh")


def test_a_model_of_fewer_images_is_not_passed_off_as_up_to_date(desk):
    overlapping_folders(desk.data)
    desk.train()
    class_folders(desk.data / "train", 2, first=700)
    desk.train()
    desk("calibrate", "--model_dir", desk.run, "--checkpoint", 1)
    assert result(desk.train())["step"] == 3


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_stopped_while_it_chooses_ends_at_the_same_model(desk, start, weights, stop):
    overlapping_folders(desk.data)
    desk.train("--model_dir", "whole", "--cache_dir", desk.root / "other")
    process = start("train", desk.data, "--model_dir", desk.run, env=desk.env)
    while not any(path.is_file() and path.stat().st_size for path in (desk.root / "cache").rglob("*")):
        assert process.poll() is None
        time.sleep(0.002)
    process.send_signal(stop)
    assert process.wait() != 0 and desk.steps() == []
    desk.train()
    assert weights(desk.run) == weights(desk.root / "whole")


def test_offline_it_takes_what_is_cached_and_with_nothing_names_the_ways_out(desk):
    class_folders(desk.data, 6)
    desk.stock({MIDDLE: resnet_of(4)})
    trained = result(desk.train())
    assert chosen(trained)["pretrained"] == MIDDLE and skipped(trained).keys() == {SMALL, LARGE}

    desk.stock({})
    assert "--pretrained none" in desk.train("--clean", status=1).stderr
    assert desk.steps() == [1]


def test_a_download_is_announced_first(resnet, hub, tmp_path):
    hub.name = SMALL
    class_folders(tmp_path / "photos", 6)
    said = resnet("train", "photos", env=hub.env, cwd=tmp_path).stderr
    assert 0 <= said.index("a download of up to 477 MB") < said.index("Downloading")


@pytest.mark.parametrize(
    "flags",
    [
        ["--pretrained", "none"],
        ["--train_epochs", 1],
        ["--recipe", "fast"],
        ["--color_jitter", 0.1],
        ["--hooks", "x"],
    ],
)
def test_flags_about_steps_keep_their_meaning(desk, flags):
    split_folders(desk.data)
    desk.stock({})
    assert (
        "Recipe fast"
        in desk.train(*flags, "--max_train_steps" if flags[0] == "--recipe" else "--seed", 1).stderr
    )


def test_cifar_trains_from_random_weights(desk, start):
    cifar10_folder(desk.data)
    desk.stock({})
    process = start("train", desk.data, "--model_dir", desk.run, env=desk.env)
    while not (desk.run / "settings.yaml").exists():
        assert process.poll() is None
        time.sleep(0.01)
    assert "recipe: fast" in (desk.run / "settings.yaml").read_text()


def test_contradictions_are_refused_and_lose_nothing(desk):
    class_folders(desk.data, 6)
    assert "--train_epochs" in desk.train("--pretrained", "auto", "--train_epochs", 1, status=2).stderr
    assert "--max_model_mb" in desk.train("--max_model_mb", 50, *TINY, status=2).stderr
    assert "17 MB" in desk.train("--max_model_mb", 5, status=2).stderr
    desk.train()
    assert "--clean" in desk.train("--train_epochs", 1, status=2).stderr
    for other in ("none", SMALL):
        assert "--clean" in desk.train("--pretrained", other, status=1).stderr
    assert desk.steps() == [1]


def test_a_short_budget_skips_slow_networks_and_says_how_to_allow_them(desk):
    class_folders(desk.data, 40)
    reasons = skipped(result(desk.train("--time_budget", "0.01s")))
    assert reasons.keys() == {MIDDLE, LARGE} and "--time_budget" in reasons[LARGE]


def test_more_layers_are_dropped_unless_they_score_better(desk, weights):
    class_folders(desk.data, 12)
    trained = result(desk.train("--max_model_mb", 20))
    assert skipped(trained).keys() == {MIDDLE, LARGE}
    assert [each["chosen"] for each in trained["candidates"] if each["features"] == "trained"] == [False]
    assert desk.steps() == [1] and not (desk.run / ".trial").exists()


def test_under_a_size_limit_smaller_networks_than_the_chosen_one_are_trained_too(desk):
    class_folders(desk.data, 12)
    desk.stock({SMALL: blind, MIDDLE: resnet_of(8)})
    trained = result(desk.train("--max_model_mb", 100))
    tried = [each["pretrained"] for each in trained["candidates"] if each["features"] == "trained"]
    assert tried == [MIDDLE, SMALL] and chosen(trained)["pretrained"] == MIDDLE


@pytest.mark.parametrize("has_validation", [True, False])
def test_more_layers_are_kept_where_they_score_better(desk, has_validation):
    edge_folders(desk.data, size=(36, 36), train=150, validation=60)
    if not has_validation:
        shutil.rmtree(desk.data / "val")
    desk.stock({SMALL: resnet_of(2)})
    trained = result(desk.train("--max_model_mb", 20))
    assert chosen(trained)["features"] == "trained" and trained["optimistic"]
    assert trained["top1"] > trained["classifier_top1"]
    assert result(desk("eval", "--json", "--model_dir", desk.run))["top1"] == trained["top1"]


def test_several_labels(desk):
    rows = ["file,labels"]
    for seed in range(60):
        red, blue = seed % 2, seed // 2 % 2
        write(desk.data / f"{seed}.jpg", encoded(photo((60 + 130 * red, 100, 60 + 130 * blue), seed)))
        rows.append(f"{seed}.jpg,{';'.join(['red'] * red + ['blue'] * blue) or 'dull'}")
    (desk.data / "labels.csv").write_text("\n".join(rows))
    assert result(desk.train("--task", "multilabel"))["top1"] > 0.95
