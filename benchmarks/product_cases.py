"""marineseg's side of each comparison. Weights are random, which does not change the time."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import skimage
import tensorflow as tf

from cgsegnet_tf import HOG
from marineseg.card import Card
from marineseg.inference.converters import write_openvino
from marineseg.inference.engines import open_openvino
from marineseg.inference.formats import OPENVINO_FILE
from marineseg.inference.serving import Serving
from marineseg.inference.simplify import fold_norms
from marineseg.models import MODELS, build_model
from marineseg.training import hardware
from marineseg.training.loop import make_step
from marineseg.training.optimizers import make_optimizer

Work = Callable[[], object]
CLASSES = ("background", "ship")


def _photograph(height: int, width: int) -> np.ndarray:
    return skimage.transform.resize(skimage.data.camera(), (height, width)).astype(np.float32)


def hog(height: int, width: int) -> Work:
    layer, image = tf.function(HOG()), _photograph(height, width)[None, ..., None]
    return lambda: layer(image).numpy()


def scikit_image_hog(height: int, width: int) -> Work:
    image = _photograph(height, width)
    return lambda: skimage.feature.hog(image, cells_per_block=(2, 2), block_norm="L2")


def _network(name: str, channels: int) -> keras.Model:
    return build_model(name, len(CLASSES), channels, dict(MODELS[name].settings))


def frame(name: str, height: int, width: int, channels: int, engine: str) -> Work:
    """A raw frame in, its mask and probabilities out. `engine` is keras, f32 or bf16."""
    card = Card(
        model=name,
        classes=CLASSES,
        colours=((0, 0, 0),) * len(CLASSES),
        channels=1 if channels == 1 else 3,
        bits=8,
        size=(height, width),
        tile=MODELS[name].default.tile,
        simulated=True,
        seed=0,
        data_fingerprint="",
    )
    serving = Serving(fold_norms(_network(name, channels)), card, batch=1)
    run: Callable[[np.ndarray], object] = serving.run
    if engine != "keras":
        with tempfile.TemporaryDirectory() as folder:
            write_openvino(serving, Path(folder), ())
            run = open_openvino(Path(folder) / OPENVINO_FILE, engine).run
    pixels = (
        (255 * _photograph(height, width)).astype(np.uint8)[None, ..., None].repeat(channels, 3)
    )
    return lambda: run(pixels)


def training_step(name: str, batch: int, side: int) -> Work:
    recipe = MODELS[name].default.model_copy(update={"dice": 0, "local_dice": 0})
    with hardware.dtype_policy(hardware.precision(recipe)):
        network = _network(name, 3)
    step = make_step(network, make_optimizer(recipe, network), recipe)
    images = tf.random.normal((batch, side, side, 3))
    masks = tf.cast(images[..., 0] > 0, tf.uint8)
    return lambda: float(step(images, masks))
