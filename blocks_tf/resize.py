"""Layers that change a map's size, so that a network takes frames of any size."""

from typing import Any

import keras
from keras import KerasTensor, layers, ops

from blocks_tf import MAX_STRIDE, padded_side
from blocks_tf.layer import Layer, Shape, Tensor, register

# Layers whose names begin so have one output channel for each class.
CLASSIFIER = "classifier"
# The name of a network's last layer.
LOGITS = "logits"


def _resize(x: Tensor, size: tuple[Any, Any], method: str = "bilinear") -> Tensor:
    # Under XLA, the gradient of a resize exists only in float32.
    return ops.cast(ops.image.resize(ops.cast(x, "float32"), size, interpolation=method), x.dtype)


@register
class Upsample(Layer):
    """Enlarges a map by a whole factor, with pixel centres aligned."""

    settings = ("factor", "method")

    def __init__(self, factor: int, method: str = "bilinear", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.factor = factor
        self.method = method

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        if training and self.method == "nearest":
            # XLA has no gradient for a nearest resize, and the export formats want that form.
            return ops.repeat(ops.repeat(x, self.factor, axis=1), self.factor, axis=2)
        _, height, width, _ = ops.shape(x)
        return _resize(x, (height * self.factor, width * self.factor), self.method)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, height, width, channels = input_shape
        return batch, height and height * self.factor, width and width * self.factor, channels


@register
class PadToStride(Layer):
    """Adds zeros below and to the right until `MAX_STRIDE` divides both sides."""

    def call(self, x: Tensor) -> Tensor:
        _, height, width, _ = ops.shape(x)
        return ops.pad(x, [[0, 0], [0, -height % MAX_STRIDE], [0, -width % MAX_STRIDE], [0, 0]])

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, *sides, channels = input_shape
        return batch, *(side and padded_side(side) for side in sides), channels


@register
class CropLike(Layer):
    """Cuts the first of two maps to the size of the second, which undoes `PadToStride`."""

    def call(self, inputs: list[Tensor]) -> Tensor:
        x, reference = inputs
        _, height, width, _ = ops.shape(reference)
        return x[:, :height, :width]

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return *input_shape[1][:3], input_shape[0][3]


@register
class ResizeLike(Layer):
    """Brings the first of two maps to the size of the second, bilinearly."""

    def call(self, inputs: list[Tensor]) -> Tensor:
        x, reference = inputs
        _, height, width, _ = ops.shape(reference)
        return _resize(x, (height, width))

    compute_output_shape = CropLike.compute_output_shape


def padded_input(input_shape: Shape) -> tuple[KerasTensor, KerasTensor]:
    """A network's input, and the same padded for its encoder."""
    image = keras.Input(input_shape, name="image")
    return image, PadToStride(dtype="float32")(image)


def class_scores(x: KerasTensor, num_classes: int, name: str = CLASSIFIER) -> KerasTensor:
    return layers.Conv2D(num_classes, 1, dtype="float32", name=name)(x)


def at_image_size(
    scores: KerasTensor, image: KerasTensor, stride: int, name: str | None = None
) -> KerasTensor:
    if stride > 1:
        scores = Upsample(stride, dtype="float32")(scores)
    return CropLike(dtype="float32", name=name)([scores, image])


def classify(x: KerasTensor, image: KerasTensor, num_classes: int, stride: int) -> KerasTensor:
    """Float32 logits at the size of `image`, from features at `stride`."""
    return at_image_size(class_scores(x, num_classes), image, stride, LOGITS)
