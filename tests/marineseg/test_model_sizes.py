"""Parameter counts, against the model table and against published figures."""

import math

import keras
import pytest

from marineseg.models.registry import MODELS, build_model


def millions(name, classes=2, channels=3, **settings):
    # In this scope, no weight is given memory or a value.
    with keras.StatelessScope(initialize_variables=False):
        network = build_model(name, classes, channels, dict(MODELS[name].settings) | settings)
    return sum(math.prod(weight.shape) for weight in network.trainable_weights) / 1e6


@pytest.mark.parametrize("name", MODELS)
def test_the_table_states_each_models_size(name):
    stated = MODELS[name].millions
    assert round(millions(name), 1 if stated > 10 else 2) == stated


@pytest.mark.parametrize(
    ("name", "classes", "settings", "published", "tolerance"),
    [
        ("fcn", 21, {}, 134.3, 0.002),
        ("unet", 2, {}, 31.04, 0.001),
        ("pspnet", 19, {}, 48.98, 0.001),
        ("deeplabv3plus", 21, {"depths": (3, 4, 23, 3), "separable": False}, 59.34, 0.001),
        ("deeplabv3plus", 2, {}, 26.68, 0.001),
        ("swin", 150, {}, 59.94, 0.001),
        ("swin-unet", 9, {}, 27.17, 0.001),
        ("segformer", 150, {}, 27.5, 0.002),
        ("segformer", 150, {"width": 32, "depths": (2,) * 4, "head_width": 256}, 3.753, 0.001),
        ("isnet", 1, {}, 0.967, 0.025),
        ("agpcnet", 1, {}, 12.36, 0.001),
    ],
)
def test_sizes_match_published_ones(name, classes, settings, published, tolerance):
    assert millions(name, classes, **settings) == pytest.approx(published, rel=tolerance)


@pytest.mark.parametrize("name", ["ca2hrnet-lite", "cgsegnet-lite"])
def test_a_lite_model_has_at_most_two_million_parameters(name):
    assert millions(name, 7) <= 2
