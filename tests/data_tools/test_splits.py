import itertools
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from data_tools import Dataset, Frame, open_dataset
from data_tools.labels import Findings
from data_tools.splits import split_dataset, withhold
from data_tools.survey import Survey


def clip(name, count, drift, seed=0):
    """Frames whose thumbnails wander by `drift`; at None they are unrelated."""
    random = np.random.default_rng(seed)
    looks = random.uniform(0, 255, (count, 256))
    if drift is not None:
        looks = looks[0] + np.cumsum(random.normal(0, drift, looks.shape), 0)
    thumbnails = (row.tobytes().hex() for row in looks.clip(0, 255).astype(np.uint8))
    return [
        Frame(f"{name}{index}.jpg", None, Survey(8, 8, 3, 8, thumbnail, {}, {}, [], False), None)
        for index, thumbnail in enumerate(thumbnails)
    ]


def dataset(frames, layout="labelme"):
    return Dataset(Path(), layout, tuple(frames), (), {}, Findings(), False)


@given(
    st.lists(
        st.tuples(st.integers(3, 60), st.sampled_from([0, 1, 6, None])), min_size=1, max_size=4
    ),
    st.integers(0, 99),
)
def test_splits_are_seeded_filled_and_never_overlap(clips, seed):
    data = dataset(
        [
            f
            for i, (count, drift) in enumerate(clips)
            for f in clip(f"{'abcd'[i]}_", count, drift, i)
        ]
    )
    split = split_dataset(data, seed)
    assert split == split_dataset(data, seed) and all(split.values())
    assert len({frame for part in split.values() for frame in part}) == sum(
        map(len, split.values())
    )


@given(st.integers(20, 400), st.sampled_from([0, 1, 6]), st.integers(0, 99))
def test_footage_is_cut_into_blocks_with_gaps(count, drift, seed):
    frames = clip("frame", count, drift)
    times = [
        [frames.index(frame) for frame in part]
        for part in split_dataset(dataset(frames), seed).values()
    ]
    assert all(part == list(range(part[0], part[-1] + 1)) for part in times)
    for one, other in itertools.combinations(times, 2):
        assert np.abs(np.subtract.outer(one, other)).min() > 0.05 * count


def test_photographs_are_all_used_and_the_seed_matters():
    data = dataset(clip("photo", 100, None))
    assert [len(part) for part in split_dataset(data).values()] == [75, 10, 15]
    assert split_dataset(data, 1) != split_dataset(data, 2)


def test_massmind_is_split_seven_to_three():
    split = split_dataset(dataset(clip("a", 200, 1), "massmind"))
    assert [len(part) for part in split.values()] == [126, 14, 60]


def test_split_folders_are_respected(harbour):
    for name, frames in split_dataset(open_dataset(harbour), seed=5).items():
        assert {Path(frame.name).parent.name for frame in frames} == {name}


def test_withheld_frames_are_not_scored():
    split = split_dataset(dataset(clip("photo", 40, None)))
    kept = withhold(split, {split["test"][0].name})
    assert kept == {**split, "test": split["test"][1:]}


def test_a_few_frames_picked_from_footage_are_all_used():
    frames = clip("frame", 80, 2)
    assert sum(map(len, split_dataset(dataset(frames[::8])).values())) == 10
    assert sum(map(len, split_dataset(dataset(frames[:10])).values())) == 8
