"""Measures how closely one engine keeps another's result, and says when that is too little."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from data_tools import Dataset
from marineseg.display.tables import percent
from marineseg.engines.engine import Engine
from marineseg.engines.prediction import Prediction
from marineseg.metrics.enlarged import logits_at
from marineseg.metrics.pixels import confusion, pixel_scores
from marineseg.runs.folder import Run

MIN_PIXEL_AGREEMENT = 0.999
MAX_INT8_LOSS = 0.005
# A class is lost when int8 leaves it less than this share of its IoU.
LOST_CLASS_SHARE = 0.5
MIN_INT8_CLASS_AGREEMENT = 0.9
NOISE_FRAMES = 2

Item = TypeVar("Item")
# A frame, and its labels where there are any.
Sample = tuple[np.ndarray, np.ndarray | None]
Predict = Callable[[np.ndarray], Prediction]


@dataclass(frozen=True)
class Agreement:
    """`mutual` scores the engine against the reference; the other two, each against the labels."""

    frames: int
    milliseconds: float
    mutual: dict
    scores: dict
    reference_scores: dict

    @property
    def pixels(self) -> float:
        return self.mutual["accuracy"]


def measure_agreement(
    candidates: Sequence[Predict], reference: Engine, samples: Iterable[Sample], tie: float = 0
) -> list[Agreement]:
    """Two classes whose logits in the reference are within `tie` count as the same answer."""
    classes = reference.card.classes
    matrices = np.zeros((len(candidates), 3, len(classes), len(classes)), np.int64)
    times: list[list[float]] = [[] for _ in candidates]
    for frame, truth in samples:
        wanted = reference.predict(frame)
        expected = wanted.mask
        for predict, own, seconds in zip(candidates, matrices, times, strict=True):
            if not seconds:
                # The first call also allocates and compiles.
                predict(frame)
            started = time.perf_counter()
            mask = predict(frame).mask
            seconds.append(time.perf_counter() - started)
            own[0] += confusion(expected, _past_ties(mask, wanted, tie), len(classes))
            if truth is not None:
                own[1:] += [confusion(truth, one, len(classes)) for one in (mask, expected)]
    return [
        Agreement(
            len(seconds),
            1000 * statistics.median(seconds),
            *(pixel_scores(matrix, classes) for matrix in own),
        )
        for own, seconds in zip(matrices, times, strict=True)
    ]


def _past_ties(mask: np.ndarray, wanted: Prediction, tie: float) -> np.ndarray:
    rows, columns = np.nonzero(mask != wanted.mask)
    logits = np.array(logits_at(wanted.logits, rows, columns))
    is_tie = logits.max(axis=0) - logits[mask[rows, columns], np.arange(len(rows))] < tie
    settled, ties = mask.copy(), (rows[is_tie], columns[is_tie])
    settled[ties] = wanted.mask[ties]
    return settled


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` of the items, evenly spaced."""
    return [
        items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items)), dtype=int)
    ]


def checking_samples(run: Run, dataset: Dataset | None, most: int) -> Iterator[Sample]:
    """Validation frames, or noise where the run's data is not at hand."""
    if dataset:
        names = run.split_names
        for frame in dataset.named(spread(names["val"] or names["train"], most)):
            yield dataset.image(frame), None if frame in dataset.box_frames else dataset.mask(frame)
        return
    card = run.config
    shape = NOISE_FRAMES, *card.size, card.channels
    frames = np.random.default_rng(0).integers(2**card.bits, size=shape).astype(f"uint{card.bits}")
    yield from ((frame, None) for frame in frames)


def float_fault(agreement: Agreement) -> str | None:
    if agreement.pixels >= MIN_PIXEL_AGREEMENT:
        return None
    return f"it agrees with the Keras model on only {100 * agreement.pixels:.3f}% of pixels."


def int8_fault(agreement: Agreement) -> str | None:
    before, after = agreement.reference_scores, agreement.scores
    advice = "Export it without --int8."
    if before["miou"] is None:
        # Boxes give no IoU to keep.
        lowest = min(iou for iou in agreement.mutual["iou"].values() if iou is not None)
        if lowest >= MIN_INT8_CLASS_AGREEMENT:
            return None
        return f"int8 keeps only {percent(lowest)} IoU with the float model in a class. {advice}"
    for name, iou in before["iou"].items():
        if iou and (after["iou"][name] or 0) < LOST_CLASS_SHARE * iou:
            kept = percent(after["iou"][name])
            return f"int8 loses the class {name!r}, from {percent(iou)} to {kept} IoU. {advice}"
    if before["miou"] - after["miou"] > MAX_INT8_LOSS:
        was, now = percent(before["miou"]), percent(after["miou"])
        return f"int8 takes mean IoU from {was} to {now}. {advice}"
    return None
