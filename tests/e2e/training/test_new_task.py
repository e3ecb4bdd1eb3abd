"""A task that predicts a number goes through the commands, with no code but its own and its reader's."""

import csv

import numpy as np
import pytest
from support.data import result
from support.decisions import json_lines
from support.numbers import GREYS, PROGRAM, TRAINING, grey_files
from support.serving import Server, b64


@pytest.fixture(scope="module")
def command(resnet):
    return lambda *arguments, **options: resnet(*arguments, program=PROGRAM, **options)


@pytest.fixture(scope="module")
def trained(command, tmp_path_factory):
    run = tmp_path_factory.mktemp("number") / "run"
    return run, result(command("train", "--json", "--model_dir", run, *TRAINING))


def test_a_run_has_the_scores_of_its_task_alone(trained):
    run, scores = trained
    assert scores["mean_absolute_error"] < 0.1, "always answering the middle misses by 0.25"
    assert "top1" not in scores
    report = (run / "report.html").read_text()
    assert "Mean miss" in report and "Accuracy" not in report


def test_eval_repeats_the_score_from_its_own_table(command, trained, tmp_path):
    run, scores = trained
    done = command("eval", "--model_dir", run, "--predictions", tmp_path / "rows.csv")
    assert f"mean absolute error {scores['mean_absolute_error']:.4g}" in done.stdout
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    misses = [abs(float(row["label"]) - float(row["answer"])) for row in rows]
    assert np.mean(misses) == pytest.approx(scores["mean_absolute_error"], abs=1e-5)


def test_predict_and_the_server_give_its_values(command, build_dir, trained, tmp_path):
    run, files = trained[0], grey_files(tmp_path)
    values = [row["value"] for row in json_lines(command("predict", "--json", "--model_dir", run, *files))]
    assert values == pytest.approx([grey / 255 for grey in GREYS], abs=0.15)
    table = command("predict", "--csv", "--model_dir", run, *files).stdout.splitlines()
    assert [float(row["value"]) for row in csv.DictReader(table)] == values

    command("export", "--model_dir", run, "--export_dir", tmp_path / "export")
    server = Server(build_dir / PROGRAM, tmp_path / "log", ["--model_base_path", tmp_path / "export"])
    try:
        _, reply = server.predict({"instances": [b64(file.read_bytes()) for file in files]})
    finally:
        server.stop()
    assert [row["value"] for row in reply["predictions"]] == pytest.approx(values, abs=1e-4)


def test_a_threshold_is_reached_from_above_where_lower_is_better(command, tmp_path):
    flags = [*TRAINING, "--steps_per_eval=20", "--stop_threshold=0.15"]
    scores = result(command("train", "--json", "--model_dir", tmp_path, *flags))
    assert scores["mean_absolute_error"] <= 0.15 and scores["step"] < 300


def test_what_needs_classes_says_so(command, trained, tmp_path):
    run, files = trained[0], grey_files(tmp_path)
    new_run = ["train", "--model_dir", tmp_path / "run", *TRAINING]
    for arguments, cause in [
        (["calibrate", "--model_dir", run], "needs classes"),
        (["predict", "--model_dir", run, "--heatmaps", tmp_path / "maps", *files], "needs classes"),
        ([*new_run, "--best_metric=f1"], "has no score 'f1'"),
        ([*new_run, "--class_weights=balanced"], "no classes to weigh"),
    ]:
        assert cause in command(*arguments, status=2).stderr
