"""Training from pretrained weights."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.data import COLOURS, class_folders, result, split_folders
from support.torch_weights import made_up_weights, save_model, timm_config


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
    assert "--pretrained is not loaded" in tune(start="nowhere").stderr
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
