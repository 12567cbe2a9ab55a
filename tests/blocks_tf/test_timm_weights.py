import os
import re
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest
import safetensors.numpy

from blocks_tf.mobilenet import mobilenet_v4_small
from blocks_tf.resnet import dilated_resnet, resnet
from blocks_tf.swin import swin
from blocks_tf.timm_weights import load_timm_weights
from ca2hrnet_tf.backbone import hrnet
from tests.equations import assert_close, conv, features
from tests.support import ROOT

PEER_PYTHON = ROOT / "benchmarks/.peers/bin/python"


def encoder(build, channels):
    image = keras.Input((None, None, channels))
    return keras.Model(image, build(image))


ENCODERS = {
    "resnet18": resnet,
    "resnet50": lambda x: dilated_resnet(x, 64, (3, 4, 6, 3), output_stride=8),
    "hrnet": lambda x: hrnet(x, 32, 64, (1, 4, 3), 4),
    "mobilenetv4": mobilenet_v4_small,
    "swin": lambda x: swin(x, 96, [[0] * depth for depth in (2, 2, 6, 2)]),
}


@pytest.mark.skipif(not PEER_PYTHON.exists(), reason="needs timm: run `make peers`")
@pytest.mark.parametrize(
    ("name", "channels", "pretrained"),
    [
        ("resnet18", 3, False),
        ("resnet18.a1_in1k", 1, True),
        ("resnet50.a1_in1k", 3, True),
        ("hrnet_w32", 1, False),
        ("mobilenetv4_conv_small.e2400_r224_in1k", 1, True),
        ("swin_tiny_patch4_window7_224.ms_in1k", 3, True),
        ("swin_tiny_patch4_window7_224", 1, False),
    ],
)
def test_features_match_timms(name, channels, pretrained, tmp_path):
    script = Path(__file__).with_name("timm_reference.py")
    made = subprocess.run([PEER_PYTHON, script, name, str(channels), str(pretrained), tmp_path])
    if made.returncode == os.EX_UNAVAILABLE:
        pytest.skip("needs the Hugging Face hub")
    made.check_returncode()
    image, *expected = np.load(tmp_path / "maps.npz").values()
    model = encoder(ENCODERS[re.split("[._]", name)[0]], channels)
    load_timm_weights(model, safetensors.numpy.load_file(tmp_path / "weights.safetensors"))
    for ours, theirs in zip(model(image), expected, strict=True):
        assert_close(ours / theirs.std(), theirs / theirs.std(), 5e-4)


def stem_state():
    random = np.random.default_rng(0)
    state = {
        f"bn1.{key}": random.uniform(0.5, 1, 4)
        for key in ("weight", "bias", "running_mean", "running_var")
    }
    return {**state, "conv1.weight": random.normal(size=(4, 3, 7, 7))}


def test_a_grey_stem_answers_as_pytorchs_does_to_grey_in_rgb():
    whole = encoder(lambda x: resnet(x, 4, (1,)), 1)
    stem = keras.Model(whole.input, whole.get_layer("encoder-conv1").output)
    state, image = stem_state(), features(1)
    load_timm_weights(stem, state)
    expected = conv(image.repeat(3, -1), state["conv1.weight"].transpose(2, 3, 1, 0))[:, ::2, ::2]
    assert_close(stem(image), expected)


def test_incomplete_weights_change_nothing():
    model = encoder(lambda x: resnet(x, 4, (1,)), 3)
    before = model.get_weights()
    with pytest.raises(ValueError, match="layer1.0.conv1"):
        load_timm_weights(model, stem_state())
    assert all(map(np.array_equal, before, model.get_weights()))
