"""Scores listed objects against labelled boxes, one to one."""

from collections.abc import Iterable, Sequence

import numpy as np

from marineseg.metrics.objects import Region, find_regions, is_small, object_counts
from marineseg.metrics.pairing import best_pairs
from marineseg.metrics.roles import Roles

# Far ships are a few pixels high, and their boxes are drawn loosely.
MATCH_IOU = 0.2


class Boxes:
    """One frame's labelled boxes, with those of any objects that have outlines."""

    def __init__(
        self, truth: np.ndarray, boxes: Sequence[tuple[int, Sequence[float]]], roles: Roles
    ) -> None:
        self.roles, ids = roles, roles.ids("object")
        self.objects = list(find_regions(truth, ids))
        for class_id, (x, y, width, height) in (one for one in boxes if one[0] in ids):
            small = is_small(width * height, max(width, height), truth.size)
            box = x, y, width, height
            self.objects.append(Region(class_id, box, np.ones((0, 0), bool), 0, small))  # type: ignore[arg-type]

    def match(self, listed: Iterable[Region]) -> tuple[list[bool], int]:
        """Whether each labelled object is found, and the listed ones that are left over."""
        overlaps, false_alarms = self._overlaps(list(listed))
        return (overlaps > 0).tolist(), false_alarms

    def counts(self, predicted: np.ndarray, listed: Iterable[Region]) -> dict[str, np.ndarray]:
        overlaps, false_alarms = self._overlaps(list(listed))
        counts = object_counts(self.objects, (overlaps > 0).tolist(), false_alarms)
        return counts | {"box_overlap": np.array(overlaps.sum())}

    def _overlaps(self, listed: Sequence[Region]) -> tuple[np.ndarray, int]:
        """Each labelled object's IoU with its match, or 0. The best overlaps are paired first."""
        ours, theirs = (
            np.array([one.box for one in side], float).reshape(-1, 4)
            for side in (listed, self.objects)
        )
        low = np.maximum(ours[:, None, :2], theirs[:, :2])
        high = np.minimum((ours[:, :2] + ours[:, 2:])[:, None], theirs[:, :2] + theirs[:, 2:])
        shared = np.maximum(high - low, 0).prod(axis=2)
        iou = shared / (ours[:, 2:].prod(axis=1)[:, None] + theirs[:, 2:].prod(axis=1) - shared)
        overlaps, pairs = np.zeros(len(theirs)), best_pairs(iou, iou >= MATCH_IOU)
        for own, other in pairs.items():
            overlaps[other] = iou[own, other]
        return overlaps, len(listed) - len(pairs)
