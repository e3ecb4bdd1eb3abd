"""--task anomaly: its layouts, its threshold, its heat maps, and what it refuses."""

import shutil
import signal

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from support.data import result, write
from support.decisions import csv_rows, json_lines
from support.measuring import PART_SIDE, anomaly_flags, factory, part, parts, tiny_network
from support.networks import LARGE, MIDDLE, USUAL, offline_hub


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return factory(tmp_path_factory.mktemp("factory"))


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    return anomaly_flags(tiny_network(tmp_path_factory.mktemp("network")))


@pytest.fixture(scope="module")
def run(resnet, data, flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("memory") / "run"
    resnet("train", data, *flags, "--model_dir", folder)
    return folder


@pytest.fixture
def train(resnet, flags, tmp_path):
    return lambda *own, **options: resnet(
        "train", "--json", *flags, "--model_dir", tmp_path / "run", *own, **options
    )


@pytest.fixture
def model_of(resnet):
    def read(run):
        facts = result(resnet("info", "--json", "--model_dir", run))
        return facts["weights_sha256"], facts["readout"]

    return read


def test_mvtecs_layout_is_learnt_and_scored(resnet, data, run, tmp_path):
    scores = result(resnet("eval", "--json", "--model_dir", run, "--predictions", tmp_path / "rows.csv"))
    assert (scores["scored_by"], scores["examples"], scores["roc_auc"], scores["recall"]) == (
        "test",
        50,
        1,
        1,
    )
    assert scores["false_alarm_rate"] <= 0.1 and "top1" not in scores
    answers = json_lines(resnet("predict", "--json", "--model_dir", run, data / "test"))
    for answer, row in zip(answers, csv_rows(tmp_path / "rows.csv"), strict=True):
        assert answer["score"] == pytest.approx(float(row["score"]), abs=1e-6)
        assert (
            answer["anomalous"] == (answer["score"] >= scores["threshold"]) == (row["answer"] == "anomalous")
        )
    report = (run / "report.html").read_text()
    assert "Defects found" in report and "Accuracy" not in report


@pytest.mark.parametrize(
    "layout", ["flat", "batches", "one class", "beside", "named", "list", "labelled list"]
)
def test_only_the_good_images_make_the_model(train, model_of, data, run, tmp_path, layout):
    root, own = tmp_path / "photos", []
    good = {"flat": "", "batches": "OK/monday", "one class": "plates", "beside": "no_defect"}.get(layout, "a")
    shutil.copytree(data / "train/good", root / good)
    if layout == "batches":
        (root / "OK/friday").mkdir()
        (root / good / "0.png").rename(root / "OK/friday/0.png")
    has_defects = layout in ("beside", "named", "labelled list")
    if has_defects:
        shutil.copytree(data / "test/scratch", root / "b")
    if layout == "named":
        assert "name their class with --good_class" in train(root, status=1).stderr
        own = ["--good_class=a"]
    if layout.endswith("list"):
        files = [path.relative_to(root) for path in root.glob("*/*")]
        labels = {"a": ",pass", "b": ",scratch"} if has_defects else {"a": ""}
        (root / "all.csv").write_text("".join(f"{file}{labels[file.parent.name]}\n" for file in files))
        root = root / "all.csv"
    scores = result(train(root, *own))
    assert model_of(tmp_path / "run") == model_of(run)
    assert (scores["scored_by"], scores["examples"]) == ("cross_validation", 80 if has_defects else 60)
    assert scores["roc_auc"] == (1 if has_defects else None) and scores["false_alarm_rate"] <= 0.05


def test_defects_are_never_taken_for_good(resnet, train, data, run, tmp_path):
    for folder in ("defects", "mixed/not_good", "good/good", "good/bad"):
        shutil.copytree(data / "test/scratch", tmp_path / folder)
    for only_defects in ("defects", "mixed"):
        assert "has only defective images" in train(tmp_path / only_defects, status=1).stderr
    assert result(train(tmp_path / "good"))["per_class"][0]["examples"] == 20
    unsorted = resnet("eval", "--model_dir", run, "--data_dir", data / "test/scratch", status=1)
    assert "a folder named good" in unsorted.stderr
    bare_list = write(tmp_path / "defects/all.csv", b"2000.png\n2001.png\n")
    resnet("eval", "--model_dir", run, "--data_dir", bare_list, status=1)


@pytest.mark.parametrize("project", ["health", "defects"])
def test_good_class_counts_whatever_the_folder_above_is_called(train, model_of, data, run, tmp_path, project):
    shutil.copytree(data / "train/good", tmp_path / project / "0")
    shutil.copytree(data / "test/scratch", tmp_path / project / "1")
    assert result(train(tmp_path / project, "--good_class=0"))["recall"] == 1
    assert model_of(tmp_path / "run") == model_of(run)


def test_with_no_task_the_message_names_it(resnet, data, tmp_path):
    for folder in (data, data / "train", data / "train/good"):
        assert "--task anomaly" in resnet("train", folder, "--model_dir", tmp_path / "run", status=1).stderr


def test_the_threshold_keeps_the_rate_that_is_asked_for(resnet, train, tmp_path):
    good, new = parts(tmp_path / "good", 200), parts(tmp_path / "new", 300, first=5000)
    for rate, least in [(0.3, 0.1), (0.05, 0)]:
        train(good, "--false_alarms", rate)
        answers = json_lines(resnet("predict", "--json", "--model_dir", tmp_path / "run", new))
        assert least <= np.mean([answer["anomalous"] for answer in answers]) <= rate


def test_copies_do_not_vouch_for_each_other(train, model_of, data, run, tmp_path):
    for name in ("first", "again"):
        shutil.copytree(data / "train/good", tmp_path / "good" / name)
    train(tmp_path / "good")
    thresholds = [model_of(model)[1]["alarm"]["threshold"] for model in (tmp_path / "run", run)]
    assert thresholds[0] > thresholds[1] / 2, "each image would score 0 against its copy"


def test_the_model_does_not_grow_with_its_images(train, tmp_path):
    for count in (250, 500):
        train(parts(tmp_path / "good", count), "--clean")
        assert load_file(tmp_path / "run/model-1.safetensors")["memory/patches"].shape[-1] == 8000


def test_it_resumes_exactly_and_takes_new_images(train, start, model_of, flags, data, run, tmp_path):
    own = shutil.copytree(data, tmp_path / "data")
    cache = {"RESNET_CACHE_DIR": str(tmp_path / "cache")}
    stopped = start("train", own, *flags, "--model_dir", tmp_path / "run", env=cache)
    assert any("Reading patches" in line for line in stopped.stderr)
    stopped.send_signal(signal.SIGKILL)
    stopped.wait()
    assert [result(train(own, env=cache))["step"] for _ in range(2)] == [1, 1]
    assert model_of(tmp_path / "run") == model_of(run)
    parts(own / "train/good", 5, first=60)
    more = train(own, env=cache)
    assert result(more)["step"] == 2 and "5 computed, 60 stored" in more.stderr


@pytest.mark.parametrize("kind", [MIDDLE, LARGE])
def test_auto_takes_one_network_of_any_family(resnet, data, tmp_path, kind):
    env = offline_hub(tmp_path / "hf", {MIDDLE: USUAL[kind]})
    scores = result(
        resnet("train", data, "--task=anomaly", "--json", "--model_dir", tmp_path / "run", env=env)
    )
    assert [(each["pretrained"], each["features"]) for each in scores["candidates"]] == [(MIDDLE, "patches")]
    assert scores["roc_auc"] > 0.95


def test_a_heat_map_is_hot_at_the_mark_and_a_good_part_stays_cold(resnet, run, tmp_path):
    files = [write(tmp_path / "good.png", part(7000)), write(tmp_path / "marked.png", part(7000, (100, 30)))]
    good, marked = json_lines(resnet("predict", "--json", "--model_dir", run, "--heatmaps", tmp_path, *files))
    distances = np.array(marked["heatmaps"][0]["evidence"])
    row, column = np.unravel_index(distances.argmax(), distances.shape)
    cell = PART_SIDE / len(distances)
    assert abs((column + 0.5) * cell - 100) <= 1.5 * cell and abs((row + 0.5) * cell - 30) <= 1.5 * cell
    assert marked["score"] == pytest.approx(distances.max(), abs=1e-6)

    def red_share(answer):
        pixels = np.array(Image.open(answer["heatmaps"][0]["file"]), int)
        return np.mean(pixels[..., 0] - pixels[..., 2] > 60)

    assert red_share(good) == 0 and red_share(marked) > 0.05


def test_labelled_defects_calibrate_the_threshold(resnet, run, data, tmp_path):
    own = shutil.copytree(run, tmp_path / "run")

    def threshold():
        return json_lines(resnet("predict", "--json", "--model_dir", own, data / "test/good"))[0]["threshold"]

    before = threshold()
    fitted = result(resnet("calibrate", "--json", "--model_dir", own, "--recall=anomalous=0.9"))
    assert threshold() == pytest.approx(fitted["thresholds"][0]["threshold"]) and threshold() != before
    scores = result(resnet("eval", "--json", "--model_dir", own))
    assert (scores["recall"], scores["false_alarm_rate"], scores["optimistic"]) == (1, 0, True)
    assert "Recall" in resnet("calibrate", "--model_dir", own).stdout
    resnet("calibrate", "--model_dir", own, "--undo")
    assert threshold() == before
    only_good = resnet("calibrate", "--model_dir", own, "--data_dir", data / "test/good", status=1)
    assert "--false_alarms" in only_good.stderr


def test_what_it_cannot_do_is_refused_before_any_work(resnet, data, run, tmp_path):
    offline, out = offline_hub(tmp_path / "hf", {}), tmp_path / "out"
    new_run, predict = (
        ["train", "--task=anomaly", "--model_dir", out],
        ["predict", "--model_dir", run, data / "test"],
    )
    for arguments, cause in [
        ([*new_run, data, "--pretrained=none"], "is for a run that takes steps"),
        ([*new_run, data, "--train_epochs=3"], "--train_epochs is for a run that takes steps"),
        ([*new_run, data, "--time_budget=1m"], "leave --time_budget out"),
        ([*new_run, data, "--false_alarms=0.01"], "needs at least 99 good images, and there are 60"),
        ([*new_run, data, "--good_class=fine"], "has no class 'fine'"),
        (["train", data, "--model_dir", out, "--pretrained", run], "remembers patches"),
        (["train", "--model_dir", run, "--task=multiclass"], "holds a run of --task anomaly"),
        ([*predict, "--tta"], "leave --tta out"),
        ([*predict, "--embeddings", f"{out}.npy"], "remembers patches"),
        ([*predict, "--sort_into", out], "needs classes"),
        (["calibrate", "--model_dir", run, "--unknown=0.1"], "remembers patches"),
        (["export", "--model_dir", run, "--export_dir", out, "--int8"], "leave --int8 out"),
    ]:
        done = resnet(*arguments, status=None, env=offline)
        assert done.returncode in (1, 2) and cause in done.stderr
        assert not out.exists(), cause


def test_python_has_the_commands_scores(resnet, package, data, flags, run, tmp_path):
    trained = package.train(
        data, task="anomaly", pretrained=flags[2], image_size=PART_SIDE, model_dir=tmp_path
    )
    assert (trained.roc_auc, trained.evaluation.recall, trained.evaluation.top1) == (1, 1, None)
    rows = json_lines(resnet("predict", "--json", "--model_dir", run, data / "test"))
    answers = package.load(tmp_path).predict(data / "test")
    assert [answer.anomalous for answer in answers] == [row["anomalous"] for row in rows]
    assert [answer.score for answer in answers] == pytest.approx([row["score"] for row in rows], abs=1e-6)
