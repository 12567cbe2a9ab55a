"""Fusion of HOG and deep features."""

from typing import Any

from keras import ops

from blocks_tf.layer import Layer, Shape, Tensor, dense, register


@register
class HDF(Layer):
    """Eq. 18-20 on [H, D], two maps of one size; the result has D's channels.

    Cross-granularity alignment joins each map with the other, projected and smoothed by a 3×3
    mean. The two results are fused through their sigmoids and their product.
    """

    def build(self, input_shape: Any) -> None:
        hog, deep = (shape[-1] for shape in input_shape)
        self.deep_to_hog = self.add_affine("deep_to_hog", deep, hog)
        self.hog_to_deep = self.add_affine("hog_to_deep", hog, deep)
        self.enhance_hog = self.add_affine("enhance_hog", 2 * hog, deep)
        self.enhance_deep = self.add_affine("enhance_deep", 2 * deep, deep)
        self.fuse = self.add_affine("fuse", 3 * deep, deep)

    def call(self, inputs: list[Tensor]) -> Tensor:
        hog, deep = inputs
        edges = _align(hog, dense(deep, self.deep_to_hog), self.enhance_hog)
        context = _align(deep, dense(hog, self.hog_to_deep), self.enhance_deep)
        joined = [ops.sigmoid(edges), ops.sigmoid(context), context * edges]
        return dense(ops.concatenate(joined, axis=-1), self.fuse)

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return tuple(input_shape[1])


def _align(own: Tensor, other: Tensor, weights: list[Tensor]) -> Tensor:
    smoothed = ops.average_pool(other, 3, strides=1, padding="same")
    return dense(ops.concatenate([smoothed, own], axis=-1), weights)
