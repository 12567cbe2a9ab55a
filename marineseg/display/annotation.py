"""Draws what a lookout needs on a tinted frame: outlines, boxes, a legend and warnings."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from data_tools.classes import Colour

# Writing would hide a narrower frame.
NARROWEST_WRITTEN_ON = 160
WHITE, BLACK, ALARM = (255, 255, 255), (0, 0, 0), (200, 0, 0)
FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_object(
    picture: np.ndarray, box: Sequence[int], pixels: np.ndarray, colour: Colour, label: str
) -> None:
    """The box stands a little off, so that it does not cover a far ship."""
    (x, y, width, height), line = box, _line(picture)
    outlines, _ = cv2.findContours(
        pixels.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(x, y)
    )
    cv2.drawContours(picture, outlines, -1, colour, 1)
    left, top, margin = x - 3 * line, y - 3 * line, 3 * line - 1
    cv2.rectangle(picture, (left, top), (x + width + margin, y + height + margin), WHITE, line)
    if label:
        _write(picture, label, (left, top), BLACK)


def draw_legend(picture: np.ndarray, colours: Mapping[str, Colour]) -> None:
    left = 0
    for name, colour in colours.items():
        left = _write(picture, name, (left, len(picture)), colour)


def draw_warning(picture: np.ndarray, text: str) -> None:
    cv2.rectangle(picture, (0, 0), picture.shape[1::-1], ALARM, 6 * _line(picture))
    _write(picture, text, (0, 0), ALARM, scale=2)


def _line(picture: np.ndarray) -> int:
    return 1 + picture.shape[1] // 1280


def _write(
    picture: np.ndarray, text: str, corner: tuple[int, int], ground: Colour, scale: int = 1
) -> int:
    """On a plate whose lower left is `corner`, or as near as fits. Returns its right edge."""
    if picture.shape[1] < NARROWEST_WRITTEN_ON:
        return 0
    size, margin = 0.4 * scale * _line(picture), 3 * _line(picture)
    (width, height), descent = cv2.getTextSize(text, FONT, size, 1)
    height += descent + margin
    left, bottom = max(corner[0], 0), max(corner[1], height)
    right = left + width + 2 * margin
    cv2.rectangle(picture, (left, bottom - height), (right, bottom), ground, cv2.FILLED)
    ink = BLACK if np.dot(ground, (0.3, 0.6, 0.1)) > 140 else WHITE
    start = left + margin, bottom - descent - margin // 2
    cv2.putText(picture, text, start, FONT, size, ink, 1, cv2.LINE_AA)
    return right
