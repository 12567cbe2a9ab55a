"""Logits that are enlarged only where they are read, which spares most of a large frame."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from data_tools.classes import IGNORE
from data_tools.images import Size, resize
from marineseg.metrics.logits import Logits, argmax

# With more of a map on an outline than this, enlarging all of it is quicker.
MOST_OUTLINE_SHARE = 0.15
# OpenCV takes points as an image, whose sides must be under 2**15.
POINTS_A_ROW = 512
NEIGHBOURS = np.ones((3, 3), np.uint8)


class Enlarged(Sequence[np.ndarray]):
    """`maps` resized bilinearly to `extent`, and cut to `size` from the row and column `corner`."""

    def __init__(
        self, maps: Logits, size: Size, extent: Size | None = None, corner: Size = (0, 0)
    ) -> None:
        self._maps, self._extent, self._corner = maps, extent or size, corner
        self._window = np.s_[corner[0] : corner[0] + size[0], corner[1] : corner[1] + size[1]]

    def __len__(self) -> int:
        return len(self._maps)

    def __getitem__(self, index: Any) -> Any:
        return self._whole[index]

    @cached_property
    def _whole(self) -> list[np.ndarray]:
        return [resize(one, self._extent)[self._window] for one in self._maps]

    @property
    def cells(self) -> list[np.ndarray]:
        """The part of the maps that is shown, before it is enlarged."""
        rows, columns = (
            slice(span.start * own // whole, -(-span.stop * own // whole))
            for span, own, whole in zip(
                self._window, self._maps[0].shape, self._extent, strict=True
            )
        )
        return [one[rows, columns] for one in self._maps]

    def at(self, rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
        count = len(rows)
        places = np.zeros((2, count // POINTS_A_ROW + 1, POINTS_A_ROW), np.float32)
        for axis, own in enumerate((rows, columns)):
            scale = self._maps[0].shape[axis] / self._extent[axis]
            places[axis].ravel()[:count] = own * scale + ((self._corner[axis] + 0.5) * scale - 0.5)
        (down, across), edges = places, cv2.BORDER_REPLICATE
        read = (cv2.remap(one, across, down, cv2.INTER_LINEAR, None, edges) for one in self._maps)
        return [one.ravel()[:count] for one in read]

    def mask(self) -> np.ndarray:
        """Between cells that agree on a class, it is the most probable too."""
        if np.greater_equal(self._maps[0].shape, self._extent).any():
            return argmax(self._whole)
        cells = argmax(self._maps)
        on_outline = cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, NEIGHBOURS)
        if cv2.countNonZero(on_outline) > MOST_OUTLINE_SHARE * cells.size:
            return argmax(self._whole)
        cells[on_outline > 0] = IGNORE
        enlarged = cv2.resize(cells, self._extent[::-1], interpolation=cv2.INTER_NEAREST)
        mask = np.ascontiguousarray(enlarged[self._window])
        if len(unsettled := np.flatnonzero(mask == IGNORE)):
            logits = self.at(*np.divmod(unsettled, mask.shape[1]))
            mask.ravel()[unsettled] = argmax([one[None] for one in logits])[0]
        return mask


def logits_at(logits: Logits, rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    """Each class's logit at some pixels."""
    if isinstance(logits, Enlarged):
        return logits.at(rows, columns)
    return [one[rows, columns] for one in logits]


def overview(logits: Logits) -> Logits:
    """The maps at whichever size costs nothing."""
    return logits.cells if isinstance(logits, Enlarged) else logits
