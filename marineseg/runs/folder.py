"""The folder that holds one training run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.numpy
from filelock import FileLock
from pydantic import model_validator

from data_tools import Dataset, InputError, open_dataset
from data_tools.files import PathLike, Paths, as_paths
from data_tools.simulate import scenario_folder
from data_tools.splitting.splits import Split
from data_tools.storage import write_json
from marineseg.config.recipes import Recipe
from marineseg.runs.card import FORMAT_VERSION, Card

CONFIG_FILE, MODEL_FILE = "config.json", "model.keras"
# `evaluate` writes these into any folder.
METRICS_FILE, REPORT_FILE, FRAME_COUNTS_FILE = "metrics.json", "report.html", "frame_counts.json"

# How a model was built before it had these settings, where that is no longer its default.
EARLIER_SETTINGS: dict[str, dict[str, Any]] = {
    "swin-unet": {"skips": "outputs"},
    "deeplabv3plus": {"separable": False},
}


class RunConfig(Card):
    """The resolved settings. `data` is None for a built-in scenario.

    `teacher` is another run. With `teacher_weights`, the run fits a DINOv2 teacher of its own.
    """

    model_settings: dict[str, Any]
    recipe: Recipe
    data: str | list[str] | None
    class_changes: dict[str, str] = {}
    scenario: str | None
    pretrained: str | None
    init: str | None
    teacher: str | None = None
    teacher_weights: str | None = None
    unlabelled: list[str] = []
    versions: dict[str, str]

    @model_validator(mode="after")
    def _with_settings_added_since(self) -> Self:
        for key, value in EARLIER_SETTINGS.get(self.model, {}).items():
            if not self.own_model:
                self.model_settings.setdefault(key, value)
        return self

    @property
    def training_seed(self) -> int:
        """For the starting weights and the order of the data. `seed` alone decides the split."""
        return (self.seed + self.recipe.trial) % 2**32

    @property
    def parents(self) -> list["Run"]:
        """The runs that it started from or learnt from, where they still exist."""
        runs = (Run(Path(path)) for path in (self.init, self.teacher) if path)
        return [run for run in runs if run.exists()]

    @property
    def card(self) -> Card:
        """For a graph that this release builds, whichever release trained the run."""
        fields = self.model_dump(include=set(Card.model_fields))
        return Card.model_validate(fields | {"format_version": FORMAT_VERSION})


def validation_score(point: Mapping[str, float]) -> float:
    """Of one point of a history. Format 1 has only the mean IoU, which for one set is the same."""
    return point.get("val_score", point.get("val_miou", 0))


@dataclass(frozen=True)
class Run:
    """A run folder, as `train` returns it. It serves as a path, and `run / name` is a file in it.

    >>> run = marineseg.Run.open("runs/first")
    >>> run.config.model, run.metrics["miou"] > 0.5
    ('ca2hrnet', True)
    """

    path: Path

    @classmethod
    def open(cls, path: PathLike) -> "Run":
        """Raises `InputError` unless `path` holds a run."""
        run = cls(Path(path))
        if not run.exists():
            raise InputError(f"{path} is not a run folder: it has no {CONFIG_FILE}.")
        return run

    def __fspath__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def exists(self) -> bool:
        return (self / CONFIG_FILE).is_file()

    def write_config(self, config: RunConfig) -> None:
        write_json(self / CONFIG_FILE, config.model_dump(mode="json", exclude={"learnt"}))

    def write_history(self, history: list[dict[str, float]]) -> None:
        write_json(self._history_file, history)

    def lock(self) -> FileLock:
        """Held by the process that trains here."""
        return FileLock(self / ".lock")

    @property
    def model_file(self) -> Path:
        """The best network on validation, for `load_network`."""
        return self / MODEL_FILE

    @property
    def saved_model(self) -> Path:
        """The folder of the exported SavedModel."""
        return self / "saved_model"

    @property
    def tensorboard(self) -> Path:
        return self / "tensorboard"

    @property
    def split_file(self) -> Path:
        return self / "split.json"

    @property
    def _history_file(self) -> Path:
        return self / "history.json"

    @property
    def checkpoint_file(self) -> Path:
        return self / "checkpoint/state.safetensors"

    @property
    def learnt_file(self) -> Path:
        """Signatures of the frames that the run and its ancestors trained on."""
        return self / "learnt.safetensors"

    @property
    def card(self) -> Card:
        if not self.learnt_file.exists():
            return self.config.card
        keys = safetensors.numpy.load(self.learnt_file.read_bytes())["keys"]
        return self.config.card.model_copy(update={"learnt": tuple(keys.tolist())})

    @property
    def teacher(self) -> "Run":
        """The run of its DINOv2 teacher, if it has fitted one."""
        return Run(self / "teacher")

    @property
    def taught_folder(self) -> Path:
        """Unlabelled frames at the working size, with the teacher's masks."""
        return self / "checkpoint/taught"

    @property
    def start_file(self) -> Path:
        """A model of the user's own, as it was given."""
        return self / "checkpoint/start.keras"

    @property
    def is_finished(self) -> bool:
        """Whether its budget is spent and its report is written."""
        if not (self / REPORT_FILE).exists():
            return False
        try:
            with safetensors.safe_open(self.checkpoint_file, "np") as stored:
                return json.loads(stored.metadata()["state"])["finished"]
        except (FileNotFoundError, safetensors.SafetensorError):
            # People delete checkpoints to save space, and without one it can go no further.
            return True

    @property
    def config(self) -> RunConfig:
        """The resolved settings, with `classes`, `size`, `recipe` and `object_threshold`."""
        return RunConfig.parse((self / CONFIG_FILE).read_bytes(), self / CONFIG_FILE)

    @property
    def metrics(self) -> dict[str, Any]:
        """The scores in metrics.json."""
        return json.loads((self / METRICS_FILE).read_bytes())

    @property
    def history(self) -> list[dict[str, float]]:
        """The loss and scores at each validation."""
        path = self._history_file
        return json.loads(path.read_bytes()) if path.exists() else []

    @property
    def split_names(self) -> dict[str, list[str]]:
        """The frames in "train", "val" and "test"."""
        return json.loads(self.split_file.read_bytes())

    @property
    def trained_model_file(self) -> Path:
        if not self.model_file.exists():
            raise InputError(f"{self.path} has no model yet. Go on training it with --resume.")
        return self.model_file

    def has_data(self) -> bool:
        return all(path.exists() for path in as_paths(self.config.data))

    def dataset(
        self, moved_to: Paths | None = None, changes: Mapping[str, str] | None = None
    ) -> Dataset:
        """The data that the run was trained on, with its own changes of class and these."""
        paths = as_paths(moved_to or self.config.data or scenario_folder(str(self.config.scenario)))
        for path in (path for path in paths if not path.exists()):
            raise InputError(
                f"The data of {self.path} is not at {path}. Give its place with --data."
            )
        return open_dataset(
            paths, classes={**self.config.class_changes, **(changes or {})}
        ).with_classes(self.config.classes)

    def split(self, dataset: Dataset) -> Split:
        return {part: dataset.named(names) for part, names in self.split_names.items()}
