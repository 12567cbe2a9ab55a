"""Keeps unlabelled frames that would give away validation or test frames out of training."""

from collections import defaultdict
from pathlib import PurePosixPath

import numpy as np

from data_tools.splitting.footage import LAST_NUMBER, SAME_VIEW
from data_tools.splitting.similarity import NEIGHBOUR, Signatures, correlations
from data_tools.splitting.splits import MAX_GAP, Split
from data_tools.statistics import THUMBNAIL_SIDE, thumbnail

# All frames of a fixed camera are alike. There a frame may be as like a held-out one as the
# training frames already are, up to this correlation.
FIXED_VIEW = 0.99
# Photographs may be numbered in any order, so a close number counts only with some likeness.
SAME_PLACE = 0.7


class HeldOut:
    def __init__(self, split: Split) -> None:
        held_out = split["val"] + split["test"]
        self._images = Signatures.of(held_out).images
        trained = correlations(Signatures.of(split["train"]).images, self._images)
        self._limits = trained.max(axis=0, initial=NEIGHBOUR).clip(max=FIXED_VIEW)
        # By sequence, each labelled frame's number, and its index if it is held out.
        self._numbers: dict[str, list[tuple[int, int | None]]] = defaultdict(list)
        indices = {frame: index for index, frame in enumerate(held_out)}
        for frame in held_out + split["train"]:
            if place := _place(PurePosixPath(frame.name).stem):
                self._numbers[place[0]].append((place[1], indices.get(frame)))

    def is_near(self, frame: np.ndarray, stem: str, is_video: bool) -> bool:
        """Whether it is a copy or a neighbour of one, by its content or by its number."""
        if not len(self._images):
            return False
        own = thumbnail(frame).reshape(1, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
        likeness = correlations(own, self._images)[0]
        # A bare sea has too little detail to correlate.
        distance = np.square(own.astype(np.float32) - self._images).mean(axis=(1, 2)).min() ** 0.5
        if (likeness >= self._limits).any() or distance < SAME_VIEW / 2:
            return True
        name, number = _place(stem) or ("/", 0)
        gaps = ((abs(other - number), index) for other, index in self._numbers[name])
        gap, index = min(gaps, key=lambda pair: pair[0], default=(0, None))
        return index is not None and gap <= MAX_GAP and (is_video or likeness[index] >= SAME_PLACE)


def _place(stem: str) -> tuple[str, int] | None:
    """The name of a frame's sequence, and its number there."""
    number = LAST_NUMBER.search(stem)
    return (LAST_NUMBER.sub("", stem.lower()), int(number[0])) if number else None
