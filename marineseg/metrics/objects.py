"""Objects: the 8-connected regions of a class. Predictions, scores and `inspect` all use these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from marineseg.metrics.logits import Logits, softmax

# Only a small object can be dropped as doubtful: under this share of its frame, area and side.
SMALL_SHARE, SMALL_AREA, SMALL_SIDE = 0.001, 32 * 32, 64
WIDTH_EDGES = (32, 96, 256)
WIDTH_NAMES = ("under 32", "32 to 95", "96 to 255", "256 and over")


@dataclass(frozen=True, eq=False)
class Region:
    """`box` is x, y, width and height, and `pixels` marks the region within that box."""

    class_id: int
    box: tuple[int, int, int, int]
    pixels: np.ndarray
    area: int
    is_small: bool
    confidence: float = 1.0

    @property
    def window(self) -> tuple[slice, slice]:
        x, y, width, height = self.box
        return slice(y, y + height), slice(x, x + width)

    @property
    def width_band(self) -> int:
        """An index into `WIDTH_NAMES`."""
        return sum(self.box[2] >= edge for edge in WIDTH_EDGES)

    def passes(self, threshold: float) -> bool:
        return self.confidence >= threshold or not self.is_small


def find_regions(
    mask: np.ndarray, class_ids: Sequence[int], logits: Logits | None = None
) -> Iterator[Region]:
    """With `logits`, each region's confidence is its class's mean probability in it."""
    small = min(SMALL_SHARE * mask.size, SMALL_AREA)
    for class_id in class_ids:
        of_class = (mask == class_id).view(np.uint8)
        left, top, across, down = cv2.boundingRect(of_class)
        if not across:
            continue
        window = np.s_[top : top + down, left : left + across]
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(of_class[window])
        totals = stats[:, cv2.CC_STAT_AREA]
        if logits is not None:
            inside = pieces > 0
            probabilities = softmax([of_class[window][inside] for of_class in logits])[class_id]
            totals = np.bincount(pieces[inside], probabilities)
        for number, (x, y, width, height, area) in enumerate(stats[1:].tolist(), start=1):
            pixels = pieces[y : y + height, x : x + width] == number
            confidence = round(float(totals[number] / area), 4)
            box = left + x, top + y, width, height
            is_small = area < small and max(width, height) < SMALL_SIDE
            yield Region(class_id, box, pixels, area, is_small, confidence)


def describe_threshold(threshold: float) -> str:
    if not threshold:
        return "Object threshold: 0, so every connected region of an object class is listed."
    return f"Object threshold: {threshold:g}. A small region of lower confidence is not listed."
