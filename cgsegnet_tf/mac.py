"""Multi-scale atrous convolution, the first half of AMF."""

from typing import Any

from keras import ops

from blocks_tf.layer import Layer, Shape, Tensor, register

KERNELS_AND_RATES = ((1, 1), (3, 1), (3, 4), (3, 8))


@register
class MAC(Layer):
    """Eq. 14-15: joins [local, global], then a 1×1 and three 3×3 convolutions side by side.

    The 3×3 ones have rates 1, 4 and 8. Each gives a quarter of `filters`.
    """

    settings = ("filters",)

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if filters % len(KERNELS_AND_RATES):
            raise ValueError(f"MAC's filters must be a multiple of 4, not {filters}")
        self.filters = filters

    def build(self, input_shape: Any) -> None:
        widths = sum(shape[-1] for shape in input_shape), self.filters // len(KERNELS_AND_RATES)
        self.kernels = [
            self.add_weight((size, size, *widths), "he_uniform", name=f"kernel_{size}_rate_{rate}")
            for size, rate in KERNELS_AND_RATES
        ]

    def call(self, inputs: list[Tensor]) -> Tensor:
        joined = ops.concatenate(inputs, axis=-1)
        scales = [
            ops.conv(joined, kernel, padding="same", dilation_rate=rate)
            for kernel, (_, rate) in zip(self.kernels, KERNELS_AND_RATES, strict=True)
        ]
        return ops.concatenate(scales, axis=-1)

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return *input_shape[0][:3], self.filters
