"""The solved classifier against scikit-learn's, on the same features."""

import json

import numpy as np
import pytest
from safetensors import safe_open
from support.decisions import overlapping_folders
from support.torch_weights import made_up_weights, save_model, timm_config


@pytest.mark.parametrize("class_weights", ["none", "balanced"])
def test_it_is_the_minimum_that_scikit_learn_finds(resnet, require, tmp_path, class_weights):
    linear_model = require("sklearn.linear_model")
    data, run = overlapping_folders(tmp_path / "data"), tmp_path / "run"
    for photo in sorted((data / "train/red").iterdir())[::2]:
        photo.unlink()
    save_model(tmp_path / "weights", made_up_weights(), timm_config())
    start = ["--pretrained", tmp_path / "weights", "--fine_tune", "--class_weights", class_weights]
    resnet("train", data, "--model_dir", run, *start)

    asked = ["--json", "--top_k", 3, "--embeddings", tmp_path / "features.npy", data / "train"]
    answers = list(map(json.loads, resnet("predict", "--model_dir", run, *asked).stdout.splitlines()))
    ours = [np.array(answer["probabilities"])[np.argsort(answer["classes"])] for answer in answers]
    features = np.load(tmp_path / "features.npy").astype(np.float64)
    with safe_open(run / "model-1.safetensors", "np") as checkpoint:
        penalty = float(json.loads(checkpoint.metadata()["progress"])["penalty"])

    least = np.maximum(
        0.02 * np.median(features.std(0)[features.std(0) > 0]), 0.01 * np.abs(features.mean(0))
    )
    scaled = (features - features.mean(0)) / np.maximum(features.std(0), least) / np.sqrt(features.shape[1])
    scaled = np.column_stack([scaled, np.ones(len(scaled))])
    peer = linear_model.LogisticRegression(
        C=1 / penalty,
        fit_intercept=False,
        tol=1e-10,
        max_iter=10000,
        class_weight={"balanced": "balanced"}.get(class_weights),
    )
    peer.fit(scaled, [answer["file"].split("/")[-2] for answer in answers])
    np.testing.assert_allclose(ours, peer.predict_proba(scaled), atol=0.01)
