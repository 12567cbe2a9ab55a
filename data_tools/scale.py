"""Chooses the size at which a model should see a data set."""

from collections.abc import Sequence

import numpy as np

from data_tools.dataset import Dataset, Frame
from data_tools.images import Size

SCALES = (1 / 8, 1 / 6, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1)
# An object narrower than three cells of a stride-4 output is mostly lost.
SMALL_OBJECT_PIXELS = 12
SMALL_OBJECT_PERCENTILE = 10
# Below the area of the CA2HRNet paper's input, even large objects lose their outlines.
MIN_AREA = 480 * 480 * 0.95


def working_size(dataset: Dataset, frames: Sequence[Frame]) -> Size:
    """The usual frame size, shrunk as far as the small objects in `frames` allow."""
    height, width = np.median([frame.size for frame in frames], axis=0)
    lengths = [
        max(box[2:]) * min(height / frame.size[0], width / frame.size[1])
        for frame in frames
        for _, box in dataset.boxes(frame)
    ]
    small = np.percentile(lengths, SMALL_OBJECT_PERCENTILE) if lengths else np.inf
    least = max(SMALL_OBJECT_PIXELS / small, (MIN_AREA / (height * width)) ** 0.5)
    scale = next((scale for scale in SCALES if scale >= least), 1)
    return round(height * scale), round(width * scale)
