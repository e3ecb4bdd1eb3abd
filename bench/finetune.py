"""Fine-tunes a pretrained ResNet with `resnet` and with PyTorch, and prints accuracy and wall time.

DATA holds train/ and validation/, each with a folder for each class. The parts:
  classifier  --fine_tune, beside logistic regression on PyTorch's features
  full        the `finetune` recipe for each seed, beside PyTorch with the settings that `resnet` resolved
  large       --fine_tune on as many 12-megapixel JPEGs, for its time alone
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from common import BENCH, CPU_PEER_ENVIRONMENT, RESNET
from PIL import Image

SCHEDULE = (
    "batch_size",
    "train_epochs",
    "learning_rate",
    "weight_decay",
    "label_smoothing",
    "batch_norm_decay",
)


def run(command: list[Any], **environment: str) -> dict[str, Any]:
    """The JSON object that the command prints, with its wall time as `seconds`."""
    start = time.monotonic()
    env = {**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1", **environment}
    output = subprocess.check_output(list(map(str, command)), env=env)
    return {**json.loads(output), "seconds": time.monotonic() - start}


def show(name: str, result: dict[str, Any]) -> float:
    print(f"{name:40}top-1 {100 * result['top1']:6.2f}%  {result['seconds']:6.1f} s", flush=True)
    return result["top1"]


def ours(options: argparse.Namespace, data: Path, *flags: str) -> dict[str, Any]:
    """Starts from an empty cache. The result also holds the run's `settings`."""
    with tempfile.TemporaryDirectory() as scratch:
        model = f"--model_dir={scratch}/run"
        train = [
            options.resnet,
            "train",
            "--json",
            model,
            "--data_dir",
            data,
            "--pretrained",
            options.pretrained,
        ]
        result = run([*train, "--device=cpu", *flags], RESNET_CACHE_DIR=f"{scratch}/cache")
        return {**result, "settings": run([options.resnet, "info", "--json", model])["settings"]}


def pytorch(options: argparse.Namespace, *flags: str) -> dict[str, Any]:
    script = [sys.executable, BENCH / "finetune_torch.py"]
    return run(
        [*script, "--data_dir", options.data, "--pretrained", options.pretrained, *flags],
        **CPU_PEER_ENVIRONMENT,
    )


def compare_classifiers(options: argparse.Namespace) -> None:
    show("resnet --fine_tune", ours(options, options.data, "--fine_tune"))
    show("PyTorch features, logistic regression", pytorch(options, "--logistic_regression"))


def compare_full_runs(options: argparse.Namespace) -> None:
    scores = []
    for seed in options.seeds:
        result = ours(options, options.data, f"--seed={seed}")
        scores.append(show(f"resnet, seed {seed}", result))
        if seed in options.pytorch_seeds:
            schedule = [f"--{name}={result['settings'][name]}" for name in SCHEDULE]
            show(f"PyTorch, seed {seed}", pytorch(options, f"--seed={seed}", *schedule))
    print(f"resnet's mean top-1: {100 * statistics.mean(scores):.2f}%")


def enlarge(photo: Path, target: Path) -> None:
    """With grain, since decoding time follows the file's size and a smooth enlargement is too small."""
    pixels = np.array(Image.open(photo).convert("RGB").resize((4000, 3000)), np.int16)
    pixels += np.random.default_rng(0).integers(-8, 9, (3000, 4000, 1), np.int16)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(target, quality=90)


def time_large_photos(options: argparse.Namespace) -> None:
    """Each folder's first photo stands for all its others, which spares minutes of encoding."""
    with tempfile.TemporaryDirectory() as scratch:
        for folder in filter(Path.is_dir, options.data.glob("*/*")):
            photos, copy = sorted(folder.iterdir()), Path(scratch) / folder.relative_to(options.data)
            copy.mkdir(parents=True)
            enlarge(photos[0], copy / "0.jpg")
            for index in range(1, len(photos)):
                os.link(copy / "0.jpg", copy / f"{index}.jpg")
        sizes = [file.stat().st_size / 1e6 for file in Path(scratch).rglob("*.jpg")]
        seconds = ours(options, Path(scratch), "--fine_tune")["seconds"]
        print(
            f"resnet --fine_tune on {len(sizes)} photos of 4000x3000, "
            f"{statistics.mean(sizes):.1f} MB each: {seconds:.1f} s"
        )


def main() -> None:
    parts = {"classifier": compare_classifiers, "full": compare_full_runs, "large": time_large_photos}
    parser = argparse.ArgumentParser(
        prog="bench/finetune", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument(
        "--pytorch_seeds", nargs="+", type=int, default=[0], help="those that PyTorch runs too"
    )
    parser.add_argument("--pretrained", default="timm/resnet18.a1_in1k", help="a timm ResNet on the hub")
    parser.add_argument("--resnet", type=Path, default=RESNET)
    options = parser.parse_args()
    run([options.resnet, "info", "--json", "--pretrained", options.pretrained])  # downloads it, off the clock
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
