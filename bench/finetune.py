"""Fine-tunes with `resnet` and with a plain timm script, and prints accuracy and wall time.

The parts:
  suite       on each task: --fine_tune, the default for each seed, and timm at each of three rates
  classifier  --fine_tune on the flowers, beside logistic regression on PyTorch's features
  large       --fine_tune on as many 12-megapixel JPEGs, for its time alone
Flags that this program does not know go to the suite's `resnet train`.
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
from finetune_tasks import TASKS
from PIL import Image

Result = dict[str, Any]


def run(command: list[Any], **environment: str) -> Result:
    """The JSON object that the command prints, with its wall time as `seconds`."""
    start = time.monotonic()
    env = {**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1", **environment}
    output = subprocess.check_output(list(map(str, command)), env=env)
    return {**json.loads(output), "seconds": time.monotonic() - start}


def ours(options: argparse.Namespace, data: Path, *flags: str) -> Result:
    """Starts from an empty cache. `top1` is the last step's, before any falling back."""
    with tempfile.TemporaryDirectory() as scratch:
        common = ["--json", "--device=cpu", f"--model_dir={scratch}/run"]
        start = ["--data_dir", data, "--pretrained", options.pretrained, f"--dtype={options.dtype}"]
        result = run([options.resnet, "train", *common, *start, *flags], RESNET_CACHE_DIR=f"{scratch}/cache")
        return result | {"top1": run([options.resnet, "eval", *common, "--checkpoint=last"])["top1"]}


def pytorch(options: argparse.Namespace, data: Path, *flags: str) -> Result:
    script = [sys.executable, BENCH / "finetune_torch.py"]
    return run(
        [*script, "--data_dir", data, "--pretrained", options.pretrained, *flags], **CPU_PEER_ENVIRONMENT
    )


def percent(results: list[Result]) -> float:
    return 100 * statistics.mean(result["top1"] for result in results)


def median_seconds(results: list[Result]) -> float:
    return statistics.median(result["seconds"] for result in results)


def compare_on_task(options: argparse.Namespace, name: str) -> tuple[float, float | None]:
    """Prints the task's row, and returns our score and timm's best. The sides take turns."""
    size = f"--image_size={options.image_size or TASKS[name].image_size}"
    defaults, peers = [], []
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch)
        TASKS[name].write(options.data, data, options.hold_out)
        classifier = ours(options, data, size, "--fine_tune")
        for turn in range(max(len(options.seeds), len(options.rates))):
            if turn < len(options.seeds):
                defaults.append(ours(options, data, size, f"--seed={options.seeds[turn]}", *options.flags))
            if turn < len(options.rates):
                peers.append(pytorch(options, data, size, f"--learning_rate={options.rates[turn]}"))

    def each(results: list[Result]) -> str:
        return ", ".join(f"{percent([result]):.1f}" for result in results)

    seconds = median_seconds(defaults)
    cells = [name, each([classifier]), f"{percent(defaults):.1f} ({each(defaults)})", f"{seconds:.0f}"]
    if peers:
        cells += [each(peers), f"{median_seconds(peers):.0f}", f"{seconds / median_seconds(peers):.2f}"]
    print(f"| {' | '.join(cells)} |", flush=True)
    return percent(defaults), max((percent([peer]) for peer in peers), default=None)


def compare_on_suite(options: argparse.Namespace) -> None:
    headings = ["Task", "`--fine_tune`", "Default (each seed)", "Seconds"]
    if options.rates:
        headings += [f"timm at {', '.join(map(str, options.rates))}", "Seconds", "Our time over timm's"]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|", flush=True)
    defaults, peers = zip(*(compare_on_task(options, name) for name in options.tasks), strict=True)
    print(f"\nMean top-1 of the default: {statistics.mean(defaults):.1f}%")
    if options.rates:
        print(f"Mean top-1 of timm at each task's best rate: {statistics.mean(peers):.1f}%")


def compare_classifiers(options: argparse.Namespace) -> None:
    data = options.data / "flowers"
    for name, result in [
        ("resnet --fine_tune", ours(options, data, "--fine_tune")),
        ("PyTorch features, logistic regression", pytorch(options, data, "--logistic_regression")),
    ]:
        print(f"{name:40}top-1 {percent([result]):6.2f}%  {result['seconds']:6.1f} s")


def enlarge(photo: Path, target: Path) -> None:
    """With grain, since decoding time follows the file's size and a smooth enlargement is too small."""
    pixels = np.array(Image.open(photo).convert("RGB").resize((4000, 3000)), np.int16)
    pixels += np.random.default_rng(0).integers(-8, 9, (3000, 4000, 1), np.int16)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(target, quality=90)


def time_large_photos(options: argparse.Namespace) -> None:
    """Each folder's first photo stands for all its others, which spares minutes of encoding."""
    data = options.data / "flowers"
    with tempfile.TemporaryDirectory() as scratch:
        for folder in filter(Path.is_dir, data.glob("*/*")):
            photos, copy = sorted(folder.iterdir()), Path(scratch) / folder.relative_to(data)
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
    parts = {"suite": compare_on_suite, "classifier": compare_classifiers, "large": time_large_photos}
    parser = argparse.ArgumentParser(
        prog="bench/finetune",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    shared_data = BENCH.parent.parent / "shared" / "data"
    parser.add_argument("--data", type=Path, default=shared_data, help="holds flowers/, coffee/ and cifar10/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=["suite"])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--rates", nargs="*", type=float, default=[3e-4, 1e-3, 3e-3], help="timm's, or none")
    parser.add_argument("--hold_out", action="store_true", help="score held-out training images, to tune on")
    parser.add_argument("--image_size", type=int, help="in place of each task's own")
    parser.add_argument("--pretrained", default="timm/resnet18.a1_in1k", help="a name on the hub")
    parser.add_argument("--dtype", default="fp32", help="ours; timm's side is always fp32")
    parser.add_argument("--resnet", type=Path, default=RESNET)
    options, flags = parser.parse_known_args()
    options.flags = flags
    run([options.resnet, "info", "--json", "--pretrained", options.pretrained])  # downloads it, off the clock
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
