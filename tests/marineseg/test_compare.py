import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import marineseg
from marineseg.evaluation.comparison import current_counts
from marineseg.metrics.frame_counts import FrameCounts, mean_iou, paired_difference
from tests.support import save, scene

HARDNESS = np.random.default_rng(0).uniform(0, 400, 60)


def frame_counts(seed, handicap=0, blocks=range(60)):
    """Frames that differ far more from each other than two models do on any one."""
    wrong = (HARDNESS + np.random.default_rng(seed).uniform(0, 20, 60) + handicap).round()
    sides = np.stack([1000 - wrong, 0 * wrong + 1000, 0 * wrong + 1000], 1)
    return FrameCounts("", [], list(blocks), np.stack([sides, sides], 2).astype(int))


def test_the_interval_is_scipys_paired_bootstrap():
    ours, theirs = frame_counts(1, 8), frame_counts(2)

    def difference(frames):
        return mean_iou(ours.counts[frames].sum(0)) - mean_iou(theirs.counts[frames].sum(0))

    expected = stats.bootstrap([np.arange(60)], difference, method="percentile", rng=0)
    found = paired_difference([ours], [theirs])
    assert found.value == pytest.approx(difference(np.arange(60)))
    assert found.interval == pytest.approx(list(expected.confidence_interval), abs=5e-4)
    assert found.verdict == "worse"


def test_equal_models_are_seldom_told_apart():
    verdicts = [
        paired_difference([frame_counts(n)], [frame_counts(n + 100)]).verdict for n in range(1, 101)
    ]
    assert 88 <= verdicts.count("within noise") < 100


def test_spread_between_runs_counts_as_noise_and_one_block_decides_nothing():
    unsteady, steady = (
        [frame_counts(1, -30), frame_counts(2, 10)],
        [frame_counts(3), frame_counts(4)],
    )
    assert paired_difference(unsteady[:1], steady[:1]).verdict == "better"
    assert paired_difference(unsteady, steady).verdict == "within noise"
    assert paired_difference([frame_counts(1)], [frame_counts(2, blocks=[0] * 60)]).interval is None


def test_a_run_is_level_with_its_export(run, harbour):
    marineseg.evaluate(run / "saved_model", out="scored")
    comparison = marineseg.compare([run, "scored"])
    assert comparison.differences[1].verdict == "within noise"
    assert mean_iou(current_counts(run.path).counts.sum(0)) == pytest.approx(run.metrics["miou"])
    assert "same 4 frames" in str(comparison)


def test_other_frames_and_other_labels_are_refused(run, harbour):
    marineseg.evaluate(run, split="val", out="other frames")
    save(Path(shutil.copytree(harbour, "data"), "masks/test/1.png"), scene(2)[1])
    marineseg.evaluate(run, "data", out="other labels")
    for folder in ("other frames", "other labels"):
        with pytest.raises(marineseg.InputError, match="different frames or labels"):
            marineseg.compare([run, folder])
