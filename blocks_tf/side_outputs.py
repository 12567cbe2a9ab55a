"""Outputs that only training looks at: auxiliary classifiers, and maps of outlines."""

from typing import Any

from keras import KerasTensor

from blocks_tf.layer import Layer, Shape, Tensor, register
from blocks_tf.resize import CLASSIFIER, at_image_size, class_scores

AUXILIARY_WEIGHT = 0.4


@register
class SideOutput(Layer):
    """Passes on the first of [logits, side logits], and marks the second for a loss of its own.

    The side logits are the classes', or with `outline` one channel for where classes meet.
    """

    settings = ("weight", "outline")

    def __init__(self, weight: float, outline: bool = False, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.weight = weight
        self.outline = outline

    def call(self, inputs: list[Tensor]) -> Tensor:
        return inputs[0]

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return tuple(input_shape[0])


def with_auxiliary(logits: KerasTensor, features: KerasTensor, stride: int) -> KerasTensor:
    """Also trains a classifier on `features`, with the weight that PSPNet gives it."""
    scores = class_scores(features, logits.shape[-1], f"{CLASSIFIER}_auxiliary_{stride}")
    return SideOutput(AUXILIARY_WEIGHT)([logits, at_image_size(scores, logits, stride)])


def with_outline(logits: KerasTensor, outline: KerasTensor) -> KerasTensor:
    """Also trains `outline`, one channel of logits at stride 1, to mark where classes meet."""
    return SideOutput(1.0, outline=True)([logits, at_image_size(outline, logits, 1)])
