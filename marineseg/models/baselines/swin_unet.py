"""Swin-Unet (Cao et al., ECCV Workshops 2022): Swin blocks in the decoder too."""

import keras
from keras import KerasTensor, layers

from blocks_tf.conv import layer_norm
from blocks_tf.layer import Shape
from blocks_tf.resize import classify, padded_input
from blocks_tf.swin import PATCH, swin_ends, swin_stage
from blocks_tf.transformer import drop_rates, linear


def SwinUnet(
    num_classes: int,
    input_shape: Shape,
    *,
    width: int,
    depths: tuple[int, ...],
    drop_path: float,
    skips: str,
    name: str,
) -> keras.Model:
    image, padded = padded_input(input_shape)
    rates = drop_rates(depths, drop_path)
    *finer, (_, x) = swin_ends(padded, width, rates)
    x = layer_norm(x)
    for stage, (first, last) in reversed(list(enumerate(finer))):
        skip = first if skips == "inputs" else last
        channels = skip.shape[-1]
        x = linear(layers.Concatenate()([_expand_patches(x, channels, 2), skip]), channels)
        x = swin_stage(x, rates[stage], f"decoder-{stage}-")
    x = _expand_patches(layer_norm(x), width, PATCH)
    return keras.Model(image, classify(x, image, num_classes, stride=1), name=name)


def _expand_patches(x: KerasTensor, channels: int, factor: int) -> KerasTensor:
    """A linear layer whose outputs are laid out as pixels is a transposed convolution."""
    return layer_norm(layers.Conv2DTranspose(channels, factor, factor, use_bias=False)(x))
