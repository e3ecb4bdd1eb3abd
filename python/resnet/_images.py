"""Plain pixels go as they are. Other images in memory become lossless files, for training's decoder."""

import io
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

import numpy as np
from PIL import ExifTags, Image, ImageOps

from .errors import UsageError
from .settings import Path

InMemory = bytes | bytearray | memoryview | Image.Image | np.ndarray[Any, Any]
OneImage = Path | InMemory
# A file, or uint8 of [height, width, 1 or 3].
Content = bytes | np.ndarray[Any, Any]

BATCH_RANK = 4
CHANNEL_COUNTS = (1, 3, 4)
PNG_MODES = {"1", "L", "LA", "P", "RGB", "RGBA"}
# Their samples may have more than 8 bits. Pillow narrows or rescales those, and forgets which value is white.
DEEP_FORMATS = ("PNG", "PPM", "TIFF")
TWELVE_BIT_WHITE = 4095


class NeedsRange(bytes):
    """A file that only a model with a pixel_range takes."""

    cause = (
        "its 16-bit values are all below 4096, and the model has no pixel_range to say which is white; "
        "pass the image's file, or scale it to uint8"
    )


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


def _content_of_array(array: np.ndarray[Any, Any]) -> Content:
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
    if array.dtype == np.uint8 and (array.ndim == 2 or array.shape[2] == 3):
        return np.atleast_3d(array)
    return _lossless_content(Image.fromarray(array))


def _source_of(image: Image.Image) -> bytes | None:
    """The file that Pillow opened, if it can still be read."""
    # Pillow lets go of `fp` once it has the pixels, but keeps the stream of a format that has frames.
    for name in ("fp", "_fp"):
        with suppress(AttributeError, OSError, ValueError):
            stream = getattr(image, name)
            position = stream.tell()
            stream.seek(0)
            content: bytes = stream.read()
            stream.seek(position)
            return content
    with suppress(OSError), open(getattr(image, "filename", ""), "rb") as file:
        return file.read()
    return None


def _upright(image: Image.Image) -> Image.Image:
    """exif_transpose would copy an image that needs no turn."""
    image.load()  # a PNG may have its EXIF after its pixels
    return ImageOps.exif_transpose(image) if image.getexif().get(ExifTags.Base.Orientation, 1) != 1 else image


def _appearance(image: Image.Image) -> tuple[object, ...]:
    upright = _upright(image)
    return (
        upright.mode,
        upright.size,
        upright.tobytes(),
        upright.getpalette(),
        upright.info.get("transparency"),
    )


def _unchanged_source(image: Image.Image) -> bytes | None:
    """The file that `image` came from, if that may say more than the image, and still shows the same."""
    source = _source_of(image) if image.format in DEEP_FORMATS else None
    if source is None:
        return None
    with suppress(OSError), Image.open(io.BytesIO(source)) as original:
        if _appearance(original) == _appearance(image):
            return source
    return None


def _saved(image: Image.Image, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def _sixteen_bit_file(samples: np.ndarray[Any, Any]) -> bytes:
    # Their own file may have said that white is 4095. As 16 bits they would be black. As floats, they come
    # out the same under a model's range, and are refused if it has none.
    if 1 < samples.max() <= TWELVE_BIT_WHITE:
        return NeedsRange(_saved(Image.fromarray(samples.astype(np.float32)), "TIFF", compression="raw"))
    return _saved(Image.fromarray(samples), "PNG", compress_level=0)


def _lossless_content(image: Image.Image) -> Content:
    if image.width * image.height == 0:
        raise UsageError(f"a PIL image of size {image.size} has no pixels")
    if image.mode in ("L", "RGB") and not image.has_transparency_data:
        return np.atleast_3d(np.asarray(image))
    if image.mode in PNG_MODES:
        return _saved(image, "PNG", compress_level=0, icc_profile=None)
    if image.mode == "F":
        return _saved(image, "TIFF", compression="raw")
    if image.mode.startswith("I;16"):
        return _sixteen_bit_file(np.asarray(image).astype(np.uint16))
    if image.mode == "I":
        raise UsageError(
            "a PIL image of mode I does not say which value is white, unless it is as its file has it; "
            "pass the file, or an array of uint16 from 0 to 65535"
        )
    try:
        colours = image.convert("RGBA" if image.has_transparency_data else "RGB")
    except ValueError as error:
        raise UsageError(f"a PIL image of mode {image.mode} cannot be read: {error}; pass RGB") from None
    return _lossless_content(colours)


def content_of(image: InMemory) -> Content:
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, np.ndarray):
        return _content_of_array(image)
    if not isinstance(image, Image.Image):
        raise UsageError(
            f"predict takes paths, bytes, PIL images and NumPy arrays, not {type(image).__name__}"
        )
    return _unchanged_source(image) or _lossless_content(_upright(image))
