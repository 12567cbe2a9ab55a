"""Resolves a table and a user's options into the runs that must be trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from data_tools import InputError
from data_tools.files import PathLike, Paths, as_paths
from data_tools.images import fit_within
from data_tools.splitting.splits import scored_part
from data_tools.storage import digest
from marineseg.config.recipes import SHARED, Recipe
from marineseg.config.settings import apply_settings
from marineseg.models.registry import MODELS
from marineseg.reproduction.catalogue import TABLES, PaperTable, Row
from marineseg.runs.folder import Run
from marineseg.runtime.startup import has_usable_gpu
from marineseg.training.auto_size import size_for_gpu
from marineseg.training.frames import scenario_within
from marineseg.training.plan import Plan, Request, plan_new

STUDIES = Path("tables")


@dataclass(frozen=True)
class Trial:
    """One run of one row. `settings` is all that `train` is told."""

    row: Row
    run: Run
    settings: dict[str, Any]


@dataclass(frozen=True)
class Study:
    """`plan` is that of the paper's own model, and has the data and split of every row.

    `model_changes` are the user's settings for the models, as opposed to the recipe.
    """

    name: str
    table: PaperTable
    plan: Plan
    recipe: Recipe
    model_changes: dict[str, Any]
    out: Path
    trials: dict[str, list[Trial]]

    @property
    def part(self) -> str:
        return scored_part(self.plan.split)


def plan_study(
    name: str,
    data: Paths | None,
    out: PathLike | None,
    recipe: str | None,
    seeds: int,
    only: Sequence[str] | None,
    settings: Mapping[str, Any],
) -> Study:
    if name not in TABLES:
        raise InputError(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
    if seeds < 1:
        raise InputError(f"--seeds is {seeds}. Give 1 or more.")
    table = TABLES[name]
    rows = _chosen_rows(table, only)
    lead = MODELS[table.lead]
    of_models = {key for row in table.rows for key, _ in MODELS[row.model].settings}
    model_changes = {key: value for key, value in settings.items() if key in of_models}
    changes = {key: value for key, value in settings.items() if key not in of_models}
    usual = replace(lead, default=SHARED).recipe(recipe)
    usual = size_for_gpu(usual, from_scratch=True) if has_usable_gpu() else usual
    shared, _ = apply_settings(usual, lead.settings, changes)
    architectures = {row.name: _architecture(row, shared, model_changes) for row in rows}
    roots = as_paths(data)
    scenario = (
        table.scenario if all(scenario_within(root, table.scenario) for root in roots) else None
    )
    plan = plan_new(
        Request(table.lead, data, scenario, None, None, False, None, shared.model_dump())
    )
    dataset, size = plan.dataset, plan.config.size
    if len(dataset.box_frames) == len(dataset):
        raise InputError(f"{dataset.location} has only boxes, and the tables need outlines.")
    if not shared.size and lead.paper.size:
        # No larger than the paper's input: a U-Net takes seconds on a 1080p frame.
        size = min(size, fit_within(size, lead.paper.size))
        shared = shared.model_copy(update={"size": size})
    folder = Path(out or STUDIES / ("+".join(root.stem for root in roots) or "simulated"))
    labels = dataset.fingerprint, dataset.classes, dataset.class_pixels(dataset.frames).tolist()

    def trial(row: Row, number: int) -> Trial:
        own = shared.model_dump() | architectures[row.name] | {"trial": shared.trial + number}
        # Named by all that decides it, so that tables share a run, and a change starts a new one.
        label = f"{row.name if row.settings else row.model}-{digest(row.model, own, labels)[:8]}"
        return Trial(row, Run(folder / "runs" / label), own)

    trials = {row.name: [trial(row, number) for number in range(seeds)] for row in rows}
    return Study(name, table, plan, shared, model_changes, folder, trials)


def _chosen_rows(table: PaperTable, only: Sequence[str] | None) -> list[Row]:
    names = [row.name for row in table.rows]
    for name in set(only or ()) - set(names):
        raise InputError(f"This table has no row {name!r}. Choose from {','.join(names)}.")
    return [row for row in table.rows if row.name in (only or names)]


def _architecture(row: Row, recipe: Recipe, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A change goes to each model that has that setting."""
    usual = MODELS[row.model].settings
    own = {key: value for key, value in changes.items() if key in dict(usual)}
    return apply_settings(recipe, usual, own | row.settings)[1].model_dump()
