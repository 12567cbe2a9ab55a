"""Tells footage from separate photographs, and finds near copies, by thumbnails."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from data_tools.dataset import Frame

# Root-mean-square difference of two thumbnails, in grey levels.
NEAR_COPY = 3.0
# In footage, neighbours differ by less than this share of what distant frames differ by.
FOOTAGE_CONTRAST = 0.7
ROWS_AT_ONCE = 1024
LAST_NUMBER = re.compile(r"\d+(?=\D*$)")


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean((first - second) ** 2, axis=-1))


def sequences(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Groups frames whose names differ only in their last number."""
    groups = defaultdict(list)
    for frame in frames:
        groups[LAST_NUMBER.sub("", _stem(frame))].append(frame)
    return list(groups.values())


def _stem(frame: Frame) -> str:
    return frame.name.rpartition(".")[0]


def are_spaced_out(frames: Sequence[Frame]) -> bool:
    """Whether frames were picked from footage: none follows the last by number or by look."""
    numbers = [int(number) for frame in frames for number in LAST_NUMBER.findall(_stem(frame))]
    skipping = len(numbers) == len(frames) and all(abs(b - a) > 1 for a, b in pairwise(numbers))
    return skipping and len(scenes(frames)) == len(frames)


def is_footage(frames: Sequence[Frame]) -> bool:
    """Whether frames in this order are moments of a video."""
    if len(frames) < 2:
        return False
    thumbnails = np.stack([frame.thumbnail for frame in frames])
    neighbours = np.median(distances(thumbnails[1:], thumbnails[:-1]))
    distant = np.median(distances(thumbnails, np.roll(thumbnails, len(frames) // 2, axis=0)))
    return bool(neighbours < max(NEAR_COPY, FOOTAGE_CONTRAST * distant))


def scenes(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Cuts frames into runs in which each is a near copy of the one before."""
    runs: list[list[Frame]] = []
    for frame in frames:
        if runs and distances(frame.thumbnail, runs[-1][-1].thumbnail) < NEAR_COPY:
            runs[-1].append(frame)
        else:
            runs.append([frame])
    return runs


def near_copies(
    frames: Sequence[Frame], others: Sequence[Frame]
) -> Iterator[tuple[Frame, Frame, float]]:
    """Each of `frames` that has a near copy among `others`, with the nearest and its distance."""
    if not others:
        return
    reference = np.stack([frame.thumbnail for frame in others]).astype(np.float64)
    lengths = (reference**2).sum(axis=1)
    for start in range(0, len(frames), ROWS_AT_ONCE):
        chunk = frames[start : start + ROWS_AT_ONCE]
        products = np.stack([frame.thumbnail for frame in chunk]) @ reference.T
        for frame, index in zip(chunk, (lengths - 2 * products).argmin(axis=1), strict=True):
            distance = float(distances(frame.thumbnail, reference[index]))
            if distance < NEAR_COPY:
                yield frame, others[index], distance
