"""FCN-8s on VGG-16 (Long, Shelhamer and Darrell, CVPR 2015)."""

import keras
from keras import layers

from blocks_tf.conv import conv_norm
from blocks_tf.layer import Shape
from blocks_tf.resize import CLASSIFIER, LOGITS, Upsample, at_image_size, class_scores, padded_input

# Each stage's convolutions, and its channels as a multiple of the width.
VGG_16 = ((2, 1), (2, 2), (3, 4), (3, 8), (3, 8))
DENSE_FACTOR = 64
DROPOUT = 0.5


def FCN(num_classes: int, input_shape: Shape, *, width: int, name: str) -> keras.Model:
    image, x = padded_input(input_shape)
    pools = []
    for depth, factor in VGG_16:
        for _ in range(depth):
            x = conv_norm(x, factor * width, 3)
        x = layers.MaxPooling2D(2)(x)
        pools.append(x)
    # VGG's two dense layers, as convolutions.
    for kernel in (7, 1):
        x = layers.Dropout(DROPOUT)(conv_norm(x, DENSE_FACTOR * width, kernel))
    scores = class_scores(x, num_classes)
    for stride, pool in ((16, pools[3]), (8, pools[2])):
        skip = class_scores(pool, num_classes, f"{CLASSIFIER}_{stride}")
        scores = layers.Add(dtype="float32")([Upsample(2, dtype="float32")(scores), skip])
    return keras.Model(image, at_image_size(scores, image, 8, LOGITS), name=name)
