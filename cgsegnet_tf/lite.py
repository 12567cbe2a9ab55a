"""CGSegNet-lite: the paper's ideas at a size that runs in real time on a CPU."""

import keras
from keras import KerasTensor, layers

from blocks_tf.conv import normalise
from blocks_tf.layer import Shape
from blocks_tf.lite import RESIDUAL_GAIN, enlarge, halve, merge, refine
from blocks_tf.resize import classify, padded_input
from cgsegnet_tf.ga import GA
from cgsegnet_tf.global_branch import transformer_layer
from cgsegnet_tf.hdf import HDF
from cgsegnet_tf.hog import HOG
from cgsegnet_tf.mac import MAC

HEADS = 4


def CGSegNetLite(
    num_classes: int = 7,
    input_shape: Shape = (None, None, 1),
    *,
    width: int = 16,
    depth: int = 2,
    name: str = "cgsegnet-lite",
) -> keras.Model:
    """Builds the network, which maps standardised frames to float32 logits of the same size.

    Args:
        num_classes: Output channels.
        input_shape: Height, width and channels; a side may be None.
        width: Channels at stride 2, a multiple of 4. All other widths follow from it.
        depth: Residual blocks in each stage from stride 8 on.
        name: The Keras model's name.

    >>> cgsegnet_tf.CGSegNetLite(num_classes=7).output_shape
    (None, None, None, 7)
    """
    image, padded = padded_input(input_shape)
    stem = halve(padded, width)
    detail = refine(halve(stem, 2 * width), 1)
    fine = refine(halve(detail, 4 * width), depth)
    local = refine(halve(fine, 6 * width), depth)
    wide = transformer_layer(refine(halve(local, 8 * width), depth), HEADS, pool=1)
    x = GA()(normalise(MAC(4 * width)([local, enlarge(wide, 4 * width)])))
    x = merge(x, fine, 3 * width)
    edges = normalise(HDF()([_hog_cells(padded), x]), relu=False, gain=RESIDUAL_GAIN)
    x = merge(merge(layers.Add()([x, edges]), detail, 2 * width), stem, width)
    return keras.Model(image, classify(x, image, num_classes, stride=2), name=name)


def _hog_cells(image: KerasTensor) -> KerasTensor:
    """A histogram for each 8×8 pixels, from the frame in grey at half its size."""
    # As a fixed convolution, since runtimes are slow to pool three channels.
    mean = keras.initializers.Constant(1 / (4 * image.shape[-1]))
    grey = layers.Conv2D(
        1,
        2,
        2,
        use_bias=False,
        kernel_initializer=mean,
        trainable=False,
        dtype="float32",
        name="hog_grey",
    )
    return HOG(cell=4, block=1)(grey(image))
