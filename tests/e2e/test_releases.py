"""Promises that outlast a release: stored files still open, and the manual's flags exist."""

import re
import shutil
from pathlib import Path

import pytest
from support.data import idx_folder, result

ROOT = Path(__file__).parents[2]
VERSION_1 = ROOT / "tests/fixtures/version1"
COMMANDS = "train eval predict export serve convert check download bench info".split()


@pytest.mark.parametrize("name", ["run", "export"])
def test_version_1_gives_the_score_that_it_gave(resnet, tmp_path, name):
    scored = result(
        resnet("eval", "--json", "--model_dir", VERSION_1 / name, "--data_dir", idx_folder(tmp_path))
    )
    assert (scored["step"], scored["loss"]) == (20, pytest.approx(0.0408268, rel=1e-4))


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


def test_every_flag_in_the_manual_exists(resnet):
    known = set(re.findall(r"--(\w+)", "".join(resnet(name, "--help_all").stdout for name in COMMANDS)))
    known |= {f"no{name}" for name in known} | {"help", "help_all", "x", "nox"}
    of_other_programs = {
        "all",
        "xla",
        "bundle",
        "rehearse",
        "avx2",
        "rounds",
        "only",
        "logdir",
        "data",
        "tests",
    }
    of_other_programs |= set(
        "accelerator version worker command build region display prefix install jobs seeds".split()
    )
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        assert set(re.findall(r"--([a-z]\w*)", page.read_text())) - of_other_programs <= known, page.name
