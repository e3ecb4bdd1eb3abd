"""Data sets whose classes a careless default destroys: by mirroring, or by cropping.

A size is (width, height). Each function writes train/ and val/, with that many images of each class.
"""

import numpy as np
from PIL import Image, ImageDraw
from support.data import encoded, write

SQUARE, THREE_BY_TWO = (96, 96), (144, 96)
# Points to the right, within a circle of radius 1.
ARROW = np.array([(-0.9, -0.2), (0.1, -0.2), (0.1, -0.6), (1, 0), (0.1, 0.6), (0.1, 0.2), (-0.9, 0.2)])


def background(size, random):
    """Soft blotches of middling colours, and grain."""
    blotches = Image.fromarray(random.integers(90, 166, (5, 5, 3), np.uint8)).resize(size, Image.BICUBIC)
    grain = random.integers(-12, 13, (size[1], size[0], 3))
    return Image.fromarray((np.array(blotches) + grain).astype(np.uint8))


def draw_shape(image, points, random):
    """At any place and of any size, dark or light."""
    radius = random.uniform(0.2, 0.35) * min(image.size)
    middle = [random.uniform(radius, side - radius) for side in image.size]
    colour = random.integers(0, 50, 3) + random.choice([0, 205])
    ImageDraw.Draw(image).polygon([tuple(point) for point in points * radius + middle], tuple(colour))


def draw_at_edge(image, colour, random):
    """Within the outer sixteenth of the left or the right side, which every centre crop drops."""
    width, height = image.size
    thickness, length = width // 16, height // 4
    left, top = random.choice([0, width - thickness]), random.integers(0, height - length + 1)
    image.paste(colour, (left, top, left + thickness, top + length))


def shape(points):
    return lambda image, random: draw_shape(image, points, random)


def painted_folders(root, painters, size, train, validation):
    """`painters` has, for each class, a function of an image and a random generator."""
    for split, seeds in (("train", range(train)), ("val", range(train, train + validation))):
        for label, (name, paint) in enumerate(painters.items()):
            for seed in seeds:
                random = np.random.default_rng([label, seed])
                image = background(size, random)
                paint(image, random)
                write(root / split / name / f"{seed}.jpg", encoded(image, quality=92))
    return root


ARROWS = {"left": shape(ARROW * (-1, 1)), "right": shape(ARROW)}


def arrow_folders(root, size=SQUARE, train=100, validation=50):
    """Each class is the other's mirror image."""
    return painted_folders(root, ARROWS, size, train, validation)


def edge_folders(root, size=SQUARE, train=100, validation=50):
    """The classes differ only in a mark at an edge. Mirroring keeps them."""
    painters = {
        "marked": lambda image, random: draw_at_edge(image, (230, 30, 30), random),
        "plain": lambda image, random: None,
    }
    return painted_folders(root, painters, size, train, validation)
