"""Transparent and deep images, among them those that Pillow cannot write."""

import struct
import zlib

import numpy as np
from PIL import Image
from support.data import encoded, write


def on_white(image):
    page = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(page, image.convert("RGBA")).convert("RGB")


def levels(values, low, high):
    """What a range makes of stored values, as RGB."""
    scaled = np.rint(np.clip((np.asarray(values, float) - low) / (high - low), 0, 1) * 255).astype(np.uint8)
    return np.array(Image.fromarray(scaled).convert("RGB"))


def png16(samples):
    """`samples` is [H, W, C]: grey, grey and alpha, RGB or RGBA."""
    height, width, channels = samples.shape
    header = struct.pack(">IIBB3x", width, height, 16, [0, 4, 2, 6][channels - 1])
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def tiff(samples, order="<", planar=False, tile=None, tags=None, pack=np.ndarray.tobytes):
    """`samples` is [H, W, C], stored in strips of 5 rows or in square tiles. `tags` are lists by number."""
    height, width, channels = samples.shape
    stored = samples.astype(samples.dtype.newbyteorder(order))
    if tile:
        stored = np.pad(stored, [(0, -height % tile), (0, -width % tile), (0, 0)])
    rows, columns = (tile, tile) if tile else (5, width)
    blocks = [
        pack(plane[top : top + rows, left : left + columns])
        for plane in (np.moveaxis(stored, 2, 0) if planar else [stored])
        for top in range(0, height, rows)
        for left in range(0, width, columns)
    ]
    sizes = [len(block) for block in blocks]
    offsets = np.cumsum([8, *sizes])
    fields = {256: [width], 257: [height], 258: [8 * samples.itemsize], 262: [2 if channels > 2 else 1]}
    fields |= {277: [channels], 284: [1 + planar], 339: ["uif".index(samples.dtype.kind) + 1]}
    if tile:
        fields |= {322: [tile], 323: [tile], 324: offsets[:-1], 325: sizes}
    else:
        fields |= {278: [rows], 273: offsets[:-1], 279: sizes}
    body, entries = b"".join(blocks), []
    for tag, values in sorted((fields | (tags or {})).items()):
        content = struct.pack(f"{order}{len(values)}I", *values)
        if len(values) > 1:
            body, content = body + content, struct.pack(f"{order}I", 8 + len(body))
        entries.append(struct.pack(f"{order}HHI", tag, 4, len(values)) + content)
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return start + body + struct.pack(f"{order}H", len(entries)) + b"".join(entries) + bytes(4)


def stripes(label, seed):
    """From 0 to 255, with bright stripes across for class 0 and down for class 1."""
    pattern = np.random.default_rng([label, seed]).integers(0, 100, (16, 16))
    pattern[::4] += 156
    return (pattern.T if label else pattern).astype(np.uint8)


def as_ink(pattern):
    """Black ink on nothing, which on white is the pattern."""
    return encoded(Image.fromarray(np.dstack([0 * pattern] * 3 + [255 - pattern])), "PNG")


def as_opaque(pattern):
    return encoded(Image.fromarray(pattern).convert("RGB"), "PNG")


def as_twelve_bits(pattern):
    return png16(np.dstack([np.rint(pattern / 255 * 4095)] * 3))


def stripe_folders(root, encode):
    """16 training and 6 validation images."""
    for split, seeds in (("train", range(8)), ("val", range(100, 103))):
        for label, name in enumerate(["across", "down"]):
            for seed in seeds:
                write(root / split / name / f"{seed}.png", encode(stripes(label, seed)))
    return root
