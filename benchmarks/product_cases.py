"""marineseg's side of each comparison. Only the cases that need TensorFlow load it."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import skimage

import marineseg
from benchmarks.inputs import input_path
from data_tools import open_dataset
from data_tools.images import read_image, resize
from data_tools.levels import conform
from data_tools.sampling.augment import Augmentation
from data_tools.sampling.cache import FrameCache
from data_tools.sampling.sampler import Sampler
from marineseg.config.recipes import Recipe
from marineseg.engines.opening import open_engine
from marineseg.inference.predictor import Predictor
from marineseg.models.registry import MODELS, build_model
from marineseg.runs.card import Card
from marineseg.runtime.startup import start_tensorflow

Work = Callable[[], object]


def photograph(height: int, width: int, channels: int = 1) -> np.ndarray:
    return conform(resize(skimage.data.astronaut(), (height, width)), channels, 8)


def hog(height: int, width: int) -> Work:
    start_tensorflow()
    import tensorflow as tf

    from cgsegnet_tf import HOG

    layer, image = tf.function(HOG()), photograph(height, width)[None].astype(np.float32)
    return lambda: layer(image).numpy()


def scikit_image_hog(height: int, width: int) -> Work:
    image = photograph(height, width)[..., 0].astype(np.float32)
    return lambda: skimage.feature.hog(image, cells_per_block=(2, 2), block_norm="L2")


def frame(export: str, precision: str) -> Work:
    """A raw frame in, and its mask out."""
    predictor = Predictor(open_engine(Path(export), precision=precision))
    card = predictor.engine.card
    pixels = photograph(*card.size, card.channels)
    return lambda: predictor.predict(pixels).mask


def serving(model: str, size: list[int], channels: int, classes: int, batch: int | None) -> Any:
    """The serving graph, with random weights."""
    start_tensorflow()
    from blocks_tf.simplify import simplified
    from marineseg.engines.serving import Serving

    card = Card(
        model=model,
        classes=tuple(map(str, range(classes))),
        colours=((0, 0, 0),) * classes,
        channels=1 if channels == 1 else 3,
        bits=8,
        size=(size[0], size[1]),
        tile=MODELS[model].default.tile,
        simulated=True,
        seed=0,
        data_fingerprint="",
    )
    network = build_model(model, classes, channels, dict(MODELS[model].settings))
    return Serving(simplified(network), card, batch)


def served_frame(model: str, side: int) -> Work:
    """The graph of a SavedModel, in float32."""
    function, pixels = serving(model, [side, side], 3, 3, None).function, photograph(side, side, 3)
    return lambda: function(pixels[None])["mask"].numpy()


def real_frames(run: str, folder: str, count: int) -> Work:
    """A trained run as `marineseg.load` gives it."""
    predictor = marineseg.load(Path(run, "model"))
    print(f"{predictor.engine.card.model} runs on {predictor.engine.name}", file=sys.stderr)
    frames = [read_image(file) for file in sorted(Path(folder).iterdir())[:count]]
    return lambda: [predictor.predict(pixels).mask for pixels in frames]


def training_step(name: str, batch: int, side: int, optimizer: str = "") -> Work:
    """With the model's own recipe, so its Dice terms and optimizer are in the time."""
    start_tensorflow()
    import tensorflow as tf

    from marineseg.training import hardware
    from marineseg.training.optimizers import make_optimizer
    from marineseg.training.step import make_step

    recipe = MODELS[name].default.model_copy(update={"optimizer": optimizer} if optimizer else {})
    with hardware.dtype_policy(hardware.precision(recipe)):
        network = build_model(name, 3, 3, dict(MODELS[name].settings))
    step = make_step(network, make_optimizer(recipe, network), recipe)
    images = tf.random.normal((batch, side, side, 3))
    masks = tf.cast(images[..., 0] > 0, tf.uint8)
    return lambda: float(step(images, masks))


def batches(labelled: str, batch: int, count: int, side: int = 0) -> Work:
    """Whole frames, or with `side` the aimed crops of the default recipe."""
    start_tensorflow()
    from data_tools.sampling.pipeline import training_batches

    dataset = open_dataset(labelled)
    size = dataset.frames[0].size
    augmentation = Augmentation(flip=True, rotation=0.05, zoom=1.25, colour=0.2)
    cache, usual = FrameCache(dataset, dataset.frames, size), Recipe()
    aim: dict = usual.model_dump(include={"focus", "clutter", "mosaic"}) if side else {}
    sampler = Sampler(cache, (side, side) if side else size, batch, augmentation, **aim)
    # A fresh stream each time, or batches made ahead while the peer runs would count as free.
    stream = training_batches(sampler).take(count)
    return lambda: sum(1 for _ in stream)


def evaluate(export: str, labelled: str) -> Work:
    """All scores, their intervals, the masks and the report."""
    model = Path(export, "model")
    return _into_scratch(lambda out: marineseg.evaluate(model, labelled, split="all", out=out))


def predict(model: str, source: str, kind: str, written: str) -> Work:
    folder, path = Path(model, "model"), input_path(source, kind)
    return _into_scratch(lambda out: marineseg.predict(folder, path, out, write=written.split(",")))


def command(model: str, source: str, kind: str, written: str) -> Work:
    words = [sys.executable, "-m", "marineseg", "predict", f"{model}/model"]
    words += [str(input_path(source, kind)), "--write", written, "--out"]
    return _into_scratch(lambda out: subprocess.run([*words, out], check=True, capture_output=True))


def _into_scratch(work: Callable[[str], object]) -> Work:
    def once() -> None:
        with tempfile.TemporaryDirectory() as out:
            work(out)

    return once
