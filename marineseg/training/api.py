"""`marineseg.train`."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_tools import InputError
from data_tools.files import PathLike, Paths, as_paths
from marineseg.config.recipes import Recipe
from marineseg.display.tables import percent
from marineseg.metrics.roles import describe_roles
from marineseg.models.registry import STUDENT
from marineseg.runs.folder import CONFIG_FILE, Run
from marineseg.runtime.startup import log, start_tensorflow, warn_of_idle_gpu
from marineseg.training.advice import advice_to_go_on
from marineseg.training.plan import Plan, Request, plan_new, plan_resumed
from marineseg.training.run_lock import check_free

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

RUNS = Path("runs")


def train(
    model: "str | keras.Model | None" = None,
    data: Paths | None = None,
    *,
    scenario: str | int | None = None,
    out: PathLike | None = None,
    recipe: str | Recipe | None = None,
    seed: int | None = None,
    pretrained: bool | PathLike = False,
    init: PathLike | None = None,
    teacher: PathLike | None = None,
    unlabelled: Paths | None = None,
    classes: Mapping[str, str] | None = None,
    roles: Mapping[str, str] | None = None,
    resume: bool = False,
    callbacks: Sequence["keras.callbacks.Callback"] = (),
    strategy: "tf.distribute.Strategy | None" = None,
    **settings: Any,
) -> Run:
    """Trains a model, scores it and exports a SavedModel. Returns the run.

    Args:
        model: A name from the model table, or a Keras model of your own, of which a copy is
            trained. `init` and `resume` supply their own. By default "mobilenet-lite" from
            ImageNet weights, taught by "dinov2" if there are unlabelled frames or large boxes.
        data: A folder or zip archive of labelled frames, or several. Without it a simulated
            scenario is used.
        scenario: 1, 2, 3 or "night"; with `data`, the sub-folder of that name.
        out: The run folder, by default a new one under `runs/`.
        recipe: "default", "paper", or a `Recipe` of changes to the default.
        seed: Decides the split, the starting weights and the order of the data.
        pretrained: True for ImageNet weights from the hub, or a safetensors file of published ones.
        init: A run to fine-tune.
        teacher: "dinov2" or a safetensors file of it, which is fitted first; or a run.
        unlabelled: Videos, images or folders of them, for the teacher to label. Unlabelled images
            in `data` are used too.
        classes: A new name, or "ignore", for some classes of the data. Two with one name merge.
        roles: By class name, "water", "sky", "static", "self" or "object", where the name does
            not tell.
        resume: Go on with the run in `out`, or the newest for this model and data; or begin it,
            if it was stopped before it had a folder.
        callbacks: Keras callbacks of your own.
        strategy: By default the cluster in `TF_CONFIG`, or else all local GPUs.
        **settings: `epochs` or `minutes`, and any other setting of the recipe or the model.

    >>> run = marineseg.train("ca2hrnet-lite", "frames", epochs=1)
    >>> run.metrics["split"], run.saved_model.exists()
    ('test', True)
    """
    if isinstance(recipe, Recipe):
        changes = recipe.model_dump(exclude_unset=True)
        if settings.keys() & {"epochs", "minutes"}:
            changes |= {"epochs": None, "minutes": None}
        recipe, settings = None, changes | settings
    if seed is not None and not 0 <= seed < 2**32:
        raise InputError(f"The seed is {seed}. Give a number from 0 to {2**32 - 1}.")
    scenario = None if scenario is None else str(scenario)
    name, own = (model, None) if model is None or isinstance(model, str) else (None, model)
    request = Request(
        name,
        data,
        scenario,
        recipe,
        seed,
        pretrained,
        init,
        settings,
        teacher,
        own,
        roles,
        classes,
        unlabelled,
    )
    run = Run(Path(out or (resume and _newest_run(request)) or _new_run(request)))
    if resume and (run.exists() or not (model or init or data or scenario)):
        plan = plan_resumed(Run.open(run), request)
    else:
        check_free(run)
        plan = plan_new(request)
        if resume:
            log.info("There is no run to resume yet, so this one starts from the beginning")
    _describe(plan, run)
    start_tensorflow()
    warn_of_idle_gpu()
    from marineseg.training.job import run_job

    run_job(plan, run, own, callbacks, strategy)
    if advice := advice_to_go_on(run):
        log.info("%s", advice)
    return run


def _folder_name(request: Request) -> str:
    data = "+".join(path.stem for path in as_paths(request.data)) or "simulated"
    model = "own" if request.own_model else request.model or ("tuned" if request.init else STUDENT)
    return "-".join(filter(None, (model, data, request.scenario)))


def _new_run(request: Request) -> Path:
    first = RUNS / _folder_name(request)
    numbered = (Path(f"{first}.{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([first], numbered) if not path.exists())


def _newest_run(request: Request) -> Path | None:
    name = _folder_name(request)
    configs = [
        path
        for path in RUNS.glob(f"*/{CONFIG_FILE}")
        if name in (path.parent.name, path.parent.stem)
    ]
    return max(configs, key=lambda path: path.stat().st_mtime).parent if configs else None


def _describe(plan: Plan, run: Run) -> None:
    config = plan.config
    counts = ", ".join(f"{len(frames)} {part}" for part, frames in plan.split.items())
    kind = "Simulated frames" if config.simulated else "Frames"
    unused = len(plan.dataset) - sum(map(len, plan.split.values()))
    spare = f", and {unused} left out to keep the splits apart" if unused else ""
    ignored = percent(plan.dataset.ignored_share(plan.split["train"]))
    log.info("%s: %s%s. Ignored: %s%% of training pixels.", kind, counts, spare, ignored)
    for set_id, one in enumerate(plan.dataset.sets if len(plan.dataset.sets) > 1 else ()):
        sizes = (sum(frame.set_id == set_id for frame in part) for part in plan.split.values())
        log.info(
            "  %s: %d train, %d val, %d test. %s", one.name, *sizes, one.describe(config.classes)
        )
    log.info("%s", describe_roles(config.class_roles.by_name))
    log.info("Training %s at %d×%d (height × width) into %s", config.model, *config.size, run.path)
    log.info("Watch it with: tensorboard --logdir %s", run.tensorboard)
