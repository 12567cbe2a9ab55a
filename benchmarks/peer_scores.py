"""Scores from other people's libraries."""

from pathlib import Path

import motmetrics
import numpy as np


def mot(out: str, folder: str, least_iou: float) -> None:
    """Of the MOTChallenge files in each sub-folder. Single frames have no identities."""
    sequences = [file.parent for file in sorted(Path(folder).glob("*/gt.txt"))]
    rows = ["| Objects of | IDF1 | Recall | False alarms a frame |", "| --- " * 4 + "|"]
    for name in ("frames", "tracks"):
        events = [_events(one / "gt.txt", one / f"{name}.txt", least_iou) for one in sequences]
        wanted = ["idf1", "recall", "num_false_positives"]
        table = motmetrics.metrics.create().compute_many(events, wanted, generate_overall=True)
        idf1, recall, false_alarms = table.loc["OVERALL", wanted]
        frames = sum(one.events.index.get_level_values(0).nunique() for one in events)
        identities = f"{idf1:.3f}" if name == "tracks" else ""
        rows.append(f"| {name} | {identities} | {recall:.3f} | {false_alarms / frames:.2f} |")
    Path(out, "scores.md").write_text("\n".join(rows))


def _events(truth: Path, found: Path, least_iou: float) -> motmetrics.MOTAccumulator:
    sides = [np.loadtxt(file, delimiter=",", usecols=range(6), ndmin=2) for file in (truth, found)]
    events = motmetrics.MOTAccumulator(auto_id=True)
    for frame in range(1, int(sides[0][:, 0].max()) + 1):
        real, ours = (rows[rows[:, 0] == frame] for rows in sides)
        iou = motmetrics.distances.boxiou(real[:, None, 2:], ours[None, :, 2:])
        events.update(real[:, 1], ours[:, 1], np.where(iou >= least_iou, 1 - iou, np.nan))
    return events
