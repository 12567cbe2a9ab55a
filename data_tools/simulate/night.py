"""A harbour in long-wave infrared, with MassMIND's frame size, classes and folder layout."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from PIL import Image

from data_tools.simulate.texture import box, fill, fractal, waves
from data_tools.simulate.vessels import SHIPS, Sprite, draw_vessel, moor

HEIGHT, WIDTH = 512, 640
TAKES = 240
SKY, WATER, BRIDGE, OBSTACLE, LIVING, BACKGROUND, SELF = range(7)


@dataclass
class Scene:
    random: Generator
    horizon: int
    heat: np.ndarray
    mask: np.ndarray

    def add(self, outline: ArrayLike, level: float, class_id: int) -> None:
        fill(self.heat, outline, level)
        fill(self.mask, outline, class_id)


def write_take(folder: Path, seed: int, take: int) -> None:
    random = np.random.default_rng([seed, 0, take])
    horizon = int(random.uniform(0.27, 0.47) * HEIGHT)
    scene = Scene(
        random, horizon, np.empty((HEIGHT, WIDTH), np.float32), np.zeros((HEIGHT, WIDTH), np.uint8)
    )
    water = random.uniform(95, 125)
    ripple = _sky_and_water(scene, water)
    _shore(scene, water + random.uniform(8, 30))
    if random.random() < 0.35:
        _bridge(scene, water + random.uniform(15, 35))
    _obstacles(scene, water, ripple)
    for _ in range(random.choice(4, p=(0.4, 0.3, 0.2, 0.1))):
        _living_obstacle(scene, water + random.uniform(32, 55))
    if random.random() < 0.75:
        _own_bow(scene, water + random.uniform(-25, 30))
    for name, pixels in (("Images", _through_camera(scene)), ("Segmentation_Masks", scene.mask)):
        (folder / name).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(folder / name / f"n{take:05d}.png", compress_level=1)


def _sky_and_water(scene: Scene, water: float) -> np.ndarray:
    """Paints both, and returns how strongly the water mirrors at each pixel."""
    random, horizon = scene.random, scene.horizon
    glow = np.linspace(water - random.uniform(25, 45), water - random.uniform(-4, 14), horizon)
    scene.heat[:horizon] = glow[:, None] + 3 * fractal(random, (horizon, WIDTH), (4, 4), 5)
    slopes = waves(random, (HEIGHT - horizon, WIDTH), random.uniform(0.7, 1.2))
    cooling = np.linspace(0, random.uniform(-14, 10), len(slopes))[:, None]
    scene.heat[horizon:] = water + cooling + slopes * random.uniform(2.5, 6)
    scene.mask[horizon:] = WATER
    return np.pad(np.clip(0.3 - 0.15 * slopes, 0, 1), ((horizon, 0), (0, 0)))


def _shore(scene: Scene, level: float) -> None:
    random, horizon = scene.random, scene.horizon
    tallness = random.uniform(15, 85)
    ridge = tallness * np.clip(0.7 + 0.3 * fractal(random, (1, WIDTH), (1, 5), 6)[0], 0, None)
    land = np.arange(horizon)[::-1, None] < ridge
    trees = level + 5 * fractal(random, (horizon, WIDTH), (12, 36), 3)
    scene.heat[:horizon][land], scene.mask[:horizon][land] = trees[land], BACKGROUND
    for left in random.uniform(-30, WIDTH, random.integers(4, 16)):
        right, top = left + random.uniform(12, 55), horizon - tallness * random.uniform(0.5, 1.7)
        wall = level + random.uniform(-8, 16)
        scene.add(box(left, horizon - 1, right, top), wall, BACKGROUND)
        # Warm windows are as bright and as small as people.
        for x, y in random.uniform((left, top), (right - 4, horizon - 6), (8, 2)):
            scene.add(box(x, y, x + 3, y + 4), wall + random.uniform(-14, 25), BACKGROUND)


def _bridge(scene: Scene, level: float) -> None:
    random = scene.random
    ends = scene.horizon - random.uniform(45, 125, 2)
    thickness, footing = random.uniform(9, 20), scene.horizon + random.uniform(6, 22)
    span = random.uniform(130, 260)
    for x in np.arange(random.uniform(0, span), WIDTH, span):
        deck = np.interp(x, (0, WIDTH), ends)
        scene.add(box(x - thickness * 0.6, deck, x + thickness * 0.6, footing), level - 5, BRIDGE)
    for drop, shade in ((thickness, level - 9), (thickness / 2, level)):
        outline = [(0, ends[0]), (WIDTH, ends[1]), (WIDTH, ends[1] + drop), (0, ends[0] + drop)]
        scene.add(outline, shade, BRIDGE)


def _obstacles(scene: Scene, water: float, ripple: np.ndarray) -> None:
    random = scene.random
    for below in np.sort(random.uniform(24, 100, random.integers(1, 4))):
        kind = random.choice((*SHIPS, "boat", "boat", "boat"))
        length = int(below * random.uniform(1, 2.4))
        drawn = draw_vessel(random, kind, length, int(random.choice((-1, 1))))
        warm = Sprite(water + random.uniform(2, 16) + drawn.colour * 0.16, drawn.cover)
        left, waterline = int(random.uniform(-length / 3, WIDTH - 20)), scene.horizon + int(below)
        rows, columns, silhouette = moor(scene.heat, warm, left, waterline, ripple)
        scene.mask[rows, columns][silhouette] = OBSTACLE
    if random.random() < 0.4:
        foot, size = _afloat(scene)
        buoy = np.array(
            [(-1.3, 0), (1.3, 0), (1.3, -0.8), (0.6, -0.8), (0, -4), (-0.6, -0.8), (-1.3, -0.8)]
        )
        scene.add(foot + size * buoy, water + random.uniform(12, 35), OBSTACLE)


def _afloat(scene: Scene) -> tuple[np.ndarray, float]:
    """A point on the water, and the radius in pixels of a head there."""
    below = scene.random.uniform(30, 200)
    return np.array([scene.random.uniform(15, WIDTH - 15), scene.horizon + below]), 2 + below / 75


def _living_obstacle(scene: Scene, level: float) -> None:
    """A swimmer's head and shoulders, or a person upright on a board."""
    foot, size = _afloat(scene)
    turn = np.linspace(0, 2 * np.pi, 12)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    if scene.random.random() < 0.5:
        body, neck = np.array([(-2.6, 0), (2.6, 0), (1.5, -1.2), (-1.5, -1.2)]), 2.0
    else:
        scene.add(foot + size * box(-4, 0, 4, 0.7), level - 25, OBSTACLE)
        body, neck = np.array([(-0.8, 0), (0.8, 0), (1.3, -5), (-1.3, -5)]), 5.8
    scene.add(foot + size * body, level - 8, LIVING)
    scene.add(foot + size * (circle - (0, neck)), level, LIVING)


def _own_bow(scene: Scene, level: float) -> None:
    x, rise, half = scene.random.uniform((120, 45, 130), (520, 100, 230))
    tip = HEIGHT - rise
    for inset, shade in ((0, level + 14), (9, level)):
        scene.add(
            [(x - half, HEIGHT + inset), (x, tip + inset), (x + half, HEIGHT + inset)], shade, SELF
        )
    scene.add(box(x - 5, tip + 12, x + 5, tip - 26), level + 22, SELF)
    scene.add(box(x - 20, tip - 10, x + 20, tip - 15), level + 22, SELF)


def _through_camera(scene: Scene) -> np.ndarray:
    """Blur, uneven warmth, low contrast, column stripes and noise, as from a microbolometer."""
    random = scene.random
    heat = cv2.GaussianBlur(scene.heat, (5, 5), 0.9) + 3 * fractal(random, (HEIGHT, WIDTH), (3, 3))
    heat = (heat - 110) * random.uniform(0.7, 1.1) + random.uniform(90, 130)
    heat += random.normal(0, 1.6, WIDTH) + random.normal(0, 1.8, heat.shape)
    return heat.clip(0, 255).astype(np.uint8)
