"""A checked set of labelled frames, whatever format it came in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from data_tools.class_matching import LabelSet
from data_tools.classes import BACKGROUND, IGNORE, IGNORE_NAME, numbered_classes
from data_tools.errors import InputError
from data_tools.formats import load_image, load_labels
from data_tools.formats.class_file import split_value
from data_tools.formats.labels import Findings, Source
from data_tools.images import Size
from data_tools.statistics import FrameStatistics
from data_tools.storage import digest


@dataclass(frozen=True, eq=False)
class Frame:
    """`name` is the image's path within the data; `split` is set where the data gives one.

    `group` numbers the frames whose labels are read alike: one format, with one class file.
    `set_id` numbers its set among the data's `sets`.
    """

    name: str
    source: Source
    statistics: FrameStatistics
    split: str | None
    group: int = 0
    set_id: int = 0

    @property
    def size(self) -> Size:
        return self.statistics.height, self.statistics.width

    @property
    def thumbnail(self) -> np.ndarray:
        return np.frombuffer(bytes.fromhex(self.statistics.thumbnail), np.uint8).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Frames in natural order, of one set or several.

    `class_names` holds, for each group of frames, the class name of each raw label.
    """

    paths: tuple[Path, ...]
    layout: str
    frames: tuple[Frame, ...]
    classes: tuple[str, ...]
    sets: tuple[LabelSet, ...]
    class_names: tuple[dict[str, str], ...]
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
        """[height, width] uint8 class ids. 255 is ignored, and see `partial_labels` for others."""
        return load_labels(frame.source, frame.size).class_ids(self.label_ids(frame))

    @cached_property
    def partial_labels(self) -> dict[int, tuple[int, ...]]:
        """Mask values past the classes', each for a set's catch-all, with the classes it may be."""
        candidates = (one.unlabelled(self.classes) for one in self.sets)
        return {
            value: ids for value, ids in enumerate(candidates, len(self.classes)) if len(ids) > 1
        }

    def label_ids(self, frame: Frame) -> dict[str, int]:
        """The mask value of each raw label."""
        return self._label_ids[frame.group]

    @cached_property
    def _label_ids(self) -> dict[int, dict[str, int]]:
        # Models of format 1 took a class file's numbers for a part of the names.
        ids = {split_value(name)[1]: index for index, name in enumerate(self.classes)}
        ids |= {name: index for index, name in enumerate(self.classes)}
        tables = {}
        for group, set_id in {(frame.group, frame.set_id) for frame in self.frames}:
            own, partial = self.sets[set_id], len(self.classes) + set_id
            rest = (
                partial
                if partial in self.partial_labels
                else min(own.unlabelled(self.classes), default=IGNORE)
            )
            tables[group] = {
                label: rest if name == own.catch_all else ids.get(name, IGNORE)
                for label, name in self.class_names[group].items()
            }
        return tables

    @cached_property
    def box_frames(self) -> frozenset[Frame]:
        """Those with an object that has no outline, and the empty ones of a set of such frames."""
        boxed = {frame for frame in self.frames if frame.statistics.weak_boxes}
        drawn = {
            frame.set_id
            for frame in self.frames
            if frame not in boxed and frame.statistics.pixels.keys() - {BACKGROUND, IGNORE_NAME}
        }
        only_boxes = {frame.set_id for frame in boxed} - drawn
        return frozenset(boxed | {frame for frame in self.frames if frame.set_id in only_boxes})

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

    def value_pixels(self, frames: Sequence[Frame]) -> np.ndarray:
        """The pixels of each mask value. A box counts as filled."""
        counts = np.zeros(IGNORE + 1, np.int64)
        for frame in frames:
            for label, count in frame.statistics.pixels.items():
                counts[self.label_ids(frame)[label]] += count
        return counts

    def class_pixels(self, frames: Sequence[Frame]) -> np.ndarray:
        return self.value_pixels(frames)[: len(self.classes)]

    def ignored_share(self, frames: Sequence[Frame]) -> float:
        total = sum(math.prod(frame.size) for frame in frames)
        return max(float(total - self.value_pixels(frames)[:IGNORE].sum()), 0) / max(total, 1)

    def weak_boxes(self, frame: Frame) -> list[tuple[int, Sequence[float]]]:
        """The class and the x, y, width and height of each object that has no outline."""
        pairs = ((self.label_ids(frame)[box[0]], box[1:]) for box in frame.statistics.weak_boxes)
        return [(class_id, box) for class_id, box in pairs if class_id < len(self.classes)]

    def boxes(self, frame: Frame) -> list[tuple[int, Sequence[float]]]:
        """The same for those and for the larger labelled regions, for aiming crops at."""
        ids, regions = self.label_ids(frame), frame.statistics.boxes.items()
        pairs = ((ids[label], box) for label, boxes in regions for box in boxes)
        return [*(pair for pair in pairs if pair[0] < len(self.classes)), *self.weak_boxes(frame)]

    def with_classes(self, classes: Sequence[str]) -> "Dataset":
        """The same data with a model's class ids, matched by name, or by id if it has no names."""
        own, classes = self.classes, tuple(classes)
        used = np.flatnonzero(self.class_pixels(self.frames)).tolist()
        unnamed = own == numbered_classes(len(own)) or classes == numbered_classes(len(classes))
        if unnamed and max(used, default=0) < len(classes):
            names = dict(zip(own, classes, strict=False))
            return replace(
                self,
                classes=classes,
                sets=tuple(replace(one, classes=classes) for one in self.sets),
                class_names=tuple(
                    {label: names.get(name, IGNORE_NAME) for label, name in group.items()}
                    for group in self.class_names
                ),
            )
        known = {*classes, *(split_value(name)[1] for name in classes)}
        known |= {str(one.catch_all) for one in self.sets if one.unlabelled(classes)}
        if unknown := [own[index] for index in used if own[index] not in known]:
            raise InputError(
                f"{self.location} has classes that the model lacks: {', '.join(unknown)}. "
                f"The model's are: {', '.join(classes)}. Rename them with --class OLD=NEW."
            )
        return replace(self, classes=classes)
