"""`marineseg.load`: a model that segments arrays."""

import threading
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_tools import InputError
from data_tools.files import PathLike
from marineseg.config.camera import Camera
from marineseg.engines.engine import Engine
from marineseg.engines.formats import recognise
from marineseg.engines.opening import open_engine
from marineseg.engines.prediction import Prediction
from marineseg.exporting.engine_cache import cached_engine
from marineseg.inference.frames import refuse_unread
from marineseg.inference.tta import predict_augmented
from marineseg.metrics.health import doubt, is_blind
from marineseg.metrics.logits import argmax
from marineseg.runs.folder import Run

# In logits: enough that a probability is zero in float32.
RULED_OUT = 200


class Predictor:
    """A model that `load` has opened. Threads may share it.

    Attributes:
        classes: The class names, in the order of their ids.
        colours: The RGB colour of each class in masks and overlays.
    """

    def __init__(self, engine: Engine, camera: Camera | None = None) -> None:
        self.engine = engine
        self.camera = camera or Camera()
        self.classes = engine.card.classes
        self.colours = engine.card.colours
        self._turn = threading.Semaphore(engine.streams)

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
            result = predict_augmented(self.engine, frame) if tta else self.engine.predict(frame)
        return _with_health(replace(result, camera=self.camera))

    def for_throughput(self) -> "Predictor":
        """For many frames. One that shares this engine must share its lock, so it is this one."""
        engine = self.engine.for_throughput()
        return self if engine is self.engine else Predictor(engine, self.camera)

    def stream(self, source: PathLike | int, every: int = 1) -> Generator[Prediction, None, None]:
        """Yields the result for each frame of a video, folder, stream URL or camera number.

        They are those of `marineseg.predict`, with tracks. A live source drops the frames that you
        are too slow for. What could not be read raises `InputError` after the last frame.

        >>> results = marineseg.load("runs/first").stream("harbour.mp4", every=4)
        >>> [(result.time, result.mask.shape) for result in results]
        [(0.0, (64, 96)), (0.4, (64, 96)), (0.8, (64, 96))]
        """
        from marineseg.inference.inputs import find_sources
        from marineseg.inference.watch import results

        if every < 1:
            raise InputError("`every` takes a number from 1 up.")
        sources = find_sources([str(source)])
        failures: list[str] = []
        pairs = results(self, sources, every, failures)
        with closing(pairs):
            yield from (prediction for _, prediction in pairs)
        refuse_unread(failures)


def _with_health(result: Prediction) -> Prediction:
    roles, usual = result.card.class_roles, result.card.usual_doubt
    if not is_blind(result.frame):
        is_familiar = usual is None or doubt(result.logits) <= usual
        return result if is_familiar else replace(result, health="unfamiliar")
    if roles.has_water:
        # A network takes a black frame for open water.
        logits = np.array(result.logits)
        logits[roles.ids("water")] = logits.min() - RULED_OUT
        result = replace(result, mask=argmax(logits), logits=logits)
    return replace(result, health="blind")


def load(
    model: PathLike,
    *,
    object_threshold: float | None = None,
    roles: Mapping[str, str] | None = None,
    camera: Camera | PathLike | None = None,
) -> Predictor:
    """Opens an export in its own runtime, or a run folder in the fastest that keeps its result.

    `object_threshold` and `roles` replace those that were stored with the model. `camera` is a
    `Camera`, or a YAML or JSON file of one.

    >>> marineseg.load("runs/first", object_threshold=0.8).classes
    ('obstacle', 'water', 'sky')
    """
    if camera is not None and not isinstance(camera, Camera):
        camera = Camera.read(camera)
    kind, path = recognise(Path(model))
    engine = cached_engine(Run(path)) if kind == "run" else open_engine(path)
    engine.card = engine.card.adjusted(roles, object_threshold)
    return Predictor(engine, camera)
