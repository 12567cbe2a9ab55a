import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

from blocks_tf.dinov2 import DINOv2Encoder, PatchGrid
from data_tools import InputError
from marineseg.models.downloads import dinov2_shape, weights_file
from tests.equations import assert_close, features
from tests.support import ROOT, write_dinov2

PEER_PYTHON = ROOT / "benchmarks/.peers/bin/python"


def encoder_of(file):
    encoder = DINOv2Encoder(**dinov2_shape(file))
    encoder.build((None, None, None, 3))
    encoder.load_published(safetensors.numpy.load_file(file))
    return encoder


@pytest.mark.skipif(not PEER_PYTHON.exists(), reason="needs transformers: run `make peers`")
@pytest.mark.parametrize(("published", "grid"), [(False, (3, 41)), (True, (12, 16))])
def test_features_match_those_of_transformers(published, grid):
    try:
        file = weights_file("facebook/dinov2-small") if published else write_dinov2("own", 128, 3)
    except InputError:
        pytest.skip("needs the Hugging Face hub")
    encoder, script = encoder_of(file), Path(__file__).with_name("dinov2_reference.py")
    sizes = map(str, (encoder.width, encoder.depth, *grid))
    subprocess.run([PEER_PYTHON, script, file, *sizes], check=True)
    levels, theirs = np.load("reference.npz").values()
    ours = encoder(PatchGrid(grid[0] * grid[1])(((levels - 115) / 58).astype(np.float32)))
    assert np.abs(ours - theirs).max() < 1e-4 * theirs.std()


def test_a_graph_for_any_size_gives_what_one_for_its_own_size_does():
    encoder, grid = encoder_of(write_dinov2("own")), PatchGrid(30)
    anything = [tf.TensorSpec((None, None, None, 1))]
    traced = tf.function(lambda x: encoder(grid(x)), anything, autograph=False)
    for size, cells in (((40, 90), (4, 8)), ((300, 2), (67, 1))):
        image = features(1, size=size)
        assert traced(image).shape == (2, *cells, 16)
        assert_close(traced(image), encoder(grid(image.repeat(3, -1))))


def test_weights_of_another_size_change_nothing():
    encoder = encoder_of(write_dinov2("own"))
    before = encoder.get_weights()
    for other in (write_dinov2("wide", 12), write_dinov2("shallow", depth=1)):
        with pytest.raises(ValueError, match="size|lack"):
            encoder.load_published(safetensors.numpy.load_file(other))
    assert all(map(np.array_equal, before, encoder.get_weights()))
