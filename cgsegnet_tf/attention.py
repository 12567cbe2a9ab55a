"""The self-attention of the global branch."""

from typing import Any

import keras
from keras import ops

from blocks_tf.layer import Layer, Tensor, dense, register


@register
class PooledSelfAttention(Layer):
    """Eq. 2-3 on a feature map, with keys and values averaged over `pool`×`pool` tokens.

    Every query still sees the whole frame, at 1 / pool² of the cost.
    """

    settings = ("heads", "pool")

    def __init__(self, heads: int, pool: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.pool = pool

    def build(self, input_shape: Any) -> None:
        channels = input_shape[-1]
        self.query = self.add_affine("query", channels, channels)
        # A bias on the keys would cancel in the softmax.
        self.key = self.add_weight((1, 1, channels, channels), "glorot_uniform", name="key")
        self.value = self.add_affine("value", channels, channels)
        self.merge = self.add_affine("merge", channels, channels)

    def call(self, x: Tensor) -> Tensor:
        pooled = ops.average_pool(x, self.pool, self.pool) if self.pool > 1 else x
        queries = self._by_head(dense(x, self.query))
        keys = self._by_head(ops.conv(pooled, self.key))
        values = self._by_head(dense(pooled, self.value))
        attend = _attend if keras.backend.backend() == "tensorflow" else ops.dot_product_attention
        attended = attend(queries, keys, values)
        return dense(ops.reshape(attended, (-1, *ops.shape(x)[1:])), self.merge)

    def _by_head(self, x: Tensor) -> Tensor:
        _, height, width, channels = ops.shape(x)
        return ops.reshape(x, (-1, height * width, self.heads, channels // self.heads))


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """TensorFlow has no fused kernel, and this is the form that OpenVINO fuses."""
    queries, keys, values = (ops.swapaxes(x, 1, 2) for x in (queries, keys, values))
    scores = ops.matmul(queries, ops.swapaxes(keys * keys.shape[-1] ** -0.5, 2, 3))
    return ops.swapaxes(ops.matmul(ops.softmax(scores, axis=-1), values), 1, 2)
