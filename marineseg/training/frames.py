"""Which frames a run uses: where they lie, and which of them are held out."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_tools import Dataset, InputError
from data_tools.classes import IGNORE
from data_tools.errors import LISTED_PROBLEMS
from data_tools.files import Paths, as_paths
from data_tools.simulate import scenario_folder
from data_tools.splitting.similarity import Signatures
from data_tools.splitting.splits import Split, split_dataset, withhold
from marineseg.config.recipes import Recipe
from marineseg.runs.folder import Run
from marineseg.runs.lineage import copies_of, learnt_by
from marineseg.runtime.startup import log


def data_folders(data: Paths | None, scenario: str | None) -> list[Path]:
    """A built-in scenario, the user's data, or that scenario's sub-folder of it."""
    if not data:
        return [scenario_folder(str(scenario))]
    return [_scenario_of(root, scenario) for root in as_paths(data)]


def _scenario_of(root: Path, scenario: str | None) -> Path:
    if scenario is None or not root.is_dir():
        return root
    if folder := scenario_within(root, scenario):
        return folder
    raise InputError(f"{root} has no folder scenario{scenario}. Add it, or leave out --scenario.")


def scenario_within(root: Path, scenario: str) -> Path | None:
    pattern = re.compile(rf"(scenario)?[-_ ]?0*{re.escape(scenario)}", re.IGNORECASE)
    folders = sorted(root.expanduser().glob("*/"))
    return next((folder for folder in folders if pattern.fullmatch(folder.name)), None)


def checked_split(dataset: Dataset, recipe: Recipe, seed: int, parents: Sequence[Run]) -> Split:
    warnings = dataset.findings.warnings
    for warning in warnings[:LISTED_PROBLEMS]:
        log.warning("%s", warning)
    if len(warnings) > LISTED_PROBLEMS:
        log.warning("`marineseg inspect` lists all %d warnings", len(warnings))
    if recipe.holdout:
        split = split_dataset(dataset, seed)
        # Scores on a model's own labels, or on frames that it has learnt, would flatter it.
        tainted = {frame for frame in dataset.frames if frame.statistics.model_labelled}
        if tainted:
            log.warning("%d frames are still flagged as model-labelled", len(tainted))
        learnt = Signatures.joined([learnt_by(run, dataset) for run in parents])
        if seen := copies_of(learnt, split["val"] + split["test"]):
            log.info(
                "%d held-out frames were learnt by an earlier run, and are not tested on", len(seen)
            )
        split = withhold(split, tainted | seen)
    else:
        split = {"train": list(dataset.frames), "val": [], "test": []}
    pixels = dataset.class_pixels(split["train"])
    values = dataset.value_pixels(split["train"])[:IGNORE]
    if np.count_nonzero(values) < 2:
        raise InputError(
            f"The training frames of {dataset.location} hold no foreground: fewer than two classes "
            "have any pixels. Check the labels with `marineseg inspect`."
        )
    possible = {n for value, ids in dataset.partial_labels.items() if values[value] for n in ids}
    for index in sorted(set(np.flatnonzero(pixels == 0)) - possible):
        log.warning(
            "No training frame has the class %r, so it cannot be learnt", dataset.classes[index]
        )
    return split
