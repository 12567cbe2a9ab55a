"""`predict`'s quicker way must give what the exported graph gives."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.transform import resize

from blocks_tf.resize import classify, padded_input
from marineseg import Prediction
from marineseg.engines.engine import Engine
from marineseg.engines.opening import open_engine
from marineseg.engines.serving import Serving
from marineseg.engines.tensorflow_engines import KerasEngine
from marineseg.exporting.converters import write_openvino
from marineseg.exporting.parity import measure_agreement
from marineseg.metrics import logits as by_map
from marineseg.metrics.enlarged import Enlarged
from marineseg.runtime.prefetching import map_ahead
from tests import support
from tests.equations import assert_close, softmax


@given(st.integers(1, 9), st.integers(1, 300), st.integers(1, 700), st.integers(0, 99))
def test_class_maps_give_numpys_argmax_and_softmax_ties_included(classes, height, width, seed):
    logits = np.random.default_rng(seed).integers(-2, 3, (height, width, classes)).astype("f4")
    by_class = list(np.moveaxis(logits, -1, 0))
    assert np.array_equal(by_map.argmax(by_class), logits.argmax(-1))
    assert np.abs(np.moveaxis(by_map.softmax(by_class), 0, -1) - softmax(logits)).max() < 1e-6


@given(st.integers(2, 7), st.tuples(*[st.integers(30, 400)] * 2), st.integers(0, 99))
def test_logits_enlarged_on_demand_equal_scikit_images(classes, extent, seed):
    random = np.random.default_rng(seed)
    maps = resize(random.normal(0, 4, (classes, 2, 3)), (classes, 60, 80), mode="edge").astype("f4")
    top, left = random.integers(0, 9, 2).tolist()
    size = extent[0] - top - 3, extent[1] - left - 5
    whole = resize(maps, (classes, *extent), order=1, mode="edge", anti_aliasing=False)
    expected, found = whole[:, top:-3, left:-5], Enlarged(maps, size, extent, (top, left))
    chosen = np.take_along_axis(expected, found.mask()[None], 0)[0]
    rows, columns = random.integers(size, size=(600, 2)).T
    assert np.abs(chosen - expected.max(0)).max() < 0.01
    assert np.abs(np.array(found.at(rows, columns)) - expected[:, rows, columns]).max() < 0.02
    assert np.abs(np.array(found) - expected).max() < 1e-3


@pytest.mark.parametrize("threads", [1, 3])
def test_work_on_several_threads_keeps_its_order_and_its_errors(threads):
    results = map_ahead(lambda n: sum(range(9999 * (n % 3))) * 0 + 1 / n, range(-40, 9), threads)
    assert [next(results) for _ in range(40)] == [1 / n for n in range(-40, 0)]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_an_engine_may_differ_only_where_the_reference_is_torn():
    card, frame = support.card(("background", "ship"), (32, 32)), np.zeros((1, 4), np.uint8)
    margins = np.float32([[-3, -0.05, 0.05, 3]])
    wanted = Prediction(frame, np.uint8(margins > 0), [0 * margins, margins], card)
    reference = SimpleNamespace(card=card, predict=lambda _: wanted)
    for tie, pixels in ((0, 0), (0.1, 0.5)):
        opposite = [lambda _: replace(wanted, mask=1 - wanted.mask)]
        assert measure_agreement(opposite, reference, [(frame, None)], tie)[0].pixels == pixels


def test_a_probability_of_zero_gives_a_finite_logit():
    assert np.isfinite(by_map.to_logits(np.array([[[0, 1]]], np.float32))).all()


def brightness_network(channels):
    """Bright is a ship, dark a buoy, and the rest background."""
    image, padded = padded_input((None, None, channels))
    network = keras.Model(image, classify(keras.layers.AveragePooling2D(2)(padded), image, 3, 2))
    kernel = np.tile([0, 2.5, -2.5], (1, 1, channels, 1)) / channels
    network.get_layer("classifier").set_weights([kernel, np.array([2, 0, 0])])
    return network


def speckled(size, channels, bits):
    random, side = np.random.default_rng(0), min(size) // 10
    frame = random.integers(105, 125, (*size, channels))
    for level in (180, 255, 50, 185, 45, 0, 175):
        top, left = random.integers(np.array(size) - side)
        frame[top : top + side, left : left + side] = level
    return (frame * 2 ** (bits - 8)).astype(f"uint{bits}")


@pytest.mark.parametrize(
    ("channels", "bits", "size"),
    [(3, 8, (128, 192)), (1, 8, (131, 205)), (1, 16, (96, 190)), (3, 8, (90, 250))],
)
def test_the_bare_network_with_opencv_equals_the_graph(channels, bits, size, tmp_path):
    card = support.card(("background", "ship", "buoy"), size, channels=channels, bits=bits)
    serving = Serving(brightness_network(channels), card, batch=1)
    write_openvino(serving, tmp_path, ())
    engine, reference = open_engine(tmp_path), KerasEngine(serving)
    if (maps := Path("/proc/self/maps")).exists():
        assert str(tmp_path) not in maps.read_text(), "Windows could not move the folder"
    for frame_size, tolerance in ((size, 1e-3), ((size[0], 70), 1e-3), ((301, 333), 0.03)):
        frame = speckled(frame_size, channels, bits)
        expected = reference.predict(frame)
        for found in (engine.predict(frame), Engine.predict(engine, frame)):
            assert expected.mask.any() and np.mean(found.mask == expected.mask) > 0.9995
            assert_close(found.probabilities, expected.probabilities, tolerance)
    frames, quick = [np.roll(frame, 7 * n, axis=1) for n in range(12)], engine.for_throughput()
    for one, found in zip(frames, list(map_ahead(quick.predict, frames, 4)), strict=True):
        assert_close(found.probabilities, engine.predict(one).probabilities, 1e-5)
    assert engine.for_throughput() is quick, "it should be compiled once"
    assert engine._network.output().shape[2] < size[0]
