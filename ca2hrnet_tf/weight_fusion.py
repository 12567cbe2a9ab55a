"""The adaptive weight fusion of C2BA2M2."""

from typing import Any

from keras import ops

from blocks_tf.layer import Layer, Shape, Tensor, dense, mean, register


@register
class AdaptiveWeightFusion(Layer):
    """Takes [x, a, b] and returns w₀·a + w₁·b, where w = softmax(affine(mean of x))."""

    def build(self, input_shape: Any) -> None:
        self.score = self.add_affine("score", input_shape[0][-1], 2)

    def call(self, inputs: list[Tensor]) -> Tensor:
        x, by_channel, by_position = inputs
        shares = ops.softmax(dense(mean(x), self.score), axis=-1)
        return shares[..., :1] * by_channel + shares[..., 1:] * by_position

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return tuple(input_shape[0])
