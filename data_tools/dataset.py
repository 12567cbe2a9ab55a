"""A checked set of labelled frames, whatever format it came in."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from data_tools.classes import IGNORE, numbered_classes
from data_tools.errors import InputError
from data_tools.formats import load_image, load_labels
from data_tools.formats.class_file import split_value
from data_tools.formats.labels import Findings, Source
from data_tools.images import Size
from data_tools.statistics import Box, FrameStatistics
from data_tools.storage import digest


@dataclass(frozen=True, eq=False)
class Frame:
    """`name` is the image's path within the data; `split` is set where the data gives one.

    `group` numbers the frames whose labels are read alike: one format, with one class file.
    `origin` numbers the paths that the data was opened from.
    """

    name: str
    source: Source
    statistics: FrameStatistics
    split: str | None
    group: int = 0
    origin: int = 0

    @property
    def size(self) -> Size:
        return self.statistics.height, self.statistics.width

    @property
    def thumbnail(self) -> np.ndarray:
        return np.frombuffer(bytes.fromhex(self.statistics.thumbnail), np.uint8).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Frames in natural order. `layout` is "labelme", "masks", "massmind", or several of them.

    `class_ids` holds, for each group of frames, the class id of each raw label.
    """

    paths: tuple[Path, ...]
    layout: str
    frames: tuple[Frame, ...]
    classes: tuple[str, ...]
    class_ids: tuple[dict[str, int], ...]
    findings: Findings
    simulated: bool

    @property
    def name(self) -> str:
        return "+".join(path.stem for path in self.paths)

    @property
    def location(self) -> str:
        return " and ".join(map(str, self.paths))

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self.image(self.frames[index]), self.mask(self.frames[index])

    def image(self, frame: Frame) -> np.ndarray:
        """[height, width, channels], as stored."""
        return load_image(frame.source)

    def mask(self, frame: Frame) -> np.ndarray:
        """[height, width] uint8 class ids, with 255 where pixels are ignored."""
        return load_labels(frame.source, frame.size).class_ids(self.class_ids[frame.group])

    @cached_property
    def channels(self) -> int:
        return max(frame.statistics.channels for frame in self.frames)

    @cached_property
    def bits(self) -> int:
        """16 for thermal data. Among colour frames, 16-bit ones are brought to 8 bits."""
        return max(frame.statistics.bits for frame in self.frames) if self.channels == 1 else 8

    @cached_property
    def fingerprint(self) -> str:
        """Equal for copies of the same frames, wherever they lie."""
        return digest(
            [(frame.name, frame.size, frame.statistics.thumbnail) for frame in self.frames]
        )

    def named(self, names: Sequence[str]) -> list[Frame]:
        frames = {frame.name: frame for frame in self.frames}
        if missing := [name for name in names if name not in frames]:
            raise InputError(
                f"{self.location} lacks {len(missing)} frames of the saved split, such as "
                f"{missing[0]}. Restore them."
            )
        return [frames[name] for name in names]

    def class_pixels(self, frames: Sequence[Frame]) -> np.ndarray:
        counts = np.zeros(IGNORE + 1, np.int64)
        for frame in frames:
            for label, count in frame.statistics.pixels.items():
                counts[self.class_ids[frame.group][label]] += count
        return counts[: len(self.classes)]

    def ignored_share(self, frames: Sequence[Frame]) -> float:
        total = sum(math.prod(frame.size) for frame in frames)
        return float(total - self.class_pixels(frames).sum()) / max(total, 1)

    def boxes(self, frame: Frame) -> list[tuple[int, Box]]:
        """The class and box of the larger labelled regions, for aiming crops at."""
        ids = self.class_ids[frame.group]
        pairs = (
            (ids[label], box) for label, boxes in frame.statistics.boxes.items() for box in boxes
        )
        return [(class_id, box) for class_id, box in pairs if class_id != IGNORE]

    def with_classes(self, classes: Sequence[str]) -> "Dataset":
        """The same data with a model's class ids, matched by name, or by id if it has no names."""
        own, classes = self.classes, tuple(classes)
        used = np.flatnonzero(self.class_pixels(self.frames)).tolist()
        unnamed = own == numbered_classes(len(own)) or classes == numbered_classes(len(classes))
        if unnamed and max(used, default=0) < len(classes):
            return replace(self, classes=classes)
        # Models of format 1 took a class file's numbers for a part of the names.
        ids = {split_value(name)[1]: index for index, name in enumerate(classes)}
        ids |= {name: index for index, name in enumerate(classes)}
        if unknown := [own[index] for index in used if own[index] not in ids]:
            raise InputError(
                f"{self.location} has classes that the model lacks: {', '.join(unknown)}. "
                f"The model's are: {', '.join(classes)}. Rename them in the class file."
            )
        new_ids = {index: ids[own[index]] for index in used}
        class_ids = tuple(renumbered(group, new_ids) for group in self.class_ids)
        return replace(self, classes=classes, class_ids=class_ids)


def renumbered(ids: Mapping[str, int], new_ids: Mapping[int, int]) -> dict[str, int]:
    return {label: new_ids.get(old, IGNORE) for label, old in ids.items()}
