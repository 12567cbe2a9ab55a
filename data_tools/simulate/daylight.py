"""The three daylight scenarios, after Table 1 and section 3.4 of the CA2HRNet paper."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from data_tools.classes import BACKGROUND
from data_tools.formats.labelme.writer import mask_to_shapes, write_labelme
from data_tools.simulate.texture import blend, box, fill, fractal, waves
from data_tools.simulate.vessels import SHIPS, Sprite, draw_vessel, moor

HEIGHT, WIDTH = 1080, 1920
TAKES = 75
FRAMES_PER_TAKE = 2
# Whole takes go to one split, so no test vessel was ever seen in training.
SPLIT_CYCLE = ("train", "val", "test", *["train"] * 7, "test", *["train"] * 4)


@dataclass(frozen=True)
class Conditions:
    haze: float
    cloud: float
    swell: float
    glare: float
    middle_ships: int
    skyline_ships: int
    fast_boat: bool


CONDITIONS = {
    "1": Conditions(0.62, 0.3, 0.35, 0.15, middle_ships=0, skyline_ships=0, fast_boat=False),
    "2": Conditions(0.08, 0.35, 0.5, 1.0, middle_ships=1, skyline_ships=6, fast_boat=False),
    "3": Conditions(0.15, 0.9, 1.2, 0.4, middle_ships=4, skyline_ships=7, fast_boat=True),
}


@dataclass(frozen=True)
class Vessel:
    """`speed` is in pixels a frame, and negative to the left."""

    sprite: Sprite
    left: int
    waterline: int
    speed: int


def write_take(folder: Path, seed: int, scenario: str, take: int) -> None:
    random = np.random.default_rng([seed, int(scenario), take])
    conditions = CONDITIONS[scenario]
    horizon, mist = horizon_and_mist(random)
    setting, slopes = paint_setting(random, conditions, horizon, mist)
    ripple = np.clip(0.45 - 0.2 * conditions.swell * slopes, 0, 1) / (1 + conditions.swell / 2)
    fleet = launch_fleet(random, conditions, horizon, mist)
    folder = folder / SPLIT_CYCLE[take % len(SPLIT_CYCLE)]
    folder.mkdir(exist_ok=True)
    for moment in range(FRAMES_PER_TAKE):
        image, mask = setting.copy(), np.zeros((HEIGHT, WIDTH), np.uint8)
        for vessel in fleet:
            left = vessel.left + moment * vessel.speed
            rows, columns, silhouette = moor(image, vessel.sprite, left, vessel.waterline, ripple)
            mask[rows, columns] |= silhouette
            paint_wake(image, vessel, left, slopes, mist + 30)
        path = folder / f"take{take:03d}_{moment}.jpg"
        Image.fromarray(through_camera(random, image, conditions)).save(path, quality=88)
        shapes = mask_to_shapes(mask, (BACKGROUND, "ship"))
        write_labelme(path.with_suffix(".json"), shapes, path.name, (HEIGHT, WIDTH), False)


def horizon_and_mist(random: Generator) -> tuple[int, np.ndarray]:
    horizon = int(random.uniform(0.38, 0.55) * HEIGHT)
    return horizon, np.float32(random.uniform(180, 215)) + np.array([-7, 0, 7], np.float32)


def paint_setting(
    random: Generator, conditions: Conditions, horizon: int, mist: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sky, coast and sea, and the sea's slope at each pixel."""
    image = np.empty((HEIGHT, WIDTH, 3), np.float32)
    sky, sea = image[:horizon], image[horizon:]
    blue = np.array([95, 145, 210]) + random.normal(0, 8, 3)
    sky[:] = np.linspace(blue, mist, horizon)[:, None]
    clouds = fractal(random, (horizon, WIDTH), (5, 6), 6)
    shade = mist + 30 - 55 * conditions.cloud - 10 * clouds[..., None]
    blend(sky, shade, np.clip(0.6 * clouds + 1.8 * conditions.cloud - 0.7, 0, 0.95))
    _coast(random, sky, mist)
    slopes = np.zeros((HEIGHT, WIDTH), np.float32)
    slope = slopes[horizon:] = waves(random, (HEIGHT - horizon, WIDTH), 1.3 - conditions.swell / 2)
    deep = np.array([40, 78, 100]) + random.normal(0, 7, 3)
    sea[:] = np.linspace(0.6 * deep + 0.4 * mist, deep, len(sea))[:, None]
    sea += (slope * np.linspace(6, 20, len(sea), dtype=np.float32)[:, None] * conditions.swell)[
        ..., None
    ]
    sun = np.exp(-(((np.arange(WIDTH) - random.uniform(0, WIDTH)) / 230) ** 2)).astype(np.float32)
    glitter = sun * conditions.glare * np.clip(slope, 0.25, 1)
    whitecaps = np.clip(slope * conditions.swell - 2.3, 0, 0.9)
    blend(sea, (250, 248, 240), np.maximum(glitter * 0.85, whitecaps))
    distance = np.interp(np.arange(HEIGHT), (0, horizon, HEIGHT), (1, 1.15, 0.4))
    blend(image, mist, conditions.haze * distance[:, None])
    return image, slopes


def _coast(random: Generator, sky: np.ndarray, mist: np.ndarray) -> None:
    """Hills with buildings that are as bright and as small as far ships."""
    band = sky[-150:]
    reach = np.linspace(-1, 1, WIDTH)[:: random.choice((-1, 1))] - random.uniform(-0.2, 0.6)
    ridge = np.clip(reach * 3, 0, 1) * (55 + 18 * fractal(random, (1, WIDTH), (1, 6), 6)[0])
    grain = 9 * fractal(random, (len(band), WIDTH), (10, 70), 3)[..., None]
    land = (0.65 * np.array([62, 78, 58]) + 0.35 * mist + grain).astype(np.float32)
    for x in random.choice(WIDTH, 70):
        y = len(band) - random.uniform(0.1, 0.8) * ridge[x]
        size = random.uniform((5, 3), (24, 10))
        fill(land, box(x, y, x + size[0], y - size[1]), mist * random.uniform(0.55, 1.1))
    blend(band, land, np.clip(ridge - np.arange(len(band))[::-1, None] - 1, 0, 1))


def launch_fleet(
    random: Generator, conditions: Conditions, horizon: int, mist: np.ndarray
) -> list[Vessel]:
    """The take's vessels, the farthest first."""

    def launch(kind: str, length: float, centre: float, below: float, speed: float) -> Vessel:
        heading = int(random.choice((-1, 1)))
        sprite = draw_vessel(random, kind, int(length), heading)
        veil = min(conditions.haze + 0.25 * np.exp(-below / 25), 0.8)
        blend(sprite.colour, mist, np.full((1, 1), veil))
        return Vessel(sprite, int(centre - length / 2), horizon + int(below), int(heading * speed))

    def ship(length: float, centre: float, below: float) -> Vessel:
        return launch(random.choice(SHIPS), length, centre, below, 5 + length / 12)

    between = random.uniform
    meeting = between(0.3, 0.7) * WIDTH
    fleet = [
        ship(
            between(420, 650), meeting + random.choice((-1, 1)) * between(280, 480), between(28, 42)
        ),
        ship(between(600, 900), meeting, between(55, 85)),
    ]
    for _ in range(conditions.middle_ships):
        fleet.append(ship(between(90, 280), between(60, WIDTH - 60), between(10, 26)))
    for _ in range(conditions.skyline_ships):
        kind, length = random.choice((*SHIPS, "boat", "boat")), 16 * 4 ** random.random()
        fleet.append(launch(kind, length, between(40, WIDTH - 40), between(2, 9), 8))
    if conditions.fast_boat:
        fleet.append(launch("boat", between(260, 460), between(400, 1500), between(200, 420), 280))
    return sorted(fleet, key=lambda vessel: vessel.waterline)


def paint_wake(
    image: np.ndarray, vessel: Vessel, left: int, slopes: np.ndarray, foam: np.ndarray
) -> None:
    length = vessel.sprite.cover.shape[1]
    pace = abs(vessel.speed) / length
    depth = max(int(length * (0.008 + 0.07 * pace)), 1)
    area = np.s_[vessel.waterline : vessel.waterline + depth]
    bow = left + length if vessel.speed > 0 else left
    astern = (bow - np.arange(WIDTH)) * np.sign(vessel.speed) / length
    trail = np.interp(astern, (0.03, 0.1, 0.5, 1, 1.4 + 2 * pace), (0, 0.9, 0.3, 0.9, 0))
    spread = np.linspace(1, 0.2, depth)[:, None]
    blend(image[area], foam, np.clip(trail * spread * (0.9 + 0.45 * slopes[area]), 0, 1))


def through_camera(
    random: Generator, image: np.ndarray, conditions: Conditions, exposure: float | None = None
) -> np.ndarray:
    image = cv2.GaussianBlur(image, (5, 5), 0.55 + conditions.haze).view(np.float32)
    image += (2.5 * random.standard_normal((HEIGHT, WIDTH), np.float32))[..., None]
    return (
        (image * np.float32(exposure or random.uniform(0.88, 1.08))).clip(0, 255).astype(np.uint8)
    )
