"""Exact rewrites that make a trained network cheaper to run."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers

from blocks_tf.resize import LOGITS, Upsample
from blocks_tf.side_outputs import SideOutput

Rule = Callable[["Graph", Any, Any], KerasTensor | None]


class Graph:
    """Rebuilds a network layer by layer, and lets a rule look back at what is built so far.

    The rule returns a cheaper form of `layer(x)`, or None where it does not apply.
    """

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._calls: dict[int, tuple[Any, Any, Any]] = {}

    def source(self, x: Any) -> tuple[Any, Any]:
        """The layer that made `x`, and that layer's input."""
        return self._calls.get(id(x), (None, None))[:2]

    def call(self, layer: layers.Layer, x: Any, *more: Any, **options: Any) -> Any:
        if (rewritten := self._rule(self, layer, x)) is not None:
            return rewritten
        y = layer(x, *more, **options)
        # Holding y keeps its id from being used again.
        self._calls[id(y)] = layer, x, y
        return y


def simplified(network: keras.Model) -> keras.Model:
    """The same function, for inference only."""
    # Normalisations go early, as the last rule would part them from their convolutions.
    for rule in (drop_side_output, fold_norm, project_before_enlarging):
        network = rewritten(network, rule)
    return network


def before_enlarging(network: keras.Model) -> keras.Model:
    """A network that ends in `classify`, less its last upsampling and its crop."""

    def skip_ending(graph: Graph, layer: layers.Layer, x: Any) -> KerasTensor | None:
        if layer.name != LOGITS:
            return drop_side_output(graph, layer, x)
        upsample, small = graph.source(x[0])
        return small if type(upsample) is Upsample and upsample.method == "bilinear" else x[0]

    return rewritten(network, skip_ending)


def cut_at(model: keras.Model, name: str) -> tuple[keras.Model, keras.Model]:
    """The model up to the layer `name`; and the rest, which takes [the input, that output]."""
    made = {}

    def call(layer: layers.Layer, *inputs: Any, **options: Any) -> Any:
        made[layer.name] = layer(*inputs, **options)
        return made[layer.name]

    # Keras rewires the graph that it cuts, so it gets a copy.
    copy = keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=call)
    return keras.Model(copy.input, made[name]), keras.Model([copy.input, made[name]], copy.output)


def rewritten(network: keras.Model, rule: Rule) -> keras.Model:
    return keras.models.clone_model(
        network, clone_function=lambda layer: layer, call_function=Graph(rule).call
    )


def drop_side_output(graph: Graph, layer: layers.Layer, x: Any) -> KerasTensor | None:
    return x[0] if type(layer) is SideOutput else None


def fold_norm(graph: Graph, norm: layers.Layer, x: Any) -> KerasTensor | None:
    """Merges a batch normalisation into the convolution before it."""
    conv, features = graph.source(x)
    if type(norm) is not layers.BatchNormalization or not is_linear_conv(conv):
        return None
    kernel, bias = _affine(conv)
    gain, shift, mean, variance = norm.get_weights()
    scale = gain / np.sqrt(variance + norm.epsilon)
    return _conv_like(conv, kernel * scale, shift + (bias - mean) * scale, norm.name)(features)


def project_before_enlarging(graph: Graph, conv: layers.Layer, x: Any) -> KerasTensor | None:
    """Splits a 1×1 convolution of joined maps, so that the widest runs before its upsampling.

    The upsampling then carries all of the output's channels, which only a wide map repays.
    """
    join, parts = graph.source(x)
    is_projection = is_linear_conv(conv) and conv.kernel_size == conv.strides == (1, 1)
    if not is_projection or type(join) is not layers.Concatenate:
        return None
    widths = [part.shape[-1] for part in parts]
    widest = int(np.argmax(widths))
    upsample, small = graph.source(parts[widest])
    if type(upsample) is not Upsample or 2 * widths[widest] <= conv.filters:
        return None
    kernel, bias = _affine(conv)
    own = np.repeat(np.arange(len(parts)), widths) == widest
    coarse = _conv_like(conv, kernel[:, :, own], 0 * bias, f"{conv.name}_coarse")(small)
    # Automatic names would clash with those of a network that another process built.
    rejoin = layers.Concatenate(dtype=join.dtype_policy, name=f"{conv.name}_inputs")
    others = rejoin([*parts[:widest], *parts[widest + 1 :]])
    fine = _conv_like(conv, kernel[:, :, ~own], bias, f"{conv.name}_fine")(others)
    return layers.Add(dtype=conv.dtype_policy, name=conv.name)([fine, upsample(coarse)])


def is_linear_conv(layer: Any) -> bool:
    return type(layer) is layers.Conv2D and layer.activation is keras.activations.linear


def _affine(conv: Any) -> tuple[np.ndarray, np.ndarray]:
    """A convolution's kernel and bias; the bias is zero if it has none."""
    kernel, *bias = conv.get_weights()
    return kernel, bias[0] if bias else np.zeros(kernel.shape[-1], kernel.dtype)


def _conv_like(conv: Any, kernel: np.ndarray, bias: np.ndarray, name: str) -> layers.Conv2D:
    changes = {"use_bias": True, "kernel_initializer": "zeros", "name": name}
    copy = layers.Conv2D.from_config(conv.get_config() | changes)
    copy.build((None, None, None, kernel.shape[2]))
    copy.set_weights([kernel, bias])
    return copy
