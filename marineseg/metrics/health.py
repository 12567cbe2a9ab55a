"""Whether a frame can be trusted: it may be blind, frozen, or of a scene unlike any in training."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from marineseg.metrics.enlarged import overview
from marineseg.metrics.logits import Logits

Health = Literal["ok", "blind", "frozen", "unfamiliar"]

# A frame is judged on a grid of this many single pixels a side, and on their means in blocks.
SAMPLE_SIDE, BLOCK = 96, 8
# In levels. Means that spread less are of a black, white or fogged frame.
FLAT_SPREAD = 1.0
# The means of white noise keep an eighth of its spread, and those of a scene most of it.
NOISE_SHARE = 0.2
FROZEN_SECONDS = 1.0
# In levels. An encoder keeps touching up a still picture.
FROZEN_MOST_CHANGE, FROZEN_MEAN_CHANGE = 4, 0.1
# A pixel is doubtful if its two best logits are nearer than this.
DOUBTFUL_MARGIN = 4.0
LEAST_CALIBRATION_FRAMES = 20
USUAL_PERCENTILE, USUAL_HEADROOM, LEAST_USUAL_DOUBT = 99, 1.25, 0.005


def sample(frame: np.ndarray) -> np.ndarray:
    """Single pixels, since averaging would hide the noise that tells a live sensor."""
    size = [min(side, SAMPLE_SIDE) for side in frame.shape[1::-1]]
    return cv2.resize(frame, size, interpolation=cv2.INTER_NEAREST)


def is_blind(frame: np.ndarray) -> bool:
    """Whether it is flat or mere noise."""
    pixels = np.atleast_3d(sample(frame))[..., :3].astype(np.float32)
    cells = [max(side // BLOCK, 1) for side in pixels.shape[1::-1]]
    means = cv2.resize(pixels, cells, interpolation=cv2.INTER_AREA)
    coarse, fine = (cv2.meanStdDev(levels)[1].max() for levels in (means, pixels))
    return bool(coarse < max(FLAT_SPREAD, NOISE_SHARE * fine))


def doubt(logits: Logits) -> float:
    """The share of the frame in which the model is torn between two classes, less thin edges."""
    best, *others = map(sample, overview(logits))
    second = np.full_like(best, -np.inf)
    for other in others:
        best, second = np.maximum(best, other), np.maximum(second, np.minimum(best, other))
    solid = cv2.erode((best - second < DOUBTFUL_MARGIN).view(np.uint8), np.ones((3, 3), np.uint8))
    return cv2.countNonZero(solid) / solid.size


def usual_doubt(doubts: Sequence[float]) -> float | None:
    """The most that a familiar frame has, from those of validation frames if there are enough."""
    if len(doubts) < LEAST_CALIBRATION_FRAMES:
        return None
    most = USUAL_HEADROOM * float(np.percentile(doubts, USUAL_PERCENTILE))
    return round(max(most, LEAST_USUAL_DOUBT), 5)


class FreezeDetector:
    """Follows one video."""

    def __init__(self) -> None:
        self._still, self._since = np.zeros(0), 0.0

    def is_frozen(self, frame: np.ndarray, time: float) -> bool:
        pixels = sample(frame)
        if pixels.shape == self._still.shape and pixels.dtype == self._still.dtype:
            change = cv2.absdiff(pixels, self._still)
            if change.max() <= FROZEN_MOST_CHANGE and change.mean() <= FROZEN_MEAN_CHANGE:
                return time - self._since >= FROZEN_SECONDS
        self._still, self._since = pixels, time
        return False
