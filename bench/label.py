"""Measures `resnet label` on the coffee symptoms, with the true labels standing in for a person.

The parts:
  choice   `resnet train` on 60 labels: chosen by --next, the same under misleading names, and random
  speed    the page's rounds on 10,000 and 100,000 images, whose features are stored
"""

import argparse
import csv
import json
import random
import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

from common import BENCH, RESNET

ROUND = 20
LABELS = 60
Truth = dict[Path, str]


def run(options: argparse.Namespace, *arguments: Any) -> Any:
    command = [options.resnet, *map(str, arguments), "--json", "--device=cpu"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def labelled(split: Path) -> Truth:
    return {photo: photo.parent.name for photo in sorted(split.resolve().glob("*/*"))}


def without_labels(photos: Truth, folder: Path, count: int, seed: int) -> Truth:
    """Links under names that tell nothing, in an order of the seed's. Beyond their number, photos repeat."""
    folder.mkdir(parents=True)
    order = random.Random(seed).sample(list(photos), len(photos))
    links = {folder / f"{number}.jpg": order[number % len(order)] for number in range(count)}
    for link, photo in links.items():
        link.symlink_to(photo)
    return {link: photos[photo] for link, photo in links.items()}


def write_list(path: Path, truth: Truth) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("file", "label"), *truth.items()])
    return path


def measure_choice(options: argparse.Namespace, scratch: Path) -> None:
    photos = labelled(options.data / "train")
    validation = write_list(scratch / "validation.csv", labelled(options.data / "val"))
    names = sorted(set(photos.values()))
    swapped = ",".join(f"{name}: {names[place - 1]}" for place, name in enumerate(names))
    ways = {"random": [], "chosen": [], "misleading names": ["--classes", swapped]}
    scores: dict[str, list[float]] = {way: [] for way in ways}
    for seed in range(options.seeds):
        folder = scratch / str(seed)
        truth = without_labels(photos, folder / "photos", len(photos), seed)
        for way, flags in ways.items():
            known = list(truth)[:LABELS] if way == "random" else []
            sheet = write_list(folder / "labels.csv", {photo: truth[photo] for photo in known})
            while len(known) < LABELS:
                asked = run(
                    options, "label", folder / "photos", "--next", ROUND, "--labels_csv", sheet, *flags
                )
                known += map(Path, asked["files"])
                write_list(sheet, {photo: truth[photo] for photo in known})
            lists = ["--train_csv", sheet, "--validation_csv", validation]
            scores[way].append(run(options, "train", *lists, "--model_dir", folder / way, *flags)["top1"])
    for way, own in scores.items():
        print(f"{way:17} {statistics.mean(own):.1%}  ({', '.join(f'{score:.1%}' for score in own)})")


def ask(url: str, action: str, **request: Any) -> Any:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url + action, json.dumps(request).encode()) as reply:
        return json.load(reply)


def time_rounds(url: str, truth: dict[str, int], rounds: int) -> list[float]:
    """A round saves its labels, fits the classifier again, and picks the next images."""
    while ask(url, "state")["state"]["ready"] < len(truth):
        time.sleep(1)
    shown, seconds = ask(url, "round", view="next", count=ROUND)["images"], []
    for _ in range(rounds):
        marks = [
            {"id": each["id"], "status": "confirmed", "classes": [truth[each["name"]]]} for each in shown
        ]
        start = time.monotonic()
        ask(url, "mark", images=marks)
        shown = ask(url, "round", view="next", count=ROUND)["images"]
        seconds.append(time.monotonic() - start)
    return seconds


def measure_speed(options: argparse.Namespace, scratch: Path) -> None:
    photos = labelled(options.data / "train")
    names = sorted(set(photos.values()))
    for count in (10_000, 100_000):
        truth = without_labels(photos, scratch / str(count), count, seed=0)
        command = [
            options.resnet,
            "label",
            scratch / str(count),
            "--device=cpu",
            "--classes",
            ",".join(names),
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            try:
                answers = {link.name: names.index(name) for link, name in truth.items()}
                seconds = time_rounds(server.stdout.readline().strip(), answers, options.rounds)
            finally:
                server.terminate()
        print(
            f"{count} images, up to {ROUND * options.rounds} labels: "
            f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s",
            flush=True,
        )


def main() -> None:
    parts = {"choice": measure_choice, "speed": measure_speed}
    parser = argparse.ArgumentParser(
        prog="bench/label", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    symptoms = BENCH.parent.parent / "shared/data/coffee/symptom"
    parser.add_argument("--data", type=Path, default=symptoms, help="holds class folders in train/ and val/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=5, help="of the part choice")
    parser.add_argument("--rounds", type=int, default=25, help="of the part speed")
    parser.add_argument("--resnet", type=Path, default=RESNET)
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](options, Path(scratch).resolve())


if __name__ == "__main__":
    main()
