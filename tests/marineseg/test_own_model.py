import signal
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers

import marineseg
from marineseg.runtime.errors import Interrupted
from tests.support import python, scene


def small(shape=(None, None, 3), classes=3, last=None, stride=2, extra=()):
    hidden = layers.Conv2D(8, 3, stride, "same", activation="relu", kernel_regularizer="l2")
    norm = layers.BatchNormalization(momentum=0.5)
    scores = layers.Conv2D(classes, 1, activation=last)
    return keras.Sequential([keras.Input(shape), hidden, norm, *extra, scores], name="unet")


def train(model, data, **options):
    return marineseg.train(
        model, data, out="run", epochs=10, batch_size=4, learning_rate=0.03, **options
    )


@pytest.mark.parametrize("form", [{}, {"shape": (40, 60, 3), "last": "softmax", "stride": 1}])
def test_a_users_model_learns_and_runs_in_another_process(form, harbour):
    run = train(small(**form), harbour)
    assert run.metrics["miou"] > 0.8 and run.config.own_model
    result = python("-m", "marineseg", "predict", "run", harbour / "images/test", "--out", "out")
    assert result.returncode == 0, result.stderr
    image, truth = scene(50, (128, 192))
    assert np.mean(marineseg.load(run).predict(image).mask == truth) > 0.9


def test_it_resumes_without_being_given_again(harbour):
    stop = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    with pytest.raises(Interrupted):
        train(small(), harbour, callbacks=[stop])
    assert marineseg.train(out="run", resume=True).history[-1]["step"] == 40


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"classes": 2}, r"\(height, width, 3\), for: obstacle"),
        ({"shape": (None, None, 1)}, r"Input\(\(None, None, 3\)\)"),
        ({"extra": [layers.Lambda(lambda x: 2 * x)]}, "would not open"),
    ],
)
def test_a_model_that_cannot_work_is_refused_before_training(form, message, harbour):
    with pytest.raises(marineseg.InputError, match=message):
        train(small(**form), harbour)
    assert not Path("run").exists()
