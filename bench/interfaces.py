"""Times each feature through each door, as a share of what decoding and the engine alone would take."""

import argparse
import os
import random
import statistics
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from common import CPU_PEER_ENVIRONMENT, THREADS, run_resnet
from interfaces_doors import Doors, Job, library_seconds
from loader import make_photos
from PIL import Image

NETWORKS = ["timm/resnet50.a1_in1k", "timm/mobilenetv3_large_100.ra_in1k"]
ONE, THOUSAND, LARGE = "One photo", "1,000 photos", "12-megapixel photos"
# An image and its mirror, each in three places.
VIEWS = {"tta": 6}


@dataclass
class Ideal:
    """Seconds for a job's images."""

    network: float
    decoding: float

    def seconds(self, feature: str) -> float:
        return self.network * VIEWS.get(feature, 1) + self.decoding


def make_large_photos(small: list[Path], folder: Path, count: int) -> list[Path]:
    """Mosaics, saved as a phone would."""
    folder.mkdir()
    chance = random.Random(0)
    for index in range(count):
        photo = Image.new("RGB", (4000, 3000))
        for top in range(0, photo.height, 375):
            for left in range(0, photo.width, 375):
                photo.paste(Image.open(chance.choice(small)), (left, top))
        photo.save(folder / f"{index}.jpg", quality=85)
    return sorted(folder.iterdir())


def make_jobs(source: Path, scratch: Path) -> dict[str, Job]:
    make_photos(source, scratch / "photos", 1000)
    photos = sorted(scratch.glob("photos/*/*"))
    return {
        ONE: Job(photos[:1], repeats=51),
        THOUSAND: Job(photos, repeats=1),
        LARGE: Job(make_large_photos(photos, scratch / "large", 16), repeats=1),
    }


def time_ideal(model: Path, job: Job) -> Ideal:
    # 32 is what `bench --inference` takes for a network.
    batch = min(len(job.files), 32)
    engine = run_resnet(
        "bench", "--model_dir", model, "--batch_size", batch, "--steps", max(10, 200 // batch)
    )
    return Ideal(len(job.files) / engine["images_per_second"], library_seconds(model, "decode", job))


def measure(model: Path, jobs: dict[str, Job], options: argparse.Namespace) -> None:
    cells: dict[tuple[str, str], dict[str, list[tuple[float, Ideal]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    with Doors(model) as doors:
        doors.server.rest_seconds(jobs[THOUSAND])
        memory = doors.server.memory()
        for _ in range(options.rounds):
            for name, job in jobs.items():
                ideal = time_ideal(model, job)
                for (feature, door), seconds_for in doors.all().items():
                    if feature in options.features:
                        cells[feature, door][name].append((seconds_for(job), ideal))

    print(f"| Feature | Door | {' | '.join(jobs)} | 1,000 photos: of the engine alone |")
    print("|---" * (len(jobs) + 3) + "|")
    for (feature, door), by_job in cells.items():
        row = [
            f"{1000 * statistics.median(seconds for seconds, _ in turns) / len(jobs[name].files):.1f} ms, "
            f"{statistics.median(ideal.seconds(feature) / seconds for seconds, ideal in turns):.0%}"
            for name, turns in by_job.items()
        ]
        views = VIEWS.get(feature, 1)
        of_engine = statistics.median(views * ideal.network / seconds for seconds, ideal in by_job[THOUSAND])
        print(f"| {feature} | {door} | {' | '.join(row)} | {of_engine:.0%} |")
    for name, turns in next(iter(cells.values())).items():
        each = 1000 / len(jobs[name].files)
        network = each * statistics.median(ideal.network for _, ideal in turns)
        decoding = each * statistics.median(ideal.decoding for _, ideal in turns)
        print(f"\n{name}: {network:.2f} ms in the network and {decoding:.2f} ms in decoding, each.", end="")
    print(f"\nAfter a first 1,000 photos the server held {memory['VmRSS']} MiB; at most {memory['VmHWM']}.\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/interfaces", description=__doc__)
    parser.add_argument("photos", type=Path, help="any folder of JPEG photos, from which the inputs are made")
    parser.add_argument("--networks", nargs="+", default=NETWORKS, help="names on the Hugging Face hub")
    parser.add_argument("--features", nargs="+", default=Doors.FEATURES, choices=Doors.FEATURES)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    # Our doors keep the usual allocator.
    os.environ.update(
        {key: value for key, value in CPU_PEER_ENVIRONMENT.items() if not key.startswith("MALLOC")}
    )
    with tempfile.TemporaryDirectory() as scratch:
        jobs = make_jobs(options.photos, Path(scratch))
        for index, network in enumerate(options.networks):
            model = Path(scratch, f"export{index}")
            run_resnet("export", "--pretrained", network, "--format=safetensors", "--export_dir", model)
            print(f"{network}, on {THREADS} cores. A cell is the time an image, and the ideal over that.\n")
            measure(model, jobs, options)


if __name__ == "__main__":
    main()
