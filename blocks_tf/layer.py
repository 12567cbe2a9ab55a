"""The base of the project's custom layers, and the tensor steps that they share."""

from collections.abc import Sequence
from typing import Any, ClassVar

import keras
from keras import ops

Tensor = Any
Shape = tuple[int | None, ...]

register = keras.saving.register_keras_serializable(package="marineseg")


class Layer(keras.layers.Layer):
    """A layer that saves the attributes named in `settings`, and by default keeps its shape."""

    settings: ClassVar[tuple[str, ...]] = ()

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **{name: getattr(self, name) for name in self.settings}}

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return tuple(input_shape)

    def add_affine(self, name: str, *shape: int) -> list[keras.Variable]:
        """A kernel of `shape` and its bias."""
        return [
            self.add_weight(shape, "glorot_uniform", name=f"{name}_kernel"),
            self.add_weight(shape[-1:], "zeros", name=f"{name}_bias"),
        ]


def dense(x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """An affine map of the last axis: on a feature map, a 1×1 convolution."""
    kernel, bias = (ops.cast(weight, x.dtype) for weight in weights)
    if len(x.shape) == 4:
        return ops.conv(x, kernel[None, None]) + bias
    return ops.matmul(x, kernel) + bias


def mlp(x: Tensor, first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
    return dense(ops.relu(dense(x, first)), second)


def mean(x: Tensor, axis: int | tuple[int, ...] = (1, 2)) -> Tensor:
    """A mean summed in float32, as 16-bit sums over a whole map lose it. Axes are kept."""
    return ops.cast(ops.mean(ops.cast(x, "float32"), axis=axis, keepdims=True), x.dtype)
