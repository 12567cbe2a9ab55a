"""Test-time augmentation: averages a prediction over flips and scales, on any engine.

An engine fits whatever it is given into its working size. So a padded frame is seen smaller,
and a part of the frame is seen larger.
"""

import itertools

import numpy as np

from data_tools.levels import conform
from marineseg.engines.engine import Engine
from marineseg.engines.prediction import Prediction
from marineseg.metrics.logits import SMALLEST_PROBABILITY, argmax, softmax

ZOOM = 1.25


def predict_augmented(engine: Engine, given: np.ndarray) -> Prediction:
    # Scaled once, as each view of a 16-bit frame would get an 8-bit range of its own.
    frame = conform(given, engine.card.channels, engine.card.bits)
    height, width = frame.shape[:2]

    def both_ways(view: np.ndarray) -> np.ndarray:
        plain, mirrored = (softmax(engine.predict(one).logits) for one in (view, view[:, ::-1]))
        return plain + mirrored[..., ::-1]

    total = both_ways(frame)
    margins = (0, round(height * (ZOOM - 1))), (0, round(width * (ZOOM - 1))), (0, 0)
    total += both_ways(np.pad(frame, margins, "symmetric"))[:, :height, :width]
    enlarged, cover = np.zeros_like(total), np.zeros((height, width), np.float32)
    rows, columns = round(height / ZOOM), round(width / ZOOM)
    for top, left in itertools.product((0, height - rows), (0, width - columns)):
        corner = np.s_[top : top + rows, left : left + columns]
        enlarged[:, *corner] += both_ways(frame[corner])
        cover[corner] += 1
    total += enlarged / cover
    return Prediction(given, argmax(total), np.log(total + SMALLEST_PROBABILITY), engine.card)
