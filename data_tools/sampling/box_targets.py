"""What boxes tell of a crop, as maps beside its mask.

An object touches all four sides of its box. So every row and every column across the box holds
some of it: each is a "bag" in multiple-instance learning (Hsu et al., NeurIPS 2019).
"""

from collections.abc import Sequence

import cv2
import numpy as np

# The maps, in the order of their channels.
MAPS = 6
MASK, BOX_CLASS, ROW_BAG, COLUMN_BAG, CENTRALITY, SHORTER_SIDE = range(MAPS)
NONE = -1
FULL_CENTRALITY = 255
MOST_BAGS_A_SIDE = 24
THINNEST_BAG = 2
# In a box thinner than this, the outline is within a few pixels of the core, which is labelled.
THIN_BOX, CORE_CENTRALITY = 24, 0.25
# No more than half of the smallest crop's pixels, which the loss counts on.
BAGS_A_CROP = 512


def box_targets(
    mask: np.ndarray, boxes: Sequence[tuple[int, np.ndarray]], transform: np.ndarray
) -> np.ndarray:
    """int32 [height, width, MAPS]. `transform` takes the crop's pixels to the boxes' frame."""
    targets = np.full((*mask.shape, MAPS), NONE, np.int32)
    targets[..., MASK], targets[..., CENTRALITY] = mask, 0
    to_crop, limits = cv2.invertAffineTransform(transform), np.array(mask.shape[::-1])
    is_whole, bags = np.zeros(BAGS_A_CROP + 1, bool), 0
    for class_id, box in sorted(boxes, key=lambda entry: -entry[1][2] * entry[1][3]):
        # From fractions of the box to the crop's pixels, whose centres are whole numbers.
        place = to_crop @ [[box[2], 0, box[0] - 0.5], [0, box[3], box[1] - 0.5], [0, 0, 1]]
        corners = place @ [[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]]
        low = np.maximum(np.floor(corners.min(axis=1)), 0).astype(int)
        high = np.minimum(np.ceil(corners.max(axis=1)) + 1, limits).astype(int)
        if (high <= low).any():
            continue
        rows, columns = np.ogrid[low[1] : high[1], low[0] : high[0]]
        across, down = (a * columns + b * rows + c for a, b, c in cv2.invertAffineTransform(place))
        inside = (across >= 0) & (across < 1) & (down >= 0) & (down < 1)
        across, down = across[inside], down[inside]
        window = targets[low[1] : high[1], low[0] : high[0]]
        # The bags of a larger box that this one cuts may have lost their object.
        is_whole[window[inside][:, ROW_BAG : COLUMN_BAG + 1]] = False
        maps = [np.full(across.shape, class_id)]
        for axis, along in ((1, down), (0, across)):
            strips = int(np.clip(np.hypot(*place[:, axis]) / THINNEST_BAG, 1, MOST_BAGS_A_SIDE))
            if fits := bags + strips <= BAGS_A_CROP:
                is_whole[bags : bags + strips] = _in_crop(place, axis, strips, limits)
            maps.append(bags + (along * strips).astype(int) if fits else np.full(along.shape, NONE))
            bags += strips * fits
        side = np.full(across.shape, np.hypot(*place[:, :2]).min())
        centrality = 16 * across * (1 - across) * down * (1 - down)
        is_core = (side < THIN_BOX) & (centrality > CORE_CENTRALITY)
        window[inside, MASK] = np.where(is_core, class_id, window[inside, MASK])
        window[inside, BOX_CLASS:] = np.column_stack([*maps, FULL_CENTRALITY * centrality, side])
    numbers = targets[..., ROW_BAG : COLUMN_BAG + 1]
    numbers[~is_whole[numbers]] = NONE
    return targets


def _in_crop(place: np.ndarray, axis: int, strips: int, limits: np.ndarray) -> np.ndarray:
    """Whether both ends of each strip lie in the crop. The rest of an object may lie outside."""
    middles = place[:, 2] + np.outer((np.arange(strips) + 0.5) / strips, place[:, axis])
    ends = np.stack([middles, middles + place[:, 1 - axis]])
    return ((ends >= -1.5) & (ends <= limits + 0.5)).all(axis=(0, 2))


def number_bags_apart(crops: np.ndarray) -> None:
    """Gives the bags of [crop, height, width, MAPS] targets different numbers in each crop."""
    numbers = crops[..., ROW_BAG : COLUMN_BAG + 1]
    numbers += (numbers != NONE) * BAGS_A_CROP * np.arange(len(crops))[:, None, None, None]
