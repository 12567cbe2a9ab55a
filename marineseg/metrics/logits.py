"""Logits as one map for each class, which is many times faster than a short last axis."""

from collections.abc import Sequence

import numpy as np

Logits = Sequence[np.ndarray] | np.ndarray
SMALLEST_PROBABILITY = np.finfo(np.float32).tiny
# A band of this many pixels stays in the processor's cache from one class to the next.
BAND_PIXELS = 2**16


def argmax(logits: Logits) -> np.ndarray:
    """The uint8 id of the highest logit at each pixel; the first of equals."""
    mask = np.zeros(logits[0].shape, np.uint8)
    rows = max(BAND_PIXELS // mask.shape[1], 1)
    for band in (slice(top, top + rows) for top in range(0, len(mask), rows)):
        best, ids = logits[0][band], mask[band]
        for class_id in range(1, len(logits)):
            higher = (logits[class_id][band] > best).view(np.uint8)
            np.maximum(ids, higher * np.uint8(class_id), out=ids)
            best = np.maximum(best, logits[class_id][band])
    return mask


def softmax(logits: Logits) -> np.ndarray:
    probabilities = np.array(logits)
    probabilities -= probabilities.max(axis=0)
    np.exp(probabilities, out=probabilities)
    probabilities /= probabilities.sum(axis=0)
    return probabilities


def to_logits(probabilities: np.ndarray) -> np.ndarray:
    """Logits from [height, width, classes] probabilities."""
    return np.log(np.maximum(np.moveaxis(probabilities, -1, 0), SMALLEST_PROBABILITY, order="C"))
