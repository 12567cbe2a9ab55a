"""Reads image files as arrays, and resizes them."""

import io
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from data_tools.errors import InputError
from data_tools.levels import is_grey, to_uint16

MAX_PIXELS = 100_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
# Enough to bring a frame of 2:1 to a square.
MOST_STRETCH = 2.25
DEEP_COLOUR = "has 16 bits a colour"
JPEG_SCAN, JPEG_END = b"\xff\xda", b"\xff\xd9"

Size = tuple[int, int]


def open_image(source: Path | bytes) -> Image.Image:
    """The decoded image, turned upright by its EXIF tag as labelMe and viewers show it."""
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image: Any = Image.open(file, formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if image.format == "JPEG":
                file.seek(0)
                image = _open_unterminated(image, file.read())
            image.info[DEEP_COLOUR] = has_deep_colour(image)
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
    except Image.DecompressionBombError:
        raise InputError(f"has over {MAX_PIXELS:,} pixels. Cut it into smaller frames.") from None
    except Image.UnidentifiedImageError:
        raise InputError("is not a JPEG, PNG, TIFF, BMP or WebP image. Replace it.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"cannot be read as an image ({error}). Replace it.") from None
    return image


def _open_unterminated(jpeg: Image.Image, content: bytes) -> Image.Image:
    """Some cameras leave out a JPEG's end marker.

    Pillow's option for that would also pass a half-written file, with its lower part grey. Spare
    bytes let the decoder finish only a whole picture, which each later progressive scan is.
    """
    is_whole = jpeg.info.get("progressive") and content.count(JPEG_SCAN) > 2
    return Image.open(io.BytesIO(content + (JPEG_END if is_whole else bytes(16))), formats=["JPEG"])


def read_image(source: Path | bytes) -> np.ndarray:
    """[height, width, 1 or 3], in uint8 or uint16."""
    image = open_image(source)
    return read_deep_colour(source) if image.info.get(DEEP_COLOUR) else pixels_of(image)


def has_deep_colour(image: Any) -> bool:
    """Whether an image that is not yet loaded has 16 bits a colour, of which Pillow keeps 8."""
    return image.mode.startswith("RGB") and bool(image.tile) and ";16" in str(image.tile[0].args)


def read_deep_colour(source: Path | bytes, page: int = 0) -> np.ndarray:
    """uint16, with one channel if the three are equal."""
    content = (
        np.frombuffer(source, np.uint8)
        if isinstance(source, bytes)
        else np.memmap(source, mode="r")
    )
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    is_read, pages = cv2.imdecodemulti(content, flags, range=(page, page + 1))
    if not is_read:
        raise InputError("has 16-bit colour in a form that cannot be read. Save it as PNG.")
    return np.ascontiguousarray(pages[0][..., :1] if is_grey(pages[0]) else pages[0][..., ::-1])


def pixels_of(image: Image.Image) -> np.ndarray:
    """[height, width, 1 or 3] uint8, or [height, width, 1] uint16."""
    if image.mode == "F" or image.mode.startswith("I"):
        return to_uint16(np.asarray(image)[..., None])
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def fit_within(size: Size, canvas: Size, stretch: bool = False) -> Size:
    """The largest size with the proportions of `size` that fits `canvas`.

    With `stretch`, the whole canvas, if that size would cover enough of it.
    """
    (height, width), (rows, columns) = size, canvas
    fitted = (
        min(max((height * columns + width // 2) // width, 1), rows),
        min(max((width * rows + height // 2) // height, 1), columns),
    )
    return canvas if stretch and math.prod(fitted) >= least_stretched_area(canvas) else fitted


def least_stretched_area(canvas: Size) -> int:
    return math.ceil(math.prod(canvas) / MOST_STRETCH)


def resize(array: np.ndarray, size: Size, labels: bool = False) -> np.ndarray:
    """Bilinear as in an exported model, or nearest for `labels`."""
    if array.shape[:2] == size:
        return array
    method = cv2.INTER_NEAREST_EXACT if labels else cv2.INTER_LINEAR
    return cv2.resize(array, size[::-1], interpolation=method).reshape(*size, *array.shape[2:])


def among(mask: np.ndarray, class_ids: Sequence[int]) -> np.ndarray:
    """`np.isin` for a uint8 mask, many times faster."""
    table = np.zeros(256, np.uint8)
    table[list(class_ids)] = 1
    return cv2.LUT(mask, table).view(bool)
