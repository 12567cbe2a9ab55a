"""What the readers of each label format have in common."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from natsort import natsorted

from data_tools.classes import IGNORE
from data_tools.formats.class_file import ClassFile

LISTED_LABELS = 12
MODEL_LABELLED_FLAG = "model_labelled"
STUDIO_BRUSH_FILE = re.compile(r"task-\d+-annotation-\d+-by-")


@dataclass(frozen=True)
class Source:
    """A frame's two files. They are the same for a labelMe file that embeds its image.

    A format may also give the frame's `split` and `class_file`. Where one label file serves many
    frames, `content` is this frame's part of it.
    """

    image: Path
    label: Path
    format: str
    split: str | None = None
    class_file: ClassFile | None = None
    content: Any = field(default=None, compare=False, repr=False)


class LabelledBox(NamedTuple):
    """An object that is known only by its box, in pixels."""

    name: str
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class RawLabels:
    """One file's labels, before the files around it have decided what they mean.

    Pixel value i stands for `names[i]`: a labelMe label, or a mask's value and colour.
    """

    pixels: np.ndarray
    names: list[str]
    warnings: list[str] = field(default_factory=list)
    model_labelled: bool = False
    boxes: list[LabelledBox] = field(default_factory=list)

    def class_ids(self, ids: Mapping[str, int]) -> np.ndarray:
        table = np.full(256, IGNORE, np.uint8)
        table[: len(self.names)] = [ids.get(name, IGNORE) for name in self.names]
        return cv2.LUT(self.pixels, table)


# For each frame, the pixels of each of its raw labels.
LabelCounts = Mapping[Source, Mapping[str, int]]


@dataclass(frozen=True)
class ClassMap:
    """The classes of a set of label files, and the class id of each raw label.

    `faults` says why each file that does not fit the rest is left out.
    """

    classes: tuple[str, ...]
    ids: dict[str, int]
    faults: dict[Source, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # Where the files are those of a known data set, its name.
    layout: str | None = None


@dataclass
class Findings:
    """What is wrong with a data set. Problems stop training, and warnings do not."""

    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Each image with no labels, after the folder that it was found in.
    unlabelled: list[tuple[Path, Path]] = field(default_factory=list)


def listing(labels: set[str]) -> str:
    """A few of the labels, for a message."""
    more = f" and {len(labels) - LISTED_LABELS} more" if len(labels) > LISTED_LABELS else ""
    return ", ".join(natsorted(labels)[:LISTED_LABELS]) + more
