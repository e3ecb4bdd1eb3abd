"""What the releases stored (see tests/write_fixtures.py) still opens, and the manual's flags exist."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.data import result
from support.releases import description, predictions, scores, write_data
from support.serving import b64

ROOT = Path(__file__).parents[3]
FIXTURES = ROOT / "tests/fixtures"
ANSWERS = {path.parent.name: json.loads(path.read_text()) for path in sorted(FIXTURES.glob("*/answers.json"))}
MODELS = {
    f"{release}/{name}": facts for release in ANSWERS for name, facts in ANSWERS[release]["models"].items()
}
SHARDS = [(release, name) for release in ANSWERS for name in ANSWERS[release]["shards"]]
STOPPED = [name for name in MODELS if "end" in MODELS[name]]
# Today's rules differ for these: bf16 rounds otherwise, and fine-tuning has other defaults.
END_ELSEWHERE = {"fbede77/stopped_in_bf16", "0852c3e/stopped_in_bf16", "fbede77/stopped_fine_tuning"}
COMMANDS = "train eval calibrate predict export serve convert check label download cache bench info".split()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = write_data(tmp_path_factory.mktemp("data"))
    # The releases also scored those that are copies of training images. With a byte more, none is.
    for path in root.glob("many/val/*/*"):
        path.write_bytes(path.read_bytes() + b"\0")
    return root


def close(expected):
    return pytest.approx(expected, abs=1e-4)


def close_rows(rows):
    return [row | {"probabilities": close(row["probabilities"])} for row in rows]


def test_both_releases_have_fixtures():
    assert set(ANSWERS) >= {"fbede77", "0852c3e"}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_whole_and_answers_as_it_did(resnet, root, name):
    model, then = FIXTURES / name, MODELS[name]
    now = description(resnet, model)
    assert {key: now[key] for key in then["description"]} == then["description"]
    assert predictions(resnet, model, root) == close_rows(then["predictions"])
    assert scores(resnet, "eval", model, root / then["data"]) == close(then["scores"])
    if "predictions_with_views" in then:
        assert predictions(resnet, model, root, "--tta") == close_rows(then["predictions_with_views"])


@pytest.mark.parametrize("name", STOPPED)
def test_a_stopped_run_finishes(resnet, root, tmp_path, name):
    run, then = shutil.copytree(FIXTURES / name, tmp_path / "run"), MODELS[name]
    done = resnet("train", "--json", "--model_dir", run, "--data_dir", root / then["data"])
    assert "Resuming from step 12" in done.stderr
    ended = {key: result(done)[key] for key in then["end"]}
    assert (ended["step"], ended["examples"]) == (24, then["end"]["examples"])
    if name not in END_ELSEWHERE:
        # Twelve more steps, which another instruction set rounds differently.
        assert ended == pytest.approx(then["end"], rel=1e-3)
    assert "Step 24 is already reached" in resnet("train", "--model_dir", run).stderr


def test_images_that_a_release_passed_over_count_as_changed_data(resnet, root, tmp_path):
    run = shutil.copytree(FIXTURES / "fbede77/without_ppm", tmp_path / "run")
    flags = ["--json", "--model_dir", run, "--data_dir", root / "with_ppm"]
    assert "training data has changed" in resnet("eval", *flags, "--keep_pairs").stderr
    assert "training data has changed" in resnet("train", *flags, status=1).stderr
    assert result(resnet("train", *flags, "--allow_changes"))["step"] == 24


@pytest.mark.parametrize("release", ANSWERS)
def test_a_finished_run_can_be_made_longer_and_exported(resnet, root, tmp_path, release):
    run = shutil.copytree(FIXTURES / release / "finished", tmp_path / "run")
    flags = ["--model_dir", run, "--data_dir", root / "split", "--export_dir", tmp_path / "export"]
    assert result(resnet("train", "--json", *flags, "--train_steps", 26))["step"] == 26
    assert predictions(resnet, tmp_path / "export", root) == predictions(resnet, run, root)


@pytest.mark.parametrize("release", ANSWERS)
def test_a_runs_settings_repeat_it_and_follow_a_new_batch_size(resnet, root, tmp_path, release):
    config = ["--config", FIXTURES / release / "stopped/settings.yaml"]
    ended = scores(resnet, "train", tmp_path, root / "unsplit", *config)
    assert ended == pytest.approx(MODELS[f"{release}/stopped"]["end"], rel=1e-3)

    def settings():
        return result(resnet("info", "--json", "--model_dir", tmp_path))["settings"]

    rate = float(settings()["learning_rate"])
    scores(resnet, "train", tmp_path, root / "unsplit", *config, "--clean", "--batch_size", 3)
    assert (float(settings()["learning_rate"]), settings()["micro_batch_size"]) == (close(rate / 2), "3")


@pytest.mark.parametrize("name", [name for name in MODELS if "/export" in name])
def test_an_export_is_served(serve, root, name):
    server = serve(base=FIXTURES / name)
    status, reply = server.predict({"instances": [b64((root / "photos/0.png").read_bytes())]})
    assert status == 200
    assert max(reply["predictions"][0]["probabilities"]) == close(
        MODELS[name]["predictions"][0]["probabilities"][0]
    )
    # Only the plain export was made with --image_bytes_as_serving_input.
    signatures = server.request("/v1/models/default/metadata")[1]["metadata"]["signature_def"][
        "signature_def"
    ]
    [given] = signatures["predict"]["inputs"].values()
    assert (given["dtype"] == "DT_STRING") == name.endswith("/export")


@pytest.mark.parametrize(("release", "name"), SHARDS)
def test_shards_give_the_score_that_they_gave(resnet, release, name):
    folder, then = FIXTURES / release, ANSWERS[release]["shards"][name]
    assert scores(resnet, "eval", folder / then["model"], folder / name) == close(then["scores"])
    task = MODELS[f"{release}/{then['model']}"]["description"].get("task", "multiclass")
    found = result(resnet("check", "--json", "--data_dir", folder / name, "--task", task))
    assert found["train"] + found["validation"] == 24


def test_short_help_has_the_flags_of_the_pages_that_a_new_user_reads(resnet):
    def flags_in(help_text):
        return set(re.findall(r"^  --(\w+)", help_text, re.M))

    used = set(re.findall(r"--(?:no)?(\w+)", (ROOT / "docs/fine-tuning.md").read_text()))
    for page in ("README.md", "docs/training.md", "docs/networks.md", "docs/data.md", "docs/accuracy.md"):
        for command in re.findall(r"resnet train .*", (ROOT / page).read_text()):
            used |= set(re.findall(r"--(\w+)", command))
    used &= flags_in(resnet("train", "--help_all").stdout)
    assert len(used) > 20 and used <= flags_in(resnet("train", "--help").stdout)


def test_every_flag_in_the_manual_exists(resnet):
    known = set(re.findall(r"--(\w+)", "".join(resnet(name, "--help_all").stdout for name in COMMANDS)))
    known |= {f"no{name}" for name in known} | {"help", "help_all", "x", "nox"}
    of_other_programs = {
        "all",
        "xla",
        "xla_gpu_deterministic_ops",
        "bundle",
        "rehearse",
        "avx2",
        "against",
        "network",
        "rounds",
        "only",
        "logdir",
        "data",
        "tests",
    }
    of_other_programs |= set(
        "accelerator version worker command build region display prefix install jobs seeds gpus".split()
    )
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        assert set(re.findall(r"--([a-z]\w*)", page.read_text())) - of_other_programs <= known, page.name
