"""Chooses the size at which a model should see a data set."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from data_tools.classes import BACKGROUND
from data_tools.dataset import Dataset, Frame
from data_tools.images import Size, fit_within

SCALES = (1 / 8, 1 / 6, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1)
# An object of less than two by two cells of a stride-4 output is mostly lost.
SMALL_OBJECT_PIXELS = 8
# One that has only a box need only be found, and a smaller frame shows more of what is around it.
SMALL_BOX_PIXELS = 4
SMALL_OBJECT_PERCENTILE = 10
# Below about the area of the CA2HRNet paper's input, even large objects lose their outlines.
MIN_AREA = 480 * 480 * 0.95
# A box teaches only where a crop spans it. Large ones need whole frames, which must be cheap.
LARGE_BOX_PIXELS = 256
# Nor can a crop tell what it sees of an object whose box covers this share of the frame.
LARGE_OBJECT_SHARE = 0.2
LARGEST_WHOLE_FRAME = 320 * 320
SMALL_CROP, LARGE_CROP = 64, 128


def working_size(
    dataset: Dataset, frames: Sequence[Frame], whole_area: int = LARGEST_WHOLE_FRAME
) -> Size:
    """That of the largest set, unless the small objects of another need a larger one.

    Frames that must be seen whole are shrunk to `whole_area`.
    """
    by_set = defaultdict(list)
    for frame in frames:
        by_set[frame.set_id].append(frame)
    size = _suited_size(dataset, max(by_set.values(), key=len))
    for own in by_set.values() if len(by_set) > 1 else ():
        if small_object_side(dataset, own, size) < _least_side(dataset, own):
            size = max(size, _suited_size(dataset, own), key=math.prod)
    scale = min(math.sqrt(whole_area / math.prod(size)), 1)
    whole = int(size[0] * scale), int(size[1] * scale)
    if box_side(dataset, frames, size) > LARGE_BOX_PIXELS or _are_close_ups(dataset, frames, whole):
        return whole
    return size


def _are_close_ups(dataset: Dataset, frames: Sequence[Frame], size: Size) -> bool:
    """Whether most frames are filled by an object on a background, and the rest show at `size`."""

    def is_filled(frame: Frame) -> bool:
        sides = (box[2:] for class_id, box in dataset.boxes(frame) if class_id)
        width, height = max(sides, key=math.prod, default=(0, 0))
        # What spans the frame is water or sky, and needs the detail at its edge.
        return width < frame.size[1] and width * height > LARGE_OBJECT_SHARE * math.prod(frame.size)

    return (
        dataset.classes[0] == BACKGROUND
        and 2 * sum(map(is_filled, frames)) > len(frames)
        and small_object_side(dataset, frames, size) >= SMALL_OBJECT_PIXELS
    )


def _suited_size(dataset: Dataset, frames: Sequence[Frame]) -> Size:
    """The usual frame size, shrunk as far as the small objects in `frames` allow."""
    height, width = np.median([frame.size for frame in frames], axis=0)
    small = small_object_side(dataset, frames, (height, width))
    least = max(_least_side(dataset, frames) / small, math.sqrt(MIN_AREA / (height * width)))
    scale = next((scale for scale in SCALES if scale >= least), 1)
    return round(height * scale), round(width * scale)


def _least_side(dataset: Dataset, frames: Sequence[Frame]) -> int:
    return SMALL_BOX_PIXELS if dataset.box_frames.issuperset(frames) else SMALL_OBJECT_PIXELS


def small_object_side(dataset: Dataset, frames: Sequence[Frame], size: Size) -> float:
    """The side of a square as large as a small object's box, in frames fitted into `size`."""
    sides = [
        math.sqrt(width * height) * min(size[0] / frame.size[0], size[1] / frame.size[1])
        for frame in frames
        for _, (_, _, width, height) in dataset.boxes(frame)
    ]
    return sorted(sides)[len(sides) * SMALL_OBJECT_PERCENTILE // 100] if sides else math.inf


def box_side(dataset: Dataset, frames: Sequence[Frame], size: Size) -> float:
    """The longer side of a usual box that has no outline, in frames fitted into `size`."""
    sides = [
        max(box[2:]) * fit_within(frame.size, size)[1] / frame.size[1]
        for frame in frames
        for _, box in dataset.weak_boxes(frame)
    ]
    return float(np.median(sides)) if sides else 0.0
