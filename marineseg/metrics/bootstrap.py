"""Percentile intervals, from resampling blocks of frames that are independent of each other."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from data_tools import Frame
from data_tools.splitting.footage import clips_and_scenes
from data_tools.splitting.frame_names import originals

RESAMPLES = 1000
LEVEL = 0.95


def independent_blocks(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Single frames, or runs of them where neighbours are too alike to count separately."""
    names, with_copies = originals(frames)
    clips, blocks = clips_and_scenes(names)
    for clip in clips:
        length = math.ceil(math.sqrt(len(clip)))
        blocks += [clip[start : start + length] for start in range(0, len(clip), length)]
    return list(map(with_copies, blocks))


def resamples(blocks: int) -> np.ndarray:
    """[resample, block]: how often each block is drawn. One block allows no resample."""
    probabilities = np.full(blocks, 1 / blocks)
    return np.random.default_rng(0).multinomial(blocks, probabilities, RESAMPLES * (blocks > 1))


def interval(values: Iterable[float | None]) -> list[float] | None:
    """The middle `LEVEL` of the resampled values that are present."""
    present = [value for value in values if value is not None]
    tail = (1 - LEVEL) / 2
    return np.quantile(present, (tail, 1 - tail)).tolist() if present else None
