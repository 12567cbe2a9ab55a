"""Turns a request to train into checked, resolved settings, before TensorFlow loads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from data_tools import Dataset, InputError, open_dataset
from data_tools.class_matching import checked_changes
from data_tools.classes import class_colours
from data_tools.files import PathLike, Paths, as_paths
from data_tools.images import Size
from data_tools.sampling.scale import box_side
from data_tools.splitting.splits import Split
from marineseg.config.recipes import DINOV2, Settings
from marineseg.config.settings import apply_settings
from marineseg.inference.frames import Source
from marineseg.metrics.roles import class_roles, decide_roles, stated_roles
from marineseg.models.downloads import DINOV2_BY_WIDTH, dinov2_shape, weights_file
from marineseg.models.registry import OWN_MODEL, STUDENT, TEACHER, model_entry
from marineseg.runs.card import Card
from marineseg.runs.folder import Run, RunConfig
from marineseg.runtime.startup import has_usable_gpu, log
from marineseg.training.auto_size import size_for_data, size_for_gpu, size_for_model
from marineseg.training.frames import checked_split, data_folders
from marineseg.training.unlabelled import unlabelled_sources
from marineseg.version import __version__

if TYPE_CHECKING:
    import keras

SOURCES_OF_RESULTS = ("tensorflow", "keras", "numpy")
# A run may go on with other values of these.
OF_HARDWARE = {"precision", "xla"}
# In pixels at the working size. A teacher finds the outline in a box that spans several patches.
TAUGHT_BOX_SIDE = 64


@dataclass(frozen=True)
class Request:
    """The arguments of `train`; None stands for one that was not given."""

    model: str | None
    data: Paths | None
    scenario: str | None
    recipe: str | None
    seed: int | None
    pretrained: bool | PathLike
    init: PathLike | None
    settings: Mapping[str, Any]
    teacher: PathLike | None = None
    own_model: "keras.Model | None" = None
    roles: Mapping[str, str] | None = None
    classes: Mapping[str, str] | None = None
    unlabelled: Paths | None = None


@dataclass(frozen=True)
class Plan:
    """`batch_is_ours` says that nobody chose the batch size, so it may grow with the devices.

    `unlabelled` is the footage for a teacher.
    """

    config: RunConfig
    dataset: Dataset
    split: Split
    resumes: bool = False
    batch_is_ours: bool = False
    is_teachers: bool = False
    unlabelled: Sequence[Source] = ()


def plan_new(request: Request) -> Plan:
    (parent, teacher), own = _earlier_runs(request), request.own_model
    name = getattr(own, "name", request.model) or (parent.config.model if parent else None)
    is_default = not name and bool(request.data or request.scenario)
    name = STUDENT if is_default else name
    entry = model_entry(name) if own is None else OWN_MODEL
    architecture = entry.settings
    if parent:
        _check_parent(parent, request)
        architecture = type(architecture)(**parent.config.model_settings)
    usual = entry.recipe(request.recipe)
    asked, architecture = apply_settings(usual, architecture, request.settings)
    weights = _weights_source(request.pretrained or is_default, name, entry.weights)
    if name == TEACHER and not parent:
        weights, architecture = _sized_encoder(request.pretrained, architecture)
    scenario = request.scenario or (None if request.data else entry.scenario)
    dataset = open_dataset(data_folders(request.data, scenario), classes=request.classes)
    seed = request.seed or 0
    if teacher:
        _check_teacher(teacher, dataset)
    footage, taught = as_paths(request.unlabelled), bool(request.teacher or is_default)
    unlabelled = unlabelled_sources(footage, dataset) if footage or taught else []
    # This may load TensorFlow, so it follows the quick checks.
    if has_usable_gpu():
        usual = size_for_gpu(usual, from_scratch=not (weights or parent))
        asked, _ = apply_settings(usual, architecture, request.settings)
    if own is not None:
        asked = size_for_model(asked, own, dataset)
    split = checked_split(dataset, asked, seed, [run for run in (parent, teacher) if run])
    inherited = {k: v for k, v in (parent.config.roles if parent else {}).items() if v != "unknown"}
    roles = decide_roles(dataset, inherited | stated_roles(dataset.classes, request.roles))
    by_class = class_roles(dataset.classes, roles)
    recipe = size_for_data(asked, dataset, split["train"], by_class)
    has_large_boxes = box_side(dataset, split["train"], cast(Size, recipe.size)) > TAUGHT_BOX_SIDE
    needs_teacher = unlabelled or (is_default and has_large_boxes)
    teacher_weights = _teacher_weights(request.teacher or (TEACHER if needs_teacher else None))
    if (teacher_weights or teacher) and "box_fill" not in request.settings:
        recipe = recipe.model_copy(update={"box_fill": DINOV2.box_fill})
    _fetch(weights if is_default else None, teacher_weights)
    card = Card(
        model=str(name),
        own_model=own is not None,
        classes=dataset.classes,
        colours=tuple(class_colours(dataset.classes)),
        channels=1 if dataset.channels == 1 else 3,
        bits=8 if dataset.bits == 8 else 16,
        size=cast(Size, recipe.size),
        tile=recipe.tile,
        stretch=recipe.stretch and by_class.has_water,
        roles=roles,
        simulated=dataset.simulated,
        seed=seed,
        data_fingerprint=dataset.fingerprint,
    )
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    paths = list(map(str, dataset.paths))
    config = RunConfig(
        **card.model_dump(),
        model_settings=architecture.model_dump(mode="json"),
        recipe=recipe,
        data=(paths[0] if len(paths) == 1 else paths) if request.data else None,
        class_changes=checked_changes(request.classes),
        scenario=scenario,
        pretrained=weights,
        init=str(parent.path.resolve()) if parent else None,
        teacher=str(teacher.path.resolve()) if teacher else None,
        teacher_weights=teacher_weights,
        unlabelled=list(map(str, footage)),
        versions={"marineseg": __version__}
        | {name: version for name, version in installed.items() if name in SOURCES_OF_RESULTS},
    )
    return Plan(
        config, dataset, split, batch_is_ours=asked.batch_size is None, unlabelled=unlabelled
    )


def plan_resumed(run: Run, request: Request) -> Plan:
    """The run's own plan. What the request repeats must agree with it."""
    config = run.config
    if run.history and not run.checkpoint_file.exists():
        raise InputError(
            f"{run.path} has lost its checkpoint, and starting again would replace its model. "
            f"Start a new run from it with --init {run.path}."
        )
    entry = OWN_MODEL if config.own_model else model_entry(config.model)
    saved = type(entry.settings)(**config.model_settings)
    # What was left to the data and the devices is settled by now.
    repeated = {
        key: value for key, value in request.settings.items() if value not in (None, "null")
    }
    recipe, architecture = apply_settings(config.recipe, saved, repeated)
    moved = (
        data_folders(request.data, request.scenario) if request.data or request.scenario else None
    )
    dataset = run.dataset(moved)
    # Format 1 read some frames otherwise or not at all, so only their names can be checked.
    if dataset.fingerprint != config.data_fingerprint and config.format_version > 1:
        raise InputError(
            f"The frames in {dataset.location} are not those that {run.path} was started on. "
            f"Restore them, or start a new run from it with --init {run.path}."
        )
    if run.split_file.exists():
        split = run.split(dataset)
    else:
        split = checked_split(dataset, recipe, config.seed, config.parents)
    recipe = size_for_data(recipe, dataset, split["train"], config.class_roles)
    asked = {**dict(recipe), **dict(architecture), "model": request.model, "seed": request.seed}
    stored = {**dict(config.recipe), **dict(saved), "model": config.model, "seed": config.seed}
    asked["teacher"] = request.teacher and (
        _teacher_weights(request.teacher) or str(Path(request.teacher).resolve())
    )
    stored["teacher"] = config.teacher_weights or config.teacher
    asked["roles"] = config.adjusted(request.roles, None).class_roles.by_name
    asked["classes"] = checked_changes(request.classes) or None
    stored["classes"] = config.class_changes
    stored["roles"] = config.class_roles.by_name
    # The mosaic is lowered to suit the crop and the devices.
    asked["mosaic"] = min(recipe.mosaic, config.recipe.mosaic)
    for key, value in asked.items():
        if key not in OF_HARDWARE and value not in (None, stored[key]):
            raise InputError(
                f"{run.path} was started with {key}={stored[key]}, not {value}. Resume without "
                f"that setting, or start a new run from it with --init {run.path}."
            )
    is_waiting = (config.teacher or config.teacher_weights) and not (
        run.taught_folder.exists() or run.checkpoint_file.exists()
    )
    footage = as_paths(request.unlabelled or config.unlabelled)
    unlabelled = unlabelled_sources(footage, dataset) if is_waiting else []
    on_this = config.recipe.model_copy(update=recipe.model_dump(include=OF_HARDWARE))
    config = config.model_copy(update={"recipe": on_this})
    return Plan(config, dataset, split, resumes=True, unlabelled=unlabelled)


def _earlier_runs(request: Request) -> tuple[Run | None, Run | None]:
    """The run to fine-tune, and the run that teaches."""
    parent = Run.open(request.init) if request.init else None
    is_run = not _teacher_weights(request.teacher)
    teacher = Run.open(request.teacher) if request.teacher and is_run else None
    for run in filter(None, (parent, teacher)):
        if run.config.own_model or (request.own_model and run is parent):
            raise InputError(
                f"--init and --teacher work only between the models of `marineseg models`, so "
                f"{run.path} cannot be used here. Open its model.keras with "
                "marineseg.load_network, and pass that to marineseg.train."
            )
    return parent, teacher


def _check_parent(parent: Run, request: Request) -> None:
    if request.model not in (None, parent.config.model):
        raise InputError(f"{parent.path} holds {parent.config.model}. Give that as --model.")
    if request.pretrained:
        raise InputError("Give either --init or --pretrained: each sets the starting weights.")
    log.info("Starting from %s", parent.trained_model_file)


def _check_teacher(teacher: Run, dataset: Dataset) -> None:
    if unknown := [name for name in dataset.classes if name not in teacher.config.classes]:
        raise InputError(
            f"{teacher.path} cannot teach {', '.join(map(repr, unknown))}. Give --teacher a "
            "run that was trained on all of this data's classes."
        )
    log.info("Learning also from %s", teacher.trained_model_file)


def _weights_source(
    pretrained: bool | PathLike, name: str | None, repository: str | None
) -> str | None:
    if pretrained and not repository:
        raise InputError(f"{name} has no ImageNet weights. Leave out --pretrained and --weights.")
    if isinstance(pretrained, bool):
        return repository if pretrained else None
    return _weights_path(pretrained)


def _weights_path(file: PathLike) -> str:
    if not Path(file).is_file():
        raise InputError(f"{file} does not exist. Give a safetensors file of published weights.")
    return str(Path(file).resolve())


def _teacher_weights(teacher: PathLike | None) -> str | None:
    """Those of the DINOv2 to fit, or None where the teacher is a run."""
    if teacher == TEACHER:
        return DINOV2_BY_WIDTH[384]
    return str(Path(teacher).resolve()) if teacher and Path(teacher).is_file() else None


def _sized_encoder(given: bool | PathLike, architecture: Settings) -> tuple[str, Settings]:
    """DINOv2's weights, and its settings with the width and depth that they have."""
    if isinstance(given, bool):
        source = DINOV2_BY_WIDTH.get(dict(architecture)["width"])
    else:
        source = _weights_path(given)
    if not source:
        raise InputError("DINOv2 has a width of 384 or 768. For another, give --weights FILE.")
    return source, architecture.model_copy(update=dinov2_shape(weights_file(source)))


def _fetch(student: str | None, teacher: str | None) -> None:
    """Before the run begins, so that with no network it ends at once and leaves nothing."""
    offline = "Or train with no download: give --model ca2hrnet-lite, and no teacher or footage"
    if student:
        weights_file(student, f"give it with --weights FILE. {offline}")
    if teacher:
        dinov2_shape(weights_file(teacher, f"give it with --teacher FILE. {offline}"))
