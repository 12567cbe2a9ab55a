"""Random views of a frame, with the image and its mask moved by one transform."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from data_tools.classes import IGNORE
from data_tools.images import Size
from data_tools.levels import MEAN_LEVEL, standardise
from data_tools.sampling.box_targets import box_targets
from data_tools.sampling.weather import with_weather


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
) -> tuple[np.ndarray, np.ndarray]:
    """A standardised float32 crop and its mask, placed by a `random_transform`.

    Beyond the frame the mask is ignored, and the image is its mean level or repeats its edges.
    Given `boxes`, the mask comes with their maps, as `box_targets` stacks them.
    """

    def warp(array: np.ndarray, method: int, outside: float | None) -> np.ndarray:
        border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
        flags, fill = method | cv2.WARP_INVERSE_MAP, (outside or 0,) * 4
        return cv2.warpAffine(array, transform, crop[::-1], None, flags, border, fill)

    view = warp(image, cv2.INTER_LINEAR, None if repeat_edges else MEAN_LEVEL)
    labels = warp(mask, cv2.INTER_NEAREST, IGNORE)
    if augmentation.weather and view.dtype == np.uint8 and random.random() < augmentation.weather:
        view = with_weather(view, labels, augmentation.water, random)
    view = np.atleast_3d(view).astype(np.float32)
    strength = augmentation.colour
    tint = random.uniform(-strength, strength, view.shape[2]) / 4
    gain = 1 + random.uniform(-strength, strength) + tint
    offset = random.uniform(-strength, strength) * MEAN_LEVEL / 2
    # Standardising is linear, so one pass does it and the change of colour together.
    black = standardise(offset, bits=8)
    # By whole rows, as NumPy is slow over a short last axis.
    view *= np.tile(standardise(gain + offset, bits=8) - black, (crop[1], 1)).astype(np.float32)
    view += np.float32(black)
    return view, labels if boxes is None else box_targets(labels, boxes, transform)


def random_transform(
    frame: tuple[int, ...],
    crop: Size,
    augmentation: Augmentation,
    random: np.random.Generator,
    focus: tuple[float, float] | None = None,
) -> np.ndarray:
    """The 2×3 matrix from a crop's pixels to the frame's. The crop holds the point `focus`."""
    is_warped = augmentation.warp == 1 or random.random() < augmentation.warp
    step = augmentation.zoom ** (is_warped * random.uniform(-1, 1))
    angle = augmentation.rotation * is_warped * random.uniform(-1, 1)
    mirrors = np.where(
        (random.random(2) < 0.5) & [augmentation.flip, augmentation.flip_vertical], -1, 1
    )
    cos, sin = math.cos(angle), math.sin(angle)
    linear = step * np.array([[cos, -sin], [sin, cos]]) * mirrors
    window, whole = step * np.array(crop[::-1]), np.array(frame[::-1])
    # A window smaller than the frame stays inside it, and a larger one covers it.
    low, high = np.minimum(whole - window, 0), np.maximum(whole - window, 0)
    if focus is None:
        # Overshooting gives the frame's borders their fair share of the crops.
        corner = random.uniform(low - window / 4, high + window / 4)
    else:
        corner = np.array(focus) - window * random.uniform(0.15, 0.85, 2)
    centre = corner.clip(low, high).round() + (window - 1) / 2
    return np.column_stack([linear, centre - linear @ ((np.array(crop[::-1]) - 1) / 2)])
