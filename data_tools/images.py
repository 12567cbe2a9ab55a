"""Reads image files as arrays, and converts frames to the form that a model takes."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from data_tools.errors import InputError

MAX_PIXELS = 100_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
DEEP_COLOUR = "has 16 bits a colour"
# Networks see (level - MEAN_LEVEL) / LEVEL_SPREAD: ImageNet's statistics, alike for all channels.
MEAN_LEVEL = 115.0
LEVEL_SPREAD = 58.0

Size = tuple[int, int]


def open_image(source: Path | bytes) -> Image.Image:
    """The decoded image, turned upright by its EXIF tag as labelMe and viewers show it."""
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image = Image.open(file, formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            layout = str(image.tile[0].args) if image.tile else ""
            image.info[DEEP_COLOUR] = image.mode.startswith("RGB") and ";16" in layout
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
    except Image.DecompressionBombError:
        raise InputError(f"has over {MAX_PIXELS:,} pixels. Cut it into smaller frames.") from None
    except Image.UnidentifiedImageError:
        raise InputError("is not a JPEG, PNG, TIFF, BMP or WebP image. Replace it.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"cannot be read as an image ({error}). Replace it.") from None
    return image


def read_image(source: Path | bytes) -> np.ndarray:
    """[height, width, 1 or 3] uint8, or [height, width, 1] uint16."""
    image = open_image(source)
    if image.mode == "F":
        raise InputError("holds floating-point pixels. Save it with 8 or 16 bits.")
    if image.mode.startswith("I"):
        return np.asarray(image).clip(0, 65535).astype(np.uint16)[..., None]
    if image.info.get(DEEP_COLOUR) and (grey := _deep_grey(source)) is not None:
        return grey
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def _deep_grey(source: Path | bytes) -> np.ndarray | None:
    """A thermal frame saved as 16-bit RGB, of which Pillow would keep only the high bytes."""
    content = source if isinstance(source, bytes) else source.read_bytes()
    deep = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    return deep[..., :1].copy() if deep is not None and (deep == deep[..., :1]).all() else None


def conform(frame: np.ndarray, channels: int, bits: int) -> np.ndarray:
    """A grey, RGB or RGBA frame of either depth, with the given channels and depth."""
    frame = np.atleast_3d(frame)
    if frame.dtype == np.uint16 and bits == 8:
        frame = _stretch(frame)
    if frame.shape[2] == 4:
        frame = cv2.cvtColor(frame, cv2.COLOR_RGBA2RGB)
    if frame.shape[2] != channels:
        frame = cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB if channels == 3 else cv2.COLOR_RGB2GRAY)
    return np.ascontiguousarray(np.atleast_3d(frame), dtype=f"uint{bits}")


def _stretch(frame: np.ndarray) -> np.ndarray:
    """Spreads a 16-bit frame's own range over 8 bits, passing over a few dead or hot pixels."""
    low, high = np.percentile(frame, (0.02, 99.98))
    return ((frame - low) * (255 / max(high - low, 1))).round().clip(0, 255).astype(np.uint8)


def fit_within(size: Size, canvas: Size) -> Size:
    """The largest size with the proportions of `size` that fits `canvas`."""
    (height, width), (rows, columns) = size, canvas
    return (
        min(max((height * columns + width // 2) // width, 1), rows),
        min(max((width * rows + height // 2) // height, 1), columns),
    )


def resize(array: np.ndarray, size: Size, labels: bool = False) -> np.ndarray:
    """Bilinear as in an exported model, or nearest for `labels`."""
    if array.shape[:2] == size:
        return array
    method = cv2.INTER_NEAREST_EXACT if labels else cv2.INTER_LINEAR
    return cv2.resize(array, size[::-1], interpolation=method).reshape(*size, *array.shape[2:])


def to_levels(frame: np.ndarray) -> np.ndarray:
    """An 8-bit frame as it is; a 16-bit one scaled by its own mean and spread, unclipped."""
    if frame.dtype == np.uint8:
        return frame
    scaled = (frame - frame.mean()) / max(frame.std(), 1)
    return (scaled * LEVEL_SPREAD + MEAN_LEVEL).astype(np.float32)
