"""The manual's conversion of Parquet files, with Hugging Face's own library."""

import json
import re
import subprocess
import sys
from pathlib import Path

from PIL import Image

PAGE = Path(__file__).parents[2] / "docs/data.md"


def test_parquet_becomes_class_folders(require, resnet, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
    datasets = require("datasets")
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["ash", "birch"]))
    for split, shades in (("train", range(6)), ("validation", range(6, 10))):
        rows = {"image": [Image.new("L", (8, 8), n) for n in shades], "label": [n % 2 for n in shades]}
        datasets.Dataset.from_dict(rows, features).to_parquet(tmp_path / f"FOLDER/{split}.parquet")
    [program] = re.findall(r"```python\n([^`]*import datasets.*?)```", PAGE.read_text(), re.S)
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    found = json.loads(resnet("check", "--json", "--data_dir", tmp_path / "photos").stdout)
    assert (found["train"], found["validation"], found["classes"]) == (6, 4, ["ash", "birch"])
