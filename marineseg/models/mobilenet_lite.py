"""A real-time model that can start from ImageNet: MobileNetV4 under the lite models' decoder."""

import keras

from blocks_tf.layer import Shape
from blocks_tf.lite import merge
from blocks_tf.mobilenet import mobilenet_v4_small
from blocks_tf.resize import classify, padded_input


def MobileNetLite(num_classes: int, input_shape: Shape, *, width: int, name: str) -> keras.Model:
    image, padded = padded_input(input_shape)
    *finer, x = mobilenet_v4_small(padded)
    for factor, skip in zip((4, 3, 2, 1), reversed(finer), strict=True):
        x = merge(x, skip, factor * width)
    return keras.Model(image, classify(x, image, num_classes, stride=2), name=name)
