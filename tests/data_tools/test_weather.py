import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_tools.sampling import weather
from data_tools.sampling.augment import Augmentation
from tests.support import scene, view_of


@given(st.integers(0, 999), st.sampled_from([1, 3]))
def test_weather_changes_the_image_and_never_the_labels(seed, channels):
    image, mask = scene(seed)
    image = np.ascontiguousarray(image[..., :channels])
    plain, changed = (
        view_of(image, mask, (48, 80), Augmentation(True, weather=share, water=(1,)), seed)
        for share in (0, 1)
    )
    assert np.array_equal(plain[1], changed[1]) and plain[0].shape == changed[0].shape
    assert np.isfinite(changed[0]).all() and not np.array_equal(plain[0], changed[0])


@pytest.mark.parametrize("seed", range(5))
def test_a_reflection_lies_in_the_water_under_its_object(seed):
    image, mask = np.full((80, 120, 3), 30, np.uint8), np.ones((80, 120), np.uint8)
    mask[:40], image[25:40, 20:50] = 0, 250
    mirrored = weather._reflected(image, mask, [1], np.random.default_rng(seed))
    assert np.array_equal(mirrored[:40], image[:40])
    assert mirrored[43:50, 28:42].min() > 60 and mirrored[40:, 70:].max() <= 30
    assert mirrored[66:].max() <= 30


def test_thermal_levels_get_no_weather():
    image, mask = scene(0)
    levels = image[..., :1].astype(np.float32)
    views = (view_of(levels, mask, (64, 96), Augmentation(weather=x), 0)[0] for x in (0, 1))
    assert np.array_equal(*views)


def test_a_small_crop_is_only_dimmed():
    image, mask = scene(0, (64, 64))
    views = [weather.with_weather(image, mask, [1], np.random.default_rng(n)) for n in range(20)]
    gains = [view.mean() / image.mean() for view in views]
    assert min(gains) < 0.5 and max(gains) == 1
    assert all(
        np.abs(view - gain * image).max() < 2 for view, gain in zip(views, gains, strict=True)
    )
