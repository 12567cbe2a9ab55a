"""A simulated video from a rolling camera, with the true identity of each vessel."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.random import Generator

from data_tools.files import PathLike
from data_tools.reader import SIMULATED_MARKER
from data_tools.simulate import daylight
from data_tools.simulate.daylight import HEIGHT, WIDTH, Vessel
from data_tools.simulate.texture import blend
from data_tools.simulate.vessels import draw_vessel, moor

RATE = 25
# In degrees and pixels, over a period in seconds. The view is enlarged so that no corner is empty.
ROLL, PITCH, PERIOD, ZOOM = 2.0, 15.0, 4.0, 1.1
SMALLEST_SHIP = 10
# The share of its `speed` that a vessel moves in a second, and the pixels between two kept apart.
PACE, BERTH = 0.5, 20
GLINTS_A_FRAME, LONGEST_GLINT = 4, 3
# A vessel that is hidden by more than this is not in the truth.
MOST_HIDDEN = 0.5

# A frame, and the box of each vessel in it by its number.
Moment = tuple[np.ndarray, dict[int, tuple[int, ...]]]


def simulate_sequence(
    folder: PathLike, seed: int = 0, frames: int = 100, apart: bool = False
) -> None:
    """Writes `video.mp4` of scenario 2, and its boxes as MOTChallenge's `gt.txt`.

    Its vessels pass in front of each other. With `apart`, those that would are left out.
    """
    folder = Path(folder)
    folder.mkdir(parents=True)
    (folder / SIMULATED_MARKER).write_text(f"A simulated sequence, seed {seed}.\n")
    with av.open(folder / "video.mp4", "w") as video, (folder / "gt.txt").open("w") as truth:
        stream = video.add_stream("libx264", RATE, {"preset": "veryfast", "crf": "18"})
        stream.codec_context.height, stream.codec_context.width = HEIGHT, WIDTH
        moments = _moments(np.random.default_rng(seed), frames, apart)
        for index, (image, boxes) in enumerate(moments, start=1):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            for number, (x, y, width, height) in boxes.items():
                print(index, number, x + 1, y + 1, width, height, 1, 1, 1, sep=",", file=truth)
        video.mux(stream.encode())


def _moments(random: Generator, frames: int, apart: bool) -> Iterator[Moment]:
    conditions, (horizon, mist) = daylight.CONDITIONS["2"], daylight.horizon_and_mist(random)
    setting, slopes = daylight.paint_setting(random, conditions, horizon, mist)
    ripple = np.clip(0.36 - 0.08 * slopes, 0, 1)
    smallest = draw_vessel(random, "boat", SMALLEST_SHIP, 1)
    fleet = [Vessel(smallest, int(random.uniform(200, WIDTH - 200)), horizon + 2, 8)]
    fleet += daylight.launch_fleet(random, conditions, horizon, mist)
    fleet = _apart(fleet, frames / RATE) if apart else fleet
    glints = _glints(random, frames, horizon)
    for index in range(frames):
        image, numbers, time = setting.copy(), np.zeros((HEIGHT, WIDTH), np.uint8), index / RATE
        image[horizon:] = np.roll(setting[horizon:], index, axis=1)
        for _, _, x, y, length in glints[(glints[:, 0] <= index) & (index < glints[:, 1])]:
            blend(image[y : y + length // 4, x : x + length], mist + 25, np.full((1, 1), 0.8))
        areas = {}
        for number, vessel in enumerate(fleet, start=1):
            moved = replace(vessel, left=vessel.left + round(PACE * vessel.speed * time))
            if -moved.sprite.cover.shape[1] < moved.left < WIDTH:
                *window, outline = moor(image, moved.sprite, moved.left, moved.waterline, ripple)
                numbers[*window][outline], areas[number] = number, outline.sum()
                daylight.paint_wake(image, moved, moved.left, slopes, mist + 30)
        swing = 2 * np.pi * time / PERIOD
        view = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), ROLL * np.sin(swing), ZOOM)
        view[1, 2] += PITCH * np.sin(1.4 * swing)
        image = cv2.warpAffine(image, view, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        rolled = cv2.warpAffine(numbers, view, (WIDTH, HEIGHT), flags=cv2.INTER_NEAREST)
        seen = np.bincount(rolled.ravel(), minlength=len(fleet) + 1) / ZOOM**2
        boxes = {
            number: tuple(cv2.boundingRect((rolled == number).view(np.uint8)))
            for number, area in areas.items()
            if seen[number] > (1 - MOST_HIDDEN) * area
        }
        yield daylight.through_camera(random, image, conditions, exposure=1.0), boxes


def _apart(fleet: list[Vessel], seconds: float) -> list[Vessel]:
    """The farthest have the first claim to the columns that they sweep."""
    taken, kept = np.zeros(WIDTH, bool), []
    for vessel in fleet:
        left, right = sorted((vessel.left, vessel.left + round(PACE * vessel.speed * seconds)))
        swept = taken[max(left, 0) : max(right + vessel.sprite.cover.shape[1] + BERTH, 0)]
        if not swept.any():
            swept[:] = True
            kept.append(vessel)
    return kept


def _glints(random: Generator, frames: int, horizon: int) -> np.ndarray:
    """Breaking waves as large as far ships: each one's first frame, end, x, y and length."""
    low, high = (0, 1, 0, horizon + 2, 6), (frames, LONGEST_GLINT + 1, WIDTH, horizon + 150, 24)
    glints = random.integers(low, high, (GLINTS_A_FRAME * frames, len(low)))
    glints[:, 1] += glints[:, 0]
    return glints
