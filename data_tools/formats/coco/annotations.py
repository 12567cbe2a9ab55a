"""Draws one image's COCO annotations, pixel for pixel as pycocotools does."""

import warnings
from typing import Any

import numpy as np
from pycocotools import mask as rle

from data_tools.classes import IGNORE_NAME
from data_tools.errors import InputError
from data_tools.formats.documents import MAX_COORDINATE, check_size
from data_tools.formats.instances import Outline, check_count, draw, window_of
from data_tools.formats.labels import MODEL_LABELLED_FLAG, LabelledBox, RawLabels, Source
from data_tools.images import Size

# pycocotools takes memory for every pixel along a polygon.
MAX_PERIMETER = 2_000_000


def read_labels(source: Source, size: Size) -> RawLabels:
    entry, annotations = source.content
    try:
        check_size(entry.get("height"), entry.get("width"), size)
        check_count(annotations)
        # pycocotools warns of a coming change in NumPy at every call.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            drawn = [_annotation(name, one, size) for name, one in annotations]
    except InputError as error:
        raise InputError(f"{source.image.name} {error}") from None
    except (TypeError, KeyError, ValueError, OverflowError):
        raise InputError(
            f"{source.image.name} has an annotation with no sound outline or box. Export it again."
        ) from None
    return draw(drawn, size, bool(entry.get(MODEL_LABELLED_FLAG)))


def _annotation(name: str, annotation: dict[str, Any], size: Size) -> Outline | LabelledBox:
    outline = annotation.get("segmentation") or []
    if isinstance(outline, dict):
        return Outline.cropped(name, _run_lengths(outline, size))
    rings = outline if not outline or isinstance(outline[0], list) else [outline]
    polygons = [_numbers(ring).reshape(-1, 2) for ring in rings if len(ring) >= 6]
    if polygons:
        return _polygons(name, polygons, size)
    # A box around a crowd says too little to learn from.
    name = IGNORE_NAME if annotation.get("iscrowd") else name
    return LabelledBox(name, *_numbers(annotation["bbox"]).tolist())


def _numbers(values: Any) -> np.ndarray:
    numbers = np.array(values, float)
    if numbers.ndim != 1 or not (np.abs(numbers) <= MAX_COORDINATE).all():
        raise ValueError
    return numbers


def _polygons(name: str, polygons: list[np.ndarray], size: Size) -> Outline:
    if sum(np.abs(np.diff(points, axis=0)).sum() for points in polygons) > MAX_PERIMETER:
        raise InputError(f"has an outline over {MAX_PERIMETER:,} pixels long. Simplify it.")
    top, left, height, width = window_of(np.concatenate(polygons), size)
    rings = [(points - (left, top)).ravel().tolist() for points in polygons]
    return Outline(
        name, rle.decode(rle.merge(rle.frPyObjects(rings, height, width))) > 0, top, left
    )


def _run_lengths(outline: dict[str, Any], size: Size) -> np.ndarray:
    """Decoded here, since pycocotools reads past the end of a damaged string."""
    height, width = outline["size"]
    check_size(height, width, size)
    counts = outline["counts"]
    runs = np.array(_uncompressed(counts) if isinstance(counts, str) else counts, np.int64)
    if runs.ndim != 1 or not runs.size or not 0 <= runs.min() <= runs.max() <= size[0] * size[1]:
        raise ValueError
    if runs.sum() != size[0] * size[1]:
        raise ValueError
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size[::-1]).T


def _uncompressed(text: str) -> list[int]:
    """Five bits a letter, low ones first. From the fourth, each adds to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for code in (letter - ord("0") for letter in text.encode("ascii")):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 40:
            raise ValueError
        if not code & 32:
            value -= (code & 16) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
