"""The Python package among other programs: a type checker, a notebook and TensorFlow."""

import subprocess
import sys

import pytest
from support.data import TINY_KEYWORDS

MISTAKES = """\
import resnet
resnet.train(data_dir="photos", model_dir="run", train_epochs=2, optimizer="adamw", freeze=["stem"])
resnet.train(train_epoch=2)
resnet.train(batch_size="8")
resnet.train(optimizer="sdg")
resnet.export(format=["onnx", "tflite"])
resnet.load("run").predict("photo.jpg")[0].lable
resnet.evaluate(model_dir="run").examples.upper()
"""


def test_mypy_finds_wrong_keywords_and_fields(package, require, tmp_path):
    require("mypy")
    (tmp_path / "mistakes.py").write_text(MISTAKES)
    command = [sys.executable, "-m", "mypy", "--no-error-summary", "mistakes.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    errors = [line.split(":")[:2] for line in done.stdout.splitlines() if ": error:" in line]
    assert errors == [["mistakes.py", str(line)] for line in range(3, 9)], done.stdout


def test_a_notebook_shows_a_bar_and_interrupts_a_run(package, require, exported, tmp_path):
    require("ipykernel")
    kernel, client = require("jupyter_client.manager").start_new_kernel(cwd=str(tmp_path))
    settings = {"data_dir": str(exported / "data"), "model_dir": "run", "train_steps": 10**6} | TINY_KEYWORDS
    shown = []

    def interrupt_at_the_bar(message):
        text = message["content"].get("text", "")
        if "Training:" in text and not any("Training:" in earlier for earlier in shown):
            kernel.interrupt_kernel()
        shown.append(text)

    try:
        cell = f"import resnet; resnet.train(**{settings!r})"
        reply = client.execute_interactive(cell, output_hook=interrupt_at_the_bar, timeout=300)
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        assert "and saved" in "".join(shown)
        assert client.execute_interactive("resnet.load('run')", timeout=300)["content"]["status"] == "ok"
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


@pytest.mark.parametrize("imports", ["tensorflow, resnet", "resnet, tensorflow"])
def test_it_shares_a_process_with_tensorflow(package, require, exported, weights, tmp_path, imports):
    require("tensorflow")
    settings = {"data_dir": str(exported / "data"), "model_dir": "run", "train_steps": 30} | TINY_KEYWORDS
    script = f"""
import {imports}
photo = open({str(exported / "data/val/blue/100.jpg")!r}, "rb").read()
folder = resnet.train(export_dir="export", **{settings!r}).export_path
signature = tensorflow.saved_model.load(folder).signatures["serving_default"]
theirs = signature(image_bytes=tensorflow.constant([photo]))["probabilities"].numpy().max()
assert abs(resnet.load(folder).predict(photo)[0].probability - theirs) < 0.002
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert weights(tmp_path / "run") == weights(exported / "run")
