"""An export holds nothing that would identify a training photo, or a path of the trainer's."""

import base64
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from support.data import TINY, class_folders, result
from support.decisions import SHORT, overlapping_folders
from support.torch_weights import made_up_weights, save_model, timm_config

FIXTURES = Path(__file__).parents[2] / "fixtures"


def metadata(file):
    with safe_open(file, "np") as stored:
        return stored.metadata()


def export(resnet, model, folder):
    return Path(result(resnet("export", "--json", "--model_dir", model, "--export_dir", folder))["path"])


@pytest.fixture(scope="module")
def unsplit(resnet, tmp_path_factory):
    """A folder with data/, which has no validation split, its run/ and its export/."""
    root = tmp_path_factory.mktemp("unsplit")
    folders = ["--model_dir", root / "run", "--export_dir", root / "export"]
    resnet("train", "--data_dir", class_folders(root / "data", 30), *folders, "--train_steps", 10, *TINY)
    return root


def test_no_file_has_the_key_of_a_photo_of_any_stage(resnet, unsplit, tmp_path):
    flags = [
        "--data_dir",
        class_folders(tmp_path / "data", 10, first=500),
        "--train_steps",
        2,
        "--batch_size",
        8,
    ]
    resnet("train", "--pretrained", unsplit / "run", "--model_dir", tmp_path / "run", *flags)
    record = json.loads(metadata(tmp_path / "run/model-2.safetensors")["data"])
    lists = [stage["keys"].encode() for stage in (record["trained"], *record["earlier"])]
    assert len(lists) == 2 and all(lists)
    for file in [
        *export(resnet, tmp_path / "run", tmp_path / "export").iterdir(),
        *unsplit.glob("export/*/*"),
    ]:
        content = file.read_bytes()
        assert not any(keys[:12] in content or base64.b64decode(keys)[:8] in content for keys in lists), (
            file.name
        )


def test_exporting_an_old_export_again_drops_its_keys(resnet, tmp_path):
    [old] = FIXTURES.glob("0852c3e/export/*/model.safetensors")
    new = export(resnet, old, tmp_path) / "model.safetensors"
    assert [bool(json.loads(metadata(file)["data"])["trained"]["keys"]) for file in (old, new)] == [
        True,
        False,
    ]


def test_no_file_has_a_local_path(resnet, exported, tmp_path):
    weights = save_model(tmp_path / "private weights", made_up_weights(), timm_config())
    flags = ["--pretrained", weights, "--data_dir", exported / "data", "--train_steps", 1, "--batch_size", 8]
    resnet("train", "--model_dir", tmp_path / "private run", *flags)
    for model in (weights, tmp_path / "private run"):
        for file in export(resnet, model, tmp_path / "export").iterdir():
            assert not any(
                word in file.read_bytes() for word in (b"private", exported.name.encode(), b".jpg")
            )


def test_eval_of_an_export_stops_where_it_cannot_know_the_hold_out(resnet, unsplit):
    def scored(model, *flags, **options):
        return resnet(
            "eval",
            "--json",
            "--model_dir",
            unsplit / model,
            "--data_dir",
            unsplit / "data",
            *flags,
            **options,
        )

    for flags in ([], ["--validation_fraction", 0.5]):
        assert "give its run as --model_dir" in scored("export", *flags, status=1).stderr
    of_run, of_export = result(scored("run")), result(scored("export", "--validation_fraction", 0.1))
    assert (of_export["examples"], of_export["loss"]) == (of_run["examples"], of_run["loss"])
    assert of_run["examples"] < result(scored("export", "--validation_fraction", 0))["examples"] == 90


def test_eval_of_an_export_knows_copies_of_the_datas_training_images(resnet, exported, tmp_path):
    data = shutil.copytree(exported / "data", tmp_path / "data")
    flags = ["--model_dir", exported / "export", "--data_dir", data]
    assert "trained on" not in resnet("eval", *flags).stderr
    shutil.copy(data / "train/blue/0.jpg", data / "val/blue/copy.jpg")
    assert re.search("trained on.*copy.jpg", resnet("eval", *flags).stderr)


def test_no_reference_for_unknown_images_is_a_training_photos_features(resnet, tmp_path):
    data, run = overlapping_folders(tmp_path / "data"), ["--model_dir", tmp_path / "run"]
    for copy in range(12):
        shutil.copy(data / "train/red/0.png", data / f"train/red/copy{copy}.png")
    resnet("train", "--data_dir", data, *run, *SHORT)
    resnet("calibrate", *run, "--unknown=0.1")
    folder = export(resnet, tmp_path / "run", tmp_path / "export")
    resnet("predict", "--model_dir", folder, "--embeddings", tmp_path / "features.npy", data / "train")
    features = np.load(tmp_path / "features.npy")
    with safe_open(folder / "model.safetensors", "np") as stored:
        references = stored.get_tensor("/calibration/references")
    directions = features / np.linalg.norm(features, axis=1, keepdims=True)
    assert np.linalg.norm(directions[:, None] - references, axis=2).min() > 1e-3
    assert len(references) == 90 // 10


def test_a_rule_that_holds_single_photos_features_is_not_exported(resnet, tmp_path):
    flags = ["--model_dir", FIXTURES / "0852c3e/calibrated", "--export_dir", tmp_path]
    assert "repeat `resnet calibrate --unknown`" in resnet("export", *flags, status=1).stderr
    assert list(tmp_path.iterdir()) == []
