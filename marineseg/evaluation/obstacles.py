"""Obstacle-level scores after the LaRS benchmark. Connected regions stand in for objects."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from data_tools.classes import IGNORE
from marineseg.evaluation.pixels import ratio
from marineseg.roles import Roles

FOUND_COVERAGE = 0.7
OBJECT_DILATION = 7
WATER_EROSION = 21
EDGE_DILATION = 11
WIDTH_EDGES = (32, 96, 256)
WIDTH_NAMES = ("under 32", "32 to 95", "96 to 255", "256 and over")


def obstacle_counts(
    truth: np.ndarray, predicted: np.ndarray, roles: Roles
) -> dict[str, np.ndarray]:
    """`objects` holds missed and found by width; `water_edge` holds right and all pixels."""
    water, static, objects = (
        _among(truth, ids) for ids in (roles.water, roles.static, roles.objects)
    )
    raised = _among(predicted, roles.static + roles.objects)
    by_width = np.zeros((len(WIDTH_NAMES), 2), np.int64)
    for window, region, width in _objects(truth, roles.objects):
        covered = _dilate(region, OBJECT_DILATION) & raised[window] & ~static[window]
        found = np.count_nonzero(covered) > FOUND_COVERAGE * np.count_nonzero(region)
        by_width[np.searchsorted(WIDTH_EDGES, width, side="right"), int(found)] += 1
    open_water = ~_dilate(~water, WATER_EROSION)
    false_alarms = cv2.connectedComponents((raised & open_water).view(np.uint8))[0] - 1
    edge = np.zeros_like(water)
    if roles.has_water:
        # With no static class, shore and objects share a label, and the edge runs along both.
        edge = _dilate(water, EDGE_DILATION) & _dilate(
            static if roles.static else objects, EDGE_DILATION
        )
        edge &= (truth != IGNORE) & ~(_dilate(objects, EDGE_DILATION) & bool(roles.static))
    right = np.count_nonzero(truth[edge] == predicted[edge])
    return {
        "objects": by_width,
        "false_alarms": np.array(false_alarms),
        "water_edge": np.array([right, np.count_nonzero(edge)]),
    }


def obstacle_scores(counts: dict[str, np.ndarray]) -> dict[str, Any]:
    (missed, found), false_alarms = (
        counts["objects"].sum(axis=0).tolist(),
        int(counts["false_alarms"]),
    )
    by_width = {
        name: {"found": hits, "missed": misses, "recall": ratio(hits, hits + misses)}
        for name, (misses, hits) in zip(WIDTH_NAMES, counts["objects"].tolist(), strict=True)
    }
    return {
        "objects": {
            "found": found,
            "missed": missed,
            "false_alarms": false_alarms,
            "precision": ratio(found, found + false_alarms),
            "recall": ratio(found, found + missed),
            "f1": ratio(2 * found, 2 * found + missed + false_alarms),
            "by_width": by_width,
        },
        "water_edge_accuracy": ratio(*counts["water_edge"]),
    }


def _objects(truth: np.ndarray, class_ids: Sequence[int]) -> Iterator[tuple[Any, np.ndarray, int]]:
    """For each object: a window with room for its dilation, its pixels there, and its width."""
    margin = OBJECT_DILATION // 2
    for class_id in class_ids:
        _, pieces, stats, _ = cv2.connectedComponentsWithStats((truth == class_id).view(np.uint8))
        for number, (x, y, width, height, _) in enumerate(stats[1:].tolist(), start=1):
            rows = slice(max(y - margin, 0), y + height + margin)
            window = rows, slice(max(x - margin, 0), x + width + margin)
            yield window, pieces[window] == number, width


def _among(mask: np.ndarray, class_ids: Sequence[int]) -> np.ndarray:
    return cv2.LUT(mask, np.isin(np.arange(256), class_ids).view(np.uint8)).view(bool)


def _dilate(region: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(region.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)
