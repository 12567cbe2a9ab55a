"""Cuts a map of any size into a fixed grid of equal patches, and joins them again."""

from typing import Any

from keras import ops

from blocks_tf.layer import Layer, Shape, Tensor, register
from blocks_tf.windows import from_windows, to_windows


@register
class ToPatches(Layer):
    """Gives the `grid`×`grid` patches as a batch of maps, and a map of each one's maximum.

    Where the grid does not divide a side, neighbouring patches share a line of pixels.
    """

    settings = ("grid",)

    def __init__(self, grid: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grid = grid

    def call(self, x: Tensor) -> list[Tensor]:
        _, height, width, channels = ops.shape(x)
        rows, columns = (-(-side // self.grid) for side in (height, width))
        for axis, side, length in ((1, height, rows), (2, width, columns)):
            places = ops.arange(self.grid * length, dtype="int32")
            x = ops.take(x, places // length * side // self.grid + places % length, axis=axis)
        patches = to_windows(x, rows, columns)
        peaks = ops.reshape(ops.max(patches, axis=(1, 2)), (-1, self.grid, self.grid, channels))
        return [patches, peaks]

    def compute_output_shape(self, input_shape: Shape) -> Any:
        batch, *_, channels = input_shape
        return [(None, None, None, channels), (batch, self.grid, self.grid, channels)]


@register
class FromPatches(Layer):
    """On [patches, gates, the map that was cut]: each patch times its gate, back in its place."""

    def call(self, inputs: list[Tensor]) -> Tensor:
        patches, gates, whole = inputs
        _, rows, columns, channels = ops.shape(patches)
        _, height, width, _ = ops.shape(whole)
        grid = gates.shape[1]
        gated = patches * ops.reshape(gates, (-1, 1, 1, channels))
        x = from_windows(gated, grid * rows, grid * columns)
        for axis, side, length in ((1, height, rows), (2, width, columns)):
            pixels = ops.arange(side, dtype="int32")
            last_to_start = ((pixels + 1) * grid - 1) // side
            within = pixels - last_to_start * side // grid
            x = ops.take(x, last_to_start * length + within, axis=axis)
        return x

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return tuple(input_shape[2])
