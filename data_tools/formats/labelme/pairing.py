"""Finds the labelMe files in a data set, and the image of each."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from data_tools.errors import InputError
from data_tools.files import is_image
from data_tools.formats.documents import mentions
from data_tools.formats.labelme.shapes import Document, read_document
from data_tools.formats.labels import Findings, Source


def find_sources(
    root: Path, files: Sequence[Path], labelled: Collection[Path], findings: Findings
) -> list[Source]:
    """Pairs every labelMe file among `files` with its image."""
    images = ImageIndex(files)
    labels_by_image: dict[Path, Path] = {}
    for file in files:
        if file.suffix.lower() != ".json" or not _may_be_labelme(file, images.by_stem):
            continue
        try:
            document = read_document(file)
            if "shapes" not in document:
                continue
            image = images.find(file, document)
            if labels_by_image.setdefault(image, file) != file:
                raise InputError(f"labels the same image as {labels_by_image[image]}. Keep one.")
        except InputError as error:
            findings.problems.append(f"{file}: {error}")
    return [
        Source(image, label, "labelme")
        for image, label in labels_by_image.items()
        if image not in labelled
    ]


def _may_be_labelme(file: Path, images: Mapping[str, list[Path]]) -> bool:
    """Spares other programs' JSON files, which may be huge or malformed, from being parsed."""
    return file.stem.lower() in images or mentions(file, "shapes", "imageData")


class ImageIndex:
    """By folder as well as by name, since every clip may have its own 0001.jpg."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_place: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for file in filter(is_image, files):
            self.by_stem[file.stem.lower()].append(file)
            self._by_place[os.path.realpath(file.parent), file.stem.lower()].append(file)

    def find(self, file: Path, document: Document) -> Path:
        """The image of a labelMe file, or the file itself if only its embedded one is left."""
        image = self._named_by(file, document)
        stem, places = file.stem.lower(), {os.path.realpath(one.parent) for one in (file, image)}
        namesakes = [one for place in places for one in self._by_place.get((place, stem), ())]
        if image.stem.lower() == stem:
            namesakes = [one for one in namesakes if one.name == image.name]
        for rival in namesakes if image != file else ():
            if not rival.samefile(image) and not filecmp.cmp(rival, image):
                raise InputError(
                    f"has the name of {rival}, but its imagePath names {image}. "
                    "Correct imagePath, or rename the file."
                )
        return image

    def _named_by(self, file: Path, document: Document) -> Path:
        # A Windows path splits at both kinds of slash.
        stated = PureWindowsPath(str(document.get("imagePath") or file.name))
        stem, here = stated.stem.lower(), os.path.realpath(file.parent)
        try:
            there = os.path.realpath(file.parent.joinpath(*stated.parts[:-1]))
            outside = [path for path in [Path(there, stated.name)] if path.is_file()]
        except (OSError, ValueError):
            # A path from another machine need not be a legal one here.
            there, outside = here, []
        for candidates in (
            self._by_place.get((there, stem)),
            list(filter(is_image, outside)),
            self._by_place.get((here, file.stem.lower())),
            self._by_place.get((here, stem)),
        ):
            if candidates:
                return min(candidates, key=lambda image: image.name != stated.name)
        if document.get("imageData"):
            return file
        # A namesake that has its own labelMe file is a frame of another clip.
        named = {*self.by_stem.get(stem, ()), *self.by_stem.get(file.stem.lower(), ())}
        elsewhere = [image for image in named if not image.with_suffix(".json").exists()]
        if len(elsewhere) == 1:
            return elsewhere[0]
        raise InputError(f"its image {stated.name!r} is missing. Put it beside this file.")
