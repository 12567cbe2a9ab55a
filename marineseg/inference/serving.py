"""The graph that every format carries: raw frames in, masks and probabilities out."""

import math
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from blocks_tf.simplify import simplified
from data_tools.images import LEVEL_SPREAD, MEAN_LEVEL
from data_tools.storage import atomic
from marineseg.card import CONFIRMATION_CELL, CONFIRMATION_CELLS, RULED_OUT, Card
from marineseg.inference.formats import SAVED_MODEL_CARD
from marineseg.roles import class_roles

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
        logits = self.working_logits(image)
        with tf.name_scope("restore"):
            logits = self.restore(logits, tf.shape(image)[1:3], self.card.confirmation)
            return {"mask": to_mask(logits), "probabilities": tf.nn.softmax(logits)}

    def working_logits(self, image: tf.Tensor) -> tf.Tensor:
        with tf.name_scope("prepare"):
            fitted = _fit_within(tf.shape(image)[1:3], self.card.size)
            levels = tf.image.resize(tf.cast(image, tf.float32), fitted)
            # Whole levels, as in training: HOG would turn rounding noise on flat sea into edges.
            standard = self._standardise(tf.floor(levels + 0.5))
            spare = self.card.size - fitted
            canvas = tf.pad(standard, [[0, 0], [0, spare[0]], [0, spare[1]], [0, 0]])
            shape = self.input.shape[0] or -1, *self.card.size, self.card.channels
            canvas = tf.reshape(canvas, shape)
        return self._logits(canvas)

    def restore(self, logits: tf.Tensor, size: tf.Tensor, confirmation: float) -> tf.Tensor:
        """Logits at the working size, brought to a frame's own `size`."""
        if confirmation:
            logits = _confirmed(logits, class_roles(self.card.classes).objects, confirmation)
        fitted = _fit_within(size, self.card.size)
        return tf.image.resize(logits[:, : fitted[0], : fitted[1]], size)

    def _standardise(self, levels: tf.Tensor) -> tf.Tensor:
        if self.card.bits == 8:
            return (levels - MEAN_LEVEL) * (1 / LEVEL_SPREAD)
        centred = levels - _frame_mean(levels)
        return centred / tf.maximum(tf.sqrt(_frame_mean(centred * centred)), 1)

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


def to_mask(logits: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.argmax(logits, -1, output_type=tf.int32), tf.uint8)


def _confirmed(logits: tf.Tensor, object_ids: list[int], least: float) -> tf.Tensor:
    """Rules out objects wherever no pixel nearby is one with a probability of `least`.

    A real ship has a sure core, however small it is; glitter and reflections seldom do.
    """
    is_object = np.isin(np.arange(logits.shape[-1]), object_ids).astype(np.float32)
    chance = tf.reduce_sum(tf.nn.softmax(logits) * is_object, -1, keepdims=True)
    cells = tf.nn.max_pool2d(chance, CONFIRMATION_CELL, CONFIRMATION_CELL, "SAME")
    doubtful = tf.cast(tf.nn.max_pool2d(cells, CONFIRMATION_CELLS, 1, "SAME") < least, tf.float32)
    return logits - tf.image.resize(doubtful, logits.shape[1:3]) * (RULED_OUT * is_object)


def _frame_mean(x: tf.Tensor) -> tf.Tensor:
    """By rows and then columns, since one long float32 sum of 16-bit levels drifts."""
    return tf.reduce_mean(tf.reduce_mean(x, 2, keepdims=True), 1, keepdims=True)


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
