"""ECA and the classifier as one step, for inference."""

from typing import Any

from keras import KerasTensor, layers, ops

from blocks_tf.layer import Layer, Shape, Tensor
from blocks_tf.simplify import Graph, is_projection
from ca2hrnet_tf.eca import EfficientChannelAttention


class GatedClassifier(Layer):
    """Scales the classifier's kernel by ECA's gate, which spares scaling the whole map."""

    def __init__(self, eca: EfficientChannelAttention, classifier: layers.Conv2D) -> None:
        super().__init__(name=classifier.name, dtype=classifier.dtype_policy)
        self.eca = eca
        self.classifier = classifier

    def call(self, x: Tensor) -> Tensor:
        _, height, width, channels = ops.shape(x)
        kernels = ops.reshape(self.eca.gate(x), (-1, channels, 1)) * self.classifier.kernel[0]
        logits = ops.matmul(ops.reshape(x, (-1, height * width, channels)), kernels)
        logits = ops.reshape(logits, (-1, height, width, self.classifier.filters))
        return logits + self.classifier.bias

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return *input_shape[:3], self.classifier.filters


def fold_gate(graph: Graph, conv: layers.Layer, x: Any) -> KerasTensor | None:
    """A rule for `blocks_tf.simplify.simplified`."""
    eca, features = graph.source(x)
    if type(eca) is EfficientChannelAttention and is_projection(conv) and conv.use_bias:
        return GatedClassifier(eca, conv)(features)
    return None
