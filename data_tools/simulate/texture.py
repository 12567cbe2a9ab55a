"""Random textures and simple painting, shared by the simulated scenes."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from data_tools.images import Size

SUBPIXEL_BITS = 4


def fractal(random: Generator, size: Size, cells: Size, octaves: int = 4) -> np.ndarray:
    """Smooth noise of about unit spread, whose coarsest features lie on a grid of `cells`."""
    field: np.ndarray = random.standard_normal(cells, np.float32)
    for octave in range(1, octaves):
        field = cv2.resize(field, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        field = field + random.standard_normal(field.shape, np.float32) * 0.55**octave
    return cv2.resize(field, size[::-1], interpolation=cv2.INTER_CUBIC)


def waves(random: Generator, size: Size, fineness: float) -> np.ndarray:
    """Wave slopes seen in perspective, from the horizon at row 0 down to the camera."""
    height, width = size
    surface = fractal(random, (512, 512), (48, 24), 4)
    nearness = (np.arange(height, dtype=np.float32)[:, None] / height + 0.12) / fineness
    across = (np.arange(width, dtype=np.float32) / width - 0.5) * 420 / nearness
    along = np.broadcast_to(260 / nearness, size).copy()
    return cv2.remap(surface, across, along, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def blend(image: np.ndarray, colour: ArrayLike, opacity: np.ndarray) -> None:
    """Lays `colour` over a float32 image in place."""
    if image.ndim == 3:
        opacity = opacity[..., None]
    image += (np.asarray(colour, np.float32) - image) * opacity.astype(np.float32)


def fill(canvas: np.ndarray, points: ArrayLike, value: ArrayLike) -> None:
    corners = (np.asarray(points) * 2**SUBPIXEL_BITS).round().astype(np.int32)
    cv2.fillPoly(canvas, [corners], np.atleast_1d(value).tolist(), shift=SUBPIXEL_BITS)


def box(left: float, low: float, right: float, high: float) -> np.ndarray:
    return np.array([(left, low), (right, low), (right, high), (left, high)])
