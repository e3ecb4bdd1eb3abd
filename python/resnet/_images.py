"""Images in memory become lossless files, so that they pass through the decoder that training used."""

import io
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from PIL import Image, ImageOps

from .errors import UsageError
from .settings import Path

InMemory = bytes | bytearray | memoryview | Image.Image | np.ndarray[Any, Any]
OneImage = Path | InMemory

BATCH_RANK = 4
CHANNEL_COUNTS = (1, 3, 4)
PNG_MODES = {"1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B"}
TIFF_MODES = {"F", "I"}


def each_image(images: OneImage | Iterable[OneImage]) -> Iterable[OneImage]:
    if isinstance(images, np.ndarray):
        # An array of names or of objects is a list like any other.
        is_list = images.ndim == BATCH_RANK or images.dtype.kind in "UO"
        return images if is_list else [images]
    if isinstance(images, str | bytes | bytearray | memoryview) or not isinstance(images, Iterable):
        return [cast(OneImage, images)]
    if hasattr(images, "read"):
        raise UsageError("predict takes no open file; pass its path, or file.read()")
    return images


def _image_of(array: np.ndarray[Any, Any]) -> Image.Image:
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in CHANNEL_COUNTS)) or array.size == 0:
        raise UsageError(
            f"an array of shape {array.shape} is no image of [height, width] or [height, width, 1, 3 or 4]; "
            "move the channels last, or pass list(array) for a batch of grey images"
        )
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not (array.dtype == np.uint8 or (array.dtype == np.uint16 and array.ndim == 2)):
        raise UsageError(
            f"an array of {array.dtype} does not say which value is white; "
            "pass uint8 from 0 to 255, or uint16 for a grey image, and do not normalise it"
        )
    return Image.fromarray(array)


def file_content(image: InMemory) -> bytes:
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, np.ndarray):
        image = _image_of(image)
    if not isinstance(image, Image.Image):
        raise UsageError(
            f"predict takes paths, bytes, PIL images and NumPy arrays, not {type(image).__name__}"
        )
    upright = ImageOps.exif_transpose(image)
    file = io.BytesIO()
    if upright.mode in TIFF_MODES:
        upright.save(file, "TIFF", compression="raw")
    elif upright.mode in PNG_MODES:
        upright.save(file, "PNG", compress_level=0, icc_profile=None)
    elif upright.mode.startswith("I;16"):
        return file_content(np.asarray(upright, np.uint16))
    else:
        return file_content(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))
    return file.getvalue()
