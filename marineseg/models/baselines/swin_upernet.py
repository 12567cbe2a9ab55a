"""The Swin Transformer (Liu et al., ICCV 2021) under a UPerNet head (Xiao et al., ECCV 2018)."""

import keras
from keras import layers

from blocks_tf.conv import conv_norm, layer_norm
from blocks_tf.layer import Shape
from blocks_tf.pyramids import pyramid_pooling
from blocks_tf.resize import Upsample, classify, padded_input
from blocks_tf.side_outputs import with_auxiliary
from blocks_tf.swin import swin
from blocks_tf.transformer import drop_rates

DROPOUT = 0.1


def SwinUPerNet(
    num_classes: int,
    input_shape: Shape,
    *,
    width: int,
    depths: tuple[int, ...],
    head_width: int,
    drop_path: float,
    name: str,
) -> keras.Model:
    image, padded = padded_input(input_shape)
    stages = [layer_norm(x) for x in swin(padded, width, drop_rates(depths, drop_path))]
    x = pyramid_pooling(stages[-1], head_width)
    levels = [Upsample(8)(x)]
    for level in (2, 1, 0):
        x = layers.Add()([Upsample(2)(x), conv_norm(stages[level], head_width, 1)])
        smoothed = conv_norm(x, head_width, 3)
        levels.append(Upsample(2**level)(smoothed) if level else smoothed)
    x = layers.SpatialDropout2D(DROPOUT)(conv_norm(layers.Concatenate()(levels), head_width, 3))
    auxiliary = layers.SpatialDropout2D(DROPOUT)(conv_norm(stages[2], head_width // 2, 3))
    logits = classify(x, image, num_classes, stride=4)
    return keras.Model(image, with_auxiliary(logits, auxiliary, stride=16), name=name)
