"""All scores of a set of frames, from counts that add up, with bootstrap intervals."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from data_tools import Frame
from marineseg.metrics.bootstrap import LEVEL, interval, resamples
from marineseg.metrics.objects import Region
from marineseg.metrics.obstacles import Obstacles, obstacle_scores
from marineseg.metrics.pixels import boundary_counts, confusion, mean, pixel_scores, ratio
from marineseg.metrics.roles import Roles

Counts = dict[str, np.ndarray]


def frame_counts(
    truth: np.ndarray, predicted: np.ndarray, listed: Iterable[Region], roles: Roles
) -> Counts:
    """`listed` are the objects that `predict` gives for the `predicted` mask."""
    return {
        "confusion": confusion(truth, predicted, len(roles.classes)),
        "boundary": boundary_counts(truth, predicted, len(roles.classes)),
        **Obstacles(truth, roles).counts(predicted, listed),
    }


def add_up(counts: Sequence[Counts]) -> Counts:
    return {key: np.sum([one[key] for one in counts], axis=0) for key in counts[0]}


def scores(counts: Counts, roles: Roles) -> dict[str, Any]:
    classes = roles.classes
    boundary = {name: ratio(*pair) for name, pair in zip(classes, counts["boundary"], strict=True)}
    return {
        **pixel_scores(counts["confusion"], classes),
        "boundary_iou": boundary,
        "mean_boundary_iou": mean(boundary.values()),
        **obstacle_scores(counts, roles),
    }


def intervals(
    counts: Mapping[Frame, Counts], independent: Sequence[Sequence[Frame]], roles: Roles
) -> dict[str, Any]:
    """Percentile intervals of the main scores. With one block there are none."""
    blocks = [add_up([counts[frame] for frame in block]) for block in independent]
    stacked = {key: np.stack([block[key] for block in blocks]) for key in blocks[0]}
    resampled = [
        scores({key: np.tensordot(draw, value, 1) for key, value in stacked.items()}, roles)
        for draw in resamples(len(blocks))
    ]
    overall = ("accuracy", "miou", "fwiou", "mean_f1", "mean_boundary_iou", "water_edge_accuracy")
    return {
        "level": LEVEL,
        "over": "frames" if len(blocks) == len(counts) else "blocks",
        "count": len(blocks),
        **{key: interval(one[key] for one in resampled) for key in overall},
        "object_f1": interval(one["objects"]["f1"] for one in resampled),
        "iou": {name: interval(one["iou"][name] for one in resampled) for name in roles.classes},
    }
