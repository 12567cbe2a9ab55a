"""ISNet (Zhang et al., CVPR 2022): a small U-Net, sharpened by a branch that draws outlines."""

import keras
from keras import KerasTensor, layers, ops

from blocks_tf.conv import conv_norm, max_pool, normalise
from blocks_tf.deformable import DeformableConv
from blocks_tf.layer import Layer, Shape, Tensor, register
from blocks_tf.residual import add_shortcut, basic_branch, basic_stage
from blocks_tf.resize import Upsample, classify, padded_input
from blocks_tf.side_outputs import with_outline

DROPOUT = 0.1


@register
class EdgeStrength(Layer):
    """The length of each channel's gradient, by central differences."""

    def call(self, x: Tensor) -> Tensor:
        x = ops.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
        down, across = x[:, 2:, 1:-1] - x[:, :-2, 1:-1], x[:, 1:-1, 2:] - x[:, 1:-1, :-2]
        return ops.sqrt(down * down + across * across + 1e-6)


def ISNet(
    num_classes: int, input_shape: Shape, *, width: int, depth: int, name: str
) -> keras.Model:
    image, padded = padded_input(input_shape)
    x = conv_norm(conv_norm(padded, width // 2, 3, 2), width // 2, 3)
    x = max_pool(conv_norm(x, width, 3))
    skips = []
    for level in range(3):
        x = basic_stage(x, width * 2**level, depth, f"down{level}-", 2 if level else 1)
        skips.append(x)
    decoded = [skips.pop()]
    for level, skip in reversed(list(enumerate(skips))):
        x = layers.Conv2DTranspose(skip.shape[-1], 4, 2, padding="same")(decoded[-1])
        decoded.append(basic_stage(_ttoa(x, skip), skip.shape[-1], depth, f"up{level}-"))
    edges = layers.Conv2D(4 * width, 1)(EdgeStrength(dtype="float32")(padded))
    for features, stride in zip(decoded, (16, 8, 4), strict=True):
        edges = _tfd(edges, Upsample(stride)(layers.Conv2D(1, 1)(features)), f"tfd{stride}-")
    outline = layers.Conv2D(1, 1, use_bias=False)(edges)
    x = Upsample(4)(decoded[-1])
    x = layers.Dropout(DROPOUT)(conv_norm(_emphasise(x, outline), width, 3))
    logits = classify(x, image, num_classes, stride=1)
    return keras.Model(image, with_outline(logits, outline), name=name)


def _ttoa(deep: KerasTensor, skip: KerasTensor) -> KerasTensor:
    """Two-orientation attention aggregation: the skip, gated along columns and along rows."""
    for shared in (layers.Conv2D(deep.shape[-1] // 2, 1), layers.Conv2D(deep.shape[-1], 1)):
        deep, skip = shared(deep), shared(skip)
    gates = [layers.Activation("sigmoid")(DeformableConv(*size)(deep)) for size in ((3, 1), (1, 3))]
    return layers.Add()([deep, deep, layers.Multiply()([layers.Add()(gates), skip])])


def _tfd(x: KerasTensor, guide: KerasTensor, prefix: str) -> KerasTensor:
    """The Taylor finite difference block: two residual steps and a gated convolution."""
    channels = x.shape[-1]
    first = basic_branch(x, channels, f"{prefix}0-")
    stepped = add_shortcut(x, first, f"{prefix}0-")
    second = layers.ReLU()(basic_branch(stepped, channels, f"{prefix}1-"))
    joined = normalise(layers.Concatenate()([second, guide]), relu=False)
    gate = conv_norm(layers.Conv2D(channels + 1, 1, activation="relu")(joined), 1, 1, relu=False)
    gated = layers.Conv2D(channels, 1, use_bias=False)(_emphasise(second, gate))
    return layers.Add()([layers.Rescaling(3.0)(layers.ReLU()(first)), second, gated])


def _emphasise(x: KerasTensor, logits: KerasTensor) -> KerasTensor:
    """x · (1 + sigmoid(logits))."""
    gain = layers.Rescaling(1.0, offset=1.0)(layers.Activation("sigmoid")(logits))
    return layers.Multiply()([x, gain])
