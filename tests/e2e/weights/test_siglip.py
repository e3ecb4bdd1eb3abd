"""SigLIP as transformers stores it."""

import numpy as np
import pytest
from support.siglip import (
    CONFIG,
    VISION_CONFIG,
    WIDTH,
    made_up_image_tower,
    made_up_text_tower,
    save_siglip,
    siglip_outputs,
)
from support.torch_files import state_dict, torch_zip
from support.torch_weights import probabilities_by_class, save_photo

TOWER = made_up_image_tower()
BOTH_TOWERS = TOWER | made_up_text_tower()
WITHOUT_PREFIX = {name.removeprefix("vision_model."): value for name, value in TOWER.items()}


@pytest.fixture
def pixels(tmp_path):
    return save_photo(tmp_path / "photo.png", seed=4)


@pytest.fixture
def features_of(resnet, tmp_path):
    def run(folder):
        resnet("predict", "--pretrained", folder, "--embeddings", tmp_path / "e.npy", tmp_path / "photo.png")
        return np.load(tmp_path / "e.npy")[0]

    return run


@pytest.mark.parametrize(
    "weights, config", [(BOTH_TOWERS, CONFIG), (TOWER, VISION_CONFIG), (WITHOUT_PREFIX, VISION_CONFIG)]
)
def test_its_features_are_the_pooled_output(features_of, pixels, tmp_path, weights, config):
    features = features_of(save_siglip(tmp_path / "model", weights, config))
    np.testing.assert_allclose(features, siglip_outputs(TOWER, pixels)[1], atol=2e-5, rtol=0)


def test_both_towers_may_be_in_a_pickle(features_of, pixels, tmp_path):
    folder = save_siglip(tmp_path / "model", {})
    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").write_bytes(torch_zip(state_dict(BOTH_TOWERS)))
    np.testing.assert_allclose(features_of(folder), siglip_outputs(TOWER, pixels)[1], atol=2e-5, rtol=0)


def test_a_tower_without_its_pooling_gives_the_mean_of_the_patches(features_of, pixels, tmp_path):
    weights = {name: value for name, value in TOWER.items() if ".head." not in name}
    features = features_of(
        save_siglip(tmp_path / "model", weights, VISION_CONFIG | {"vision_use_head": False})
    )
    np.testing.assert_allclose(features, siglip_outputs(TOWER, pixels)[0].mean(0), atol=2e-5, rtol=0)


def test_its_classifier_reads_the_mean_of_the_patches(resnet, pixels, tmp_path):
    kernel = np.random.default_rng(1).normal(0, 0.3, (3, WIDTH)).astype(np.float32)
    classifier = {"classifier.weight": kernel, "classifier.bias": np.zeros(3, np.float32)}
    folder = save_siglip(tmp_path / "model", TOWER | classifier)
    done = resnet("predict", "--json", "--pretrained", folder, tmp_path / "photo.png")
    odds = np.exp(kernel @ siglip_outputs(TOWER, pixels)[0].mean(0))
    np.testing.assert_allclose(probabilities_by_class(done.stdout)[0], odds / odds.sum(), atol=1e-5)


@pytest.mark.parametrize(
    "weights, config, cause",
    [
        (TOWER, {"model_type": "siglip2"}, "NaFlex"),
        (TOWER, {"model_type": "siglip2_vision_model"}, "NaFlex"),
        (TOWER, CONFIG | {"vision_config": VISION_CONFIG | {"hidden_act": "mish"}}, 'hidden_act="mish"'),
        (BOTH_TOWERS | {"visual_projection.weight": np.ones((2, 2), np.float32)}, CONFIG, "an extra 'visual"),
        (made_up_text_tower(), CONFIG, "are not those of the 'siglip'"),
    ],
)
def test_what_might_differ_is_refused(resnet, tmp_path, weights, config, cause):
    folder = save_siglip(tmp_path / "model", weights, config)
    assert cause in resnet("info", "--pretrained", folder, status=1).stderr
