"""Reads one YOLO label file. Its raw labels are class numbers."""

import numpy as np

from data_tools.classes import BACKGROUND, FOREGROUND, IGNORE, IGNORE_NAME, MAX_CLASSES
from data_tools.errors import InputError
from data_tools.formats.class_file import ClassFile
from data_tools.formats.documents import read_text
from data_tools.formats.instances import Outline, check_count, draw, filled_polygon
from data_tools.formats.labels import ClassMap, LabelCounts, LabelledBox, RawLabels, Source, listing
from data_tools.images import Size

MAX_LABEL_FILE_BYTES = 20_000_000
# Coordinates are fractions of the frame. Some tools let a shape reach a little outside it.
COORDINATE_RANGE = -0.5, 1.5


def read_labels(source: Source, size: Size) -> RawLabels:
    lines = read_text(source.label, MAX_LABEL_FILE_BYTES).splitlines()
    check_count(lines)
    numbered = enumerate(map(str.split, lines), start=1)
    return draw([_annotation(words, number, size) for number, words in numbered if words], size)


def _annotation(words: list[str], number: int, size: Size) -> Outline | LabelledBox:
    try:
        value, *coordinates = map(float, words)
    except ValueError:
        coordinates = []
    # A lone last number is a confidence.
    points = np.reshape(coordinates[: len(coordinates) // 2 * 2], (-1, 2))
    if len(points) < 2 or not (value.is_integer() and 0 <= value < MAX_CLASSES):
        raise InputError(f"line {number} is not a class number and a box or polygon. Mend it.")
    if not COORDINATE_RANGE[0] <= points.min() <= points.max() <= COORDINATE_RANGE[1]:
        raise InputError(f"line {number} has numbers outside 0 to 1. Divide them by the size.")
    name, points = str(int(value)), points * size[::-1]
    if len(points) == 2:
        centre, sides = points
        return LabelledBox(name, *(centre - sides / 2).tolist(), *sides.tolist())
    return filled_polygon(name, points, size)


def decide_classes(counts: LabelCounts, class_file: ClassFile | None) -> ClassMap:
    """YOLO has no number for the background, so that is added before its classes."""
    used = sorted({int(label) for own in counts.values() for label in own if label.isdecimal()})
    names = {value: f"object {value}" if used != [0] else FOREGROUND for value in used}
    if class_file:
        names = {
            value: IGNORE_NAME if class_id == IGNORE else class_file.names[class_id]
            for value, class_id in class_file.ids_by_value.items()
        }
    classes = tuple(dict.fromkeys([BACKGROUND, *(x for x in names.values() if x != IGNORE_NAME)]))
    ids = {str(value): classes.index(x) if x in classes else IGNORE for value, x in names.items()}
    ids |= {BACKGROUND: 0, IGNORE_NAME: IGNORE}
    faults = {
        source: f"has class numbers that {class_file.path} does not name: {listing(unnamed)}. "
        "Add them to it."
        for source, own in counts.items()
        if class_file and (unnamed := own.keys() - ids.keys())
    }
    return ClassMap(classes, ids, faults)
