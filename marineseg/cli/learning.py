"""The commands that train."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import marineseg
from marineseg.cli.options import (
    BatchSize,
    Changes,
    Classes,
    Data,
    Epochs,
    Minutes,
    RecipeName,
    Roles,
    WorkingSize,
    argument,
    parse_pairs,
    parse_settings,
)
from marineseg.evaluation.summary import summary
from marineseg.models.registry import MODELS, STUDENT, model_table
from marineseg.runs.folder import METRICS_FILE, REPORT_FILE


def train(
    context: typer.Context,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"One of: {', '.join(MODELS)} [default: {STUDENT} from ImageNet weights, taught "
            "by dinov2 where there are unlabelled frames or large boxes].",
        ),
    ] = None,
    scenario: Annotated[
        str | None,
        Option(metavar="N", help="1, 2, 3 or night: simulated, or that sub-folder of --data."),
    ] = None,
    data: Data = None,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="The run folder [default: a new one in runs/].")
    ] = None,
    epochs: Epochs = None,
    minutes: Minutes = None,
    size: WorkingSize = None,
    batch_size: BatchSize = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="For the split, the weights and the order.")
    ] = None,
    recipe: RecipeName = None,
    pretrained: Annotated[
        bool, Option("--pretrained", help="Start from ImageNet weights.")
    ] = False,
    weights: Annotated[
        Path | None,
        Option(metavar="FILE", help="Take the published weights from this safetensors file."),
    ] = None,
    init: Annotated[Path | None, Option(metavar="RUN", help="Fine-tune this run.")] = None,
    teacher: Annotated[
        str | None,
        Option(
            metavar="dinov2|RUN",
            help="Learn also from a DINOv2 that is fitted first, or from a run. A safetensors file "
            "of DINOv2 may stand for its name.",
        ),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH", help="Videos or images for the teacher to label. It may be repeated."
        ),
    ] = None,
    classes: Classes = None,
    roles: Roles = None,
    resume: Annotated[bool, Option("--resume", help="Go on with an interrupted run.")] = False,
    changes: Changes = None,
) -> None:
    """Train a model, score it and export a SavedModel."""
    flags = {"epochs": epochs, "minutes": minutes, "size": size, "batch_size": batch_size}
    run = marineseg.train(
        model,
        data,
        scenario=scenario,
        out=out,
        recipe=recipe,
        seed=seed,
        pretrained=weights or pretrained,
        init=init,
        teacher=teacher,
        unlabelled=unlabelled,
        classes=parse_pairs(classes, "--class OLD=NEW"),
        roles=parse_pairs(roles, "--role CLASS=ROLE"),
        resume=resume,
        **parse_settings(marineseg.train, flags, changes, context.args),
    )
    # Only the chief of several workers is sure to have the folder.
    if (run / METRICS_FILE).exists():
        print(f"\n{summary(run.metrics)}\n")
        print(f"Report: {run / REPORT_FILE}\nSavedModel: {run.saved_model}")


def reproduce(
    context: typer.Context,
    table: Annotated[str, argument("TABLE")],
    data: Data = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder for the runs and the table [default: in tables/]."),
    ] = None,
    epochs: Epochs = None,
    minutes: Minutes = None,
    seeds: Annotated[int, Option(metavar="N", help="Runs of each row, all on one split.")] = 1,
    only: Annotated[str | None, Option(metavar="ROW,...", help="Only these rows.")] = None,
    size: WorkingSize = None,
    batch_size: BatchSize = None,
    recipe: RecipeName = None,
    changes: Changes = None,
) -> None:
    flags = {"epochs": epochs, "minutes": minutes, "size": size, "batch_size": batch_size}
    settings = parse_settings(marineseg.reproduce, flags, changes, context.args)
    rows = only.split(",") if only else None
    outcome = marineseg.reproduce(
        table, data, out=out, recipe=recipe, seeds=seeds, only=rows, **settings
    )
    print(outcome)
    if outcome.failures:
        raise typer.Exit(1)


def demo() -> None:
    """Train a lite model on simulated ships for a minute, and draw its results."""
    from marineseg.demo import run_demo

    run, overlays = run_demo()
    print(f"\n{summary(run.metrics)}\n\nReport: {run / REPORT_FILE}\nOverlays: {overlays}")


def models() -> None:
    """List the models, with their sizes and sources."""
    print(model_table())
