"""Runs trials of `resnet train`, and scores them on images that are no test images.

Of CIFAR-10 and of IDX files it holds out the last tenth of the training images. Other data is scored on its
own validation split.
"""

import argparse
import gzip
import json
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import RESNET

IDX_HEADER_BYTES = {"images-idx3": 16, "labels-idx1": 8}


def hold_out_cifar(cifar: Path, folder: Path) -> None:
    held_out = b""
    for name in (f"data_batch_{number}.bin" for number in range(1, 6)):
        whole = (cifar / name).read_bytes()
        kept = len(whole) * 9 // 10
        (folder / name).write_bytes(whole[:kept])
        held_out += whole[kept:]
    (folder / "test_batch.bin").write_bytes(held_out)


def hold_out_idx(idx: Path, folder: Path) -> None:
    for kind, header_bytes in IDX_HEADER_BYTES.items():
        whole = gzip.decompress((idx / f"train-{kind}-ubyte.gz").read_bytes())
        magic, count, sides = whole[:4], int.from_bytes(whole[4:8]), whole[8:header_bytes]
        items = whole[header_bytes:]
        kept = count * 9 // 10
        cut = kept * (len(items) // count)
        for split, size, part in (("train", kept, items[:cut]), ("t10k", count - kept, items[cut:])):
            (folder / f"{split}-{kind}-ubyte").write_bytes(magic + size.to_bytes(4) + sides + part)


def without_test_images(data: Path, scratch: Path) -> Path:
    if (data / "data_batch_1.bin").exists():
        hold_out_cifar(data, scratch)
    elif (data / "train-images-idx3-ubyte.gz").exists():
        hold_out_idx(data, scratch)
    else:
        return data
    return scratch


def score(program: Path, data: Path, flags: str, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as run:
        command = [str(program), "train", "--json", f"--data_dir={data}", f"--model_dir={run}"]
        command += ["--epochs_between_evals=1000", f"--seed={seed}", *flags.split()]
        began = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{flags}: {done.stderr}")
    return json.loads(done.stdout) | {"seconds": time.monotonic() - began}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/tune", description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder of data_batch_1.bin, of gzipped IDX files, or of splits"
    )
    parser.add_argument("trials", type=Path, help="a file with the flags of one trial on each line")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, which suits a GPU")
    parser.add_argument("--program", type=Path, default=RESNET)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        data = without_test_images(options.data, Path(scratch))
        trials = {
            flags: [pool.submit(score, options.program, data, flags, 1 + i) for i in range(options.seeds)]
            for flags in options.trials.read_text().splitlines()
        }
        for flags, runs in trials.items():
            scores = [run.result() for run in runs]
            top1, loss, seconds = (
                statistics.fmean(each[name] for each in scores) for name in ("top1", "loss", "seconds")
            )
            seeds = ", ".join(f"{each['top1']:.2%}" for each in scores)
            print(f"top-1 {top1:.2%} ({seeds}), loss {loss:.3f}, {seconds:.0f} s: {flags}", flush=True)


if __name__ == "__main__":
    main()
