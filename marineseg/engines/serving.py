"""The graph that every format carries: raw frames in, masks and probabilities out."""

import math

import keras
import numpy as np
import tensorflow as tf

from blocks_tf.simplify import before_enlarging
from data_tools.images import least_stretched_area
from data_tools.levels import standardise
from marineseg.engines.atrous import with_atrous_by_taps
from marineseg.runs.card import Card

# The share of a tile's side over which neighbours are blended.
TILE_OVERLAP = 0.1


class Serving:
    """Fits frames into the working size, runs the network there, and restores their size.

    The network always sees one shape, which keeps every engine fast and its memory bounded.
    """

    def __init__(self, network: keras.Model, card: Card, batch: int | None = None) -> None:
        self.network = network
        self.card = card
        # Converters, which fix the batch, have good atrous kernels of their own.
        self._forward = network if batch else with_atrous_by_taps(network)
        shape = batch, *(card.frame_size or (None, None)), card.channels
        self.input = tf.TensorSpec(shape, f"uint{card.bits}", "image")
        self.function = tf.function(self._serve, input_signature=[self.input], autograph=False)

    def module(self) -> tf.Module:
        """The bare variables, which save far faster than the Keras layers around them."""
        module = tf.Module()
        module.weights = [variable.value for variable in self.network.variables]
        return module

    def _serve(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.restore(self.logits(self.prepare(image)), image)

    def prepare(self, image: tf.Tensor) -> tf.Tensor:
        """The standardised canvas of the working size."""
        with tf.name_scope("prepare"):
            corner, fitted = self._placement(image)
            levels = tf.image.resize(tf.cast(image, tf.float32), fitted)
            # Whole levels, as in training: HOG would turn rounding noise on flat sea into edges.
            canvas = standardise(tf.floor(levels + 0.5), self.card.bits, keras.ops)
            # Its edges are drawn out, since a grey bar would pass for a shore.
            for axis in (1, 0):
                if canvas.shape[axis + 1] == self.card.size[axis]:
                    continue
                places = tf.range(self.card.size[axis]) - corner[axis]
                inside = tf.minimum(tf.maximum(places, 0), fitted[axis] - 1)
                canvas = tf.gather(canvas, inside, axis=axis + 1)
            shape = self.input.shape[0] or -1, *self.card.size, self.card.channels
            return tf.reshape(canvas, shape)

    def restore(self, logits: tf.Tensor, image: tf.Tensor) -> dict[str, tf.Tensor]:
        """The outputs at the size of `image`, from its canvas's logits at any stride."""
        with tf.name_scope("restore"):
            size = tuple(logits.shape[1:3])
            if size != self.card.extent(size):
                logits = tf.image.resize(logits, self.card.extent(size))
            corner, fitted = self._placement(image)
            end = corner + fitted
            logits = logits[:, corner[0] : end[0], corner[1] : end[1]]
            logits = tf.image.resize(logits, self.card.frame_size or tf.shape(image)[1:3])
            mask = tf.cast(tf.argmax(logits, -1, output_type=tf.int32), tf.uint8)
            return {"mask": mask, "probabilities": tf.nn.softmax(logits)}

    def _placement(self, image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The corner and size of a frame that is fitted into the middle of the canvas."""
        if self.card.frame_size:
            known = np.array(self.card.fitted(self.card.frame_size), np.int32)
            return (np.array(self.card.size, np.int32) - known) // 2, known
        fitted = _fit_within(tf.shape(image)[1:3], self.card.size)
        if self.card.stretch:
            fills = fitted[0] * fitted[1] >= least_stretched_area(self.card.size)
            fitted += tf.cast(fills, tf.int32) * (self.card.size - fitted)
        return (self.card.size - fitted) // 2, fitted

    def logits(self, canvas: tf.Tensor, coarse: bool = False) -> tf.Tensor:
        """If `coarse`, they may be at the network's own stride, before it enlarges them."""
        (height, rows), (width, columns) = (_tiles(side, self.card.tile) for side in self.card.size)
        if len(rows) == len(columns) == 1:
            cut = coarse and not self.card.own_model
            return (before_enlarging(self.network) if cut else self._forward)(
                canvas, training=False
            )
        network = tf.function(lambda tile: self._forward(tile, training=False), autograph=False)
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
