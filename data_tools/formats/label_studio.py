"""Label Studio's JSON export: brush masks, polygons and rectangles."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import cv2
import numpy as np

from data_tools.errors import InputError
from data_tools.formats.documents import check_size, checked_name, mentions, read_json
from data_tools.formats.image_index import ImagesByPath
from data_tools.formats.instances import Outline, check_count, draw, filled_polygon
from data_tools.formats.labels import Findings, LabelledBox, RawLabels, Source
from data_tools.formats.named_classes import decide_classes
from data_tools.images import Size

__all__ = ["decide_classes", "find_sources", "read_labels"]

LABEL_KEYS = ("brushlabels", "polygonlabels", "rectanglelabels")
UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]*$)")
_DAMAGE = (TypeError, KeyError, ValueError, IndexError, AttributeError, OverflowError, cv2.error)


def find_sources(
    root: Path, files: Sequence[Path], labelled: Collection[Path], findings: Findings
) -> list[Source]:
    exports = [
        file
        for file in files
        if file.suffix.lower() == ".json" and mentions(file, "original_width", "completed_by")
    ]
    images, by_image = ImagesByPath(files if exports else ()), {}
    for file in exports:
        try:
            for stated, results in _tasks(read_json(file, whole_set=True)):
                image = images.find(stated, file) or images.find(
                    UPLOAD_PREFIX.sub("", stated), file
                )
                if not image:
                    findings.problems.append(f"{file}: its image {stated!r} is missing. Add it.")
                elif image in by_image:
                    findings.problems.append(f"{file}: labels {image} a second time. Keep one.")
                elif image not in labelled:
                    by_image[image] = Source(image, file, "label studio", content=results)
        except InputError as error:
            findings.problems.append(f"{file}: {error}")
        except _DAMAGE:
            findings.problems.append(f"{file}: is not a list of tasks. Export it again as JSON.")
    return list(by_image.values())


def _tasks(document: Any) -> Iterator[tuple[str, list[Any]]]:
    """Each annotated task's image, and the results of its last annotation."""
    for task in document if isinstance(document, list) else [document]:
        if not isinstance(task, dict) or not {"annotations", "data"} <= task.keys():
            continue
        if done := [one for one in task["annotations"] if not one.get("was_cancelled")]:
            address = task["data"].get("image") or [*task["data"].values()][0]
            # A local file is `/data/local-files/?d=PATH`, and a signed URL has a query to drop.
            path = address.rpartition("?d=")[2].partition("?")[0]
            yield unquote(path), list(done[-1]["result"])


def read_labels(source: Source, size: Size) -> RawLabels:
    try:
        check_count(source.content)
        return draw([one for result in source.content if (one := _annotation(result, size))], size)
    except InputError as error:
        raise InputError(f"{source.image.name} {error}") from None
    except _DAMAGE:
        raise InputError(f"{source.image.name} has a damaged region. Export it again.") from None


def _annotation(result: dict[str, Any], size: Size) -> Outline | LabelledBox | None:
    value = result["value"]
    labels = next((value[key] for key in (*LABEL_KEYS, "labels") if value.get(key)), None)
    if not labels:
        return None  # A choice or a note about the whole frame.
    check_size(result.get("original_height"), result.get("original_width"), size)
    name, percent = checked_name(labels[0]), np.array(size[::-1]) / 100
    if "rle" in value:
        return Outline.cropped(name, _brush(bytes(list(value["rle"])), size))
    if "points" in value:
        return filled_polygon(name, _percentages(value["points"]) * percent, size)
    if "radiusX" in value or "height" not in value:
        raise InputError("has a region that is no brush, polygon or rectangle. Draw it as one.")
    corner, sides = percent * _percentages(
        [[value["x"], value["y"]], [value["width"], value["height"]]]
    )
    if not (angle := math.radians(value.get("rotation") or 0)):
        return LabelledBox(name, *corner.tolist(), *sides.tolist())
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    return filled_polygon(name, corner + (sides * [[0, 0], [1, 0], [1, 1], [0, 1]]) @ turn, size)


def _percentages(points: Any) -> np.ndarray:
    numbers = np.array(points, float)
    if numbers.shape[1:] != (2,) or not (np.abs(numbers) <= 1000).all():
        raise ValueError
    return numbers


def _brush(content: bytes, size: Size) -> np.ndarray:
    """A bit stream of runs of RGBA values, each repeated or literal. The stroke is in the alpha."""
    bits, position = f"{int.from_bytes(content):0{8 * len(content)}b}", 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    total, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    if total != 4 * size[0] * size[1]:
        raise ValueError
    values, done = np.zeros(total, np.uint8), 0
    while done < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        values[done : done + length] = [take(value_bits) for _ in range(1 if repeats else length)]
        done += length
    return values[3::4].reshape(size) >= 128
