"""The Python package in a process that uses PyTorch, which has its own OpenMP, oneDNN and protobuf."""

import subprocess
import sys

import pytest
from support.data import TINY_KEYWORDS


@pytest.mark.parametrize("imports", ["torch, resnet", "resnet, torch"])
def test_it_shares_a_process_with_pytorch(package, require, exported, weights, tmp_path, imports):
    require("torch")
    settings = {"data_dir": str(exported / "data"), "model_dir": "run", "train_steps": 30} | TINY_KEYWORDS
    script = f"""
import {imports}
convolve = lambda: torch.conv2d(torch.ones(8, 16, 32, 32), torch.ones(16, 16, 3, 3)).mean().item()
assert convolve() == 144
resnet.train(export_dir="export", **{settings!r})
assert convolve() == 144
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert weights(tmp_path / "run") == weights(exported / "run")
