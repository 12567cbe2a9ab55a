"""Roles, the list of objects, and the threshold that thins it."""

import json
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest

import marineseg
from data_tools import open_dataset
from marineseg.engines.serving import Serving
from marineseg.exporting.converters import write_saved_model
from marineseg.metrics.health import doubt
from marineseg.metrics.objects import find_regions
from marineseg.metrics.obstacles import Obstacles
from marineseg.metrics.roles import class_roles, decide_roles
from marineseg.metrics.threshold import choose_threshold
from marineseg.training.calibration import calibrate
from tests.support import card, save, scene, train_tiny, write_harbour

SHIPS = class_roles(("background", "ship"))


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *((name, "water") for name in ("ocean", "river", "water_surface", "open water", "水")),
        *((name, "object") for name in ("sea bird", "river boat", "water buoy")),
        *((name, "static") for name in ("not water", "river bank", "bridges")),
    ],
)
def test_a_role_by_name(name, role):
    assert class_roles((name,)).by_class == (role,)


def test_a_class_that_spans_its_frames_is_no_object_unless_it_is_said_to_be():
    data = write_harbour(Path("data"), 6)
    (data / "classes.txt").write_text("background\neau\nciel\n")
    dataset = open_dataset(data)
    roles = class_roles(dataset.classes, decide_roles(dataset, {}))
    assert roles.by_class == ("static", "unknown", "unknown") and not roles.are_known
    stated = decide_roles(dataset, {"eau": "water", "ciel": "object"})
    assert class_roles(dataset.classes, stated).by_class == ("static", "water", "object")


def test_stated_roles_are_stored_and_can_be_changed():
    data = write_harbour(Path("data"))
    (data / "classes.txt").unlink()
    run = train_tiny(data, "run", "ca2hrnet-lite", epochs=1, roles={"Class 1": "water"})
    assert run.metrics["roles"] == {"class 0": "object", "class 1": "water", "class 2": "unknown"}
    assert run.metrics["objects"]["f1"] is None
    assert marineseg.evaluate(run, roles={"class 2": "sky"})["objects"]["f1"] is not None
    with pytest.raises(marineseg.InputError, match="no role 'wet'"):
        marineseg.evaluate(run, roles={"class 2": "wet"})


def specks(real, false):
    """A frame with a small ship for each confidence in `real`, and glitter for each in `false`."""
    truth, predicted = np.zeros((2, 60, 40 * len([*real, *false])), np.uint8)
    for place in range(len([*real, *false])):
        spot = np.s_[30:33, 40 * place + 20 : 40 * place + 23]
        truth[spot], predicted[spot] = place < len(real), 1
    pairs = zip(find_regions(predicted, [1]), [*real, *false], strict=True)
    return Obstacles(truth, SHIPS), [
        replace(region, confidence=confidence) for region, confidence in pairs
    ]


def test_the_threshold_drops_false_alarms_within_the_limit_on_lost_recall():
    glitter = [0.52, 0.62, 0.72, 0.82] * 5
    assert choose_threshold([specks([0.95] * 12, glitter)], SHIPS) == 0.85
    assert choose_threshold([specks([0.95] * 12 + [0.71], glitter)], SHIPS) == 0.65
    assert choose_threshold([specks([0.95] * 120 + [0.71], glitter)], SHIPS) == 0.85
    assert choose_threshold([specks([0.95] * 5, glitter)], SHIPS) == 0


def test_the_threshold_thins_the_list_and_its_scores_but_not_the_mask():
    pixels = keras.Input((None, None, 1))
    brightness = keras.Model(pixels, keras.ops.concatenate([0 * pixels, 3 * pixels], -1))
    write_saved_model(
        Serving(brightness, card(SHIPS.classes, (128, 192), channels=1)), model := Path("m")
    )
    image, mask = np.zeros((2, 128, 192), np.uint8)
    # A large dim region, a small dim one and a small bright one, none of them a ship.
    image[20:40, 20:40], image[60:63, 60:63], image[90:93, 90:93] = 125, 125, 255
    save(Path("data/images/1.png"), image)
    save(Path("data/masks/1.png"), mask)
    Path("data/classes.txt").write_text("background\nship\n")
    every, sure = (marineseg.load(model, object_threshold=t).predict(image) for t in (0, 0.9))
    assert np.array_equal(every.probabilities, sure.probabilities)
    assert np.array_equal(every.mask, sure.mask)
    assert len(every.objects) == 3
    assert [one["box"] for one in sure.objects] == [[20, 20, 20, 20], [90, 90, 3, 3]]
    for threshold, result in ((0, every), (0.9, sure)):
        metrics = marineseg.evaluate(model, "data", object_threshold=threshold)
        assert metrics["objects"]["false_alarms"] == len(result.objects)
        assert metrics["object_threshold"] == threshold
    marineseg.predict(model, "data/images", "out", object_threshold=0.9)
    assert json.loads(Path("out/objects.jsonl").read_text())["objects"] == sure.objects


def test_inspect_counts_the_objects_that_are_scored(exports):
    image, mask = scene(0)
    mask[60, ::2] = 0
    save(Path("data/images/1.png"), image)
    save(Path("data/masks/1.png"), mask)
    Path("data/classes.txt").write_text("obstacle\nwater\nsky\n")
    by_width = marineseg.evaluate(exports["onnx"].path, "data")["objects"]["by_width"]
    counts = [row["found"] + row["missed"] for row in by_width.values()]
    assert marineseg.inspect("data").tables[0].rows[0][2:] == counts == [48, 1, 0, 0]


def test_validation_frames_set_the_usual_doubt(run, harbour):
    dataset, engine = open_dataset(harbour), marineseg.load(run).engine
    doubts = [doubt(engine.predict(dataset.image(frame)).logits) for frame in dataset.frames]
    assert np.median(doubts) < calibrate(engine, dataset, dataset.frames)["usual_doubt"]
    assert run.config.usual_doubt is None, "four frames are too few"
