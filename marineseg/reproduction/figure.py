"""The models' masks side by side, whole and zoomed in."""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from data_tools import Dataset, Frame
from data_tools.classes import IGNORE, class_colours
from data_tools.levels import conform
from data_tools.storage import atomic
from marineseg.display.pictures import overlay

MOST_COLUMNS = 10
PANEL_INCHES = 2.0
ZOOM = 4

Window = tuple[slice, slice]


def write_figure(
    path: Path,
    title: str,
    dataset: Dataset,
    frames: Sequence[Frame],
    masks: Mapping[str, Sequence[np.ndarray]],
) -> None:
    """`masks` holds, for each model, one mask for each of `frames`."""
    colours = class_colours(dataset.classes)
    bands = math.ceil((len(masks) + 2) / MOST_COLUMNS)
    columns, rows = math.ceil((len(masks) + 2) / bands), 2 * bands * len(frames)
    height, width = frames[0].size
    inches = PANEL_INCHES * columns, rows * (PANEL_INCHES * height / width + 0.2) + 0.8
    figure = Figure(figsize=inches, layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False).reshape(len(frames), bands, 2, columns)
    for axes in grid.flat:
        axes.set_axis_off()
    for index, frame in enumerate(frames):
        image, truth = dataset.image(frame), dataset.mask(frame)
        own = {name: each[index] for name, each in masks.items()}
        window = _most_disputed(truth, list(own.values()))
        tinted = {name: overlay(image, mask, colours) for name, mask in own.items()}
        panels = {"frame": conform(image, 3, 8), "labels": overlay(image, truth, colours), **tinted}
        for place, (name, picture) in enumerate(panels.items()):
            whole, zoomed = grid[index, place // columns, :, place % columns]
            whole.imshow(picture)
            whole.set_title(name, fontsize=10)
            whole.add_patch(_outline(window))
            zoomed.imshow(picture[window], interpolation="nearest")
    swatches = [
        Patch(color=f"#{bytes(colour).hex()}", label=name.replace("$", r"\$"))
        for name, colour in zip(dataset.classes, colours, strict=True)
    ]
    figure.legend(handles=swatches, loc="outside lower center", ncols=columns, frameon=False)
    figure.suptitle(title)
    # The default font lacks some scripts.
    with atomic(path) as scratch, warnings.catch_warnings(action="ignore"):
        figure.savefig(scratch, dpi=120)


def _most_disputed(truth: np.ndarray, masks: Sequence[np.ndarray]) -> Window:
    """The window that holds the most errors of all models together."""
    errors = ((np.array(masks) != truth).sum(0) * (truth != IGNORE)).astype(np.float32)
    rows, columns = (max(side // ZOOM, 1) for side in truth.shape)
    totals = cv2.boxFilter(errors, -1, (columns, rows), anchor=(0, 0))
    within = totals[: len(truth) - rows + 1, : truth.shape[1] - columns + 1]
    top, left = map(int, np.unravel_index(within.argmax(), within.shape))
    return slice(top, top + rows), slice(left, left + columns)


def _outline(window: Window) -> Rectangle:
    rows, columns = window
    size = columns.stop - columns.start, rows.stop - rows.start
    return Rectangle((columns.start - 0.5, rows.start - 0.5), *size, fill=False, color="white")
