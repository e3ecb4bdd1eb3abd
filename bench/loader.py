"""Times `resnet bench --input_only`, tf.data and PyTorch's DataLoader in turns, on the same photos."""

import argparse
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from common import CPU_PEER_ENVIRONMENT, THREADS, run_resnet, spread
from PIL import Image

SIZE = 224
BATCH = 32
WARMUP_BATCHES = 6


def make_photos(source: Path, folder: Path, count: int) -> float:
    """Writes 500x375 JPEGs as class folders, and returns their mean size in bytes.

    Each is a mosaic of photos at their own resolution, since enlarged ones would be too cheap to decode.
    """
    originals = sorted(path for path in source.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not originals:
        raise SystemExit(f"{source}: holds no JPEG files; give a folder of photos")
    chance = random.Random(0)
    for index in range(count):
        photo = Image.new("RGB", (375, 500) if index % 4 == 0 else (500, 375))
        for top in range(0, photo.height, 188):
            for left in range(0, photo.width, 250):
                photo.paste(Image.open(chance.choice(originals)), (left, top))
        path = folder / str(index % 10) / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        photo.save(path, quality=95, subsampling=chance.choice(["4:4:4", "4:2:0"]))
    return statistics.mean(path.stat().st_size for path in folder.rglob("*.jpg"))


def rate(batches: Iterable[Any], steps: int) -> float:
    iterator = iter(batches)
    for _ in range(WARMUP_BATCHES):
        next(iterator)
    start = time.perf_counter()
    for _ in range(steps):
        next(iterator)
    return steps * BATCH / (time.perf_counter() - start)


def time_tf_data(shards: Path, steps: int, official: bool) -> float:
    import tensorflow as tf

    features = {
        "image/encoded": tf.io.FixedLenFeature([], tf.string),
        "image/class/label": tf.io.FixedLenFeature([], tf.int64),
    }

    def load(record: Any) -> Any:
        example = tf.io.parse_single_example(record, features)
        jpeg = example["image/encoded"]
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.image.extract_jpeg_shape(jpeg),
            tf.zeros([1, 0, 4]),
            area_range=(0.05 if official else 0.35, 1),
            use_image_if_no_bounding_boxes=True,
        )
        image = tf.image.decode_and_crop_jpeg(jpeg, tf.concat([begin[:2], size[:2]], 0), channels=3)
        image = tf.compat.v1.image.resize_bilinear([tf.image.random_flip_left_right(image)], (SIZE, SIZE))[0]
        return image, example["image/class/label"]

    records = tf.data.TFRecordDataset([str(path) for path in shards.glob("train-*")]).repeat()
    examples = records.map(load, num_parallel_calls=tf.data.AUTOTUNE, deterministic=False)
    return rate(examples.batch(BATCH).prefetch(2), steps)


def time_data_loader(folder: Path, steps: int, pillow: bool) -> float:
    import torch
    from torchvision import datasets, io
    from torchvision.transforms import v2

    transforms = [v2.RandomResizedCrop(SIZE, scale=(0.35, 1)), v2.RandomHorizontalFlip()]
    if pillow:
        photos = datasets.ImageFolder(folder, v2.Compose([*transforms, v2.PILToTensor()]))
    else:
        photos = datasets.ImageFolder(folder, v2.Compose(transforms), loader=io.decode_image)
    sampler = torch.utils.data.RandomSampler(photos, num_samples=(steps + 4 * WARMUP_BATCHES) * BATCH)
    return rate(
        torch.utils.data.DataLoader(
            photos, BATCH, sampler=sampler, num_workers=THREADS, multiprocessing_context="fork"
        ),
        steps,
    )


def time_resnet(shards: Path, steps: int, *flags: str) -> float:
    sizes = ["--image_size", SIZE, "--batch_size", BATCH, "--steps", steps]
    return run_resnet("bench", "--input_only", "--nouse_cache", "--data_dir", shards, *sizes, *flags)[
        "images_per_second"
    ]


def measure(folder: Path, shards: Path, steps: int, rounds: int) -> dict[str, list[float]]:
    # Each framework keeps a process of its own, so that it is imported once.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as tensorflow, ProcessPoolExecutor(1, context) as pytorch:
        sides: dict[str, Callable[[], float]] = {
            "resnet, reduced scale": partial(time_resnet, shards, steps),
            "tf.data": lambda: tensorflow.submit(time_tf_data, shards, steps, False).result(),
            "resnet, full scale": partial(time_resnet, shards, steps, "--noreduced_decoding"),
            "DataLoader, torchvision.io": lambda: pytorch.submit(
                time_data_loader, folder, steps, False
            ).result(),
            "DataLoader, Pillow": lambda: pytorch.submit(time_data_loader, folder, steps, True).result(),
            "resnet, official": partial(time_resnet, shards, steps, "--recipe=official"),
            "tf.data, official": lambda: tensorflow.submit(time_tf_data, shards, steps, True).result(),
        }
        turns = [{name: side() for name, side in sides.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in turns] for name in sides}


def report(rates: dict[str, list[float]]) -> None:
    fastest = max(
        ["tf.data", "DataLoader, torchvision.io", "DataLoader, Pillow"],
        key=lambda name: statistics.median(rates[name]),
    )
    against = {
        "resnet, reduced scale": fastest,
        "resnet, full scale": "tf.data",
        "resnet, official": "tf.data, official",
    }
    print("| Loader | Images/s | Ratio, turn by turn |\n|---|---|---|")
    for name, values in rates.items():
        peer = against.get(name)
        ratio = (
            f"{spread([a / b for a, b in zip(values, rates[peer], strict=True)], 2)} times {peer}"
            if peer
            else ""
        )
        print(f"| {name} | {spread(values, 0)} | {ratio} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/loader", description=__doc__)
    parser.add_argument(
        "photos", type=Path, help="any folder of JPEG photos, from which the test set is made"
    )
    parser.add_argument("--steps", type=int, default=60, help="batches in each turn")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(CPU_PEER_ENVIRONMENT, RESNET_CACHE_DIR=scratch)
        folder, shards = Path(scratch, "photos"), Path(scratch, "shards")
        size = make_photos(options.photos, folder, 600)
        run_resnet("convert", "--data_dir", folder, "--output_dir", shards, "--validation_fraction", 0)
        print(
            f"500x375 photos of {size / 1000:.0f} kB, cropped to {SIZE}, batch {BATCH}, on {THREADS} cores\n"
        )
        report(measure(folder, shards, options.steps, options.rounds))


if __name__ == "__main__":
    main()
