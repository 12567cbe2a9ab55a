"""U-Net (Ronneberger, Fischer and Brox, MICCAI 2015)."""

import keras
from keras import KerasTensor, layers

from blocks_tf.conv import conv_norm
from blocks_tf.layer import Shape
from blocks_tf.resize import classify, padded_input

POOLINGS = 4


def UNet(num_classes: int, input_shape: Shape, *, width: int, name: str) -> keras.Model:
    image, x = padded_input(input_shape)
    skips = []
    for level in range(POOLINGS):
        skips.append(_two_convolutions(x, width * 2**level))
        x = layers.MaxPooling2D(2)(skips[-1])
    x = _two_convolutions(x, width * 2**POOLINGS)
    for skip in reversed(skips):
        x = layers.Conv2DTranspose(skip.shape[-1], 2, 2)(x)
        x = _two_convolutions(layers.Concatenate()([skip, x]), skip.shape[-1])
    return keras.Model(image, classify(x, image, num_classes, stride=1), name=name)


def _two_convolutions(x: KerasTensor, filters: int) -> KerasTensor:
    return conv_norm(conv_norm(x, filters, 3), filters, 3)
