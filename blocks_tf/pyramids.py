"""Context at several scales: pyramid pooling, and its atrous form."""

from collections.abc import Sequence
from typing import Any

from keras import KerasTensor, layers, ops

from blocks_tf.conv import conv, conv_norm, spatial_conv
from blocks_tf.layer import Layer, Shape, Tensor, register
from blocks_tf.resize import ResizeLike


@register
class GridMean(Layer):
    """PyTorch's adaptive average pooling. Keras's own needs the map's size when it is built."""

    settings = ("bins",)

    def __init__(self, bins: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bins = bins

    def call(self, x: Tensor) -> Tensor:
        _, height, width, channels = ops.shape(x)
        rows = ops.reshape(ops.cast(x, "float32"), (-1, height, width * channels))
        rows = ops.reshape(ops.matmul(self._shares(height), rows), (-1, width, channels))
        means = ops.matmul(self._shares(width), rows)
        return ops.cast(ops.reshape(means, (-1, self.bins, self.bins, channels)), x.dtype)

    def _shares(self, side: Any) -> Tensor:
        """[bin, pixel]: a bin averages every pixel that it touches."""
        pixels, bins = ops.arange(side, dtype="int32"), ops.arange(self.bins, dtype="int32")
        gap = pixels * self.bins - bins[:, None] * side
        touches = ops.cast(ops.logical_and(gap > -self.bins, gap < side), "float32")
        return touches / ops.sum(touches, axis=1, keepdims=True)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0], self.bins, self.bins, input_shape[3]


def pooled_context(x: KerasTensor, filters: int, bins: int) -> KerasTensor:
    pooled = GridMean(bins)(x)
    if bins > 1:
        return ResizeLike()([conv_norm(pooled, filters, 1), x])
    # A step may hold one mosaic, and batch normalisation cannot learn from one value.
    return ResizeLike()([layers.ReLU()(conv(pooled, filters, 1, use_bias=True)), x])


def pyramid_pooling(x: KerasTensor, filters: int) -> KerasTensor:
    """PSPNet's module (Zhao et al., 2017), with the convolution that follows it."""
    levels = [pooled_context(x, filters, bins) for bins in (1, 2, 3, 6)]
    return conv_norm(layers.Concatenate()([x, *levels]), filters, 3)


def atrous_pyramid(
    x: KerasTensor, filters: int, rates: Sequence[int] = (6, 12, 18), separable: bool = False
) -> KerasTensor:
    """DeepLabv3's ASPP (Chen et al., 2017)."""
    atrous = [spatial_conv(x, filters, separable, rate) for rate in rates]
    scales = [conv_norm(x, filters, 1), *atrous, pooled_context(x, filters, 1)]
    return conv_norm(layers.Concatenate()(scales), filters, 1)
