"""Promises that outlast a release: stored files still open, and the manual's flags exist."""

import re
import shutil
from pathlib import Path

import pytest
from support.data import idx_folder, result, write
from support.decisions import CALIBRATED_EXPORT, STRIPES, json_lines, leaves
from support.layouts import misread_by_version_1

ROOT = Path(__file__).parents[3]
VERSION_1 = ROOT / "tests/fixtures/version1"
COMMANDS = "train eval calibrate predict export serve convert check download cache bench info".split()


@pytest.mark.parametrize("name", ["run", "export"])
def test_version_1_gives_the_score_that_it_gave(resnet, tmp_path, name):
    scored = result(
        resnet("eval", "--json", "--model_dir", VERSION_1 / name, "--data_dir", idx_folder(tmp_path))
    )
    assert (scored["step"], scored["loss"]) == (20, pytest.approx(0.0408268, rel=1e-4))


def test_version_3_decides_as_it_did(resnet, tmp_path):
    leaves(tmp_path)
    files = [write(tmp_path / "stripes.png", STRIPES), tmp_path / "5.png"]
    stripes, leaf = json_lines(resnet("predict", "--json", "--model_dir", CALIBRATED_EXPORT, *files))
    assert (stripes["unknown"], leaf["unknown"]) == (True, False)
    assert (leaf["labels"], leaf["present"]) == (["miner", "rust", "phoma"], [True, True, False])
    assert leaf["probabilities"] == pytest.approx([0.98961, 0.43049, 0.00527], abs=1e-4)


def test_an_int8_export_answers_as_it_did(resnet, tmp_path):
    stripes = write(tmp_path / "stripes.png", STRIPES)
    row = result(resnet("predict", "--json", "--model_dir", ROOT / "tests/fixtures/int8/export", stripes))
    assert (row["labels"], row["probabilities"]) == (
        ["red", "blue", "green"],
        pytest.approx([0.537, 0.2331, 0.2299], abs=2e-3),
    )


def test_version_1_resumes_exports_and_serves(resnet, serve, tmp_path):
    flags = [
        "--model_dir",
        shutil.copytree(VERSION_1 / "run", tmp_path / "run"),
        "--export_dir",
        tmp_path / "export",
    ]
    done = resnet("train", "--json", *flags, "--data_dir", idx_folder(tmp_path / "data"))
    assert "Resuming from step 20" in done.stderr
    assert result(done)["loss"] == pytest.approx(0.0516871, rel=1e-3)
    assert serve(base=VERSION_1 / "export").states() == {1: "AVAILABLE"}


def test_a_stopped_version_1_run_ends_where_it_would_have_and_its_settings_repeat_it(
    resnet, weights, tmp_path
):
    data = ["--json", "--data_dir", idx_folder(tmp_path / "data")]
    stopped = shutil.copytree(VERSION_1 / "stopped", tmp_path / "stopped")
    again = ["--config", VERSION_1 / "stopped/settings.yaml", "--model_dir", tmp_path / "again"]
    for flags in (["--model_dir", stopped], again):
        ended = result(resnet("train", *data, *flags))
        # The release's own figures. Another instruction set rounds differently, so no hash can stand here.
        assert (ended["step"], ended["loss"]) == (30, pytest.approx(0.206593, rel=1e-3))
    resnet("train", *data, *again, "--clean", "--batch_size", 16)
    settings = result(resnet("info", "--json", "--model_dir", tmp_path / "again"))["settings"]
    assert (settings["learning_rate"], settings["micro_batch_size"]) == ("0.025", "16")


def test_a_version_1_run_goes_on_with_the_examples_that_it_began_with(resnet, tmp_path):
    data = ["--json", "--data_dir", misread_by_version_1(tmp_path / "data")]
    assert result(resnet("check", *data))["classes"] == ["0", "1"]
    run = ["--model_dir", shutil.copytree(VERSION_1 / "folders", tmp_path / "run")]
    for command in ("train", "eval"):
        scored = result(resnet(command, *data, *run))
        assert (scored["step"], scored["examples"]) == (20, 4)
        assert scored["loss"] == pytest.approx(0.171588, rel=1e-3)


@pytest.mark.parametrize(
    "line", (VERSION_1 / "flags.txt").read_text().splitlines(), ids=lambda line: line.split(":")[0]
)
def test_no_flag_of_version_1_is_lost(resnet, line):
    command, released = line.split(":")
    help_text = resnet(command, "--help_all").stdout
    aliases = re.findall(r"Also\s+((?:--\w+,?\s*)+)\.", help_text)
    offered = re.findall(r"^  --(\w+)", help_text, re.M) + re.findall(r"\w+", " ".join(aliases))
    assert set(released.split()) <= set(offered)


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
