"""The tasks of finetune.py, made from the flowers, the coffee symptoms and CIFAR-10."""

import lzma
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image

Picture: TypeAlias = Path | Image.Image
Classes = dict[str, list[Picture]]
Splits = tuple[Classes, Classes]  # training and validation

CIFAR_RECORD = 1 + 3 * 32 * 32
CIFAR_VALIDATION_FOR_EACH_CLASS = 200
HELD_OUT_SHARE = 1 / 3
MOST_HELD_OUT_FOR_EACH_CLASS = 150


def class_folders(split: Path) -> Classes:
    return {folder.name: list(sorted(folder.iterdir())) for folder in sorted(split.iterdir())}


def cifar_batch(path: Path) -> Classes:
    classes: Classes = defaultdict(list)
    for record in np.frombuffer(lzma.decompress(path.read_bytes()), np.uint8).reshape(-1, CIFAR_RECORD):
        classes[str(record[0])].append(Image.fromarray(record[1:].reshape(3, 32, 32).transpose(1, 2, 0)))
    return dict(sorted(classes.items()))


def flowers(data: Path) -> Splits:
    return class_folders(data / "flowers/train"), class_folders(data / "flowers/validation")


def coffee(data: Path) -> Splits:
    return class_folders(data / "coffee/symptom/train"), class_folders(data / "coffee/symptom/val")


def cifar(data: Path) -> Splits:
    test = cifar_batch(data / "cifar10/test_batch.bin.xz")
    validation = {name: pictures[:CIFAR_VALIDATION_FOR_EACH_CLASS] for name, pictures in test.items()}
    return cifar_batch(data / "cifar10/data_batch_1.bin.xz"), validation


@dataclass(frozen=True)
class Task:
    source: Callable[[Path], Splits]
    image_size: int
    counts: tuple[int, ...] | None = None  # of each class's training images; None takes all
    grey: bool = False

    def splits(self, data: Path, hold_out: bool) -> Splits:
        """With `hold_out`, training images that are not trained on take the place of the validation split."""
        everything, validation = self.source(data)
        train, held = {}, {}
        for index, (name, pictures) in enumerate(everything.items()):
            shuffled = random.Random(name).sample(pictures, len(pictures))
            count = self.counts[index] if self.counts else len(pictures)
            if hold_out:
                count = min(count, round((1 - HELD_OUT_SHARE) * len(pictures)))
            train[name] = shuffled[:count]
            held[name] = shuffled[count:][:MOST_HELD_OUT_FOR_EACH_CLASS]
        return train, held if hold_out else validation

    def write(self, data: Path, folder: Path, hold_out: bool = False) -> None:
        """As class folders in train/ and validation/."""
        for split, classes in zip(("train", "validation"), self.splits(data, hold_out), strict=True):
            for name, pictures in classes.items():
                (folder / split / name).mkdir(parents=True)
                for index, picture in enumerate(pictures):
                    self.write_picture(picture, folder / split / name / str(index))

    def write_picture(self, picture: Picture, stem: Path) -> None:
        if isinstance(picture, Path) and not self.grey:
            stem.with_suffix(picture.suffix).write_bytes(picture.read_bytes())
            return
        image = Image.open(picture) if isinstance(picture, Path) else picture
        (image.convert("L") if self.grey else image).save(stem.with_suffix(".png"))


TASKS = {
    "flowers": Task(flowers, 128),
    "flowers-12": Task(flowers, 224, counts=(12,) * 5),
    "coffee": Task(coffee, 96),
    "coffee-grey": Task(coffee, 96, counts=(120,) * 5, grey=True),
    "coffee-unbalanced": Task(coffee, 96, counts=(15, 120, 360, 60, 30)),
    "cifar-2000": Task(cifar, 64, counts=(200,) * 10),
}
