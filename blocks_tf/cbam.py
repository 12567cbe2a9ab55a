"""The two attentions of CBAM (Woo et al., 2018)."""

from typing import Any

from keras import ops

from blocks_tf.layer import Layer, Shape, Tensor, mean, mlp, register

MIN_HIDDEN_UNITS = 8


@register
class ChannelAttention(Layer):
    """x · sigmoid(MLP(mean of x) + MLP(maximum of x)), pooled over the map, with one MLP."""

    settings = ("reduction",)

    def __init__(self, reduction: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reduction = reduction

    def build(self, input_shape: Any) -> None:
        channels = input_shape[-1]
        hidden = max(channels // self.reduction, MIN_HIDDEN_UNITS)
        self.squeeze = self.add_affine("squeeze", channels, hidden)
        self.excite = self.add_affine("excite", hidden, channels)

    def call(self, x: Tensor) -> Tensor:
        average, peak = mean(x), ops.max(x, axis=(1, 2), keepdims=True)
        scores = mlp(average, self.squeeze, self.excite) + mlp(peak, self.squeeze, self.excite)
        return x * ops.sigmoid(scores)


@register
class SpatialAttention(Layer):
    """x · sigmoid(7×7 convolution of the maximum and the mean over channels)."""

    def build(self, input_shape: Shape) -> None:
        self.gate_kernel = self.add_weight((7, 7, 2, 1), "glorot_uniform", name="gate_kernel")

    def gate(self, features: Tensor) -> Tensor:
        pooled = ops.concatenate([ops.max(features, -1, keepdims=True), mean(features, -1)], -1)
        return ops.sigmoid(ops.conv(pooled, self.gate_kernel, padding="same"))

    def call(self, x: Tensor) -> Tensor:
        return x * self.gate(x)
