"""`marineseg.load`: a model that segments arrays."""

import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from data_tools import InputError
from data_tools.files import PathLike
from marineseg.engines.engine import Engine
from marineseg.engines.formats import recognise
from marineseg.engines.opening import open_engine
from marineseg.engines.prediction import Prediction
from marineseg.exporting.engine_cache import cached_engine
from marineseg.inference.tta import predict_augmented
from marineseg.runs.folder import Run


class Predictor:
    """A model that `load` has opened. Threads may share it.

    Attributes:
        classes: The class names, in the order of their ids.
        colours: The RGB colour of each class in masks and overlays.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.classes = engine.card.classes
        self.colours = engine.card.colours
        # The runtimes reuse their buffers from call to call.
        self._turn = threading.Lock()

    def predict(self, frame: np.ndarray, tta: bool = False) -> Prediction:
        """Segments one grey, RGB or RGBA frame of uint8 or uint16, of any size.

        With `tta`, the result is averaged over flips and scales.

        >>> frame = np.zeros((480, 640, 3), np.uint8)
        >>> marineseg.load("runs/first").predict(frame).mask.shape
        (480, 640)
        """
        frame = np.asarray(frame)
        channels = frame.shape[2] if frame.ndim == 3 else int(frame.ndim == 2)
        if frame.dtype not in (np.uint8, np.uint16) or channels not in (1, 3, 4) or not frame.size:
            raise InputError(
                f"The frame is {frame.dtype} of shape {frame.shape}. Give one frame of uint8 or "
                "uint16 levels, shaped [height, width] or [height, width, 1, 3 or 4]."
            )
        with self._turn:
            return predict_augmented(self.engine, frame) if tta else self.engine.predict(frame)


def load(
    model: PathLike,
    *,
    object_threshold: float | None = None,
    roles: Mapping[str, str] | None = None,
) -> Predictor:
    """Opens an export in its own runtime, or a run folder in the fastest that keeps its result.

    `object_threshold` and `roles` replace those that were stored with the model.

    >>> marineseg.load("runs/first", object_threshold=0.8).classes
    ('obstacle', 'water', 'sky')
    """
    kind, path = recognise(Path(model))
    engine = cached_engine(Run(path)) if kind == "run" else open_engine(path)
    engine.card = engine.card.adjusted(roles, object_threshold)
    return Predictor(engine)
