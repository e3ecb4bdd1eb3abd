"""Weights from PyTorch's libraries, in local files."""

import json

import numpy as np
import pytest
from support.torch_weights import (
    PROCESSOR,
    forward,
    in_transformers_naming,
    made_up_weights,
    probabilities_by_class,
    save_model,
    save_photo,
    timm_config,
)


@pytest.fixture
def check_answers(resnet, tmp_path):
    def check(source, weights, strided_conv=1):
        pixels = save_photo(tmp_path / "photo.png")
        done = resnet("predict", "--pretrained", source, "--json", "--top_k", 7, tmp_path / "photo.png")
        expected = forward(weights, pixels, strided_conv)[1]
        np.testing.assert_allclose(probabilities_by_class(done.stdout)[0], expected, rtol=1e-4)

    return check


def info(resnet, source):
    return json.loads(resnet("info", "--pretrained", source, "--json").stdout)


def test_basic_blocks(check_answers, tmp_path):
    weights = made_up_weights()
    check_answers(save_model(tmp_path / "my model", weights, timm_config()), weights)


@pytest.mark.parametrize("pool", ["avg", "fast"])
def test_timm_notes_the_usual_pooling_among_the_options(check_answers, tmp_path, pool):
    weights, config = made_up_weights(), timm_config(global_pool=pool, model_args={"global_pool": pool})
    check_answers(save_model(tmp_path / "m", weights, config), weights)


def test_bottlenecks_in_half_precision_from_a_wrapped_module(check_answers, tmp_path):
    weights = {k: v.astype(np.float16) for k, v in made_up_weights(bottleneck=True).items()}
    stored = {
        f"_orig_mod.module.{k}": v for k, v in {**weights, "bn1.num_batches_tracked": np.array(3)}.items()
    }
    folder = save_model(tmp_path / "m", stored, timm_config("resnet26"))
    check_answers(
        folder / "model.safetensors", {k: v.astype(np.float32) for k, v in weights.items()}, strided_conv=2
    )


@pytest.mark.parametrize("paper", [False, True])
def test_transformers_naming_and_config(resnet, check_answers, tmp_path, paper):
    weights = made_up_weights((1, 2, 1, 1), bottleneck=True)
    config = {
        "model_type": "resnet",
        "depths": [1, 2, 1, 1],
        "downsample_in_bottleneck": paper,
        "id2label": dict(enumerate(["crane", "b", "crane", "d", "e", "f", "g"])),
    }
    folder = save_model(tmp_path / "m", in_transformers_naming(weights), config)
    (folder / "preprocessor_config.json").write_text(json.dumps(PROCESSOR))
    check_answers(folder, weights, strided_conv=1 if paper else 2)
    assert info(resnet, folder)["class_names"][:3] == ["crane", "b", "crane (2)"]


def test_without_a_config_it_says_which_preprocessing_it_takes(resnet, tmp_path):
    done = resnet("info", "--model_dir", save_model(tmp_path / "m", made_up_weights()), "--json")
    assert "using torchvision's" in done.stderr
    assert json.loads(done.stdout)["input_shape"] == [224, 224, 3]


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    "changes, named",
    [
        ({"layer1.0.se.fc1.weight": zeros(1, 4, 1, 1)}, "squeeze-and-excitation"),
        ({"layer1.0.conv2.weight": zeros(4, 2, 3, 3)}, "ResNeXt"),
        ({"layer1.0.conv2.weight": zeros(8, 8, 3, 3)}, "Wide ResNet"),
        ({"conv1.weight": None, "conv1.0.weight": zeros(4, 3, 3, 3)}, "deep stem"),
        ({"conv1.weight": zeros(4, 3, 3, 3)}, "3x3 stem"),
        ({"conv1.weight": None}, "do not show which network"),
        ({"bn1.running_mean": None}, "group norm"),
        ({"fc.weight": None}, "an extra 'fc.bias'"),
        ({"layer4.1.bn2.bias": None}, "without 'layer4.1.bn2.bias'"),
        ({"layer3.0.conv1.bias": zeros(16)}, "an extra 'layer3.0.conv1.bias'"),
        ({"layer3.1.conv1.weight": zeros(16, 16, 5, 5)}, "'layer3.1.conv1.weight' of shape"),
        ({"fc.weight": zeros(7, 32, dtype=np.uint8)}, "quantised"),
        ({"fc.weight": zeros(0, 32)}, "an extra 'fc.bias'"),
        ({"fc.bias": zeros(7) + np.nan}, "'fc.bias' holds NaN"),
    ],
)
def test_other_networks_are_refused_by_name(resnet, tmp_path, changes, named):
    weights = {k: v for k, v in {**made_up_weights(), **changes}.items() if v is not None}
    done = resnet("info", "--pretrained", save_model(tmp_path / "m", weights), status=1)
    assert named in done.stderr and str(tmp_path / "m") in done.stderr


@pytest.mark.parametrize(
    "config, named",
    [
        (timm_config("resnet50_gn"), "'resnet50_gn' is not implemented"),
        (timm_config(model_args={"output_stride": 16}), "output_stride=16"),
        (timm_config(global_pool="max"), "global_pool 'max'"),
        (timm_config(model_args={"global_pool": "max"}), 'global_pool="max"'),
        (timm_config("resnet34"), "has depth 18, but its config.json says 34"),
        (timm_config(label_names=["a", "b"]), "has 7 classes, but its config.json names 2"),
        (timm_config(pretrained_cfg={"input_size": [3, 10**9, 10**9]}), "out of range"),
        (timm_config(pretrained_cfg={"mean": "grey"}), "config.json: not a config"),
        ({"model_type": "swin"}, "model type 'swin'"),
        ({"model_type": "resnet", "hidden_act": "gelu"}, "activation 'gelu'"),
    ],
)
def test_a_config_of_something_else_is_refused_by_name(resnet, tmp_path, config, named):
    assert (
        named
        in resnet("info", "--pretrained", save_model(tmp_path, made_up_weights(), config), status=1).stderr
    )


@pytest.mark.parametrize(
    "name, content, named",
    [
        ("resnet18.pth", b"PK\3\4" + bytes(40), "is damaged"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.safetensors", b"", "only 0 bytes"),
    ],
)
def test_other_files_are_told_apart(resnet, tmp_path, name, content, named):
    (tmp_path / name).write_bytes(content)
    for source in (tmp_path, tmp_path / name):
        assert named in resnet("info", "--pretrained", source, status=1).stderr
