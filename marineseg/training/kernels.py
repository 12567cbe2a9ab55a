"""TensorFlow's fused CPU kernels in place of Keras's portable forms, for training only.

The twin that `with_fused_kernels` returns computes the same function from the same variables,
so the model that is saved holds nothing but portable layers.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from blocks_tf.resize import Upsample
from blocks_tf.simplify import rewritten
from marineseg.engines.atrous import OtherKernel, by_taps, is_widely_dilated
from marineseg.training.upsampling import convolve_before_enlarging, upsample


def with_fused_kernels(model: keras.Model) -> keras.Model:
    def replace(layer: layers.Layer) -> layers.Layer:
        if type(layer) is layers.BatchNormalization and layer.trainable and not layer.synchronized:
            return OtherKernel(layer, _batch_norm)
        if type(layer) is layers.LayerNormalization:
            return OtherKernel(layer, _layer_norm)
        if type(layer) is Upsample:
            return OtherKernel(layer, upsample)
        if type(layer) is layers.Activation and layer.activation is keras.activations.gelu:
            return OtherKernel(layer, _gelu)
        if is_widely_dilated(layer):
            return OtherKernel(layer, by_taps)
        if type(layer) is layers.DepthwiseConv2D and layer.compute_dtype == "bfloat16":
            return OtherKernel(layer, _depthwise) if _is_slow_in_bfloat16(layer) else layer
        return layer

    cheaper = rewritten(model, convolve_before_enlarging)
    return keras.models.clone_model(cheaper, clone_function=replace)


def _batch_norm(layer: layers.BatchNormalization, x: tf.Tensor) -> tf.Tensor:
    y, mean, variance = tf.compat.v1.nn.fused_batch_norm(
        x, layer.gamma.value, layer.beta.value, epsilon=layer.epsilon
    )
    # The kernel gives the unbiased variance, and Keras keeps the plain one.
    variance *= 1 - 1 / x.shape[:-1].num_elements()
    for moving, seen in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
        moving.value.assign_sub((moving.value - seen) * (1 - layer.momentum))
    return y


def _layer_norm(layer: layers.LayerNormalization, x: tf.Tensor) -> tf.Tensor:
    @tf.custom_gradient
    def standardise(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
        centred = x - tf.reduce_mean(x, -1, keepdims=True)
        scale = tf.math.rsqrt(tf.reduce_mean(centred * centred, -1, keepdims=True) + layer.epsilon)
        y = centred * scale

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            along = tf.reduce_mean(upstream * y, -1, keepdims=True)
            return (upstream - tf.reduce_mean(upstream, -1, keepdims=True) - y * along) * scale

        return y, gradient

    y = standardise(tf.cast(x, tf.float32))
    return tf.cast(tf.nn.bias_add(y * layer.gamma.value, layer.beta.value), x.dtype)


def _gelu(layer: layers.Activation, x: tf.Tensor) -> tf.Tensor:
    """TensorFlow's own goes through erfc, which is several times slower."""

    @tf.custom_gradient
    def gelu(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
        below = 0.5 + 0.5 * tf.math.erf(x * 0.5**0.5)
        return x * below, lambda up: up * (below + x * tf.exp(x * x * -0.5) * (2 * np.pi) ** -0.5)

    return tf.cast(gelu(tf.cast(x, tf.float32)), x.dtype)


def _is_slow_in_bfloat16(layer: layers.DepthwiseConv2D) -> bool:
    """oneDNN has no fast gradient for these, and takes up to 15 times as long as in float32."""
    is_plain = not layer.use_bias and layer.activation is keras.activations.linear
    is_slow = max(layer.kernel_size) > 3 or max(layer.strides) > 1
    return is_plain and is_slow and layer.dilation_rate == (1, 1)


def _depthwise(layer: layers.DepthwiseConv2D, x: tf.Tensor) -> tf.Tensor:
    strides, padding = (1, *layer.strides, 1), layer.padding.upper()
    wide, kernel = (tf.cast(one, tf.float32) for one in (x, layer.kernel.value))
    return tf.cast(tf.nn.depthwise_conv2d(wide, kernel, strides, padding), x.dtype)
