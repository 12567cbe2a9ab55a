"""Fits the sizes of frames, crops and batches to the data, the model and the devices."""

import math
from collections.abc import Sequence
from typing import Any

from data_tools import Dataset, Frame, InputError
from data_tools.classes import BACKGROUND
from data_tools.images import Size
from data_tools.sampling.sampler import mosaic_pieces
from data_tools.sampling.scale import (
    LARGE_CROP,
    LARGEST_WHOLE_FRAME,
    SMALL_CROP,
    box_side,
    small_object_side,
    working_size,
)
from marineseg.config.recipes import MIN_SIDE, Recipe
from marineseg.metrics.roles import Roles

FEWEST_CROPS, MOST_CROPS = 4, 32
WHOLE_FRAMES_A_STEP = 8
# What keeps a GPU busy, as a multiple of a CPU's step and at most.
GPU_STEP_GROWTH, MOST_GPU_STEP_PIXELS = 16, 2**22
GPU_RATE_GROWTH = 2


def size_for_gpu(recipe: Recipe, from_scratch: bool) -> Recipe:
    """Larger crops and batches follow from the larger step. A recipe that fixes its batch stays.

    Weights that were trained before keep the lower rate, so as to forget less.
    """
    if recipe.batch_size:
        return recipe
    pixels = min(GPU_STEP_GROWTH * recipe.step_pixels, MOST_GPU_STEP_PIXELS)
    rate = recipe.learning_rate * (GPU_RATE_GROWTH if from_scratch else 1)
    return recipe.model_copy(update={"step_pixels": pixels, "learning_rate": rate})


def size_for_data(
    recipe: Recipe, dataset: Dataset, frames: Sequence[Frame], roles: Roles
) -> Recipe:
    # A heavy model gains more from further steps than from detail.
    whole_area = min(_largest_whole_frame(recipe.step_pixels), recipe.step_pixels // 2)
    height, width = recipe.size or working_size(dataset, frames, whole_area)
    size = max(height, MIN_SIDE), max(width, MIN_SIDE)
    rows, columns = recipe.crop or _suited_crop(dataset, frames, size, roles, recipe.step_pixels)
    crop = min(rows, size[0]), min(columns, size[1])
    crops = min(max(round(recipe.step_pixels / (crop[0] * crop[1])), FEWEST_CROPS), MOST_CROPS)
    filled = {
        "size": size,
        "crop": crop,
        "batch_size": recipe.batch_size or crops,
        "mosaic": 1 if crop == size else recipe.mosaic,
    }
    return recipe.model_copy(update=filled)


def size_for_model(recipe: Recipe, model: Any, dataset: Dataset) -> Recipe:
    """Checks a Keras model of the user's own. One with a fixed input size sees whole frames."""
    ends = [getattr(model, end, None) or () for end in ("inputs", "outputs")]
    shapes = [[tuple(tensor.shape[1:]) for tensor in end] for end in ends]
    wanted = [[(3, dataset.channels)], [(3, len(dataset.classes))]]
    if [[(len(shape), *shape[-1:]) for shape in end] for end in shapes] != wanted:
        raise InputError(
            f"The model takes {shapes[0]} and gives {shapes[1]}. For {dataset.location}, build a "
            f"Keras model on keras.Input((None, None, {dataset.channels})) with one output of "
            f"shape (height, width, {len(dataset.classes)}), for: {', '.join(dataset.classes)}."
        )
    size = shapes[0][0][:2]
    if None in size:
        return recipe
    if {recipe.size, recipe.crop} - {None, size} or min(size) < MIN_SIDE:
        raise InputError(
            f"The model takes only {size[0]}×{size[1]} frames. Leave out size and crop, or build "
            f"it on keras.Input((None, None, {dataset.channels}))."
        )
    return recipe.model_copy(update={"size": size, "crop": size, "tile": max(size)})


def size_for_replicas(recipe: Recipe, devices: int, grow_batch: bool) -> Recipe:
    """Sees to it that each device gets at least one whole image of every batch."""
    assert recipe.batch_size, "`size_for_data` fills it in"
    batch = recipe.batch_size * (devices if grow_batch else 1)
    if batch < devices:
        raise InputError(
            f"A batch of {batch} cannot be shared among {devices} devices. Raise --batch-size, "
            "or hide some devices with CUDA_VISIBLE_DEVICES."
        )
    mosaics = range(recipe.mosaic, 0, -1)
    mosaic = next(most for most in mosaics if batch // mosaic_pieces(most, batch) >= devices)
    return recipe.model_copy(update={"batch_size": batch, "mosaic": mosaic})


def _largest_whole_frame(step_pixels: int) -> int:
    return max(LARGEST_WHOLE_FRAME, step_pixels // WHOLE_FRAMES_A_STEP)


def _suited_crop(
    dataset: Dataset, frames: Sequence[Frame], size: Size, roles: Roles, step_pixels: int
) -> Size:
    if math.prod(size) <= _largest_whole_frame(step_pixels):
        return size
    # A box teaches only where a crop spans it.
    least = SMALL_CROP * math.ceil(1.5 * box_side(dataset, frames, size) / SMALL_CROP)
    if dataset.classes[0] != BACKGROUND or roles.has_water:
        # Sky, water and the boat's own bow are told apart by what is above and below them.
        if FEWEST_CROPS * math.prod(size) <= step_pixels:
            return size
        return size[0], max(SMALL_CROP, least, _in_small_crops(step_pixels / MOST_CROPS / size[0]))
    # Small crops put more far ships into a small step. Large ones give fewer false alarms.
    are_far = small_object_side(dataset, frames, size) < SMALL_CROP / 2
    roomy = _in_small_crops(math.sqrt(step_pixels / MOST_CROPS))
    side = max(SMALL_CROP if are_far else LARGE_CROP, least, roomy)
    return side, side


def _in_small_crops(side: float) -> int:
    return int(side // SMALL_CROP) * SMALL_CROP
