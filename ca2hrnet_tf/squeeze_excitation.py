"""Squeeze-and-excitation (Hu et al., 2018), the attention of HRNet-SE."""

from keras import ops

from blocks_tf.cbam import ChannelAttention
from blocks_tf.layer import Tensor, mean, mlp, register


@register
class SqueezeExcitation(ChannelAttention):
    """x · sigmoid(MLP(mean of x))."""

    def call(self, x: Tensor) -> Tensor:
        return x * ops.sigmoid(mlp(mean(x), self.squeeze, self.excite))
