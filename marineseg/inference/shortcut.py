"""The steps around the network, as `serving` has them, but in OpenCV.

An export must carry these steps itself. Runtimes are slow on maps of few channels at full size,
though, and for a lite model they would take several times as long as the network.
"""

from collections.abc import Callable

import cv2
import numpy as np

from blocks_tf import padded_side
from data_tools.images import resize
from data_tools.levels import standardise
from marineseg.card import Card
from marineseg.inference.planes import Planes


def working_logits(
    network: Callable[[np.ndarray], np.ndarray], card: Card, frame: np.ndarray
) -> Planes:
    """The logits of a frame that fits the working size. `network` gives them at its stride."""
    (rows, columns), (height, width) = card.size, frame.shape[:2]
    top, left = (rows - height) // 2, (columns - width) // 2
    canvas = standardise(frame.astype(np.float32), card.bits)
    if (height, width) != card.size:
        margins = top, rows - height - top, left, columns - width - left
        canvas = np.atleast_3d(cv2.copyMakeBorder(canvas, *margins, cv2.BORDER_REPLICATE))
    padded = padded_side(rows), padded_side(columns)
    window = np.s_[top : top + height, left : left + width]
    return [resize(plane, padded)[window] for plane in network(canvas[None])[0]]
