import shutil
import threading

import numpy as np
import pytest
from PIL import Image

import marineseg
from data_tools import open_dataset
from marineseg.runtime.prefetching import prefetch
from tests.predicting import FRAMES, lines, times
from tests.support import python, save, scene, shape, write_labelme, write_video


@pytest.fixture
def model(exports):
    return exports["onnx"].path


def test_a_folder_gives_masks_overlays_and_objects(model, tmp_path):
    image, truth = scene(7, (128, 192))
    for name in ("a/1.png", "b/1.PNG", "b/2.jpg"):
        save(tmp_path / "in" / name, image)
    (tmp_path / "in/torn.jpg").write_text("no image")
    result = python("-m", "marineseg", "predict", model, "in", "--out", "out")
    assert result.returncode == 2 and "torn.jpg" in result.stderr
    for stem in ("a/1", "b/1", "2"):
        mask = Image.open(f"out/masks/{stem}.png")
        assert mask.mode == "P" and np.mean(np.asarray(mask) == truth) > 0.93
        assert Image.open(f"out/overlays/{stem}.jpg").size == (192, 128)
    first, (rows, columns) = lines(tmp_path / "out")[0]["objects"][0], np.nonzero(truth == 0)
    assert first["class"] == "obstacle" and 0.5 < first["confidence"] <= 1
    assert first["box"] == pytest.approx([columns.min(), rows.min(), 64, 42], abs=8)
    assert first["area"] == pytest.approx(len(rows), rel=0.2)


def test_a_persons_masks_are_never_replaced(model, harbour):
    data = shutil.copytree(harbour / "images/val", "data/images").rpartition("/")[0]
    shutil.copytree(harbour / "masks/val", "data/masks")
    with pytest.raises(marineseg.InputError, match="someone's labels"):
        marineseg.predict(model, "data/images", data)
    assert [marineseg.predict(model, "data/images", "out").frames for _ in range(2)] == [4, 4]


def test_arrays_of_every_form_and_averaging(model):
    predictor, (image, truth) = marineseg.load(model), scene(7)
    plain = predictor.predict(image)
    assert np.array_equal(predictor.predict(np.dstack([image, truth])), plain.mask)
    assert predictor.predict(image[..., 0].astype(np.uint16)).mask.shape == truth.shape
    averaged = predictor.predict(image, tta=True)
    assert np.mean(averaged.mask == truth) > 0.93 and np.allclose(averaged.probabilities.sum(-1), 1)
    assert not np.allclose(averaged.probabilities, plain.probabilities)
    with pytest.raises(marineseg.InputError, match="float64"):
        predictor.predict(image / 255)


def test_the_overlay_video_keeps_uneven_timing(model, tmp_path):
    stamps = [0, 0.1, 0.15, 0.5, 0.6, 1.3]
    outcome = marineseg.predict(
        model, write_video(tmp_path / "clip.mp4", FRAMES[:6], stamps), "out"
    )
    assert not outcome.failures and times("out/videos/clip-overlay.mp4") == pytest.approx(stamps)
    assert [line["time"] for line in lines(tmp_path / "out")] == pytest.approx(stamps)


@pytest.mark.parametrize(
    ("name", "options"), [("clip.mp4", {"movflags": "faststart"}), ("clip.mkv", {})]
)
def test_a_cut_off_video_keeps_its_frames_and_is_reported(name, options, model, tmp_path):
    video = write_video(tmp_path / name, FRAMES, options=options)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    outcome = marineseg.predict(model, video, "out")
    assert "cut off" in outcome.failures[0]
    assert 5 < len(times("out/videos/clip-overlay.mp4")) == outcome.frames < 20


def test_a_live_stage_drops_stale_items_and_a_file_stage_waits():
    made, finished = [], threading.Event()

    def numbers():
        for number in range(100):
            made.append(number)
            yield number
        finished.set()

    for number in prefetch(numbers()):
        assert len(made) <= number + 4
    assert number == 99
    finished.clear()
    live = prefetch(numbers(), droppable=lambda number: number != 50)
    seen = [number for number in live if finished.wait(30)]
    assert len(seen) <= 3 and seen[-2:] == [50, 99]


def test_prelabels_read_back_and_spare_a_persons_file(model, tmp_path):
    for index in range(3):
        save(tmp_path / "frames" / f"{index}.png", FRAMES[index])
    marineseg.predict(model, "frames", "out", write=["labelme"])
    dataset = open_dataset("out")
    assert dataset.classes == ("obstacle", "water", "sky")
    assert all(frame.statistics.model_labelled for frame in dataset.frames)
    assert np.mean(dataset[0][1] == marineseg.load(model).predict(FRAMES[0]).mask) > 0.98
    own = write_labelme(
        tmp_path / "frames/1.json", [shape("obstacle", [[1, 1], [9, 9]], "rectangle")]
    )
    before = own.read_bytes()
    marineseg.predict(model, "frames", "frames", write=["labelme"])
    assert own.read_bytes() == before and len(list((tmp_path / "frames").glob("*.json"))) == 3


def test_labelme_itself_opens_the_prelabels(model, tmp_path):
    label_file = pytest.importorskip("labelme._label_file", exc_type=ImportError)
    marineseg.predict(
        model, write_video(tmp_path / "clip.mp4", FRAMES[:2]), "out", write=["labelme"]
    )
    opened = label_file.LabelFile("out/clip_000001.json")
    assert opened.flags == {"model_labelled": True} and len(opened.shapes) >= 3


def test_picked_frames_differ_from_each_other(model, tmp_path):
    video = write_video(tmp_path / "clip.mp4", [FRAMES[index // 15] for index in range(45)])
    marineseg.predict(model, video, "out", pick=3)
    assert sorted(int(file.stem[-6:]) // 15 for file in (tmp_path / "out").glob("*.json")) == [
        0,
        1,
        2,
    ]
    assert len(open_dataset("out")) == 3


def test_predicting_again_replaces_only_that_files_lines(model, tmp_path):
    for name in ("a.png", "b.png", "a.png"):
        marineseg.predict(model, save(tmp_path / name, FRAMES[0]).name, "out")
    assert [line["source"] for line in lines(tmp_path / "out")] == ["b.png", "a.png"]
