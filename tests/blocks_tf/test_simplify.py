"""Each rewrite against the plain form."""

import keras
import pytest
from keras import layers

from blocks_tf.conv import conv, conv_norm, normalise
from blocks_tf.resize import Upsample
from blocks_tf.simplify import simplified
from tests.equations import assert_close, features, with_random_weights


def rewritten(build):
    image, frames = keras.Input((None, None, 4)), features(4, size=(16, 24))
    plain = with_random_weights(keras.Model(image, build(image)), frames)
    simple = simplified(plain)
    assert_close(simple(frames), plain(frames))
    return [type(layer) for layer in simple.layers]


@pytest.mark.parametrize(("stride", "bias"), [(1, False), (2, True)])
def test_a_norm_folds_into_its_convolution(stride, bias):
    kinds = rewritten(lambda x: normalise(conv(x, 6, 3, stride, use_bias=bias)))
    assert layers.BatchNormalization not in kinds


def test_a_norm_after_an_activation_stays():
    kinds = rewritten(lambda x: normalise(layers.Conv2D(6, 1, activation="relu")(x)))
    assert layers.BatchNormalization in kinds


def test_a_convolution_with_two_readers_keeps_both():
    assert (
        rewritten(lambda x: layers.Add()([y := conv(x, 6, 3), normalise(y)])).count(layers.Conv2D)
        == 2
    )


def pyramid(x, kernel):
    half = conv(x, 6, 3, 2)
    parts = [Upsample(2, "nearest")(half), Upsample(4)(conv(half, 8, 3, 2)), x]
    return conv_norm(layers.Concatenate()(parts), 5, kernel)


def test_a_projection_moves_ahead_of_upsampling_and_a_wider_kernel_does_not():
    assert layers.Add in rewritten(lambda x: pyramid(x, 1))
    assert layers.Add not in rewritten(lambda x: pyramid(x, 3))
