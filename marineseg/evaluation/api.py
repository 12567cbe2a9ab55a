"""`marineseg.evaluate`."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from data_tools import Dataset, Frame, InputError, open_dataset
from data_tools.files import PathLike, Paths, as_paths, output_stems
from data_tools.formats.masks.files import check_replaceable, write_mask
from data_tools.splitting.splits import SPLITS, Split, scored_part, split_dataset
from data_tools.storage import write_json
from marineseg.engines.engine import Engine
from marineseg.engines.formats import recognise
from marineseg.engines.opening import open_engine
from marineseg.engines.prediction import Prediction
from marineseg.metrics.bootstrap import independent_blocks
from marineseg.metrics.frame_counts import FrameCounts
from marineseg.metrics.pixels import pixel_scores
from marineseg.metrics.roles import decide_roles
from marineseg.metrics.scores import add_up, frame_counts, intervals, scores
from marineseg.runs.card import Card
from marineseg.runs.folder import FRAME_COUNTS_FILE, METRICS_FILE, REPORT_FILE, Run
from marineseg.runs.lineage import count_learnt
from marineseg.runtime.prefetching import prefetch
from marineseg.runtime.startup import log

EVALUATIONS = Path("evaluations")
WORST_FRAMES = 6


def evaluate(
    model: PathLike,
    data: Paths | None = None,
    *,
    split: str | None = None,
    out: PathLike | None = None,
    object_threshold: float | None = None,
    roles: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Scores a model, writes metrics.json and report.html, and returns the scores.

    Args:
        model: A run folder, or anything that `export` wrote.
        data: Labelled frames; by default those that the run was trained on.
        split: "train", "val", "test" or "all". By default the test frames, or all frames of
            new data that has no split folders.
        out: The folder for the results, which then also gets the predicted masks.
        object_threshold: In place of the model's own.
        roles: The role of some classes by name, in place of the model's own.

    >>> metrics = marineseg.evaluate("runs/first", split="val")
    >>> list(metrics["iou"])
    ['obstacle', 'water', 'sky']
    """
    if split not in (None, *SPLITS, "all"):
        raise InputError(f"There is no split {split!r}. Choose train, val, test or all.")
    kind, path = recognise(Path(model))
    # A run's own SavedModel is scored on the run's data too.
    run = Run(path if kind == "run" else path.parent)
    if not data and not run.exists():
        raise InputError(f"{path} does not say where its data is. Give it with --data.")
    dataset = open_dataset(data) if data else run.dataset()
    if out and Run(Path(out)).exists():
        raise InputError(f"{out} holds a run, whose scores would be lost. Choose another --out.")
    engine = open_engine(path)
    dataset = dataset.with_classes(engine.card.classes)
    card = engine.card.adjusted(roles, object_threshold)
    its_run = run if run.exists() and run.config.data_fingerprint == card.data_fingerprint else None
    if (its_run.config if its_run else card).format_version == 1:
        card = card.model_copy(update={"roles": decide_roles(dataset, card.roles)})
    parts = _known_split(dataset, card, its_run)
    usual = scored_part(parts) if parts else "all"
    split = split or usual
    frames = dataset.frames if split == "all" else (parts or split_dataset(dataset))[split]
    if not frames:
        raise InputError(f"{dataset.location} has no {split} frames. Choose another --split.")
    if out:
        folder = Path(out)
    elif kind == "run" and not (data or roles) and object_threshold is None and split == usual:
        folder = path
    else:
        owner = path.resolve()
        folder = EVALUATIONS / f"{owner.parent.name}-{owner.name}-{dataset.name}-{split}"
    engine.card = card
    return score_into(folder, engine, dataset, split, frames, its_run, with_masks=bool(out))


def _known_split(dataset: Dataset, card: Card, run: Run | None) -> Split | None:
    """The split that the model was trained with, or else the one that the data comes with."""
    same_frames = dataset.fingerprint == card.data_fingerprint
    if run and (same_frames or list(dataset.paths) == as_paths(run.config.data)):
        return run.split(dataset)
    if same_frames or any(frame.split for frame in dataset.frames):
        return split_dataset(dataset, card.seed)
    return None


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
    split: str,
    frames: Sequence[Frame],
    run: Run | None,
    with_masks: bool = False,
) -> dict[str, Any]:
    from marineseg.evaluation.report import write_report

    card, roles, counts = engine.card, engine.card.class_roles, {}
    stems = output_stems([Path(frame.name) for frame in frames]) if with_masks else []
    mask_files = {
        frame: folder / "masks" / f"{stem}.png" for frame, stem in zip(frames, stems, strict=False)
    }
    for file in mask_files.values():
        check_replaceable(file)
    worst: list[tuple[float, str, Frame, Any]] = []
    predicted = predictions(engine, dataset, frames)
    for frame, truth, result in tqdm(predicted, "Scoring", len(frames), disable=None, leave=False):
        mask = result.mask
        counts[frame] = frame_counts(truth, mask, result.listed, roles)
        miou = pixel_scores(counts[frame]["confusion"], card.classes)["miou"]
        if miou is not None:
            worst = heapq.nsmallest(WORST_FRAMES, [*worst, (miou, frame.name, frame, mask)])
        if with_masks:
            write_mask(mask_files[frame], mask, card.colours)
    total, blocks = add_up(list(counts.values())), independent_blocks(frames)
    metrics = {
        "model": card.model,
        "engine": engine.name,
        "simulated": dataset.simulated,
        "trained_on_simulated": card.simulated,
        "data_fingerprint": dataset.fingerprint,
        "split": split,
        "frames": len(frames),
        "learnt_frames": count_learnt(frames, dataset, card, run),
        "roles": roles.by_name,
        "object_threshold": card.object_threshold,
        **scores(total, roles),
        "intervals": intervals(counts, blocks, roles),
        "confusion": total["confusion"].tolist(),
    }
    FrameCounts.of(counts, blocks, card.classes).write(folder / FRAME_COUNTS_FILE)
    write_json(folder / METRICS_FILE, metrics)
    shown = [(frame, miou, mask) for miou, _, frame, mask in worst]
    write_report(folder / REPORT_FILE, metrics, card, dataset, shown, run.history if run else [])
    log.info("Wrote %s and %s", folder / METRICS_FILE, folder / REPORT_FILE)
    return metrics
