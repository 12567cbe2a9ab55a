"""Upsampling as matrix products, for training on a CPU.

TensorFlow's resize kernels and their gradients use one core and no SIMD.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers

from blocks_tf.resize import Upsample
from blocks_tf.simplify import Graph, is_linear_conv

# Below this, a product along the channels leaves most of each vector register empty.
FEW_CHANNELS = 8
# From this on, convolving a map costs more than enlarging each of its taps.
MANY_CHANNELS = 256


def upsample(layer: Upsample, x: tf.Tensor) -> tf.Tensor:
    batch, height, width, channels = x.shape
    rows, columns = (tf.cast(_interpolation(n, layer), x.dtype) for n in (height, width))
    if channels < FEW_CHANNELS:
        maps = tf.matmul(
            tf.reshape(tf.transpose(x, (3, 0, 1, 2)), (-1, width)), columns, False, True
        )
        maps = tf.matmul(rows, tf.reshape(maps, (channels, batch, height, -1)))
        return tf.transpose(maps, (1, 2, 3, 0))
    x = tf.matmul(columns, tf.reshape(x, (batch * height, width, channels)))
    x = tf.matmul(rows, tf.reshape(x, (batch, height, -1)))
    return tf.reshape(x, (batch, height * layer.factor, width * layer.factor, channels))


def convolve_before_enlarging(graph: Graph, conv: layers.Layer, x: Any) -> KerasTensor | None:
    """A rule for a 3×3 convolution of joined maps, some of them wide and just enlarged."""
    join, parts = graph.source(x)
    if type(join) is not layers.Concatenate or not is_linear_conv(conv) or conv.use_bias:
        return None
    form = conv.kernel_size, conv.strides, conv.dilation_rate, conv.padding, conv.groups
    if form != ((3, 3), (1, 1), (1, 1), "same", 1) or join.axis != -1:
        return None
    sources = [
        source if type(source[0]) is Upsample and part.shape[-1] >= MANY_CHANNELS else (None, part)
        for part, source in zip(parts, map(graph.source, parts), strict=True)
    ]
    upsamples, maps = zip(*sources, strict=True)
    return _JoinedConv(conv, upsamples)(list(maps)) if any(upsamples) else None


class _JoinedConv(layers.Layer):
    """`conv` on maps that are each enlarged by their own of `upsamples`, if any, and joined."""

    def __init__(self, conv: layers.Conv2D, upsamples: tuple[Upsample | None, ...]) -> None:
        super().__init__(dtype=conv.dtype_policy, name=conv.name)
        self.conv = conv
        self.upsamples = upsamples

    def call(self, maps: list[tf.Tensor]) -> tf.Tensor:
        kernel = tf.cast(self.conv.kernel.value, maps[0].dtype)
        kernels = tf.split(kernel, [x.shape[-1] for x in maps], axis=2)
        return tf.add_n(list(map(_convolved, maps, kernels, self.upsamples)))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[0][0], None, None, self.conv.filters


def _convolved(x: tf.Tensor, kernel: tf.Tensor, layer: Upsample | None) -> tf.Tensor:
    """Each tap mixes the channels of the small map, and is then enlarged and shifted."""
    if not layer:
        return tf.nn.conv2d(x, kernel, 1, "SAME")
    (batch, height, width, channels), filters = x.shape, kernel.shape[-1]
    rows, columns = (tf.cast(_shifted(_interpolation(n, layer)), x.dtype) for n in (height, width))
    by_tap = tf.reshape(tf.transpose(kernel, (2, 1, 0, 3)), (channels, -1))
    taps = tf.reshape(tf.reshape(x, (-1, channels)) @ by_tap, (batch * height, 3 * width, -1))
    wide = tf.reshape(columns @ taps, (batch * height, -1, 3, filters))
    whole = rows @ tf.reshape(tf.transpose(wide, (0, 2, 1, 3)), (batch, 3 * height, -1))
    return tf.reshape(whole, (batch, height * layer.factor, width * layer.factor, filters))


def _shifted(interpolation: np.ndarray) -> np.ndarray:
    """[large, small × tap]: what each of three taps reads, with zeros beyond the ends."""
    padded, length = np.pad(interpolation, ((1, 1), (0, 0))), len(interpolation)
    return np.stack([padded[tap : tap + length] for tap in range(3)], axis=-1).reshape(length, -1)


def _interpolation(length: int, layer: Upsample) -> np.ndarray:
    source = (np.arange(length * layer.factor) + 0.5) / layer.factor - 0.5
    source = np.clip(source.round() if layer.method == "nearest" else source, 0, length - 1)
    return np.maximum(1 - np.abs(source[:, None] - np.arange(length)), 0).astype(np.float32)
