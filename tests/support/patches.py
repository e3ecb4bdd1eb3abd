"""Photos whose class is that of one small patch."""

from pathlib import Path

import numpy as np
from PIL import Image
from support.data import encoded, write

PATCHES = {"blue": [(20, 40, 255)], "red": [(255, 30, 20)]}


def plant(root, backgrounds, side, random, patches=PATCHES):
    """Writes each background with a patch. Returns each patch's middle, in shares of the sides."""
    middles = {}
    for number, background in enumerate(backgrounds):
        name = list(patches)[number % 2]
        pixels = np.array(background, np.uint8)
        top, left = (random.integers(0, size - side + 1) for size in pixels.shape[:2])
        pixels[top : top + side, left : left + side] = random.choice(patches[name])
        path = write(root / name / f"{number}.png", encoded(Image.fromarray(pixels), "PNG"))
        middles[str(path)] = (np.array([top, left]) + side / 2) / pixels.shape[:2]
    return middles


def add_plain(root, backgrounds):
    """Without this class, a network may tell one colour by the absence of the other."""
    for number, background in enumerate(backgrounds):
        write(
            root / "plain" / f"{number}.png", encoded(Image.fromarray(np.array(background, np.uint8)), "PNG")
        )


def misses(rows, middles):
    """For each line of `predict --heatmaps`, how far its hottest cell is from the patch."""
    right = [row["labels"][0] == Path(row["file"]).parent.name for row in rows]
    assert np.mean(right) >= 0.9, "the patch must decide the class"
    distances = []
    for row in rows:
        evidence = np.array(row["heatmaps"][0]["evidence"])
        hottest = (np.array(np.unravel_index(evidence.argmax(), evidence.shape)) + 0.5) / evidence.shape
        distances.append(np.abs(hottest - middles[row["file"]]).max())
    return np.array(distances)
