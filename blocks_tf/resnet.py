"""The ResNet encoder (He et al., 2016) with basic blocks."""

from collections.abc import Sequence

from keras import KerasTensor, layers

from blocks_tf.conv import conv_norm
from blocks_tf.residual import ENCODER, basic_block, numbered


def resnet(
    image: KerasTensor, width: int = 64, depths: Sequence[int] = (2, 2, 2, 2)
) -> list[KerasTensor]:
    """Feature maps at strides 4, 8, 16 and 32. The defaults are ResNet-18."""
    x = conv_norm(image, width, 7, 2, numbered(ENCODER, 1))
    # After a ReLU, padding with zeros cannot change a maximum.
    x = layers.MaxPooling2D(3, strides=2)(layers.ZeroPadding2D(1)(x))
    features = []
    for stage, depth in enumerate(depths):
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            x = basic_block(x, width * 2**stage, f"{ENCODER}layer{stage + 1}-{block}-", stride)
        features.append(x)
    return features
