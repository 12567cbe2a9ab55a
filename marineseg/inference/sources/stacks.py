"""Reads image files of many pages: TIFF stacks, and animated PNG and WebP."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from data_tools import InputError
from data_tools.images import MAX_PIXELS, has_deep_colour, pixels_of, read_deep_colour

FORMATS = {".tif": "TIFF", ".tiff": "TIFF", ".png": "PNG", ".webp": "WEBP"}
# In this TIFF tag, these bits mark a thumbnail and a transparency mask.
SUBFILE_TYPE, NOT_A_PAGE = 254, 0b101
# Pillow raises all of these for a page whose header is cut off.
UNREADABLE = (OSError, ValueError, SyntaxError, TypeError, KeyError, Image.DecompressionBombError)


def is_stack(path: Path) -> bool:
    if path.suffix.lower() not in FORMATS:
        return False
    try:
        with _opened(path) as image:
            if not getattr(image, "is_animated", False):
                return False
            try:
                return len(list(islice(_pages(image), 2))) == 2
            except UNREADABLE:
                return True  # Reading it names the damaged page.
    except InputError:
        return False  # Reading it as one image names the fault.


def read_pages(path: Path) -> Iterator[np.ndarray]:
    with _opened(path) as image:
        for page in _pages(image):
            if page.width * page.height > MAX_PIXELS:
                raise InputError(f"has a page of over {MAX_PIXELS:,} pixels. Cut it up.")
            if has_deep_colour(page):
                yield read_deep_colour(path, page.tell())
            else:
                yield pixels_of(ImageOps.exif_transpose(page))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=[FORMATS[path.suffix.lower()]])
        with image:
            yield image
    except InputError:
        raise
    except UNREADABLE as error:
        raise InputError(f"has a page that cannot be read ({error}). Replace it.") from None


def _pages(image: Image.Image) -> Iterator[Image.Image]:
    for page in ImageSequence.Iterator(image):
        if not getattr(page, "tag_v2", {}).get(SUBFILE_TYPE, 0) & NOT_A_PAGE:
            yield page
