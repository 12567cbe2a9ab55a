"""report.html: scores, curves, the confusion matrix and the worst frames."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from data_tools import Frame
from marineseg.display.pages import figure_uri, picture_uri, write_page
from marineseg.display.pictures import comparison, outlined
from marineseg.display.tables import percent
from marineseg.evaluation.summary import by_set, footnote, headline, score_tables
from marineseg.metrics.scorer import Scorer
from marineseg.runs.card import Card
from marineseg.runs.folder import validation_score

PANEL_WIDTH = 640


def write_report(
    path: Path,
    metrics: dict[str, Any],
    card: Card,
    scorer: Scorer,
    worst: Sequence[tuple[Frame, float, np.ndarray]],
    history: Sequence[dict[str, float]],
) -> None:
    def panels(frame: Frame, mask: np.ndarray) -> list[str]:
        image, truth = scorer.dataset.image(frame), scorer.dataset.mask(frame)
        labels = outlined(truth, scorer.dataset.weak_boxes(frame))
        wrong = scorer.errors(frame, truth, mask)
        pictures = comparison(image, labels, mask, wrong, card.colours, PANEL_WIDTH)
        return list(map(picture_uri, pictures))

    def shares(own: dict[str, Any]) -> list[tuple[str, list[float]]]:
        matrix = np.array(own["confusion"])
        rows = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
        return list(zip(own["iou"], rows.tolist(), strict=True))

    write_page(
        path,
        "report.html",
        title=headline(metrics),
        simulated=metrics["simulated"],
        tables=score_tables(metrics),
        footnote=footnote(metrics),
        legend=list(zip(card.classes, card.colours, strict=True)),
        curves=_curves(history, card) if history else None,
        confusions={name: shares(own) for name, own in by_set(metrics).items() if own["confusion"]},
        worst=[(frame.name, percent(score), panels(frame, mask)) for frame, score, mask in worst],
    )


def _curves(history: Sequence[dict[str, float]], card: Card) -> str:
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    loss, iou = figure.subplots(1, 2)
    steps = [point["step"] for point in history]
    loss.plot(steps, [point["loss"] for point in history], ".-")
    loss.set(xlabel="step", title="Training loss", ylim=(0, None))
    overall = [100 * validation_score(point) for point in history]
    iou.plot(steps, overall, "k.--", label="overall")
    for name, colour in zip(card.classes, card.colours, strict=True):
        values = [100 * point.get(f"val_iou/{name}", np.nan) for point in history]
        iou.plot(steps, values, ".-", color=np.divide(colour, 255), label=name.replace("$", r"\$"))
    iou.set(xlabel="step", title="Validation score and IoU by class, %")
    figure.legend(loc="outside right upper", frameon=False)
    # The default font lacks some scripts; the tables above name every class in full.
    with warnings.catch_warnings(action="ignore"):
        return figure_uri(figure)
