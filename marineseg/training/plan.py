"""Turns a request to train into checked, resolved settings, before TensorFlow loads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from data_tools import Dataset, InputError, open_dataset
from data_tools.classes import class_colours
from data_tools.errors import LISTED_PROBLEMS
from data_tools.images import Size
from data_tools.simulate import scenario_folder
from data_tools.splits import Split, split_dataset, withhold
from marineseg.card import Card
from marineseg.models import OWN_MODEL, model_entry
from marineseg.recipes import Recipe
from marineseg.run_folder import PathLike, Run, RunConfig
from marineseg.runtime import log
from marineseg.settings import apply_settings
from marineseg.training.fitting import fit_to_data, fit_to_model
from marineseg.version import __version__

if TYPE_CHECKING:
    import keras

SOURCES_OF_RESULTS = ("tensorflow", "keras", "numpy")


@dataclass(frozen=True)
class Request:
    """The arguments of `train`; None stands for one that was not given."""

    model: str | None
    data: PathLike | None
    scenario: str | None
    recipe: str | None
    seed: int | None
    pretrained: bool | PathLike
    init: PathLike | None
    settings: Mapping[str, Any]
    teacher: PathLike | None = None
    own_model: "keras.Model | None" = None


@dataclass(frozen=True)
class Plan:
    """`batch_is_ours` says that nobody chose the batch size, so it may grow with the devices."""

    config: RunConfig
    dataset: Dataset
    split: Split
    resumes: bool = False
    batch_is_ours: bool = False


def plan_new(request: Request) -> Plan:
    parent = Run.open(request.init) if request.init else None
    teacher = Run.open(request.teacher) if request.teacher else None
    own = request.own_model
    for run in filter(None, (parent, teacher)):
        if run.config.own_model or (own and run is parent):
            raise InputError(
                f"--init and --teacher work only between the models of `marineseg models`, so "
                f"{run.path} cannot be used here. Open its model.keras with "
                "marineseg.load_network, and pass that to marineseg.train."
            )
    name = getattr(own, "name", None) or request.model or (parent and parent.config.model)
    entry = model_entry(name) if own is None else OWN_MODEL
    architecture = entry.settings
    if parent:
        _check_parent(parent, request)
        architecture = type(architecture)(**parent.config.model_settings)
    asked, architecture = apply_settings(
        entry.recipe(request.recipe), architecture, request.settings
    )
    weights = _weights_source(request.pretrained, name, entry.weights)
    scenario = request.scenario or (None if request.data else entry.scenario)
    dataset = open_dataset(data_folder(request.data, scenario))
    seed = request.seed or 0
    if teacher:
        _check_teacher(teacher, dataset)
    if own is not None:
        asked = fit_to_model(asked, own, dataset)
    split = _split(dataset, asked, seed, [run for run in (parent, teacher) if run])
    recipe = fit_to_data(asked, dataset, split["train"])
    card = Card(
        model=str(name),
        own_model=own is not None,
        classes=dataset.classes,
        colours=tuple(class_colours(dataset.classes)),
        channels=1 if dataset.channels == 1 else 3,
        bits=8 if dataset.bits == 8 else 16,
        size=cast(Size, recipe.size),
        tile=recipe.tile,
        simulated=dataset.simulated,
        seed=seed,
        data_fingerprint=dataset.fingerprint,
    )
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    config = RunConfig(
        **card.model_dump(),
        model_settings=architecture.model_dump(mode="json"),
        recipe=recipe,
        data=str(dataset.path) if request.data else None,
        scenario=scenario,
        pretrained=weights,
        init=str(parent.path.resolve()) if parent else None,
        teacher=str(teacher.path.resolve()) if teacher else None,
        versions={"marineseg": __version__}
        | {name: version for name, version in installed.items() if name in SOURCES_OF_RESULTS},
    )
    return Plan(config, dataset, split, batch_is_ours=asked.batch_size is None)


def plan_resumed(run: Run, request: Request) -> Plan:
    """The run's own plan. What the request repeats must agree with it."""
    config = run.config
    entry = OWN_MODEL if config.own_model else model_entry(config.model)
    saved = type(entry.settings)(**config.model_settings)
    recipe, architecture = apply_settings(config.recipe, saved, request.settings)
    moved = (
        data_folder(request.data, request.scenario) if request.data or request.scenario else None
    )
    dataset = run.dataset(moved)
    if dataset.fingerprint != config.data_fingerprint:
        raise InputError(
            f"The frames in {dataset.path} are not those that {run.path} was started on. "
            f"Restore them, or start a new run from it with --init {run.path}."
        )
    if (run / "split.json").exists():
        split = run.split(dataset)
    else:
        forebears = [Run.open(path) for path in (config.init, config.teacher) if path]
        split = _split(dataset, recipe, config.seed, forebears)
    recipe = fit_to_data(recipe, dataset, split["train"])
    asked = {**dict(recipe), **dict(architecture), "model": request.model, "seed": request.seed}
    stored = {**dict(config.recipe), **dict(saved), "model": config.model, "seed": config.seed}
    asked["teacher"] = request.teacher and str(Path(request.teacher).resolve())
    stored["teacher"] = config.teacher
    # The mosaic is lowered to suit the crop and the devices.
    asked["mosaic"] = min(recipe.mosaic, config.recipe.mosaic)
    for key, value in asked.items():
        if value not in (None, stored[key]):
            raise InputError(
                f"{run.path} was started with {key}={stored[key]}, not {value}. Resume without "
                f"that setting, or start a new run from it with --init {run.path}."
            )
    return Plan(config, dataset, split, resumes=True)


def data_folder(data: PathLike | None, scenario: str | None) -> Path:
    """A built-in scenario, the user's data, or that scenario's sub-folder of it."""
    if data is None:
        return scenario_folder(str(scenario))
    root = Path(data).expanduser()
    if scenario is None or not root.is_dir():
        return root
    if folder := scenario_within(root, scenario):
        return folder
    raise InputError(f"{root} has no folder scenario{scenario}. Add it, or leave out --scenario.")


def scenario_within(root: Path, scenario: str) -> Path | None:
    pattern = re.compile(rf"(scenario)?[-_ ]?0*{re.escape(scenario)}", re.IGNORECASE)
    folders = sorted(root.expanduser().glob("*/"))
    return next((folder for folder in folders if pattern.fullmatch(folder.name)), None)


def _check_parent(parent: Run, request: Request) -> None:
    if request.model not in (None, parent.config.model):
        raise InputError(f"{parent.path} holds {parent.config.model}. Give that as --model.")
    if request.pretrained:
        raise InputError("Give either --init or --pretrained: each sets the starting weights.")
    log.info("Starting from %s", parent.model_file)


def _check_teacher(teacher: Run, dataset: Dataset) -> None:
    if unknown := [name for name in dataset.classes if name not in teacher.config.classes]:
        raise InputError(
            f"{teacher.path} cannot teach {', '.join(map(repr, unknown))}. Give --teacher a "
            "run that was trained on all of this data's classes."
        )
    log.info("Learning also from %s", teacher.model_file)


def _weights_source(
    pretrained: bool | PathLike, name: str | None, repository: str | None
) -> str | None:
    if pretrained and not repository:
        raise InputError(f"{name} has no ImageNet weights. Leave out --pretrained and --weights.")
    if isinstance(pretrained, bool):
        return repository if pretrained else None
    if not Path(pretrained).is_file():
        raise InputError(f"{pretrained} does not exist. Give a safetensors file saved from timm.")
    return str(Path(pretrained).resolve())


def _split(dataset: Dataset, recipe: Recipe, seed: int, forebears: Sequence[Run]) -> Split:
    warnings = dataset.findings.warnings
    for warning in warnings[:LISTED_PROBLEMS]:
        log.warning("%s", warning)
    if len(warnings) > LISTED_PROBLEMS:
        log.warning("`marineseg inspect` lists all %d warnings", len(warnings))
    if recipe.holdout:
        split = split_dataset(dataset, seed)
        # Scores on a model's own labels, or on frames that it has learnt, would flatter it.
        tainted = {frame.name for frame in dataset.frames if frame.survey.model_labelled}
        if tainted:
            log.warning("%d frames are still flagged as model-labelled", len(tainted))
        split = withhold(split, tainted.union(*(_learnt(run, dataset) for run in forebears)))
    else:
        split = {"train": list(dataset.frames), "val": [], "test": []}
    pixels = dataset.class_pixels(split["train"])
    if np.count_nonzero(pixels) < 2:
        raise InputError(
            f"The training frames of {dataset.path} hold no foreground: fewer than two classes "
            "have any pixels. Check the labels with `marineseg inspect`."
        )
    for index in np.flatnonzero(pixels == 0):
        log.warning(
            "No training frame has the class %r, so it cannot be learnt", dataset.classes[index]
        )
    return split


def _learnt(parent: Run, dataset: Dataset) -> set[str]:
    config = parent.config
    same_data = config.data == str(dataset.path) or config.data_fingerprint == dataset.fingerprint
    return set(parent.split_names["train"]) if same_data else set()
