"""An export's folder, and our own file in it. tests/interop has other runtimes run the other two."""

import resource
import shutil
import time
from pathlib import Path

import pytest
from support.data import TINY, result, write

ONNX_FILES = {"model.onnx", "model_with_preprocessing.onnx"}


@pytest.fixture
def export(resnet, exported, tmp_path):
    folders = ["--model_dir", exported / "run", "--export_dir", tmp_path / "export"]
    return lambda *flags, **options: resnet("export", "--json", *folders, *flags, **options)


def test_the_version_is_the_time_or_one_above_the_highest(export, tmp_path):
    before = int(time.time())
    done = export()
    first = Path(result(done)["path"])
    assert before <= int(first.name) <= time.time()
    sizes = {path.name: path.stat().st_size for path in first.iterdir()}
    assert set(sizes) == {"saved_model.pb", *ONNX_FILES, "model.safetensors"}
    assert result(done)["bytes"] == sizes and all(f"Wrote {name}: " in done.stderr for name in sizes)
    assert all(word in done.stderr for word in ("JPEG", "PNG", "opaque GIF"))
    (tmp_path / "export/0099999999999").mkdir()
    write(tmp_path / "export/100000000000", b"a file of the user's")
    second = Path(result(export("--format", "onnx"))["path"])
    assert (second.name, {path.name for path in second.iterdir()}) == ("100000000001", ONNX_FILES)
    assert len(list(second.parent.iterdir())) == 4


def test_our_file_answers_as_the_run_does_and_keeps_no_path_of_the_trainer(resnet, exported):
    def predicted(model):
        return resnet("predict", "--json", "--model_dir", model, exported / "data/val").stdout

    [file] = exported.glob("export/*/model.safetensors")
    assert (
        predicted(exported / "export")
        == predicted(file.parent)
        == predicted(file)
        == predicted(exported / "run")
    )
    assert str(exported).encode() not in file.read_bytes()
    assert file.stat().st_size < 0.8 * (exported / "run/model-30.safetensors").stat().st_size


def test_a_failed_export_leaves_no_version(export, tmp_path):
    assert "--format takes" in export("--format", "keras", status=2).stderr
    small_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))}
    assert "saved_model.pb" in export(status=1, **small_files).stderr
    assert list((tmp_path / "export").iterdir()) == []


def test_train_checks_the_export_folder_before_its_first_step(resnet, exported, tmp_path):
    blocked = write(tmp_path / "file", b"") / "export"
    flags = ["--data_dir", exported / "data", "--model_dir", tmp_path / "run", "--export_dir", blocked, *TINY]
    assert str(blocked) in resnet("train", *flags, status=1).stderr
    assert not (tmp_path / "run").exists()


def test_a_finished_run_exports_when_asked_later(resnet, exported, weights, tmp_path):
    run = shutil.copytree(exported / "run", tmp_path / "run")
    path = result(resnet("train", "--json", "--model_dir", run, "--export_dir", tmp_path / "e"))[
        "export_path"
    ]
    assert weights(path) == weights(run)
