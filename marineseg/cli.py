"""The command line: thin wrappers over the Python API."""

import logging
import sys
from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer import Argument, Option

import marineseg
from data_tools import InputError
from marineseg.evaluation.tables import summary
from marineseg.models import MODELS
from marineseg.runtime import log
from marineseg.training.errors import Diverged, Interrupted

app = typer.Typer(
    help="Segment maritime camera images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Model = Annotated[Path, Argument(help="A run folder, or anything that `export` wrote.")]
Data = Annotated[Path | None, Option(help="Labelled frames: a folder or a zip archive.")]


@app.command()
def train(
    model: Annotated[str | None, Option(help=f"One of: {', '.join(MODELS)}.")] = None,
    scenario: Annotated[
        str | None, Option(help="1, 2, 3 or night: simulated, or that sub-folder of --data.")
    ] = None,
    data: Data = None,
    out: Annotated[Path | None, Option(help="The run folder [default: a new one in runs/].")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the training frames.")] = None,
    minutes: Annotated[float | None, Option(help="Minutes of training [default: 8].")] = None,
    size: Annotated[
        str | None, Option(metavar="HxW", help="The working size [default: to suit the data].")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Crops in each step.")] = None,
    seed: Annotated[int | None, Option(help="For the split, the weights and the order.")] = None,
    recipe: Annotated[str | None, Option(help="default or paper.")] = None,
    pretrained: Annotated[bool, Option("--pretrained", help="Start from ImageNet weights.")] = False,
    weights: Annotated[
        Path | None, Option(help="Take those weights from this timm safetensors file.")
    ] = None,
    init: Annotated[Path | None, Option(metavar="RUN", help="Fine-tune this run.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with an interrupted run.")] = False,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any setting of the recipe or the model."),
    ] = None,
    more_changes: Annotated[list[str] | None, Argument(hidden=True)] = None,
) -> None:
    """Train a model, score it and export a SavedModel."""
    flags = {"epochs": epochs, "minutes": minutes, "size": size, "batch_size": batch_size}
    settings = _parse_settings([*(changes or ()), *(more_changes or ())])
    run = marineseg.train(
        model,
        data,
        scenario=scenario,
        out=out,
        recipe=recipe,
        seed=seed,
        pretrained=weights or pretrained,
        init=init,
        resume=resume,
        **settings | {key: value for key, value in flags.items() if value is not None},
    )
    print(f"\n{summary(run.metrics)}\n\nSavedModel: {run / 'saved_model'}")


def _parse_settings(changes: Sequence[str]) -> dict[str, Any]:
    settings = {}
    for change in changes:
        key, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"{change!r} is not a setting. Write it as --set KEY=VALUE.")
        if key in signature(marineseg.train).parameters:
            raise InputError(f"{key} is not a setting. Give it as --{key}.")
        settings[key.replace("-", "_")] = value
    return settings


@app.command()
def evaluate(
    model: Model,
    data: Data = None,
    split: Annotated[str | None, Option(help="train, val, test or all [default: test].")] = None,
    out: Annotated[Path | None, Option(help="A folder for the scores, report and masks.")] = None,
) -> None:
    """Score a model on labelled frames."""
    print(summary(marineseg.evaluate(model, data, split=split, out=out)))


def main(arguments: Sequence[str] | None = None) -> None:
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(arguments, prog_name="marineseg")
    except InputError as error:
        _fail(error, 2)
    except (Diverged, OSError) as error:
        _fail(error, 1)
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        sys.exit(128 + stop.signal_number)


def _fail(error: Exception, status: int) -> NoReturn:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(status)
