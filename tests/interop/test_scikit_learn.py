"""Every score is scikit-learn's, on random logits with ties and absent classes."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def random_case(task, random):
    examples, classes = random.integers(1, 60), random.integers(2, 8)
    # Few levels make ties, and the last class often has no example.
    logits = (
        random.integers(-2, 3, (examples, classes))
        if random.random() < 0.6
        else random.normal(0, 2, (examples, classes))
    )
    if task == "multiclass":
        truth = np.eye(classes, dtype=bool)[random.integers(0, classes - random.integers(2), examples)]
    else:
        truth = random.random((examples, classes)) < random.choice([0, 0.1, 0.5, 1], classes)
    return logits.astype(np.float32), truth


def assert_same(ours, theirs):
    np.testing.assert_allclose(np.array(ours, float), theirs, rtol=1e-5, atol=1e-12)


def check_curves(metrics, ours, truth, probabilities):
    if not truth.any():
        assert (ours["curve"], ours["roc_auc"], ours["average_precision"]) == ([], None, None)
        return np.nan, np.nan
    auc = np.nan if truth.all() else metrics.roc_auc_score(truth, probabilities)
    precision = metrics.average_precision_score(truth, probabilities)
    assert_same([ours["roc_auc"], ours["average_precision"]], [auc, precision])
    rates, recalls, thresholds = (
        values[1:] for values in metrics.roc_curve(truth, probabilities, drop_intermediate=False)
    )
    precisions = metrics.precision_recall_curve(truth, probabilities)[0][-2::-1]
    points = dict(zip(thresholds, zip(recalls, precisions, rates, strict=True), strict=True))
    assert_same([point[1:] for point in ours["curve"]], [points[point[0]] for point in ours["curve"]])
    assert set(probabilities[truth]) <= {point[0] for point in ours["curve"]}
    return auc, precision


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_scores(resnet, require, task):
    metrics = require("sklearn.metrics")
    random = np.random.default_rng(0)
    cases = [random_case(task, random) for _ in range(60)]
    lines = [
        {"task": task, "logits": x.tolist(), "labels": [np.flatnonzero(row).tolist() for row in y]}
        for x, y in cases
    ]
    answers = resnet(
        program="tests/score_logits", input="\n".join(map(json.dumps, lines))
    ).stdout.splitlines()
    for (logits, truth), ours in zip(cases, map(json.loads, answers), strict=True):
        probabilities, odds = np.array(ours["probabilities"]), np.exp(logits.astype(float))
        classes = list(range(truth.shape[1]))
        if task == "multiclass":
            exact = odds / odds.sum(1, keepdims=True)
            labels, given = truth.argmax(1), logits.argmax(1)
            loss = metrics.log_loss(labels, exact, labels=classes)
            balanced = metrics.balanced_accuracy_score(labels, given)
        else:
            exact = odds / (1 + odds)
            labels, given = truth, logits >= 0
            loss = sum(metrics.log_loss(truth[:, c], exact[:, c], labels=[0, 1]) for c in classes)
            balanced = np.mean([metrics.balanced_accuracy_score(truth[:, c], given[:, c]) for c in classes])
        assert_same(probabilities, exact)
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            labels, given, labels=classes, zero_division=np.nan
        )
        assert_same(
            [[c["precision"], c["recall"]] for c in ours["classes"]], np.transpose([precision, recall])
        )
        areas = np.array(
            [check_curves(metrics, ours["classes"][c], truth[:, c], probabilities[:, c]) for c in classes]
        )
        means = np.ma.masked_invalid(areas).mean(0).filled(np.nan)
        names = ["top1", "loss", "balanced_accuracy", "f1", "roc_auc", "mean_average_precision"]
        assert_same(
            [ours[name] for name in names],
            [metrics.accuracy_score(labels, given), loss, balanced, np.nanmean(f1), *means],
        )
