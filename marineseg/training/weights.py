"""Starting weights: published ones, or those of an earlier run."""

import keras
import numpy as np
import safetensors.numpy

from blocks_tf.resize import CLASSIFIER
from blocks_tf.timm_weights import load_timm_weights
from data_tools import InputError
from marineseg.models.dinov2 import ENCODER
from marineseg.models.downloads import weights_file
from marineseg.models.keras_file import load_network
from marineseg.runs.folder import Run, RunConfig
from marineseg.training.features import has_frozen_encoder


def load_published(network: keras.Model, source: str) -> None:
    """`source` is the absolute path of a safetensors file, or a repository on the hub."""
    file = weights_file(source)
    try:
        state = safetensors.numpy.load_file(file)
        if has_frozen_encoder(network):
            network.get_layer(ENCODER).load_published(state)
        else:
            load_timm_weights(network, state)
    except (ValueError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{source} does not fit {network.name}: {error}. Use the model's default width and "
            "depth, or weights that were saved for this shape."
        ) from None


def load_run(network: keras.Model, parent: Run, config: RunConfig) -> None:
    """Copies a run's weights. Classes are matched by name, and new ones start afresh."""
    source = load_network(parent.trained_model_file)
    mismatch = InputError(
        f"The model's settings differ from those of {parent.path}. Leave them out."
    )
    if len(source.weights) != len(network.weights):
        raise mismatch
    by_class = (layer for layer in network.layers if layer.name.startswith(CLASSIFIER))
    classifier = {id(weight) for layer in by_class for weight in layer.weights}
    for weight, old in zip(network.weights, source.get_weights(), strict=True):
        if id(weight) in classifier:
            old = _by_class_name(old, parent.config.classes, weight.numpy(), config.classes)
        elif old.shape != tuple(weight.shape) and old.ndim == 4:
            old = _for_channels(old, config.channels)
        if old.shape != tuple(weight.shape):
            raise mismatch
        weight.assign(old)


def _by_class_name(
    old: np.ndarray, old_classes: tuple[str, ...], new: np.ndarray, classes: tuple[str, ...]
) -> np.ndarray:
    if old.shape[:-1] != new.shape[:-1]:
        return old
    new = new.copy()
    for name in set(classes) & set(old_classes):
        new[..., classes.index(name)] = old[..., old_classes.index(name)]
    return new


def _for_channels(kernel: np.ndarray, channels: int) -> np.ndarray:
    """A first kernel for other channels, which answers a grey frame as before."""
    return np.repeat(kernel.sum(axis=2, keepdims=True), channels, axis=2) / channels
