"""The baselines' own layers, against loops that follow their papers."""

import math

import numpy as np
import pytest
from scipy import ndimage

from blocks_tf.attention import MapAttention
from blocks_tf.deformable import DeformableConv
from blocks_tf.patches import FromPatches, ToPatches
from blocks_tf.pyramids import GridMean
from blocks_tf.windows import WindowAttention
from tests.equations import affine, assert_close, features, sigmoid, softmax, with_random_weights


@pytest.mark.parametrize("size", [(14, 21), (9, 16), (5, 8)])
@pytest.mark.parametrize("shifted", [False, True])
def test_a_pixel_attends_to_the_real_pixels_of_its_window(size, shifted):
    x = features(3 * 4, size=size)
    layer = with_random_weights(WindowAttention(2, shifted), x)
    table = np.asarray(layer.position_bias).reshape(13, 13, 2)
    places = np.indices(size).reshape(2, -1).T
    windows = (places - [3 * (shifted and side > 7) for side in size]) // 7
    queries, keys, values = np.moveaxis(x.reshape(2, -1, 3, 2, 2), 2, 0)
    expected = np.zeros_like(queries)
    for pixel, place in enumerate(places):
        near = (windows == windows[pixel]).all(1)
        scores = np.einsum("bhc,bkhc->bhk", queries[:, pixel], keys[:, near]) / math.sqrt(2)
        scores += table[tuple((place - places[near] + 6).T)].T
        expected[:, pixel] = np.einsum("bhk,bkhc->bhc", softmax(scores), values[:, near])
    assert_close(layer(x), expected.reshape(2, *size, 4))


@pytest.mark.parametrize("scaled", [False, True])
def test_map_attention(scaled):
    maps = [features(4), features(4, 1, (3, 5)), features(6, 2, (3, 5))]
    queries, keys, values = (x.reshape(2, -1, x.shape[-1]) for x in maps)
    expected = softmax(queries @ keys.swapaxes(1, 2) / (2 if scaled else 1)) @ values
    assert_close(MapAttention(scaled=scaled)(maps), expected.reshape(2, 10, 12, 6))


@pytest.mark.parametrize("bins", [1, 3, 6])
def test_grid_mean_has_pytorchs_bins(bins):
    x = features(3, size=(4, 11))

    def cuts(side):
        return [slice(i * side // bins, math.ceil((i + 1) * side / bins)) for i in range(bins)]

    expected = [[x[:, rows, columns].mean((1, 2)) for columns in cuts(11)] for rows in cuts(4)]
    assert_close(GridMean(bins)(x), np.moveaxis(expected, 2, 0))


@pytest.mark.parametrize(("rows", "columns"), [(3, 1), (1, 3)])
def test_deformable_taps_read_where_scipy_does(rows, columns):
    x = features(4)
    layer = with_random_weights(DeformableConv(rows, columns), x)
    kernel = np.asarray(layer.steering_kernel)
    steering = np.asarray(layer.steering_bias) + sum(
        ndimage.shift(x, (0, rows // 2 - i, columns // 2 - j, 0), order=0) @ kernel[i, j]
        for i, j in np.ndindex(rows, columns)
    )
    batch, row, column, channel = np.indices(x.shape)
    taps = []
    for tap, (i, j) in enumerate(np.ndindex(rows, columns)):
        down, across, weight = (steering[..., [3 * part + tap]] for part in range(3))
        places = batch, row + i - rows // 2 + down, column + j - columns // 2 + across, channel
        read = ndimage.map_coordinates(x, places, order=1, mode="grid-constant")
        taps.append(read * sigmoid(weight))
    assert_close(layer(x), affine(np.concatenate(taps, -1), layer.mix))


@pytest.mark.parametrize("grid", [3, 10])
@pytest.mark.parametrize("size", [(30, 60), (7, 13), (1, 2)])
def test_patches_cover_any_map_and_join_again(grid, size):
    x = features(2, size=size)
    patches, peaks = ToPatches(grid)(x)
    assert_close(FromPatches()([patches, np.ones_like(peaks), x]), x)
    assert_close(np.max(peaks, (1, 2)), x.max((1, 2)))


def test_each_patch_gets_its_own_gate():
    x = features(2, size=(6, 9))
    patches, peaks = ToPatches(3)(x)
    expected = x.reshape(2, 3, 2, 3, 3, 2).max((2, 4))
    assert_close(peaks, expected)
    assert_close(FromPatches()([patches, peaks, x]), x * expected.repeat(2, 1).repeat(3, 2))
