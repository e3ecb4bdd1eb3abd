"""The data behind tests/fixtures/RELEASE, and the questions that each stored model is asked.

A run knows its images by their bytes, so these must never change. They are BMP, which is not compressed.
"""

import json
from pathlib import Path

import numpy as np
from PIL import Image
from support.data import COLOURS, encoded, write

# Where the fixtures were written. Their settings name paths in it.
WORK = Path("/tmp/resnet-fixtures")
# Folders of data, by the run whose settings.yaml names them.
ODD_NAMES = {
    "punctuation": """it's "[a]": *#1 \\new \\x41 é日""".encode(),
    "stray_bytes": b'caf\xe9\t\\x41 "',
}
LABELS = ["miner", "phoma", "rust"]
SCORES = ["step", "examples", "loss", "top1"]


def pattern(colour, seed):
    """12x12 pixels around `colour`, brighter to the left and the top, so that a flip or a turn shows."""
    rows, columns, channels = np.indices((12, 12, 3))
    texture = (seed * 37 + rows * (seed + 11) + columns * (seed * 3 + 5) + channels * 29) % 61
    return Image.fromarray((texture + colour - 2 * rows - 4 * columns).clip(0, 255).astype(np.uint8))


def write_data(root):
    for name, colour in COLOURS.items():
        for seed in range(8):
            image = encoded(pattern(colour, seed), "BMP")
            write(root / "split" / ("train" if seed < 6 else "val") / name / f"{seed}.bmp", image)
            write(root / "unsplit" / name / f"{seed}.bmp", encoded(pattern(colour, 10 + seed), "BMP"))
            write(root / "with_ppm" / name / f"{seed}.bmp", image)
            write(root / "with_ppm" / name / f"{seed}.ppm", encoded(pattern(colour, 20 + seed), "PPM"))
        for seed in range(24):  # enough for --int8 and for calibrating
            split = "train" if seed < 12 else "val"
            write(root / "many" / split / name / f"{seed}.bmp", encoded(pattern(colour, 50 + seed), "BMP"))

    rows = [",".join(["file", *LABELS, "split"])]
    for number in range(24):
        marks = np.array([number >> bit & 1 for bit in range(3)])
        write(root / f"leaves/{number}.bmp", encoded(pattern(70 + 110 * marks, number), "BMP"))
        rows.append(",".join([f"{number}.bmp", *map(str, marks), "train" if number < 16 else "val"]))
    write(root / "leaves/leaves.csv", "\n".join(rows).encode())

    # One like the data, one to be resized, one that is partly transparent, and one unlike any.
    write(root / "photos/0.png", encoded(pattern(COLOURS["blue"], 40), "PNG"))
    write(root / "photos/1.png", encoded(pattern(COLOURS["red"], 41).crop((-4, 0, 13, 12)), "PNG"))
    clear = pattern(COLOURS["green"], 42)
    clear.putalpha(Image.fromarray(np.uint8(255 * (np.indices((12, 12))[0] % 2))))
    write(root / "photos/2.png", encoded(clear, "PNG"))
    write(
        root / "photos/3.png", encoded(Image.fromarray(np.uint8(255 * (np.indices((12, 12))[1] % 2))), "PNG")
    )
    return root


def fields(line, names):
    return {name: value for name, value in json.loads(line).items() if name in names}


def description(resnet, model):
    names = ["step", "weights_sha256", "class_names", "input_shape", "synthetic", "task", "calibration"]
    return fields(resnet("info", "--json", "--model_dir", model).stdout, names)


def predictions(resnet, model, root, *flags):
    done = resnet("predict", "--json", "--model_dir", model, *flags, *sorted(root.glob("photos/*")))
    names = ["labels", "probabilities", "present", "unknown"]
    return [fields(line, names) for line in done.stdout.splitlines()]


def scores(resnet, command, model, data, *flags):
    return fields(resnet(command, "--json", "--model_dir", model, "--data_dir", data, *flags).stdout, SCORES)
