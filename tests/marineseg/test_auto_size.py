import pytest

from data_tools import open_dataset
from data_tools.sampling.sampler import mosaic_pieces
from marineseg.config.recipes import MOBILENET_LITE
from marineseg.metrics.roles import class_roles
from marineseg.training.auto_size import size_for_data


@pytest.mark.parametrize("size", [(384, 512), (480, 640), (720, 1280), (1080, 1920)])
def test_the_strips_of_any_frame_are_laid_side_by_side(size, harbour):
    dataset, asked = open_dataset(harbour), MOBILENET_LITE.model_copy(update={"size": size})
    recipe = size_for_data(asked, dataset, dataset.frames, class_roles(dataset.classes))
    assert recipe.crop == (size[0], 64) and mosaic_pieces(recipe.mosaic, recipe.batch_size) >= 8


def test_a_batch_of_any_size_makes_a_mosaic():
    pieces = [mosaic_pieces(16, batch) for batch in (7, 16, 21, 24, 31, 64)]
    assert pieces == [7, 16, 21, 12, 31, 16] and mosaic_pieces(1, 21) == 1
