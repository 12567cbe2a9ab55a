"""Pairs YOLO label files with their images, and reads the names and splits in `data.yaml`."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from data_tools.errors import InputError
from data_tools.files import is_image
from data_tools.formats.class_file import MAX_CLASS_FILE_BYTES, ClassFile
from data_tools.formats.documents import checked_name, read_text
from data_tools.formats.folders import holds_masks, place_of
from data_tools.formats.labels import Findings, Source

FIRST_LINE = re.compile(rb"\A\W*\Z|\W*\d+(\.0*)?[ \t]+[-+.\d]")


@dataclass(frozen=True)
class _Project:
    """`folders` holds the split of each folder of images, by the end of its path."""

    class_file: ClassFile
    folders: dict[tuple[str, ...], str | None]

    def split(self, image: Path) -> str | None:
        ends = (up.parts[-len(end) :] for up in image.parents for end in self.folders)
        return next((self.folders[end] for end in ends if end in self.folders), None)


def find_sources(
    root: Path, files: Sequence[Path], labelled: Collection[Path], findings: Findings
) -> list[Source]:
    def key(file: Path) -> tuple[str | None, ...]:
        return *filter(None, map(place_of, file.parts[len(root.parts) : -1])), file.stem

    images = defaultdict(list)
    for image in filter(is_image, files):
        images[key(image)].append(image)
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    if not any(key(file) in images for file in texts):
        return []
    projects, sources = _projects(files, findings), []
    for file in texts:
        project = next((projects[folder] for folder in file.parents if folder in projects), None)
        owners, is_filed = images.get(key(file), []), holds_masks(file.parent.name)
        # With no sign of YOLO around it, a text file may be a caption or a log.
        if not (owners or is_filed) or not (
            owners and project or _starts_as_labels(file, is_filed)
        ):
            continue
        if len(owners) != 1:
            cause = f"fits both {owners[0]} and {owners[1]}" if owners else "has no image"
            findings.problems.append(f"{file}: {cause}. Give it exactly one image of its name.")
        elif owners[0] not in labelled:
            known = (project.split(owners[0]), project.class_file) if project else ()
            sources.append(Source(owners[0], file, "yolo", *known))
    return sources


def _starts_as_labels(file: Path, is_filed: bool) -> bool:
    with file.open("rb") as opened:
        start = opened.read(256).replace(b"\0", b"")
    return bool(FIRST_LINE.match(start)) and (is_filed or not start or len(start.split()) >= 5)


def _projects(files: Sequence[Path], findings: Findings) -> dict[Path, _Project]:
    projects: dict[Path, _Project] = {}
    for file in (file for file in files if file.suffix.lower() in (".yaml", ".yml")):
        try:
            # As plain text, or a class called `no` or `007` would be renamed.
            document = yaml.load(read_text(file, MAX_CLASS_FILE_BYTES), yaml.BaseLoader)
            if isinstance(document, dict) and "names" in document:
                projects.setdefault(file.parent, _project(file, document))
        except InputError as error:
            findings.problems.append(f"{file}: {error}")
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
            findings.problems.append(f"{file}: is not valid YAML with a list of names. Mend it.")
    return projects


def _project(file: Path, document: dict[str, Any]) -> _Project:
    listed = document["names"]
    if not isinstance(listed, list | dict) or "kpt_shape" in document:
        raise InputError("lists no class names, or is for key points. Export outlines or boxes.")
    pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
    by_value = {int(value): checked_name(name) for value, name in pairs}
    folders: dict[tuple[str, ...], str | None] = {}
    for split in ("train", "val", "test"):
        entries = document.get(split) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            parts = PureWindowsPath(entry).parts if isinstance(entry, str) else ()
            if end := tuple(part for part in parts if part != "..")[-2:]:
                # People name one folder for two splits, since Ultralytics insists on both.
                folders[end] = None if end in folders else split
    return _Project(ClassFile.of(file, list(by_value.values()), list(by_value)), folders)
