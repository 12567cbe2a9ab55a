"""Global-local granularity alignment, the second half of AMF."""

from typing import Any

from keras import ops

from blocks_tf.cbam import MIN_HIDDEN_UNITS
from blocks_tf.layer import Layer, Tensor, mean, mlp, register


@register
class GA(Layer):
    """Eq. 16: G₂ = sigmoid(MLP(mean of G₁) + another MLP(G₁)).

    Returns G₁ · G₂ when `gated`, else G₂ itself, which is how Eq. 17 is printed.
    """

    settings = ("gated", "reduction")

    def __init__(self, gated: bool = True, reduction: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gated = gated
        self.reduction = reduction

    def build(self, input_shape: Any) -> None:
        channels = input_shape[-1]
        hidden = max(channels // self.reduction, MIN_HIDDEN_UNITS)
        self.global_squeeze = self.add_affine("global_squeeze", channels, hidden)
        self.global_excite = self.add_affine("global_excite", hidden, channels)
        self.local_squeeze = self.add_affine("local_squeeze", channels, hidden)
        self.local_excite = self.add_affine("local_excite", hidden, channels)

    def call(self, x: Tensor) -> Tensor:
        whole = mlp(mean(x), self.global_squeeze, self.global_excite)
        alignment = ops.sigmoid(whole + mlp(x, self.local_squeeze, self.local_excite))
        return x * alignment if self.gated else alignment
