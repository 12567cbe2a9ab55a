"""The two engines that need TensorFlow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf

from marineseg.engines.engine import Engine, Outputs
from marineseg.engines.formats import SAVED_MODEL_CARD
from marineseg.engines.serving import Serving
from marineseg.runs.card import Card


@contextmanager
def without_tf32() -> Iterator[None]:
    """GPUs since Ampere round float32 products to 10 bits, unless they are told not to."""
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(before)


class KerasEngine(Engine):
    name = "keras"

    def __init__(self, serving: Serving) -> None:
        self.serving = serving
        self.card = serving.card

    @without_tf32()
    def run(self, frames: np.ndarray) -> Outputs:
        return _arrays(self.serving.function(frames))


class SavedModelEngine(Engine):
    name = "savedmodel"

    def __init__(self, folder: Path) -> None:
        self.card = Card.parse((folder / SAVED_MODEL_CARD).read_bytes(), folder)
        self._loaded = tf.saved_model.load(str(folder))

    @without_tf32()
    def run(self, frames: np.ndarray) -> Outputs:
        return _arrays(self._loaded.signatures["serving_default"](image=frames))


def _arrays(outputs: dict[str, tf.Tensor]) -> Outputs:
    return np.asarray(outputs["mask"]), np.asarray(outputs["probabilities"])
