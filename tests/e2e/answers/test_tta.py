"""--tta: the mean over views of each image, against NumPy."""

import numpy as np
import pytest
from support.data import TINY, idx_folder, result
from support.torch_weights import (
    forward,
    made_up_weights,
    probabilities_by_class,
    save_model,
    save_photo,
    timm_config,
)

WEIGHTS = made_up_weights()


def six_views(pixels):
    for image in (pixels, pixels[:, ::-1]):
        padded = np.pad(image, [(1, 1), (1, 1), (0, 0)], "reflect")
        yield from (image, padded[:-2, :-2], padded[2:, 2:])


def test_predict_and_eval_average_the_logits_of_flips_and_shifts(resnet, tmp_path):
    model = ["--json", "--tta", "--model_dir", save_model(tmp_path / "model", WEIGHTS, timm_config())]
    features, probabilities = [], []
    for label in range(7):
        pixels = save_photo(tmp_path / f"data/val/{label}/0.png", label)
        save_photo(tmp_path / f"data/train/{label}/0.png", 7 + label)
        outputs = [forward(WEIGHTS, view) for view in six_views(pixels)]
        features.append(np.mean([each for each, _ in outputs], 0))
        odds = np.exp(np.mean([np.log(each) for _, each in outputs], 0))
        probabilities.append(odds / odds.sum())

    embeddings = tmp_path / "e.npy"
    done = resnet(
        "predict", *model, "--top_k=7", "--batch_size=3", "--embeddings", embeddings, tmp_path / "data/val"
    )
    np.testing.assert_allclose(probabilities_by_class(done.stdout), probabilities, rtol=1e-4)
    np.testing.assert_allclose(np.load(embeddings), features, atol=1e-4)
    report = tmp_path / "report.html"
    scored = result(
        resnet("eval", *model, "--data_dir", tmp_path / "data", "--batch_size=3", "--report", report)
    )
    assert scored["loss"] == pytest.approx(-np.log(np.diag(probabilities)).mean(), rel=1e-5)
    assert "--tta" in report.read_text()


@pytest.mark.parametrize(
    "flags, views",
    [
        (["--norandom_flip"], "3 views of each image: small shifts."),
        (["--vertical_flip"], "4 views of each image: horizontal flips, vertical flips."),
        (["--quarter_turns"], "8 views of each image: horizontal flips, quarter turns."),
    ],
)
def test_the_views_are_those_of_training_in_an_export_too(resnet, tmp_path, flags, views):
    data = ["--data_dir", idx_folder(tmp_path / "data")]
    export = ["--export_dir", tmp_path / "export", "--format=safetensors"]
    resnet("train", *data, *TINY, "--model_dir", tmp_path / "run", "--train_steps=1", *export, *flags)
    assert views in resnet("eval", *data, "--tta", "--model_dir", tmp_path / "export").stderr
