"""The encoder of MobileNetV4-Conv-Small (Qin et al., 2024), named as timm names it."""

from keras import KerasTensor, layers

from blocks_tf.conv import conv_norm, normalise
from blocks_tf.residual import ENCODER

# Each block's depthwise kernel before and after its expansion (0 for none), and that expansion.
STAGES = {
    96: ((5, 5, 3), *[(0, 3, 2)] * 4, (3, 0, 4)),
    128: ((3, 3, 6), (5, 5, 4), (0, 5, 4), (0, 5, 3), (0, 3, 4), (0, 3, 4)),
}


def mobilenet_v4_small(image: KerasTensor) -> list[KerasTensor]:
    """Feature maps at strides 2, 4, 8, 16 and 32."""
    features = [conv_norm(image, 32, 3, 2, (f"{ENCODER}conv_stem", f"{ENCODER}bn1"))]
    for stage, widths in enumerate(((32, 32), (96, 64))):
        x = features[-1]
        for block, (filters, kernel, stride) in enumerate(zip(widths, (3, 1), (2, 1), strict=True)):
            prefix = f"{ENCODER}blocks-{stage}-{block}-"
            x = conv_norm(x, filters, kernel, stride, (f"{prefix}conv", f"{prefix}bn1"))
        features.append(x)
    for stage, (filters, blocks) in enumerate(STAGES.items(), start=2):
        x = features[-1]
        for block, shape in enumerate(blocks):
            prefix = f"{ENCODER}blocks-{stage}-{block}-"
            y = _inverted_bottleneck(x, filters, *shape, 1 if block else 2, prefix)
            x = layers.Add()([x, y]) if block else y
        features.append(x)
    return features


def _inverted_bottleneck(
    x: KerasTensor, filters: int, first: int, middle: int, expansion: int, stride: int, prefix: str
) -> KerasTensor:
    wide = expansion * x.shape[-1]
    if first:
        x = _depthwise(x, first, 1, f"{prefix}dw_start-", relu=False)
    x = conv_norm(x, wide, 1, 1, (f"{prefix}pw_exp-conv", f"{prefix}pw_exp-bn"))
    if middle:
        x = _depthwise(x, middle, stride, f"{prefix}dw_mid-", relu=True)
    return conv_norm(x, filters, 1, 1, (f"{prefix}pw_proj-conv", f"{prefix}pw_proj-bn"), relu=False)


def _depthwise(x: KerasTensor, kernel: int, stride: int, prefix: str, relu: bool) -> KerasTensor:
    if stride > 1:
        x = layers.ZeroPadding2D(kernel // 2)(x)
    padding = "same" if stride == 1 else "valid"
    x = layers.DepthwiseConv2D(kernel, stride, padding, use_bias=False, name=f"{prefix}conv")(x)
    return normalise(x, f"{prefix}bn", relu)
