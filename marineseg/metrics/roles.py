"""What each class means at sea: as the user states, or else as its name and its regions suggest."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from data_tools import Dataset, InputError
from data_tools.classes import BACKGROUND, class_name

StatedRole = Literal["water", "sky", "static", "self", "object"]
Role = Literal[StatedRole, "unknown"]

# A name has one of these roles only if all of its words do: a sea wall is not water.
_WORDS: dict[Role, set[str]] = {
    "water": {"water", "sea", "seawater", "ocean", "river", "lake", "canal", "wave", "wake"}
    | {"水", "水面", "水域", "海", "海面", "海水", "河", "河流", "湖"},
    "sky": {"sky", "cloud", "天", "天空"},
    "self": {"self", "own boat", "own ship", "ego"},
    "static": {"bridge", "land", "coast", "shore", "pier", "quay", "dock", "bank", "river bank"}
    | {"static obstacle", "not water", "non water", "陆地", "岸"},
}
_QUALIFIERS = {"surface", "area", "region", "open", "body", "line"}
_OBJECT_WORDS = {"obstacle", "ship", "boat", "vessel", "buoy", "kayak", "person", "swimmer", "船"}
# A region this wide, as a share of its frame, is more likely water, sky or shore than an object.
FULL_WIDTH = 0.95


@dataclass(frozen=True)
class Roles:
    """The role of each class, by id. `has_water` is false where the background stands in for it."""

    classes: tuple[str, ...]
    by_class: tuple[Role, ...]
    has_water: bool

    def ids(self, *roles: Role) -> list[int]:
        return [index for index, role in enumerate(self.by_class) if role in roles]

    @property
    def are_known(self) -> bool:
        """Whether obstacles can be told from water, which every obstacle score rests on."""
        return _are_known(self.by_class)

    @property
    def by_name(self) -> dict[str, Role]:
        return dict(zip(self.classes, self.by_class, strict=True))


def describe_roles(roles: Mapping[str, Role]) -> str:
    listed = ", ".join(f"{name}={role}" for name, role in roles.items())
    advice = " Objects cannot be scored until you state them, as in --role NAME=water."
    return f"Roles: {listed}.{'' if _are_known(roles.values()) else advice}"


def _are_known(roles: Collection[Role]) -> bool:
    return "water" in roles and "unknown" not in roles


def class_roles(classes: Sequence[str], decided: Mapping[str, Role] | None = None) -> Roles:
    """`decided` outranks the names. A class that neither places is made of objects."""
    roles = {name: (decided or {}).get(name) or _role_by_name(name) for name in classes}
    has_water = "water" in roles.values()
    if BACKGROUND in roles and not roles[BACKGROUND]:
        roles[BACKGROUND] = "static" if has_water or "unknown" in roles.values() else "water"
    return Roles(tuple(classes), tuple(role or "object" for role in roles.values()), has_water)


def stated_roles(classes: Sequence[str], stated: Mapping[str, str] | None) -> dict[str, Role]:
    """A user's roles, checked."""
    roles: dict[str, Role] = {}
    for name, role in (stated or {}).items():
        if class_name(name) not in classes:
            raise InputError(f"There is no class {name!r}. The classes are: {', '.join(classes)}.")
        if role not in get_args(StatedRole):
            known = ", ".join(get_args(StatedRole))
            raise InputError(f"There is no role {role!r}. Give --role {name}= one of: {known}.")
        roles[class_name(name)] = role  # type: ignore[assignment]
    return roles


def decide_roles(dataset: Dataset, decided: Mapping[str, Role]) -> dict[str, Role]:
    """Adds, as unknown, each class with no telling name that mostly spans its frames."""
    spans = defaultdict(list)
    for frame in dataset.frames:
        boxes = dataset.boxes(frame)
        wide = {class_id for class_id, box in boxes if box[2] >= FULL_WIDTH * frame.size[1]}
        for class_id in {class_id for class_id, _ in boxes}:
            spans[dataset.classes[class_id]].append(class_id in wide)
    unknown: dict[str, Role] = {
        name: "unknown"
        for name, is_wide in spans.items()
        if 2 * sum(is_wide) > len(is_wide) and name != BACKGROUND and not _role_by_name(name)
    }
    return unknown | {name: role for name, role in decided.items() if name in dataset.classes}


def _role_by_name(name: str) -> Role | None:
    words = [word.removesuffix("s") for word in re.split(r"[\W_]+", name) if word]
    telling = {word for word in words if word not in _QUALIFIERS}
    for role, known in _WORDS.items():
        if " ".join(words) in known or (telling and telling <= known):
            return role
    return "object" if telling & _OBJECT_WORDS else None
