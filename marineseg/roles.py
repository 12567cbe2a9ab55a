"""What each class means at sea, judged by its name."""

from collections.abc import Sequence
from dataclasses import dataclass

from data_tools.classes import BACKGROUND

WATER = {"water", "sea"}
NEUTRAL = {"sky", "self"}
STATIC = {BACKGROUND, "bridge", "land", "coast", "shore", "pier", "static obstacle"}


@dataclass(frozen=True)
class Roles:
    """Class ids by role. Any class with no other role is made of objects."""

    water: list[int]
    static: list[int]
    objects: list[int]
    has_water: bool


def class_roles(classes: Sequence[str]) -> Roles:
    """Where no class is water, the background stands in for it."""
    has_water = bool(WATER & set(classes))
    water = WATER if has_water else {BACKGROUND}

    def ids(names: set[str]) -> list[int]:
        return [index for index, name in enumerate(classes) if name in names]

    objects = set(classes) - water - NEUTRAL - STATIC
    return Roles(ids(water), ids(STATIC - water), ids(objects), has_water)
