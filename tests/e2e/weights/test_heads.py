"""What lies on top of a network's body, and what its outputs mean."""

import json

import numpy as np
import pytest
from support.data import result, split_folders
from support.torch_weights import (
    forward,
    made_up_weights,
    probabilities_by_class,
    save_model,
    save_photo,
    save_transformers_model,
    timm_config,
)

WEIGHTS = made_up_weights()
BODY = {name: value for name, value in WEIGHTS.items() if not name.startswith("fc.")}


@pytest.fixture
def photo(tmp_path):
    save_photo(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.fixture
def features(tmp_path):
    return forward(WEIGHTS, save_photo(tmp_path / "photo.png"))[0]


@pytest.fixture
def gives_features_alone(resnet, photo, features, tmp_path):
    """Checks that, and returns the message with which `predict` stops."""

    def check(source):
        resnet("predict", "--pretrained", source, "--embeddings", tmp_path / "out.npy", photo)
        np.testing.assert_allclose(np.load(tmp_path / "out.npy")[0], features, rtol=1e-4, atol=1e-6)
        done = resnet("predict", "--pretrained", source, photo, status=1)
        assert "has no classifier" in done.stderr and not done.stdout
        return done.stderr.splitlines()[-1]

    return check


@pytest.fixture
def can_be_trained(resnet, tmp_path):
    def check(source):
        folders = ["--data_dir", split_folders(tmp_path / "data"), "--model_dir", tmp_path / "run"]
        assert (
            result(resnet("train", "--json", "--pretrained", source, "--fine_tune", *folders))["top1"] > 0.9
        )

    return check


def test_a_resnet_may_have_no_classifier(gives_features_alone, can_be_trained, tmp_path):
    gives_features_alone(save_transformers_model(tmp_path / "transformers", BODY))
    config = timm_config(num_classes=0, model_args={"global_pool": ""})
    gives_features_alone(save_model(tmp_path / "timm", BODY, config))
    can_be_trained(tmp_path / "timm")
