"""The label formats. Each is a module with the three functions of `LabelFormat`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from data_tools.errors import InputError
from data_tools.formats import coco, label_studio, labelme, masks, yolo
from data_tools.formats.class_file import ClassFile
from data_tools.formats.labels import ClassMap, Findings, LabelCounts, RawLabels, Source
from data_tools.images import Size, read_image


class LabelFormat(Protocol):
    def find_sources(
        self, root: Path, files: Sequence[Path], labelled: Collection[Path], findings: Findings
    ) -> list[Source]:
        """Its frames among `files`, less the images that an earlier format has `labelled`."""

    def read_labels(self, source: Source, size: Size) -> RawLabels:
        """The labels of one frame, whose image has `size`."""

    def decide_classes(self, counts: LabelCounts, class_file: ClassFile | None) -> ClassMap:
        """What the raw labels of a group of frames mean."""


# Where an image has labels in two formats, the earlier one is read.
LABEL_FORMATS: dict[str, LabelFormat] = {
    "labelme": labelme,
    "masks": masks,
    "coco": coco,
    "yolo": yolo,
    "label studio": label_studio,
}


def load_image(source: Source) -> np.ndarray:
    try:
        if source.image == source.label:
            return labelme.read_embedded_image(source.label)
        return read_image(source.image)
    except InputError as error:
        raise InputError(f"{source.image}: {error}") from None


def load_labels(source: Source, size: Size) -> RawLabels:
    try:
        return LABEL_FORMATS[source.format].read_labels(source, size)
    except InputError as error:
        raise InputError(f"{source.label}: {error}") from None
