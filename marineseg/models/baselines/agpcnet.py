"""AGPCNet (Zhang et al., IEEE TAES 2023): attention-guided pyramid context."""

from collections.abc import Sequence

import keras
from keras import KerasTensor, layers

from blocks_tf.attention import MapAttention
from blocks_tf.conv import conv_norm
from blocks_tf.layer import Layer, Shape, Tensor, register
from blocks_tf.patches import FromPatches, ToPatches
from blocks_tf.pyramids import GridMean
from blocks_tf.resize import Upsample, classify, padded_input
from blocks_tf.resnet import basic_stages, stem

GRIDS = (10, 6, 5, 3)
CONTEXT_REDUCTION = 16
REDUCTION = 4
DROPOUT = 0.1


@register
class LearntScale(Layer):
    """Multiplies by one learnt number, which starts at zero."""

    def build(self, input_shape: Shape) -> None:
        self.scale = self.add_weight((1,), "zeros", name="scale")

    def call(self, x: Tensor) -> Tensor:
        return x * self.scale


def AGPCNet(
    num_classes: int, input_shape: Shape, *, width: int, depths: Sequence[int], name: str
) -> keras.Model:
    image, padded = padded_input(input_shape)
    # The stem keeps the frame's size, so these are at strides 2, 4 and 8.
    _, fine, middle, coarse = basic_stages(stem(padded, width, stride=1), depths)
    x = _context_pyramid(coarse)
    for skip in (middle, fine):
        x = _asymmetric_fusion(Upsample(2)(x), skip)
    x = layers.Dropout(DROPOUT)(conv_norm(x, x.shape[-1] // REDUCTION, 3))
    return keras.Model(image, classify(x, image, num_classes, stride=2), name=name)


def _context_pyramid(x: KerasTensor) -> KerasTensor:
    reduced = conv_norm(x, max(x.shape[-1] // CONTEXT_REDUCTION, REDUCTION), 1)
    contexts = [_guided_context(reduced, grid) for grid in GRIDS]
    return conv_norm(layers.Concatenate()([reduced, *contexts]), x.shape[-1], 1)


def _guided_context(x: KerasTensor, grid: int) -> KerasTensor:
    """AGCB: attention within each patch, gated by attention between the patches."""
    channels = x.shape[-1]
    patches, peaks = ToPatches(grid)(x)
    gates = _gate(_non_local(peaks, channels))
    context = FromPatches()([_non_local(patches, channels // REDUCTION), gates, x])
    context = LearntScale()(conv_norm(context, channels, 3, relu=False))
    return layers.ReLU()(layers.Add()([x, context]))


def _non_local(x: KerasTensor, key_channels: int) -> KerasTensor:
    queries = layers.Conv2D(key_channels, 1)(x)
    keys = layers.Conv2D(key_channels, 1, use_bias=False)(x)
    attended = MapAttention(scaled=False)([queries, keys, layers.Conv2D(x.shape[-1], 1)(x)])
    return layers.Add()([x, LearntScale()(attended)])


def _gate(x: KerasTensor) -> KerasTensor:
    hidden = conv_norm(x, x.shape[-1] // REDUCTION, 1)
    return layers.Activation("sigmoid")(conv_norm(hidden, x.shape[-1], 1, relu=False))


def _asymmetric_fusion(deep: KerasTensor, skip: KerasTensor) -> KerasTensor:
    """AFM: the sum, gated by channel from the deep map and by pixel from the shallow one."""
    channels = skip.shape[-1]
    deep = conv_norm(deep, channels, 1)
    # A step may hold one mosaic, and batch normalisation cannot learn from one value.
    hidden = layers.Conv2D(channels // REDUCTION, 1, activation="relu")(GridMean(1)(deep))
    by_channel = layers.Conv2D(channels, 1, activation="sigmoid")(hidden)
    fused = conv_norm(layers.Add()([deep, skip]), channels, 3)
    return layers.Multiply()([fused, by_channel, _gate(skip)])
