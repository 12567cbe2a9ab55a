"""SegFormer (Xie et al., NeurIPS 2021): a Mix Transformer under an all-MLP decoder."""

import keras
from keras import KerasTensor, layers

from blocks_tf.attention import MapAttention
from blocks_tf.conv import conv, conv_norm, layer_norm
from blocks_tf.layer import Shape
from blocks_tf.resize import Upsample, classify, padded_input
from blocks_tf.transformer import MLP_EXPANSION, add_branch, drop_rates, gelu, linear

# Each stage's patch size, stride, heads, and the factor by which its keys are reduced.
STAGES = ((7, 4, 1, 8), (3, 2, 2, 4), (3, 2, 5, 2), (3, 2, 8, 1))
DROPOUT = 0.1


def SegFormer(
    num_classes: int,
    input_shape: Shape,
    *,
    width: int,
    depths: tuple[int, ...],
    head_width: int,
    drop_path: float,
    name: str,
) -> keras.Model:
    image, x = padded_input(input_shape)
    levels: list[KerasTensor] = []
    for stage, rates in zip(STAGES, drop_rates(depths, drop_path), strict=True):
        patch, stride, heads, reduction = stage
        x = layer_norm(conv(x, heads * width, patch, stride, use_bias=True))
        for rate in rates:
            x = add_branch(x, _efficient_attention(layer_norm(x), heads, reduction), rate)
            x = add_branch(x, _mix_ffn(layer_norm(x)), rate)
        x = layer_norm(x)
        # Eq. 4. The normalisation that follows would cancel a bias.
        level = linear(x, head_width, use_bias=False)
        levels.append(Upsample(2 ** len(levels))(level) if levels else level)
    x = layers.SpatialDropout2D(DROPOUT)(conv_norm(layers.Concatenate()(levels), head_width, 1))
    return keras.Model(image, classify(x, image, num_classes, stride=4), name=name)


def _efficient_attention(x: KerasTensor, heads: int, reduction: int) -> KerasTensor:
    """Eq. 1-2. The softmax would cancel a bias on the keys."""
    channels = x.shape[-1]
    reduced = layer_norm(layers.Conv2D(channels, reduction, reduction)(x)) if reduction > 1 else x
    keys, values = linear(reduced, channels, use_bias=False), linear(reduced, channels)
    return linear(MapAttention(heads)([linear(x, channels), keys, values]), channels)


def _mix_ffn(x: KerasTensor) -> KerasTensor:
    """Eq. 3. The zero padding of its depthwise convolution is the only code of position."""
    hidden = layers.DepthwiseConv2D(3, padding="same")(linear(x, MLP_EXPANSION * x.shape[-1]))
    return linear(gelu(hidden), x.shape[-1])
