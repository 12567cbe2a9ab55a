"""The paper's two fusions, and the plain ones that its Table 4 puts in their place."""

from collections.abc import Sequence

from keras import KerasTensor, layers

from blocks_tf.cbam import ChannelAttention, SpatialAttention
from blocks_tf.conv import conv_norm, normalise
from cgsegnet_tf.ga import GA
from cgsegnet_tf.hdf import HDF
from cgsegnet_tf.mac import MAC

PLAIN_FUSIONS = ("add", "concat", "cbam")


def fuse_branches(
    local: Sequence[KerasTensor], wide: Sequence[KerasTensor], method: str, gated: bool
) -> list[KerasTensor]:
    """Fuses the local and the global branch at each stage, by AMF or a plain method."""
    if method != "amf":
        return [_plain(z, x, z.shape[-1], method) for z, x in zip(local, wide, strict=True)]
    fused: list[KerasTensor] = []
    for z, x in zip(local, wide, strict=True):
        filters = z.shape[-1]
        aligned = GA(gated)(normalise(MAC(filters)([z, x])))
        # Eq. 17. The first stage starts from X₁, which already has its size.
        if fused:
            carried = layers.MaxPooling2D(2)(conv_norm(fused[-1], filters // 2, 3))
        else:
            carried = conv_norm(x, filters, 3)
        fused.append(layers.Concatenate()([conv_norm(carried, filters, 3), aligned]))
    return fused


def fuse_hog(hog: KerasTensor, deep: KerasTensor, method: str) -> KerasTensor:
    """Fuses HOG and decoded features, by HDF or a plain method."""
    if method == "hdf":
        return normalise(HDF()([hog, deep]))
    return _plain(hog, deep, deep.shape[-1], method)


def _plain(first: KerasTensor, second: KerasTensor, filters: int, method: str) -> KerasTensor:
    if method == "add":
        return layers.Add()([conv_norm(first, filters, 1), conv_norm(second, filters, 1)])
    x = conv_norm(layers.Concatenate()([first, second]), filters, 1)
    return SpatialAttention()(ChannelAttention()(x)) if method == "cbam" else x
