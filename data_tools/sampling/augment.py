"""Random views of a frame, with the image and its mask moved by one transform."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from data_tools.classes import IGNORE
from data_tools.images import Size
from data_tools.levels import LEVEL_SPREAD, MEAN_LEVEL, standardise
from data_tools.sampling.box_targets import box_targets
from data_tools.sampling.weather import with_weather

# By the steps across and down.
FLIPS = {(1, 1): None, (-1, 1): 1, (1, -1): 0, (-1, -1): -1}


@dataclass(frozen=True)
class Augmentation:
    """How far views may stray.

    Attributes:
        flip: Mirror left to right, half of the time.
        flip_vertical: Mirror top to bottom, half of the time.
        rotation: The largest rotation either way, in radians.
        zoom: The largest factor of enlargement or reduction.
        colour: The largest relative change in contrast; brightness and tint follow it.
        weather: The share of 8-bit crops that get dusk, haze, glare and the like.
        water: The classes that may mirror what stands above them.
        warp: The share of crops that are rotated and zoomed.
    """

    flip: bool = False
    flip_vertical: bool = False
    rotation: float = 0.0
    zoom: float = 1.0
    colour: float = 0.0
    weather: float = 0.0
    water: tuple[int, ...] = ()
    warp: float = 1.0


def random_view(
    image: np.ndarray,
    mask: np.ndarray,
    crop: Size,
    augmentation: Augmentation,
    random: np.random.Generator,
    transform: np.ndarray,
    boxes: Sequence[tuple[int, np.ndarray]] | None = None,
    repeat_edges: bool = False,
    out: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """A standardised float32 crop, in any `out`, and its mask, placed by a `random_transform`.

    Beyond the frame the mask is ignored, and the image is its mean level or repeats its edges.
    Given `boxes`, the mask comes with their maps, as `box_targets` stacks them.
    """

    cut = _as_cut(transform, crop, mask.shape)

    def warp(array: np.ndarray, method: int, outside: float | None) -> np.ndarray:
        if cut:
            window, flip = cut
            return array[window] if flip is None else cv2.flip(array[window], flip)
        border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
        flags, fill = method | cv2.WARP_INVERSE_MAP, (outside or 0,) * 4
        return cv2.warpAffine(array, transform, crop[::-1], None, flags, border, fill)

    view = warp(image, cv2.INTER_LINEAR, None if repeat_edges else MEAN_LEVEL)
    labels = warp(mask, cv2.INTER_NEAREST, IGNORE)
    if augmentation.weather and view.dtype == np.uint8 and random.random() < augmentation.weather:
        view = with_weather(view, labels, augmentation.water, random)
    strength, channels = augmentation.colour, image.shape[2]
    contrast, shift, *tints = (strength * (2 * x - 1) for x in random.random(2 + channels).tolist())
    # Standardising is linear, so it and the change of colour are one gain and one offset.
    gains = np.array([(1 + contrast + tint / 4) / LEVEL_SPREAD for tint in tints], np.float32)
    scores = np.empty((*crop, channels), np.float32) if out is None else out
    # By whole rows, as NumPy is slow over a short last axis.
    np.multiply(view.reshape(scores.shape), gains[None].repeat(crop[1], axis=0), out=scores)
    scores += standardise(shift * MEAN_LEVEL / 2, bits=8)
    return scores, labels if boxes is None else box_targets(labels, boxes, transform)


def _as_cut(
    transform: np.ndarray, crop: Size, frame: tuple[int, ...]
) -> tuple[tuple[slice, slice], int | None] | None:
    """The window and OpenCV's flip, where a crop needs no resampling."""
    (across, shear, x), (_, down, y) = transform.tolist()
    left, top = min(x, x + across * (crop[1] - 1)), min(y, y + down * (crop[0] - 1))
    is_inside = 0 <= top <= frame[0] - crop[0] and 0 <= left <= frame[1] - crop[1]
    if shear or (across, down) not in FLIPS or left % 1 or top % 1 or not is_inside:
        return None
    window = np.s_[int(top) : int(top) + crop[0], int(left) : int(left) + crop[1]]
    return window, FLIPS[across, down]


def random_transform(
    frame: tuple[int, ...],
    crop: Size,
    augmentation: Augmentation,
    random: np.random.Generator,
    focus: tuple[float, float] | None = None,
) -> np.ndarray:
    """The 2×3 matrix from a crop's pixels to the frame's. The crop holds the point `focus`.

    It is worked out in plain numbers, since NumPy takes longer over so few than OpenCV over a crop.
    """
    warp, zoom, turn, mirror, upend, *places = random.random(7).tolist()
    is_warped = warp < augmentation.warp
    step = augmentation.zoom ** (is_warped * (2 * zoom - 1))
    angle = augmentation.rotation * is_warped * (2 * turn - 1)
    across = -step if augmentation.flip and mirror < 0.5 else step
    down = -step if augmentation.flip_vertical and upend < 0.5 else step
    cos, sin = math.cos(angle), math.sin(angle)
    rows = []
    for axis, (by_x, by_y) in enumerate(((across * cos, -down * sin), (across * sin, down * cos))):
        aim = focus[axis] if focus else None
        centre = _centre(frame[1 - axis], step * crop[1 - axis], places[axis], aim)
        rows.append((by_x, by_y, centre - (by_x * (crop[1] - 1) + by_y * (crop[0] - 1)) / 2))
    return np.array(rows)


def _centre(whole: int, window: float, chance: float, focus: float | None) -> float:
    # A window smaller than the frame stays inside it, and a larger one covers it.
    low, high = min(whole - window, 0), max(whole - window, 0)
    if focus is None:
        # Overshooting gives the frame's borders their fair share of the crops.
        corner = low - window / 4 + chance * (high - low + window / 2)
    else:
        corner = focus - window * (0.15 + 0.7 * chance)
    return round(min(max(corner, low), high)) + (window - 1) / 2
