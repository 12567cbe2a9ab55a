"""Fills in the settings that a recipe leaves to the data: sizes of frames, crops and batches."""

from collections.abc import Sequence

from data_tools import Dataset, Frame
from data_tools.classes import BACKGROUND
from data_tools.images import Size
from data_tools.scale import small_object_side, working_size
from marineseg.recipes import MIN_SIDE, Recipe
from marineseg.roles import class_roles

SMALL_CROP, LARGE_CROP = 64, 128
LARGEST_WHOLE_FRAME = 320 * 320
FEWEST_CROPS, MOST_CROPS = 4, 32


def fit_to_data(recipe: Recipe, dataset: Dataset, frames: Sequence[Frame]) -> Recipe:
    height, width = recipe.size or working_size(dataset, frames)
    size = max(height, MIN_SIDE), max(width, MIN_SIDE)
    rows, columns = recipe.crop or _suited_crop(dataset, frames, size)
    crop = min(rows, size[0]), min(columns, size[1])
    crops = min(max(round(recipe.step_pixels / (crop[0] * crop[1])), FEWEST_CROPS), MOST_CROPS)
    mosaic = 1 if crop == size else recipe.mosaic
    filled = {
        "size": size,
        "crop": crop,
        "batch_size": recipe.batch_size or crops,
        "mosaic": mosaic,
    }
    return recipe.model_copy(update=filled)


def _suited_crop(dataset: Dataset, frames: Sequence[Frame], size: Size) -> Size:
    if size[0] * size[1] <= LARGEST_WHOLE_FRAME:
        return size
    if dataset.classes[0] != BACKGROUND or class_roles(dataset.classes).has_water:
        # Sky, water and the boat's own bow are told apart by what is above and below them.
        return size[0], SMALL_CROP
    # Small crops put more far ships into each step.
    side = SMALL_CROP if small_object_side(dataset, frames, size) < SMALL_CROP / 2 else LARGE_CROP
    return side, side
