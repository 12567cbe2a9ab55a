"""Widely dilated convolutions for TensorFlow, whose own form mostly convolves padding."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

# From this rate on, padding outweighs a small map.
WIDE_RATE = 6


class OtherKernel(layers.Layer):
    """Runs `kernel` on the variables of `layer`."""

    def __init__(self, layer: layers.Layer, kernel: Any) -> None:
        super().__init__(dtype=layer.dtype_policy, name=layer.name)
        self.layer = layer
        self.kernel = kernel

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.kernel(self.layer, x)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return self.layer.compute_output_shape(input_shape)


def is_widely_dilated(layer: layers.Layer) -> bool:
    return (
        type(layer) in (layers.Conv2D, layers.DepthwiseConv2D)
        and min(layer.dilation_rate) >= WIDE_RATE
        and layer.padding == "same"
        and layer.kernel_size == (3, 3)
        and getattr(layer, "depth_multiplier", 1) == getattr(layer, "groups", 1) == 1
    )


def with_atrous_by_taps(model: keras.Model) -> keras.Model:
    """The same function of the same variables, for maps of known size."""
    if not any(map(is_widely_dilated, model.layers)):
        return model
    return keras.models.clone_model(
        model, clone_function=lambda x: OtherKernel(x, by_taps) if is_widely_dilated(x) else x
    )


def by_taps(layer: layers.Layer, x: tf.Tensor) -> tf.Tensor:
    """One product for each tap, over only the pixels that it reaches."""
    _, height, width, _ = x.shape
    kernel = tf.cast(layer.kernel.value, x.dtype)
    taps = tf.unstack(tf.reshape(kernel, (-1, 1, 1, *kernel.shape[2:])))
    places = (np.indices((3, 3)).reshape(2, -1).T - 1) * layer.dilation_rate
    convolve = tf.nn.conv2d if type(layer) is layers.Conv2D else _scale
    parts = []
    for tap, (down, across) in zip(taps, places.tolist(), strict=True):
        if abs(down) < height and abs(across) < width:
            top, bottom, left, right = (max(n, 0) for n in (down, -down, across, -across))
            reached = x[:, top : height - bottom, left : width - right]
            margins = [[0, 0], [bottom, top], [right, left], [0, 0]]
            parts.append(tf.pad(convolve(reached, tap, 1, "VALID"), margins))
    y = tf.add_n(parts)
    return layer.activation(y + tf.cast(layer.bias.value, y.dtype) if layer.use_bias else y)


def _scale(x: tf.Tensor, tap: tf.Tensor, *_: object) -> tf.Tensor:
    return x * tap[0, 0, :, 0]
