"""CA2HRNet-lite: the paper's ideas at a size that runs in real time on a CPU."""

import keras
from keras import KerasTensor, layers

from blocks_tf.layer import Shape
from blocks_tf.lite import enlarge, halve, merge, refine
from blocks_tf.resize import classify, padded_input
from ca2hrnet_tf.backbone import EXCHANGE_GAIN
from ca2hrnet_tf.eca import EfficientChannelAttention
from ca2hrnet_tf.model import c2ba2m2


def CA2HRNetLite(
    num_classes: int = 2,
    input_shape: Shape = (None, None, 3),
    *,
    width: int = 16,
    depth: int = 2,
    name: str = "ca2hrnet-lite",
) -> keras.Model:
    """Builds the network, which maps standardised frames to float32 logits of the same size.

    Args:
        num_classes: Output channels, the background included.
        input_shape: Height, width and channels; a side may be None.
        width: Channels at stride 2, a multiple of 4. All other widths follow from it.
        depth: Residual blocks at the start of each coarser branch.
        name: The Keras model's name.

    >>> ca2hrnet_tf.CA2HRNetLite(num_classes=2).output_shape
    (None, None, None, 2)
    """
    image, padded = padded_input(input_shape)
    stem = halve(padded, width)
    detail = refine(halve(stem, 2 * width), 1)
    fine = refine(halve(detail, 4 * width), depth)
    fine, middle = _exchange(fine, refine(halve(fine, 6 * width), depth))
    coarse = refine(halve(middle, 8 * width), depth)
    # Only the coarse branches get C2BA2M2, whose wide kernels are cheap on small maps.
    x = merge(c2ba2m2(coarse), c2ba2m2(middle), 4 * width)
    x = merge(merge(x, fine, 3 * width), detail, 2 * width)
    x = merge(EfficientChannelAttention()(x), stem, width)
    return keras.Model(image, classify(x, image, num_classes, stride=2), name=name)


def _exchange(fine: KerasTensor, coarse: KerasTensor) -> tuple[KerasTensor, KerasTensor]:
    """HRNet's fusion between two neighbouring branches."""
    fine = refine(layers.Add()([fine, enlarge(coarse, fine.shape[-1], EXCHANGE_GAIN)]), 1)
    arrival = halve(fine, coarse.shape[-1], relu=False, gain=EXCHANGE_GAIN)
    return fine, layers.ReLU()(layers.Add()([coarse, arrival]))
