"""Finds what passes for objects in a frame: glitter, reflections and houses."""

import cv2
import numpy as np

from data_tools.images import Size

# The search compares this many cells, of about this side.
TRIES, CELL = 24, 24


def cells(size: Size) -> Size:
    return max(size[0] // CELL, 1), max(size[1] // CELL, 1)


def clutter_map(levels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The texture in each cell that holds one class only."""
    rows, columns = cells(mask.shape)
    whole = np.s_[: rows * CELL, : columns * CELL]
    edges = np.abs(cv2.Laplacian(levels[whole], cv2.CV_32F, ksize=3))
    outlines = cv2.morphologyEx(mask[whole], cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    texture, mixed = (
        cv2.resize(one, (columns, rows), interpolation=cv2.INTER_AREA)
        for one in (edges, outlines.astype(np.float32))
    )
    return np.atleast_3d(texture).sum(axis=2) * (mixed == 0)


def busiest_spot(clutter: np.ndarray, random: np.random.Generator) -> tuple[float, float]:
    """The x and y of the most textured of some random cells."""
    tried = (random.random(TRIES) * clutter.size).astype(int)
    row, column = divmod(int(tried[clutter.take(tried).argmax()]), clutter.shape[1])
    return (column + 0.5) * CELL, (row + 0.5) * CELL
