"""All scores of a set of frames, from counts that add up, with bootstrap intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from data_tools import Frame
from marineseg.metrics.bootstrap import LEVEL, interval, resamples
from marineseg.metrics.objects import WIDTH_NAMES, object_scores
from marineseg.metrics.pixels import mean, pixel_scores, ratio

BY_CLASS = ("iou", "precision", "recall", "f1", "boundary_iou")

Counts = dict[str, np.ndarray]


def no_counts(classes: int) -> Counts:
    """`water_edge` holds right and all pixels, and `box_overlap` the summed IoU of found boxes."""
    shapes = {
        "confusion": (classes, classes),
        "boundary": (classes, 2),
        "water_edge": (2,),
        "objects": (len(WIDTH_NAMES), 2),
        "false_alarms": (),
        "object_frames": (),
    }
    counts = {key: np.zeros(shape, np.int64) for key, shape in shapes.items()}
    return counts | {"box_overlap": np.zeros(())}


def add_up(counts: Sequence[Counts]) -> Counts:
    return {key: np.sum([one[key] for one in counts], axis=0) for key in counts[0]}


def scores(counts: Counts, classes: Sequence[str]) -> dict[str, Any]:
    boundary = {name: ratio(*pair) for name, pair in zip(classes, counts["boundary"], strict=True)}
    return {
        **pixel_scores(counts["confusion"], classes),
        "boundary_iou": boundary,
        "mean_boundary_iou": mean(boundary.values()),
        "objects": object_scores(counts),
        "water_edge_accuracy": ratio(*counts["water_edge"]),
    }


def quality(counts: Counts, classes: Sequence[str]) -> float | None:
    """One number to rank by: mean IoU, or against boxes, F1 with each find weighted by its IoU."""
    if counts["confusion"].any():
        return pixel_scores(counts["confusion"], classes)["miou"]
    missed, found = counts["objects"].sum(axis=0)
    return ratio(2 * counts["box_overlap"], 2 * found + missed + counts["false_alarms"])


def intervals(
    counts: Mapping[Frame, Counts], independent: Sequence[Sequence[Frame]], classes: Sequence[str]
) -> dict[str, Any]:
    """Percentile intervals of the main scores. With one block there are none."""
    blocks = [add_up([counts[frame] for frame in block]) for block in independent]
    stacked = {key: np.stack([block[key] for block in blocks]) for key in blocks[0]}
    resampled = [
        scores({key: np.tensordot(draw, value, 1) for key, value in stacked.items()}, classes)
        for draw in resamples(len(blocks))
    ]
    overall = ("accuracy", "miou", "fwiou", "mean_f1", "mean_boundary_iou", "water_edge_accuracy")
    return {
        "level": LEVEL,
        "over": "frames" if len(blocks) == len(counts) else "blocks",
        "count": len(blocks),
        **{key: interval(one[key] for one in resampled) for key in overall},
        "object_f1": interval(one["objects"]["f1"] for one in resampled),
        "iou": {name: interval(one["iou"][name] for one in resampled) for name in classes},
    }
