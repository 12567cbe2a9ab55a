"""`marineseg frames`, and skimming long footage."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import marineseg
from data_tools.images import read_image
from data_tools.splitting.variety import representatives, varied_order
from marineseg.inference.frames import Source
from marineseg.inference.sources import skimming
from marineseg.inference.sources.video import read_video
from tests.support import save, scene, write_video


def test_one_frame_of_each_scene_is_picked_and_no_blank_one():
    black = np.zeros((64, 96, 3), np.uint8)
    scenes = [scene(0)[0]] * 40 + [black] * 20 + [scene(1)[0]] * 5 + [scene(2)[0]] * 15
    write_video(Path("trip.mp4"), scenes)
    files = marineseg.frames("trip.mp4", "out", count=3).files
    numbers = [int(file.stem.removeprefix("trip_")) for file in files]
    assert np.digitize(numbers, (40, 60, 65)).tolist() == [0, 2, 3]
    for file, number in zip(files, numbers, strict=True):
        assert np.abs(read_image(file).astype(int) - scenes[number]).mean() < 12


def test_picking_again_replaces_nothing_and_names_a_bad_file():
    for seed in range(3):
        save(Path(f"photos/{seed}.png"), scene(seed)[0])
    Path("photos/bad.jpg").write_text("no picture")
    theirs = save(Path("out/1.png"), scene(9)[0]).read_bytes()
    picked = marineseg.frames("photos", "out")
    assert len(picked.files) == 3 and "bad.jpg" in picked.failures[0]
    assert marineseg.frames("photos", "out").files == picked.files
    assert Path("out/1.png").read_bytes() == theirs and len(list(Path("out").iterdir())) == 4


def test_a_stream_is_refused():
    with pytest.raises(marineseg.InputError, match="never ends"):
        marineseg.frames("rtsp://127.0.0.1:1/camera", "out")


@pytest.mark.parametrize("name", ["long.mp4", "long.ts", "long.mkv"])
def test_long_footage_is_read_at_key_frames_with_their_own_numbers(name):
    pictures = [scene(n // 2)[0] for n in range(200)]
    write_video(Path(name), pictures, encoder={"bf": "2", "sc_threshold": "0"})
    source = Source("video", name, "long")
    whole, skimmed = list(read_video(source)), list(skimming.skim([source], 10, failures := []))
    assert [frame.index for frame in skimmed] == list(range(0, 200, 20)) and not failures
    assert all(np.array_equal(frame.pixels, whole[frame.index].pixels) for frame in skimmed)


@given(st.integers(0, 999), st.integers(1, 30))
def test_picks_are_distinct_and_an_order_leaves_nothing_out(seed, count):
    points = np.random.default_rng(seed).integers(0, 3, (25, 3)).astype(np.float32)
    chosen = points[representatives(points, count)]
    assert (
        len(np.unique(chosen, axis=0)) == min(count, len(np.unique(points, axis=0))) == len(chosen)
    )
    assert sorted(varied_order(points)) == list(range(25))
