"""A vision transformer whose classifier also reads inner blocks."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.data import result
from support.decisions import json_lines
from support.patches import add_plain, misses, plant
from support.torch_weights import probabilities_by_class

SIDE = 128
TRAINING = {
    "all_layers": ["--train_steps=200", "--batch_size=16", "--min_crop_scale=1", "--mode=train"],
    "frozen": ["--fine_tune"],
}


@pytest.fixture(scope="module")
def folder(resnet, tmp_path_factory):
    """It has the photos in data/, and an untrained network in body.safetensors."""
    folder, random = tmp_path_factory.mktemp("inner"), np.random.default_rng(0)
    plant(folder / "data/train", random.integers(20, 60, (160, SIDE, SIDE, 3)), 24, random)
    add_plain(folder / "data/train", random.integers(20, 60, (80, SIDE, SIDE, 3)))
    data = ["--data_dir", folder / "data", "--batch_size=16", "--mode=train"]
    resnet("train", *data, "--model_dir", folder / "plain", "--model=test_vit", "--train_steps=1")
    resnet(folder / "plain", folder / "body.safetensors", program="tests/add_inner_features")
    return folder


@pytest.fixture(scope="module", params=TRAINING)
def run(resnet, folder, request):
    run = folder / request.param
    start = ["--pretrained", folder / "body.safetensors", "--model_dir", run]
    resnet("train", "--data_dir", folder / "data", *start, *TRAINING[request.param])
    return run


@pytest.fixture(scope="module")
def middles(folder):
    """Of the patches of the photos in new/."""
    random = np.random.default_rng(1)
    return plant(folder / "new", random.integers(20, 60, (20, SIDE, SIDE, 3)), 24, random)


def test_its_body_trains_unless_it_is_frozen(resnet, folder, run):
    assert "with inner features" in resnet("info", "--model_dir", run).stdout
    before = load_file(folder / "body.safetensors")
    after = load_file(max(run.glob("model-*"), key=lambda path: int(path.stem[6:])))
    assert after["classifier/kernel"].shape == (7 * 64, 3)
    unchanged = {np.array_equal(before[name], after[name]) for name in before if "classifier" not in name}
    assert unchanged == {run.name == "frozen"}


def test_its_heat_lies_on_the_patch_that_decides_the_class(resnet, run, middles, tmp_path):
    rows = json_lines(resnet("predict", "--json", "--model_dir", run, "--heatmaps", tmp_path, *middles))
    # A cell that is chosen at random is this close one time in five.
    assert np.mean(misses(rows, middles) < 0.25) >= 0.8


def test_its_int8_export_gives_nearly_the_same_probabilities(resnet, folder, run, middles, tmp_path):
    flags = ["--model_dir", run, "--data_dir", folder / "data", "--export_dir", tmp_path]
    assert result(resnet("export", "--json", "--int8", *flags))["int8_layers"] > 3
    exact, rounded = (
        probabilities_by_class(resnet("predict", "--json", "--model_dir", model, *middles).stdout)
        for model in (run, tmp_path)
    )
    assert 0 < np.abs(exact - rounded).max() < 0.03
