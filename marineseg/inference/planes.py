"""Logits as one plane for each class. Whole planes are many times faster than a short last axis."""

from collections.abc import Sequence

import numpy as np

Planes = Sequence[np.ndarray] | np.ndarray
SMALLEST_CHANCE = np.finfo(np.float32).tiny
# A band of this many pixels stays in the processor's cache from one class to the next.
BAND_PIXELS = 2**16


def argmax(planes: Planes) -> np.ndarray:
    """The uint8 id of the highest plane at each pixel; the first of equals."""
    mask = np.zeros(planes[0].shape, np.uint8)
    rows = max(BAND_PIXELS // mask.shape[1], 1)
    for band in (slice(top, top + rows) for top in range(0, len(mask), rows)):
        best, ids = planes[0][band], mask[band]
        for class_id in range(1, len(planes)):
            higher = (planes[class_id][band] > best).view(np.uint8)
            np.maximum(ids, higher * np.uint8(class_id), out=ids)
            best = np.maximum(best, planes[class_id][band])
    return mask


def softmax(planes: Planes) -> np.ndarray:
    chances = np.array(planes)
    chances -= chances.max(axis=0)
    np.exp(chances, out=chances)
    chances /= chances.sum(axis=0)
    return chances


def to_logits(probabilities: np.ndarray) -> np.ndarray:
    """Planes of logits from [height, width, classes] probabilities."""
    return np.log(np.maximum(np.moveaxis(probabilities, -1, 0), SMALLEST_CHANCE, order="C"))
