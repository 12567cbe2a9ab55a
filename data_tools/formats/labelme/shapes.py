"""Reads labelMe files, and draws their shapes pixel for pixel as labelMe does."""

import base64
import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from data_tools.classes import (
    BACKGROUND,
    MAX_CLASSES,
    class_name,
    name_fault,
)
from data_tools.errors import InputError
from data_tools.formats.documents import MAX_COORDINATE, check_size, read_json
from data_tools.formats.labels import (
    MODEL_LABELLED_FLAG,
    RawLabels,
    Source,
)
from data_tools.images import Size, read_image

LINE_WIDTH = 10
POINT_RADIUS = 5
ELLIPSE_POINTS = 128
# The fewest and the most points of each shape type. X-AnyLabeling adds the last four, and
# saves all four corners of a rectangle.
POINT_COUNTS = {
    "polygon": (3, math.inf),
    "oriented_rectangle": (4, 4),
    "rectangle": (2, 4),
    "circle": (2, 2),
    "line": (2, 2),
    "linestrip": (1, math.inf),
    "point": (1, 1),
    "points": (1, math.inf),
    "mask": (2, 2),
    "rotation": (4, 4),
    "quadrilateral": (4, 4),
    "ellipse": (4, 4),
    "cuboid": (8, 8),
}

Document = dict[str, Any]


def read_document(file: Path) -> Document:
    document = read_json(file)
    return document if isinstance(document, dict) else {}


def read_embedded_image(file: Path) -> np.ndarray:
    return _decode_image(read_document(file).get("imageData"))


def _decode_image(text: Any) -> np.ndarray:
    try:
        content = base64.b64decode(text)
    except (TypeError, ValueError):
        raise InputError("holds damaged image data. Save it again in labelMe.") from None
    return read_image(content)


def read_labels(source: Source, size: Size) -> RawLabels:
    document = read_document(source.label)
    check_size(document.get("imageHeight"), document.get("imageWidth"), size)
    flags = document.get("flags")
    flagged = isinstance(flags, dict) and bool(flags.get(MODEL_LABELLED_FLAG))
    return rasterise(document["shapes"] or [], size, flagged)


def rasterise(shapes: Any, size: Size, model_labelled: bool = False) -> RawLabels:
    """Draws shapes in order, later ones on top."""
    if not isinstance(shapes, list):
        raise InputError("its shapes are not a list. Save it again in labelMe.")
    canvas = Image.new("L", size[::-1])
    names, warnings, drawn = [BACKGROUND], [], {}
    for number, shape in enumerate(shapes, start=1):
        name, kind, points = _parse(shape, number)
        fewest, most = POINT_COUNTS[kind]
        if kind == "polygon" and len(points) < fewest:
            warnings.append(f"shape {number} is a polygon of under 3 points, and is skipped")
            continue
        if not fewest <= len(points) <= most:
            raise InputError(f"shape {number} is a {kind} of {len(points)} points. Draw it again.")
        if name not in names:
            names.append(name)
        if len(names) > MAX_CLASSES:
            raise InputError(f"has over {MAX_CLASSES} different labels. Merge some.")
        drawn[number] = kind, points, names.index(name), shape.get("mask")
        _draw(canvas, *drawn[number])
    pixels = np.asarray(canvas)
    warnings += [
        f"shape {number} ({names[shape[2]]}) is wholly covered by later shapes, as labelMe draws "
        "it. Move it to the end of the list"
        for number, shape in list(drawn.items())[:-1]
        if _is_hidden(pixels, *shape)
    ]
    return RawLabels(pixels, names, warnings, model_labelled)


def _is_hidden(
    pixels: np.ndarray, kind: str, points: list[tuple[float, float]], value: int, mask: Any
) -> bool:
    """Whether a shape lies in the frame, and none of its pixels kept its label."""
    height, width = pixels.shape
    # A corner that shows spares nearly every shape from being drawn again.
    if any(
        0 <= x < width and 0 <= y < height and pixels[int(y), int(x)] == value for x, y in points
    ):
        return False
    alone = Image.new("1", (width, height))
    _draw(alone, kind, points, 1, mask)
    own = pixels[np.asarray(alone)]
    return own.size > 0 and value not in own


def _parse(shape: Any, number: int) -> tuple[str, str, list[tuple[float, float]]]:
    try:
        label, kind = shape["label"], str(shape.get("shape_type") or "polygon")
        points = [(float(x), float(y)) for x, y in shape["points"]]
    except (TypeError, KeyError, ValueError, OverflowError):
        raise InputError(f"shape {number} lacks a label or x, y points. Draw it again.") from None
    if not isinstance(label, str | int) or not class_name(str(label)):
        raise InputError(f"shape {number} has no label. Give it one.")
    if fault := name_fault(str(label)):
        raise InputError(f"shape {number} has a label that {fault}. Rename it.")
    if kind not in POINT_COUNTS:
        raise InputError(f"shape {number} has the unknown type {kind!r}. Draw it as a polygon.")
    if not all(abs(value) <= MAX_COORDINATE for point in points for value in point):
        raise InputError(f"shape {number} has a point far outside any frame. Draw it again.")
    return class_name(str(label)), kind, points


def _draw(
    canvas: Image.Image, kind: str, points: list[tuple[float, float]], value: int, mask: Any
) -> None:
    pen = ImageDraw.Draw(canvas)
    xs, ys = zip(*points, strict=True)
    if kind == "rectangle":
        pen.rectangle((min(xs), min(ys), max(xs), max(ys)), fill=value)
    elif kind in ("line", "linestrip"):
        pen.line(points, fill=value, width=LINE_WIDTH)
    elif kind == "circle":
        pen.circle(points[0], math.dist(*points), fill=value)
    elif kind in ("point", "points"):
        for point in points:
            pen.circle(point, POINT_RADIUS, fill=value)
    elif kind == "mask":
        stencil = Image.fromarray(_decode_image(mask).any(axis=2))
        pen.bitmap((int(min(xs)), int(min(ys))), stencil, fill=value)
    elif kind == "ellipse":
        # Its points are the corners of the rectangle around it, which may be turned.
        first, second, _, fourth = np.array(points)
        angles = np.linspace(0, math.tau, ELLIPSE_POINTS, endpoint=False)[:, None]
        across, down = (
            (second - first) * (1 + np.cos(angles)),
            (fourth - first) * (1 + np.sin(angles)),
        )
        pen.polygon((first + (across + down) / 2).ravel().tolist(), fill=value)
    elif kind == "cuboid":
        pen.polygon(cv2.convexHull(np.array(points, np.float32)).ravel().tolist(), fill=value)
    else:
        pen.polygon(points, fill=value)
