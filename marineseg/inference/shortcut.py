"""The steps around the network, as `serving` has them, but in OpenCV.

An export must carry these steps itself. Runtimes are slow on maps of few channels at full size,
though, and for a lite model they would take several times as long as the network.
"""

from collections.abc import Callable

import cv2
import numpy as np

from blocks_tf import padded_side
from data_tools.images import LEVEL_SPREAD, MEAN_LEVEL, resize, to_levels
from marineseg.card import CONFIRMATION_CELL, CONFIRMATION_CELLS, RULED_OUT, Card
from marineseg.inference.planes import Planes, argmax, softmax
from marineseg.roles import class_roles


def working_logits(
    network: Callable[[np.ndarray], np.ndarray], card: Card, frame: np.ndarray
) -> Planes:
    """The logits of a frame that fits the working size. `network` gives them at its stride."""
    (rows, columns), (height, width) = card.size, frame.shape[:2]
    canvas = np.zeros((rows, columns, card.channels), np.float32)
    np.subtract(to_levels(frame), np.float32(MEAN_LEVEL), out=canvas[:height, :width])
    canvas *= 1 / LEVEL_SPREAD
    padded = padded_side(rows), padded_side(columns)
    planes = [resize(plane, padded)[:rows, :columns] for plane in network(canvas[None])[0]]
    if card.confirmation:
        _confirm(planes, class_roles(card.classes).objects, card.confirmation)
    return [plane[:height, :width] for plane in planes]


def _confirm(planes: list[np.ndarray], object_ids: list[int], least: float) -> None:
    height, width = planes[0].shape
    is_object = np.isin(np.arange(256), object_ids).view(np.uint8)
    rows = np.flatnonzero(cv2.LUT(argmax(planes), is_object).any(axis=1))
    chances = softmax([plane[rows] for plane in planes])
    # The grid of cells is centred on the canvas, as TensorFlow's padding puts it.
    cell = CONFIRMATION_CELL
    down, across = -height % cell, -width % cell
    sure = np.zeros((height + down, width + across), bool)
    sure[rows + down // 2, across // 2 : across // 2 + width] = chances[object_ids].sum(0) >= least
    cells = sure.reshape(-1, cell, width + across).any(1).reshape(-1, cell).any(1)
    penalty = np.where(cells, 0, np.float32(RULED_OUT)).reshape(-1, (width + across) // cell)
    nearby = cv2.erode(penalty, np.ones((CONFIRMATION_CELLS,) * 2, np.uint8))
    at_each_pixel = resize(nearby, (height, width))
    for class_id in object_ids:
        planes[class_id] -= at_each_pixel
