"""The CA2HRNet builder, which also makes the three HRNets that its paper compares with."""

from collections.abc import Callable, Sequence

import keras
from keras import KerasTensor, layers

from blocks_tf.cbam import ChannelAttention
from blocks_tf.conv import conv_norm
from blocks_tf.layer import Shape
from blocks_tf.resize import Upsample, classify, padded_input
from ca2hrnet_tf.backbone import hrnet
from ca2hrnet_tf.coordinate_attention import CoordinateAttention
from ca2hrnet_tf.eca import EfficientChannelAttention
from ca2hrnet_tf.spatial_attention import MultiKernelSpatialAttention
from ca2hrnet_tf.squeeze_excitation import SqueezeExcitation
from ca2hrnet_tf.weight_fusion import AdaptiveWeightFusion


def c2ba2m2(x: KerasTensor) -> KerasTensor:
    """The paper's combined attention: by channel and by position, mixed adaptively."""
    return AdaptiveWeightFusion()([x, ChannelAttention()(x), MultiKernelSpatialAttention()(x)])


ATTENTIONS: dict[str, Callable[[KerasTensor], KerasTensor]] = {
    "c2ba2m2": c2ba2m2,
    "se": lambda x: SqueezeExcitation()(x),
    "ca": lambda x: CoordinateAttention()(x),
    "none": lambda x: x,
}


def CA2HRNet(
    num_classes: int = 2,
    input_shape: Shape = (None, None, 3),
    *,
    width: int = 32,
    stem_width: int = 64,
    modules: Sequence[int] = (1, 4, 3),
    blocks: int = 4,
    attention: str = "c2ba2m2",
    eca: bool = True,
    name: str = "ca2hrnet",
) -> keras.Model:
    """Builds the network. The defaults are the paper's, on HRNetV2-W32.

    It maps standardised frames of any size to float32 logits of the same size.

    Args:
        num_classes: Output channels, the background included.
        input_shape: Height, width and channels; a side may be None.
        width: Channels of the finest branch, a multiple of 4. Each coarser one doubles it.
        stem_width: Channels of the stem and inside the bottlenecks.
        modules: Exchange modules in stages 2, 3 and 4.
        blocks: Residual blocks in stage 1 and in each branch of each module.
        attention: What follows each branch: "c2ba2m2", "se", "ca" or "none".
        eca: Whether efficient channel attention precedes the classifier.
        name: The Keras model's name.

    >>> ca2hrnet_tf.CA2HRNet(num_classes=2, width=8, modules=(1, 1, 1), blocks=1).output_shape
    (None, None, None, 2)
    """
    if attention not in ATTENTIONS:
        raise ValueError(f"attention is {attention!r}; choose from {', '.join(ATTENTIONS)}")
    image, padded = padded_input(input_shape)
    branches = hrnet(padded, width, stem_width, modules, blocks)
    finest, *coarser = (ATTENTIONS[attention](branch) for branch in branches)
    enlarged = [Upsample(2**level)(branch) for level, branch in enumerate(coarser, start=1)]
    x = layers.Concatenate()([finest, *enlarged])
    x = conv_norm(x, x.shape[-1], 1)
    if eca:
        x = EfficientChannelAttention()(x)
    return keras.Model(image, classify(x, image, num_classes, stride=4), name=name)
