from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_tools import InputError
from data_tools.images import read_image
from data_tools.levels import conform, standardise
from marineseg.inference.sources.stacks import read_pages
from tests.support import save, scene

IMAGE, MASK = scene(0)
GREY = IMAGE[..., :1]


def scores(frame):
    return standardise(frame.astype(np.float32), 16)


def test_a_narrow_thermal_range_gets_full_contrast():
    frame = read_image(save(Path("a.tiff"), 7000 + 40 * MASK.astype(np.uint16)))
    assert frame.max() == 7080 and np.unique(conform(frame, 3, 8)).tolist() == [0, 128, 255]


@pytest.mark.parametrize("depth", [10, 12, 14, 16])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_deep_colour_reads_as_its_eight_bit_form(depth, name):
    cv2.imwrite(name, IMAGE[..., ::-1].astype(np.uint16) << (depth - 8))
    assert np.array_equal(conform(read_image(Path(name)), 3, 8), IMAGE)


@pytest.mark.parametrize(
    ("kind", "gain", "offset"),
    [("i2", 4, -600), ("i4", 1, 100_000), ("i4", 10**6, -(10**8)), ("f4", 0.01, -1)],
)
def test_signed_32_bit_and_float_frames_keep_their_contrast(kind, gain, offset):
    cv2.imwrite("a.tif", (GREY.astype(float) * gain + offset).astype(kind))
    assert (
        np.abs(scores(read_image(Path("a.tif"))) - (GREY - GREY.mean()) / GREY.std()).max() < 1e-3
    )


@given(st.integers(0, 999), st.integers(1, 50), st.sampled_from([0, 16383, 65535]))
def test_hot_and_dead_pixels_change_nothing_else(seed, count, level):
    clean = 7000 + scene(seed)[0][..., :1].astype(np.uint16)
    spoilt = clean.copy()
    spoilt.flat[np.random.default_rng(seed).choice(clean.size, count)] = level
    rest = spoilt == clean
    expected = (clean[rest] - clean[rest].mean()) / clean[rest].std()
    assert np.abs(scores(spoilt)[rest] - expected).max() < 1e-3
    assert np.abs(scores(spoilt)).max() < 15
    assert np.abs(conform(spoilt, 1, 8).astype(int) - conform(clean, 1, 8))[rest].max() <= 2


def test_a_flat_frame_is_flat():
    flat = np.full((9, 9, 1), 7000, np.uint16)
    assert not scores(flat).any() and not conform(flat, 1, 8).any()


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_needs_no_end_marker_but_must_be_whole(progressive):
    content = save(Path("a.jpg"), IMAGE, progressive=progressive).read_bytes()
    assert np.array_equal(read_image(content[:-2]), read_image(content))
    with pytest.raises(InputError, match="cannot be read"):
        read_image(content[: content.index(b"\xff\xda") + 40])


def test_a_stack_of_16_bit_rgb_pages_keeps_its_levels():
    pages = [np.repeat(7000 + number + GREY.astype(np.uint16), 3, axis=2) for number in range(3)]
    cv2.imwritemulti("a.tif", pages)
    assert np.array_equal(list(read_pages(Path("a.tif"))), np.array(pages)[..., :1])
