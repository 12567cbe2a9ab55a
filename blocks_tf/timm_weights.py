"""Copies ImageNet weights in timm's layout into a network's encoder."""

from collections.abc import Mapping

import keras
import numpy as np

from blocks_tf.residual import ENCODER

NORM_WEIGHTS = ("weight", "bias", "running_mean", "running_var")


def load_timm_weights(model: keras.Model, state: Mapping[str, np.ndarray]) -> None:
    """Sets every encoder layer from `state`, or raises ValueError and changes nothing."""
    encoder = [layer for layer in model.layers if layer.name.startswith(ENCODER)]
    if not encoder:
        raise ValueError("this network has no encoder that takes ImageNet weights")
    for layer, values in [(layer, _weights_for(layer, state)) for layer in encoder]:
        layer.set_weights(values)


def _weights_for(layer: keras.layers.Layer, state: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    key = layer.name.removeprefix(ENCODER).replace("-", ".")
    is_conv = isinstance(layer, keras.layers.Conv2D)
    try:
        values = [state[f"{key}.{name}"] for name in (("weight",) if is_conv else NORM_WEIGHTS)]
    except KeyError as error:
        raise ValueError(f"the weights lack {error}") from None
    if is_conv:
        values = [values[0].transpose(2, 3, 1, 0)]
        if key == "conv1" and layer.kernel.shape[2] == 1:
            # The sum answers to a grey frame as the original does to that frame in RGB.
            values = [values[0].sum(axis=2, keepdims=True)]
    if values[0].shape != tuple(layer.weights[0].shape):
        raise ValueError(
            f"{key} is {values[0].shape}, and the network's is {layer.weights[0].shape}"
        )
    return values
