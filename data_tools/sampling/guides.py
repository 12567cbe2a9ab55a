"""Lays coarse maps of whole frames, such as an encoder's features, on the crops of a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blocks_tf import padded_side
from data_tools.images import Size

CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


class Placed(NamedTuple):
    """`transform` takes a crop's pixels to those of the cached frame `index`, which has `size`."""

    index: int  # type: ignore[assignment]
    size: tuple[int, ...]
    transform: np.ndarray


@dataclass(frozen=True)
class Guides:
    """`read` gives a frame's map, which has `shape` and covers its padded canvas of `size`.

    The maps are wide, so they are resampled on the device: a batch gives, for each cell of
    `stride` pixels, the four nearest places in the maps and their weights.
    """

    read: Callable[[int], np.ndarray]
    shape: tuple[int, int, int]
    size: Size
    stride: int

    def cells(self, image: Sequence[int]) -> Size:
        return padded_side(image[0]) // self.stride, padded_side(image[1]) // self.stride

    def batch(
        self, crops: Sequence[Placed], grid: Size, crop: Size
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The maps, places and weights for images that are each a `grid` of crops."""
        rows, columns = self.cells(np.multiply(grid, crop).tolist())
        corners = np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))) * self.stride
        centres = corners + (self.stride - 1) / 2
        piece = np.minimum(centres // crop[::-1], np.subtract(grid[::-1], 1)).astype(int)
        first = np.arange(0, len(crops), grid[0] * grid[1])[:, None, None]
        owner = first + piece[..., 1] * grid[1] + piece[..., 0]
        within, transforms = centres - piece * crop[::-1], np.array(list(map(self._to_map, crops)))
        points = transforms[owner][..., 2] + np.einsum(
            "nhwij,hwj->nhwi", transforms[owner][..., :2], within
        )
        low = np.floor(points)[..., None, :]
        weights = (1 - np.abs(points[..., None, :] - low - CORNERS)).prod(axis=-1)
        height, width, _ = self.shape
        nearest = (low + CORNERS).clip(0, (width - 1, height - 1)).astype(np.int32)
        places = (owner[..., None] * height + nearest[..., 1]) * width + nearest[..., 0]
        maps = np.stack([self.read(one.index) for one in crops])
        return maps, places.astype(np.int32), weights.astype(np.float32)

    def _to_map(self, crop: Placed) -> np.ndarray:
        """The frame lies in the middle of the canvas, as in prediction."""
        margin = (np.subtract(self.size, crop.size) // 2)[::-1]
        scale = np.divide(self.shape[:2], list(map(padded_side, self.size)))[::-1]
        moved = crop.transform * scale[:, None]
        moved[:, 2] += (margin + 0.5) * scale - 0.5
        return moved
