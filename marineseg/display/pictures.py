"""Pictures of masks over their frames."""

from collections.abc import Sequence

import cv2
import numpy as np

from data_tools.classes import BACKGROUND, Colour, class_colours
from data_tools.images import fit_within, resize
from data_tools.levels import conform

OPACITY = 0.45
ERROR_COLOUR = (255, 0, 60)
(CLEAR_COLOUR,) = class_colours([BACKGROUND])


def overlay(frame: np.ndarray, mask: np.ndarray, colours: Sequence[Colour]) -> np.ndarray:
    """The frame in RGB, tinted by class. A background of id 0 and unknown pixels stay clear."""
    picture = conform(frame, 3, 8)
    table = np.zeros((256, 1, 3), np.uint8)
    table[: len(colours), 0] = colours
    tinted = cv2.addWeighted(picture, 1 - OPACITY, cv2.applyColorMap(mask, table), OPACITY, 0)
    clear = mask >= len(colours)
    if colours[0] == CLEAR_COLOUR:
        clear |= mask == 0
    return cv2.copyTo(picture, clear.view(np.uint8), tinted)


def outlined(mask: np.ndarray, boxes: Sequence[tuple[int, Sequence[float]]]) -> np.ndarray:
    """For the eye: the mask, with a border of each box's class around it."""
    shown, thickness = mask.copy(), max(mask.shape) // 150 + 1
    for class_id, (x, y, width, height) in boxes:
        corner, far = np.array([[x, y], [x + width, y + height]]).round().astype(int)
        cv2.rectangle(shown, corner - thickness // 2, far + thickness // 2, (class_id,), thickness)
    return shown


def shrink(picture: np.ndarray, width: int) -> np.ndarray:
    size = fit_within((picture.shape[0], picture.shape[1]), (width, width))
    if size[0] >= len(picture):
        return picture
    return cv2.resize(picture, size[::-1], interpolation=cv2.INTER_AREA)


def comparison(
    frame: np.ndarray,
    truth: np.ndarray,
    mask: np.ndarray,
    wrong: np.ndarray,
    colours: Sequence[Colour],
    width: int,
) -> list[np.ndarray]:
    """Image, truth, prediction and error, each at most `width` pixels on its longer side."""
    picture = shrink(conform(frame, 3, 8), width)
    size = picture.shape[0], picture.shape[1]
    error = conform(conform(picture, 1, 8) // 2, 3, 8)
    # Any wrong pixel marks its whole cell, so that a missed far ship still shows.
    error[shrink(wrong.astype(np.float32), width) > 0] = ERROR_COLOUR
    tinted = [
        overlay(picture, resize(labels, size, labels=True), colours) for labels in (truth, mask)
    ]
    return [picture, *tinted, error]


def jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
