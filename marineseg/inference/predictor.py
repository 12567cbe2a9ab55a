"""`marineseg.load`: a model that segments arrays."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from data_tools import InputError
from data_tools.reader import PathLike
from marineseg.card import Card
from marineseg.inference.averaging import averaged
from marineseg.inference.engines import Engine, open_engine
from marineseg.inference.fastest import fastest_engine
from marineseg.inference.formats import recognise
from marineseg.inference.planes import Planes, softmax
from marineseg.objects import Region, find_regions
from marineseg.pictures import overlay
from marineseg.run_folder import Run


@dataclass(frozen=True, eq=False)
class Prediction:
    """`mask` is [height, width] uint8 class ids. The rest is worked out when it is asked for."""

    frame: np.ndarray
    mask: np.ndarray
    logits: Planes
    card: Card

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.mask, dtype, copy=copy)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """[height, width, classes], in float32."""
        return np.stack(list(softmax(self.logits)), axis=-1)

    @cached_property
    def overlay(self) -> np.ndarray:
        """The frame in RGB, tinted by class."""
        return overlay(self.frame, self.mask, self.card.colours)

    @cached_property
    def regions(self) -> list[Region]:
        """Every connected region of an object class, however doubtful."""
        return list(find_regions(self.mask, self.card.class_roles.ids("object"), self.logits))

    @cached_property
    def listed(self) -> list[Region]:
        """Less the small regions whose confidence is under the threshold, largest first."""
        kept = (one for one in self.regions if one.passes(self.card.object_threshold))
        return sorted(kept, key=lambda region: -region.area)

    @cached_property
    def objects(self) -> list[dict[str, Any]]:
        """The class, box, area and confidence of each object. A box is x, y, width and height."""
        return [
            {
                "class": self.card.classes[region.class_id],
                "box": list(region.box),
                "area": region.area,
                "confidence": region.confidence,
            }
            for region in self.listed
        ]

    @property
    def uncertainty(self) -> float:
        """The share of pixels that the model itself expects to have wrong."""
        return float(1 - softmax(self.logits).max(axis=0).mean())


class Predictor:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.classes = engine.card.classes
        self.colours = engine.card.colours
        # The runtimes reuse their buffers from call to call.
        self._turn = threading.Lock()

    def predict(self, frame: np.ndarray, tta: bool = False) -> Prediction:
        """Segments one grey, RGB or RGBA frame of uint8 or uint16, of any size.

        With `tta`, the result is averaged over flips and scales.
        """
        frame = np.asarray(frame)
        channels = frame.shape[2] if frame.ndim == 3 else int(frame.ndim == 2)
        if frame.dtype not in (np.uint8, np.uint16) or channels not in (1, 3, 4) or not frame.size:
            raise InputError(
                f"The frame is {frame.dtype} of shape {frame.shape}. Give one frame of uint8 or "
                "uint16 levels, shaped [height, width] or [height, width, 1, 3 or 4]."
            )
        with self._turn:
            mask, logits = averaged(self.engine, frame) if tta else self.engine.segment(frame)
        return Prediction(frame, mask, logits, self.engine.card)


def load(
    model: PathLike,
    *,
    object_threshold: float | None = None,
    roles: Mapping[str, str] | None = None,
) -> Predictor:
    """Opens an export in its own runtime, or a run folder in the fastest that keeps its result.

    `object_threshold` and `roles` replace those that were stored with the model.
    """
    kind, path = recognise(Path(model))
    engine = fastest_engine(Run(path)) if kind == "run" else open_engine(path)
    return Predictor(replace(engine, card=engine.card.adjusted(roles, object_threshold)))
