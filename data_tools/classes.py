"""Class names, their colours, and the class file."""

import colorsys
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from data_tools.errors import InputError

IGNORE = 255
MAX_CLASSES = 255
MAX_NAME_LENGTH = 200
MAX_CLASS_FILE_BYTES = 1_000_000
BACKGROUND = "background"
IGNORE_NAME = "__ignore__"
CLASS_FILES = ("classes.txt", "labels.txt")
MASSMIND_CLASSES = ("sky", "water", "bridge", "obstacle", "living obstacle", BACKGROUND, "self")

Colour = tuple[int, int, int]

_FAMILIAR_COLOURS: dict[str, Colour] = {
    BACKGROUND: (60, 60, 60),
    "water": (0, 114, 178),
    "sky": (150, 210, 240),
    "ship": (255, 70, 40),
    "obstacle": (240, 190, 20),
    "living obstacle": (255, 0, 160),
    "bridge": (0, 158, 115),
    "self": (150, 110, 220),
}
_COLOURED_LINE = re.compile(
    r"(?P<name>.+?)[\s,:;=]+(?:#(?P<hex>[0-9a-fA-F]{6})"
    r"|[(\[]?(?P<r>\d{1,3})[\s,;]+(?P<g>\d{1,3})[\s,;]+(?P<b>\d{1,3})[)\]]?)"
)


@dataclass(frozen=True)
class ClassFile:
    path: Path
    names: tuple[str, ...]
    ids_by_colour: dict[Colour, int] = field(default_factory=dict)


def class_name(label: str) -> str:
    """One spelling for labels that differ only in case, spacing or Unicode form."""
    name = " ".join(unicodedata.normalize("NFC", label).lower().split())
    return BACKGROUND if name in ("_background_", "__background__") else name


def name_fault(label: str) -> str | None:
    if len(label) > MAX_NAME_LENGTH:
        return f"is over {MAX_NAME_LENGTH} characters long"
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in class_name(label)):
        return "holds characters that are not text"
    return None


def numbered_classes(count: int) -> tuple[str, ...]:
    """Names for masks that came with none."""
    return (BACKGROUND, "foreground") if count == 2 else tuple(f"class {i}" for i in range(count))


def find_class_file(root: Path, files: Sequence[Path]) -> ClassFile | None:
    """The class file nearest to the top of the data, or else one just above it."""
    inside = [file for file in files if file.name.lower() in CLASS_FILES]
    above = [file for name in CLASS_FILES if (file := root.parent / name).is_file()]
    found = sorted(inside, key=lambda file: len(file.parts)) + above
    return read_class_file(found[0]) if found else None


def read_class_file(path: Path) -> ClassFile:
    """One name a line, each optionally followed by `R G B` or `#rrggbb`."""
    if path.stat().st_size > MAX_CLASS_FILE_BYTES:
        raise InputError(f"{path} is over 1 MB. A class file has one name a line.")
    content = path.read_bytes()
    try:
        lines = content.decode(json.detect_encoding(content)).splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    names: list[str] = []
    ids_by_colour: dict[Colour, int] = {}
    for line in filter(None, map(str.strip, lines)):
        if fault := name_fault(line):
            raise InputError(f"{path} has a line that {fault}. Write one name a line.")
        match = _COLOURED_LINE.fullmatch(line)
        name = class_name(match["name"] if match else line)
        if match:
            red, green, blue = (
                bytes.fromhex(match["hex"])
                if match["hex"]
                else map(int, match.group("r", "g", "b"))
            )
            ids_by_colour[red, green, blue] = IGNORE if name == IGNORE_NAME else len(names)
        if name in names:
            raise InputError(f"{path} lists {name!r} twice. Keep one line for each class.")
        if name != IGNORE_NAME:
            names.append(name)
        if len(names) > MAX_CLASSES:
            raise InputError(f"{path} lists over {MAX_CLASSES} classes. Merge some.")
    if not names:
        raise InputError(f"{path} lists no class. Write one name a line, or delete it.")
    return ClassFile(path, tuple(names), ids_by_colour)


def class_colours(classes: Sequence[str]) -> list[Colour]:
    """Familiar colours for maritime classes, and well-spread hues for the rest."""

    def spread(index: int) -> Colour:
        red, green, blue = (
            round(255 * c) for c in colorsys.hsv_to_rgb(index * 0.618 % 1, 0.7, 0.9)
        )
        return red, green, blue

    return [_FAMILIAR_COLOURS.get(name) or spread(index) for index, name in enumerate(classes)]
