"""Convolution, normalisation and activation, the unit that every network here is made of."""

from keras import KerasTensor, initializers, layers

# Keras's 0.99 needs hundreds of steps to forget its start, which ruins short runs.
NORM_MOMENTUM = 0.9
NORM_EPSILON = 1e-5


def normalise(
    x: KerasTensor, name: str | None = None, relu: bool = True, gain: float = 1.0
) -> KerasTensor:
    """Batch normalisation whose scale starts at `gain`, then an optional ReLU."""
    x = layers.BatchNormalization(
        momentum=NORM_MOMENTUM,
        epsilon=NORM_EPSILON,
        gamma_initializer=initializers.Constant(gain),
        name=name,
    )(x)
    return layers.ReLU()(x) if relu else x


def conv(
    x: KerasTensor,
    filters: int,
    kernel: int,
    stride: int = 1,
    name: str | None = None,
    use_bias: bool = False,
    rate: int = 1,
) -> KerasTensor:
    """A convolution padded evenly on all sides, as in PyTorch.

    At stride 2 Keras's "same" pads one side only, which would spoil imported weights.
    """
    if stride > 1 and kernel > 1:
        x = layers.ZeroPadding2D(kernel // 2)(x)
    elif stride > 1 and x.shape[-1] % 16:
        # On such narrow maps, oneDNN's gradient of a strided 1×1 convolution corrupts memory.
        x, stride = layers.MaxPooling2D(1, stride)(x), 1
    return layers.Conv2D(
        filters,
        kernel,
        strides=stride,
        padding="same" if stride == 1 else "valid",
        dilation_rate=rate,
        use_bias=use_bias,
        kernel_initializer="he_uniform",
        name=name,
    )(x)


def conv_norm(
    x: KerasTensor,
    filters: int,
    kernel: int,
    stride: int = 1,
    names: tuple[str | None, str | None] = (None, None),
    relu: bool = True,
    gain: float = 1.0,
    rate: int = 1,
) -> KerasTensor:
    """Convolution, batch normalisation and an optional ReLU; `names` names the first two."""
    return normalise(conv(x, filters, kernel, stride, names[0], rate=rate), names[1], relu, gain)


def layer_norm(x: KerasTensor, name: str | None = None) -> KerasTensor:
    return layers.LayerNormalization(epsilon=NORM_EPSILON, name=name)(x)


def max_pool(x: KerasTensor) -> KerasTensor:
    """PyTorch's 3×3 pooling at stride 2. After a ReLU, zero padding cannot change a maximum."""
    return layers.MaxPooling2D(3, strides=2)(layers.ZeroPadding2D(1)(x))


def spatial_conv(x: KerasTensor, filters: int, separable: bool, rate: int = 1) -> KerasTensor:
    """A 3×3 `conv_norm`, or its depthwise separable form (Chollet, 2017)."""
    if not separable:
        return conv_norm(x, filters, 3, rate=rate)
    x = layers.DepthwiseConv2D(3, padding="same", dilation_rate=rate, use_bias=False)(x)
    return conv_norm(x, filters, 1)
