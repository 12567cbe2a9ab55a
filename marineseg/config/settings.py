"""Applies a user's settings to a recipe and a model."""

import difflib
from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from data_tools import InputError
from marineseg.config.recipes import Recipe, Settings


def apply_settings(
    recipe: Recipe, architecture: Settings, settings: Mapping[str, Any]
) -> tuple[Recipe, Settings]:
    """Sends each setting to the recipe or the architecture, whichever has it."""
    changes = {key: None if value == "null" else value for key, value in settings.items()}
    known = descriptions(recipe) | descriptions(architecture)
    for key in changes.keys() - known.keys():
        nearest = [f"\n  {near}: {known[near]}" for near in difflib.get_close_matches(key, known)]
        advice = (
            f"Did you mean:{''.join(nearest)}" if nearest else f"Choose from {', '.join(known)}."
        )
        raise InputError(f"There is no setting {key!r}. {advice}")
    if budgets := changes.keys() & {"epochs", "minutes"}:
        if sum(changes[key] is not None for key in budgets) != 1:
            raise InputError("Give either --epochs or --minutes.")
        changes = {"epochs": None, "minutes": None, **changes}

    def changed(old: Settings) -> Any:
        return type(old)(**{key: changes.get(key, value) for key, value in old})

    try:
        return changed(recipe), changed(architecture)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        raise InputError(
            f"{key}={changes[key]} is not valid: {fault['msg']}.\n  {key}: {known[key]}"
        ) from None


def descriptions(settings: Settings) -> dict[str, str]:
    """What each setting does, with its choices. Help, errors and the docs all draw on this."""

    def described(field: FieldInfo) -> str:
        is_choice = get_origin(field.annotation) is Literal
        choices = f" One of: {', '.join(get_args(field.annotation))}." if is_choice else ""
        return f"{field.description}{choices}"

    return {key: described(field) for key, field in type(settings).model_fields.items()}


def as_text(value: Any) -> str:
    """A setting as `--set` takes it."""
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )
