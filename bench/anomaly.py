"""Measures --task anomaly on more and more coffee leaves, all of which it takes for good.

An answer is timed by `resnet bench`, in rounds that take the models in turn. The network's own time is
that of the kernels before the search of the memory.
"""

import argparse
import tempfile
import time
from pathlib import Path

from common import BENCH, run_resnet, spread

COUNTS = (100, 300, 1000)


def train(photos: list[Path], folder: Path) -> float:
    """Returns the seconds that it took, with no stored features."""
    folder.mkdir()
    (folder / "good.csv").write_text("".join(f"{photo}\n" for photo in photos))
    flags = ["--model_dir", folder / "run", "--cache_dir", folder / "cache"]
    start = time.perf_counter()
    run_resnet("train", folder / "good.csv", "--task=anomaly", *flags)
    return time.perf_counter() - start


def time_answer(run: Path) -> tuple[float, float]:
    """In milliseconds, and in the network's own time."""
    measured = run_resnet("bench", "--model_dir", run, "--profile")
    kernels = measured["profile"]["kernels"]
    search = next(place for place, kernel in enumerate(kernels) if kernel["layer"] == "memory")
    seconds = [kernel["seconds"] for kernel in kernels]
    return 1000 * measured["step_seconds"], sum(seconds) / sum(seconds[:search])


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="bench/anomaly", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    leaves = BENCH.parent.parent / "shared/data/coffee/leaf"
    parser.add_argument("--data", type=Path, default=leaves, help="a folder of 1,000 images or more")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    photos = sorted(options.data.resolve().iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        folders = {count: Path(scratch, str(count)) for count in COUNTS}
        seconds = {count: train(photos[:count], folder) for count, folder in folders.items()}
        rounds = [
            {count: time_answer(folders[count] / "run") for count in COUNTS} for _ in range(options.rounds)
        ]
        print("| Good images | Training, s | Model, MB | An answer, ms | In the network's own time |")
        print("|---|---|---|---|---|")
        for count, folder in folders.items():
            megabytes = (folder / "run/model-1.safetensors").stat().st_size / 1e6
            times, ratios = zip(*(each[count] for each in rounds), strict=True)
            answer = f"{spread(list(times), 1)} | {spread(list(ratios))}"
            print(f"| {count} | {seconds[count]:.0f} | {megabytes:.1f} | {answer} |")


if __name__ == "__main__":
    main()
