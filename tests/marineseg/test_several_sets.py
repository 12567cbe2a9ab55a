"""Several data sets in one run, each teaching and scoring only what it knows."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import marineseg
from blocks_tf.losses import PartialLabel, SegmentationLoss
from data_tools import open_dataset
from data_tools.class_matching import LabelSet, merged_classes
from data_tools.classes import MASSMIND_CLASSES
from data_tools.sampling.augment import Augmentation
from data_tools.sampling.cache import FrameCache
from data_tools.sampling.sampler import Sampler
from tests.equations import features, softmax
from tests.support import save, scene, train_tiny

SEA, RIVER, SHIPS = ("obstacle", "water", "sky"), ("not water", "water"), ("background", "ship")


def write_river(folder="river", frames=12):
    """Frames of another size, labelled only as water or not."""
    for seed in range(300, 300 + frames):
        image, mask = scene(seed, (48, 96))
        save(Path(folder, "images", f"{seed}.png"), image)
        save(Path(folder, "masks", f"{seed}.png"), (mask == 1).astype(np.uint8))
    Path(folder, "classes.txt").write_text("\n".join(RIVER))
    return folder


@pytest.mark.parametrize(
    ("lists", "classes", "unlabelled"),
    [
        ([RIVER], RIVER, [["not water"]]),
        ([RIVER, SEA], ("water", "obstacle", "sky"), [["obstacle", "sky"], []]),
        ([SEA, SHIPS], (*SEA, "ship"), [[], list(SEA)]),
        (
            [SHIPS, RIVER],
            (*SHIPS, "water"),
            [["background", "water"], ["background", "ship"]],
        ),
        (
            [MASSMIND_CLASSES, SEA],
            ("background", *MASSMIND_CLASSES[:5], "self"),
            [["background"], []],
        ),
    ],
)
def test_a_catch_all_is_a_class_only_where_one_is_needed(lists, classes, unlabelled):
    sets = [LabelSet("", names) for names in lists]
    assert merged_classes(sets) == classes
    assert [[classes[index] for index in one.unlabelled(classes)] for one in sets] == unlabelled


def test_a_partial_label_costs_only_what_is_outside_it():
    logits, masks = features(3, size=(32, 32)), np.full((2, 32, 32), 3, np.uint8)
    partial = [PartialLabel(3, (0, 2))]

    def loss(logits, **terms):
        return float(SegmentationLoss(**terms).call(masks, tf.constant(logits), partial))

    expected = -np.log(1 - softmax(logits)[..., 1]).mean()
    assert loss(logits, dice=0, local_dice=0) == pytest.approx(expected, rel=1e-4)
    assert loss(logits) == pytest.approx(loss(logits[..., ::-1]), rel=1e-4)


def test_classes_are_renamed_merged_and_ignored(harbour):
    plain = open_dataset(harbour)[0][1]
    merged = open_dataset(harbour, classes={"Sky": "not water", "obstacle": "not water"})
    assert merged.classes == RIVER and np.array_equal(merged[0][1], plain == 1)
    ignored = open_dataset(harbour, classes={"obstacle": "ignore", "water": "sea"})
    assert ignored.classes == ("sea", "sky") and np.array_equal(ignored[0][1], plain - 1)
    with pytest.raises(marineseg.InputError, match="no class 'skye'"):
        open_dataset(harbour, classes={"skye": "ignore"})


def test_a_sets_share_of_the_crops_goes_by_the_root_of_its_size(harbour):
    dataset = open_dataset([harbour, write_river(frames=6)])
    sampler = Sampler(FrameCache(dataset, dataset.frames, (64, 96)), (64, 96), 96, Augmentation())
    is_river = (sampler.batch(0)[1] == 4).any(axis=(1, 2))
    assert is_river.mean() == pytest.approx(1 / 3, abs=0.02) and is_river[:4].any()


def test_two_sets_train_together_and_have_their_own_scores(harbour):
    run = train_tiny([harbour, write_river()], "run", "ca2hrnet-lite", epochs=20)
    sea, river = run.metrics["sets"].values()
    assert run.config.classes == SEA == tuple(run.metrics["iou"]) and tuple(river["iou"]) == RIVER
    assert (sea["frames"], river["frames"]) == (4, 2) and min(sea["miou"], river["miou"]) > 0.9
    image, truth = scene(999, (48, 96))
    assert np.mean(marineseg.load(run.saved_model).predict(image).mask[truth == 2] == 2) > 0.9
    assert "river: class" in (run / "report.html").read_text()
    assert marineseg.evaluate(run)["sets"]["river"]["confusion"] == river["confusion"]


def test_a_model_of_three_classes_is_scored_on_water_against_not_water(exports):
    model, data = exports["onnx"].path, open_dataset(write_river())
    expected = np.zeros((2, 2), int)
    for image, mask in data:
        np.add.at(expected, (mask, (marineseg.load(model).predict(image).mask == 1) * 1), 1)
    metrics = marineseg.evaluate(model, "river")
    assert metrics["confusion"] == expected.tolist() and tuple(metrics["iou"]) == RIVER
    assert metrics["objects"]["f1"] is None and metrics["water_edge_accuracy"] > 0.5


def test_a_set_with_no_test_frames_is_scored_on_its_validation_frames(exports, harbour):
    river = Path(write_river("rivers/train"))
    sets = marineseg.evaluate(exports["onnx"].path, [harbour, river.parent])["sets"]
    assert [(one["split"], one["frames"]) for one in sets.values()] == [("test", 4), ("val", 1)]
