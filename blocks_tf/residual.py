"""Residual blocks (He et al., 2016), named as timm names them so that its weights load."""

from keras import KerasTensor, layers

from blocks_tf.conv import conv_norm

# Layers under this prefix take ImageNet weights. The rest of the name is timm's, "-" for ".".
ENCODER = "encoder-"
# A block that starts close to the identity lets a deep network learn from its first steps.
RESIDUAL_GAIN = 0.1


def numbered(prefix: str, number: int) -> tuple[str, str]:
    """The names of the pair `convN`, `bnN`."""
    return f"{prefix}conv{number}", f"{prefix}bn{number}"


def sequential(prefix: str) -> tuple[str, str]:
    """The names of a convolution and its normalisation in a `torch.nn.Sequential`."""
    return f"{prefix}0", f"{prefix}1"


def basic_branch(x: KerasTensor, filters: int, prefix: str, stride: int = 1) -> KerasTensor:
    y = conv_norm(x, filters, 3, stride, numbered(prefix, 1))
    return conv_norm(y, filters, 3, 1, numbered(prefix, 2), relu=False, gain=RESIDUAL_GAIN)


def basic_block(x: KerasTensor, filters: int, prefix: str, stride: int = 1) -> KerasTensor:
    return add_shortcut(x, basic_branch(x, filters, prefix, stride), prefix, stride)


def bottleneck(
    x: KerasTensor, filters: int, prefix: str, stride: int = 1, rate: int = 1
) -> KerasTensor:
    y = conv_norm(x, filters, 1, 1, numbered(prefix, 1))
    y = conv_norm(y, filters, 3, stride, numbered(prefix, 2), rate=rate)
    y = conv_norm(y, 4 * filters, 1, 1, numbered(prefix, 3), relu=False, gain=RESIDUAL_GAIN)
    return add_shortcut(x, y, prefix, stride)


def basic_stage(
    x: KerasTensor, filters: int, depth: int, prefix: str, stride: int = 1
) -> KerasTensor:
    for block in range(depth):
        x = basic_block(x, filters, f"{prefix}{block}-", 1 if block else stride)
    return x


def add_shortcut(x: KerasTensor, y: KerasTensor, prefix: str, stride: int = 1) -> KerasTensor:
    if stride > 1 or x.shape[-1] != y.shape[-1]:
        x = conv_norm(x, y.shape[-1], 1, stride, sequential(f"{prefix}downsample-"), relu=False)
    return layers.ReLU()(layers.Add()([x, y]))
