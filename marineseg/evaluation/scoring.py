"""Runs an engine over labelled frames, and writes the scores and the report."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from data_tools import Dataset, Frame
from data_tools.files import output_stems
from data_tools.formats.masks.files import check_replaceable, write_mask
from data_tools.storage import write_json
from marineseg.engines.engine import Engine
from marineseg.engines.prediction import Prediction
from marineseg.metrics.bootstrap import independent_blocks
from marineseg.metrics.frame_counts import FrameCounts
from marineseg.metrics.scorer import Scorer, View
from marineseg.metrics.scores import Counts, add_up, intervals, quality, scores
from marineseg.runs.folder import FRAME_COUNTS_FILE, METRICS_FILE, REPORT_FILE, Run
from marineseg.runs.lineage import count_learnt
from marineseg.runtime.prefetching import prefetch
from marineseg.runtime.startup import log

WORST_FRAMES = 6


def predictions(
    engine: Engine, dataset: Dataset, frames: Sequence[Frame]
) -> Iterator[tuple[Frame, np.ndarray, Prediction]]:
    """Each frame with its labels and its prediction."""
    loaded = prefetch((frame, dataset.image(frame), dataset.mask(frame)) for frame in frames)
    return prefetch((frame, truth, engine.predict(image)) for frame, image, truth in loaded)


def score_into(
    folder: Path,
    engine: Engine,
    dataset: Dataset,
    parts: Mapping[Frame, str],
    run: Run | None,
    with_masks: bool = False,
) -> dict[str, Any]:
    """`parts` holds the frames to score, each with the name of its split."""
    from marineseg.evaluation.report import write_report

    frames = list(parts)
    card, counts = engine.card, {}
    scorer = Scorer(dataset, frames, card.class_roles)
    stems = output_stems([Path(frame.name) for frame in frames]) if with_masks else []
    mask_files = {
        frame: folder / "masks" / f"{stem}.png" for frame, stem in zip(frames, stems, strict=False)
    }
    for file in mask_files.values():
        check_replaceable(file)
    worst: dict[View, list[tuple[float, str, Frame, Any]]] = {view: [] for view in scorer.views}
    predicted = predictions(engine, dataset, frames)
    for frame, truth, result in tqdm(predicted, "Scoring", len(frames), disable=None, leave=False):
        view, counts[frame] = (
            scorer.view(frame),
            scorer.count(frame, truth, result.mask, result.listed),
        )
        if (score := quality(counts[frame], view.roles.classes)) is not None:
            ranked = [*worst[view], (score, frame.name, frame, result.mask)]
            worst[view] = heapq.nsmallest(max(WORST_FRAMES // len(worst), 1), ranked)
        if with_masks:
            write_mask(mask_files[frame], result.mask, card.colours)
    by_view = {
        view: {frame: own for frame, own in counts.items() if scorer.view(frame) is view}
        for view in scorer.views
    }
    blocks = {view: independent_blocks(list(own)) for view, own in by_view.items()}
    each = {
        view.name: {"split": parts[next(iter(own))], **_set_metrics(view, own, blocks[view])}
        for view, own in by_view.items()
    }
    pooled = {frame: scorer.pooled(scorer.view(frame), own) for frame, own in counts.items()}
    all_blocks = [block for own in blocks.values() for block in own]
    metrics = {
        "model": card.model,
        "engine": engine.name,
        "simulated": dataset.simulated,
        "trained_on_simulated": card.simulated,
        "data_fingerprint": dataset.fingerprint,
        "split": parts[frames[0]],
        "learnt_frames": count_learnt(frames, dataset, card, run),
        "roles": card.class_roles.by_name,
        "object_threshold": card.object_threshold,
    }
    if len(each) == 1:
        metrics |= each.popitem()[1]
    else:
        metrics |= {
            "frames": len(frames),
            **scorer.overall({view: add_up([*own.values()]) for view, own in by_view.items()}),
            "intervals": intervals(pooled, all_blocks, scorer.pooled_classes),
            "sets": each,
        }
    if run and (taught := _teachers_scores(run, metrics)):
        metrics["teacher"] = taught
    FrameCounts.of(pooled, all_blocks, scorer.pooled_classes).write(folder / FRAME_COUNTS_FILE)
    write_json(folder / METRICS_FILE, metrics)
    shown = [(frame, score, mask) for own in worst.values() for score, _, frame, mask in own]
    write_report(folder / REPORT_FILE, metrics, card, scorer, shown, run.history if run else [])
    log.info("Wrote %s and %s", folder / METRICS_FILE, folder / REPORT_FILE)
    return metrics


def _teachers_scores(run: Run, metrics: Mapping[str, Any]) -> dict[str, Any] | None:
    """Those of the teacher that a run fitted, if they are on the same frames and classes."""
    theirs = run.teacher.metrics if (run.teacher / METRICS_FILE).exists() else {}
    if any(theirs.get(key) != metrics[key] for key in ("data_fingerprint", "split", "roles")):
        return None
    return {key: theirs[key] for key in ("model", "miou", "iou", "objects")}


def _set_metrics(
    view: View, counts: Mapping[Frame, Counts], blocks: Sequence[Sequence[Frame]]
) -> dict[str, Any]:
    total, classes = add_up(list(counts.values())), view.roles.classes
    return {
        "frames": len(counts),
        "labels": "boxes" if view.has_boxes else "masks",
        **scores(total, classes),
        "intervals": intervals(counts, blocks, classes),
        "confusion": None if view.has_boxes else total["confusion"].tolist(),
    }
