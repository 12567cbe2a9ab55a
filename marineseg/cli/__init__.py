"""The command line: thin wrappers over the Python API."""

import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer
from typer import Option

import marineseg
from data_tools import InputError
from marineseg.cli import data, learning, using
from marineseg.cli.options import TAKES_SETTINGS
from marineseg.reproduction.catalogue import TABLES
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


app.command(**TAKES_SETTINGS)(learning.train)
for command in (using.evaluate, using.predict, using.export, data.frames, data.inspect):
    app.command()(command)
app.command()(learning.models)
app.command()(using.compare)
app.command(
    **TAKES_SETTINGS,
    help="Train and score every row of a paper's table. Run it again to go on.\n\n"
    f"TABLE is one of: {', '.join(TABLES)}.",
)(learning.reproduce)
app.command()(data.download)
app.command()(learning.demo)


def main(arguments: Sequence[str] | None = None) -> None:
    configure_own_process()
    try:
        app(arguments, prog_name="marineseg")
    except InputError as error:
        _fail(error, 2)
    except ModuleNotFoundError as error:
        advice = "If this is the small install, `pip install .` adds the rest."
        _fail(InputError(f"This needs {error.name}, which is not installed. {advice}"), 2)
    except (Diverged, ExportFailed, WorkerLost, OSError) as error:
        _fail(error, 1)
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        sys.exit(128 + stop.signal_number)


def _fail(error: Exception, status: int) -> NoReturn:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(status)
