"""The self-attention of the global branch."""

from typing import Any

from keras import ops

from blocks_tf.attention import attend_over_maps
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
        keys, values = ops.conv(pooled, self.key), dense(pooled, self.value)
        return dense(attend_over_maps(dense(x, self.query), keys, values, self.heads), self.merge)
