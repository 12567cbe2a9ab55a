"""What every runtime offers: a frame in, and its prediction out."""

from abc import ABC, abstractmethod
from typing import Self, cast

import numpy as np

from data_tools import InputError
from data_tools.images import resize
from data_tools.levels import conform
from marineseg.engines.prediction import Prediction
from marineseg.metrics.enlarged import Enlarged
from marineseg.metrics.logits import Logits, to_logits
from marineseg.runs.card import Card

# A batch of masks, and one of probabilities.
Outputs = tuple[np.ndarray, np.ndarray]


class Engine(ABC):
    """A trained model in one runtime. A subclass sets `name` and `card`, and writes `run`.

    `streams` threads may call it at once.
    """

    name: str
    card: Card
    streams = 1

    def for_throughput(self) -> Self:
        """The engine that is quickest over many frames, though each of them may take longer."""
        return self

    @abstractmethod
    def run(self, frames: np.ndarray) -> Outputs:
        """The whole serving graph on a batch of raw frames, as any other program would run it."""

    def predict(self, frame: np.ndarray) -> Prediction:
        if (size := self.card.frame_size) and frame.shape[:2] != size:
            raise InputError(
                f"The model takes only {size[0]}×{size[1]} frames (height × width), not "
                f"{len(frame)}×{frame.shape[1]}. Export it with that --size, or with none."
            )
        masks, probabilities = self.run(conform(frame, self.card.channels, self.card.bits)[None])
        return Prediction(frame, masks[0], to_logits(probabilities[0]), self.card)


class ResizingEngine(Engine):
    """Resizes frames and logits in OpenCV, which is many times faster than the CPU runtimes."""

    def predict(self, frame: np.ndarray) -> Prediction:
        if self.card.frame_size:
            return super().predict(frame)
        size, pixels = frame.shape[:2], conform(frame, self.card.channels, self.card.bits)
        working = self._working_logits(resize(pixels, self.card.fitted(size)))
        is_final = isinstance(working, Enlarged) and self.card.fitted(size) == size
        logits = cast(Enlarged, working) if is_final else Enlarged(list(working), size)
        return Prediction(frame, logits.mask(), logits, self.card)

    def _working_logits(self, frame: np.ndarray) -> Logits:
        """For a frame that fits the working size."""
        return to_logits(self.run(frame[None])[1][0])
