"""All scores of a set of frames, from counts that add up, with bootstrap intervals."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from data_tools import Frame
from data_tools.footage import clips_and_scenes
from data_tools.frame_names import families
from marineseg.evaluation.obstacles import Obstacles, obstacle_scores
from marineseg.evaluation.pixels import boundary_counts, confusion, mean, pixel_scores, ratio
from marineseg.objects import Region
from marineseg.roles import Roles

RESAMPLES = 1000
LEVEL = 0.95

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


def independent_blocks(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Single frames, or runs of them where neighbours are too alike to count separately."""
    by_name = families(frames)
    names = {family[0]: name for name, family in by_name.items()}
    clips, blocks = clips_and_scenes(names)
    for clip in clips:
        length = math.ceil(math.sqrt(len(clip)))
        blocks += [clip[start : start + length] for start in range(0, len(clip), length)]
    return [[frame for first in block for frame in by_name[names[first]]] for block in blocks]


def resamples(blocks: int) -> np.ndarray:
    """[resample, block]: how often each block is drawn. One block allows no resample."""
    chances = np.full(blocks, 1 / blocks)
    return np.random.default_rng(0).multinomial(blocks, chances, RESAMPLES * (blocks > 1))


def interval(values: Iterable[float | None]) -> list[float] | None:
    """The middle `LEVEL` of the resampled values that are present."""
    present = [value for value in values if value is not None]
    tail = (1 - LEVEL) / 2
    return np.quantile(present, (tail, 1 - tail)).tolist() if present else None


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
