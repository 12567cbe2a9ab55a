"""Each scored frame's pixel counts, kept so that two models can be compared frame by frame."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from data_tools import Frame
from data_tools.storage import digest, write_json
from marineseg.metrics.bootstrap import RESAMPLES, interval, resamples
from marineseg.metrics.scores import Counts


@dataclass(frozen=True)
class FrameCounts:
    """`counts` is [frame, (right, labelled, predicted), class].

    `key` is equal for the same frames with the same labels. `blocks` numbers each frame's
    independent block.
    """

    key: str
    names: list[str]
    blocks: list[int]
    counts: np.ndarray

    @classmethod
    def of(
        cls,
        counts: Mapping[Frame, Counts],
        blocks: Sequence[Sequence[Frame]],
        classes: Sequence[str],
    ) -> Self:
        frames = sorted(counts, key=lambda frame: frame.name)
        matrices = (counts[frame]["confusion"] for frame in frames)
        sums = np.array([(np.diag(one), one.sum(1), one.sum(0)) for one in matrices])
        # By name, since two models may number their classes differently.
        labels = [
            sorted((name, pixels) for name, pixels in zip(classes, row, strict=True) if pixels)
            for row in sums[:, 1].tolist()
        ]
        key = digest([(frame.name, frame.statistics.thumbnail) for frame in frames], labels)
        numbers = {frame: number for number, block in enumerate(blocks) for frame in block}
        return cls(key, [frame.name for frame in frames], [numbers[one] for one in frames], sums)

    @classmethod
    def read(cls, file: Path) -> Self:
        stored = json.loads(file.read_bytes())
        return cls(**stored | {"counts": np.array(stored["counts"], np.int64)})

    def write(self, file: Path) -> None:
        write_json(file, vars(self) | {"counts": self.counts.tolist()}, indent=None)

    def miou(self, weights: np.ndarray) -> np.ndarray:
        """For each row of `weights`, which says how often each frame is counted."""
        return mean_iou(np.tensordot(weights.astype(float), self.counts, 1))


def mean_iou(counts: np.ndarray) -> np.ndarray:
    right, labelled, predicted = np.moveaxis(counts, -2, 0)
    union = labelled + predicted - right
    return (right / np.maximum(union, 1)).sum(-1) / np.maximum(np.count_nonzero(union, axis=-1), 1)


@dataclass(frozen=True)
class Difference:
    """In mean IoU. There is no interval when the frames make only one block."""

    value: float
    interval: list[float] | None

    @property
    def verdict(self) -> str:
        if self.interval is None:
            return "too few frames"
        low, high = self.interval
        return "better" if low > 0 else "worse" if high < 0 else "within noise"


def paired_difference(runs: Sequence[FrameCounts], reference: Sequence[FrameCounts]) -> Difference:
    """Each resample scores both sides on the same frames, so that a hard frame is no noise.

    Where each side has several runs, the spread between them widens the interval.
    """
    blocks = reference[0].blocks
    weights = np.vstack([np.ones(len(blocks)), resamples(max(blocks) + 1)[:, blocks]])
    sides = [np.array([run.miou(weights) for run in side]) for side in (runs, reference)]
    value, *resampled = sides[0].mean(0) - sides[1].mean(0)
    if resampled and min(map(len, sides)) > 1:
        error = np.hypot(*(side[:, 0].std(ddof=1) / len(side) ** 0.5 for side in sides))
        freedom = sum(map(len, sides)) - 2
        resampled = resampled + error * np.random.default_rng(0).standard_t(freedom, RESAMPLES)
    return Difference(float(value), interval(resampled))
