"""Draws separate annotations, each an outline or a box, as one frame's labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from data_tools.classes import BACKGROUND, IGNORE_NAME, MAX_CLASSES
from data_tools.errors import InputError
from data_tools.formats.labels import LabelledBox, RawLabels
from data_tools.images import Size

MAX_ANNOTATIONS_A_FRAME = 10_000
SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Outline:
    """`pixels` marks an object within a window of the frame, whose corner is at `top`, `left`."""

    name: str
    pixels: np.ndarray
    top: int = 0
    left: int = 0

    @classmethod
    def cropped(cls, name: str, pixels: np.ndarray) -> "Outline":
        """Thousands of whole frames would not fit in memory."""
        rows, columns = (np.flatnonzero(pixels.any(axis=axis)) for axis in (1, 0))
        if not rows.size:
            return cls(name, np.zeros((0, 0), bool))
        window = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return cls(name, window.astype(bool), rows[0], columns[0])


def window_of(points: np.ndarray, size: Size) -> tuple[int, int, int, int]:
    """The top, left, height and width of the part of the frame around [n, 2] points."""
    low = np.clip(np.floor(points.min(axis=0)) - 1, 0, (size[1] - 1, size[0] - 1))
    high = np.clip(np.ceil(points.max(axis=0)) + 1, low + 1, size[::-1])
    (left, top), (width, height) = low.astype(int).tolist(), (high - low).astype(int).tolist()
    return top, left, height, width


def filled_polygon(name: str, points: np.ndarray, size: Size) -> Outline:
    """`points` are [n, 2] and count from the corner of the first pixel."""
    top, left, height, width = window_of(points, size)
    # OpenCV counts from the middle of that pixel.
    corners = ((points - 0.5 - (left, top)) * 2**SUBPIXEL_BITS).round().astype(np.int32)
    pixels = cv2.fillPoly(np.zeros((height, width), np.uint8), [corners], (1,), shift=SUBPIXEL_BITS)
    return Outline(name, pixels.view(bool), top, left)


def check_count(annotations: Sequence[object]) -> None:
    if len(annotations) > MAX_ANNOTATIONS_A_FRAME:
        raise InputError(f"has over {MAX_ANNOTATIONS_A_FRAME:,} annotations on one frame. Tile it.")


def draw(
    annotations: Sequence[Outline | LabelledBox], size: Size, model_labelled: bool = False
) -> RawLabels:
    """Smaller outlines lie on top, so that water never hides a boat.

    The inside of a box is unknown, and is ignored here. The box itself is kept beside the pixels.
    """
    names = list(dict.fromkeys([BACKGROUND, IGNORE_NAME, *(one.name for one in annotations)]))
    if len(names) > MAX_CLASSES:
        raise InputError(f"has over {MAX_CLASSES - 2} different labels. Merge some.")
    pixels, boxes, warnings = np.zeros(size, np.uint8), [], []
    for box in (one for one in annotations if isinstance(one, LabelledBox)):
        left, right = (min(max(x, 0), size[1]) for x in (box.x, box.x + box.width))
        top, bottom = (min(max(y, 0), size[0]) for y in (box.y, box.y + box.height))
        if right <= left or bottom <= top:
            warnings.append(f"a box of {box.name} has no area in the frame, and is skipped")
        elif box.name != BACKGROUND:
            pixels[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = 1
            clipped = LabelledBox(box.name, left, top, right - left, bottom - top)
            boxes += [clipped] * (box.name != IGNORE_NAME)
    outside = pixels == 0
    outlines = [one for one in annotations if isinstance(one, Outline)]
    largest_box = max((box.width * box.height for box in boxes), default=0)
    for area, one in sorted(((one.pixels.sum(), one) for one in outlines), key=lambda x: -x[0]):
        height, width = one.pixels.shape
        window = np.s_[one.top : one.top + height, one.left : one.left + width]
        # Nor does a stretch of water hide a box.
        where = one.pixels & outside[window] if area > largest_box > 0 else one.pixels
        pixels[window][where] = names.index(one.name)
    return RawLabels(pixels, names, warnings, model_labelled, boxes)
