"""`marineseg.compare`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data_tools import InputError
from data_tools.files import PathLike
from marineseg.display.tables import Table, percent, span
from marineseg.evaluation.api import evaluate
from marineseg.evaluation.summary import difference_cells
from marineseg.metrics.frame_counts import Difference, FrameCounts, paired_difference
from marineseg.runs.folder import FRAME_COUNTS_FILE, METRICS_FILE, Run
from marineseg.runtime.startup import log


@dataclass(frozen=True)
class Comparison:
    """`differences` has each run's gain in mean IoU over the first, whose own is None."""

    folders: list[Path]
    metrics: list[dict[str, Any]]
    differences: list[Difference | None]

    def __str__(self) -> str:
        first = self.metrics[0]
        header = ["run", "model", "mean IoU", "95% interval", "mean F1", "object F1"]
        rows = [
            [
                str(folder),
                scores["model"],
                percent(scores["miou"]),
                span(scores["intervals"]["miou"]),
                percent(scores["mean_f1"]),
                percent(scores["objects"]["f1"]),
                *difference_cells(difference),
            ]
            for folder, scores, difference in zip(
                self.folders, self.metrics, self.differences, strict=True
            )
        ]
        table = Table(
            [*header, "difference from the first", "95% interval", "verdict"], rows, (0, 1, 8)
        )
        kind = "simulated " if first["simulated"] else ""
        over = f"{first['intervals']['count']} independent {first['intervals']['over']}"
        return (
            f"On the same {first['frames']} {kind}frames ({first['split']})\n\n{table}\n\n"
            f"Differences in mean IoU are by a paired bootstrap over {over}.\n"
            "They allow for the choice of frames, and not for the variance between runs."
        )


def compare(runs: Sequence[PathLike]) -> Comparison:
    """Compares each run with the first. Refuses those that were scored on different frames.

    Args:
        runs: Run folders, or folders that `evaluate` wrote.

    >>> _ = marineseg.evaluate("runs/first/saved_model", out="exported")
    >>> marineseg.compare(["runs/first", "exported"]).differences[1].verdict
    'within noise'
    """
    folders = [Path(run) for run in runs]
    if not folders:
        raise InputError("There is nothing to compare. Name some run folders.")
    by_frame = list(map(current_counts, folders))
    for folder, counts in zip(folders, by_frame, strict=True):
        if counts.key != by_frame[0].key:
            shared = len(set(counts.names) & set(by_frame[0].names))
            raise InputError(
                f"{folders[0]} and {folder} were scored on different frames or labels "
                f"({len(by_frame[0].names)} and {len(counts.names)} frames, {shared} of the same "
                "name). Score each on frames that neither has learnt, with `marineseg evaluate "
                "RUN --data PATH --out DIR`, and compare those folders."
            )
    if not by_frame[0].counts.any():
        raise InputError(f"{folders[0]} was scored against boxes, and `compare` needs mean IoU.")
    return Comparison(
        folders,
        [json.loads((folder / METRICS_FILE).read_bytes()) for folder in folders],
        [None, *(paired_difference([counts], by_frame[:1]) for counts in by_frame[1:])],
    )


def current_counts(folder: Path) -> FrameCounts:
    """A folder's counts by frame. A run that an earlier release scored is scored again."""
    if not (folder / METRICS_FILE).is_file():
        raise InputError(f"{folder} has no scores. Give a finished run, or what `evaluate` wrote.")
    # Earlier counts are in another order, and of masks that were not the network's own.
    is_current = "object_threshold" in json.loads((folder / METRICS_FILE).read_bytes())
    if not (is_current and (folder / FRAME_COUNTS_FILE).exists()):
        if not Run(folder).exists():
            raise InputError(
                f"{folder} has no current {FRAME_COUNTS_FILE}. Make it again with `evaluate`."
            )
        log.info("Scoring %s again, as it has no current counts by frame", folder)
        evaluate(folder)
    try:
        return FrameCounts.read(folder / FRAME_COUNTS_FILE)
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder / FRAME_COUNTS_FILE} is damaged. Delete it, and try again."
        ) from None
