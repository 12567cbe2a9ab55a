import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_tools import Dataset, Frame, open_dataset
from data_tools.class_matching import LabelSet
from data_tools.formats.labels import Findings
from data_tools.splitting.splits import split_dataset, withhold
from data_tools.statistics import FrameStatistics
from tests.support import save, scene


def clip(name, count, drift, seed=0):
    """Frames whose thumbnails wander by `drift`; at None they are unrelated."""
    random = np.random.default_rng(seed)
    looks = random.uniform(0, 255, (count, 256))
    if drift is not None:
        looks = looks[0] + np.cumsum(random.normal(0, drift, looks.shape), 0)
    pictures = [row.tobytes().hex() for row in looks.clip(0, 255).astype(np.uint8)]
    # The labels differ from frame to frame, so that none is a copy.
    measured = (
        FrameStatistics(8, 8, 3, 8, picture, {}, {}, [], False, random.bytes(256).hex(), index)
        for index, picture in enumerate(pictures)
    )
    return [
        Frame(f"{name}{index}.jpg", None, statistics, None)
        for index, statistics in enumerate(measured)
    ]


def dataset(frames, layout="labelme"):
    return Dataset((Path(),), layout, tuple(frames), (), (LabelSet("", ()),), (), Findings(), False)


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
    kept = withhold(split, {split["test"][0]})
    assert kept == {**split, "test": split["test"][1:]}


def test_a_few_frames_picked_from_footage_are_all_used():
    frames = clip("frame", 80, 2)
    assert sum(map(len, split_dataset(dataset(frames[::8])).values())) == 10
    assert sum(map(len, split_dataset(dataset(frames[:10])).values())) == 8


@pytest.mark.parametrize(
    "name",
    [
        lambda n, salt: f"{salt[:8]}-frame_{n:04}.jpg",
        lambda n, salt: f"cam_12-30-{n * 400 // 1000:02}.{n * 400 % 1000:03}.jpg",
        lambda n, salt: f"clip_mp4-{n}_jpg.rf.{salt}.jpg",
        lambda n, salt: f"{salt}.jpg",
    ],
    ids=["hash prefix", "milliseconds", "roboflow", "hash"],
)
@pytest.mark.parametrize("seed", range(3))
def test_neighbours_share_a_split_whatever_their_names(name, seed):
    random = np.random.default_rng(seed)
    frames = [
        replace(frame, name=name(number, random.bytes(16).hex()))
        for number, frame in enumerate(clip("", 100, 6))
    ]
    split = split_dataset(dataset(sorted(frames, key=lambda frame: frame.name)), seed)
    times = [list(map(frames.index, part)) for part in split.values()]
    assert list(map(len, times)) == [65, 10, 15]
    for one, other in itertools.combinations(times, 2):
        assert np.abs(np.subtract.outer(one, other)).min() > 2


def photograph(number):
    """Unlike `scene`, no two look alike."""
    image, mask = scene(number)
    clouds = np.random.default_rng(number).integers(-60, 60, (8, 12, 1))
    return (image + np.kron(clouds, np.ones((8, 8, 1)))).clip(0, 255).astype(np.uint8), mask


def write(name, image, mask):
    save(Path("data/images", f"{name}.png"), image)
    save(Path("data/masks", f"{name}.png"), mask)


def turned(image, mask):
    return np.rot90(image), np.rot90(mask)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("{n}_aug0", turned),
        ("{n} - Copy (2)", turned),
        ("{n}_png.rf.5f3a{n}c", turned),
        ("z{other}", lambda image, mask: ((image * 1.3).clip(0, 255).astype(np.uint8), mask)),
        ("z{other}", lambda image, mask: (image[:, ::-1], mask[:, ::-1])),
        ("z{other}", lambda *both: [one.repeat(2, 0).repeat(2, 1) for one in both]),
    ],
)
def test_copies_share_a_split(name, change):
    originals = {}
    for n in range(30):
        write(n, *photograph(n))
        write(copy := name.format(n=n, other=n * 7 % 30), *change(*photograph(n)))
        originals |= {str(n): n, copy: n}
    for seed in range(3):
        parts = split_dataset(open_dataset("data"), seed).values()
        numbers = [{originals[Path(frame.name).stem] for frame in part} for part in parts]
        assert sum(map(len, parts)) == 60 and sum(map(len, numbers)) == 30 and all(numbers)


def test_a_training_copy_of_an_owners_test_frame_is_left_out():
    for n in range(8):
        write(f"{('train', 'val', 'test')[max(n - 5, 0)]}/{n}", *photograph(n))
    write("train/renamed", *photograph(7))
    write("train/6_aug1", *turned(*photograph(6)))
    stems = [
        [Path(f.name).stem for f in part] for part in split_dataset(open_dataset("data")).values()
    ]
    assert stems == [list("012345"), ["6"], ["7"]]


@pytest.mark.parametrize(
    ("frame", "lists"),
    [
        ("images/x{n}", {"trainval.txt": "x{n}", "test.txt": "x{n}"}),
        ("images/x{n}", {"idx/train_sea.txt": "x{n}.png", "idx/test_sea.txt": "images\\X{n}.png"}),
        (
            "JPEGImages/480p/c{n}/0",
            dict.fromkeys(
                ("ImageSets/480p/train.txt", "ImageSets/480p/test.txt"),
                "/JPEGImages/480p/c{n}/0.png /Annotations/480p/c{n}/0.png",
            ),
        ),
        ("JPEGImages/c{n}/0", {"ImageSets/train.txt": "c{n}", "ImageSets/test.txt": "c{n}"}),
        ("{part}_images/{n}", {}),
        ("{part}_set/images/{n}", {}),
        ("images/{part}2017/{n}", {}),
    ],
)
def test_the_owners_split_is_used(frame, lists):
    numbers = {"test": range(4), "train": range(4, 14)}
    for n in range(14):
        part = "test" if n in numbers["test"] else "train"
        name = f"data/{frame.format(n=n, part=part)}.png"
        save(Path(name), photograph(n)[0])
        save(
            Path(name.replace("JPEGImages", "Annotations").replace("images", "masks")), scene(n)[1]
        )
    for name, line in lists.items():
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        listed = numbers["test" if "test" in name else "train"]
        Path("data", name).write_text("".join(f"{line.format(n=n)}\r\n" for n in listed))
    data = open_dataset("data")
    split = split_dataset(data)
    assert list(map(len, split.values())) == [9, 1, 4]
    assert all(np.array_equal(data.mask(f), scene(n)[1]) for n, f in enumerate(split["test"]))
