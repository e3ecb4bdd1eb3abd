"""Small data sets in each format, written without the product's help."""

import gzip
import io
import json
import struct

import numpy as np
from PIL import Image

COLOURS = {"blue": (40, 60, 200), "green": (50, 190, 60), "red": (200, 50, 40)}
# A model and a run that take a fraction of a second.
TINY = ["--resnet_size", 8, "--width", 0.5, "--batch_size", 8]
TINY_KEYWORDS = {flag.removeprefix("--"): value for flag, value in zip(TINY[::2], TINY[1::2], strict=True)}


def photo(colour, seed, size=(24, 20)):
    noise = np.random.default_rng([seed, *colour]).integers(-35, 36, (size[1], size[0], 3))
    return Image.fromarray((noise + colour).astype(np.uint8))


def encoded(image, format="JPEG", **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def class_folders(root, count, first=0, colours=COLOURS):
    for name, colour in colours.items():
        for seed in range(first, first + count):
            write(root / name / f"{seed}.jpg", encoded(photo(colour, seed)))
    return root


def split_folders(root, train="train", validation="val"):
    """24 training and 9 validation photos."""
    class_folders(root / train, 8)
    class_folders(root / validation, 3, first=100)
    return root


def list_rows(folder, base):
    return [(str(path.relative_to(base)), path.parent.name) for path in sorted(folder.glob("*/*"))]


def cifar_records(count, classes, label_bytes=1):
    """Each class has its own brightness."""
    labels = np.arange(count) % classes
    pixels = np.random.default_rng(count).integers(0, 20, (count, 3072)) + (labels * 230 // classes)[:, None]
    return (
        np.column_stack([np.zeros(count)] * (label_bytes - 1) + [labels, pixels]).astype(np.uint8).tobytes()
    )


def cifar10_folder(root):
    for name in [f"data_batch_{number}.bin" for number in range(1, 6)] + ["test_batch.bin"]:
        write(root / name, cifar_records(20, 10))
    return root


def idx(array):
    return (
        struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()
    )


def idx_folder(root, count=90, compress=False):
    """Three classes of 12x12 images, each with a bright stripe in its own place."""
    for prefix, size in (("train", count), ("t10k", 31)):
        labels = np.arange(size) % 3
        images = np.random.default_rng(size).integers(0, 90, (size, 12, 12))
        for image, label in zip(images, labels, strict=True):
            image[: 4 * label + 1] += 150
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            content = gzip.compress(idx(array)) if compress else idx(array)
            write(root / f"{prefix}-{name}-ubyte{'.gz' if compress else ''}", content)
    return root


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def record(image, label):
    """A TFRecord of a tf.Example with the two features that ImageNet's schema needs."""
    features = {
        b"image/encoded": field(1, field(1, image)),
        b"image/class/label": field(3, field(1, varint(label))),
    }
    payload = field(1, b"".join(field(1, field(1, key) + field(2, value)) for key, value in features.items()))
    length = struct.pack("<Q", len(payload))
    return length + masked_crc(length) + payload + masked_crc(payload)


def records(labels):
    colours = list(COLOURS.values())
    return [record(encoded(photo(colours[label % 3], seed)), label) for seed, label in enumerate(labels)]


def result(done):
    return json.loads(done.stdout)
