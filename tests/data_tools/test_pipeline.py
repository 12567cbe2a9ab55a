from collections import Counter
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from data_tools import open_dataset
from data_tools.sampling import cache
from data_tools.sampling.augment import Augmentation
from data_tools.sampling.cache import FrameCache
from data_tools.sampling.clutter import busiest_spot, clutter_map
from data_tools.sampling.pipeline import training_batches
from data_tools.sampling.sampler import Sampler
from data_tools.sampling.scale import working_size
from data_tools.storage import file_sizes
from tests.support import save, scene, shape, view_of, write_labelme

geometric = st.builds(Augmentation, st.booleans(), st.booleans(), st.floats(0, 1), st.floats(1, 2))


@given(geometric, st.sampled_from([(32, 48), (128, 128)]), st.integers(0, 999))
def test_image_and_mask_move_together(augmentation, crop, seed):
    mask = scene(seed)[1]
    view, labels = view_of(mask[..., None] * 50, mask, crop, augmentation, seed)
    levels = view[..., 0] * 58 + 115
    expected = np.where(labels == 255, 115, labels * 50.0)
    # Pixels on an outline are blends.
    inner = ndimage.minimum_filter(labels, 5) == ndimage.maximum_filter(labels, 5)
    assert (np.abs(levels - expected) < 1)[2:-2, 2:-2][inner[2:-2, 2:-2]].all()
    assert set(np.unique(labels)) <= {0, 1, 2, 255}


def test_without_augmentation_a_frame_is_only_padded():
    image, mask = scene(0)
    view, labels = view_of(image, mask, (96, 96), Augmentation(), 0)
    inside = labels != 255
    assert np.array_equal(labels[inside], mask.ravel()) and not view[~inside].round(5).any()
    np.testing.assert_allclose(view[inside] * 58 + 115, image.reshape(-1, 3), atol=1e-3)


def sampler(dataset, size=(64, 96), focus=0.5):
    frames = FrameCache(dataset, dataset.frames, size)
    return Sampler(
        frames,
        (32, 32),
        4,
        Augmentation(flip=True, zoom=1.2, colour=0.2),
        focus=focus,
        clutter=0.2,
        mosaic=2,
    )


def test_batches_resume_where_they_stopped(harbour):
    source = sampler(open_dataset(harbour))
    whole, resumed = (
        list(training_batches(source).take(9)),
        list(training_batches(source, 7).take(2)),
    )
    assert all(np.array_equal(a[0], b[0]) for a, b in zip(whole[7:], resumed, strict=True))
    assert not np.array_equal(whole[0][0], whole[1][0])


def test_focus_finds_a_rare_small_object(tmp_path):
    for index in range(10):
        swimmer = [shape("swimmer", [[200, 100], [204, 104]], "rectangle")] * (index == 3)
        write_labelme(tmp_path / f"{index}.json", swimmer, scene(index, (256, 256))[0])
    dataset = open_dataset(tmp_path)

    def share_with_swimmer(focus):
        source = sampler(dataset, (256, 256), focus)
        return np.mean(
            [
                (source.batch(step)[1] == 1).reshape(2, 32, 2, 32).any(axis=(1, 3))
                for step in range(50)
            ]
        )

    assert share_with_swimmer(0) < 0.03 and share_with_swimmer(0.5) > 0.4


def test_clutter_is_texture_and_not_an_outline():
    image, mask = np.full((96, 144, 3), 90, np.uint8), np.zeros((96, 144), np.uint8)
    image[:30, :30], mask[:30, :30], image[52:68:2, 100:116] = 250, 1, 120
    clutter = clutter_map(image, mask)
    spots = Counter(busiest_spot(clutter, np.random.default_rng(seed)) for seed in range(50))
    assert np.argwhere(clutter).tolist() == [[2, 4]] and spots[108, 60] > 25


def test_the_cache_decodes_once_and_notices_changes(tmp_path, monkeypatch):
    write_labelme(tmp_path / "a.json")
    dataset = open_dataset(tmp_path)
    FrameCache(dataset, dataset.frames, (64, 96))
    with monkeypatch.context() as patch:
        patch.setattr(FrameCache, "_prepare", None)
        assert np.array_equal(FrameCache(dataset, dataset.frames, (64, 96))[0][0], scene(0)[0])
    save(tmp_path / "a.png", scene(1)[0])
    assert np.array_equal(FrameCache(dataset, dataset.frames, (64, 96))[0][0], scene(1)[0])


def test_frames_beyond_the_allowance_are_still_served(harbour, tmp_path, monkeypatch):
    monkeypatch.setenv("MARINESEG_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 100_000)
    dataset = open_dataset(harbour)
    frames = FrameCache(dataset, dataset.frames, (64, 96))
    assert len(list(tmp_path.rglob("*.raw"))) == 4
    assert np.array_equal(frames[20][1], dataset[20][1])


@pytest.mark.parametrize(
    ("width", "size"), [(10, (1080, 1920)), (50, (540, 960)), (400, (360, 640))]
)
def test_the_working_size_keeps_small_objects(width, size, tmp_path):
    ship = shape("ship", [[100, 100], [100 + width, 105]], "rectangle")
    write_labelme(tmp_path / "a.json", [ship], np.zeros((1080, 1920), np.uint8))
    dataset = open_dataset(tmp_path)
    assert working_size(dataset, dataset.frames) == size


@pytest.mark.parametrize(("right", "size"), [(1500, (240, 426)), (1920, (360, 640))])
def test_close_ups_are_seen_whole_and_what_spans_the_frame_is_no_close_up(right, size, tmp_path):
    ship = shape("ship", [[0, 300], [right, 900]], "rectangle")
    write_labelme(tmp_path / "a.json", [ship], np.zeros((1080, 1920), np.uint8))
    dataset = open_dataset(tmp_path)
    assert working_size(dataset, dataset.frames) == size
    assert working_size(dataset, dataset.frames, 90 * 160) == ((90, 160) if right < 1920 else size)


def test_a_cached_file_that_vanishes_while_it_is_listed_is_left_out(tmp_path):
    (tmp_path / "kept.raw").write_bytes(b"abc")
    (tmp_path / "gone.raw").symlink_to(tmp_path / "nowhere")
    assert file_sizes(tmp_path) == {tmp_path / "kept.raw": 3}


@given(st.sampled_from([1, 3]), st.sampled_from([(32, 48), (64, 96)]), st.integers(0, 999))
def test_a_crop_that_is_only_cut_and_mirrored_equals_a_resampled_one(channels, crop, seed):
    image, mask = scene(seed)
    given = image[..., :channels].copy(), mask, crop, Augmentation(True, True, weather=0.5), seed
    cut = view_of(*given)
    with mock.patch("data_tools.sampling.augment._as_cut", return_value=None):
        assert all(map(np.array_equal, cut, view_of(*given)))


@pytest.mark.parametrize(("size", "has_bar"), [((64, 96), False), ((60, 90), True)])
def test_crops_show_the_bar_that_a_network_pads_a_whole_frame_with(size, has_bar, harbour):
    dataset = open_dataset(harbour)
    source = Sampler(FrameCache(dataset, dataset.frames, size), (32, 32), 64, Augmentation())
    images, masks = source.batch(0)
    assert (masks[:, -4:] == 255).all(axis=(1, 2)).any() == has_bar
    assert not images[masks == 255].round(5).any()
