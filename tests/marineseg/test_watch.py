"""Objects, the water's edge, health and tracks, with a stand-in for the model."""

import os
import re
import shutil
import threading
import urllib.error
import urllib.request
from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait
from skimage.measure import label

import marineseg
from data_tools.simulate.sequence import simulate_sequence
from marineseg import Camera, Prediction
from marineseg.inference.frames import InputFrame, Source
from marineseg.inference.outputs import writers
from marineseg.inference.outputs.folder import OutputFolder
from marineseg.inference.outputs.live_view import live_view
from marineseg.inference.tracking.tracker import Tracker
from marineseg.metrics.health import doubt, usual_doubt
from marineseg.metrics.objects import find_regions
from tests.predicting import CARD, BrightIsShip, lines, stand_in, times
from tests.support import card, python, save, scene, write_video

SCENE, SHIPS = ("obstacle", "water", "sky"), ("background", "ship")


def result(mask, classes, **more):
    logits = np.float32([9 * (mask == index) for index in range(len(classes))])
    frame = np.full((*mask.shape, 3), 90, np.uint8)
    return Prediction(frame, mask, logits, card(classes, (200, 300)), **more)


def boxes(described):
    return [one["box"] for one in described]


def predictor(**changes):
    return marineseg.Predictor(BrightIsShip(CARD.model_copy(update=changes), Prediction))


def harbour():
    """A shore, a boat that rises in front of it, and a buoy."""
    mask = np.ones((200, 300), np.uint8)
    mask[:40], mask[40:80] = 2, 0
    mask[80:81, 20:90] = mask[60:110, 120:180] = mask[150:156, 240:246] = 0
    return mask


def test_a_vessel_is_one_object_and_what_is_nearer_or_beside_it_is_another():
    mask = np.zeros((200, 300), np.uint8)
    mask[100:140, 50:150] = mask[60:95, 90:93] = mask[120:124, 152:156] = 1
    mask[150:154, 90:96] = mask[100:106, 170:180] = 1
    listed = result(mask, SHIPS).objects
    assert boxes(listed) == [[50, 60, 106, 80], [170, 100, 10, 6], [90, 150, 6, 4]]
    assert listed[0]["area"] == 4000 + 105 + 16


@pytest.mark.parametrize("classes", [SCENE, ("not water", "water")])
def test_what_floats_is_listed_apart_from_the_shore(classes):
    mask = harbour() % len(classes)
    # Specks of water on the land make nothing float.
    mask[50:70, [10, 100]] = 1
    found = result(mask, classes)
    assert boxes(found.objects) == [[120, 80, 60, 30], [240, 150, 6, 6]]
    assert [one["box"][2] for one in found.shore] == [300]


@given(arrays(np.uint8, (12, 16), elements=st.integers(0, 2)), st.booleans())
def test_every_obstacle_pixel_is_listed_once(mask, has_water):
    mask = mask.repeat(4, 0).repeat(4, 1) if has_water else np.uint8(mask == 1)
    found, covered = result(mask, SCENE if has_water else SHIPS), np.zeros(mask.shape, int)
    for region in found.listed:
        assert region.area == region.pixels.sum()
        covered[region.window] += region.pixels
    assert np.array_equal(covered, mask == (0 if has_water else 1))
    assert has_water or len(found.objects) <= label(mask).max()


@given(arrays(np.uint8, (9, 7), elements=st.integers(0, 3)))
def test_the_water_ends_below_the_nearest_thing_that_is_not_water_or_the_own_boat(mask):
    blocked = (np.flatnonzero(np.isin(column, (0, 2))) for column in mask.T)
    expected = [rows.max(initial=-1) + 1 for rows in blocked]
    assert result(mask, (*SCENE, "self")).water_edge.tolist() == expected


def test_a_camera_gives_bearings_and_hides_the_bow():
    mask = harbour()
    mask[180:, 100:200] = 0
    Path("boat.yaml").write_text(
        "field_of_view: 90\nignore:\n- [[90, 170], [210, 170], [210, 200], [90, 200]]"
    )
    found = result(mask, SCENE, camera=Camera.read("boat.yaml"))
    expected = np.degrees(np.arctan2([150 - 150, 243 - 150], 150))
    assert [one["bearing"] for one in found.objects] == pytest.approx(expected, abs=0.01)
    assert found.water_edge[150] == 110 and result(mask, SCENE).water_edge[150] == 200
    assert found.mask[190, 150] == 0 and result(np.uint8(mask == 0), SHIPS).water_edge is None


@pytest.mark.parametrize("text", ["fov: 90", "field_of_view: 200", "ignore: [[[1, 2]]]", "{", ""])
def test_a_bad_camera_file_is_refused_with_an_example(text):
    Path("boat.yaml").write_text(text)
    with pytest.raises(marineseg.InputError, match=re.compile("boat.yaml.*ignore: ", re.DOTALL)):
        marineseg.load("nowhere", camera="boat.yaml")


@pytest.mark.parametrize("size", [(48, 64), (256, 256), (1080, 1920)])
def test_a_flat_or_noisy_frame_is_blind_and_has_no_water(size):
    random, model = np.random.default_rng(0), predictor()
    flat = [np.full((*size, 3), level, np.uint8) for level in (0, 128, 255)]
    noise = [random.integers(0, most, (*size, 3), np.uint8) for most in (6, 256)]
    for frame in [*flat, *noise, random.normal(7000, 4, size).astype(np.uint16)]:
        found = model.predict(frame)
        assert (
            found.health == "blind" and found.mask.all() and not found.probabilities[..., 0].any()
        )
        assert (found.water_edge == size[0]).all()
    for brightness in (1, 0.1):
        assert model.predict(np.uint8(brightness * scene(0, size)[0])).health == "ok"


def test_more_doubt_than_validation_frames_had_is_unfamiliar():
    logits = np.zeros((2, 96, 96), np.float32)
    logits[0, :71], logits[0, 10:12] = 5, 0
    assert doubt(logits) == doubt(logits[::-1]) == 0.25 and usual_doubt([0.01] * 19) is None
    assert 0.01 < usual_doubt([0.01] * 199 + [0.5]) < 0.02 and usual_doubt([0] * 20) > 0
    model = predictor(usual_doubt=0.1)
    assert model.predict(scene(0)[0]).health == "ok"
    model.engine.result = lambda frame, mask, sure, own: Prediction(frame, mask, sure / 9, own)
    assert model.predict(scene(0)[0]).health == "unfamiliar"


def test_health_is_in_the_lines_and_the_summary():
    live, still = [scene(seed)[0] for seed in range(6)], scene(9)[0]
    write_video(Path("a.mp4"), [*live, *[still] * 14, 0 * still, *live], encoder={"crf": "0"})
    with stand_in(result=Prediction):
        outcome = marineseg.predict("model", "a.mp4", "out")
    expected = ["ok"] * 16 + ["frozen"] * 4 + ["blind"] + ["ok"] * 6
    assert [line["health"] for line in lines()] == expected
    assert "22 ok, 4 frozen, 1 blind" in str(outcome)
    assert set(lines()[17]["water_edge"]) == {64}


def test_the_overlay_shows_boxes_a_legend_and_a_warning():
    plain, warned = (result(harbour(), SCENE, health=health).overlay for health in ("ok", "blind"))
    assert plain[147, 243].tolist() == [255] * 3 and plain[1, 150].tolist() != [200, 0, 0]
    assert tuple(plain[-1, 0]) == card(SCENE, (64, 64)).colours[0]
    assert warned[1, 150].tolist() == [200, 0, 0]


def rolling(index, ships):
    """A textured coast and ships 10 pixels wide, swung by up to 13 pixels a frame."""
    texture = np.random.default_rng(0).integers(0, 255, (27, 48), np.uint8)
    mask = np.zeros((540, 960), np.uint8)
    for x, y in ships:
        mask[y : y + 4, x : x + 10] = 1
    view = cv2.getRotationMatrix2D((480, 270), 5 * np.sin(0.4 * index), 1)
    frame = cv2.warpAffine(cv2.resize(texture, (960, 540)), view, (960, 540))
    return frame, list(find_regions(cv2.warpAffine(mask, view, (960, 540)), [1]))


def test_tracks_outlast_a_roll_and_a_gap_and_glitter_is_not_listed():
    tracker, random, seen = Tracker(), np.random.default_rng(0), []
    for index in range(50):
        ships = [(100 + index, 270), (130 + index, 285)] + [(850 - index, 270)] * (index // 10 != 2)
        glitter = [random.integers((250, 100), (700, 450))] * (index > 5)
        frame, regions = rolling(index, [*ships, *glitter])
        listed = sorted(tracker.update(frame, index / 25, regions), key=lambda one: one.box[0])
        seen.append([one.track for one in listed])
    assert len(set(seen[0])) == 3
    assert seen == [seen[0][: 2 if index // 10 == 2 else 3] for index in range(50)]


@pytest.mark.parametrize(("rate", "side", "delay"), [(25, 4, 4), (25, 80, 0), (2, 4, 0)])
def test_only_a_small_object_in_close_frames_waits_to_be_listed(rate, side, delay):
    tracker, (frame, mask) = Tracker(), np.zeros((2, 540, 960), np.uint8)
    mask[100 : 100 + side, 100 : 100 + side] = 1
    regions = list(find_regions(mask, [1]))
    counts = [len(tracker.update(frame, n / rate, regions * (n >= 10))) for n in range(20)]
    assert counts == [0] * (10 + delay) + [1] * (10 - delay)


def test_a_stream_in_python_gives_what_the_command_writes():
    frames = [np.roll(scene(0)[0], step, axis=1) for step in range(8)]
    write_video(Path("a.mp4"), frames)
    save(Path("a.png"), frames[0])
    with stand_in(result=Prediction):
        marineseg.predict("model", ["a.mp4", "a.png"], "out")
    *written, still = lines()
    streamed = list(predictor().stream("a.mp4"))
    assert [(x.time, x.objects) for x in streamed] == [(x["time"], x["objects"]) for x in written]
    assert {x.objects[0]["track"] for x in streamed} == {1} and "track" not in still["objects"][0]
    detections, first = streamed[3].to_supervision(), streamed[3].objects[0]
    assert (detections.tracker_id[0], detections.area[0]) == (1, first["area"])
    assert detections.box_area[0] == first["box"][2] * first["box"][3]
    assert not len(replace(streamed[0], tracked=[]).to_supervision())
    Path("b.mp4").write_text("no video")
    with pytest.raises(marineseg.InputError, match="b.mp4"):
        list(predictor().stream("b.mp4"))


def test_a_stream_takes_turns_with_other_threads_on_an_engine_of_one_stream():
    model = predictor()
    assert model.for_throughput() is model


def test_the_outputs_of_a_live_source_roll_over(monkeypatch):
    monkeypatch.setattr(writers, "MOST_LIVE_BYTES", 1500)
    monkeypatch.setattr(writers, "MOST_LIVE_SECONDS", 4)
    source, folder = Source("camera", "0", "camera", "camera", "0"), OutputFolder(Path("out"))
    found, videos = predictor().predict(scene(0)[0]), writers.Videos(folder)
    for index in range(10):
        timing = Fraction(index), Fraction(1)
        frame = InputFrame(source, found.frame, index, *timing, received=datetime.now(UTC))
        for writer in (videos, writers.Objects(folder)):
            writer.write(frame, found)
    videos.close()
    assert [times(file) for file in sorted(Path("out/videos").iterdir())] == [
        list(range(count)) for count in (4, 4, 2)
    ]
    texts = [file.read_text() for file in sorted(Path("out").glob("objects*.jsonl"))]
    assert re.findall(r'"frame": (\d+)', "".join(texts)) == list("0123456789") and len(texts) > 2


def test_the_live_view_gives_each_new_overlay_to_whoever_has_its_address():
    found = result(harbour(), SCENE)
    with live_view() as view:
        assert view.server_address[0] == "127.0.0.1"
        assert b"<img" in urllib.request.urlopen(view.address).read()
        threading.Timer(0.1, view.show, [found]).start()
        with urllib.request.urlopen(f"{view.address}frame/0") as answer:
            picture = cv2.imdecode(np.frombuffer(answer.read(), np.uint8), cv2.IMREAD_COLOR_RGB)
            assert answer.headers["X-Frame"] == "1"
        assert cv2.absdiff(picture, found.overlay).mean() < 3
        with pytest.raises(urllib.error.HTTPError, match="404"):
            urllib.request.urlopen(f"http://127.0.0.1:{view.server_port}/frame/0")
    save(Path("a.png"), scene(0)[0])
    done = python("-m", "tests.predicting", "predict", "model", "a.png", "--out=out", "--show")
    assert done.returncode == 0 and "Watch at http://127.0.0.1:" in done.stderr


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs Chromium and its driver")
def test_a_browser_shows_each_frame_and_says_when_they_stop():
    options = webdriver.ChromeOptions()
    for flag in ("headless", "disable-gpu", "disable-background-networking", "disable-quic"):
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    driver = webdriver.ChromeService(shutil.which("chromedriver"))
    with live_view() as view, webdriver.Chrome(options, driver) as browser:
        browser.get(view.address)
        picture, warning = (browser.find_element("tag name", tag) for tag in ("img", "p"))
        waiting = WebDriverWait(browser, 60, 0.1)
        for width in (300, 200):
            found = result(harbour()[:, :width], SCENE)

            def is_shown(_, found=found, width=width):
                view.show(found)
                return picture.get_property("naturalWidth") == width and not warning.is_displayed()

            assert waiting.until(is_shown)
        assert waiting.until(lambda _: warning.text == "No new frames")


def test_a_simulated_sequence_keeps_its_identities():
    simulate_sequence("sequence", frames=3)
    truth = np.loadtxt("sequence/gt.txt", delimiter=",")
    assert len(times("sequence/video.mp4")) == 3 and set(truth[:, 0]) == {1, 2, 3}
    for number in set(truth[:, 1]):
        assert np.ptp(truth[truth[:, 1] == number, 2:6], axis=0).max() < 10
