"""Picks varied frames by their looks alone, with no trained model."""

import warnings

import cv2
import numpy as np

from data_tools.levels import conform

SEEN_SIDE, CELLS = 64, 8
# A frame whose levels spread less than this is black, white or fogged over.
BLANK_SPREAD = 2.0
TEXTURE_WEIGHT = 2.0


def looks(frame: np.ndarray) -> np.ndarray | None:
    """The colour and the texture in each cell of a coarse grid, or None for a blank frame."""
    small = cv2.resize(conform(frame, 3, 8), (SEEN_SIDE, SEEN_SIDE), interpolation=cv2.INTER_AREA)
    if small.std(axis=(0, 1)).max() < BLANK_SPREAD:
        return None
    colours = cv2.cvtColor(small, cv2.COLOR_RGB2Lab).astype(np.float32)
    texture = TEXTURE_WEIGHT * np.abs(cv2.Laplacian(colours[..., 0], cv2.CV_32F))
    cells = np.dstack([colours, texture])
    return cv2.resize(cells, (CELLS, CELLS), interpolation=cv2.INTER_AREA).ravel()


def varied_order(points: np.ndarray) -> list[int]:
    """Each next one is the farthest from all before it, so any first few cover the whole."""
    distances = np.linalg.norm(points - points.mean(axis=0), axis=1)
    order, apart = [int(distances.argmin())], np.full(len(points), np.inf)
    while len(order) < len(points):
        apart = np.minimum(apart, np.linalg.norm(points - points[order[-1]], axis=1))
        apart[order[-1]] = -1
        order.append(int(apart.argmax()))
    return order


def representatives(points: np.ndarray, count: int) -> list[int]:
    """The most typical of each of `count` groups. A few labels are wasted on freaks."""
    from scipy.cluster.vq import kmeans2

    distinct, firsts = np.unique(points, axis=0, return_index=True)
    if len(distinct) <= count:
        return sorted(firsts.tolist())
    # It warns of a group that ends empty, whose centre still serves.
    with warnings.catch_warnings(action="ignore"):
        centres, _ = kmeans2(distinct, count, minit="++", seed=0)
    chosen: list[int] = []
    for centre in centres:
        distances = np.linalg.norm(distinct - centre, axis=1)
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
    return sorted(firsts[chosen].tolist())
