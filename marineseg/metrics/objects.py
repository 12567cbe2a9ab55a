"""Objects: the 8-connected regions of a class. Predictions, scores and `inspect` all use these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from marineseg.metrics.enlarged import logits_at
from marineseg.metrics.logits import Logits, softmax
from marineseg.metrics.pixels import ratio

# Only a small object can be dropped as doubtful: under this share of its frame, area and side.
SMALL_SHARE, SMALL_AREA, SMALL_SIDE = 0.001, 32 * 32, 64
# The confidence of a larger region is that of this many of its pixels, evenly spread.
MOST_SAMPLED = 4096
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
    is_shore: bool = False
    track: int | None = None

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


def is_small(area: float, length: float, frame_area: int) -> bool:
    return area < min(SMALL_SHARE * frame_area, SMALL_AREA) and length < SMALL_SIDE


def find_regions(
    mask: np.ndarray, class_ids: Sequence[int], logits: Logits | None = None
) -> Iterator[Region]:
    """With `logits`, each region's confidence is its class's mean probability in it."""
    for class_id in class_ids:
        yield from connected_regions(mask == class_id, class_id, logits)


def connected_regions(
    of_class: np.ndarray, class_id: int, logits: Logits | None = None
) -> list[Region]:
    left, top, across, down = cv2.boundingRect(of_class.view(np.uint8))
    if not across:
        return []
    window = of_class[top : top + down, left : left + across]
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(window.view(np.uint8))
    regions = []
    for number, (x, y, width, height, area) in enumerate(stats[1:].tolist(), start=1):
        pixels = pieces[y : y + height, x : x + width] == number
        small = is_small(area, max(width, height), of_class.size)
        regions.append(Region(class_id, (left + x, top + y, width, height), pixels, area, small))
    return regions if logits is None else _with_confidence(regions, logits)


def _with_confidence(regions: Sequence[Region], logits: Logits) -> list[Region]:
    """The regions are of one class."""
    samples = [np.flatnonzero(one.pixels)[:: -(-one.area // MOST_SAMPLED)] for one in regions]
    counts = list(map(len, samples))
    left, top, width, _ = np.repeat([one.box for one in regions], counts, axis=0).T
    down, across = np.divmod(np.concatenate(samples), width)
    probabilities = softmax(logits_at(logits, top + down, left + across))[regions[0].class_id]
    means = np.bincount(np.repeat(range(len(regions)), counts), probabilities) / counts
    return [
        replace(one, confidence=round(mean, 4))
        for one, mean in zip(regions, means.tolist(), strict=True)
    ]


def object_counts(
    labelled: Sequence[Region], found: Sequence[bool], false_alarms: int
) -> dict[str, np.ndarray]:
    """One frame's counts. `objects` holds missed and found by width."""
    by_width = np.zeros((len(WIDTH_NAMES), 2), np.int64)
    for region, is_found in zip(labelled, found, strict=True):
        by_width[region.width_band, int(is_found)] += 1
    return {
        "objects": by_width,
        "false_alarms": np.array(false_alarms),
        "object_frames": np.array(1),
    }


def object_scores(counts: dict[str, np.ndarray]) -> dict[str, Any]:
    """All are None where no frame's objects could be scored."""
    missed, found = counts["objects"].sum(axis=0).tolist()
    false_alarms, has_objects = int(counts["false_alarms"]), found + missed > 0
    objects = {
        "found": found,
        "missed": missed,
        "false_alarms": false_alarms,
        "false_alarms_a_frame": ratio(false_alarms, counts["object_frames"]),
        "precision": ratio(found, (found + false_alarms) * has_objects),
        "recall": ratio(found, found + missed),
        "f1": ratio(2 * found, (2 * found + missed + false_alarms) * has_objects),
    }
    by_width: dict[str, dict[str, Any]] = {
        name: {"found": hits, "missed": misses, "recall": ratio(hits, hits + misses)}
        for name, (misses, hits) in zip(WIDTH_NAMES, counts["objects"].tolist(), strict=True)
    }
    if not counts["object_frames"]:
        objects = dict.fromkeys(objects)
        by_width = {name: dict.fromkeys(row) for name, row in by_width.items()}
    return {**objects, "by_width": by_width}


def describe_threshold(threshold: float) -> str:
    if not threshold:
        return "Object threshold: 0, so every connected region of an object class is listed."
    return f"Object threshold: {threshold:g}. A small region of lower confidence is not listed."
