"""The scores as tables of text, for the terminal and the report alike."""

from typing import Any

from marineseg.display.tables import Table, percent, span
from marineseg.metrics.boxes import MATCH_IOU
from marineseg.metrics.frame_counts import Difference
from marineseg.metrics.objects import describe_threshold
from marineseg.metrics.roles import describe_roles

OVERALL = {
    "miou": "mean IoU",
    "fwiou": "frequency-weighted IoU",
    "accuracy": "accuracy",
    "mean_f1": "mean F1",
    "mean_boundary_iou": "mean boundary IoU",
    "water_edge_accuracy": "water-edge accuracy",
}


def difference_cells(difference: Difference | None) -> list[str]:
    if difference is None:
        return ["", "", ""]
    return [f"{100 * difference.value:+.2f}", span(difference.interval), difference.verdict]


def by_set(metrics: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The scores of each set. A lone one has no name."""
    return metrics.get("sets", {"": metrics})


def headline(metrics: dict[str, Any]) -> str:
    kind = "simulated " if metrics["simulated"] else ""
    trained = ", trained on simulated data," if metrics["trained_on_simulated"] and not kind else ""
    part = "" if metrics["split"] == "all" else f"{metrics['split']} "
    return f"{metrics['model']}{trained} on {metrics['frames']} {kind}{part}frames"


def footnote(metrics: dict[str, Any]) -> str:
    intervals, learnt = metrics["intervals"], metrics["learnt_frames"]
    lines = [
        f"Scores are percentages. Intervals are bootstrapped over {intervals['count']} "
        f"{intervals['over']}.",
        describe_roles(metrics["roles"]),
    ]
    if metrics["objects"]["found"] is not None:
        lines.append(describe_threshold(metrics["object_threshold"]))
    if any(own["labels"] == "boxes" for own in by_set(metrics).values()):
        lines.append(
            f"Against boxes, an object is found by one listed box with an IoU of {MATCH_IOU}."
        )
    if learnt is None:
        lines.append(
            "This export has no record of its training frames, so these may be among them."
        )
    elif learnt and metrics["split"] != "train":
        lines.append(
            f"{learnt} of these {metrics['frames']} frames, or copies of them, were trained on, "
            "so the scores are too high."
        )
    return "\n".join(lines)


def score_tables(metrics: dict[str, Any]) -> list[Table]:
    tables = _tables_by_set(metrics) if "sets" in metrics else _set_tables(metrics, "")
    if "teacher" not in metrics:
        return tables
    names = [name for name, iou in metrics["iou"].items() if iou is not None]
    rows = [
        [
            f"{role}: {own['model']}",
            *(percent(own["iou"][name]) for name in names),
            percent(own["miou"]),
            percent(own["objects"]["f1"]),
        ]
        for role, own in (("teacher", metrics["teacher"]), ("student", metrics))
    ]
    return [*tables, Table(["model", *(f"{x} IoU" for x in names), "mean IoU", "object F1"], rows)]


def _tables_by_set(metrics: dict[str, Any]) -> list[Table]:
    """Each set has its own, and a last one compares them."""
    tables = [one for name, own in metrics["sets"].items() for one in _set_tables(own, f"{name}: ")]
    sets: list[tuple[str, Any]] = [
        *metrics["sets"].items(),
        ("all", {**metrics, "split": "in all"}),
    ]
    rows = [
        [
            name,
            f"{own['frames']} {own['split']}",
            percent(own["miou"]),
            percent(own["objects"]["f1"]),
        ]
        for name, own in sets
    ]
    return [*tables, Table(["set", "frames", "mean IoU", "object F1"], rows)]


def _set_tables(metrics: dict[str, Any], prefix: str) -> list[Table]:
    intervals, objects = metrics["intervals"], metrics["objects"]
    overall = [
        [label, percent(metrics[key]), span(intervals[key])]
        for key, label in OVERALL.items()
        if metrics[key] is not None
    ]
    overall.append(["object F1", percent(objects["f1"]), span(intervals["object_f1"])])
    tables = [Table([f"{prefix}overall", "score", "95% interval"], overall)]
    if metrics["confusion"]:
        columns = ("precision", "recall", "f1", "boundary_iou")
        by_class = [
            [name, percent(iou), span(intervals["iou"][name])]
            + [percent(metrics[key][name]) for key in columns]
            for name, iou in metrics["iou"].items()
        ]
        header = ["IoU", "95% interval", "precision", "recall", "F1", "boundary IoU"]
        tables.insert(0, Table([f"{prefix}class", *header], by_class))
    if objects["found"] is not None:
        alarms = f"{objects['false_alarms']} ({objects['false_alarms_a_frame']:.2f} a frame)"
        by_width = [
            [name, row["found"], row["missed"], percent(row["recall"]), alarms * (row is objects)]
            for name, row in {**objects["by_width"], "all": objects}.items()
        ]
        header = [f"{prefix}object width, pixels", "found", "missed", "recall", "false alarms"]
        tables.append(Table(header, by_width))
    return tables


def summary(metrics: dict[str, Any]) -> str:
    return "\n\n".join(map(str, [headline(metrics), *score_tables(metrics), footnote(metrics)]))
