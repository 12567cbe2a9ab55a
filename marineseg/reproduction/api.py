"""`marineseg.reproduce`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data_tools import InputError
from data_tools.files import PathLike, Paths
from marineseg.display.tables import Table
from marineseg.reproduction.notes import budget_note, data_note, method_notes
from marineseg.reproduction.results import gather, shown_frames
from marineseg.reproduction.study import plan_study
from marineseg.reproduction.trials import train_all
from marineseg.reproduction.writing import results_table, write_tables
from marineseg.runtime.startup import has_gpu, log


@dataclass(frozen=True)
class Reproduction:
    """`path` is the Markdown file, and the others lie beside it. `failures` is keyed by row."""

    path: Path
    table: Table
    notes: list[str]
    failures: dict[str, str]

    def __str__(self) -> str:
        return "\n".join([f"{self.table}\n", *self.notes, f"\nWrote {self.path}, .csv and .tex"])


def reproduce(
    table: str,
    data: Paths | None = None,
    *,
    out: PathLike | None = None,
    recipe: str | None = None,
    seeds: int = 1,
    only: Sequence[str] | None = None,
    **settings: Any,
) -> Reproduction:
    """Trains and scores every row of a table. Called again, it goes on from where it stopped.

    Args:
        table: "ca2hrnet-2" to "ca2hrnet-4", "cgsegnet-1" to "cgsegnet-4", or "all".
        data: Labelled frames. Without them the table's simulated scenario is used.
        out: The folder for the runs and the table, by default under `tables/`.
        recipe: For every row: "default", or "paper" for that of the paper's own model.
        seeds: Runs of each row. They share the split.
        only: The rows to keep.
        **settings: `epochs` or `minutes` for each run, and any other setting.

    >>> table = marineseg.reproduce("cgsegnet-3", "frames", only=["hog"], epochs=1, width=8)
    >>> table.path.name, table.failures
    ('cgsegnet-3.md', {})
    """
    study = plan_study(table, data, out, recipe, seeds, only, settings)
    failures = train_all(study)
    trained = {name: trials for name, trials in study.trials.items() if name not in failures}
    shown = shown_frames(study, [trials[0] for trials in trained.values()]) if trained else []
    dataset, results = study.plan.dataset, {}
    images = list(map(dataset.image, shown))
    log.info("\nMeasuring the trained models")
    for name, trials in trained.items():
        try:
            results[name] = gather(study, trials, images)
        except (InputError, OSError) as error:
            failures[name] = str(error)
    notes = [data_note(study), budget_note(study)]
    notes += method_notes(study, seeds, "GPU" if has_gpu() else "CPU")
    notes += [f"{name} failed: {cause}." for name, cause in failures.items()]
    stem = study.out / study.name
    stem.with_suffix(".png").unlink(missing_ok=True)
    if results:
        from marineseg.reproduction.figure import write_figure

        title = study.table.title + " (simulated frames)" * dataset.simulated
        masks = {name: result.masks for name, result in results.items()}
        write_figure(stem.with_suffix(".png"), title, dataset, shown, masks)
    laid_out = results_table(study, results)
    write_tables(stem, study, laid_out, notes)
    return Reproduction(stem.with_suffix(".md"), laid_out, notes, failures)
