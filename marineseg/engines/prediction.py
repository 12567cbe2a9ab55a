"""One frame's result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from marineseg.display.pictures import overlay
from marineseg.metrics.logits import Logits, softmax
from marineseg.metrics.objects import Region, find_regions
from marineseg.runs.card import Card


@dataclass(frozen=True, eq=False)
class Prediction:
    """One frame's result. All but the mask is worked out when it is first asked for.

    Attributes:
        frame: The frame as it was given.
        mask: [height, width] uint8 class ids, exactly the network's most probable class.

    >>> result = marineseg.load("runs/first").predict(data_tools.open_dataset("frames")[0][0])
    >>> result.probabilities.shape, sorted(result.objects[0])
    ((64, 96, 3), ['area', 'box', 'class', 'confidence'])
    """

    frame: np.ndarray
    mask: np.ndarray
    logits: Logits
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
