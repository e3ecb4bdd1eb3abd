"""What a run's result says of itself: in its line, beside other runs, and in its report."""

import html
import re
import shlex
import shutil

import pytest
from support.data import TINY, class_folders, result, split_folders, write
from support.decisions import SHORT, overlapping_folders
from support.torch_weights import made_up_weights, save_model, timm_config

INTERVAL = r"top-1 [\d.]+% \(95% interval [\d.]+% to [\d.]+%\)"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return overlapping_folders(tmp_path_factory.mktemp("results") / "it's data")


@pytest.fixture
def on_run(resnet, tmp_path):
    return lambda command, *flags, **options: resnet(
        command, "--model_dir", tmp_path / "run", *flags, **options
    )


def advice_in(page):
    """The commands, each by its advice."""
    items = re.findall(r"<li>(.*?)<pre>(.*?)</pre></li>", page.read_text())
    return {html.unescape(advice): shlex.split(html.unescape(command)) for advice, command in items}


def test_each_line_has_its_interval_and_its_images(on_run, data):
    lines = on_run("train", data, *SHORT).stdout.splitlines()
    assert re.fullmatch(rf"Result: Step 40: {INTERVAL}, loss \S+ on 120 validation images\.", lines[0])
    assert re.fullmatch(rf"Test: +{INTERVAL}, loss \S+ on 60 test images\.", lines[1])
    assert re.match(rf"Step 40: {INTERVAL}, loss \S+ on 90 training", on_run("eval", "--split=train").stdout)
    assert on_run("calibrate").stdout.count("after (95% interval") == 2


@pytest.mark.parametrize("way", ["fast", "best", "classifier"])
def test_the_test_split_is_scored_once_as_eval_would(on_run, data, tmp_path, way):
    published = save_model(tmp_path / "published", made_up_weights(), timm_config())
    flags = {
        "fast": SHORT,
        "best": [*SHORT, "--steps_per_eval", 4, "--best_metric", "loss", "--learning_rate", 2],
        "classifier": ["--pretrained", published, "--fine_tune", "--train_steps", 20],
    }[way]
    done = on_run("train", "--json", data, *flags)
    assert done.stderr.count("on 60 test images") == 1 and result(done)["scored_by"] == "validation"
    ours, evals = result(done)["test"], result(on_run("eval", "--json", "--split", "test"))
    assert all(ours[key] == evals[key] for key in ("step", "top1", "examples", "scored_by", "optimistic"))
    assert ours["loss"] == pytest.approx(evals["loss"], rel=1e-4)


@pytest.mark.parametrize("flags", [["--recipe", "cifar10"], ["--max_train_steps", 1]])
def test_an_originals_recipe_and_a_paused_run_leave_it_alone(on_run, data, flags):
    assert result(on_run("train", "--json", data, *TINY, "--train_steps", 2, *flags))["test"] is None


@pytest.mark.parametrize("fault", ["damaged", "other class"])
def test_a_faulty_test_split_cannot_fail_the_run(on_run, tmp_path, fault):
    data = split_folders(tmp_path / "data")
    if fault == "damaged":
        write(data / "test/red/cut.jpg", (data / "train/red/0.jpg").read_bytes()[:200])
    else:
        class_folders(data / "test", 2, first=200, colours={"purple": (120, 0, 120)})
    assert result(on_run("train", "--json", data, *TINY, "--train_steps", 2))["test"] is None


def test_info_compares_runs(resnet, data, tmp_path):
    lone_test = shutil.copytree(data, tmp_path / "lone", ignore=shutil.ignore_patterns("val"))
    ways = {"a": [data], "b": [data, "--image_size", 16, "--best_metric", "loss"], "c": [lone_test]}
    trained = {
        name: result(resnet("train", "--json", *flags, *SHORT, "--model_dir", name, cwd=tmp_path))
        for name, flags in ways.items()
    }
    compared = result(resnet("info", "--json", *ways, cwd=tmp_path))
    assert not compared["same_images"]
    for row in compared["runs"]:
        for key in ("top1", "top1_interval", "examples", "scored_by", "optimistic"):
            assert row[key] == trained[row["run"]][key]
    first, second, third = compared["runs"]
    assert (first["training_images"], second["input_shape"], third["scored_by"]) == (90, [16, 16, 3], "test")
    parameters = result(resnet("info", "--json", "a", cwd=tmp_path))["parameters"]
    assert first["megabytes"] == pytest.approx(4e-6 * parameters, rel=0.05) and first["train_seconds"] > 0

    table = resnet("info", "a", "b", cwd=tmp_path).stdout
    assert re.search(INTERVAL + " +120 validation images", table) and "helped to choose" in table
    assert "different images" not in table
    assert "different images" in resnet("info", "a", "c", cwd=tmp_path).stdout
    resnet("export", "--model_dir", "a", "--export_dir", "export", "--format=safetensors", cwd=tmp_path)
    assert result(resnet("info", "--json", "a", "export", cwd=tmp_path))["runs"][1]["top1"] is None


def test_the_reports_advice_is_the_runs_own_and_its_commands_work(resnet, on_run, tmp_path):
    data = overlapping_folders(tmp_path / "it's data", {"<b>": (150, 100, 100), "other": (135, 110, 100)})
    for number in range(8):
        (data / f"train/<b>/{number}.png").unlink()
    on_run("train", data, *SHORT)
    advice = advice_in(tmp_path / "run/report.html")
    expected = ["random weights", "'<b>' has 22.", "'<b>' and 'other'", "With 80 images", "not calibrated"]
    assert all(part in text for part, text in zip(expected, advice, strict=True))
    first, *others = advice.values()
    assert first[:5] == ["resnet", "train", str(data), "--pretrained", "auto"]
    for command in others:
        resnet(*command[1:], cwd=tmp_path)


def test_a_flawless_run_on_enough_images_gets_no_advice(on_run, tmp_path):
    class_folders(tmp_path / "data/train", 30)
    class_folders(tmp_path / "data/val", 30, first=100)
    assert result(on_run("train", "--json", tmp_path / "data", *SHORT))["top1"] == 1
    assert "What to try next" not in (tmp_path / "run/report.html").read_text()


def test_calibrate_refreshes_the_report_and_keeps_what_training_showed(on_run, data, tmp_path):
    page = tmp_path / "run/report.html"

    def training_parts():
        return re.findall(
            r'<g class="(?:training|validation)"|<h2>Training images.*?</section>', page.read_text()
        )

    before = result(on_run("train", "--json", data, *SHORT))["top1"]
    parts = training_parts()
    after = result(on_run("calibrate", "--json", "--recall=red=0.97"))["validation"]["after"]["top1"]
    assert after != before and f"Accuracy<b>{after:.1%}" in page.read_text()
    assert "1 threshold" in page.read_text() and "not calibrated" not in page.read_text()
    assert len(parts) == 6 and training_parts() == parts
    on_run("calibrate", "--undo")
    assert f"Accuracy<b>{before:.1%}" in page.read_text() and "not calibrated" in page.read_text()

    page.write_text("mine")
    on_run("calibrate")
    assert page.read_text() == "mine"
