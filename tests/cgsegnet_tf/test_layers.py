import itertools

import numpy as np
import pytest

from cgsegnet_tf import GA, HDF, MAC, CGSegNet, PooledSelfAttention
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
from tests.support import tiny

X, Y = features(), features(12, seed=1)


def test_mac_follows_equations_14_and_15():
    layer = with_random_weights(MAC(8), [X, Y])
    joined = np.concatenate([X, Y], -1)
    scales = [
        conv(joined, kernel, rate) for kernel, rate in zip(layer.kernels, (1, 1, 4, 8), strict=True)
    ]
    assert [kernel.shape[0] for kernel in layer.kernels] == [1, 3, 3, 3]
    assert_close(layer([X, Y]), np.concatenate(scales, -1))


@pytest.mark.parametrize("gated", [False, True])
def test_ga_follows_equation_16(gated):
    layer = with_random_weights(GA(gated), X)
    whole = mlp(pooled(X), layer.global_squeeze, layer.global_excite)
    g2 = sigmoid(whole + mlp(X, layer.local_squeeze, layer.local_excite))
    assert_close(layer(X), X * g2 if gated else g2)


def test_hdf_follows_equations_18_to_20():
    layer = with_random_weights(HDF(), [Y, X])

    def average(x):
        box = np.tile(np.eye(x.shape[-1]), (3, 3, 1, 1))
        return conv(x, box) / conv(np.ones_like(x), box)

    h1 = affine(np.concatenate([average(affine(X, layer.deep_to_hog)), Y], -1), layer.enhance_hog)
    d1 = affine(np.concatenate([average(affine(Y, layer.hog_to_deep)), X], -1), layer.enhance_deep)
    assert_close(
        layer([Y, X]), affine(np.concatenate([sigmoid(h1), sigmoid(d1), d1 * h1], -1), layer.fuse)
    )


def test_attention_follows_equations_2_and_3():
    layer = with_random_weights(PooledSelfAttention(heads=2, pool=2), X)
    coarse = X.reshape(2, 5, 2, 6, 2, 16).mean((2, 4))
    q, k, v = (
        np.split(tokens.reshape(2, -1, 16), 2, -1)
        for tokens in (affine(X, layer.query), conv(coarse, layer.key), affine(coarse, layer.value))
    )
    heads = [softmax(q[i] @ k[i].swapaxes(1, 2) / np.sqrt(8)) @ v[i] for i in range(2)]
    assert_close(layer(X), affine(np.concatenate(heads, -1).reshape(X.shape), layer.merge))


def test_default_network_has_the_papers_size():
    assert CGSegNet().count_params() == pytest.approx(36e6, rel=0.15)


def test_every_row_of_tables_3_and_4_is_a_different_working_network():
    subsets = [c for n in (1, 2, 3) for c in itertools.combinations(("local", "global", "hog"), n)]
    rows = [{"branches": subset} for subset in subsets]
    rows += [
        {key: way} for key in ("branch_fusion", "hog_fusion") for way in ("add", "concat", "cbam")
    ]
    sizes = set()
    for row in rows:
        network = CGSegNet(**tiny("cgsegnet"), **row)
        logits = np.asarray(network(features(1, size=(33, 70))))
        assert logits.shape == (2, 33, 70, 7) and np.isfinite(logits).all()
        sizes.add(network.count_params())
    assert len(sizes) == 13


def test_the_local_branch_can_shrink_by_max_pooling_with_the_same_weights():
    strided, pooling = (
        CGSegNet(2, width=16, branches=["local"], max_pooling=own) for own in (False, True)
    )
    pooling.set_weights(strided.get_weights())
    stages = [layer for layer in pooling.layers if layer.name.startswith("encoder-layer")]
    assert {getattr(layer, "strides", (1, 1)) for layer in stages} == {(1, 1)}
    assert pooling(features(1, size=(40, 50))).shape == (2, 40, 50, 2)
