"""A frozen encoder's features, computed once for each frame and kept on disk."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from blocks_tf.simplify import cut_at
from data_tools import Dataset, Frame
from data_tools.levels import conform
from data_tools.sampling.guides import Guides
from data_tools.storage import atomic, cache_folder, digest, evict, file_sizes
from marineseg.engines.engine import Engine, Outputs
from marineseg.engines.serving import Serving
from marineseg.engines.tensorflow_engines import KerasEngine, without_tf32
from marineseg.models.dinov2 import ENCODER

MAX_CACHE_BYTES = 10 * 10**9
MAX_SHARE_OF_FREE_DISK = 0.25


def has_frozen_encoder(network: keras.Model) -> bool:
    return any(layer.name == ENCODER for layer in network.layers)


def reusing_features(engine: KerasEngine) -> Engine:
    """The same model, which encodes no frame twice if its encoder is frozen."""
    serving = engine.serving
    is_tiled = max(serving.card.size) > serving.card.tile
    return (
        FeatureEngine(serving) if has_frozen_encoder(serving.network) and not is_tiled else engine
    )


class FeatureCache:
    """Files are named by the frame's content, so runs share them. The oldest make room."""

    def __init__(self, serving: Serving) -> None:
        network, self.card = serving.network, serving.card
        encoder = network.get_layer(ENCODER)
        features, _ = cut_at(network, ENCODER)
        self._encode = tf.function(
            lambda frames: tf.cast(features(serving.prepare(frames)), tf.float32),
            input_signature=[serving.input],
            autograph=False,
        )
        self.shape = tuple(self._encode.get_concrete_function().output_shapes[1:])
        weights = hashlib.sha256()
        for weight in encoder.weights:
            weights.update(weight.numpy().tobytes())
        self._form = (
            weights.hexdigest(),
            encoder.compute_dtype,
            self.shape,
            self.card.size,
            self.card.stretch,
        )
        self._folder = cache_folder("features")
        stored = file_sizes(self._folder)
        room = shutil.disk_usage(self._folder).free + sum(stored.values())
        self._allowance = min(MAX_CACHE_BYTES, MAX_SHARE_OF_FREE_DISK * room)
        self._used = sum(stored.values())
        self.capacity = max(int(0.8 * self._allowance / (4 * np.prod(self.shape))), 1)

    def file(self, frame: np.ndarray) -> Path:
        """`frame` has the model's channels and depth."""
        content = hashlib.sha256(np.ascontiguousarray(frame).data).hexdigest()
        return self._folder / f"{digest(self._form, frame.shape, content)}.raw"

    def read(self, file: Path) -> np.ndarray | None:
        try:
            return np.asarray(np.memmap(file, np.float32, "r", shape=self.shape))
        except (OSError, ValueError):
            return None

    @without_tf32()
    def of(self, frame: np.ndarray) -> np.ndarray:
        if (features := self.read(file := self.file(frame))) is None:
            features = self._encode(frame[None]).numpy()[0]
            self._used += features.nbytes
            if self._used > self._allowance:
                kept = evict(file_sizes(self._folder), 0.9 * self._allowance)
                self._used = kept + features.nbytes
            with atomic(file) as scratch:
                features.tofile(scratch)
        return features

    def pixels(self, dataset: Dataset, frame: Frame) -> np.ndarray:
        return conform(dataset.image(frame), self.card.channels, self.card.bits)

    def guides(self, dataset: Dataset, frames: Sequence[Frame], stride: int) -> Guides:
        """The features of `frames`, by index. Any that another process evicts are made again."""
        files: dict[int, Path] = {}

        def read(index: int) -> np.ndarray:
            if index in files and (features := self.read(files[index])) is not None:
                return features
            pixels = self.pixels(dataset, frames[index])
            files[index] = self.file(pixels)
            return self.of(pixels)

        return Guides(read, self.shape, self.card.size, stride)


class FeatureEngine(Engine):
    """The serving graph, with its encoder's features from the cache."""

    name = KerasEngine.name

    def __init__(self, serving: Serving) -> None:
        self.card, self.features = serving.card, FeatureCache(serving)
        _, decoder = cut_at(serving.network, ENCODER)
        self._decode = tf.function(
            lambda frames, features: serving.restore(
                decoder([serving.prepare(frames), features], training=False), frames
            ),
            input_signature=[serving.input, tf.TensorSpec((None, *self.features.shape))],
            autograph=False,
        )

    @without_tf32()
    def run(self, frames: np.ndarray) -> Outputs:
        outputs = self._decode(frames, np.stack(list(map(self.features.of, frames))))
        return np.asarray(outputs["mask"]), np.asarray(outputs["probabilities"])


def resampled(maps: tf.Tensor, places: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The maps of `Guides.batch`, laid on its images."""
    flat = tf.reshape(tf.cast(maps, tf.float32), (-1, maps.shape[-1]))
    corners = zip(tf.unstack(places, axis=-1), tf.unstack(weights, axis=-1), strict=True)
    return tf.add_n([tf.gather(flat, place) * weight[..., None] for place, weight in corners])
