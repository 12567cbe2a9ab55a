"""Side views of ships and boats, built from hulls, superstructures, cargo and masts."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from data_tools.simulate.texture import blend, box, fill, fractal

HULLS = np.array(
    [(28, 32, 40), (35, 55, 100), (125, 42, 36), (45, 85, 70), (115, 122, 130), (205, 208, 210)]
)
CARGO = np.array([(150, 60, 45), (45, 80, 140), (190, 190, 185), (200, 130, 50), (60, 115, 90)])
WINDOW = (35, 45, 58)
SHIPS = ("container", "bulk", "tanker")

# An outline in ship lengths, x from stern to bow and y up from the waterline, and its colour.
Part = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Sprite:
    """A vessel's picture and how much of each pixel it covers. Its last row is the waterline."""

    colour: np.ndarray
    cover: np.ndarray


def draw_vessel(random: Generator, kind: str, length: int, heading: int) -> Sprite:
    """One of `SHIPS`, or a "boat", `length` pixels long, heading right (1) or left (-1)."""
    parts = _boat(random) if kind == "boat" else _ship(random, kind)
    tallness = random.uniform(1.0, 1.4) * (1.25 if length < 60 else 1)
    height = int(max(outline[:, 1].max() for outline, _ in parts) * tallness * length) + 2
    detail = 4 if length < 200 else 2
    canvas = np.zeros((height * detail, length * detail, 4), np.uint8)
    stretch = np.array([length, -length * tallness]) * detail
    for outline, colour in parts:
        fill(canvas, outline * stretch + (0, height * detail), [*np.clip(colour, 0, 255), 255])
    small = cv2.resize(canvas, (length, height), interpolation=cv2.INTER_AREA)[:, ::heading]
    cover = small[..., 3].astype(np.float32) / 255
    weathering = 1 + 0.07 * fractal(random, (height, length), (2, 12), 3)
    return Sprite(small[..., :3] * (weathering / np.maximum(cover, 1e-3))[..., None], cover)


def _ship(random: Generator, kind: str) -> list[Part]:
    deck = random.uniform(0.045, 0.07)
    paint, white = random.choice(HULLS), np.full(3, random.uniform(175, 235))
    hull = [(0.03, 0), (0.95, 0), (1, deck * 1.35), (0.9, deck * 1.3), (0.88, deck), (0, deck)]
    parts = [(np.array(hull), paint), (box(0.03, 0, 0.95, deck * 0.25), HULLS[2] * 0.8)]
    house, roof = random.uniform(0.07, 0.13), deck + random.uniform(0.06, 0.09)
    parts.append((box(house - 0.04, deck, house - 0.01, roof - 0.01), random.choice(HULLS)))
    parts += _cabin(house, deck, house + 0.075, roof, white, storeys=4)
    parts += _mast(house + 0.035, roof, 0.04, white * 0.8) + _mast(0.94, deck, 0.07, white * 0.8)
    bays = np.linspace(house + 0.1, 0.87, {"container": 13, "bulk": 6, "tanker": 8}[kind])
    for left, right in zip(bays, bays[1:], strict=False):
        if kind == "container":
            for tier in deck + 0.014 * np.arange(random.integers(1, 5)):
                parts.append((box(left, tier, right - 0.002, tier + 0.014), random.choice(CARGO)))
        elif kind == "bulk":
            parts.append((box(left + 0.015, deck, right - 0.015, deck + 0.012), CARGO[0]))
            parts.append((box(right - 0.008, deck, right + 0.008, deck + 0.055), white * 0.85))
            parts.append((box(left + 0.04, deck + 0.044, right, deck + 0.05), white * 0.75))
        else:
            parts.append((box(left, deck, right, deck + random.uniform(0.005, 0.015)), paint * 1.4))
    return parts


def _boat(random: Generator) -> list[Part]:
    deck, cabin = random.uniform(0.08, 0.11), random.uniform(0.15, 0.4)
    roof, white = deck + random.uniform(0.1, 0.14), np.full(3, random.uniform(180, 240))
    hull = [(0.02, 0), (0.84, 0), (0.94, deck), (1, deck * 1.8), (0.6, deck * 1.1), (0, deck)]
    return [
        *_cabin(cabin, deck, cabin + 0.27, roof, white, storeys=1),
        *_mast(cabin + 0.1, roof, 0.13, white * 0.6),
        *_mast(0.78, deck, 0.16, white * 0.6),
        (box(0.04, deck, 0.13, deck + 0.04), random.choice(CARGO)),
        (np.array(hull), random.choice(HULLS)),
        (box(0.01, deck * 0.6, 0.9, deck * 0.75), white),
    ]


def _cabin(
    left: float, low: float, right: float, high: float, paint: np.ndarray, storeys: int
) -> list[Part]:
    parts = [(box(left, low, right, high), paint)]
    storey, bay = (high - low) / storeys, (right - left) / 5
    parts.append((box(left - bay / 3, high - storey / 8, right + bay / 3, high), paint * 0.9))
    for y in low + storey * (np.arange(storeys) + 0.45):
        for x in left + bay * (np.arange(5) + 0.2):
            parts.append((box(x, y, x + bay * 0.6, y + storey * 0.3), np.array(WINDOW)))
    return parts


def _mast(x: float, foot: float, height: float, paint: np.ndarray) -> list[Part]:
    half, yard = height * 0.035, foot + height * 0.7
    return [
        (box(x - half, foot, x + half, foot + height), paint),
        (box(x - 6 * half, yard, x + 6 * half, yard + 1.5 * half), paint),
    ]


def moor(
    image: np.ndarray, sprite: Sprite, left: int, waterline: int, ripple: np.ndarray
) -> tuple[slice, slice, np.ndarray]:
    """Paints a sprite and its broken reflection. Returns where it went, and its silhouette."""
    height, length = sprite.cover.shape
    top, start, end = max(waterline - height, 0), max(left, 0), min(left + length, image.shape[1])
    visible = np.s_[height - (waterline - top) :, start - left : end - left]
    colour, cover = sprite.colour[visible], sprite.cover[visible]
    if image.ndim == 2:
        colour = colour[..., 0]
    depth = min(len(cover), len(image) - waterline)
    below = np.s_[waterline : waterline + depth, start:end]
    fading = np.linspace(1, 0.1, depth)[:, None]
    blend(image[below], colour[::-1][:depth], cover[::-1][:depth] * fading * ripple[below])
    blend(image[top:waterline, start:end], colour, cover)
    return slice(top, waterline), slice(start, end), _one_piece(sprite.cover >= 0.5)[visible]


def _one_piece(region: np.ndarray) -> np.ndarray:
    """Drops the specks that a thin mast breaks into, which would count as vessels."""
    pieces = cv2.connectedComponents(region.view(np.uint8))[1]
    return pieces == np.bincount(pieces[region]).argmax()
