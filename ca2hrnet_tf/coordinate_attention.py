"""Coordinate attention (Hou et al., 2021), the attention of HRNet-CA."""

from typing import Any

from keras import layers, ops

from blocks_tf.cbam import MIN_HIDDEN_UNITS
from blocks_tf.conv import NORM_EPSILON, NORM_MOMENTUM
from blocks_tf.layer import Layer, Tensor, dense, mean, register


@register
class CoordinateAttention(Layer):
    """Scales x by one gate per row and one per column, made from its row and column means."""

    settings = ("reduction",)

    def __init__(self, reduction: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reduction = reduction
        self.norm = layers.BatchNormalization(
            momentum=NORM_MOMENTUM, epsilon=NORM_EPSILON, dtype=self.dtype_policy
        )

    def build(self, input_shape: Any) -> None:
        channels = input_shape[-1]
        hidden = max(channels // self.reduction, MIN_HIDDEN_UNITS)
        self.squeeze = self.add_weight((1, 1, channels, hidden), "glorot_uniform", name="squeeze")
        self.row_gate = self.add_affine("row", hidden, channels)
        self.column_gate = self.add_affine("column", hidden, channels)
        self.norm.build((None, None, 1, hidden))

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        height = ops.shape(x)[1]
        strips = ops.concatenate([mean(x, 2), ops.swapaxes(mean(x, 1), 1, 2)], axis=1)
        strips = ops.hard_silu(self.norm(ops.conv(strips, self.squeeze), training=training))
        rows = ops.sigmoid(dense(strips[:, :height], self.row_gate))
        columns = ops.sigmoid(dense(strips[:, height:], self.column_gate))
        return x * rows * ops.swapaxes(columns, 1, 2)
