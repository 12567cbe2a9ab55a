"""Histograms of oriented gradients as batched tensor operations."""

import math
from typing import Any

from keras import ops

from blocks_tf.layer import Layer, Shape, Tensor, register

EPSILON = 1e-5


@register
class HOG(Layer):
    """Eq. 8-13. Equals `skimage.feature.hog(block_norm="L2", feature_vector=False)`.

    Maps [batch, H, W, C] to [batch, H // cell - block + 1, W // cell - block + 1,
    block² · bins], always in float32. Of several channels, the one with the strongest
    gradient votes at each pixel. A bin includes its lower edge and not its upper one, so a
    horizontal gradient is in bin 0 (pointing left, when signed, it starts the second half).
    No gradient flows back through it.

    Args:
        signed: Whether orientations span 360° rather than 180°.
        bins: Orientation bins: by default 9, or 18 when signed.
        cell: The side of a cell, in pixels.
        block: The side of a normalisation block, in cells.

    >>> tuple(cgsegnet_tf.HOG()(np.zeros((1, 64, 96, 1), "float32")).shape)
    (1, 7, 11, 36)
    """

    settings = ("signed", "bins", "cell", "block")

    def __init__(
        self,
        signed: bool = False,
        bins: int | None = None,
        cell: int = 8,
        block: int = 2,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.signed = signed
        self.bins = bins or (18 if signed else 9)
        self.cell = cell
        self.block = block
        if signed and self.bins % 2:
            raise ValueError(f"signed orientations need an even number of bins, not {bins}")

    def call(self, image: Tensor) -> Tensor:
        down, right, energy = _gradients(ops.stop_gradient(ops.cast(image, "float32")))
        bins, lengths = self._bin(down, right), ops.sqrt(energy)
        votes = [ops.where(ops.equal(bins, float(own)), lengths, 0.0) for own in range(self.bins)]
        return self._normalised_blocks(self._cells(ops.stack(votes, axis=1)))

    def _cells(self, votes: Tensor) -> Tensor:
        """Averages rows, then columns, each while a long axis is last, which vectorises."""
        _, _, height, width = ops.shape(votes)
        rows, columns, cell = height // self.cell, width // self.cell, self.cell
        votes = votes[:, :, : rows * cell, : columns * cell]
        strips = ops.mean(ops.reshape(votes, (-1, cell, columns * cell)), axis=1)
        strips = ops.swapaxes(ops.reshape(strips, (-1, self.bins * rows, columns * cell)), 1, 2)
        cells = ops.mean(ops.reshape(strips, (-1, cell, self.bins * rows)), axis=1)
        return ops.transpose(ops.reshape(cells, (-1, columns, self.bins, rows)), (0, 3, 1, 2))

    def _bin(self, down: Tensor, right: Tensor) -> Tensor:
        """Counts the bin edges that each gradient has passed, which needs no arctangent."""
        half_turn = self.bins // 2 if self.signed else self.bins
        turned = ops.logical_or(down < 0, ops.logical_and(ops.equal(down, 0), right < 0))
        right, down = ops.where(turned, -right, right), ops.abs(down)
        passed = ops.cast(turned, "float32") * half_turn if self.signed else 0.0
        for edge in range(1, half_turn):
            # Rounding makes the edges at 45°, 90° and 135° exact.
            cotangent = round(1 / math.tan(math.pi * edge / half_turn), 12)
            passed = passed + ops.cast(right <= down * cotangent, "float32")
        return passed

    def _normalised_blocks(self, cells: Tensor) -> Tensor:
        spans = [slice(i, i - self.block + 1 or None) for i in range(self.block)]
        blocks = ops.concatenate(
            [cells[:, rows, columns] for rows in spans for columns in spans], -1
        )
        return blocks * ops.rsqrt(ops.sum(blocks * blocks, -1, keepdims=True) + EPSILON**2)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, *sides, _ = input_shape
        blocks = (side and side // self.cell - self.block + 1 for side in sides)
        return batch, *blocks, self.block**2 * self.bins


def _gradients(image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Central differences, zero on the border, and their squared length: [batch, H, W]."""
    best = None
    for channel in ops.split(image, image.shape[-1], axis=-1):
        # Without the channel axis, slices and pads copy whole rows at a time.
        plane = ops.squeeze(channel, -1)
        down = ops.pad(plane[:, 2:] - plane[:, :-2], [[0, 0], [1, 1], [0, 0]])
        right = ops.pad(plane[:, :, 2:] - plane[:, :, :-2], [[0, 0], [0, 0], [1, 1]])
        own = [down, right, down * down + right * right]
        if best is not None:
            stronger = own[2] > best[2]
            own = [ops.where(stronger, new, old) for new, old in zip(own, best, strict=True)]
        best = own
    down, right, energy = own
    return down, right, energy
