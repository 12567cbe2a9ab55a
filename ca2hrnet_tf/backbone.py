"""HRNetV2 (Wang et al., 2020): four parallel resolutions that exchange features."""

from collections.abc import Sequence

from keras import KerasTensor, layers

from blocks_tf.conv import conv_norm
from blocks_tf.residual import ENCODER, basic_block, bottleneck, numbered, sequential
from blocks_tf.resize import Upsample

# Without it each exchange drowns a branch's own signal in three unit-variance others.
EXCHANGE_GAIN = 0.3


def hrnet(
    image: KerasTensor, width: int, stem_width: int, modules: Sequence[int], blocks: int
) -> list[KerasTensor]:
    """Maps of `width` × 1, 2, 4 and 8 channels, at strides 4, 8, 16 and 32."""
    x = conv_norm(image, stem_width, 3, 2, numbered(ENCODER, 1))
    x = conv_norm(x, stem_width, 3, 2, numbered(ENCODER, 2))
    for block in range(blocks):
        x = bottleneck(x, stem_width, f"{ENCODER}layer1-{block}-")
    branches = [conv_norm(x, width, 3, 1, sequential(f"{ENCODER}transition1-0-"))]
    for level, count in enumerate(modules, start=1):
        names = sequential(f"{ENCODER}transition{level}-{level}-0-")
        branches.append(conv_norm(x, width * 2**level, 3, 2, names))
        for module in range(count):
            branches = _exchange_module(branches, blocks, f"{ENCODER}stage{level + 1}-{module}-")
        x = branches[-1]
    return branches


def _exchange_module(branches: list[KerasTensor], blocks: int, prefix: str) -> list[KerasTensor]:
    refined = []
    for level, x in enumerate(branches):
        for block in range(blocks):
            x = basic_block(x, x.shape[-1], f"{prefix}branches-{level}-{block}-")
        refined.append(x)
    fused = []
    for target, own in enumerate(refined):
        arrivals = [
            _resample(x, target - source, own.shape[-1], f"{prefix}fuse_layers-{target}-{source}-")
            for source, x in enumerate(refined)
        ]
        fused.append(layers.ReLU()(layers.Add()(arrivals)))
    return fused


def _resample(x: KerasTensor, halvings: int, filters: int, prefix: str) -> KerasTensor:
    """Brings one branch to another's size and width; negative `halvings` enlarge it."""
    if halvings == 0:
        return x
    if halvings < 0:
        x = conv_norm(x, filters, 1, 1, sequential(prefix), relu=False, gain=EXCHANGE_GAIN)
        return Upsample(2**-halvings, "nearest")(x)
    for step in range(halvings - 1):
        x = conv_norm(x, x.shape[-1], 3, 2, sequential(f"{prefix}{step}-"))
    names = sequential(f"{prefix}{halvings - 1}-")
    return conv_norm(x, filters, 3, 2, names, relu=False, gain=EXCHANGE_GAIN)
