"""Cuts maps into equal windows, and attends within Swin's shifted ones (Liu et al., 2021)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from blocks_tf.attention import attend
from blocks_tf.layer import Layer, Shape, Tensor, register

WINDOW = 7
MASKED_SCORE = -100.0


def to_windows(x: Tensor, rows: Any, columns: Any) -> Tensor:
    """A batch of `rows`×`columns` maps, in reading order. They must divide the map evenly."""
    _, _, width, channels = ops.shape(x)
    x = ops.reshape(x, (-1, rows, width // columns, columns * channels))
    return ops.reshape(ops.swapaxes(x, 1, 2), (-1, rows, columns, channels))


def from_windows(x: Tensor, height: Any, width: Any) -> Tensor:
    _, rows, columns, channels = ops.shape(x)
    x = ops.reshape(x, (-1, width // columns, rows, columns * channels))
    return ops.reshape(ops.swapaxes(x, 1, 2), (-1, height, width, channels))


@register
class WindowAttention(Layer):
    """Eq. 4 in 7×7 windows, on a map that holds queries, keys and values side by side.

    Padding is masked out, and a side that one window covers is not shifted.
    """

    settings = ("heads", "shifted")

    def __init__(self, heads: int, shifted: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.shifted = shifted

    def build(self, input_shape: Shape) -> None:
        self.position_bias = self.add_weight(
            ((2 * WINDOW - 1) ** 2, self.heads),
            keras.initializers.TruncatedNormal(stddev=0.02),
            name="relative_position_bias_table",
        )

    def call(self, x: Tensor) -> Tensor:
        batch, height, width, _ = ops.shape(x)
        channels = x.shape[-1] // 3
        (top, rows), (left, columns) = self._layout(height), self._layout(width)
        x = ops.pad(x, [[0, 0], [0, rows - height], [0, columns - width], [0, 0]])
        windows = to_windows(_rolled(x, top, left), WINDOW, WINDOW)
        tokens = ops.reshape(windows, (-1, WINDOW**2, 3 * self.heads, channels // self.heads))
        regions = _regions(height, top, rows)[:, None] * 3 + _regions(width, left, columns)
        bias = self._bias(_rolled(regions[None, ..., None], top, left))
        queries, keys, values = ops.split(tokens, 3, axis=2)
        attended = attend(queries, keys, values, ops.tile(bias, (batch, 1, 1, 1)))
        x = from_windows(ops.reshape(attended, (-1, WINDOW, WINDOW, channels)), rows, columns)
        return _rolled(x, (rows - top) % rows, (columns - left) % columns)[:, :height, :width]

    def _layout(self, side: Any) -> tuple[Any, Any]:
        """A side's shift and padded length, by arithmetic that suits numbers and tensors alike."""
        windows = (side + WINDOW - 1) // WINDOW
        return (WINDOW // 2 * (1 - 1 // windows) if self.shifted else 0), windows * WINDOW

    def _bias(self, regions: Tensor) -> Tensor:
        """[windows, heads, query, key]: by relative position, and masked between regions."""
        row, column = np.divmod(np.arange(WINDOW**2), WINDOW)
        place = row * (2 * WINDOW - 1) + column
        offsets = place[:, None] - place + place[-1]
        by_position = ops.transpose(ops.take(self.position_bias, offsets, axis=0), (2, 0, 1))
        regions = ops.reshape(to_windows(regions, WINDOW, WINDOW), (-1, 1, WINDOW**2, 1))
        apart = ops.not_equal(regions, ops.swapaxes(regions, 2, 3))
        return by_position + MASKED_SCORE * ops.cast(apart, by_position.dtype)

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return *input_shape[:3], input_shape[3] // 3


def _regions(side: Any, shift: Any, padded: Any) -> Tensor:
    """Along one side: 0 where the shift wraps round, 2 in the padding, and 1 between."""
    places = ops.arange(padded, dtype="int32")
    return ops.cast(places >= shift, "int32") + ops.cast(places >= side, "int32")


def _rolled(x: Tensor, top: Any, left: Any) -> Tensor:
    """By slices, as not every export format has a roll."""
    if not (isinstance(top, int) and top == 0):
        x = ops.concatenate([x[:, top:], x[:, :top]], axis=1)
    if not (isinstance(left, int) and left == 0):
        x = ops.concatenate([x[:, :, left:], x[:, :, :left]], axis=2)
    return x
