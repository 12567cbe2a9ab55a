"""Learning from boxes, and scoring against them."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import marineseg
from data_tools import open_dataset
from data_tools.sampling import box_targets as maps
from data_tools.sampling.augment import Augmentation
from marineseg.evaluation.summary import summary
from marineseg.metrics.boxes import Boxes
from marineseg.metrics.objects import Region
from marineseg.metrics.roles import class_roles
from tests.support import python, save, scene, shared, train_tiny, view_of, write_coco


def diamond(seed):
    """A frame, the true mask of its one object, and the box of which that fills half."""
    random = np.random.default_rng(seed)
    x, y, reach = random.integers(20, 76), random.integers(18, 46), random.integers(10, 16)
    rows, columns = np.indices((64, 96))
    mask = abs(rows - y) + abs(columns - x) <= reach
    image = np.where(mask[..., None], (240, 200, 60), (20, 50, 110))
    box = [int(x - reach), int(y - reach), *[int(2 * reach + 1)] * 2]
    return (image + random.integers(-15, 15, image.shape)).astype(np.uint8), mask, box


@given(st.integers(0, 999), st.sampled_from([(32, 32), (64, 96)]))
def test_every_bag_holds_some_of_its_object_however_the_crop_falls(seed, crop):
    _, mask, box = diamond(seed)
    change = Augmentation(True, True, 0.5, 1.5)
    image = 255 * mask[..., None].astype(np.uint8)
    view, targets = view_of(image, 0 * image[..., 0], crop, change, seed, [(1, np.array(box))])
    inside = (view[..., 0] > 0.5) & (targets[..., maps.MASK] != 255)
    assert (targets[..., maps.BOX_CLASS][inside] == 1).all()
    touched = (view[..., 0] > -1.9) & (targets[..., maps.MASK] != 255)
    for bags in (targets[..., maps.ROW_BAG], targets[..., maps.COLUMN_BAG]):
        assert set(bags[bags != maps.NONE]) <= set(bags[touched])


def test_only_a_thin_box_has_its_core_labelled():
    boxes = [(1, np.array([4, 4, 20, 8])), (1, np.array([40, 10, 40, 40]))]
    image, mask = scene(0)[0], np.full((64, 96), 255, np.uint8)
    labels = view_of(image, mask, (64, 96), Augmentation(), 0, boxes)[1][..., maps.MASK]
    assert (labels[6:10, 8:20] == 1).all() and labels[4, 4] == 255 and (labels[:, 24:] == 255).all()


def test_boxes_teach_outlines_and_are_scored_as_objects():
    for part, seeds in {"train": range(24), "val": range(30, 34), "test": range(40, 46)}.items():
        for seed in seeds:
            save(Path("data", part, f"{seed}.png"), diamond(seed)[0])
        frames = {f"{seed}.png": [{"bbox": diamond(seed)[2]}] for seed in seeds}
        write_coco(Path("data", part, "boxes.json"), frames)
    run = train_tiny("data", "run", "ca2hrnet-lite", epochs=25)
    metrics = run.metrics
    assert metrics["miou"] is None and set(metrics["iou"].values()) == {None}
    assert metrics["objects"]["recall"] == 1 and "boundary IoU" not in summary(metrics)
    image, truth, _ = diamond(99)
    mask = marineseg.load(run.saved_model).predict(image).mask == 1
    assert (mask & truth).sum() / (mask | truth).sum() > 0.75


def matched(labelled, listed):
    roles = class_roles(("background", "ship"))
    boxes = Boxes(np.zeros((9, 9), np.uint8), [(1, box) for box in labelled], roles)
    return boxes.match(Region(1, box, None, 0, False) for box in listed)


def test_boxes_are_matched_one_to_one():
    ships = [(0, 0, 20, 10), (50, 0, 10, 10)]
    assert matched(ships, [(0, 0, 9, 10), (10, 0, 10, 10), (57, 0, 10, 10)]) == ([True, False], 2)
    assert matched([], ships) == ([], 2) and matched(ships, []) == ([False, False], 0)


def test_box_scores_agree_with_the_independent_scorer():
    random = np.random.default_rng(0)
    labelled, listed = random.integers((0, 0, 5, 5), 40, (2, 30, 5, 4)).tolist()
    write_coco(
        Path("c.json"), {f"{n}": [{"bbox": b} for b in own] for n, own in enumerate(labelled)}
    )
    lines = (
        {"source": f"{n}", "objects": [{"box": b} for b in own]} for n, own in enumerate(listed)
    )
    Path("objects.jsonl").write_text("\n".join(map(json.dumps, lines)))
    theirs = json.loads(python(shared("peers/score_boxes.py"), "objects.jsonl", "c.json").stdout)
    found, false_alarms = zip(*map(matched, labelled, listed), strict=True)
    assert np.mean(found) == pytest.approx(theirs["recall"])
    assert np.mean(false_alarms) == pytest.approx(theirs["false_alarms_a_frame"])


@pytest.mark.parametrize(("kind", "least"), [("coco", 0.99), ("yolo", 0.96)])
def test_prelabels_read_back_and_a_second_predict_adds_to_them(kind, least, exports):
    model = exports["onnx"].path
    for day in (0, 1, 0):
        save(Path(f"day{day}/1.png"), scene(day)[0])
        marineseg.predict(model, f"day{day}", "out", write=[kind])
    dataset = open_dataset(f"out/{kind}")
    assert dataset.classes == ("background", "obstacle", "water", "sky") and len(dataset) == 2
    for image, mask in dataset:
        assert np.mean(mask - 1 == marineseg.load(model).predict(image).mask) > least
    assert marineseg.predict(model, ".", "out", write=["objects"]).frames == 2
