"""Lays a study's results out as a table, in Markdown, CSV and LaTeX."""

import csv
import html
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tabulate import LATEX_ESCAPE_RULES

from data_tools.storage import atomic
from marineseg.display.tables import Table
from marineseg.evaluation.summary import difference_cells
from marineseg.metrics.frame_counts import paired_difference
from marineseg.reproduction.results import Result
from marineseg.reproduction.study import Study

LABELS = {
    "accuracy": "accuracy",
    "ship_precision": "precision",
    "ship_f1": "F1",
    "miou": "mIoU",
    "fwiou": "FWIoU",
    "mean_f1": "mean F1",
    "object_f1": "object F1",
    "millions": "parameters, M",
    "megabytes": "MB",
    "fps": "FPS",
}


def results_table(study: Study, results: Mapping[str, Result]) -> Table:
    by_class = [f"iou/{name}" for name in study.plan.dataset.classes]
    ours = [key for one in study.table.columns for key in (by_class if one == "iou" else [one])]
    # The paper's figures for classes that this data lacks would have nothing to stand beside.
    theirs = [key for key in study.table.published if key in ours]
    rows = {name: trials[0].row for name, trials in study.trials.items()}
    leads = (
        name for name, row in rows.items() if row.model == study.table.lead and not row.settings
    )
    lead = results.get(next(leads, ""))
    repeated = any(len(trials) > 1 for trials in study.trials.values())

    def measured(result: Result | None) -> list[str]:
        if result is None:
            return [""] * (len(ours) + repeated + 2) + ["failed"]
        difference = None
        if lead and result is not lead:
            difference = paired_difference(result.by_frame, lead.by_frame)
        mious = [run["miou"] or 0 for run in result.scores]
        spread = [_number("miou", statistics.stdev(mious))] if repeated else []
        values = [_number(key, result.value(key)) for key in ours]
        return [*values, *spread, *difference_cells(difference)]

    header = ["model", *map(_label, ours), *["mIoU s.d."] * repeated]
    header += ["difference", "95% interval", "verdict"]
    cells = [
        [name, *measured(results.get(name)), *(_number(key, row.paper[key]) for key in theirs)]
        for name, row in rows.items()
    ]
    return Table(
        [*header, *(f"paper: {_label(key)}" for key in theirs)], cells, (0, len(header) - 1)
    )


def _label(key: str) -> str:
    return LABELS.get(key) or f"IoU {key.removeprefix('iou/')}"


def _number(key: str, value: float | None) -> str:
    return "-" if value is None else f"{value:.{1 if key == 'fps' else 2}f}"


def write_tables(stem: Path, study: Study, table: Table, notes: Sequence[str]) -> None:
    """Writes `stem`.md, .csv and .tex. Each carries the notes, as each may travel alone."""
    title = study.table.title
    safe = Table([_markdown(cell) for cell in table.header], table.rows, table.text)
    markdown = [f"# {title}", safe.formatted("pipe"), *map(_markdown, notes)]
    if stem.with_suffix(".png").exists():
        markdown.append(f"![The masks of each row, whole and zoomed in]({stem.name}.png)")
    caption = " ".join([f"{title}.", *notes]).translate(str.maketrans(LATEX_ESCAPE_RULES))
    latex = [
        r"% Needs \usepackage{booktabs,graphicx}",
        rf"\begin{{table*}}\centering\caption{{{caption}}}",
        r"\resizebox{\textwidth}{!}{%",
        table.formatted("latex_booktabs") + "}",
        r"\end{table*}",
    ]
    for suffix, text in ((".md", "\n\n".join(markdown)), (".tex", "\n".join(latex))):
        with atomic(stem.with_suffix(suffix)) as scratch:
            scratch.write_text(text + "\n", "utf-8")
    lines: list[list[Any]] = [[*table.header, "runs", "notes"]]
    for row, trials in zip(table.rows, study.trials.values(), strict=True):
        lines.append([*row, " ".join(trial.run.path.name for trial in trials), " ".join(notes[:2])])
    with (
        atomic(stem.with_suffix(".csv")) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file).writerows(lines)


def _markdown(text: str) -> str:
    return html.escape(text, quote=False).replace("|", r"\|")
