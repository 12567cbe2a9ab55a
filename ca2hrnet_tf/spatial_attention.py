"""The multi-scale spatial attention of C2BA2M2."""

from typing import Any

from keras import ops

from blocks_tf.cbam import SpatialAttention
from blocks_tf.layer import Tensor, register


@register
class MultiKernelSpatialAttention(SpatialAttention):
    """Eq. 1-3: channel group i is convolved with a kernel 2(i + 1) + 1 wide.

    The groups are joined again, and CBAM's spatial gate of the result scales the input.
    """

    settings = ("groups",)

    def __init__(self, groups: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.groups = groups

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        width, remainder = divmod(input_shape[-1], self.groups)
        if remainder:
            raise ValueError(f"{input_shape[-1]} channels do not split into {self.groups} groups")
        self.kernels = [
            self.add_weight((size, size, width, width), "glorot_uniform", name=f"kernel_{size}")
            for size in range(3, 2 * self.groups + 2, 2)
        ]

    def call(self, x: Tensor) -> Tensor:
        groups = zip(ops.split(x, self.groups, axis=-1), self.kernels, strict=True)
        scales = [ops.conv(group, kernel, padding="same") for group, kernel in groups]
        return x * self.gate(ops.concatenate(scales, axis=-1))
