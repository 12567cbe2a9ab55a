import numpy as np
import pytest

import ca2hrnet_tf as package
from tests.equations import (
    affine,
    assert_close,
    conv,
    features,
    mlp,
    pooled,
    sigmoid,
    softmax,
    with_random_weights,
)

X = features()


def test_channel_attention():
    layer = with_random_weights(package.ChannelAttention(), X)
    scores = sum(
        mlp(pooled(X, reduce), layer.squeeze, layer.excite) for reduce in (np.mean, np.max)
    )
    assert_close(layer(X), X * sigmoid(scores))


def test_spatial_attention_follows_equations_1_to_3():
    layer = with_random_weights(package.MultiKernelSpatialAttention(), X)
    assert [kernel.shape[0] for kernel in layer.kernels] == [3, 5, 7, 9]
    joined = np.concatenate(list(map(conv, np.split(X, 4, -1), layer.kernels)), -1)
    summary = np.stack([joined.max(-1), joined.mean(-1)], -1)
    assert_close(layer(X), X * sigmoid(conv(summary, layer.gate_kernel)))


def test_weight_fusion():
    inputs = [X, features(seed=1), features(seed=2)]
    layer = with_random_weights(package.AdaptiveWeightFusion(), inputs)
    share = softmax(affine(pooled(X), layer.score))[..., :1]
    assert_close(layer(inputs), share * inputs[1] + (1 - share) * inputs[2])


def test_eca_has_kernel_5_at_480_channels():
    x = features(480)
    layer = with_random_weights(package.EfficientChannelAttention(), x)
    scores = [np.correlate(means, layer.kernel.numpy(), "same") for means in x.mean((1, 2))]
    assert layer.kernel.shape == (5,)
    assert_close(layer(x), x * sigmoid(np.array(scores))[:, None, None])


def test_squeeze_excitation():
    layer = with_random_weights(package.SqueezeExcitation(), X)
    assert_close(layer(X), X * sigmoid(mlp(pooled(X), layer.squeeze, layer.excite)))


def test_coordinate_attention():
    layer = with_random_weights(package.CoordinateAttention(), X)
    gain, shift, mean, variance = layer.norm.get_weights()

    def gate(axis, weights):
        y = conv(X.mean(axis, keepdims=True), layer.squeeze)
        y = (y - mean) / np.sqrt(variance + 1e-5) * gain + shift
        return sigmoid(affine(y * np.clip(y + 3, 0, 6) / 6, weights))

    assert_close(layer(X), X * gate(2, layer.row_gate) * gate(1, layer.column_gate))


def test_plain_network_has_the_published_size():
    network = package.CA2HRNet(attention="none", eca=False)
    assert network.count_params() == pytest.approx(29.6e6, rel=0.005)
