"""Obstacle-level scores after the LaRS benchmark. Connected regions stand in for objects."""

from collections.abc import Iterable

import cv2
import numpy as np

from data_tools.images import among
from marineseg.metrics.objects import Region, find_regions, object_counts
from marineseg.metrics.roles import Roles

FOUND_COVERAGE = 0.7
OBJECT_DILATION = 7
WATER_EROSION = 21
EDGE_DILATION = 11


class Obstacles:
    """One frame's labels, prepared for scoring predictions against."""

    def __init__(self, truth: np.ndarray, roles: Roles) -> None:
        self.roles = roles
        self.objects = list(find_regions(truth, roles.ids("object")))
        self._water, self._static, self._moving = (
            among(truth, roles.ids(role)) for role in ("water", "static", "object")
        )
        self._open_water = ~_dilate(~self._water, WATER_EROSION)

    def match(self, listed: Iterable[Region]) -> tuple[list[bool], int]:
        """Whether the listed objects find each labelled one, and their false alarms."""
        raised = np.zeros_like(self._water)
        for region in listed:
            raised[region.window] |= region.pixels
        false_alarms = cv2.connectedComponents((raised & self._open_water).view(np.uint8))[0] - 1
        margin = OBJECT_DILATION // 2
        raised = np.pad(raised & ~self._static, margin)

        def is_found(region: Region) -> bool:
            x, y, width, height = region.box
            near = raised[y : y + height + 2 * margin, x : x + width + 2 * margin]
            covered = near & _dilate(np.pad(region.pixels, margin), OBJECT_DILATION)
            return int(np.count_nonzero(covered)) > FOUND_COVERAGE * region.area

        return list(map(is_found, self.objects)), false_alarms

    def counts(self, predicted: np.ndarray, listed: Iterable[Region]) -> dict[str, np.ndarray]:
        """Only those that the roles give a meaning."""
        counts = {}
        if self.roles.are_known and self.roles.ids("object"):
            counts = object_counts(self.objects, *self.match(listed))
        if self.roles.are_known and self.roles.has_water:
            counts["water_edge"] = np.array(self._water_edge(predicted))
        return counts

    def _water_edge(self, predicted: np.ndarray) -> tuple[int, int]:
        """Any obstacle is right for any other, as LaRS knows only obstacle, water and sky."""
        roles, water = self.roles, self._water
        # With no static class, shore and objects share a label, and the edge runs along both.
        shore = self._static if roles.ids("static") else self._moving
        band = _dilate(water, EDGE_DILATION) & _dilate(shore, EDGE_DILATION) & (water | shore)
        if roles.ids("static"):
            band &= ~_dilate(self._moving, OBJECT_DILATION)
        said, is_water = predicted[band], water[band]
        said_water = np.isin(said, roles.ids("water"))
        right = np.where(is_water, said_water, np.isin(said, roles.ids("static", "object")))
        return int(right.sum()), len(right)


def _dilate(region: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(region.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)
