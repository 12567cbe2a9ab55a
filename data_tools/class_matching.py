"""Brings the classes of several data sets into one list, so that each teaches only what it knows.

A set's `background`, or its `not X`, is a catch-all: it stands for every class that the set does
not label. Beside a set with obstacle, water and sky, `not water` is "obstacle or sky".
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from data_tools.classes import BACKGROUND, IGNORE_NAME, class_name, name_fault
from data_tools.errors import InputError

NEGATION = "not "


@dataclass(frozen=True)
class LabelSet:
    """Frames that were labelled together, with one list of `classes`."""

    name: str
    classes: tuple[str, ...]

    @property
    def catch_all(self) -> str | None:
        return next(filter(is_catch_all, self.classes), None)

    def unlabelled(self, classes: Sequence[str]) -> tuple[int, ...]:
        """The ids among `classes` that the catch-all may be."""
        if not self.catch_all:
            return ()
        excluded = {*self.classes, self.catch_all.removeprefix(NEGATION)}
        return tuple(
            index
            for index, name in enumerate(classes)
            if name == self.catch_all or name not in excluded
        )

    def describe(self, classes: Sequence[str]) -> str:
        rest = " or ".join(classes[index] for index in self.unlabelled(classes))
        meanings = (
            f"{name} (= {rest})" if name == self.catch_all and rest != name else name
            for name in self.classes
        )
        return f"Classes: {', '.join(meanings)}."


def is_catch_all(name: str) -> bool:
    return name == BACKGROUND or name.startswith(NEGATION)


def merged_classes(sets: Sequence[LabelSet]) -> tuple[str, ...]:
    """A catch-all stays a class only where the named classes cannot cover its frames."""
    names = list(dict.fromkeys(name for one in sets for name in one.classes))
    catch_alls = {one.catch_all for one in sets}
    dropped = set(catch_alls)
    if None not in catch_alls:
        dropped.remove(BACKGROUND if BACKGROUND in catch_alls else sets[0].catch_all)
    for one in sets:
        if not one.unlabelled([name for name in names if name not in dropped]):
            dropped.discard(one.catch_all)
    kept = [name for name in names if name not in dropped]
    # A lone set keeps its order. Otherwise id 0 is the background, which overlays leave clear.
    return tuple(kept if len(sets) == 1 else sorted(kept, key=BACKGROUND.__ne__))


def checked_changes(changes: Mapping[str, str] | None) -> dict[str, str]:
    """A user's new names by old name, in their usual spelling."""
    spelt = {class_name(old): class_name(new) for old, new in (changes or {}).items()}
    for old in (old for old, new in spelt.items() if not new or name_fault(new)):
        raise InputError(f"The class {old!r} needs a new name, or `ignore`.")
    return {old: IGNORE_NAME if new == "ignore" else new for old, new in spelt.items()}
