"""Runs `resnet train` with no flags, beside SigLIP 2 and LogisticRegressionCV in PyTorch.

The parts:
  accuracy   both sides on each task of bench/finetune, at the images' own size
  speed      both sides in turn on the flowers, and our second run after 50 more photos
  growth     our time and memory on a tenth of the coffee symptoms, and on all of them
  intervals  how often the printed interval of 150 flowers holds the score on the others; shuffled labels
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from common import BENCH, CPU_PEER_ENVIRONMENT, RESNET
from finetune_tasks import TASKS

Result = dict[str, Any]
Labelled = list[tuple[Path, str]]


def run(command: list[Any], **environment: str) -> Result:
    """The JSON object that the command prints, with its wall time and its peak memory."""
    start = time.monotonic()
    env = {**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1", **environment}
    with subprocess.Popen(list(map(str, command)), env=env, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return {**json.loads(output), "seconds": time.monotonic() - start, "gib": usage.ru_maxrss / 2**20}


def ours(options: argparse.Namespace, data: Path, folder: Path, cache: Path | None = None) -> Result:
    """Without a `cache`, it keeps its features in `folder`."""
    command = [options.resnet, "train", data, "--json", "--device=cpu", f"--model_dir={folder}/run"]
    return run(command, RESNET_CACHE_DIR=str(cache or folder / "cache"))


def pytorch(options: argparse.Namespace, data: Path) -> Result:
    script = [sys.executable, BENCH / "choose_torch.py"]
    return run([*script, "--data_dir", data, "--dtype", options.peer_dtype], **CPU_PEER_ENVIRONMENT)


def labelled(*splits: Path) -> Labelled:
    return [(photo, photo.parent.name) for split in splits for photo in sorted(split.glob("*/*"))]


def as_folders(photos: Labelled, folder: Path) -> Path:
    for photo, name in photos:
        (folder / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder / name)
    return folder


def compare_accuracy(options: argparse.Namespace, scratch: Path) -> None:
    print("| Task | Chosen | Ours | PyTorch |\n|---|---|---|---|", flush=True)
    scores = []
    for name in options.tasks:
        TASKS[name].write(options.data, scratch / name / "data", options.hold_out)
        result = ours(options, scratch / name / "data", scratch / name, options.cache or scratch / "cache")
        scores.append((100 * result["top1"], 100 * pytorch(options, scratch / name / "data")["top1"]))
        chosen = next(each for each in result["candidates"] if each["chosen"])
        way = ", ".join(chosen[key] for key in ("pretrained", "features", "resize_mode"))
        print(f"| {name} | {way} | {scores[-1][0]:.1f} | {scores[-1][1]:.1f} |", flush=True)
    our_mean, their_mean = map(statistics.mean, zip(*scores, strict=True))
    print(f"| mean | | {our_mean:.1f} | {their_mean:.1f} |")


def seconds_after_more_photos(options: argparse.Namespace, data: Path, folder: Path, seed: int) -> float:
    """`folder` has the features of `data`. Bytes after a JPEG's end make it a new photo."""
    grown = shutil.copytree(data, folder / "grown")
    ours(options, grown, folder / "again", folder / "cache")
    for photo, name in random.Random(seed).sample(labelled(data / "train"), 50):
        (grown / "train" / name / f"new-{photo.name}").write_bytes(photo.read_bytes() + b"new")
    return float(ours(options, grown, folder / "again", folder / "cache")["seconds"])


def compare_speed(options: argparse.Namespace, scratch: Path) -> None:
    flowers = options.data / "flowers"
    ratios, shares = [], []
    for turn in range(options.rounds):
        first, peer = ours(options, flowers, scratch / str(turn)), pytorch(options, flowers)
        ratios.append(first["seconds"] / peer["seconds"])
        for side, result in (("resnet", first), ("PyTorch", peer)):
            print(
                f"{side:8} {result['top1']:.2%} in {result['seconds']:.1f} s and {result['gib']:.2f} GiB",
                flush=True,
            )
        again = seconds_after_more_photos(options, flowers, scratch / str(turn), seed=turn)
        shares.append(again / first["seconds"])
        print(f"After 50 more photos: {again:.1f} s", flush=True)
    print(f"Our time over PyTorch's: {statistics.median(ratios):.2f}")
    print(f"The second run over the first: {statistics.median(shares):.2f}")


def measure_growth(options: argparse.Namespace, scratch: Path) -> None:
    photos = labelled(options.data / "coffee/symptom/train")
    for count in (len(photos) // 10, len(photos)):
        data = as_folders(random.Random(0).sample(photos, count), scratch / f"{count}/data")
        result = ours(options, data, scratch / str(count))
        print(f"{count} images: {result['seconds']:.1f} s and {result['gib']:.2f} GiB", flush=True)


def check_intervals(options: argparse.Namespace, scratch: Path) -> None:
    photos = labelled(options.data / "flowers/train", options.data / "flowers/validation")
    cache = options.cache or scratch / "cache"
    held = 0
    for seed in range(options.samples):
        folder, shuffled = scratch / str(seed), random.Random(seed).sample(photos, len(photos))
        printed = ours(options, as_folders(shuffled[:150], folder / "data"), folder, cache)
        # As a validation split, the others have no say, and their features come from the store.
        as_folders(shuffled[:150], folder / "split/train")
        as_folders(shuffled[150:], folder / "split/validation")
        real = ours(options, folder / "split", folder / "scored", cache)["top1"]
        low, high = printed["top1_interval"]
        held += low <= real <= high
        print(f"{printed['top1']:.1%} ({low:.1%} to {high:.1%}); on the others {real:.1%}", flush=True)
        shutil.rmtree(folder)
    print(f"The interval held {held} times of {options.samples}.")

    names = random.Random(0).sample([name for _, name in photos], len(photos))
    mislabelled = [(photo, name) for (photo, _), name in zip(photos, names, strict=True)][::5]
    result = ours(options, as_folders(mislabelled, scratch / "shuffled/data"), scratch / "shuffled", cache)
    print(
        f"With shuffled labels: {result['top1']:.1%}, where the commonest has {result['majority_share']:.1%}"
    )


def main() -> None:
    parts = {
        "accuracy": compare_accuracy,
        "speed": compare_speed,
        "growth": measure_growth,
        "intervals": check_intervals,
    }
    parser = argparse.ArgumentParser(
        prog="bench/choose", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    shared_data = BENCH.parent.parent / "shared" / "data"
    has_bf16 = any(flag in Path("/proc/cpuinfo").read_text() for flag in ("avx512_bf16", "amx_bf16"))
    parser.add_argument("--data", type=Path, default=shared_data, help="holds flowers/, coffee/ and cifar10/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--hold_out", action="store_true", help="score held-out training images, to tune on")
    parser.add_argument("--rounds", type=int, default=3, help="of the part speed")
    parser.add_argument("--samples", type=int, default=20, help="of the part intervals")
    parser.add_argument("--cache", type=Path, help="keeps our features between runs that are not timed")
    parser.add_argument("--peer_dtype", choices=["bf16", "fp32"], default="bf16" if has_bf16 else "fp32")
    parser.add_argument("--resnet", type=Path, default=RESNET)
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](options, Path(scratch))


if __name__ == "__main__":
    main()
