"""PSPNet (Zhao et al., CVPR 2017)."""

from collections.abc import Sequence

import keras
from keras import layers

from blocks_tf.conv import conv_norm
from blocks_tf.layer import Shape
from blocks_tf.pyramids import pyramid_pooling
from blocks_tf.resize import classify, padded_input
from blocks_tf.resnet import dilated_resnet
from blocks_tf.side_outputs import with_auxiliary

STRIDE = 8
DROPOUT = 0.1


def PSPNet(
    num_classes: int, input_shape: Shape, *, width: int, depths: Sequence[int], name: str
) -> keras.Model:
    image, padded = padded_input(input_shape)
    *_, third, fourth = dilated_resnet(padded, width, depths, STRIDE)
    x = layers.SpatialDropout2D(DROPOUT)(pyramid_pooling(fourth, 8 * width))
    auxiliary = layers.SpatialDropout2D(DROPOUT)(conv_norm(third, 4 * width, 3))
    logits = classify(x, image, num_classes, STRIDE)
    return keras.Model(image, with_auxiliary(logits, auxiliary, STRIDE), name=name)
