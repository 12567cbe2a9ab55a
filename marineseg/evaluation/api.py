"""`marineseg.evaluate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from data_tools import Dataset, InputError, open_dataset
from data_tools.files import PathLike, Paths, as_paths
from data_tools.splitting.splits import SPLITS, Split, scored_frames, scored_part, split_dataset
from marineseg.engines.formats import recognise
from marineseg.engines.opening import open_engine
from marineseg.evaluation.scoring import score_into
from marineseg.metrics.roles import decide_roles
from marineseg.runs.card import Card
from marineseg.runs.folder import Run

EVALUATIONS = Path("evaluations")


def evaluate(
    model: PathLike,
    data: Paths | None = None,
    *,
    split: str | None = None,
    out: PathLike | None = None,
    object_threshold: float | None = None,
    classes: Mapping[str, str] | None = None,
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
        classes: A new name, or "ignore", for some classes of the data. Two with one name merge.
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
    dataset = open_dataset(data, classes=classes) if data else run.dataset(changes=classes)
    stored = run.config.class_changes if data and run.exists() else {}
    if changes := {old: new for old, new in stored.items() if old in dataset.classes}:
        dataset = open_dataset(dataset.paths, classes={**changes, **(classes or {})})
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
    elif (
        kind == "run"
        and not (data or roles or classes)
        and object_threshold is None
        and split == usual
    ):
        folder = path
    else:
        owner = path.resolve()
        folder = EVALUATIONS / f"{owner.parent.name}-{owner.name}-{dataset.name}-{split}"
    engine.card = card
    scored = scored_frames(parts) if parts and split == usual else dict.fromkeys(frames, split)
    return score_into(folder, engine, dataset, scored, its_run, with_masks=bool(out))


def _known_split(dataset: Dataset, card: Card, run: Run | None) -> Split | None:
    """The split that the model was trained with, or else the one that the data comes with."""
    same_frames = dataset.fingerprint == card.data_fingerprint
    if run and (same_frames or list(dataset.paths) == as_paths(run.config.data)):
        return run.split(dataset)
    if same_frames or any(frame.split for frame in dataset.frames):
        return split_dataset(dataset, card.seed)
    return None
