"""The command line: thin wrappers over the Python API."""

import itertools
import sys
import textwrap
from collections.abc import Callable, Sequence
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer import Argument, Option

import marineseg
from data_tools import InputError
from marineseg.config.recipes import Recipe
from marineseg.config.settings import descriptions
from marineseg.engines.formats import FORMATS
from marineseg.evaluation.summary import summary
from marineseg.models.registry import MODELS, model_table
from marineseg.reproduction.catalogue import TABLES
from marineseg.runs.folder import METRICS_FILE, REPORT_FILE
from marineseg.runtime.errors import Diverged, ExportFailed, Interrupted, WorkerLost
from marineseg.runtime.startup import configure_own_process

app = typer.Typer(
    help="Segment maritime camera images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
RECIPE_HELP = descriptions(Recipe())


def _settings_help() -> str:
    """A paragraph that starts with a backspace is printed as it is."""
    of_models = {k: v for entry in MODELS.values() for k, v in descriptions(entry.settings).items()}

    def listed(settings: dict[str, str]) -> str:
        return "\b\n" + "\n".join(
            textwrap.fill(text, 96, initial_indent=f"{key:15}", subsequent_indent=" " * 15)
            for key, text in settings.items()
        )

    paragraphs = (
        "Settings for --set:",
        listed(RECIPE_HELP),
        "And of some models:",
        listed(of_models),
    )
    return "\n\n".join(paragraphs)


# `--set` may be followed by several settings.
TAKES_SETTINGS: dict[str, Any] = {
    "context_settings": {"allow_extra_args": True},
    "epilog": _settings_help(),
}


def _argument(name: str) -> Any:
    """The command's docstring describes it, since Typer would list it with its Python type."""
    return Argument(metavar=name, hidden=True)


Model = Annotated[Path, _argument("MODEL")]
Data = Annotated[
    list[Path] | None,
    Option(metavar="PATH", help="Labelled frames: a folder or a zip archive. It may be repeated."),
]
Roles = Annotated[
    list[str] | None,
    Option(
        "--role",
        metavar="CLASS=ROLE",
        help="What a class is: water, sky, static, self or object [default: by its name].",
    ),
]
Classes = Annotated[
    list[str] | None,
    Option(
        "--class",
        metavar="OLD=NEW",
        help="Rename a class of the data. Two with one name merge, and `ignore` leaves one out.",
    ),
]
ObjectThreshold = Annotated[
    float | None,
    Option(
        metavar="P",
        help="The confidence that a small object needs to be listed [default: the model's].",
    ),
]
Epochs = Annotated[int | None, Option(metavar="N", help=RECIPE_HELP["epochs"])]
Minutes = Annotated[
    float | None,
    Option(metavar="N", help=f"{RECIPE_HELP['minutes']} [default: {Recipe().minutes}]"),
]
WorkingSize = Annotated[str | None, Option(metavar="HxW", help=RECIPE_HELP["size"])]
BatchSize = Annotated[int | None, Option(metavar="N", help=RECIPE_HELP["batch_size"])]
RecipeName = Annotated[str | None, Option(metavar="NAME", help="default or paper.")]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any setting of the recipe or the model."),
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"marineseg {marineseg.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command(**TAKES_SETTINGS)
def train(
    context: typer.Context,
    model: Annotated[
        str | None, Option(metavar="NAME", help=f"One of: {', '.join(MODELS)}.")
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
        Option(metavar="FILE", help="Take those weights from this timm safetensors file."),
    ] = None,
    init: Annotated[Path | None, Option(metavar="RUN", help="Fine-tune this run.")] = None,
    teacher: Annotated[
        Path | None, Option(metavar="RUN", help="Also learn this run's probabilities.")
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
        classes=_pairs(classes, "--class OLD=NEW"),
        roles=_pairs(roles, "--role CLASS=ROLE"),
        resume=resume,
        **_settings(marineseg.train, flags, changes, context.args),
    )
    # Only the chief of several workers is sure to have the folder.
    if (run / METRICS_FILE).exists():
        print(f"\n{summary(run.metrics)}\n")
        print(f"Report: {run / REPORT_FILE}\nSavedModel: {run.saved_model}")


def _pairs(given: Sequence[str] | None, form: str) -> dict[str, str]:
    for text in (text for text in given or () if "=" not in text):
        raise InputError(f"{text!r} has no `=`. Write it as {form}.")
    return {name: value for name, _, value in (text.rpartition("=") for text in given or ())}


def _settings(
    function: Callable[..., Any], flags: dict[str, Any], *changes: Sequence[str] | None
) -> dict[str, Any]:
    settings = {}
    for change in itertools.chain(*filter(None, changes)):
        key, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"{change!r} is not a setting. Write it as --set KEY=VALUE.")
        if key in signature(function).parameters:
            raise InputError(f"{key} is not a setting. Give it as --{key}.")
        settings[key.replace("-", "_")] = value
    return settings | {key: value for key, value in flags.items() if value is not None}


@app.command()
def evaluate(
    model: Model,
    data: Data = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, val, test or all [default: test].")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A folder for the scores, report and masks.")
    ] = None,
    object_threshold: ObjectThreshold = None,
    classes: Classes = None,
    roles: Roles = None,
) -> None:
    """Score a model on labelled frames.

    MODEL is a run folder, or anything that `export` wrote.
    """
    metrics = marineseg.evaluate(
        model,
        data,
        split=split,
        out=out,
        object_threshold=object_threshold,
        classes=_pairs(classes, "--class OLD=NEW"),
        roles=_pairs(roles, "--role CLASS=ROLE"),
    )
    print(summary(metrics))


@app.command()
def predict(
    model: Model,
    inputs: Annotated[
        list[str],
        _argument("INPUT"),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")],
    write: Annotated[
        str | None,
        Option(
            metavar="KIND,...",
            help="Any of masks,overlays,objects,video,labelme,coco,yolo "
            "[default: masks,overlays,objects for images and video,objects for video].",
        ),
    ] = None,
    pick: Annotated[
        int | None,
        Option(metavar="N", help="Pre-label only the N most uncertain, mutually different frames."),
    ] = None,
    every: Annotated[int, Option(metavar="N", help="Take every Nth frame of a video.")] = 1,
    tta: Annotated[bool, Option("--tta", help="Average over flips and scales (slower).")] = False,
    object_threshold: ObjectThreshold = None,
    roles: Roles = None,
) -> None:
    """Segment images, videos, streams or cameras.

    MODEL is a run folder, or anything that `export` wrote. An INPUT is an image, a
    folder, a video, a stream URL or a camera number.
    """
    kinds = None if write is None else write.split(",")
    outcome = marineseg.predict(
        model,
        inputs,
        out,
        write=kinds,
        pick=pick,
        every=every,
        tta=tta,
        object_threshold=object_threshold,
        roles=_pairs(roles, "--role CLASS=ROLE"),
    )
    print(outcome)
    if outcome.failures:
        raise InputError("\n  ".join(["Some inputs were not read whole:", *outcome.failures]))


@app.command()
def export(
    run: Annotated[Path, _argument("RUN")],
    format: Annotated[str, Option(metavar="NAME", help=f"One of: {', '.join(FORMATS)}.")],
    out: Annotated[
        Path, Option(metavar="PATH", help="A new file (ONNX, LiteRT) or folder (the others).")
    ],
    int8: Annotated[bool, Option("--int8", help="Quantise, calibrated on the run's data.")] = False,
    data: Annotated[
        list[Path] | None, Option(metavar="PATH", help="The run's data, if it has moved.")
    ] = None,
) -> None:
    """Export the run folder RUN, and check the result against the Keras model."""
    print(marineseg.export(run, format, out, int8=int8, data=data))


@app.command()
def inspect(
    data: Annotated[list[Path], _argument("DATA")],
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="Write the labels here, as training reads them.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("inspect.html"),
    seed: Annotated[int, Option(min=0, metavar="N", help="The seed of the split to show.")] = 0,
    classes: Classes = None,
    roles: Roles = None,
) -> None:
    """Show what a data set holds, and what is wrong with it.

    DATA is a folder or a zip archive of labelled frames.
    """
    inspection = marineseg.inspect(
        data,
        out=out,
        masks=masks,
        seed=seed,
        classes=_pairs(classes, "--class OLD=NEW"),
        roles=_pairs(roles, "--role CLASS=ROLE"),
    )
    print(inspection)
    if inspection.problems:
        raise InputError("\n  ".join(["These files would stop training:", *inspection.problems]))


@app.command()
def models() -> None:
    """List the models, with their sizes and sources."""
    print(model_table())


@app.command()
def compare(
    runs: Annotated[
        list[Path],
        _argument("RUN"),
    ],
) -> None:
    """Tell whether runs differ from the first by more than noise.

    A RUN is a run folder, or a folder that `evaluate` wrote.
    """
    print(marineseg.compare(runs))


@app.command(
    **TAKES_SETTINGS,
    help="Train and score every row of a paper's table. Run it again to go on.\n\n"
    f"TABLE is one of: {', '.join(TABLES)}.",
)
def reproduce(
    context: typer.Context,
    table: Annotated[str, _argument("TABLE")],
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
    settings = _settings(marineseg.reproduce, flags, changes, context.args)
    rows = only.split(",") if only else None
    outcome = marineseg.reproduce(
        table, data, out=out, recipe=recipe, seeds=seeds, only=rows, **settings
    )
    print(outcome)
    if outcome.failures:
        raise typer.Exit(1)


@app.command()
def download(
    name: Annotated[str, _argument("NAME")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for its archives.")] = Path(
        "massmind"
    ),
) -> None:
    """Fetch a public data set. NAME is massmind."""
    from data_tools import massmind

    if name.lower() != "massmind":
        raise InputError(f"There is no data set {name!r} to download. The one known is massmind.")
    print(massmind.LICENCE)
    massmind.download(out)
    print(f"Train on it with: marineseg train --model cgsegnet --data {out}")


@app.command()
def demo() -> None:
    """Train a lite model on simulated ships for a minute, and draw its results."""
    from marineseg.demo import run_demo

    run, overlays = run_demo()
    print(f"\n{summary(run.metrics)}\n\nReport: {run / REPORT_FILE}\nOverlays: {overlays}")


def main(arguments: Sequence[str] | None = None) -> None:
    configure_own_process()
    try:
        app(arguments, prog_name="marineseg")
    except InputError as error:
        _fail(error, 2)
    except (Diverged, ExportFailed, WorkerLost, OSError) as error:
        _fail(error, 1)
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        sys.exit(128 + stop.signal_number)


def _fail(error: Exception, status: int) -> NoReturn:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(status)
