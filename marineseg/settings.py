"""Applies a user's settings to a recipe and a model."""

import difflib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from data_tools import InputError
from marineseg.recipes import Recipe, Settings


def apply_settings(
    recipe: Recipe, architecture: Settings, settings: Mapping[str, Any]
) -> tuple[Recipe, Settings]:
    """Sends each setting to the recipe or the architecture, whichever has it."""
    changes = {key: None if value == "null" else value for key, value in settings.items()}
    known = [*dict(recipe), *dict(architecture)]
    for key in changes.keys() - set(known):
        nearest = difflib.get_close_matches(key, known) or known
        raise InputError(f"There is no setting {key!r}. Did you mean: {', '.join(nearest)}?")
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
        raise InputError(f"{key}={changes[key]} is not valid: {fault['msg']}.") from None


def as_text(value: Any) -> str:
    """A setting as `--set` takes it."""
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return "null" if value is None else str(value)
