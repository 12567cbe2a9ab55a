"""A checked set of labelled frames, whatever format it came in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from data_tools.classes import IGNORE, numbered_classes
from data_tools.errors import InputError
from data_tools.images import Size
from data_tools.labels import Findings, Source
from data_tools.storage import digest
from data_tools.survey import Box, Survey, load_image, load_labels


@dataclass(frozen=True, eq=False)
class Frame:
    """`name` is the image's path within the data; `split` is set where the data gives one."""

    name: str
    source: Source
    survey: Survey
    split: str | None

    @property
    def size(self) -> Size:
        return self.survey.height, self.survey.width

    @property
    def thumbnail(self) -> np.ndarray:
        return np.frombuffer(bytes.fromhex(self.survey.thumbnail), np.uint8).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Frames in natural order. `layout` is "labelme", "masks" or "massmind"."""

    path: Path
    layout: str
    frames: tuple[Frame, ...]
    classes: tuple[str, ...]
    ids_by_mark: dict[str, int]
    findings: Findings
    simulated: bool

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self.image(self.frames[index]), self.mask(self.frames[index])

    def image(self, frame: Frame) -> np.ndarray:
        """[height, width, channels], as stored."""
        return load_image(frame.source)

    def mask(self, frame: Frame) -> np.ndarray:
        """[height, width] uint8 class ids, with 255 where pixels are ignored."""
        return load_labels(frame.source, frame.size).class_ids(self.ids_by_mark)

    @cached_property
    def channels(self) -> int:
        return max(frame.survey.channels for frame in self.frames)

    @cached_property
    def bits(self) -> int:
        """16 for thermal data. Among colour frames, 16-bit ones are brought to 8 bits."""
        return max(frame.survey.bits for frame in self.frames) if self.channels == 1 else 8

    @cached_property
    def fingerprint(self) -> str:
        """Equal for copies of the same frames, wherever they lie."""
        return digest([(frame.name, frame.size, frame.survey.thumbnail) for frame in self.frames])

    def named(self, names: Sequence[str]) -> list[Frame]:
        frames = {frame.name: frame for frame in self.frames}
        if missing := [name for name in names if name not in frames]:
            raise InputError(
                f"{self.path} lacks {len(missing)} frames of the saved split, such as "
                f"{missing[0]}. Restore them."
            )
        return [frames[name] for name in names]

    def class_pixels(self, frames: Sequence[Frame]) -> np.ndarray:
        counts = np.zeros(IGNORE + 1, np.int64)
        for frame in frames:
            for mark, count in frame.survey.pixels.items():
                counts[self.ids_by_mark[mark]] += count
        return counts[: len(self.classes)]

    def boxes(self, frame: Frame) -> list[tuple[int, Box]]:
        """The class and box of each labelled region."""
        marked = ((self.ids_by_mark[mark], boxes) for mark, boxes in frame.survey.boxes.items())
        return [
            (class_id, box) for class_id, boxes in marked for box in boxes if class_id != IGNORE
        ]

    def with_classes(self, classes: Sequence[str]) -> "Dataset":
        """The same data with a model's class ids, matched by name, or by id if it has no names."""
        own = self.classes
        unnamed = own == numbered_classes(len(own)) or classes == numbered_classes(len(classes))
        if unnamed and len(own) <= len(classes):
            return replace(self, classes=tuple(classes))
        used = [own[index] for index in np.flatnonzero(self.class_pixels(self.frames))]
        if unknown := [name for name in used if name not in classes]:
            raise InputError(
                f"{self.path} has classes that the model lacks: {', '.join(unknown)}. "
                f"The model's are: {', '.join(classes)}. Rename them in the class file."
            )
        new_ids = {own.index(name): classes.index(name) for name in used}
        ids = {mark: new_ids.get(old, IGNORE) for mark, old in self.ids_by_mark.items()}
        return replace(self, classes=tuple(classes), ids_by_mark=ids)
