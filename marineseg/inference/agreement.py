"""Measures how closely one engine keeps another's result."""

import statistics
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from marineseg.card import Card
from marineseg.evaluation.pixels import confusion, pixel_scores
from marineseg.inference.engines import Engine

MIN_PIXEL_AGREEMENT = 0.999
NOISE_FRAMES = 2

Item = TypeVar("Item")
# A frame, and its labels where there are any.
Sample = tuple[np.ndarray, np.ndarray | None]


@dataclass(frozen=True)
class Agreement:
    """`mutual` scores the engine against the reference; the other two, each against the labels."""

    frames: int
    milliseconds: float
    mutual: dict
    scores: dict
    reference_scores: dict

    @property
    def pixels(self) -> float:
        return self.mutual["accuracy"]


def compare(
    engines: Sequence[Engine], reference: Engine, samples: Iterable[Sample]
) -> list[Agreement]:
    classes = reference.card.classes
    matrices = np.zeros((len(engines), 3, len(classes), len(classes)), np.int64)
    times: list[list[float]] = [[] for _ in engines]
    for frame, truth in samples:
        expected = reference.mask(frame)
        for engine, own, seconds in zip(engines, matrices, times, strict=True):
            if not seconds:
                # The first call also allocates and compiles.
                engine.mask(frame)
            started = time.perf_counter()
            mask = engine.mask(frame)
            seconds.append(time.perf_counter() - started)
            own[0] += confusion(expected, mask, len(classes))
            if truth is not None:
                own[1:] += [confusion(truth, one, len(classes)) for one in (mask, expected)]
    return [
        Agreement(
            len(seconds),
            1000 * statistics.median(seconds),
            *(pixel_scores(matrix, classes) for matrix in own),
        )
        for own, seconds in zip(matrices, times, strict=True)
    ]


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` of the items, evenly spaced."""
    return [
        items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items)), dtype=int)
    ]


def noise_samples(card: Card) -> list[Sample]:
    """Frames for checking a float export when the run's data is not at hand."""
    shape = NOISE_FRAMES, *card.size, card.channels
    frames = np.random.default_rng(0).integers(2**card.bits, size=shape).astype(f"uint{card.bits}")
    return [(frame, None) for frame in frames]
