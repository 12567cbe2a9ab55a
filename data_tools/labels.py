"""What the readers of each label format have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from data_tools.classes import IGNORE


@dataclass(frozen=True)
class Source:
    """A frame's two files. They are the same for a labelMe file that embeds its image."""

    image: Path
    label: Path


@dataclass(frozen=True)
class RawLabels:
    """One file's labels, before the whole data set has decided what they mean.

    Pixel value i stands for `marks[i]`: a labelMe label, or a mask's value and colour.
    """

    pixels: np.ndarray
    marks: list[str]
    warnings: list[str] = field(default_factory=list)
    model_labelled: bool = False

    def class_ids(self, ids_by_mark: Mapping[str, int]) -> np.ndarray:
        table = np.full(256, IGNORE, np.uint8)
        table[: len(self.marks)] = [ids_by_mark.get(mark, IGNORE) for mark in self.marks]
        return cv2.LUT(self.pixels, table)


@dataclass(frozen=True)
class Meaning:
    """The classes of a data set. `faults` says, for each mark that has no class, why not."""

    classes: tuple[str, ...]
    ids_by_mark: dict[str, int]
    faults: dict[str, str]


@dataclass
class Findings:
    """What is wrong with a data set. Problems stop training, and warnings do not."""

    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
