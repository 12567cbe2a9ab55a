"""The options that commands share, and their parsing."""

import itertools
import textwrap
from collections.abc import Callable, Sequence
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from data_tools import InputError
from marineseg.config.recipes import Recipe
from marineseg.config.settings import descriptions
from marineseg.models.registry import MODELS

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


def argument(name: str) -> Any:
    """The command's docstring describes it, since Typer would list it with its Python type."""
    return Argument(metavar=name, hidden=True)


Model = Annotated[Path, argument("MODEL")]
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


def parse_pairs(given: Sequence[str] | None, form: str) -> dict[str, str]:
    for text in (text for text in given or () if "=" not in text):
        raise InputError(f"{text!r} has no `=`. Write it as {form}.")
    return {name: value for name, _, value in (text.rpartition("=") for text in given or ())}


def parse_settings(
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
