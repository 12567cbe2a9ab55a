"""Pixel scores, as pure functions of counts."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from data_tools.classes import IGNORE

# The width of the band along an outline, as a share of the diagonal (Cheng et al., 2021).
BOUNDARY_SHARE = 0.02


def ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None


def mean(values: Any) -> float | None:
    present = [value for value in values if value is not None]
    return ratio(sum(present), len(present))


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """int64 pixel counts, with the true class by row. Ignored pixels are left out."""
    cells = truth.astype(np.uint16) * classes + predicted
    counts = np.bincount(cells.ravel(), minlength=classes**2)
    return counts[: classes**2].reshape(classes, classes).astype(np.int64)


def pixel_scores(matrix: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """A class that is neither labelled nor predicted scores None, and is left out of means."""
    hits, labelled, predicted = np.diag(matrix), matrix.sum(axis=1), matrix.sum(axis=0)

    def by_class(part: np.ndarray, whole: np.ndarray) -> dict[str, float | None]:
        return dict(zip(classes, map(ratio, part, whole), strict=True))

    iou = by_class(hits, labelled + predicted - hits)
    f1 = by_class(2 * hits, labelled + predicted)
    weighted = sum(
        count * (score or 0) for count, score in zip(labelled, iou.values(), strict=True)
    )
    return {
        "accuracy": ratio(hits.sum(), matrix.sum()),
        "miou": mean(iou.values()),
        "fwiou": ratio(weighted, matrix.sum()),
        "mean_f1": mean(f1.values()),
        "iou": iou,
        "precision": by_class(hits, predicted),
        "recall": by_class(hits, labelled),
        "f1": f1,
    }


def boundary_counts(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """For each class, the intersection and the union of the two masks' inner boundary bands."""
    reach = max(round(BOUNDARY_SHARE * np.hypot(*truth.shape)), 1)
    kernel = np.ones((2 * reach + 1,) * 2, np.uint8)
    counted = truth != IGNORE
    # Ignored pixels cut the same outlines into both masks.
    predicted = np.where(counted, predicted, IGNORE).astype(np.uint8)

    def band(mask: np.ndarray) -> np.ndarray:
        """The mask where its window holds another class or the frame's edge; elsewhere ignored."""
        lowest = cv2.erode(mask + np.uint8(1), kernel, borderValue=(0,))
        return np.where(lowest != cv2.dilate(mask + np.uint8(1), kernel), mask + np.uint8(1), 0)

    true_band, predicted_band = band(truth), band(predicted)
    both, first, second = (
        np.bincount(values, minlength=classes + 1)[1:]
        for values in (
            true_band[(true_band == predicted_band) & (true_band > 0)],
            true_band[true_band > 0],
            predicted_band[predicted_band > 0],
        )
    )
    return np.column_stack([both, first + second - both])
