"""The blocks of the lite models: dense 3×3 convolutions, which CPUs run nearest to their peak."""

from keras import KerasTensor, layers

from blocks_tf.conv import conv_norm, normalise
from blocks_tf.resize import Upsample

RESIDUAL_GAIN = 0.5


def halve(x: KerasTensor, filters: int, relu: bool = True, gain: float = 1.0) -> KerasTensor:
    """No ImageNet weights load here, so Keras's own padding saves a copy of the map."""
    x = layers.Conv2D(
        filters, 3, 2, padding="same", use_bias=False, kernel_initializer="he_uniform"
    )(x)
    return normalise(x, relu=relu, gain=gain)


def refine(x: KerasTensor, depth: int) -> KerasTensor:
    """Residual blocks of one convolution each."""
    for _ in range(depth):
        change = conv_norm(x, x.shape[-1], 3, relu=False, gain=RESIDUAL_GAIN)
        x = layers.ReLU()(layers.Add()([x, change]))
    return x


def enlarge(x: KerasTensor, filters: int, gain: float = 1.0) -> KerasTensor:
    return Upsample(2)(conv_norm(x, filters, 1, relu=False, gain=gain))


def merge(coarse: KerasTensor, fine: KerasTensor, filters: int) -> KerasTensor:
    """One step of a top-down decoder."""
    if fine.shape[-1] != filters:
        fine = conv_norm(fine, filters, 1, relu=False)
    return conv_norm(layers.Add()([enlarge(coarse, filters), fine]), filters, 3)
