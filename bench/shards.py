"""Times the start of a run on 1.3 million records in 1,024 shards, and watches memory over one pass."""

import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import BENCH, RESNET, seconds_to_first_step, spread
from PIL import Image

sys.path.append(str(BENCH.parent / "tests"))
from support.data import record  # noqa: E402

SHARDS, RECORDS_EACH, CLASSES = 1024, 1270, 1000
RECORDS = SHARDS * RECORDS_EACH


def write_shards(folder: Path) -> None:
    """The images are tiny, and a class has one: neither matters to the index."""
    chance, records = np.random.default_rng(0), []
    for label in range(1, CLASSES + 1):
        jpeg = io.BytesIO()
        Image.fromarray(chance.integers(0, 256, (8, 8, 3), np.uint8)).save(jpeg, "JPEG", optimize=True)
        records.append(record(jpeg.getvalue(), label))
    folder.mkdir()
    for shard in range(SHARDS):
        chosen = chance.integers(0, CLASSES, RECORDS_EACH)
        (folder / f"train-{shard:05}-of-{SHARDS:05}").write_bytes(b"".join(records[i] for i in chosen))


def memory_over_a_pass(flags: list[str]) -> list[float]:
    """Resident MiB twice a second, from the first step to the last."""
    samples = []
    with subprocess.Popen(
        [RESNET, "train", *flags], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    ) as run:
        assert run.stderr and any(line.startswith("Training") for line in run.stderr)
        time.sleep(0.5)
        while run.poll() is None:
            pages = int(Path(f"/proc/{run.pid}/statm").read_text().split()[1])
            samples.append(pages * os.sysconf("SC_PAGE_SIZE") / 2**20)
            time.sleep(0.5)
    assert run.returncode == 0
    return samples[:-1]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RESNET_CACHE_DIR"] = f"{scratch}/cache"
        write_shards(Path(scratch, "data"))
        data = [f"--data_dir={scratch}/data", "--device=cpu"]
        large = [*data, "--resnet_size=50", "--image_size=224", "--batch_size=32"]
        first, *later = (seconds_to_first_step(large) for _ in range(4))
        print(
            f"ResNet-50's first step begins after {first:.1f} s, and in later starts after {spread(later)} s."
        )
        index = sum(path.stat().st_size for path in Path(scratch, "cache").rglob("*") if path.is_file())
        print(f"The index takes {index / RECORDS:.1f} bytes for each of {RECORDS} records.")
        small = ["--resnet_size=8", "--width=0.25", "--batch_size=128", "--train_epochs=1"]
        samples = memory_over_a_pass([*data, *small, f"--model_dir={scratch}/run"])
        tenths = " ".join(f"{part.max():.1f}" for part in np.array_split(np.array(samples), 10))
        print(f"Resident MiB in each tenth of a pass: {tenths}")


if __name__ == "__main__":
    main()
