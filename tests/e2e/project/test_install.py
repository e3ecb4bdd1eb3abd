"""What `cmake --install` delivers, used from outside the checkout."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", build_dir, "--prefix", folder)
    return folder


def test_a_project_finds_the_installed_library(prefix, exported, tmp_path):
    run(
        "cmake",
        "-GNinja",
        "-S",
        prefix / "share/doc/resnet/examples",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        cwd=tmp_path,
    )
    run("ninja", "embed", "check_and_calibrate", cwd=tmp_path)
    assert str(prefix) in run("ldd", tmp_path / "embed").stdout
    assert run(tmp_path / "embed", exported / "export", exported / "data/val/blue/100.jpg").stdout.startswith(
        "blue"
    )


def test_libraries_that_are_too_old_are_named_with_the_reason(tmp_path):
    for name, version in (("libcurl", "7.81.0"), ("libtiff-4", "4.3.0")):
        (tmp_path / f"{name}.pc").write_text(f"Name: {name}\nDescription: old\nVersion: {version}\n")
    command = ["cmake", "-GNinja", "-S", ROOT, "-B", tmp_path / "build"]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PKG_CONFIG_PATH": tmp_path}
    )
    assert done.returncode == 1
    assert re.findall(r"(\S+) is ([\d.]+), and ([\d.]+) is needed: \w", done.stderr) == [
        ("libcurl", "7.81.0", "7.85"),
        ("libtiff-4", "4.3.0", "4.5"),
    ]


def test_the_command_starts_without_mpi(prefix):
    assert "libmpi" not in run("ldd", prefix / "bin/resnet").stdout


def test_the_version_names_the_commit_and_the_options(prefix):
    text = run(prefix / "bin/resnet", "--version").stdout
    assert re.fullmatch(r"resnet [\d.]+ \(commit \S+; with(out)? XLA, .*MPI\)\n", text)
    if (ROOT / ".git").exists():
        run("git", "cat-file", "-e", re.search(r"commit (\w+)", text)[1], cwd=ROOT)


def test_the_man_page_has_an_entry_for_every_flag(prefix, resnet):
    page = run("groff", "-man", "-Tascii", "-ww", "-P-cbou", prefix / "share/man/man1/resnet.1")
    assert page.stderr == ""
    for command in ("train", "serve", "convert"):
        flags = re.findall(r"^  (--\w+)", resnet(command, "--help_all").stdout, re.M)
        assert flags and set(flags) <= set(re.findall(r"^ {7}(--\w+)", page.stdout, re.M))


@pytest.mark.parametrize("words, expected", [("e", "eval export"), ("train --train_e", "--train_epochs")])
def test_completion(prefix, words, expected):
    script = f'source "$0"; COMP_WORDS=(resnet {words}); COMP_CWORD={len(words.split())}; '
    script += '_resnet "$1" "${COMP_WORDS[-1]}"; echo "${COMPREPLY[*]}"'
    files = [prefix / "share/bash-completion/completions/resnet", prefix / "bin/resnet"]
    assert run("bash", "-c", script, *files).stdout.strip() == expected
