import importlib.util

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from marineseg.metrics.bootstrap import independent_blocks
from marineseg.metrics.objects import find_regions
from marineseg.metrics.obstacles import Obstacles
from marineseg.metrics.pixels import boundary_counts, confusion, pixel_scores
from marineseg.metrics.roles import class_roles
from marineseg.metrics.scores import intervals, no_counts, scores
from tests.data_tools.test_splits import clip
from tests.support import scene, shared

CLASSES = ("obstacle", "water", "sky")
seeds = st.integers(0, 10**6)


def counted(truth, predicted, classes):
    roles = class_roles(classes)
    objects = Obstacles(truth, roles).counts(
        predicted, find_regions(predicted, roles.ids("object"))
    )
    return (
        no_counts(len(classes)) | objects | {"confusion": confusion(truth, predicted, len(classes))}
    )


def scored(truth, predicted, classes):
    return scores(counted(truth, predicted, classes), classes)


def random_masks(seed):
    noise = np.random.default_rng(seed).normal(size=(2, 4, 60, 90))
    truth, predicted = ndimage.gaussian_filter(noise + noise[:1], (0, 0, 5, 5))
    return np.array([0, 1, 2, 255], np.uint8)[truth.argmax(0)], predicted[:3].argmax(0).astype(
        np.uint8
    )


@given(seeds)
def test_pixel_scores_match_their_definitions(seed):
    truth, predicted = random_masks(seed)
    result = pixel_scores(confusion(truth, predicted, 3), CLASSES)
    predicted, truth = predicted[truth != 255], truth[truth != 255]
    assert result["accuracy"] == pytest.approx(np.mean(truth == predicted))
    weighted = 0
    for index, name in enumerate(CLASSES):
        a, b = truth == index, predicted == index
        if a.any() and b.any():
            assert result["iou"][name] == pytest.approx((a & b).sum() / (a | b).sum())
            assert result["precision"][name] == pytest.approx(a[b].mean())
            assert result["recall"][name] == pytest.approx(b[a].mean())
            assert result["f1"][name] == pytest.approx(2 * (a & b).sum() / (a.sum() + b.sum()))
            weighted += a.mean() * result["iou"][name]
    assert result["fwiou"] == pytest.approx(weighted)


def test_scores_agree_with_the_independent_scorer():
    spec = importlib.util.spec_from_file_location("score", shared("peers/score.py"))
    peer = importlib.util.module_from_spec(spec)
    exec(spec.loader.get_source("score"), peer.__dict__)
    pairs = [random_masks(seed) for seed in range(5)]
    ours = pixel_scores(sum(confusion(*pair, 3) for pair in pairs), CLASSES)
    assert round(ours["miou"], 5) == peer.score([pair[::-1] for pair in pairs], 3)["miou"]


def test_an_absent_class_is_null_and_left_out():
    result = pixel_scores(np.array([[3, 1, 0], [0, 4, 0], [0, 0, 0]]), CLASSES)
    assert result["iou"]["sky"] is None and result["miou"] == pytest.approx((3 / 4 + 4 / 5) / 2)


@given(seeds)
def test_boundary_iou_matches_erosion(seed):
    truth, predicted = random_masks(seed)
    for index, counts in enumerate(boundary_counts(truth, predicted, 3)):
        regions = truth == index, (predicted == index) & (truth != 255)
        a, b = (r & ~ndimage.binary_erosion(r, np.ones((3, 3)), iterations=2) for r in regions)
        assert counts.tolist() == [(a & b).sum(), (a | b).sum()]


def test_objects_found_missed_and_falsely_raised():
    truth = np.zeros((200, 300), np.uint8)
    truth[20:30, 20:30] = truth[20:30, 60:70] = truth[100:140, 100:200] = 1
    predicted = np.zeros_like(truth)
    predicted[20:30, 20:27] = 1  # exactly 0.7 of it is not enough
    predicted[22:32, 63:73] = 1  # shifted, but within the dilation
    predicted[100:148, 100:200] = 1  # spills, but not into open water
    predicted[180, 250] = predicted[181, 251] = predicted[180, 20] = 1
    result = scored(truth, predicted, ("background", "ship"))
    objects = result["objects"]
    assert (objects["found"], objects["missed"], objects["false_alarms"]) == (2, 1, 2)
    assert objects["by_width"]["under 32"]["recall"] == 0.5 and objects["f1"] == pytest.approx(
        4 / 7
    )
    assert result["water_edge_accuracy"] is None


def test_the_water_edge_takes_any_obstacle_for_any_other():
    classes = ("water", "land", "boat", "bridge")
    truth, predicted = np.zeros((2, 60, 40), np.uint8)
    truth[:30], predicted[:32] = 1, 1
    assert scored(truth, predicted, classes)["water_edge_accuracy"] == 0.8
    assert scored(truth, 3 * truth, classes)["water_edge_accuracy"] == 1


@given(seeds)
def test_obstacle_counts_follow_the_lars_definitions(seed):
    classes = ("water", "land", "boat", "sky", "bridge")
    noise = np.random.default_rng(seed).normal(size=(2, 6, 90, 120))
    smooth = ndimage.gaussian_filter(noise + noise[:1], (0, 0, 7, 7))
    smooth[:, 0] += 0.05
    truth = np.array([0, 1, 2, 3, 4, 255], np.uint8)[smooth[0].argmax(0)]
    predicted = smooth[1, :5].argmax(0).astype(np.uint8)
    counts = counted(truth, predicted, classes)

    def grown(region, side):
        return ndimage.binary_dilation(region, np.ones((side, side)))

    water, static, three_way = truth == 0, np.isin(truth, (1, 4)), np.full(256, 9)
    three_way[:5] = 1, 0, 0, 2, 0
    band = grown(water, 11) & grown(static, 11) & (water | static) & ~grown(truth == 2, 7)
    right = (three_way[truth] == three_way[predicted])[band]
    assert counts["water_edge"].tolist() == [right.sum(), band.sum()]
    boats, number = ndimage.label(truth == 2, np.ones((3, 3)))
    covers = (
        (grown(boats == n, 7) & (predicted == 2) & ~static).sum() / (boats == n).sum()
        for n in range(1, number + 1)
    )
    found = sum(cover > 0.7 for cover in covers)
    assert counts["objects"].sum(0).tolist() == [number - found, found]
    alarms = ndimage.label((predicted == 2) & ~grown(~water, 21), np.ones((3, 3)))[1]
    assert counts["false_alarms"] == alarms


@pytest.mark.parametrize(
    "classes",
    [("obstacle", "eau", "ciel"), ("class 0", "class 1", "class 2"), ("land", "sea", "sky")],
)
def test_object_scores_that_cannot_be_worked_out_are_null(classes):
    objects = scored(scene(0)[1], scene(1)[1], classes)["objects"]
    assert {objects[key] for key in ("found", "false_alarms", "precision", "recall", "f1")} == {
        None
    }


def test_intervals_hold_the_score_and_video_counts_in_blocks():
    counts = [counted(scene(i)[1], np.roll(scene(i)[1], i, 1), CLASSES) for i in range(16)]
    miou = pixel_scores(sum(one["confusion"] for one in counts), CLASSES)["miou"]
    stills, video = (
        intervals(dict(zip(frames, counts, strict=True)), independent_blocks(frames), CLASSES)
        for frames in (clip("a", 16, None), clip("a", 16, 1))
    )
    assert (stills["count"], video["count"]) == (16, 4)
    assert video["miou"][0] < stills["miou"][0] < miou < stills["miou"][1] < video["miou"][1]
