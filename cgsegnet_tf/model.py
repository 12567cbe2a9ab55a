"""The CGSegNet builder, which also makes every row of its paper's ablations."""

from collections.abc import Collection, Sequence

import keras
from keras import KerasTensor, layers

from blocks_tf.conv import conv_norm
from blocks_tf.layer import Shape
from blocks_tf.resize import Upsample, classify, padded_input
from blocks_tf.resnet import resnet
from cgsegnet_tf.fusion import PLAIN_FUSIONS, fuse_branches, fuse_hog
from cgsegnet_tf.global_branch import transformer
from cgsegnet_tf.hog import HOG

BRANCHES = ("local", "global", "hog")


def CGSegNet(
    num_classes: int = 7,
    input_shape: Shape = (None, None, 1),
    *,
    width: int = 64,
    local_depths: Sequence[int] = (2, 2, 2, 2),
    global_depths: Sequence[int] = (2, 2, 2, 3),
    branches: Collection[str] = BRANCHES,
    branch_fusion: str = "amf",
    hog_fusion: str = "hdf",
    gated: bool = True,
    signed_hog: bool = False,
    max_pooling: bool = False,
    name: str = "cgsegnet",
) -> keras.Model:
    """Builds the network. The defaults have the paper's size.

    It maps standardised frames of any size to float32 logits of the same size.

    Args:
        num_classes: Output channels.
        input_shape: Height, width and channels; a side may be None.
        width: Channels at stride 4, a multiple of 4. All other widths follow from it.
        local_depths: Residual blocks in each stage of the local branch.
        global_depths: Transformer layers in each stage of the global branch.
        branches: Any of "local", "global" and "hog" (Table 3).
        branch_fusion: "amf", "add", "concat" or "cbam" (Table 4).
        hog_fusion: "hdf", "add", "concat" or "cbam" (Table 4).
        gated: Whether GA passes on its input times its sigmoid, or the sigmoid alone.
        signed_hog: 18 bins over 360° in place of 9 over 180°.
        max_pooling: Whether the local branch shrinks by max-pooling, as in section 3.2, or by the
            strides that ImageNet weights were trained with.
        name: The Keras model's name.

    >>> cgsegnet_tf.CGSegNet(num_classes=7, width=8).output_shape
    (None, None, None, 7)
    """
    _check("branches", branches, BRANCHES)
    _check("branch_fusion", [branch_fusion], ("amf", *PLAIN_FUSIONS))
    _check("hog_fusion", [hog_fusion], ("hdf", *PLAIN_FUSIONS))
    image, padded = padded_input(input_shape)
    local = resnet(padded, width, local_depths, max_pooling) if "local" in branches else []
    wide = transformer(padded, width, global_depths) if "global" in branches else []
    stages = fuse_branches(local, wide, branch_fusion, gated) if local and wide else local or wide
    if not stages:
        x = _decode(_pyramid(_hog_map(padded, signed_hog), width), width)
    elif "hog" in branches:
        x = fuse_hog(_hog_map(padded, signed_hog), _decode(stages, width), hog_fusion)
    else:
        x = _decode(stages, width)
    return keras.Model(image, classify(x, image, num_classes, stride=4), name=name)


def _check(setting: str, values: Collection[str], choices: Sequence[str]) -> None:
    if not values or not set(values) <= set(choices):
        raise ValueError(f"{setting} is {values!r}; choose from {', '.join(choices)}")


def _hog_map(image: KerasTensor, signed: bool) -> KerasTensor:
    """HOG blocks at stride 4, each over the pixels that it describes."""
    blocks = Upsample(2)(HOG(signed)(image))
    # Block centres start one cell in from the border: half a block's step on each side.
    return layers.ZeroPadding2D(1)(blocks)


def _pyramid(x: KerasTensor, width: int) -> list[KerasTensor]:
    """Four stages from HOG alone, for the row of Table 3 that has no deep branch."""
    stages = [conv_norm(x, width, 3)]
    for _ in range(3):
        stages.append(conv_norm(stages[-1], width, 3, stride=2))
    return stages


def _decode(stages: Sequence[KerasTensor], width: int) -> KerasTensor:
    """Merges the stages from the coarsest down to stride 4."""
    x = conv_norm(stages[-1], width, 1)
    for stage in reversed(stages[:-1]):
        x = conv_norm(layers.Add()([Upsample(2)(x), conv_norm(stage, width, 1)]), width, 3)
    return x
