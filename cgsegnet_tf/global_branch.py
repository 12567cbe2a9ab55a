"""The global-granularity branch: a four-stage Transformer."""

from collections.abc import Sequence

from keras import KerasTensor, layers

from blocks_tf.conv import conv, layer_norm
from cgsegnet_tf.attention import PooledSelfAttention

PATCH = 4
HEADS = (1, 2, 5, 8)
# Keys and values always come from stride 32.
KEY_POOLS = (8, 4, 2, 1)
FFN_EXPANSION = 4


def transformer(image: KerasTensor, head_width: int, depths: Sequence[int]) -> list[KerasTensor]:
    """Feature maps at strides 4, 8, 16 and 32."""
    features: list[KerasTensor] = []
    for heads, pool, depth in zip(HEADS, KEY_POOLS, depths, strict=True):
        channels = heads * head_width
        if features:
            # Eq. 7. Overlapping, zero-padded merging also tells tokens where they are.
            x = conv(features[-1], channels, 3, stride=2, use_bias=True)
        else:
            # Eq. 1. With no bias the normalisation would erase a flat patch's brightness.
            x = layers.Conv2D(channels, PATCH, PATCH, bias_initializer="he_uniform")(image)
        x = layer_norm(x)
        for _ in range(depth):
            x = transformer_layer(x, heads, pool)
        features.append(x)
    return features


def transformer_layer(x: KerasTensor, heads: int, pool: int) -> KerasTensor:
    """Eq. 4-6: each residual sum is normalised afterwards."""
    x = layer_norm(layers.Add()([x, PooledSelfAttention(heads, pool)(x)]))
    hidden = layers.Conv2D(FFN_EXPANSION * x.shape[-1], 1, activation="relu")(x)
    return layer_norm(layers.Add()([x, layers.Conv2D(x.shape[-1], 1)(hidden)]))
