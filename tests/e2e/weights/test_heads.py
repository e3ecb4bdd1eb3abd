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


@pytest.fixture
def gives_sigmoids(resnet, photo, features):
    def check(source, weights):
        done = resnet("predict", "--pretrained", source, "--json", "--top_k", 7, photo)
        logits = weights["fc.weight"] @ features + weights["fc.bias"]
        np.testing.assert_allclose(
            probabilities_by_class(done.stdout)[0], 1 / (1 + np.exp(-logits)), rtol=1e-4
        )

    return check


MULTI_LABEL = {"problem_type": "multi_label_classification"}
ONE_OUTPUT = BODY | {name: WEIGHTS[name][:1] for name in ("fc.weight", "fc.bias")}


@pytest.mark.parametrize("weights", [WEIGHTS, ONE_OUTPUT])
def test_any_config_may_say_that_each_label_has_a_sigmoid(gives_sigmoids, tmp_path, weights):
    gives_sigmoids(save_transformers_model(tmp_path / "transformers", weights, **MULTI_LABEL), weights)
    gives_sigmoids(save_model(tmp_path / "timm", weights, timm_config(**MULTI_LABEL)), weights)


def test_a_saved_binary_loss_says_so_too(gives_sigmoids, tmp_path):
    saved = WEIGHTS | {"criterion.pos_weight": np.ones(7, np.float32)}
    gives_sigmoids(save_model(tmp_path / "m", saved, timm_config()), WEIGHTS)


def test_one_output_of_transformers_has_a_sigmoid_also_when_exported(resnet, gives_sigmoids, tmp_path):
    folder = save_transformers_model(tmp_path / "m", ONE_OUTPUT, id2label={"0": "cracked"})
    gives_sigmoids(folder, ONE_OUTPUT)
    resnet("export", "--pretrained", folder, "--export_dir", tmp_path / "export")
    gives_sigmoids(tmp_path / "export", ONE_OUTPUT)


def test_one_output_of_unknown_meaning_is_no_answer(gives_features_alone, can_be_trained, tmp_path):
    assert "one output" in gives_features_alone(save_model(tmp_path / "m", ONE_OUTPUT, timm_config()))
    can_be_trained(tmp_path / "m")


@pytest.mark.parametrize("weights", [WEIGHTS, ONE_OUTPUT])
def test_a_regressions_outputs_are_no_classes(gives_features_alone, tmp_path, weights):
    folder = save_transformers_model(tmp_path / "m", weights, problem_type="regression")
    assert "regression" in gives_features_alone(folder)


def test_an_unknown_problem_type_is_refused(resnet, tmp_path):
    folder = save_transformers_model(tmp_path, WEIGHTS, problem_type="ordinal")
    assert "problem_type 'ordinal'" in resnet("info", "--pretrained", folder, status=1).stderr


def test_clips_embedding_is_no_classes(resnet, gives_features_alone, tmp_path):
    config = timm_config()
    config["pretrained_cfg"]["tag"] = "clip_laion2b"
    assert "CLIP" in gives_features_alone(
        save_model(tmp_path / "tower", made_up_weights(classes=512), config)
    )
    fine_tuned = save_model(tmp_path / "fine-tuned", WEIGHTS, config)
    assert json.loads(resnet("info", "--pretrained", fine_tuned, "--json").stdout)["classes"] == 7


def linear(name, outputs=32, inputs=32):
    return {
        f"{name}.weight": np.ones((outputs, inputs), np.float32),
        f"{name}.bias": np.ones(outputs, np.float32),
    }


def inside(module, weights):
    return {f"{module}.{name}": value for name, value in weights.items()}


@pytest.mark.parametrize(
    "weights, layers",
    [
        (BODY | linear("fc.2", 7), "'fc.2'"),
        (BODY | linear("fc.hidden") | linear("fc.out", 7), "'fc.hidden', 'fc.out'"),
        (inside("backbone", BODY) | linear("fc1") | linear("fc2", 7), "'fc1', 'fc2'"),
        (inside("backbone", WEIGHTS) | linear("classifier", 2, 7), "'classifier'"),
        (inside("encoder", BODY) | linear("projector"), "'projector'"),
    ],
)
def test_a_head_that_the_file_does_not_settle_is_left_out(gives_features_alone, tmp_path, weights, layers):
    assert layers in gives_features_alone(save_model(tmp_path / "m", weights, timm_config()))


def test_the_body_under_a_head_of_two_layers_can_be_trained(gives_features_alone, can_be_trained, tmp_path):
    folder = save_model(tmp_path / "m", BODY | linear("fc.0") | linear("fc.3", 7), timm_config())
    assert "'fc.0', 'fc.3'" in gives_features_alone(folder)
    can_be_trained(folder)


def test_a_config_must_say_what_follows_a_classifier_in_a_sequential(
    gives_features_alone, gives_sigmoids, tmp_path
):
    weights = {name.replace("fc.", "fc.0."): value for name, value in WEIGHTS.items()}
    assert "problem_type" in gives_features_alone(save_model(tmp_path / "m", weights, timm_config()))
    gives_sigmoids(save_model(tmp_path / "m", weights, timm_config(**MULTI_LABEL)), WEIGHTS)
