"""Efficient channel attention (Wang et al., 2020)."""

import math
from typing import Any

from keras import ops

from blocks_tf.layer import Layer, Tensor, mean, register


@register
class EfficientChannelAttention(Layer):
    """x · sigmoid(a convolution along the channels of the mean of x).

    The kernel is (log₂ C + 1) / 2 long, made odd: 5 at 480 channels.
    """

    def build(self, input_shape: Any) -> None:
        size = int((math.log2(input_shape[-1]) + 1) / 2) | 1
        self.kernel = self.add_weight((size,), "random_normal", name="kernel")

    def call(self, x: Tensor) -> Tensor:
        along_channels = ops.transpose(mean(x), (0, 1, 3, 2))
        scores = ops.conv(along_channels, ops.reshape(self.kernel, (1, -1, 1, 1)), padding="same")
        return x * ops.sigmoid(ops.transpose(scores, (0, 1, 3, 2)))
