"""Times a one-step run on 100,000 and on a million files, as class folders and as a list of ids."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from common import RESNET

CLASSES = 100
ONE_STEP = ["--resnet_size=8", "--width=0.25", "--batch_size=8", "--train_steps=1", "--mode=train", "--clean"]


def write_files(root: Path, count: int) -> None:
    """Images of 8x8 pixels that all differ."""
    for index in range(CLASSES):
        (root / "images" / f"class{index}").mkdir(parents=True)
    with (root / "list.csv").open("w") as rows:
        rows.write("id,label\n")
        for number in range(count):
            label = f"class{number % CLASSES}"
            Path(root, "images", label, f"x{number}.pgm").write_bytes(
                b"P5 8 8 255\n" + number.to_bytes(4) * 16
            )
            rows.write(f"x{number},{label}\n")


def seconds_and_mebibytes(flags: list[str]) -> str:
    began = time.monotonic()
    run = subprocess.Popen(
        [RESNET, "train", *ONE_STEP, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(run.pid, 0)
    assert status == 0
    return f"{time.monotonic() - began:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def main() -> None:
    print("| Files | Given as | First start | Later starts |\n|---|---|---|---|")
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as scratch:
            write_files(Path(scratch), count)
            sources = {
                "class folders": f"--data_dir={scratch}/images",
                "a list of ids": f"--train_csv={scratch}/list.csv",
            }
            for name, source in sources.items():
                flags = [source, f"--model_dir={scratch}/run", f"--cache_dir={scratch}/cache"]
                first, later = seconds_and_mebibytes(flags), seconds_and_mebibytes(flags)
                print(f"| {count:,} | {name} | {first} | {later} |", flush=True)


if __name__ == "__main__":
    main()
