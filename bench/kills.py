"""Kills a fine-tuning run at random moments, and compares its weights with those of an unbroken one.

A run first fits its classifier and then trains all layers. Each is killed and started again until it ends,
and new runs follow until enough kills have landed.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from common import RESNET
from PIL import Image

SMALL = ["--resnet_size", "8", "--width", "0.5", "--batch_size", "8"]
FINE_TUNING = ["--train_steps", "150", "--batch_size", "8", "--steps_per_eval", "25", "--ema_decay", "0.9"]
FINE_TUNING += ["--save_checkpoints_steps", "4", "--stochastic_depth", "0.1"]


def write_photos(root: Path, classes: str) -> Path:
    """The classes differ so little that training goes on gaining, and the run keeps a late step."""
    for index, name in enumerate(classes):
        for split, count in (("train", 40), ("val", 20)):
            (root / split / name).mkdir(parents=True)
            for number in range(count):
                noise = np.random.default_rng([ord(name), count, number]).integers(0, 200, (24, 24, 3))
                noise[:: index + 2] += 25
                Image.fromarray(noise.astype(np.uint8)).save(root / split / name / f"{number}.jpg")
    return root


def start(*arguments: str | Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen([RESNET, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def finish(process: subprocess.Popen[bytes]) -> bytes:
    output, messages = process.communicate()
    if process.returncode != 0:
        sys.exit(f"a run failed:\n{messages.decode()}")
    return output


def hashes(run: Path) -> list[str]:
    """Of the model that the run chose, of its last step, and of its export."""
    last = max(run.glob("model-*.safetensors"), key=lambda path: int(path.stem.removeprefix("model-")))
    return [
        json.loads(finish(start("info", "--json", "--model_dir", model)))["weights_sha256"]
        for model in (run, last, run / "export")
    ]


def phase_of(run: Path) -> str:
    return "all layers" if any(run.glob("model-*")) else "classifier"


def time_unbroken(command: list[str | Path], run: Path) -> dict[str, float]:
    """Returns the longest that a process should live in each phase, for the phase to take several kills."""
    began, process = time.monotonic(), start(*command)
    while process.poll() is None and phase_of(run) == "classifier":
        time.sleep(0.001)
    first = time.monotonic() - began
    finish(process)
    return {"classifier": 1.15 * first, "all layers": 0.3 * (time.monotonic() - began - first)}


def run_with_kills(
    command: list[str | Path], run: Path, lifetimes: dict[str, float], chance: random.Random
) -> Counter[str]:
    kills: Counter[str] = Counter()
    while True:
        # Lives grow, so that a run ends on a machine that has become slower too.
        process, phase = start(*command), phase_of(run)
        try:
            process.wait(chance.uniform(0, lifetimes[phase] * (1 + kills[phase] / 50)))
        except subprocess.TimeoutExpired:
            process.kill()
        if process.wait() >= 0:
            finish(process)
            return kills
        process.communicate()
        kills[phase_of(run)] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        os.environ["RESNET_CACHE_DIR"] = str(root / "cache")
        pretraining: list[str | Path] = ["--data_dir", write_photos(root / "first", "ab"), *SMALL]
        finish(start("train", *pretraining, "--model_dir", root / "body", "--train_steps", "30"))
        run = root / "run"
        command: list[str | Path] = [
            "train",
            "--data_dir",
            write_photos(root / "second", "cde"),
            *FINE_TUNING,
        ]
        command += ["--pretrained", root / "body", "--model_dir", run, "--export_dir", run / "export"]
        lifetimes = time_unbroken(command, run)
        expected = hashes(run)
        kills: Counter[str] = Counter()
        runs = 0
        while kills.total() < options.kills:
            shutil.rmtree(run)
            kills += run_with_kills(command, run, lifetimes, chance)
            runs += 1
            if (found := hashes(run)) != expected:
                sys.exit(f"run {runs} ended at {found}, and the unbroken one at {expected}")
            if left := [*run.glob(".resnet-unfinished-*"), *run.glob("export/temp-*")]:
                sys.exit(f"run {runs} left {left}")
    print(f"{kills.total()} kills in {runs} runs: {dict(kills)}. Each ended at the unbroken run's weights.")


if __name__ == "__main__":
    main()
