"""DeepLabv3+ on a ResNet (Chen et al., ECCV 2018)."""

from collections.abc import Sequence

import keras
from keras import layers

from blocks_tf.conv import conv_norm, spatial_conv
from blocks_tf.layer import Shape
from blocks_tf.pyramids import atrous_pyramid
from blocks_tf.resize import Upsample, classify, padded_input
from blocks_tf.resnet import dilated_resnet

DROPOUT = 0.1


def DeepLabV3Plus(
    num_classes: int,
    input_shape: Shape,
    *,
    width: int,
    depths: Sequence[int],
    separable: bool,
    name: str,
) -> keras.Model:
    image, padded = padded_input(input_shape)
    fine, *_, coarse = dilated_resnet(padded, width, depths, output_stride=16)
    filters = 4 * width
    context = layers.Dropout(DROPOUT)(atrous_pyramid(coarse, filters, separable=separable))
    # The paper's Tables 1 and 2 choose 48 channels of detail, and two 3×3 convolutions.
    x = layers.Concatenate()([Upsample(4)(context), conv_norm(fine, 3 * width // 4, 1)])
    x = spatial_conv(spatial_conv(x, filters, separable), filters, separable)
    return keras.Model(image, classify(x, image, num_classes, stride=4), name=name)
