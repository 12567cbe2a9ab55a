"""Fits a Keras model of the user's own to what training and export expect of a network."""

import tempfile
from pathlib import Path

import keras
import numpy as np

from blocks_tf.resize import CropLike, ResizeLike, padded_input
from data_tools import InputError
from marineseg.models.keras_file import first_sentence, load_network, save_network
from marineseg.runs.folder import MODEL_FILE, RunConfig

PROBE_SIDE = 64
SMALLEST_PROBABILITY = 1e-7


def adapted(model: keras.Model, config: RunConfig) -> keras.Model:
    """A copy that maps frames to float32 logits of their own size.

    The copy is made through a file, which shows before training that the result will open.
    """
    sides = tuple(model.inputs[0].shape[1:3])
    if None in sides:
        image, padded = padded_input((None, None, config.channels))
    else:
        image = padded = keras.Input((*sides, config.channels), name="image")
    probe = (1, *(side or PROBE_SIDE for side in sides), config.channels)
    noise = np.random.default_rng(0).normal(size=probe).astype(np.float32)
    answer = np.asarray(model(noise), np.float32)
    x = model(padded)
    if answer.min() >= 0 and np.allclose(answer.sum(-1), 1, atol=0.02):
        # It ends in a softmax, and a second one would keep it from learning.
        x = keras.ops.log(keras.ops.cast(x, "float32") + SMALLEST_PROBABILITY)
    if answer.shape[1:3] != probe[1:3]:
        x = ResizeLike(dtype="float32")([x, padded])
    network = keras.Model(image, CropLike(dtype="float32")([x, image]), name=config.model)
    with tempfile.TemporaryDirectory() as folder:
        save_network(network, file := Path(folder, MODEL_FILE))
        try:
            return load_network(file)
        except InputError as error:
            raise InputError(
                f"{model.name} would not open once it is saved: "
                f"{first_sentence(error.__cause__)}. Give each layer of your own "
                "a get_config and keras.saving.register_keras_serializable, and use no Lambda."
            ) from error
