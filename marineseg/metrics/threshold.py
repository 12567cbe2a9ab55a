"""Chooses the confidence under which a small object is left off the list."""

from collections.abc import Iterable, Sequence

import numpy as np

from marineseg.metrics.boxes import Boxes
from marineseg.metrics.listing import list_objects
from marineseg.metrics.objects import Region
from marineseg.metrics.obstacles import Obstacles
from marineseg.metrics.roles import Roles

THRESHOLDS = (0.0, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
# The share of each class's labelled objects that a threshold may lose.
MAX_LOST_RECALL = 0.01
# With fewer small objects of a class, validation could not show that a threshold loses them.
MIN_SMALL_OBJECTS = 10


def choose_threshold(
    frames: Iterable[tuple[Obstacles | Boxes, Sequence[Region]]], roles: Roles
) -> float:
    """The lowest with the best object F1 within the limit. `roles` are the model's."""
    classes = [roles.classes[class_id] for class_id in roles.ids("object")]
    labelled, small = np.zeros((2, len(classes)), int)
    found = np.zeros((len(THRESHOLDS), len(classes)), int)
    false_alarms = np.zeros(len(THRESHOLDS), int)
    for obstacles, regions in frames:
        if isinstance(obstacles, Obstacles) and not obstacles.roles.are_known:
            continue
        names = (obstacles.roles.classes[region.class_id] for region in obstacles.objects)
        ids = np.array(list(map(classes.index, names)), int)
        np.add.at(labelled, ids, 1)
        np.add.at(small, ids, [region.is_small for region in obstacles.objects])
        by_count: dict[int, tuple[list[bool], int]] = {}
        for index, threshold in enumerate(THRESHOLDS):
            count = sum(region.passes(threshold) for region in regions)
            if count not in by_count:
                by_count[count] = obstacles.match(list_objects(regions, threshold, roles))
            np.add.at(found[index], ids, by_count[count][0])
            false_alarms[index] += by_count[count][1]
    if not classes or small.min() < MIN_SMALL_OBJECTS:
        return 0.0
    allowed = (found[0] - found <= MAX_LOST_RECALL * labelled).all(axis=1)
    f1 = 2 * found.sum(axis=1) / (found.sum(axis=1) + labelled.sum() + false_alarms)
    return THRESHOLDS[int(np.argmax(f1 * allowed))]
