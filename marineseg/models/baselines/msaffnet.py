"""MSAFFNet (Tong et al., IEEE TGRS 2023), as we read its abstract; see docs/baselines.md."""

import keras
from keras import layers

from blocks_tf.cbam import ChannelAttention, SpatialAttention
from blocks_tf.conv import conv_norm
from blocks_tf.layer import Shape
from blocks_tf.pyramids import atrous_pyramid
from blocks_tf.residual import basic_stage
from blocks_tf.resize import Upsample, classify, padded_input
from blocks_tf.side_outputs import with_auxiliary, with_outline


def MSAFFNet(
    num_classes: int, input_shape: Shape, *, width: int, depth: int, name: str
) -> keras.Model:
    image, padded = padded_input(input_shape)
    x, skips = conv_norm(padded, width, 3), []
    # With the default width and depth, this is ResNet-20.
    for level in range(3):
        x = basic_stage(x, width * 2**level, depth, f"down{level}-", 2 if level else 1)
        skips.append(x)
    decoded = {4: atrous_pyramid(skips.pop(), 4 * width)}
    for level, skip in reversed(list(enumerate(skips))):
        x = layers.Concatenate()([Upsample(2)(decoded[2 * 2**level]), skip])
        x = basic_stage(x, skip.shape[-1], 1, f"up{level}-")
        decoded[2**level] = SpatialAttention()(ChannelAttention()(x))
    finest = decoded.pop(1)
    enlarged = [Upsample(stride)(conv_norm(x, width, 1)) for stride, x in decoded.items()]
    fused = conv_norm(layers.Concatenate()([finest, *enlarged]), width, 3)
    logits = classify(fused, image, num_classes, stride=1)
    for stride, features in decoded.items():
        logits = with_auxiliary(logits, features, stride)
    return keras.Model(image, with_outline(logits, layers.Conv2D(1, 1)(finest)), name=name)
