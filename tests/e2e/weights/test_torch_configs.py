"""What a config says beyond the weights: class names and preprocessing."""

import json

import numpy as np
import pytest
from PIL import Image
from support.data import split_folders
from support.torch_weights import (
    MEAN,
    PROCESSOR,
    SIDE,
    STD,
    forward,
    in_transformers_naming,
    made_up_weights,
    probabilities_by_class,
    save_model,
    save_photo,
    save_transformers_model,
    timm_config,
)


def info(resnet, source, *flags):
    return json.loads(resnet("info", "--pretrained", source, "--json", *flags).stdout)


def with_settings(**settings):
    config = timm_config()
    config["pretrained_cfg"] |= settings
    return config


def test_a_config_may_only_name_the_network(resnet, tmp_path):
    folder = save_model(tmp_path, made_up_weights(), {"architecture": "resnet18"})
    assert "using torchvision's (short side 256, centre 224" in resnet("info", "--pretrained", folder).stderr
    save_model(folder, made_up_weights(), {"architecture": "resnet34"})
    assert "config.json" in resnet("info", "--pretrained", folder, status=1).stderr
    save_model(folder, made_up_weights(), {"architecture": "resnet50_gn"})
    assert "resnet50_gn" in resnet("info", "--pretrained", folder, status=1).stderr


def test_a_training_scripts_own_config_is_passed_over(resnet, tmp_path):
    folder = save_model(tmp_path, made_up_weights(), {"architecture": "ResNet-18", "epochs": 3})
    assert info(resnet, folder)["classes"] == 7


def test_the_test_size_applies_only_on_request(resnet, tmp_path):
    folder = save_model(tmp_path / "m", made_up_weights(), with_settings(test_input_size=[3, 48, 48]))
    assert info(resnet, folder)["input_shape"] == [SIDE, SIDE, 3]
    assert info(resnet, folder, "--test_input_size")["input_shape"] == [48, 48, 3]
    export = ["--export_dir", tmp_path / "export", "--format", "safetensors"]
    resnet("export", "--pretrained", folder, "--test_input_size", *export)
    assert info(resnet, tmp_path / "export")["input_shape"] == [48, 48, 3]


def test_a_test_size_that_cannot_apply_is_not_dropped_in_silence(resnet, tmp_path):
    without_size = save_model(tmp_path / "a", made_up_weights(), timm_config())
    assert "the usual ones apply" in resnet("info", "--pretrained", without_size, "--test_input_size").stderr
    without_config = save_model(tmp_path / "b", made_up_weights())
    done = resnet("info", "--pretrained", without_config, "--test_input_size", status=2)
    assert "timm's config.json" in done.stderr


@pytest.mark.parametrize(
    "settings, classes, second",
    [
        ({"tag": "a1_in1k"}, 1000, "goldfish"),
        ({"tag": "fb_in22k_ft_in1k_384"}, 1000, "goldfish"),
        ({"tag": "a1_in1k", "label_names": [f"c{index}" for index in range(1000)]}, 1000, "c1"),
        ({"tag": "a1_in1k"}, 7, "1"),
        ({"tag": "in1k_ft_places"}, 1000, "1"),
        ({}, 1000, "1"),
    ],
)
def test_classes_are_imagenets_only_where_the_config_shows_it(resnet, tmp_path, settings, classes, second):
    folder = save_model(tmp_path, made_up_weights(classes=classes), with_settings(**settings))
    assert info(resnet, folder)["class_names"][1] == second


@pytest.fixture
def goldfish_model(tmp_path):
    """An ImageNet model that sees a goldfish in every photo."""
    weights = made_up_weights(classes=1000)
    weights["fc.bias"][1] = 50
    assert forward(weights, save_photo(tmp_path / "photo.png"))[1].argmax() == 1
    return save_model(tmp_path / "m", weights, with_settings(tag="a1_in1k"))


@pytest.mark.parametrize("tench, goldfish", [("0", "1"), ("n01440764", "n01443537"), ("tench", "goldfish")])
def test_imagenet_folders_are_named_by_number_synset_or_name(
    resnet, goldfish_model, tmp_path, tench, goldfish
):
    for seed, name in enumerate([tench, goldfish, goldfish, goldfish]):
        save_photo(tmp_path / "data/validation" / name / f"{seed}.png", seed)
    done = resnet("eval", "--pretrained", goldfish_model, "--data_dir", tmp_path / "data", "--json")
    assert json.loads(done.stdout)["top1"] == 0.75


def test_another_list_of_all_the_names_is_matched_by_its_order(resnet, goldfish_model, tmp_path):
    names = ["tench", "gold fish", *(f"class {index}" for index in range(2, 1000))]
    (tmp_path / "names.txt").write_text("\n".join(names))
    (tmp_path / "list.csv").write_text("path,label\nphoto.png,gold fish\n")
    data = ["--validation_csv", tmp_path / "list.csv", "--labels_file", tmp_path / "names.txt"]
    assert json.loads(resnet("eval", "--pretrained", goldfish_model, *data, "--json").stdout)["top1"] == 1


def test_training_on_a_thousand_numbered_classes_keeps_the_classifier(resnet, goldfish_model, tmp_path):
    run = ["--model_dir", tmp_path / "run", "--train_steps", 1, "--batch_size", 4, "--mode", "train"]
    done = resnet("train", "--pretrained", goldfish_model, "--use_synthetic_data", *run)
    assert "keeps its classifier" in done.stderr


def test_the_size_that_a_network_was_built_for_wins_over_a_stale_one(resnet, tmp_path):
    config = with_settings(fixed_input_size=True) | {"model_args": {"img_size": 48}}
    assert info(resnet, save_model(tmp_path, made_up_weights(), config))["input_shape"] == [48, 48, 3]


def with_channels(count):
    weights = made_up_weights()
    return weights | {"conv1.weight": weights["conv1.weight"][:, :count].copy()}


@pytest.mark.parametrize(
    "channels, settings, mean, std",
    [
        (1, {"input_size": [1, SIDE, SIDE], "mean": [0.3], "std": [0.2]}, 0.3, 0.2),
        (1, {}, np.mean(MEAN), np.mean(STD)),
        (3, {"mean": 0.3, "std": 0.2}, 0.3, 0.2),
    ],
)
def test_the_weights_say_how_many_channels_there_are(resnet, tmp_path, channels, settings, mean, std):
    folder = save_model(tmp_path / "m", with_channels(channels), with_settings(**settings))
    grey = save_photo(tmp_path / "photo.png")[..., :1]
    Image.fromarray(grey[..., 0]).save(tmp_path / "photo.png")
    done = resnet("predict", "--pretrained", folder, "--json", "--top_k", 7, tmp_path / "photo.png")
    expected = forward(with_channels(channels), grey.repeat(channels, 2), mean=mean, std=std)[1]
    np.testing.assert_allclose(probabilities_by_class(done.stdout)[0], expected, rtol=1e-4)


def test_one_channel_without_a_config_trains_but_does_not_answer(resnet, tmp_path):
    start = ["--pretrained", save_model(tmp_path / "m", with_channels(1))]
    data = split_folders(tmp_path / "data")
    assert "one channel" in resnet("predict", *start, data, status=1).stderr
    resnet(
        "train",
        *start,
        "--fine_tune",
        "--image_size",
        32,
        "--data_dir",
        data,
        "--model_dir",
        tmp_path / "run",
    )
    assert info(resnet, tmp_path / "run")["input_shape"] == [32, 32, 1]


@pytest.mark.parametrize(
    "config",
    [
        {"architecture": "vit_small_patch16_224"},
        {"architecture": "tf_efficientnetv2_s.in21k_ft_in1k"},
        {"architecture": "resnet26", "pretrained_cfg": {"input_size": [3, 224, 224]}},
    ],
)
def test_preprocessing_is_assumed_only_for_torchvisions_networks(resnet, tmp_path, config):
    folder = save_model(tmp_path, made_up_weights(bottleneck=True), config)
    assert "how images were prepared" in resnet("info", "--pretrained", folder, status=1).stderr


def test_a_model_of_transformers_needs_its_image_processor(resnet, tmp_path):
    folder = save_transformers_model(tmp_path / "m", made_up_weights())
    (folder / "processor_config.json").write_text(json.dumps({"processor_class": "ViTProcessor"}))
    assert info(resnet, folder)["input_shape"] == [SIDE, SIDE, 3]
    (folder / "processor_config.json").write_text(json.dumps({"image_processor": PROCESSOR | {"size": 48}}))
    assert info(resnet, folder)["input_shape"] == [48, 48, 3]

    for name in ("processor_config.json", "preprocessor_config.json"):
        (folder / name).unlink()
    bare = save_model(tmp_path / "bare", in_transformers_naming(made_up_weights()))
    for source in (folder, bare):
        assert "preprocessor_config.json" in resnet("info", "--pretrained", source, status=1).stderr
