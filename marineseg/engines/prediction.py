"""One frame's result."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from marineseg.config.camera import Camera
from marineseg.display.annotation import draw_legend, draw_object, draw_warning
from marineseg.display.pictures import CLEAR_COLOUR, overlay
from marineseg.metrics.health import Health
from marineseg.metrics.listing import list_objects, obstacle_regions
from marineseg.metrics.logits import Logits, softmax
from marineseg.metrics.objects import Region
from marineseg.metrics.water_edge import water_edge
from marineseg.runs.card import Card

if TYPE_CHECKING:
    import supervision


@dataclass(frozen=True, eq=False)
class Prediction:
    """One frame's result. All but the mask is worked out when it is first asked for.

    Attributes:
        frame: The frame as it was given.
        mask: [height, width] uint8 class ids: the network's most probable class, but never water
            in a blind frame.
        health: "ok", "blind", "frozen" or "unfamiliar".
        time: Seconds from the first frame, in a video.

    >>> result = marineseg.load("runs/first").predict(data_tools.open_dataset("frames")[0][0])
    >>> result.probabilities.shape, sorted(result.objects[0])
    ((64, 96, 3), ['area', 'box', 'class', 'confidence'])
    """

    frame: np.ndarray
    mask: np.ndarray
    logits: Logits
    card: Card
    health: Health = "ok"
    camera: Camera = Camera()
    time: float | None = None
    tracked: list[Region] | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.mask, dtype, copy=copy)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """[height, width, classes], in float32."""
        return np.stack(list(softmax(self.logits)), axis=-1)

    @cached_property
    def overlay(self) -> np.ndarray:
        """The frame in RGB, tinted by class, with its objects, a legend and any warning."""
        classes, colours = self.card.classes, self.card.colours
        picture = overlay(self.frame, self._seen, colours)
        for one in self._afloat:
            draw_object(picture, one.box, one.pixels, colours[one.class_id], str(one.track or ""))
        named = zip(classes, colours, strict=True)
        draw_legend(picture, {name: colour for name, colour in named if colour != CLEAR_COLOUR})
        if self.health != "ok":
            draw_warning(picture, self.health)
        return picture

    @cached_property
    def regions(self) -> list[Region]:
        """Every region that may be an obstacle, however doubtful."""
        return obstacle_regions(self._seen, self.card.class_roles, self.logits)

    @cached_property
    def listed(self) -> list[Region]:
        """Those of `objects` and `shore`."""
        if self.tracked is not None:
            return self.tracked
        return list_objects(self.regions, self.card.object_threshold, self.card.class_roles)

    @cached_property
    def objects(self) -> list[dict[str, Any]]:
        """The class, box, area and confidence of each object, largest first.

        A box is x, y, width and height. In a video each has a `track`, and with a camera's field
        of view a `bearing`.
        """
        return list(map(self._described, self._afloat))

    @cached_property
    def shore(self) -> list[dict[str, Any]]:
        """As `objects`, the regions that are taken for shore, if it has no class of its own."""
        return [self._described(region) for region in self.listed if region.is_shore]

    @cached_property
    def water_edge(self) -> np.ndarray | None:
        """For each column, the row at which the free water ends, or None with no water class.

        It is the frame's height where there is no free water, as all over a blind or frozen frame.
        """
        roles, (height, width) = self.card.class_roles, self.mask.shape
        if not roles.has_water:
            return None
        is_unseen = self.health in ("blind", "frozen")
        return np.full(width, height) if is_unseen else water_edge(self._seen, roles)

    def to_supervision(self) -> "supervision.Detections":
        """The objects, with their masks and tracks. It needs `pip install supervision`.

        >>> frame, _ = data_tools.open_dataset("frames")[0]
        >>> marineseg.load("runs/first").predict(frame).to_supervision().mask.shape[1:]
        (64, 96)
        """
        import supervision

        regions = self._afloat
        masks = np.zeros((len(regions), *self.mask.shape), bool)
        for mask, region in zip(masks, regions, strict=True):
            mask[region.window] = region.pixels
        boxes = np.array([region.box for region in regions], np.float32).reshape(-1, 4)
        ids = np.array([region.class_id for region in regions], int)
        return supervision.Detections(
            supervision.xywh_to_xyxy(boxes),
            masks,
            np.array([region.confidence for region in regions], np.float32),
            ids,
            None if self.tracked is None else np.array([one.track for one in regions], int),
            {"class_name": np.array(self.card.classes)[ids]},
        )

    @property
    def uncertainty(self) -> float:
        """The share of pixels that the model itself expects to have wrong."""
        return float(1 - softmax(self.logits).max(axis=0).mean())

    @property
    def _afloat(self) -> list[Region]:
        return [region for region in self.listed if not region.is_shore]

    @cached_property
    def _seen(self) -> np.ndarray:
        return self.camera.seen(self.mask)

    def _described(self, region: Region) -> dict[str, Any]:
        described = {
            "class": self.card.classes[region.class_id],
            "box": list(region.box),
            "area": region.area,
            "confidence": region.confidence,
        }
        if region.track:
            described["track"] = region.track
        if self.camera.field_of_view:
            centre = region.box[0] + region.box[2] / 2
            described["bearing"] = self.camera.bearing(centre, self.mask.shape[1])
        return described
