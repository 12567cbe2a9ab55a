"""Reads class files, and finds the one that applies to each label file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from data_tools.classes import IGNORE, IGNORE_NAME, MAX_CLASSES, Colour, class_name, name_fault
from data_tools.errors import InputError
from data_tools.formats.documents import read_text
from data_tools.formats.folders import is_structural

CLASS_FILES = (
    "classes.txt",
    "labels.txt",
    "class_names.txt",
    "labelmap.txt",
    "_classes.csv",
    "obj.names",
)
MAX_CLASS_FILE_BYTES = 1_000_000

_COMMENT = re.compile(r"^(#|//|;).*|\s(#(?![0-9a-fA-F]{6}\b)|//).*")
_TITLE = re.compile(r".*\b(classes|labels|categories|names)\b.*|\D*:", re.IGNORECASE)
_NAME_COLUMNS = {"class", "classname", "label", "category", "name"}
_COLUMNS = {"id", "index", "pixel", "value", "colour", "color", "rgb", "hex", "r", "g", "b"}
_COLUMNS |= {"red", "green", "blue", *_NAME_COLUMNS}
_COLOURED = re.compile(
    r"(?P<name>.+?)[\s,:;=]+(?:#(?P<hex>[0-9a-fA-F]{6})"
    r"|[(\[]?(?P<r>\d{1,3})[\s,;]+(?P<g>\d{1,3})[\s,;]+(?P<b>\d{1,3})[)\]]?)"
    # CVAT adds a class's parts and actions.
    r"(:[^:]*:[^:]*)?"
)
_NUMBERED = (
    re.compile(r"(?P<value>\d{1,3})[\s,:;=]+(?P<name>.+)"),
    re.compile(r"(?P<name>.+?)\s*[\t,:;=]\s*(?P<value>\d{1,3})"),
)


@dataclass(frozen=True, eq=False)
class ClassFile:
    """The class id of each mask value and mask colour that the file lists."""

    path: Path
    names: tuple[str, ...]
    ids_by_value: dict[int, int]
    ids_by_colour: dict[Colour, int]
    states_values: bool = False

    @classmethod
    def of(cls, path: Path, names: Sequence[str], values: Sequence[int] | None = None) -> Self:
        """From the names in another kind of file. Several values may share a name."""
        distinct = tuple(dict.fromkeys(name for name in names if name != IGNORE_NAME))
        if len(distinct) >= MAX_CLASSES:
            raise InputError(f"lists {MAX_CLASSES} classes or more. Merge some.")
        ids = (distinct.index(name) if name in distinct else IGNORE for name in names)
        return cls(path, distinct, dict(zip(values or range(len(names)), ids, strict=True)), {})


def class_files_for(
    root: Path, files: Sequence[Path], labels: Sequence[Path]
) -> list[ClassFile | None]:
    """For each label file, the nearest class file above it, or else one just above the data.

    One inside `train/` or `masks/` also serves the folders beside that.
    """
    holders = {folder for parent in {label.parent for label in labels} for folder in _up(parent)}
    listed = [file for file in files if file.name.lower() in CLASS_FILES]
    by_folder: dict[Path, Path] = {}
    for file in sorted(
        listed, key=lambda file: (len(file.parts), CLASS_FILES.index(file.name.lower()))
    ):
        by_folder.setdefault(next(filter(holders.__contains__, _up(file.parent)), root), file)
    for folder, file in list(by_folder.items()):
        while folder != root and is_structural(folder.name):
            folder = folder.parent
            by_folder.setdefault(folder, file)
    for name in CLASS_FILES:
        if (root.parent / name).is_file():
            by_folder.setdefault(root, root.parent / name)
    nearest = {
        parent: next((by_folder[folder] for folder in _up(parent) if folder in by_folder), None)
        for parent in {label.parent for label in labels}
    }
    read = {file: read_class_file(file) for file in set(nearest.values()) if file}
    return [read[own] if (own := nearest[label.parent]) else None for label in labels]


def _up(folder: Path) -> list[Path]:
    return [folder, *folder.parents]


def read_class_file(path: Path) -> ClassFile:
    """One name a line. Its mask value may come before it, and its colour after it."""
    entries = list(map(_without_colour, _lines(path)))
    numbered = [split_value(text) for text, _ in entries]
    # Unless every class has one, a number is a part of the name, as in "2 masted ship".
    states_values = all(value is not None or name == IGNORE_NAME for value, name in numbered)
    names: list[str] = []
    ids_by_value: dict[int, int] = {}
    ids_by_colour: dict[Colour, int] = {}
    for (text, colour), (value, name) in zip(entries, numbered, strict=True):
        if name != IGNORE_NAME and not states_values:
            value, name = len(names), class_name(text)
        if name in names or value in ids_by_value:
            twice = repr(name) if name in names else f"the value {value}"
            raise InputError(f"{path} lists {twice} twice. Keep one line for each class.")
        class_id = IGNORE if name == IGNORE_NAME else len(names)
        if value is not None:
            ids_by_value[value] = class_id
        if colour:
            ids_by_colour[colour] = class_id
        if name != IGNORE_NAME:
            names.append(name)
        if len(names) > MAX_CLASSES:
            raise InputError(f"{path} lists over {MAX_CLASSES} classes. Merge some.")
    if not names:
        raise InputError(f"{path} lists no class. Write one name a line, or delete it.")
    return ClassFile(path, tuple(names), ids_by_value, ids_by_colour, states_values)


def split_value(text: str) -> tuple[int | None, str]:
    """The mask value and the class name of `4 name` or `name: 4`."""
    match = next(filter(None, (form.fullmatch(text) for form in _NUMBERED)), None)
    return (int(match["value"]), class_name(match["name"])) if match else (None, class_name(text))


def _lines(path: Path) -> list[str]:
    try:
        text = read_text(path, MAX_CLASS_FILE_BYTES)
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    lines = [line for raw in text.splitlines() if (line := _COMMENT.sub("", raw.strip()).strip())]
    for fault in filter(None, map(name_fault, lines)):
        raise InputError(f"{path} has a line that {fault}. Write one name a line.")
    has_header = len(lines) > 1 and _is_header(lines[0])
    return [line for line in lines[has_header:] if line.strip("-= ")]


def _is_header(line: str) -> bool:
    words = re.findall(r"[^\W_]+", line.lower())
    names_columns = set(words) <= _COLUMNS and not set(words).isdisjoint(_NAME_COLUMNS)
    return names_columns or bool(_TITLE.fullmatch(line))


def _without_colour(line: str) -> tuple[str, Colour | None]:
    if not (match := _COLOURED.fullmatch(line)):
        return line, None
    red, green, blue = (
        bytes.fromhex(match["hex"]) if match["hex"] else map(int, match.group("r", "g", "b"))
    )
    return match["name"], (red, green, blue)
