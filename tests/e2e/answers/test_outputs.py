"""No output replaces a file of another kind."""

import shutil

import pytest
from support.data import write

OUTPUTS = {
    "report": ("eval", "--report", "out.html"),
    "predictions": ("eval", "--predictions", "out.csv"),
    "curves": ("eval", "--curves", "out.csv"),
    "findings": ("check", "--report", "out.html"),
    "embeddings": ("predict", "--embeddings", "out.npy"),
}


@pytest.mark.parametrize("output", OUTPUTS)
def test_an_output_replaces_only_its_own_kind(resnet, exported, tmp_path, output):
    command, flag, name = OUTPUTS[output]
    sources = {
        "eval": ["--model_dir", exported / "run"],
        "check": ["--pretrained", exported / "run", "--data_dir", exported / "data"],
        "predict": ["--model_dir", exported / "run", exported / "data/val"],
    }
    path = tmp_path / name
    arguments = [command, *sources[command], flag, path]
    for content in ((exported / "run/model-30.safetensors").read_bytes(), b"<!doctype html>mine", b"f"):
        write(path, content)
        assert "would be lost" in resnet(*arguments, status=1).stderr
        assert path.read_bytes() == content

    write(path, b"")
    resnet(*arguments)
    first = path.read_bytes()
    resnet(*arguments)
    assert first and path.read_bytes() == first


def test_a_report_does_not_overwrite_the_checkpoint(resnet, exported, tmp_path):
    run = shutil.copytree(exported / "run", tmp_path / "run")
    done = resnet("eval", "--model_dir", run, "--report", run / "model-30.safetensors", status=1)
    assert "Scoring" not in done.stderr
    resnet("eval", "--model_dir", run)


def test_a_heat_map_does_not_overwrite_another_kind_of_file(resnet, exported, tmp_path):
    notes = write(tmp_path / "100.jpg.heatmap.jpg", b"notes")
    photo = exported / "data/val/blue/100.jpg"
    done = resnet("predict", "--model_dir", exported / "run", "--heatmaps", tmp_path, photo, status=1)
    assert "would be lost" in done.stdout + done.stderr and notes.read_bytes() == b"notes"
