"""Copies ImageNet weights in timm's layout into a network's encoder."""

from collections.abc import Mapping

import keras
import numpy as np

from blocks_tf.residual import ENCODER

TIMM_NAMES = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def load_timm_weights(model: keras.Model, state: Mapping[str, np.ndarray]) -> None:
    """Sets every encoder layer from `state`, or raises ValueError and changes nothing."""
    encoder = [layer for layer in model.layers if layer.name.startswith(ENCODER)]
    if not encoder:
        raise ValueError("this network has no encoder that takes ImageNet weights")
    found = [(own, _value_for(layer, own, state)) for layer in encoder for own in layer.weights]
    for weight, value in found:
        weight.assign(value)


def _value_for(
    layer: keras.layers.Layer, weight: keras.Variable, state: Mapping[str, np.ndarray]
) -> np.ndarray:
    module = layer.name.removeprefix(ENCODER).replace("-", ".")
    key = f"{module}.{TIMM_NAMES.get(weight.name, weight.name)}"
    if key not in state:
        raise ValueError(f"the weights lack {key}")
    value = state[key]
    if weight.name == "kernel":
        # A linear layer of timm's is a 1×1 convolution here.
        value = (value[..., None, None] if value.ndim == 2 else value).transpose(2, 3, 1, 0)
        if isinstance(layer, keras.layers.DepthwiseConv2D):
            value = value.swapaxes(2, 3)
        if (value.shape[2], weight.shape[2]) == (3, 1):
            # The sum answers to a grey frame as the original does to that frame in RGB.
            value = value.sum(axis=2, keepdims=True)
    if value.shape != tuple(weight.shape):
        raise ValueError(f"{key} is {value.shape}, and the network's is {weight.shape}")
    return value
