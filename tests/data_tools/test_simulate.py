import numpy as np
import pytest

from data_tools import open_dataset
from data_tools.simulate import simulate


@pytest.mark.parametrize("scenario", ["1", "2", "3"])
def test_daylight_is_read_as_labelme_and_no_threshold_solves_it(scenario, tmp_path):
    simulate(scenario, tmp_path / "data", takes=3)
    dataset = open_dataset(tmp_path / "data")
    assert dataset.simulated and dataset.layout == "labelme"
    assert {frame.split for frame in dataset.frames} == {"train", "val", "test"}
    images, masks = map(np.stack, zip(*dataset, strict=True))
    assert images.shape[1:] == (1080, 1920, 3)
    for channel in range(3):
        ship, rest = (np.bincount(images[..., channel][masks == i], minlength=256) for i in (1, 0))
        for order in (1, -1):
            assert (ship[::order].cumsum() / (ship.sum() + rest[::order].cumsum())).max() < 0.5


def test_night_has_seven_classes_and_rare_living_obstacles(tmp_path):
    simulate("night", tmp_path / "data", takes=30)
    dataset = open_dataset(tmp_path / "data")
    pixels = dataset.class_pixels(dataset.frames)
    assert dataset[0][0].shape == (512, 640, 1) and len(pixels) == 7 and pixels.all()
    assert 0.0002 < pixels[dataset.classes.index("living obstacle")] / pixels.sum() < 0.001


@pytest.mark.parametrize("scenario", ["3", "night"])
def test_the_seed_decides_the_pictures(scenario, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        simulate(scenario, tmp_path / name, seed, takes=1)
    a, b, c = (open_dataset(tmp_path / name)[0][0] for name in "abc")
    assert np.array_equal(a, b) and not np.array_equal(a, c)
