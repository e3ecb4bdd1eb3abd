"""The examples, each optional part of a custom model, and the public functions against the commands."""

import re
import shutil
import subprocess
import textwrap
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from support.data import class_folders, idx_folder, result, split_folders, write
from support.decisions import SHORT, json_lines, overlapping_folders
from support.serving import b64
from support.torch_weights import made_up_weights, save_model, timm_config

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_a_program_fine_tunes_twice_with_its_own_loss_and_stops_a_third_run(
    resnet, weights, exported, tmp_path
):
    photos = split_folders(tmp_path / "photos")
    done = resnet(photos, tmp_path, exported / "run", program="examples/fine_tune")
    assert re.findall(r"gamma (\d): top-1 (\S+)", done.stdout) == [("1", "1"), ("2", "1")]
    assert done.stderr.count("The body is pretrained") == 2
    assert weights(tmp_path / "gamma1") != weights(tmp_path / "gamma2")
    [step] = re.findall(r"stopped at step (\d+)", done.stdout)
    assert int(step) > 0 and (tmp_path / f"stopped/model-{step}.safetensors").exists()
    assert weights(tmp_path / "export") == weights(tmp_path / "gamma1")


@pytest.mark.parametrize("on_xla", [False, True])
def test_flowers_go_from_jpegs_to_an_endpoint(
    resnet, serve, shared_data, build_dir, request, tmp_path, on_xla
):
    device = request.getfixturevalue("xla") if on_xla else "cpu"
    flowers = shared_data("flowers")
    arguments = [flowers, tmp_path, "--json", "--device", device]
    done = resnet(
        *arguments, program=EXAMPLES / "flowers/run", env={"FLOWERS": str(build_dir / "examples/flowers")}
    )
    assert "TFRecord" in done.stderr
    assert result(done)["examples"] == 400 and result(done)["top1"] > 0.45  # chance is 0.2
    photo = min(flowers.glob("validation/*/*"))
    status, answer = serve(base=tmp_path / "export").predict({"instances": [b64(photo.read_bytes())]})
    predicted = result(resnet("predict", "--json", "--model_dir", tmp_path / "run", photo))
    assert status == 200
    assert max(answer["predictions"][0]["probabilities"]) == pytest.approx(
        predicted["probabilities"][0], abs=1e-4
    )


def test_flowers_has_the_originals_shape_and_records_its_options(resnet, tmp_path):
    flags = [
        "train",
        "--use_synthetic_data",
        "--num_label_classes",
        5,
        "--model_dir",
        tmp_path,
        "--mode=train",
    ]
    done = resnet(*flags, "--batch_size", 2, "--train_steps", 1, program="examples/flowers")
    parameters = (75 + 1) * 10 + (250 + 1) * 20 + (109_520 + 1) * 300 + 301 * 5
    assert f"{parameters} parameters, on 299x299" in done.stderr
    assert (
        "--nfil1 was 10 and is now 12"
        in resnet(*flags, "--nfil1", 12, program="examples/flowers", status=1).stderr
    )


def test_embed_answers_as_predict_does(resnet, exported):
    photo = exported / "data/val/green/100.jpg"
    expected = result(resnet("predict", "--json", "--model_dir", exported / "run", photo))
    lines = resnet(exported / "export", photo, program="examples/embed").stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == expected["labels"]
    assert [float(line.split("\t")[1]) for line in lines] == pytest.approx(
        expected["probabilities"], abs=1e-5
    )
    notes = exported / "run/settings.yaml"
    assert str(notes) in resnet(exported / "export", notes, program="examples/embed", status=1).stderr


@pytest.mark.parametrize("on_xla", [False, True])
def test_squeeze_and_excitation_learns(resnet, request, tmp_path, on_xla):
    flags = [
        "--data_dir",
        idx_folder(tmp_path / "data"),
        "--model_dir",
        tmp_path / "run",
        "--train_steps",
        60,
    ]
    flags += ["--device", request.getfixturevalue("xla") if on_xla else "cpu"]
    assert result(resnet("train", "--json", *flags, program="examples/squeeze_excite"))["top1"] == 1


def test_the_manuals_program_checks_converts_calibrates_and_predicts(resnet, tmp_path):
    source = (EXAMPLES / "check_and_calibrate.cc").read_text()
    section = (EXAMPLES.parent / "docs/library.md").read_text().split("## Checking")[1].split("\n## ")[0]
    snippets = re.findall(r"```cpp\n(.*?)```", section, re.S)
    assert len(snippets) == 2 and all(textwrap.indent(snippet, "  ") in source for snippet in snippets)

    photos, run = overlapping_folders(tmp_path / "photos"), tmp_path / "run"
    resnet("train", "--data_dir", photos, "--model_dir", run, *SHORT)
    damaged, photo = write(photos / "train/red/0.png", b"damaged"), photos / "test/blue/1.png"
    done = resnet(photos, tmp_path / "shards", run, "red", photo, program="examples/check_and_calibrate")
    predicted = result(resnet("predict", "--json", "--model_dir", run, photo))
    problem, converted, label, _ = done.stdout.splitlines()
    assert problem.startswith(f"{damaged}: ") and converted.startswith("89 training images")
    assert label == predicted["labels"][0] and predicted["unknown"] is False
    assert done.stderr == ""


@pytest.fixture
def library(resnet):
    """library("--check", ...) is the rows that a program of the public headers prints, and nothing else."""

    def rows(*arguments):
        done = resnet(*arguments, program="tests/library_answers")
        assert done.stderr == ""
        return [line.split("\t") for line in done.stdout.splitlines()]

    return rows


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("network") / "model", made_up_weights(), timm_config())


def test_check_finds_what_the_command_finds(resnet, library, network, tmp_path):
    data = tmp_path / "data"
    class_folders(data / "train", 10)
    class_folders(data / "val", 3, first=100)
    (data / "train/red/3.jpg").rename(data / "train/blue/was-red.jpg")
    shutil.copy(data / "train/green/1.jpg", data / "val/green/copy.jpg")
    write(data / "train/blue/0.jpg", b"damaged")
    flags = ["--data_dir", data, "--pretrained", network, "--report", tmp_path / "command.html"]
    found = result(resnet("check", "--json", *flags, status=1))
    counts = [list(map(str, row.values())) for row in found["counts"]]
    problems = [[problem["file"], problem["kind"], problem["message"]] for problem in found["problems"]]
    assert {kind for _, kind, _ in problems} >= {"unreadable", "duplicate", "suspect_label", "near_duplicate"}
    assert library("--check", data, network, tmp_path / "library.html") == counts + problems
    assert (tmp_path / "library.html").read_text() == (tmp_path / "command.html").read_text()


def test_convert_writes_what_the_command_writes(resnet, library, tmp_path):
    data = split_folders(tmp_path / "data")
    write(data / "train/blue/0.jpg", b"damaged")
    flags = ["--data_dir", data, "--output_dir", tmp_path / "command", "--max_side=16", "--train_shards=2"]
    counts = result(resnet("convert", "--json", *flags))
    assert library("--convert", data, tmp_path / "library") == [list(map(str, counts.values()))]
    ours, theirs = (
        {path.name: path.read_bytes() for path in (tmp_path / name).iterdir() if path.name != ".resnet-lock"}
        for name in ("library", "command")
    )
    assert ours == theirs and "train-00001-of-00002" in ours and counts["skipped"] == 1


def test_a_classifier_of_pretrained_weights_gives_the_commands_views_and_embeddings(
    resnet, library, network, tmp_path
):
    class_folders(tmp_path / "photos", 2)
    flags = ["--pretrained", network, "--tta", "--embeddings", tmp_path / "rows.npy"]
    printed = json_lines(resnet("predict", "--json", *flags, tmp_path / "photos"))
    rows = library("--predict", network, tmp_path / "photos")
    assert [(file, label, float(probability)) for file, label, probability, _ in rows] == [
        (row["file"], row["labels"][0], pytest.approx(row["probabilities"][0], abs=1e-6)) for row in printed
    ]
    embeddings = np.array([row[3].split() for row in rows], np.float32)
    np.testing.assert_array_equal(embeddings, np.load(tmp_path / "rows.npy"))


@pytest.fixture
def custom(resnet, tmp_path):
    def run(command, *flags, **options):
        return resnet(
            command, "--json", "--model_dir", tmp_path, *flags, program="tests/custom_parts", **options
        )

    return run


def test_own_input_loss_penalty_metric_and_hook(custom):
    done = custom("train", "--penalty", 3)
    # From zero weights, the squared error against a one-hot target is 1.
    assert re.search(r"hook step 1 accuracy=\S+ learning_rate=\S+ loss=4\n", done.stderr)
    assert re.findall(r"hook step (\d+)", done.stderr) == [str(step) for step in range(1, 61)]
    assert re.search(r"hook evaluation 60 .*mean_label=0.428571", done.stderr)
    for scores in (result(done), result(custom("eval"))):
        assert (scores["examples"], scores["top1"]) == (7, 1)
        assert scores["metrics"] == {"mean_label": pytest.approx(3 / 7)}


def test_a_hook_ends_the_run_with_an_evaluation(custom, tmp_path):
    assert result(custom("train", "--stop_at", 17))["step"] == 17
    assert (tmp_path / "model-17.safetensors").exists()


def test_a_models_defaults_choose_the_device_threads_and_mode(resnet, custom):
    defaults = {"CUSTOM_DEFAULTS": "device=cpu threads=1 mode=train"}
    for flags in (["--max_train_steps", 5], []):  # a new run, and then the same one resumed
        done = custom("train", *flags, env=defaults)
        assert ", 1 thread" in done.stderr and "top1" not in result(done)
    assert "top1" in result(custom("train", "--mode", "train_and_eval", env=defaults))
    assert (
        "cannot use the device gpu"
        in custom("train", env={"CUSTOM_DEFAULTS": "device=gpu", "CUDA_VISIBLE_DEVICES": ""}, status=1).stderr
    )


def test_a_failing_input_function_is_named_and_the_run_saves(custom, tmp_path):
    done = custom(
        "train", "--failing", 101, "--norandom_flip", status=1
    )  # or the trial of mirroring meets it first
    assert "training example 101: the database is away" in done.stderr
    assert list(tmp_path.glob("model-*"))


def test_the_public_headers_stand_alone():
    root = EXAMPLES.parent / "include"
    headers = sorted(root.glob("resnet/*"))
    for header in headers:
        for name in re.findall(r"#include (\S+)", header.read_text()):
            assert re.fullmatch(r'<[a-z_]+>|"resnet/[a-z_]+\.h"', name), f"{header} includes {name}"
    subprocess.run(["c++", "-std=c++20", "-fsyntax-only", "-xc++", f"-I{root}", *headers], check=True)


def test_no_two_types_of_the_library_share_a_name():
    """Two definitions of one name link in silence, and then one type's functions run on the other."""
    root = EXAMPLES.parent
    defined = defaultdict(set)
    for path in [*root.glob("include/**/*.h"), *root.glob("src/**/*.h"), *root.glob("src/**/*.cc")]:
        text = re.sub(r"^namespace \{.*?^\}  // namespace$", "", path.read_text(), flags=re.M | re.S)
        namespaces = tuple(re.findall(r"^namespace (\S+) \{", text, re.M))
        for name in re.findall(r"^(?:struct|class|enum class|using) (\w+)(?: : [^{;]*)? [{=]", text, re.M):
            defined[namespaces, name].add(str(path.relative_to(root)))
    assert defined[("resnet",), "Prediction"] == {"include/resnet/classifier.h"}
    assert {name: paths for name, paths in defined.items() if len(paths) > 1} == {}
