"""--task regression: each way to train, its answers, and what it refuses."""

import csv
import shutil

import numpy as np
import pytest
from support.data import TINY, result
from support.decisions import csv_rows, json_lines
from support.measuring import regression_flags, save_rows, swatches, tiny_network
from support.networks import offline_hub

BOTH = ["--task=regression", "--label_column=weight,grade"]
FROM_SCRATCH = [*BOTH, *TINY, "--train_steps=200"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("swatches")
    swatches(root)
    return root


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return tiny_network(tmp_path_factory.mktemp("network"))


@pytest.fixture(scope="module")
def run(resnet, data, network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights") / "run"
    resnet("train", data, *regression_flags(network), "--model_dir", folder)
    return folder


def readout(resnet, run):
    return result(resnet("info", "--json", "--model_dir", run))["readout"]


@pytest.mark.parametrize("way", ["auto", "frozen", "all layers", "random weights", "wide network", "mixed"])
def test_each_way_learns_columns_of_any_scale_and_gives_intervals(resnet, data, network, tmp_path, way):
    flags = {
        "auto": BOTH,
        "frozen": regression_flags(network, "weight,grade"),
        "all layers": [*BOTH, "--pretrained", network],
        "random weights": FROM_SCRATCH,
        "wide network": [*BOTH, "--resnet_size=18", "--train_steps=100", "--optimizer=nesterov"],
        "mixed": [*FROM_SCRATCH, "--mixup_alpha=0.4"],
    }[way]
    run, env = tmp_path / "run", offline_hub(tmp_path / "hf")
    trained = result(resnet("train", data, "--json", *flags, "--model_dir", run, env=env))
    assert [column["name"] for column in trained["per_column"]] == ["weight", "grade"]
    assert min(column["r2"] for column in trained["per_column"]) > 0.8 and "top1" not in trained
    scored = result(resnet("eval", "--json", "--model_dir", run))
    assert scored["r2"] == pytest.approx(trained["r2"], abs=1e-5)
    assert 0.8 <= scored["interval_coverage"] <= 0.98
    assert [column["weighted_kappa"] is None for column in scored["per_column"]] == [True, False]


def test_an_interval_owes_nothing_to_the_validation_images(resnet, data, network, run, tmp_path):
    rows = csv_rows(data / "labels.csv")
    for row in rows:
        row["weight"] = float(row["weight"]) + 1000 * (row["split"] == "val")
    flags = ["--train_csv", save_rows(tmp_path / "off.csv", rows), "--image_dir", data]
    scores = result(
        resnet("train", "--json", *flags, *regression_flags(network), "--model_dir", tmp_path / "run")
    )
    assert readout(resnet, tmp_path / "run") == readout(resnet, run)
    assert scores["interval_coverage"] < 0.05 and scores["r2"] < 0


def test_with_no_validation_split_every_image_is_cross_validated(resnet, data, network, tmp_path):
    flags = [*regression_flags(network), "--split_column=none", "--model_dir", tmp_path / "run"]
    trained = result(resnet("train", data, "--json", *flags))
    assert (trained["scored_by"], trained["examples"]) == ("cross_validation", 300) and trained["r2"] > 0.9
    assert result(resnet("eval", "--json", "--model_dir", tmp_path / "run"))["r2"] == trained["r2"]


def test_a_budget_tries_more_layers(resnet, data, tmp_path):
    flags = [*BOTH, "--max_model_mb=20", "--model_dir", tmp_path / "run"]
    trained = result(resnet("train", data, "--json", *flags, env=offline_hub(tmp_path / "hf")))
    assert trained["candidates"][-1]["features"] == "trained" and trained["r2"] > 0.6
    assert all(scale["margin"] > 0 for scale in readout(resnet, tmp_path / "run")["scales"])


def test_a_stopped_run_resumes_exactly(resnet, weights, data, tmp_path):
    flags = [data, *FROM_SCRATCH, "--steps_per_eval=50"]
    resnet("train", *flags, "--model_dir", tmp_path / "whole")
    for step in (70, 100, 200):
        resnet("train", *flags, "--model_dir", tmp_path / "parts", "--max_train_steps", step)
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")
    assert readout(resnet, tmp_path / "parts") == readout(resnet, tmp_path / "whole")


def test_a_solved_run_stays_until_a_number_changes(resnet, weights, data, network, run, tmp_path):
    rows = csv_rows(data / "labels.csv")
    flags = [
        "--train_csv",
        save_rows(tmp_path / "own.csv", rows),
        "--image_dir",
        data,
        *regression_flags(network),
    ]
    train = ["train", "--json", *flags, "--model_dir", tmp_path / "run"]
    assert [result(resnet(*train))["step"] for _ in range(2)] == [1, 1]
    assert weights(tmp_path / "run") == weights(run)
    rows[-1]["weight"] = 6000
    save_rows(tmp_path / "own.csv", rows)
    assert result(resnet(*train))["step"] == 2


def test_weights_that_go_on_keep_their_units(resnet, data, run, tmp_path):
    heavy = [row for row in csv_rows(data / "labels.csv") if float(row["weight"]) > 6300]
    flags = [
        "--train_csv",
        save_rows(tmp_path / "heavy.csv", heavy),
        "--image_dir",
        data,
        "--pretrained",
        run,
    ]
    flags += ["--task=regression", "--label_column=weight", "--train_steps=1", "--learning_rate=0"]
    scores = result(resnet("train", "--json", *flags, "--model_dir", tmp_path / "run"))
    assert scores["mean_absolute_error"] < 120


def test_answers_in_each_format(resnet, data, run):
    predict, file = ["predict", "--model_dir", run], data / "0.png"
    (answer,) = json_lines(resnet(*predict, "--json", file))
    numbers = [answer[name] for name in ("value", "interval_low", "interval_high")]
    assert numbers[0] == pytest.approx(float(csv_rows(data / "labels.csv")[0]["weight"]), abs=300)
    assert numbers[0] - numbers[1] == pytest.approx(readout(resnet, run)["scales"][0]["margin"], abs=0.01)
    (row,) = csv.DictReader(resnet(*predict, "--csv", file).stdout.splitlines())
    assert [float(row[name]) for name in ("value", "interval_low", "interval_high")] == numbers
    shown = resnet(*predict, file).stdout.splitlines()[1].split()[1:]
    assert shown == [f"{numbers[0]:.0f}", f"{numbers[1]:.0f}", "to", f"{numbers[2]:.0f}", "weight"]


def test_grades_stay_within_their_range(resnet, data, network, tmp_path):
    resnet("train", data, *regression_flags(network, "weight,grade"), "--model_dir", tmp_path)
    rows = json_lines(resnet("predict", "--json", "--model_dir", tmp_path, data))
    assert rows[0]["columns"] == ["weight", "grade"]
    grades = np.array([[row[name][1] for name in ("interval_low", "value", "interval_high")] for row in rows])
    assert (grades.min(), grades.max()) == (0, 4) and (np.diff(grades) >= 0).all()


def test_a_run_that_held_nothing_out_has_no_interval(resnet, data, tmp_path):
    resnet("train", data, *FROM_SCRATCH, "--mode=train", "--max_train_steps=2", "--model_dir", tmp_path)
    (answer,) = json_lines(resnet("predict", "--json", "--model_dir", tmp_path, data / "0.png"))
    assert list(answer) == ["file", "columns", "value"]


def test_the_report_plots_the_answers_and_shows_the_worst_miss_first(resnet, run, tmp_path):
    resnet("eval", "--model_dir", run, "--predictions", tmp_path / "rows.csv")
    worst = max(
        csv_rows(tmp_path / "rows.csv"), key=lambda row: abs(float(row["label"]) - float(row["answer"]))
    )
    charts, misses = (run / "report.html").read_text().split("Worst misses")
    assert charts.count('<circle class="dot"') == 100 and "Accuracy" not in charts
    assert worst["file"] in misses.split("</figure>")[0]


def test_check_doubts_the_values_that_were_mistyped(resnet, data, network, tmp_path):
    rows = csv_rows(data / "labels.csv")
    rows[7]["weight"], rows[150]["weight"] = 9000, 4000
    flags = ["--train_csv", save_rows(tmp_path / "typos.csv", rows), "--image_dir", data]
    flags += [*regression_flags(network)[:-1], "--report", tmp_path / "page.html"]
    checked = result(resnet("check", "--json", *flags))
    suspects = [problem for problem in checked["problems"] if problem["kind"] == "suspect_label"]
    assert {(each["file"], *each["labels"]) for each in suspects[:2]} == {
        (str(data / "7.png"), "9000"),
        (str(data / "150.png"), "4000"),
    }
    assert len(suspects) < 10 and checked["counts"] == [
        {"class": "weight", "train": 200, "validation": 100, "test": 0}
    ]


def test_it_can_notice_unknown_images_and_draw_heat_maps(resnet, data, run, tmp_path):
    own = shutil.copytree(run, tmp_path / "run")
    resnet("calibrate", "--model_dir", own, "--unknown=0.1")
    before, after = (
        json_lines(resnet("predict", "--json", "--model_dir", model, "--heatmaps", tmp_path, data / "0.png"))[
            0
        ]
        for model in (run, own)
    )
    assert after["value"] == before["value"] and 0 < after["familiarity"] <= 1
    assert (tmp_path / "0.png.heatmap.jpg").exists()


def test_what_it_cannot_do_is_refused_before_any_work(resnet, data, run, tmp_path):
    offline = offline_hub(tmp_path / "hf", {})
    new_run = ["train", data, *BOTH, "--model_dir", tmp_path / "out"]
    for arguments, cause in [
        ([*new_run, "--best_metric=f1"], "has no score 'f1'"),
        ([*new_run, "--class_weights=balanced"], "no classes to weigh"),
        ([*new_run, "--label_smoothing=0.1"], "leave --label_smoothing out"),
        ([*new_run, "--false_alarms=0.1"], "leave --false_alarms out"),
        (["calibrate", "--model_dir", run], "only a rule for unknown images"),
        (["eval", "--model_dir", run, "--curves", tmp_path / "out"], "--curves needs classes"),
        (["predict", "--model_dir", run, "--sort_into", tmp_path / "out", data], "needs classes"),
        (["convert", "--data_dir", data, *BOTH, "--output_dir", tmp_path / "out"], "shards hold classes"),
        (["label", data, "--task=regression", "--next=1"], "needs classes"),
    ]:
        assert cause in resnet(*arguments, status=2, env=offline).stderr
        assert not (tmp_path / "out").exists()


def test_python_has_the_commands_numbers(resnet, package, data, network, run, tmp_path):
    keywords = {"task": "regression", "label_column": "weight", "pretrained": network, "fine_tune": True}
    trained = package.train(data, model_dir=tmp_path, **keywords)
    printed = result(resnet("eval", "--json", "--model_dir", run))
    assert trained.r2 == pytest.approx(printed["r2"]) == trained.evaluation.per_column[0].r2
    (row,) = json_lines(resnet("predict", "--json", "--model_dir", run, data / "0.png"))
    (answer,) = package.load(tmp_path).predict(data / "0.png")
    assert (answer.value, *answer.interval) == pytest.approx(
        [row["value"], row["interval_low"], row["interval_high"]]
    )
    for read in (lambda: answer.label, lambda: trained.top1):
        with pytest.raises(package.Error):
            read()
