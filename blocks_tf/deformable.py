"""Modulated deformable convolution (Zhu et al., 2019)."""

from typing import Any

import numpy as np
from keras import ops

from blocks_tf.layer import Layer, Tensor, dense, register


@register
class DeformableConv(Layer):
    """Eq. 1: each tap reads at a learnt offset, and is weighted by a learnt sigmoid.

    It keeps the map's size and channels. Beyond the map it reads zeros.
    """

    settings = ("rows", "columns")

    def __init__(self, rows: int, columns: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rows = rows
        self.columns = columns

    def build(self, input_shape: Any) -> None:
        channels, taps = input_shape[-1], self.rows * self.columns
        self.mix = self.add_affine("mix", taps * channels, channels)
        shape = self.rows, self.columns, channels, 3 * taps
        self.steering_kernel = self.add_weight(shape, "zeros", name="steering_kernel")
        self.steering_bias = self.add_weight(shape[-1:], "zeros", name="steering_bias")

    def call(self, x: Tensor) -> Tensor:
        _, height, width, channels = ops.shape(x)
        steering = ops.conv(x, self.steering_kernel, padding="same") + self.steering_bias
        # 16 bits cannot hold a position on a large map.
        down, across, weight = ops.split(ops.cast(steering, "float32"), 3, axis=-1)
        row, column = np.indices((self.rows, self.columns), np.float32).reshape(2, -1)
        down += ops.arange(height, dtype="float32")[:, None, None] + (row - self.rows // 2)
        across += ops.arange(width, dtype="float32")[:, None] + (column - self.columns // 2)
        taps = _sample(x, down, across) * ops.cast(ops.sigmoid(weight)[..., None], x.dtype)
        return dense(ops.reshape(taps, (-1, height, width, len(row) * channels)), self.mix)


def _sample(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Reads x bilinearly at [batch, height, width, taps] positions."""
    batch, height, width, channels = ops.shape(x)
    pixels = ops.reshape(x, (-1, channels))
    first_row = ops.reshape(ops.arange(batch, dtype="int32") * height, (-1, 1, 1, 1))
    return sum(
        ops.take(pixels, (first_row + row) * width + column, axis=0)
        * ops.cast((row_share * column_share)[..., None], x.dtype)
        for row, row_share in _neighbours(rows, height)
        for column, column_share in _neighbours(columns, width)
    )


def _neighbours(positions: Tensor, side: Any) -> list[tuple[Tensor, Tensor]]:
    """The pixel on either hand of each position, and its share; none if it is off the map."""
    before = ops.floor(ops.stop_gradient(positions))
    pairs = []
    for place, share in ((before, before + 1 - positions), (before + 1, positions - before)):
        index = ops.cast(place, "int32")
        inside = ops.maximum(ops.minimum(index, side - 1), 0)
        pairs.append((inside, share * ops.cast(ops.equal(index, inside), "float32")))
    return pairs
