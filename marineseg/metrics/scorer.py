"""Scores each set of the data on what its labels know, and pools the sets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from data_tools import Dataset, Frame
from data_tools.classes import IGNORE
from marineseg.metrics.boxes import Boxes
from marineseg.metrics.objects import Region
from marineseg.metrics.obstacles import Obstacles
from marineseg.metrics.pixels import boundary_counts, confusion, mean
from marineseg.metrics.roles import Role, Roles
from marineseg.metrics.scores import BY_CLASS, Counts, add_up, no_counts, scores


@dataclass(frozen=True, eq=False)
class View:
    """The classes that one set tells apart. `ids` takes a model's ids and mask values to them."""

    name: str
    roles: Roles
    ids: np.ndarray
    has_boxes: bool

    def own(self, regions: Iterable[Region]) -> list[Region]:
        """Less the objects of classes that the set does not label."""
        objects = self.roles.ids("object")
        return [region for region in regions if self.ids[region.class_id] in objects]


class Scorer:
    def __init__(self, dataset: Dataset, frames: Sequence[Frame], roles: Roles) -> None:
        self.dataset = dataset
        keys = sorted(set(map(self._key, frames)))
        self._views = {
            key: _view(dataset, roles, *key, is_split=(key[0], not key[1]) in keys) for key in keys
        }
        self.views = list(self._views.values())

    def _key(self, frame: Frame) -> tuple[int, bool]:
        return frame.set_id, frame in self.dataset.box_frames

    def view(self, frame: Frame) -> View:
        return self._views[self._key(frame)]

    def targets(self, frame: Frame, truth: np.ndarray) -> Obstacles | Boxes:
        view = self.view(frame)
        if not view.has_boxes:
            return Obstacles(cv2.LUT(truth, view.ids), view.roles)
        boxes = [(int(view.ids[class_id]), box) for class_id, box in self.dataset.weak_boxes(frame)]
        return Boxes(cv2.LUT(truth, view.ids), boxes, view.roles)

    def count(
        self,
        frame: Frame,
        truth: np.ndarray,
        mask: np.ndarray,
        listed: Iterable[Region],
        boundary: bool = True,
    ) -> Counts:
        """`listed` are the objects that `predict` gives for the `mask`."""
        view = self.view(frame)
        classes, predicted = len(view.roles.classes), cv2.LUT(mask, view.ids)
        counts = no_counts(classes) | self.targets(frame, truth).counts(predicted, view.own(listed))
        if not view.has_boxes:
            labelled = cv2.LUT(truth, view.ids)
            counts["confusion"] = confusion(labelled, predicted, classes)
            if boundary:
                counts["boundary"] = boundary_counts(labelled, predicted, classes)
        return counts

    def errors(self, frame: Frame, truth: np.ndarray, mask: np.ndarray) -> np.ndarray:
        ids = self.view(frame).ids
        return (cv2.LUT(truth, ids) != cv2.LUT(mask, ids)) & (truth != IGNORE)

    @property
    def pooled_classes(self) -> list[str]:
        """Each set's classes stay apart, so that a large set does not drown a small one."""
        prefixes = [f"{view.name}: " * (len(self.views) > 1) for view in self.views]
        pairs = zip(prefixes, self.views, strict=True)
        return [prefix + name for prefix, view in pairs for name in view.roles.classes]

    def pooled(self, view: View, counts: Counts) -> Counts:
        """One set's counts, placed among `pooled_classes`."""
        sizes, place = [len(one.roles.classes) for one in self.views], self.views.index(view)
        margins = sum(sizes[:place]), sum(sizes[place + 1 :])
        return counts | {
            "confusion": np.pad(counts["confusion"], margins),
            "boundary": np.pad(counts["boundary"], (margins, (0, 0))),
        }

    def overall(self, totals: Mapping[View, Counts]) -> dict[str, Any]:
        """With several sets, a class's score is its mean over the sets that label it."""
        pooled = add_up([self.pooled(view, counts) for view, counts in totals.items()])
        result = scores(pooled, self.pooled_classes)
        if len(totals) > 1:
            each = [scores(counts, view.roles.classes) for view, counts in totals.items()]
            for key in BY_CLASS:
                result[key] = {
                    name: mean(one[key].get(name) for one in each) for name in self.dataset.classes
                }
        return result


def _view(dataset: Dataset, roles: Roles, set_id: int, has_boxes: bool, is_split: bool) -> View:
    own, partial = dataset.sets[set_id], len(dataset.classes) + set_id
    name = own.name + " (boxes)" * (has_boxes and is_split)
    ids = np.arange(256, dtype=np.uint8)
    if not (rest := list(dataset.partial_labels.get(partial, ()))):
        return View(name, roles, ids, has_boxes)
    known = [index for index in range(len(dataset.classes)) if index not in rest]
    ids[known], ids[[*rest, partial]] = range(1, len(known) + 1), 0
    # A catch-all that takes in the water stands in for it.
    rest_role: Role = "water" if set(rest) & set(roles.ids("water")) else "static"
    classes = str(own.catch_all), *(dataset.classes[index] for index in known)
    by_class = rest_role, *(roles.by_class[index] for index in known)
    return View(name, Roles(classes, by_class, "water" in by_class[1:]), ids, has_boxes)
