"""report.html: scores, curves, the confusion matrix and the worst frames."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from data_tools import Dataset, Frame
from marineseg.display.pages import figure_uri, picture_uri, write_page
from marineseg.display.pictures import comparison
from marineseg.display.tables import percent
from marineseg.evaluation.summary import footnote, headline, score_tables
from marineseg.runs.card import Card

PANEL_WIDTH = 640


def write_report(
    path: Path,
    metrics: dict[str, Any],
    card: Card,
    dataset: Dataset,
    worst: Sequence[tuple[Frame, float, np.ndarray]],
    history: Sequence[dict[str, float]],
) -> None:
    def panels(frame: Frame, mask: np.ndarray) -> list[str]:
        pictures = comparison(
            dataset.image(frame), dataset.mask(frame), mask, card.colours, PANEL_WIDTH
        )
        return [picture_uri(picture) for picture in pictures]

    matrix = np.array(metrics["confusion"])
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    write_page(
        path,
        "report.html",
        title=headline(metrics),
        simulated=metrics["simulated"],
        tables=score_tables(metrics),
        footnote=footnote(metrics),
        legend=list(zip(card.classes, card.colours, strict=True)),
        curves=_curves(history, card) if history else None,
        confusion=list(zip(card.classes, shares.tolist(), strict=True)),
        worst=[(frame.name, percent(miou), panels(frame, mask)) for frame, miou, mask in worst],
    )


def _curves(history: Sequence[dict[str, float]], card: Card) -> str:
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    loss, iou = figure.subplots(1, 2)
    steps = [point["step"] for point in history]
    loss.plot(steps, [point["loss"] for point in history], ".-")
    loss.set(xlabel="step", title="Training loss", ylim=(0, None))
    iou.plot(steps, [100 * point["val_miou"] for point in history], "k.--", label="mean")
    for name, colour in zip(card.classes, card.colours, strict=True):
        values = [100 * point.get(f"val_iou/{name}", np.nan) for point in history]
        iou.plot(steps, values, ".-", color=np.divide(colour, 255), label=name.replace("$", r"\$"))
    iou.set(xlabel="step", title="Validation IoU, %")
    figure.legend(loc="outside right upper", frameon=False)
    # The default font lacks some scripts; the tables above name every class in full.
    with warnings.catch_warnings(action="ignore"):
        return figure_uri(figure)
