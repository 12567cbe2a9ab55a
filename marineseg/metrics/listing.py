"""From the regions of a mask to the objects that are listed: one a vessel, apart from the shore."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np

from marineseg.metrics.logits import Logits
from marineseg.metrics.objects import Region, connected_regions, find_regions
from marineseg.metrics.roles import FULL_WIDTH, Roles
from marineseg.metrics.water_edge import water_edge

# What stands out from the shore by less, as a share of the frame's height or of its own width, is
# only a bend in the waterline.
LEAST_DEPTH, LEAST_DEPTH_OF_WIDTH = 0.015, 0.08
# How far a piece may lie from its vessel: in pixels, and then in the vessel's widths and heights.
LEAST_GAP, GAP_BESIDE, GAP_ABOVE = 2, 0.02, 0.25


def obstacle_regions(mask: np.ndarray, roles: Roles, logits: Logits | None = None) -> list[Region]:
    """Every region of an object class, however doubtful.

    Where one class holds both the shore and what floats, the two are parted.
    """
    if not (mixed := _mixed_classes(roles)):
        return list(find_regions(mask, roles.ids("object"), logits))
    width, is_static = mask.shape[1], not roles.ids("object")
    edge = cache(partial(water_edge, mask, roles))
    regions: list[Region] = []
    for region in find_regions(mask, mixed, logits):
        x, y, across, _ = region.box
        if across >= FULL_WIDTH * width or (is_static and 0 in (x, y, width - x - across)):
            regions += _parted(region, edge(), len(mask))
        else:
            regions.append(region)
    return regions


def list_objects(regions: Iterable[Region], threshold: float, roles: Roles) -> list[Region]:
    """Largest first, less small regions under the `threshold`, with a vessel's pieces joined."""
    kept = sorted((one for one in regions if one.passes(threshold)), key=lambda one: -one.area)
    if _mixed_classes(roles) or len(kept) < 2:
        # A stretch of coast would take in every boat before it.
        return kept
    return sorted(map(_joined, _by_vessel(kept)), key=lambda one: -one.area)


def _mixed_classes(roles: Roles) -> list[int]:
    objects, static = roles.ids("object"), roles.ids("static")
    return objects + static if roles.has_water and not (objects and static) else []


def _parted(shore: Region, edge: np.ndarray, frame_height: int) -> Iterator[Region]:
    """What floats has free water to its left and to its right. `edge` is where that ends."""
    left, top, _, height = shore.box
    shoreline = np.maximum(np.minimum.accumulate(edge), np.minimum.accumulate(edge[::-1])[::-1])
    between = shore.pixels & (np.arange(top, top + height)[:, None] >= shoreline[shore.window[1]])
    rest = shore.pixels.copy()
    for piece in connected_regions(between, shore.class_id):
        x, y, width, height = piece.box
        if height >= max(LEAST_DEPTH * frame_height, LEAST_DEPTH_OF_WIDTH * width, 3):
            rest[piece.window] &= ~piece.pixels
            box = left + x, top + y, width, height
            # It has the confidence of the whole, so no threshold may drop it.
            yield replace(piece, box=box, is_small=False, confidence=shore.confidence)
    x, y, width, height = cv2.boundingRect(rest.view(np.uint8))
    if area := int(np.count_nonzero(rest)):
        box, pixels = (left + x, top + y, width, height), rest[y : y + height, x : x + width]
        yield replace(shore, box=box, pixels=pixels, area=area, is_shore=True)


def _by_vessel(regions: Sequence[Region]) -> Iterator[list[Region]]:
    """Each region, largest first, with the smaller ones that lie in or just above its box.

    What lies below its waterline is nearer than it, and is never hidden in it.
    """
    boxes = np.array([region.box for region in regions])
    classes, free = np.array([one.class_id for one in regions]), np.ones(len(regions), bool)
    (left, top), (right, bottom) = boxes[:, :2].T, (boxes[:, :2] + boxes[:, 2:]).T
    for index, (_, _, width, height) in enumerate(boxes.tolist()):
        if free[index]:
            beside = LEAST_GAP + GAP_BESIDE * width
            own = free & (classes == classes[index])
            own &= (right >= left[index] - beside) & (left <= right[index] + beside)
            own &= bottom >= top[index] - LEAST_GAP - GAP_ABOVE * height
            own &= bottom <= bottom[index] + beside
            free &= ~own
            yield [regions[number] for number in np.flatnonzero(own).tolist()]


def _joined(pieces: Sequence[Region]) -> Region:
    if len(pieces) == 1:
        return pieces[0]
    boxes = np.array([piece.box for piece in pieces])
    (left, top), (right, bottom) = boxes[:, :2].min(0), (boxes[:, :2] + boxes[:, 2:]).max(0)
    pixels = np.zeros((bottom - top, right - left), bool)
    for piece in pieces:
        x, y, width, height = piece.box
        pixels[y - top : y - top + height, x - left : x - left + width] |= piece.pixels
    area = sum(piece.area for piece in pieces)
    return replace(
        pieces[0],
        box=(int(left), int(top), pixels.shape[1], pixels.shape[0]),
        pixels=pixels,
        area=area,
        confidence=round(sum(piece.confidence * piece.area for piece in pieces) / area, 4),
    )
