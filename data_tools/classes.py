"""Class names and their colours."""

import colorsys
import unicodedata
from collections.abc import Sequence

from blocks_tf import IGNORE as IGNORE

MAX_CLASSES = 255
MAX_NAME_LENGTH = 200
BACKGROUND, FOREGROUND = "background", "foreground"
IGNORE_NAME = "__ignore__"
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
    return (BACKGROUND, FOREGROUND) if count == 2 else tuple(f"class {i}" for i in range(count))


def class_colours(classes: Sequence[str]) -> list[Colour]:
    """Familiar colours for maritime classes, and well-spread hues for the rest."""

    def spread(index: int) -> Colour:
        red, green, blue = (
            round(255 * c) for c in colorsys.hsv_to_rgb(index * 0.618 % 1, 0.7, 0.9)
        )
        return red, green, blue

    return [_FAMILIAR_COLOURS.get(name) or spread(index) for index, name in enumerate(classes)]
