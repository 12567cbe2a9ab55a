"""Exact rewrites that make a trained network cheaper to run."""

import keras
import numpy as np
from keras import layers


def fold_norms(network: keras.Model) -> keras.Model:
    """The same function, with each batch normalisation merged into the convolution before it."""
    readers: dict[int, list[layers.Layer]] = {}
    for layer in network.layers:
        for tensor in keras.tree.flatten(layer.input):
            readers.setdefault(id(tensor), []).append(layer)
    replacements: dict[layers.Layer, layers.Layer] = {}
    for conv in network.layers:
        match readers.get(id(conv.output)):
            case [layers.BatchNormalization() as norm] if _is_plain_conv(conv):
                replacements[conv] = _folded(conv, norm)
                replacements[norm] = layers.Identity(name=norm.name, dtype=norm.dtype_policy)
    return keras.models.clone_model(network, clone_function=lambda old: replacements.get(old, old))


def _is_plain_conv(layer: layers.Layer) -> bool:
    return type(layer) is layers.Conv2D and layer.activation is keras.activations.linear


def _folded(conv: layers.Conv2D, norm: layers.BatchNormalization) -> layers.Conv2D:
    kernel, *bias = conv.get_weights()
    gain, shift, mean, variance = norm.get_weights()
    scale = gain / np.sqrt(variance + norm.epsilon)
    config = {**conv.get_config(), "use_bias": True, "kernel_initializer": "zeros"}
    folded = layers.Conv2D.from_config(config)
    folded.build(conv.input.shape)
    folded.set_weights([kernel * scale, shift + (sum(bias) - mean) * scale])
    return folded
