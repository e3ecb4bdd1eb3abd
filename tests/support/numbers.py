"""The command of tests/tools/with_numbers.cc, whose task predicts how bright an image is."""

from PIL import Image
from support.data import TINY, encoded, write

PROGRAM = "tests/with_numbers"
TRAINING = ["--task=number", "--use_synthetic_data", *TINY, "--train_steps=300", "--optimizer=adamw"]
GREYS = [40, 128, 220]


def grey_files(folder):
    return [
        write(folder / f"{grey:03}.png", encoded(Image.new("RGB", (8, 8), (grey,) * 3), "PNG"))
        for grey in GREYS
    ]
