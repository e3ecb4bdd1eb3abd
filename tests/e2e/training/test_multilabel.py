"""--task multilabel, from the forms of a list to the answers."""

import csv
import json

import numpy as np
import pytest
from support.data import result, write
from support.decisions import LABELS, SHORT, answer_of, csv_rows, json_lines, leaves
from support.torch_weights import made_up_weights, save_model, timm_config

TASK = ["--task", "multilabel"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("leaves")
    return root, leaves(root, spread=10)


@pytest.fixture(scope="module")
def run(resnet, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    resnet("train", "--data_dir", data[0], *TASK, *SHORT, "--model_dir", folder)
    return folder


def listed(data, tmp_path, heading, cells_of):
    """The flags for a list with a row for each that `cells_of(labels)` gives."""
    root, rows = data
    with (tmp_path / "list.csv").open("w", newline="") as stream:
        lines = [[file, split, *cells] for file, labels, split in rows for cells in cells_of(labels)]
        csv.writer(stream).writerows([["file", "split", *heading], *lines])
    return ["--train_csv", tmp_path / "list.csv", "--image_dir", root, *TASK]


FORMS = {
    "semicolons": (["labels"], lambda labels: [["; ".join(labels)]]),
    "bars": (["Finding"], lambda labels: [["|".join(labels) or "NaN"]]),
    "commas": (["labels"], lambda labels: [[",".join(labels)]]),
    "spaces": (["tags"], lambda labels: [[" ".join(labels)]]),
    "python": (["labels"], lambda labels: [[str(labels)]]),
    "json": (["labels"], lambda labels: [[json.dumps(labels)]]),
    "numpy": (["labels"], lambda labels: [[str(np.array(labels))]]),
    "rows": (["label"], lambda labels: [[label] for label in labels or [""]]),
    "ticks": (LABELS, lambda labels: [["1" if label in labels else "" for label in LABELS]]),
    "truths": ([*LABELS, "count"], lambda labels: [[*(label in labels for label in LABELS), len(labels)]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_list_gives_the_same_labels(resnet, data, run, tmp_path, form):
    table = tmp_path / "table.csv"
    resnet("eval", "--model_dir", run, *listed(data, tmp_path, *FORMS[form]), "--predictions", table)
    read = {row["file"].split("/")[-1]: row["label"] for row in csv_rows(table)}
    assert read == {file: ";".join(labels) for file, labels, split in data[1] if split == "val"}


def test_columns_of_names_and_copies_in_class_folders(resnet, data, tmp_path):
    columns = listed(data, tmp_path, ["a", "b", "c"], lambda labels: [[*labels, "", "", ""][:3]])
    for file, labels, split in data[1]:
        for label in labels:
            write(tmp_path / "folders" / split / label / file, (data[0] / file).read_bytes())
    for flags, images in [
        ([*columns, "--label_column=a,b,c"], 80),
        (["--data_dir", tmp_path / "folders", *TASK], 70),
    ]:
        found = result(resnet("check", "--json", *flags))
        assert (found["train"], found["problems"]) == (images, [])
        assert {count["class"]: count["train"] for count in found["counts"]} == dict.fromkeys(LABELS, 40)


def test_what_is_unclear_is_refused_or_counted(resnet, data, tmp_path):
    spaced = listed(data, tmp_path, ["label"], lambda labels: [["leaf " + labels[0] if labels else ""]])
    assert "--label_separator" in resnet("check", *spaced, status=1).stderr
    assert result(resnet("check", "--json", *spaced, "--label_separator=none"))["classes"] == [
        f"leaf {label}" for label in LABELS
    ]

    vectors = listed(data, tmp_path, ["label"], lambda labels: [[[int(label in labels) for label in LABELS]]])
    assert "a row of 0 and 1" in resnet("check", *vectors, status=1).stdout

    def with_gaps(labels):
        return [["" if labels == LABELS else int(label in labels) for label in LABELS]]

    assert result(resnet("check", "--json", *listed(data, tmp_path, LABELS, with_gaps)))["unlabelled"] == 22
    assert "--task multilabel" in resnet("check", "--data_dir", data[0], status=1).stdout


def test_it_learns_and_every_output_tells_the_labels(resnet, data, run):
    root, rows = data
    scores = result(resnet("eval", "--json", "--model_dir", run))
    assert scores["mean_average_precision"] > 0.98 and scores["top1"] > 0.8 and scores["top5"] is None

    files = [root / file for file, _, split in rows if split == "val"]
    answers = [
        answer_of(row)
        for row in json_lines(resnet("predict", "--json", "--model_dir", run, "--top_k=1", *files))
    ]
    named = [[LABELS[index] for index in answer] for answer in answers]
    truth = [labels for _, labels, split in rows if split == "val"]
    assert np.mean([a == b for a, b in zip(named, truth, strict=True)]) == scores["top1"]
    assert {0, 3} <= {len(answer) for answer in answers}
    table = csv.DictReader(
        resnet("predict", "--csv", "--model_dir", run, "--top_k=1", *files).stdout.splitlines()
    )
    assert [sorted(filter(None, row["present"].split(";"))) for row in table] == named
    assert resnet("predict", "--model_dir", run, *files).stdout.count("  yes  ") == sum(map(len, answers))
    assert "Mean average precision" in (run / "report.html").read_text()


def test_shards_keep_the_labels_and_never_pass_for_single_ones(resnet, data, run, tmp_path):
    shards = tmp_path / "shards"
    resnet("convert", "--data_dir", data[0], *TASK, "--output_dir", shards)
    counts = [
        result(resnet("check", "--json", "--data_dir", place, *TASK))["counts"] for place in (data[0], shards)
    ]
    assert counts[0] == counts[1]
    (shards / "labels.txt").unlink()
    for split in ("validation", "test"):
        assert (
            result(resnet("eval", "--json", "--model_dir", run, "--data_dir", shards, "--split", split))[
                "top1"
            ]
            > 0.8
        )
    assert (
        "--task multilabel"
        in resnet("train", "--data_dir", shards, "--model_dir", tmp_path / "run", status=1).stderr
    )


def test_a_run_resumes_exactly_and_notices_a_changed_label(resnet, weights, data, tmp_path):
    flags = [
        *listed(data, tmp_path, *FORMS["semicolons"]),
        *SHORT,
        "--mixup_alpha=1",
        "--class_weights=balanced",
    ]
    resnet("train", *flags, "--model_dir", tmp_path / "whole")
    resnet("train", *flags, "--model_dir", tmp_path / "parts", "--max_train_steps=7")
    resnet("train", "--model_dir", tmp_path / "parts")
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")
    text = (tmp_path / "list.csv").read_text()
    (tmp_path / "list.csv").write_text(
        text.replace("7.png,train,miner; phoma; rust", "7.png,train,miner; rust", 1)
    )
    assert (
        "has changed"
        in resnet("train", "--model_dir", tmp_path / "parts", "--train_steps=50", status=1).stderr
    )


def test_two_ranks_give_the_scores_of_one(resnet, mpirun, data, tmp_path):
    flags = [
        "train",
        "--json",
        "--data_dir",
        data[0],
        *TASK,
        *SHORT,
        "--train_steps=3",
        "--micro_batch_size=4",
        "--optimizer=nesterov",
    ]
    alone = result(resnet(*flags, "--model_dir", tmp_path / "alone"))
    mpirun(2, *flags, "--model_dir", tmp_path / "two").finish()
    assert result(resnet("eval", "--json", "--model_dir", tmp_path / "two"))["loss"] == pytest.approx(
        alone["loss"], rel=1e-3
    )


def test_xla_takes_the_same_steps(resnet, xla, data, tmp_path):
    flags = [
        "train",
        "--json",
        "--data_dir",
        data[0],
        *TASK,
        *SHORT,
        "--train_steps=3",
        "--class_weights=balanced",
    ]
    ours, theirs = (
        result(resnet(*flags, "--model_dir", tmp_path / device, "--device", device))
        for device in ("cpu", xla)
    )
    assert theirs["loss"] == pytest.approx(ours["loss"], rel=1e-3)


@pytest.mark.parametrize("flags", [["--fine_tune"], ["--train_steps=2"]])
def test_fine_tuning_fits_the_classifier(resnet, data, tmp_path, flags):
    start = save_model(tmp_path / "start", made_up_weights(), timm_config())
    done = resnet(
        "train",
        "--json",
        "--data_dir",
        data[0],
        *TASK,
        "--pretrained",
        start,
        "--model_dir",
        tmp_path / "run",
        *flags,
    )
    assert result(done)["mean_average_precision"] > 0.75, "guessing scores 0.5, and the features are random"


def test_a_model_keeps_its_task(resnet, run):
    assert (
        "trained with --task multilabel"
        in resnet("eval", "--model_dir", run, "--task=multiclass", status=2).stderr
    )
