import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from data_tools.formats.masks.files import write_mask
from marineseg.inference.outputs import ledger
from tests.predicting import CARD, FRAMES, BrightIsShip, lines, predict, stand_in, times
from tests.support import save, write_video

EVERYTHING = ["masks", "overlays", "objects", "labelme", "video"]


def files(folder="out"):
    found = (file for file in Path(folder).rglob("*") if ".marineseg" not in file.parts)
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in found if file.is_file()
    }


def levels(folder="out"):
    return sorted(line["objects"][0]["level"] for line in lines(folder))


def record(path, day):
    """An image, or a video of two frames."""
    path = Path(path)
    if path.suffix == ".mp4":
        return write_video(path, FRAMES[2 * day : 2 * day + 2])
    return save(path, FRAMES[2 * day])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("day1/0001.jpg", "day2/0001.jpg"),
        ("day1/0001.jpg", "day1/0001.png"),
        ("day1/a.mp4", "day2/a.mp4"),
        ("a.mp4", "a_000001.jpg"),
        ("a_000001.jpg", "a.mp4"),
    ],
)
def test_inputs_of_one_name_keep_their_own_results(first, second):
    predict(record(first, 1), "alone1", write=EVERYTHING)
    predict(record(second, 2), "alone2", write=EVERYTHING)
    for name in (first, second, [second, first], Path(first).absolute(), f"alone1/../{second}"):
        predict(name, write=EVERYTHING)
    together, one, two = files(), files("alone1"), files("alone2")
    assert levels() == sorted(levels("alone1") + levels("alone2"))
    assert all(together[name] == one[name] for name in one.keys() - {"objects.jsonl"})
    # Only objects.jsonl and labels.txt are shared.
    assert len(together) == len(one) + len(two) - 2
    assert all(two[name] in together.values() for name in two if ".json" not in name)


def test_one_relative_path_from_two_directories(tmp_path, monkeypatch):
    for day in (1, 2, 1, 2):
        record(tmp_path / f"day{day}/a.mp4", day)
        monkeypatch.chdir(tmp_path / f"day{day}")
        predict("a.mp4", "../out")
    written = lines("../out")
    assert [line["source"] for line in written] == 2 * ["a.mp4"] + 2 * [str(Path.cwd() / "a.mp4")]
    assert sorted(files("../out/videos")) == [
        f"{written[-1]['stem']}-overlay.mp4",
        "a-overlay.mp4",
    ]


@pytest.mark.parametrize("name", ["card/a.mp4", "card/a.png"])
def test_another_file_at_the_same_path_takes_the_names_and_the_old_results_stay(name):
    kinds = ["masks", "objects", "video"]
    for day in (1, 2):
        predict(record(name, day), f"alone{day}", write=kinds)
    for day in (1, 2, 1, 2):
        predict(record(name, day), write=kinds)
    together, one, two = files(), files("alone1"), files("alone2")
    assert [line for line in lines() if line["source"] == name] == lines("alone2")
    assert levels() == sorted(levels("alone1") + levels("alone2"))
    assert len(together) == len(one) + len(two) - 1
    for name in one.keys() - {"objects.jsonl"}:
        assert together[name] == two[name] and one[name] in together.values()


def test_a_moved_file_is_the_same_input_and_deleted_results_free_their_names():
    predict(record("before/a.png", 1))
    shutil.move("before", "after")
    predict("after")
    assert len(lines()) == 1 and sorted(files("out/masks")) == ["a.png"]
    for folder in ("masks", "overlays"):
        shutil.rmtree(f"out/{folder}")
    predict(record("other/a.png", 2))
    assert sorted(files("out/masks")) == ["a.png"]


def as_released(source, out):
    """What version 0.3 left: no ledger, and no signature in an overlay."""
    write_mask(Path(out, "masks/a.png"), np.zeros((64, 96), np.uint8), CARD.colours)
    save(Path(out, "overlays/a.jpg"), FRAMES[0])
    line = {"source": source, "frame": 0, "time": None, "objects": []}
    Path(out, "objects.jsonl").write_text(json.dumps(line) + '\n{"source": "torn')
    return files(out)


def test_a_released_versions_results_are_replaced_only_by_their_own_input():
    record("day1/a.png", 1)
    before = as_released("day1/a.png", "out")
    predict(record("day2/a.png", 2))
    assert all(files()[name] == before[name] for name in ("masks/a.png", "overlays/a.jpg"))
    predict(Path("day1/a.png").absolute())
    assert len(files()) == 5 and len(levels()) == 2
    assert files()["masks/a.png"] != before["masks/a.png"]


def test_a_released_versions_relative_path_may_be_another_directorys(tmp_path, monkeypatch):
    record("day2/a.png", 2)
    before = as_released("a.png", "out")
    monkeypatch.chdir("day2")
    predict("a.png", "../out")
    assert len(lines("../out")) == 2 and files("../out")["masks/a.png"] == before["masks/a.png"]


@pytest.mark.parametrize("other", ["day2/a.mp4", "again.png", "day1/a.mp4"])
def test_two_predicts_at_once(other, monkeypatch):
    """The second starts, and rewrites objects.jsonl or waits, between two frames of the first."""
    predict(record("again.png", 0))
    write_video(Path("day1/a.mp4"), FRAMES[:9])
    record("day2/a.mp4", 2)
    midway, go_on, segment = threading.Event(), threading.Event(), BrightIsShip.predict
    seen = []

    def pausing(self, frame):
        seen.append(frame)
        if len(seen) == 7:
            midway.set()
            assert go_on.wait(30)
        return segment(self, frame)

    monkeypatch.setattr(BrightIsShip, "predict", pausing)
    monkeypatch.setattr(ledger.log, "info", lambda *_: go_on.set())
    with stand_in(), ThreadPoolExecutor() as pool:
        first = pool.submit(predict, "day1/a.mp4")
        assert midway.wait(30)
        predict(other)
        go_on.set()
        first.result()
    frames = {"again.png": 1, "day1/a.mp4": 9} | ({other: 2} if "day2" in other else {})
    assert sorted((line["source"], line["frame"]) for line in lines()) == [
        (source, index) for source, count in frames.items() for index in range(count)
    ]
    lengths = [len(times(video)) for video in Path("out/videos").iterdir()]
    assert sorted([1, *lengths]) == sorted(frames.values())


def test_every_file_in_a_folder_is_predicted_or_named(caplog):
    formats = {"h264": "h264", "flv": "flv", "m2ts": "mpegts", "3gp": "3gp"}
    for suffix, name in formats.items():
        write_video(Path(f"in/{suffix}.{suffix}"), FRAMES[:2], format=name)
    save(Path("in/photo.jfif"), FRAMES[0], format="JPEG")
    Path("in/phone.heic").write_bytes(b"\0")
    outcome = predict("in")
    assert outcome.frames == 9 and not outcome.failures and "phone.heic" in caplog.text


def test_each_page_of_a_tiff_is_a_frame():
    pages = [frame[..., 0].astype(np.uint16) * 8 + 7000 for frame in FRAMES[:5]]
    rest = list(map(Image.fromarray, pages[1:]))
    stack = save(Path("stack.tif"), pages[0], save_all=True, append_images=rest)
    predict(stack, write=EVERYTHING)
    assert levels() == sorted(page.mean() for page in pages)
    assert sorted(files("out/masks")) == [f"stack_{index:06d}.png" for index in range(5)]
    assert np.array_equal(Image.open("out/stack_000004.png"), pages[4])
    stack.write_bytes(stack.read_bytes()[: stack.stat().st_size // 2])
    outcome = predict(stack, "cut")
    assert outcome.frames == 2 and "stack.tif" in outcome.failures[0]


def test_the_users_own_folders_under_out_are_predicted_and_kept():
    for day, name in enumerate(["videos/a.mp4", "overlays/b.jpg", "masks/c.jpg", "d.png"]):
        record(f"trip/{name}", day)
    own = files("trip")
    assert [predict("trip", "trip").frames for _ in range(2)] == [5, 5]
    assert len(lines("trip")) == 5 and own.items() <= files("trip").items()


def test_earlier_results_are_named_and_not_predicted(caplog):
    record("a.png", 1)
    record("b.mp4", 2)
    as_released("a.png", "first")
    record("first/videos/c-overlay.mp4", 3)
    assert [predict(".", "first", write=EVERYTHING).frames for _ in range(2)] == [3, 3]
    assert "c-overlay.mp4" in caplog.text
    shutil.rmtree("first")
    assert [predict(".", out).frames for out in ("second", "third")] == [3, 3]
