"""Gathers a trained study's figures: scores from its runs, and sizes and speeds from its models."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from data_tools import Frame
from data_tools.levels import conform
from marineseg.engines.engine import Engine
from marineseg.engines.opening import open_run
from marineseg.evaluation.comparison import current_counts
from marineseg.metrics.frame_counts import FrameCounts, mean_iou
from marineseg.metrics.pixels import mean
from marineseg.models.keras_file import load_network
from marineseg.reproduction.study import Study, Trial

# Frames for the figure, by their rank from the hardest to the easiest for all models together.
SHOWN_RANKS = (0.1, 0.5)
TIMED_FRAMES = 30
TIMING_SECONDS = 3
FLOAT32_BYTES = 4


@dataclass(frozen=True)
class Result:
    """`scores` holds one dictionary for each run, in percent; `masks` are the first run's."""

    scores: list[dict[str, float | None]]
    by_frame: list[FrameCounts]
    measures: dict[str, float]
    masks: list[np.ndarray]

    def value(self, key: str) -> float | None:
        return self.measures.get(key) or mean(run.get(key) for run in self.scores)


def shown_frames(study: Study, runs: Sequence[Trial]) -> list[Frame]:
    """Chosen on all rows' scores together, so that they flatter none."""
    by_frame = [current_counts(trial.run.path) for trial in runs]
    order = np.argsort(np.mean([mean_iou(counts.counts) for counts in by_frame], axis=0))
    names = (by_frame[0].names[order[int(rank * len(order))]] for rank in SHOWN_RANKS)
    return study.plan.dataset.named(list(dict.fromkeys(names)))


def gather(study: Study, trials: Sequence[Trial], images: Sequence[np.ndarray]) -> Result:
    run = trials[0].run
    engine = open_run(run)
    masks = [engine.predict(image).mask for image in images]
    weights = load_network(run.model_file).trainable_weights
    millions = sum(math.prod(weight.shape) for weight in weights) / 1e6
    measures = {"millions": millions, "megabytes": FLOAT32_BYTES * millions}
    if "fps" in study.table.columns:
        measures["fps"] = _frames_a_second(engine, images[0])
    by_frame = [current_counts(trial.run.path) for trial in trials]
    return Result([_in_percent(trial.run.metrics) for trial in trials], by_frame, measures, masks)


def _frames_a_second(engine: Engine, image: np.ndarray) -> float:
    batch = conform(image, engine.card.channels, engine.card.bits)[None]
    seconds: list[float] = []
    while len(seconds) < TIMED_FRAMES and (len(seconds) < 3 or sum(seconds) < TIMING_SECONDS):
        started = time.perf_counter()
        engine.run(batch)
        seconds.append(time.perf_counter() - started)
    return 1 / statistics.median(seconds)


def _in_percent(metrics: dict[str, Any]) -> dict[str, float | None]:
    ships = [name for name, role in metrics["roles"].items() if role == "object"]
    fractions = {
        **{key: metrics[key] for key in ("accuracy", "miou", "fwiou", "mean_f1")},
        **{f"ship_{key}": mean(map(metrics[key].get, ships)) for key in ("precision", "f1")},
        **{f"iou/{name}": iou for name, iou in metrics["iou"].items()},
        "object_f1": metrics["objects"]["f1"],
    }
    return {key: value and 100 * value for key, value in fractions.items()}
