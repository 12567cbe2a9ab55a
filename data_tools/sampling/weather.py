"""What a camera at sea meets, laid over an 8-bit crop: reflections, glare, blur, haze and dusk."""

from collections.abc import Sequence

import cv2
import numpy as np

from data_tools.classes import IGNORE
from data_tools.images import among
from data_tools.sampling.scale import SMALL_CROP

# How often each comes, among the crops that get any weather.
REFLECTION, GLARE, BLUR, HAZE, DUSK, CAST = 0.6, 0.15, 0.15, 0.3, 0.4, 0.7
DARKEST_EXPOSURE = 0.2
THICKEST_HAZE = 0.5
LEVELS = np.arange(256, dtype=np.float32)[:, None] / 255


def with_weather(
    image: np.ndarray, mask: np.ndarray, water: Sequence[int], random: np.random.Generator
) -> np.ndarray:
    """A uint8 [height, width, channels] image under other conditions. Its `mask` still holds."""
    if max(mask.shape) <= SMALL_CROP:
        # It shows too little to tell glare or a cast from an object, so it gets only dusk.
        return _in_light(image, LEVELS, random)
    if water and random.random() < REFLECTION:
        image = _reflected(image, mask, water, random)
    if random.random() < GLARE:
        image = _with_glare(image, random)
    if random.random() < BLUR:
        image = cv2.GaussianBlur(image, (5, 5), random.uniform(0.3, 1.2))
    image = np.atleast_3d(image)
    if image.shape[2] == 3 and random.random() < CAST:
        image = cv2.transform(image, _colour_cast(random))
    return _in_light(image, _tone_curve(random), random)


def _reflected(
    image: np.ndarray, mask: np.ndarray, water: Sequence[int], random: np.random.Generator
) -> np.ndarray:
    """Calm water mirrors whatever stands above its edge, in each column."""
    is_water = among(mask, water)
    rows = np.arange(len(mask), dtype=np.float32)[:, None]
    edge = np.maximum.accumulate(np.where(is_water | (mask == IGNORE), -1, rows), axis=0)
    depth = rows - edge
    ripple = cv2.blur(random.standard_normal(rows.shape, np.float32), (1, 2))
    sway = ripple * np.float32(random.uniform(0, 0.1)) * np.minimum(depth, 40)
    across = np.arange(mask.shape[1], dtype=np.float32) + sway
    down = edge + 1 - depth / np.float32(random.uniform(0.9, 1.3))
    mirrored = cv2.remap(image, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    mirrored = cv2.blur(mirrored, (1, int(random.integers(1, 6))))
    # Water gives back only a part of the light.
    strength, brightness = random.uniform(0.4, 1), random.uniform(0.6, 1)
    blend = cv2.addWeighted(mirrored, strength * brightness, image, 1 - strength, 0)
    return cv2.copyTo(blend, (is_water & (edge >= 0)).view(np.uint8), image.copy())


def _with_glare(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A soft pool of light, as from a low sun or a wet lens."""
    rows, columns = (
        np.exp(-(((np.arange(side) / side - random.random()) / random.uniform(0.15, 0.5)) ** 2))
        for side in image.shape[:2]
    )
    glow = np.outer(rows * random.uniform(60, 200), columns).astype(np.uint8)
    return cv2.add(image, cv2.merge([glow] * np.atleast_3d(image).shape[2]))


def _colour_cast(random: np.random.Generator) -> np.ndarray:
    """A 3×3 matrix that changes saturation, turns the hue and shifts the white balance."""
    grey = np.full((3, 3), 1 / 3)
    turn = cv2.Rodrigues(np.full(3, random.uniform(-0.6, 0.6) / np.sqrt(3)))[0]
    mixed = grey + random.uniform(0.2, 1.5) * (turn - grey)
    return np.exp(random.uniform(-0.15, 0.15, (3, 1))) * mixed


def _tone_curve(random: np.random.Generator) -> np.ndarray:
    levels = LEVELS ** np.exp(random.uniform(-0.35, 0.35))
    if random.random() < HAZE:
        levels += random.uniform(0, THICKEST_HAZE) * (random.uniform(0.5, 0.9) - levels)
    return levels


def _in_light(image: np.ndarray, curve: np.ndarray, random: np.random.Generator) -> np.ndarray:
    exposure = DARKEST_EXPOSURE ** random.random() if random.random() < DUSK else 1
    return np.atleast_3d(cv2.LUT(image, (255 * exposure * curve).round().astype(np.uint8)))
