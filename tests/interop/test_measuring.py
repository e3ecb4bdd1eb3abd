"""The tasks that answer with numbers, against scikit-learn, SciPy, ONNX Runtime, TensorFlow and a browser."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import result
from support.decisions import csv_rows, json_lines
from support.measuring import anomaly_flags, factory, parts, regression_flags, swatches, tiny_network
from support.onnx_files import answers_from_any_size
from support.open_inference import Triton
from support.serving import b64

NUMBERS = ["value", "interval_low", "interval_high"]
OUTPUTS = {"one column": NUMBERS, "two columns": NUMBERS, "anomaly": ["score", "anomalous"]}


@pytest.fixture(scope="module")
def trained(resnet, tmp_path_factory):
    """For each kind of model, a folder with its run, its export and the table of `eval --predictions`."""
    root = tmp_path_factory.mktemp("measuring")
    network = tiny_network(root / "network")
    swatches(root / "swatches")
    # Defects that cannot be seen keep the scores below 1.
    parts(factory(root / "factory") / "test/hidden", 10, first=3000)
    for kind, flags in {
        "one column": [root / "swatches", *regression_flags(network, "grade")],
        "two columns": [root / "swatches", *regression_flags(network, "weight,grade")],
        "anomaly": [root / "factory", *anomaly_flags(network), "--false_alarms=0.3"],
    }.items():
        run = ["--model_dir", root / kind / "run"]
        resnet("train", *flags, *run, "--export_dir", root / kind / "export")
        resnet("eval", *run, "--predictions", root / kind / "rows.csv")
    return root


def scores_of(resnet, folder):
    return result(resnet("eval", "--json", "--model_dir", folder / "run"))


@pytest.mark.parametrize("kind", ["one column", "two columns"])
def test_the_scores_of_numbers_are_scikit_learns_and_scipys(resnet, require, trained, kind):
    metrics, stats = require("sklearn.metrics"), require("scipy.stats")
    rows, scores = csv_rows(trained / kind / "rows.csv"), scores_of(resnet, trained / kind)
    truths, answers = (
        np.array([row[cell].split(";") for row in rows], np.float32).astype(float)
        for cell in ("label", "answer")
    )
    grades, rounded = truths[:, -1].astype(int), answers[:, -1].round().astype(int)
    expected = {
        "r2": metrics.r2_score(truths, answers),
        "mean_absolute_error": metrics.mean_absolute_error(truths, answers),
        "root_mean_square_error": metrics.root_mean_squared_error(truths, answers),
        "spearman": np.mean(
            [stats.spearmanr(*pair).statistic for pair in zip(truths.T, answers.T, strict=True)]
        ),
        "weighted_kappa": metrics.cohen_kappa_score(grades, rounded, weights="quadratic"),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-9)
    suffix = "" if kind == "one column" else "_grade"
    low, high = (np.array([float(row[end + suffix]) for row in rows]) for end in NUMBERS[1:])
    assert scores["per_column"][-1]["interval_coverage"] == np.mean((low <= grades) & (grades <= high))


def test_the_scores_of_anomalies_are_scikit_learns(resnet, require, trained):
    metrics = require("sklearn.metrics")
    rows, scores = csv_rows(trained / "anomaly/rows.csv"), scores_of(resnet, trained / "anomaly")
    truths, alarms = (np.array([row[cell] == "anomalous" for row in rows]) for cell in ("label", "answer"))
    distances = [float(row["score"]) for row in rows]
    expected = {
        "roc_auc": metrics.roc_auc_score(truths, distances),
        "mean_average_precision": metrics.average_precision_score(truths, distances),
        "recall": metrics.recall_score(truths, alarms),
        "false_alarm_rate": alarms[~truths].mean(),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-9)
    assert all(0 < score < 1 for score in expected.values())


@pytest.mark.parametrize("kind", OUTPUTS)
def test_everyone_gives_the_same_values_and_decisions(resnet, require, serve, trained, kind):
    files = [Path(row["file"]) for row in csv_rows(trained / kind / "rows.csv")]
    contents = [file.read_bytes() for file in files]
    expected = json_lines(resnet("predict", "--json", "--model_dir", trained / kind / "run", *files))
    (version,) = (trained / kind / "export").glob("[0-9]*")
    tf, server = require("tensorflow"), serve(base=version.parent)
    require("onnx").checker.check_model(str(version / "model.onnx"), full_check=True)
    session, names = require("onnxruntime").InferenceSession(version / "model.onnx"), OUTPUTS[kind]
    pixels = np.array([Image.open(file) for file in files], np.float32)
    saved = tf.saved_model.load(str(version))
    uploads = [server.predict(content)[1] for content in contents]
    for who, outputs in {
        "ONNX Runtime": dict(zip(names, session.run(names, {"images": pixels}), strict=True)),
        "TensorFlow": saved.signatures["serving_default"](tf.constant(contents)),
        "REST": server.predict({"inputs": list(map(b64, contents))})[1]["outputs"],
        "ONNX from any size": answers_from_any_size(require, version, files),
        "v2 over REST": Triton(require, server, "http").outputs(contents),
        "v2 over gRPC": Triton(require, server, "grpc").outputs(contents),
        "an upload": {name: [reply[name] for reply in uploads] for name in names},
    }.items():
        for name in names:
            theirs, ours = np.array(outputs[name], float), np.array([row[name] for row in expected], float)
            np.testing.assert_allclose(
                theirs, ours, rtol=1e-5, atol=1e-4, strict=True, err_msg=f"{who}: {name}"
            )


@pytest.mark.parametrize("kind", OUTPUTS)
def test_the_servers_page_shows_the_answer(browser, serve, trained, kind):
    server, file = (
        serve(base=trained / kind / "export"),
        Path(csv_rows(trained / kind / "rows.csv")[-1]["file"]),
    )
    browser.get(f"http://127.0.0.1:{server.rest_port}/")
    browser.find_element("id", "file").send_keys(str(file))
    server.wait_until(lambda: "by version" in browser.find_element("id", "message").text)
    text, reply = browser.find_element("tag name", "body").text, server.predict(file.read_bytes())[1]
    server.wait_until(browser.find_element("id", "heatmap").is_displayed)
    if kind == "anomaly":
        assert "Decision: anomalous" in text and f"{reply['score']:.4f} reaches the threshold" in text
    else:
        value, low, high = (np.ravel(reply[name])[-1] for name in NUMBERS)
        assert f"grade {value:.4g} 90% interval {low:.4g} to {high:.4g}" in text
