"""The graph that every format carries: raw frames in, masks and probabilities out."""

import math
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from blocks_tf.simplify import simplified
from data_tools.levels import standardise
from data_tools.storage import atomic
from marineseg.card import Card
from marineseg.inference.formats import SAVED_MODEL_CARD

# The share of a tile's side over which neighbours are blended.
TILE_OVERLAP = 0.1


class Serving:
    """Fits frames into the working size, runs the network there, and restores their size.

    The network always sees one shape, which keeps every engine fast and its memory bounded.
    """

    def __init__(self, network: keras.Model, card: Card, batch: int | None = None) -> None:
        self.network = network
        self.card = card
        self.input = tf.TensorSpec((batch, None, None, card.channels), f"uint{card.bits}", "image")
        self.function = tf.function(self._serve, input_signature=[self.input], autograph=False)

    def run(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = self.function(frames)
        return np.asarray(outputs["mask"]), np.asarray(outputs["probabilities"])

    def module(self) -> tf.Module:
        """The bare variables, which save far faster than the Keras layers around them."""
        module = tf.Module()
        module.weights = [variable.value for variable in self.network.variables]
        return module

    def _serve(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.name_scope("prepare"):
            size = tf.shape(image)[1:3]
            fitted = _fit_within(size, self.card.size)
            levels = tf.image.resize(tf.cast(image, tf.float32), fitted)
            # Whole levels, as in training: HOG would turn rounding noise on flat sea into edges.
            canvas = standardise(tf.floor(levels + 0.5), self.card.bits, keras.ops)
            # Centred, with its edges drawn out: a grey bar would be a shore that no frame had.
            corner = (self.card.size - fitted) // 2
            for axis in (1, 0):
                places = tf.range(self.card.size[axis]) - corner[axis]
                inside = tf.minimum(tf.maximum(places, 0), fitted[axis] - 1)
                canvas = tf.gather(canvas, inside, axis=axis + 1)
            shape = self.input.shape[0] or -1, *self.card.size, self.card.channels
            canvas = tf.reshape(canvas, shape)
        logits = self._logits(canvas)
        with tf.name_scope("restore"):
            end = corner + fitted
            logits = tf.image.resize(logits[:, corner[0] : end[0], corner[1] : end[1]], size)
            mask = tf.cast(tf.argmax(logits, -1, output_type=tf.int32), tf.uint8)
            return {"mask": mask, "probabilities": tf.nn.softmax(logits)}

    def _logits(self, canvas: tf.Tensor) -> tf.Tensor:
        (height, rows), (width, columns) = (_tiles(side, self.card.tile) for side in self.card.size)
        if len(rows) == len(columns) == 1:
            return self.network(canvas, training=False)
        network = tf.function(lambda tile: self.network(tile, training=False), autograph=False)
        total = None
        for top, row_weights in rows:
            for left, column_weights in columns:
                # One tile at a time, or the runtime would hold them all in memory together.
                with tf.control_dependencies([] if total is None else [total]):
                    tile = canvas[:, top : top + height, left : left + width]
                logits = network(tile) * row_weights[:, None, None] * column_weights[:, None]
                below, right = self.card.size[0] - top - height, self.card.size[1] - left - width
                placed = tf.pad(logits, [[0, 0], [top, below], [left, right], [0, 0]])
                total = placed if total is None else total + placed
        return total


def for_inference(network: keras.Model, card: Card, batch: int | None = None) -> Serving:
    """Serves a network whose weights are final, in its cheapest exact form."""
    return Serving(simplified(network), card, batch)


def _fit_within(size: tf.Tensor, canvas: tuple[int, int]) -> tf.Tensor:
    """`data_tools.images.fit_within`, on a tensor."""
    height, width = size[0], size[1]
    rows = (height * canvas[1] + width // 2) // width
    columns = (width * canvas[0] + height // 2) // height
    return tf.minimum(tf.maximum(tf.stack([rows, columns]), 1), canvas)


def _tiles(side: int, largest: int) -> tuple[int, list[tuple[int, np.ndarray]]]:
    """The tiles' length along one side, and each one's start and weights, which sum to one."""
    if side <= largest:
        return side, [(0, np.ones(side, np.float32))]
    overlap = math.ceil(TILE_OVERLAP * largest)
    count = math.ceil((side - overlap) / (largest - overlap))
    length = math.ceil((side - overlap) / count) + overlap
    ramp = np.minimum(np.minimum(np.arange(length), np.arange(length)[::-1]) + 1, overlap) ** 2.0
    starts = np.linspace(0, side - length, count).round().astype(int).tolist()
    cover = sum(np.pad(ramp, (start, side - start - length)) for start in starts)
    weights = [
        (ramp / np.asarray(cover)[start : start + length]).astype(np.float32) for start in starts
    ]
    return length, list(zip(starts, weights, strict=True))


def save_saved_model(serving: Serving, path: Path) -> None:
    module = serving.module()
    module.classes = tf.Variable(serving.card.classes, trainable=False)
    module.colours = tf.Variable(serving.card.colours, trainable=False)
    module.serve = serving.function
    # A resumed run may have exported an earlier best.
    with atomic(path, replaces_folder=True) as scratch:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(scratch), serving.function.get_concrete_function(), options)
        (scratch / SAVED_MODEL_CARD).parent.mkdir()
        (scratch / SAVED_MODEL_CARD).write_text(serving.card.model_dump_json(indent=2), "utf-8")
