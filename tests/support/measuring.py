"""Made-up images for the tasks that answer with numbers, and a tiny network that sees enough of them."""

import numpy as np
from PIL import Image
from support.data import encoded, write
from support.torch_weights import SIDE, made_up_weights, save_model, timm_config

PART_SIDE = 128


def tiny_network(folder):
    return save_model(folder, made_up_weights(filters=16), timm_config())


def swatches(root, count=300, validation=100):
    """Writes images and labels.csv, and returns its rows. `weight` follows the red, and `grade` the green."""
    random = np.random.default_rng(0)
    rows = []
    for number in range(count):
        red, green = random.uniform(40, 215, 2)
        pixels = np.array([red, green, 120]) + random.integers(-12, 13, (SIDE, SIDE, 3))
        write(root / f"{number}.png", encoded(Image.fromarray(pixels.astype(np.uint8)), "PNG"))
        weight = round(5000 + 10 * red + random.normal(0, 80), 1)
        grade = int(np.clip(round((green - 40) / 44 + random.normal(0, 0.3)), 0, 4))
        split = "val" if number < validation else "train"
        rows.append({"file": f"{number}.png", "weight": weight, "grade": grade, "split": split})
    save_rows(root / "labels.csv", rows)
    return rows


def save_rows(path, rows, delimiter=","):
    lines = [rows[0].keys(), *(map(str, row.values()) for row in rows)]
    path.write_text("".join(delimiter.join(line) + "\n" for line in lines))
    return path


def part(seed, mark=None):
    """A grey plate, perhaps with a red mark whose middle is at (x, y)."""
    random = np.random.default_rng(seed)
    pixels = random.normal(128, 3) + random.integers(-12, 13, (PART_SIDE, PART_SIDE, 3))
    if mark:
        x, y = mark
        pixels[y - 8 : y + 8, x - 8 : x + 8] = (250, 20, 20)
    return encoded(Image.fromarray(pixels.astype(np.uint8)), "PNG")


def parts(folder, count, first=0, marked=False):
    marks = np.random.default_rng(first).integers(16, PART_SIDE - 16, (count, 2))
    for number, mark in enumerate(marks, first):
        write(folder / f"{number}.png", part(number, tuple(mark) if marked else None))
    return folder


def factory(root):
    """MVTec's layout: 60 good parts to learn from, and 30 good and 20 scratched ones to score."""
    parts(root / "train/good", 60)
    parts(root / "test/good", 30, first=1000)
    parts(root / "test/scratch", 20, first=2000, marked=True)
    mask = encoded(Image.new("L", (PART_SIDE, PART_SIDE)), "PNG")
    for number in range(2000, 2020):
        write(root / f"ground_truth/scratch/{number}_mask.png", mask)
    write(root / "readme.txt", b"Parts.")
    return root


def regression_flags(network, columns="weight"):
    return ["--task=regression", "--label_column", columns, "--pretrained", network, "--fine_tune"]


def anomaly_flags(network):
    return ["--task=anomaly", "--pretrained", network, "--image_size", PART_SIDE]
