"""Says when a run has stopped short, and how to go on from it."""

import shlex
from collections.abc import Sequence

from marineseg.config.settings import as_text
from marineseg.models.registry import model_entry
from marineseg.runs.folder import Run, validation_score

# In the validation score. The falling rate alone brings a little at the end of any run.
LEAST_GAIN = 0.003
# The new run sizes these for its own device.
NOT_REPEATED = {"epochs", "minutes", "batch_size", "step_pixels", "mosaic", "crop"}


def advice_to_go_on(run: Run) -> str | None:
    scores = list(map(validation_score, run.history))
    # Over about the last quarter of the budget.
    earlier = scores[: -max(len(scores) // 4, 1)]
    if not earlier or (gain := scores[-1] - max(earlier)) < LEAST_GAIN:
        return None
    news = f"Validation was still rising at the end, by {100 * gain:.1f} points."
    if run.config.own_model:
        return f"{news} Train for longer."
    return f"{news} To go on:\n  {shlex.join(command_to_go_on(run))}"


def command_to_go_on(run: Run) -> list[str]:
    """It has the same data, split and settings, and twice the budget."""
    config, recipe = run.config, run.config.recipe
    usual = dict(model_entry(config.model).default)
    changed = {k: v for k, v in recipe if k not in NOT_REPEATED and v != usual[k]}
    options: dict[str, Sequence[object]] = {
        "init": [run.path],
        "data": [config.data] if isinstance(config.data, str) else config.data or [],
        "scenario": [config.scenario],
        "unlabelled": config.unlabelled,
        "teacher": [config.teacher or (run.teacher.path if run.teacher.exists() else None)],
        "class": [f"{old}={new}" for old, new in config.class_changes.items()],
        "seed": [config.seed],
        "epochs": [2 * (recipe.epochs or 0)],
        "minutes": [2 * (recipe.minutes or 0)],
        "set": [f"{key}={as_text(value)}" for key, value in changed.items()],
    }
    pairs = ((f"--{flag}", str(one)) for flag, given in options.items() for one in given if one)
    return ["marineseg", "train", *(word for pair in pairs for word in pair)]
