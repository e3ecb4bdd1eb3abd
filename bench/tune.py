"""Trains on 45,000 of CIFAR-10's training images and scores on the other 5,000. It reads no test image."""

import argparse
import json
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import RESNET


def write_hold_out(cifar: Path, folder: Path) -> None:
    """The last tenth of each training file."""
    held_out = b""
    for name in (f"data_batch_{number}.bin" for number in range(1, 6)):
        whole = (cifar / name).read_bytes()
        kept = len(whole) * 9 // 10
        (folder / name).write_bytes(whole[:kept])
        held_out += whole[kept:]
    (folder / "test_batch.bin").write_bytes(held_out)


def score(program: Path, data: str, flags: str, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as run:
        command = [str(program), "train", "--json", f"--data_dir={data}", f"--model_dir={run}"]
        command += ["--resnet_size=20", "--epochs_between_evals=1000", f"--seed={seed}", *flags.split()]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{flags}: {done.stderr}")
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/tune", description=__doc__)
    parser.add_argument("cifar", type=Path, help="the folder of data_batch_1.bin")
    parser.add_argument("trials", type=Path, help="a file with the flags of one trial on each line")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, which suits a GPU")
    parser.add_argument("--program", type=Path, default=RESNET)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as data, ThreadPoolExecutor(options.jobs) as pool:
        write_hold_out(options.cifar, Path(data))
        trials = {
            flags: [pool.submit(score, options.program, data, flags, 1 + i) for i in range(options.seeds)]
            for flags in options.trials.read_text().splitlines()
        }
        for flags, runs in trials.items():
            scores = [run.result() for run in runs]
            top1, loss = (statistics.fmean(each[name] for each in scores) for name in ("top1", "loss"))
            seeds = ", ".join(f"{each['top1']:.2%}" for each in scores)
            print(f"top-1 {top1:.2%} ({seeds}), loss {loss:.3f}: {flags}", flush=True)


if __name__ == "__main__":
    main()
