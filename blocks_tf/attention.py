"""Dot-product attention (Vaswani et al., 2017) between feature maps."""

from typing import Any

import keras
from keras import ops

from blocks_tf.layer import Layer, Shape, Tensor, register


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None = None) -> Tensor:
    """On [batch, tokens, heads, channels]. `bias` is added to [batch, heads, query, key] scores."""
    if keras.backend.backend() != "tensorflow" and bias is None and keys.shape == values.shape:
        return ops.dot_product_attention(queries, keys, values)
    # TensorFlow has no fused kernel, and this is the form that OpenVINO fuses.
    queries, keys, values = (ops.swapaxes(x, 1, 2) for x in (queries, keys, values))
    scores = ops.matmul(queries, ops.swapaxes(keys * keys.shape[-1] ** -0.5, 2, 3))
    if bias is not None:
        scores += bias
    return ops.swapaxes(ops.matmul(ops.softmax(scores, axis=-1), values), 1, 2)


def attend_over_maps(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """Every pixel of `queries` attends to every pixel of `keys`, which may be a smaller map."""

    def by_head(x: Tensor) -> Tensor:
        _, height, width, channels = ops.shape(x)
        return ops.reshape(x, (-1, height * width, heads, channels // heads))

    attended = attend(by_head(queries), by_head(keys), by_head(values))
    return ops.reshape(attended, (-1, *ops.shape(queries)[1:3], values.shape[-1]))


@register
class MapAttention(Layer):
    """`attend_over_maps` on [queries, keys, values]. With `scaled` off, scores lack the 1/√d."""

    settings = ("heads", "scaled")

    def __init__(self, heads: int = 1, scaled: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.scaled = scaled

    def call(self, inputs: list[Tensor]) -> Tensor:
        queries, keys, values = inputs
        if not self.scaled:
            keys = keys * (keys.shape[-1] // self.heads) ** 0.5
        return attend_over_maps(queries, keys, values, self.heads)

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return *input_shape[0][:3], input_shape[2][3]
