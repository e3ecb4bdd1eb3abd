"""The speedrun recipe, and today's recipes for ImageNet. tests/peers holds their steps against PyTorch's."""

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from support.data import idx_folder, result, split_folders

SPEEDRUN = ["--recipe", "speedrun", "--width", 0.125, "--batch_size", 30]


@pytest.mark.parametrize("recipe", ["speedrun", "torchvision_v2", "timm_a1", "timm_a2", "timm_a3"])
def test_a_recipe_resumes_exactly_and_runs_on_xla(resnet, xla, weights, tmp_path, recipe):
    flags = [
        "train",
        "--json",
        "--data_dir",
        split_folders(tmp_path / "data"),
        "--recipe",
        recipe,
        "--width",
        0.125,
    ]
    flags += ["--batch_size", 8, "--train_steps", 4, "--image_size", 28]
    flags += [] if recipe == "speedrun" else ["--resnet_size", 8]
    whole = result(resnet(*flags, "--model_dir", tmp_path / "whole"))
    resnet(*flags, "--model_dir", tmp_path / "parts", "--max_train_steps", 2)
    resnet("train", "--model_dir", tmp_path / "parts")
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")
    on_xla = result(resnet(*flags, "--model_dir", tmp_path / "xla", "--device", xla))
    assert on_xla["train_loss"] == pytest.approx(whole["train_loss"], abs=1e-3)


def test_speedrun_learns_and_scores_its_last_step_with_six_views(resnet, tmp_path):
    run = ["--json", "--model_dir", tmp_path / "run"]
    done = resnet("train", *run, "--data_dir", idx_folder(tmp_path / "data"), *SPEEDRUN, "--train_epochs", 20)
    assert done.stderr.count("Averaging 6 views") == 1 and result(done)["top1"] == 1
    with_views, without = (result(resnet("eval", *run, *flags))["loss"] for flags in (["--tta"], []))
    assert result(done)["loss"] == pytest.approx(with_views, abs=1e-5) != without
    assert (
        len((tmp_path / "run/results.tsv").read_text().splitlines()) == 1 + 3
    )  # after epochs 8.4, 16.8 and 20
    assert done.stderr.count("Training at ") == 2


def test_speedrun_starts_by_whitening_patches_and_passing_channels_on(resnet, tmp_path):
    data = split_folders(tmp_path / "data")
    resnet("train", "--data_dir", data, "--model_dir", tmp_path / "run", *SPEEDRUN, "--max_train_steps", 0)
    start = load_file(tmp_path / "run/model-0.safetensors")
    images = np.array([Image.open(path) for path in data.glob("train/*/*")]) / 255
    images = (images - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    patches = np.lib.stride_tricks.sliding_window_view(images, (2, 2, 3), (1, 2, 3)).reshape(-1, 12)
    moments = patches.T @ patches / len(patches)
    positive, negative = np.hsplit(start["stem/kernel"].reshape(12, 24), 2)
    assert np.array_equal(positive, -negative)
    np.testing.assert_allclose(positive.T @ (moments + 5e-4 * np.eye(12)) @ positive, np.eye(12), atol=1e-4)
    variances = np.sort(1 / (positive**2).sum(0)) - 5e-4
    np.testing.assert_allclose(variances, np.linalg.eigvalsh(moments), rtol=1e-3)

    kernel = start["stage2/conv1/kernel"]
    assert np.array_equal(kernel[1, 1, :, :8], np.eye(8)) and np.abs(kernel[..., :8]).sum() == 8
    assert np.all(kernel[..., 8:] != 0)
