"""TensorBoard's own reader on our event files."""

import pytest
from support.data import TINY, idx_folder, result


def test_it_shows_each_step_once_even_after_a_resume_from_an_earlier_one(resnet, require, tmp_path):
    accumulator = require("tensorboard.backend.event_processing.event_accumulator")
    run = tmp_path / "run"
    flags = ["--data_dir", idx_folder(tmp_path / "data"), "--model_dir", run, "--json", *TINY]
    flags += ["--train_steps", 30, "--steps_per_eval", 10, "--log_steps", 5, "--learning_rate", 0.25]
    resnet("train", *flags, "--max_train_steps", 20)
    (run / "model-20.safetensors").unlink()  # as if killed before that save
    trained = result(resnet("train", *flags))

    training, evaluation = (accumulator.EventAccumulator(str(path)).Reload() for path in (run, run / "eval"))
    assert {"loss", "accuracy", "learning_rate"} <= set(training.Tags()["scalars"])
    assert [event.step for event in training.Scalars("loss")] == [5, 10, 15, 20, 25, 30]
    assert training.Scalars("loss")[-1].value == pytest.approx(trained["train_loss"])
    assert 0.2 < max(event.value for event in training.Scalars("learning_rate")) <= 0.25
    assert [event.step for event in evaluation.Scalars("accuracy")] == [10, 20, 30]
    assert evaluation.Scalars("loss")[-1].value == pytest.approx(trained["loss"])
