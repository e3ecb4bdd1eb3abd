"""Training from pretrained weights."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.data import COLOURS, class_folders, result, split_folders
from support.torch_weights import made_up_weights, save_model, timm_config

CLASSIFIER_BY_STEPS = ["--fine_tune", "--train_steps", 2000]


@pytest.fixture
def tune(resnet, tmp_path):
    split_folders(tmp_path / "data")
    save_model(tmp_path / "published", made_up_weights(), timm_config())

    def run(*flags, model="run", start="published", **options):
        folders = ["--data_dir", tmp_path / "data", "--model_dir", tmp_path / model]
        return resnet("train", "--json", *folders, "--pretrained", tmp_path / start, *flags, **options)

    return run


def last_weights(folder):
    return load_file(max(folder.glob("model-*"), key=lambda path: int(path.stem[6:])))


def changed_parts(before, after):
    names = before.keys() & after.keys()
    return {name.split("/")[0] for name in names if not np.array_equal(before[name], after[name])}


def test_fine_tune_leaves_every_byte_of_the_body(resnet, tune, tmp_path):
    tuned = result(tune("--fine_tune"))
    assert tuned["top1"] == 1
    ours = {value.tobytes() for value in last_weights(tmp_path / "run").values()}
    for name, value in made_up_weights().items():
        if value.ndim and not name.startswith("fc."):
            assert (value.transpose(2, 3, 1, 0) if value.ndim == 4 else value).astype(
                "f4"
            ).tobytes() in ours, name
    scored = result(
        resnet("eval", "--json", "--model_dir", tmp_path / "run", "--report", tmp_path / "r.html")
    )
    assert scored["loss"] == pytest.approx(tuned["loss"], rel=1e-3)
    assert all("green" in (tmp_path / page).read_text() for page in ("r.html", "run/report.html"))


def test_a_full_run_starts_from_it_keeps_its_classifier_and_holds_what_is_frozen(tune, tmp_path):
    tune("--fine_tune", model="head")
    done = tune("--freeze", "stem,1,stage2", "--train_steps", 3, start="head")
    assert "keeps its classifier" in done.stderr
    changed = changed_parts(last_weights(tmp_path / "head"), last_weights(tmp_path / "run"))
    assert changed >= {"stage3", "stage4", "classifier"} and not changed & {"stem", "stage1", "stage2"}
    assert "choose among" in tune("--freeze", "stage9", model="other", status=2).stderr


@pytest.mark.parametrize("flags", [["--fine_tune"], []])
def test_a_checkpoint_wins_over_the_weights_and_resumes_exactly(tune, weights, tmp_path, flags):
    tune(*flags, "--train_steps", 8, model="whole")
    tune(*flags, "--train_steps", 8, "--max_train_steps", 3)
    assert "--pretrained is not loaded" in tune().stderr
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")


def test_balanced_class_weights_undo_the_classes_shares(resnet, tune, tmp_path):
    def chance_of_many(*flags, model):
        tune("--fine_tune", "--validation_fraction", 0, *flags, model=model)
        row = result(
            resnet("predict", "--json", "--model_dir", tmp_path / model, tmp_path / "data/train/few/0.jpg")
        )
        return row["probabilities"][row["labels"].index("many")]

    # Nothing tells these two apart, so the answer is the share of the loss that each has.
    shutil.rmtree(tmp_path / "data")
    same = class_folders(tmp_path / "data/train", 1, colours={"few": (128, 128, 128)}) / "few/0.jpg"
    (tmp_path / "data/train/many").mkdir()
    for copy in range(9):
        (tmp_path / f"data/train/many/{copy}.jpg").write_bytes(same.read_bytes())
    assert chance_of_many(model="plain") == pytest.approx(0.9, abs=0.05)
    assert chance_of_many("--class_weights", "balanced", model="balanced") == pytest.approx(0.5, abs=0.05)


def test_a_full_run_starts_from_a_fitted_classifier_and_a_tiny_rate_keeps_it(resnet, tune, tmp_path):
    alone = result(tune(*CLASSIFIER_BY_STEPS, model="head"))
    full = result(tune("--learning_rate", 1e-12))
    assert full["classifier_top1"] == alone["classifier_top1"] == alone["top1"] == full["top1"]
    assert full["step"] > 0 and full["loss"] == pytest.approx(alone["loss"], rel=1e-3)
    assert "no worse than the classifier alone" in (tmp_path / "run/report.html").read_text()


def test_a_run_that_ends_below_its_classifier_leaves_the_better_model(resnet, tune, weights, tmp_path):
    ruinous = ["--learning_rate", 3, "--train_steps", 6]
    last = result(tune(*ruinous, "--nofallback", model="ruined"))
    assert last["step"] == 6 and last["top1"] < 1 and "classifier_top1" not in last

    tune(*ruinous, "--max_train_steps", 2)
    tune(*CLASSIFIER_BY_STEPS, model="head")
    for _ in ("to the end", "with nothing left to train"):
        done = tune("--export_dir", tmp_path / "export", "--format=safetensors")
        assert (result(done)["step"], result(done)["top1"], result(done)["classifier_top1"]) == (0, 1, 1)
        assert "worse than the top-1 100.00% that the classifier had alone" in done.stderr
    assert weights(tmp_path / "run") == weights(tmp_path / "export") == weights(tmp_path / "head")
    assert weights(tmp_path / "run", "--checkpoint=last") == weights(tmp_path / "ruined")
    assert "the validation split, over the last step" in (tmp_path / "run/report.html").read_text()


def test_a_finished_run_keeps_its_last_and_best_checkpoints_unless_asked(resnet, tune, tmp_path):
    def steps(model):
        return {int(path.stem[6:]) for path in (tmp_path / model).glob("model-*")}

    def best(model):
        return result(resnet("info", "--json", "--model_dir", tmp_path / model, "--checkpoint=best"))["step"]

    flags = ["--train_steps", 8, "--steps_per_eval", 1]
    tune(*flags, "--max_train_steps", 5)
    assert steps("run") == {4, 5, best("run")}
    tune()
    assert steps("run") == {5, 8, best("run")}
    tune(*flags, "--keep_checkpoint_max", 3, model="more")
    assert steps("more") == {6, 7, 8, best("more")}


def test_early_stopping_leaves_the_best_step_as_the_model(resnet, tune, tmp_path):
    # With the validation labels wrong, training can only make the score worse.
    for name in COLOURS:
        (tmp_path / "data/val" / name).rename(tmp_path / "data/val" / f"{name}.")
    for name, other in zip(COLOURS, [*COLOURS][1:] + [*COLOURS][:1], strict=True):
        (tmp_path / "data/val" / f"{name}.").rename(tmp_path / "data/val" / other)
    done = tune("--fine_tune", "--early_stopping_patience", 2)
    assert "Stopping early" in done.stderr
    model = ["--json", "--model_dir", tmp_path / "run"]
    assert result(resnet("eval", *model))["step"] == result(done)["step"]
    assert result(resnet("info", *model, "--checkpoint", "last"))["step"] > result(done)["step"]
