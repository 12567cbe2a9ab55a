"""Turns a mask into labelMe shapes with few points."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from data_tools.classes import BACKGROUND
from data_tools.formats.labelme.shapes import rasterise
from data_tools.formats.labels import MODEL_LABELLED_FLAG
from data_tools.images import Size
from data_tools.storage import write_json

MIN_CLASS_IOU = 0.982
# The IoU that each outline keeps with its region, and the area under which a speck is dropped.
# The first pair that keeps every class above MIN_CLASS_IOU is used; the last is exact.
FIDELITIES = ((0.985, 12), (0.993, 6), (0.998, 0), (1.0, 0))
TOLERANCES = (3.0, 2.0, 1.4, 1.0, 0.8, 0.6)

Shape = dict[str, Any]


def write_labelme(
    path: Path, shapes: Sequence[Shape], image_name: str, size: Size, model_labelled: bool
) -> None:
    document = {
        "version": "5.0.1",
        "flags": {MODEL_LABELLED_FLAG: True} if model_labelled else {},
        "shapes": shapes,
        "imagePath": image_name,
        "imageData": None,
        "imageHeight": size[0],
        "imageWidth": size[1],
    }
    write_json(path, document, indent=None)


def mask_to_shapes(mask: np.ndarray, classes: Sequence[str]) -> list[Shape]:
    """Shapes that draw `mask`. A hole is a later shape, of the class that fills it."""
    present = np.flatnonzero(np.bincount(mask.ravel())).tolist()
    outlines = [
        (class_id, outline) for class_id in present for outline in _outlines(mask, class_id)
    ]
    # A region inside another encloses less, so it is drawn later and lies on top.
    outlines.sort(key=lambda entry: -cv2.contourArea(entry[1]))
    base = []
    if classes[0] != BACKGROUND:
        # Unlabelled pixels would read back as a class that the model does not have.
        base = [_shape(classes[0], "rectangle", [[0, 0], [mask.shape[1] - 1, mask.shape[0] - 1]])]
    ids = {name: index for index, name in enumerate(classes)}
    for fidelity, speck in FIDELITIES:
        shapes = base + [
            _shape(classes[class_id], "polygon", _simplify(outline, fidelity))
            for class_id, outline in outlines
            if np.prod(cv2.boundingRect(outline)[2:]) >= speck
        ]
        drawn = rasterise(shapes, (mask.shape[0], mask.shape[1])).class_ids(ids)
        if all(_iou(drawn == class_id, mask == class_id) >= MIN_CLASS_IOU for class_id in present):
            break
    return shapes


def _outlines(mask: np.ndarray, class_id: int) -> list[np.ndarray]:
    """Outer borders of a class's regions. Class 0 lies beneath all, so it needs only holes."""
    region = (mask == class_id).view(np.uint8)
    if class_id == 0:
        # Holes are 4-connected, as the borders around them are 8-connected.
        region = np.pad(region, 1, constant_values=1)
        cv2.floodFill(region, np.zeros((0, 0), np.uint8), (0, 0), (0,))
        region = region[1:-1, 1:-1]
    borders, nesting = cv2.findContours(region, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    return [border for index, border in enumerate(borders) if nesting[0, index, 3] < 0]


def _simplify(outline: np.ndarray, fidelity: float) -> list[list[int]]:
    x, y, width, height = cv2.boundingRect(outline)

    def filled(points: np.ndarray) -> np.ndarray:
        shape = _shape("region", "polygon", _corners(points - (x, y)))
        return rasterise([shape], (height, width)).pixels > 0

    exact = filled(outline)
    for tolerance in TOLERANCES if fidelity < 1 else ():
        simpler = cv2.approxPolyDP(outline, tolerance, closed=True)
        if _iou(filled(simpler), exact) >= fidelity:
            return _corners(simpler)
    return _corners(outline)


def _corners(outline: np.ndarray) -> list[list[int]]:
    """A dot or a line repeats its last point, since a polygon needs three."""
    points = outline.reshape(-1, 2).tolist()
    return points + points[-1:] * (3 - len(points))


def _shape(name: str, kind: str, points: list[list[int]]) -> Shape:
    label = "_background_" if name == BACKGROUND else name
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": {}}


def _iou(first: np.ndarray, second: np.ndarray) -> float:
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)
