"""The Swin Transformer encoder (Liu et al., 2021), named as timm names it."""

from collections.abc import Sequence
from typing import Any

from keras import KerasTensor, layers, ops

from blocks_tf.conv import layer_norm
from blocks_tf.layer import Layer, Shape, Tensor, register
from blocks_tf.residual import ENCODER
from blocks_tf.transformer import MLP_EXPANSION, add_branch, gelu, linear
from blocks_tf.windows import WindowAttention

PATCH = 4
HEAD_CHANNELS = 32


@register
class JoinNeighbours(Layer):
    """Halves a map by joining the channels of each 2×2 pixels, column by column."""

    def call(self, x: Tensor) -> Tensor:
        _, height, width, channels = ops.shape(x)
        x = ops.swapaxes(ops.reshape(x, (-1, 2, width, channels)), 1, 2)
        return ops.reshape(x, (-1, height // 2, width // 2, 4 * channels))

    def compute_output_shape(self, input_shape: Any) -> Shape:
        batch, height, width, channels = input_shape
        return batch, height and height // 2, width and width // 2, 4 * channels


def swin(image: KerasTensor, width: int, stages: Sequence[Sequence[float]]) -> list[KerasTensor]:
    """Feature maps at strides 4, 8, 16 and 32. `stages` holds each block's drop rate."""
    return [output for _, output in swin_ends(image, width, stages)]


def swin_ends(
    image: KerasTensor, width: int, stages: Sequence[Sequence[float]]
) -> list[tuple[KerasTensor, KerasTensor]]:
    """The input and the output of each stage's blocks."""
    x = layers.Conv2D(width, PATCH, PATCH, name=f"{ENCODER}patch_embed-proj")(image)
    x = layer_norm(x, f"{ENCODER}patch_embed-norm")
    ends = []
    for stage, drop_rates in enumerate(stages):
        prefix = f"{ENCODER}layers-{stage}-"
        if stage:
            x = layer_norm(JoinNeighbours()(x), f"{prefix}downsample-norm")
            x = linear(x, width * 2**stage, f"{prefix}downsample-reduction", use_bias=False)
        ends.append((x, x := swin_stage(x, drop_rates, prefix)))
    return ends


def swin_stage(x: KerasTensor, drop_rates: Sequence[float], prefix: str) -> KerasTensor:
    """Eq. 3: blocks on plain and on shifted windows in turn."""
    channels = x.shape[-1]
    # OpenVINO cannot convert biased attention with a single head.
    heads = 2 if channels % HEAD_CHANNELS else max(channels // HEAD_CHANNELS, 2)
    for block, drop_rate in enumerate(drop_rates):
        name = f"{prefix}blocks-{block}-"
        y = linear(layer_norm(x, f"{name}norm1"), 3 * channels, f"{name}attn-qkv")
        y = WindowAttention(heads, shifted=bool(block % 2), name=f"{name}attn")(y)
        x = add_branch(x, linear(y, channels, f"{name}attn-proj"), drop_rate)
        y = linear(layer_norm(x, f"{name}norm2"), MLP_EXPANSION * channels, f"{name}mlp-fc1")
        x = add_branch(x, linear(gelu(y), channels, f"{name}mlp-fc2"), drop_rate)
    return x
