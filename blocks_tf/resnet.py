"""ResNet encoders (He et al., 2016)."""

from collections.abc import Sequence

from keras import KerasTensor, layers

from blocks_tf.conv import conv_norm, max_pool
from blocks_tf.residual import ENCODER, basic_stage, bottleneck, numbered


def resnet(
    image: KerasTensor, width: int = 64, depths: Sequence[int] = (2, 2, 2, 2), pooled: bool = False
) -> list[KerasTensor]:
    """Feature maps at strides 4, 8, 16 and 32, from basic blocks. The defaults are ResNet-18."""
    return basic_stages(max_pool(stem(image, width)), depths, pooled)


def stem(image: KerasTensor, width: int, stride: int = 2) -> KerasTensor:
    return conv_norm(image, width, 7, stride, numbered(ENCODER, 1))


def basic_stages(x: KerasTensor, depths: Sequence[int], pooled: bool = False) -> list[KerasTensor]:
    """Each stage after the first doubles the channels, and halves the map by strides or a pool."""
    features = []
    for stage, depth in enumerate(depths):
        factor = 2 if stage else 1
        x, stride = (layers.MaxPooling2D(2)(x), 1) if pooled and stage else (x, factor)
        x = basic_stage(x, factor * x.shape[-1], depth, f"{ENCODER}layer{stage + 1}-", stride)
        features.append(x)
    return features


def dilated_resnet(
    image: KerasTensor, width: int, depths: Sequence[int], output_stride: int
) -> list[KerasTensor]:
    """The four stages of a bottleneck ResNet. Past `output_stride`, dilation replaces striding."""
    x, features, rate = max_pool(stem(image, width)), [], 1
    for stage, depth in enumerate(depths):
        dilates = 4 * 2**stage > output_stride
        for block in range(depth):
            stride = 2 if stage and not block and not dilates else 1
            x = bottleneck(x, width * 2**stage, f"{ENCODER}layer{stage + 1}-{block}-", stride, rate)
            # The convolution that would have strided still reads the finer grid.
            rate *= 2 if dilates and not block else 1
        features.append(x)
    return features
