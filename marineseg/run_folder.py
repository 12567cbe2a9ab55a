"""The folder that holds one training run."""

import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_tools import Dataset, InputError, open_dataset
from data_tools.simulate import scenario_folder
from data_tools.splits import Split
from data_tools.storage import write_json
from marineseg.card import Card
from marineseg.recipes import Recipe
from marineseg.runtime import start_tensorflow

if TYPE_CHECKING:
    import keras

PathLike = str | os.PathLike[str]


class RunConfig(Card):
    """The resolved settings. `data` is None for a built-in scenario."""

    model_settings: dict[str, Any]
    recipe: Recipe
    data: str | None
    scenario: str | None
    pretrained: str | None
    init: str | None
    teacher: str | None = None
    versions: dict[str, str]

    @property
    def card(self) -> Card:
        return Card(**self.model_dump(include=set(Card.model_fields)))


@dataclass(frozen=True)
class Run:
    path: Path

    @classmethod
    def open(cls, path: PathLike) -> "Run":
        run = cls(Path(path))
        if not run.exists():
            raise InputError(f"{path} is not a run folder: it has no config.json.")
        return run

    def __fspath__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def exists(self) -> bool:
        return (self / "config.json").is_file()

    def write_config(self, config: RunConfig) -> None:
        write_json(self / "config.json", config.model_dump(mode="json"))

    @property
    def config(self) -> RunConfig:
        return RunConfig.parse((self / "config.json").read_bytes(), self / "config.json")

    @property
    def metrics(self) -> dict[str, Any]:
        return json.loads((self / "metrics.json").read_bytes())

    @property
    def history(self) -> list[dict[str, float]]:
        path = self / "history.json"
        return json.loads(path.read_bytes()) if path.exists() else []

    @property
    def split_names(self) -> dict[str, list[str]]:
        return json.loads((self / "split.json").read_bytes())

    @property
    def model_file(self) -> Path:
        path = self / "model.keras"
        if not path.exists():
            raise InputError(f"{self.path} has no model yet. Go on training it with --resume.")
        return path

    def has_data(self) -> bool:
        return self.config.data is None or Path(self.config.data).exists()

    def dataset(self, moved_to: PathLike | None = None) -> Dataset:
        """The data that the run was trained on."""
        path = moved_to or self.config.data or scenario_folder(str(self.config.scenario))
        if not Path(path).exists():
            raise InputError(
                f"The data of {self.path} is not at {path}. Give its place with --data."
            )
        return open_dataset(path).with_classes(self.config.classes)

    def split(self, dataset: Dataset) -> Split:
        return {part: dataset.named(names) for part, names in self.split_names.items()}


def load_network(path: Path) -> "keras.Model":
    """Opens a `.keras` file in safe mode, so that no code in it runs."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is cut off or is not a Keras model. Copy it again.")
    start_tensorflow()
    import keras

    import ca2hrnet_tf  # noqa: F401  (registers its layers)
    import cgsegnet_tf  # noqa: F401

    return keras.saving.load_model(path, compile=False, safe_mode=True)
