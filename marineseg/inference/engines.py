"""Opens each format in its own runtime, behind one call. Only two of them load TensorFlow."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_tools import InputError
from data_tools.images import conform
from marineseg.card import Card
from marineseg.inference.formats import CARD_KEY, SAVED_MODEL_CARD, recognise
from marineseg.run_folder import Run, load_network
from marineseg.runtime import start_tensorflow

Outputs = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Engine:
    """`run` maps a batch of one raw frame to its mask and probabilities."""

    name: str
    card: Card
    run: Callable[[np.ndarray], Outputs]

    def __call__(self, frame: np.ndarray) -> Outputs:
        mask, probabilities = self.run(conform(frame, self.card.channels, self.card.bits)[None])
        return mask[0], probabilities[0]


def open_engine(path: Path) -> Engine:
    """The engine of the format at `path`. A run folder gives its Keras model in float32."""
    kind, file = recognise(path)
    return open_keras(Run(file))


def open_keras(run: Run) -> Engine:
    network = load_network(run.model_file)
    from marineseg.inference.serving import Serving
    from marineseg.inference.simplify import fold_norms

    return Engine("keras", run.config.card, Serving(fold_norms(network), run.config.card).run)
