"""Decides what the values and colours of a set of mask files mean.

Most of the files settle each question. A file that disagrees is named, and changes no other.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from data_tools.classes import (
    BACKGROUND,
    IGNORE,
    IGNORE_NAME,
    MASSMIND_CLASSES,
    Colour,
    numbered_classes,
)
from data_tools.formats.class_file import ClassFile
from data_tools.formats.labels import ClassMap, LabelCounts, Source, listing
from data_tools.formats.masks.files import BLEND, MAX_UNLISTED_ID, colour_of, value_of

# With no class list, a value with fewer pixels than this in all files together is a stray.
MIN_CLASS_PIXELS = 16
WHITE = 255
_SEA = {0: "obstacle", 1: "water", 2: "sky"}
# The end of the masks' folder, and the class of each value.
KNOWN_DATA_SETS = {
    "massmind": (r"/segmentation_masks$", dict(enumerate(MASSMIND_CLASSES))),
    "mastr1325": (r"/mastr\d+_masks[^/]*$", _SEA | {4: IGNORE_NAME}),
    "lars": (r"/lars[^/]*/([^/]+/){0,2}semantic_masks$", _SEA),
}

# For each file, the pixels of each mask value.
ValueCounts = dict[Source, Counter[int]]


def decide_classes(counts: LabelCounts, class_file: ClassFile | None) -> ClassMap:
    layout, usual = _known_data_set([source.label for source in counts])
    if usual and not class_file and layout != "massmind":
        class_file = usual
    listed = class_file or usual

    def is_blend(label: str) -> bool:
        is_listed = listed and (
            colour_of(label) in listed.ids_by_colour
            or (listed.states_values and value_of(label) in listed.ids_by_value)
        )
        return label.startswith(BLEND) and not is_listed

    blends = set(filter(is_blend, {label for own in counts.values() for label in own}))
    solid = {
        source: {label: pixels for label, pixels in own.items() if label not in blends}
        for source, own in counts.items()
    }
    decided = _decide(solid, class_file, listed.names if listed else ())
    if soft := [source.label for source, own in counts.items() if len(own) > len(solid[source])]:
        pixels = sum(own[label] for own in counts.values() for label in own if label in blends)
        decided.warnings.append(
            f"{len(soft)} masks have soft edges, whose {pixels:,} blended pixels are ignored: "
            f"{soft[0]}"
        )
    return replace(decided, ids=decided.ids | dict.fromkeys(blends, IGNORE), layout=layout)


def _known_data_set(files: Sequence[Path]) -> tuple[str | None, ClassFile | None]:
    """The name and classes of a public set that comes with no class file."""
    for layout, (folders, names) in KNOWN_DATA_SETS.items():
        if all(re.search(folders, file.parent.as_posix().lower()) for file in files):
            return layout, ClassFile.of(files[0].parent, list(names.values()), list(names))
    return None, None


def _decide(counts: LabelCounts, class_file: ClassFile | None, names: tuple[str, ...]) -> ClassMap:
    table = class_file.ids_by_colour if class_file else {}
    coloured = {file for file, own in counts.items() if None in map(value_of, own)}
    tabled = {file for file, own in counts.items() if table.keys() >= set(map(colour_of, own))}
    # A mask of one value looks the same in every encoding.
    voters = {file for file, own in counts.items() if len(own) > 1} or set(counts)
    if 2 * len(voters & (coloured | tabled)) > len(voters):
        return _by_colour(counts, names, table)
    by_colour = _by_colour({file: counts[file] for file in coloured}, names, table)
    plain = {file: own for file, own in counts.items() if file not in coloured}
    by_value = _by_value(plain, class_file, names)
    ids, faults = by_colour.ids | by_value.ids, by_colour.faults | by_value.faults
    return ClassMap(by_value.classes, ids, faults, by_value.warnings)


def _by_colour(counts: LabelCounts, names: tuple[str, ...], table: dict[Colour, int]) -> ClassMap:
    ids: dict[str, int] = {}
    faults = {}
    for file, own in counts.items():
        ids |= {label: table[colour_of(label)] for label in own if colour_of(label) in table}
        if stray := {f"#{bytes(colour_of(label)).hex()}" for label in own if label not in ids}:
            faults[file] = (
                f"has colours with no class: {listing(stray)}. "
                "Erase them, or list each in classes.txt as `name #rrggbb`."
            )
    if len(names) == 1:
        # Its other colours are ignored, so this is the foreground.
        ids = {label: IGNORE if class_id == IGNORE else 1 for label, class_id in ids.items()}
        names = (BACKGROUND, *names)
    return ClassMap(names, ids, faults)


def _by_value(counts: LabelCounts, class_file: ClassFile | None, names: Sequence[str]) -> ClassMap:
    values = _values(counts)
    faults = _palette_faults(counts, len(names))
    held: ValueCounts = {file: Counter() for file in counts if file not in faults}
    for file, own in held.items():
        for label, pixels in counts[file].items():
            own[values[label]] += pixels
    white = {file for file, own in held.items() if WHITE in own and own.keys() <= {0, WHITE}}
    states_white = class_file and WHITE in class_file.ids_by_value
    ignoring = sum(WHITE in own for own in held.values()) - len(white)
    may_be_binary = not states_white and not (class_file and len(names) > 2)
    is_binary = may_be_binary and len(white) >= max(ignoring, 1)
    if is_binary:
        faults |= _binary_faults(held, white)
        held = {file: own for file, own in held.items() if file not in faults}
        is_binary = bool(white & held.keys())
    if is_binary and not class_file:
        names = ()
    ids = dict(class_file.ids_by_value) if class_file else {}
    if len(names) == 1:
        names, ids = (BACKGROUND, *names), _after_background(ids, class_file)
    if not class_file:
        names = names or numbered_classes(_largest_id(held) + 1)
        ids = dict(enumerate(range(len(names))))
    ids.setdefault(WHITE, ids.get(1, 1) if is_binary else IGNORE)
    for file, own in held.items():
        if stray := {str(value) for value in own if value not in ids}:
            faults[file] = (
                f"has stray values: {listing(stray)}. Export it unsmoothed, or list every class "
                "in classes.txt, where a line such as `4 __ignore__` ignores a value."
            )
    warnings = [] if class_file else _unused_ids(held, names)
    if white and not is_binary and not states_white and (len(names) == 2 or len(white) > ignoring):
        warnings.append(
            f"{len(white)} masks hold only 0 and 255, and 255 is ignored, as in the others: "
            f"{min(source.label for source in white)}"
        )
    by_label = {label: ids[value] for label, value in values.items() if value in ids}
    return ClassMap(tuple(names), by_label, faults, warnings)


def _after_background(ids: dict[int, int], class_file: ClassFile | None) -> dict[int, int]:
    """A lone class is the foreground."""
    shift = 0 if class_file and class_file.states_values else 1
    own = {value + shift: 1 for value, class_id in ids.items() if class_id != IGNORE}
    return {**ids, 0: 0, **own}


def _binary_faults(held: ValueCounts, white: set[Source]) -> dict[Source, str]:
    """Masks of 0/1 and of 0/255 mean the same. Beside masks of more values, the fewer are odd."""
    numbered = {file for file, own in held.items() if file not in white and own.keys() - {0}}
    richer = {file for file in numbered if held[file].keys() - {0, 1}}
    fix = "Save all alike, or state in classes.txt `255 __ignore__` or `255 NAME`."
    if len(richer) > len(white):
        return dict.fromkeys(white, f"holds only 0 and 255, and other masks hold class ids. {fix}")
    faults = {
        file: f"has stray values: {listing(set(map(str, held[file].keys() - {0, WHITE})))}, "
        f"and {len(white)} other masks hold only 0 and 255. {fix}"
        for file in richer
    }
    if len(numbered) > len(white):
        blank = (file for file in white if 0 not in held[file])
        faults |= dict.fromkeys(blank, f"is all 255, and most other masks hold 0 and 1. {fix}")
    return faults


def _largest_id(held: ValueCounts) -> int:
    pixels: Counter[int] = Counter()
    for own in held.values():
        pixels.update(own)
    real = (value for value, count in pixels.items() if count >= MIN_CLASS_PIXELS)
    return max([1, *(value for value in real if value <= MAX_UNLISTED_ID)])


def _unused_ids(held: ValueCounts, names: Sequence[str]) -> list[str]:
    unused = set(range(1, len(names) - 1)).difference(*held.values())
    if not unused or names != numbered_classes(len(names)):
        return []
    last = len(names) - 1
    return [
        f"No mask uses id {listing(set(map(str, unused)))}, yet {last} is read as a class. If it "
        f"means unsure, name the classes in classes.txt and add the line `{last} __ignore__`"
    ]


def _values(counts: LabelCounts) -> dict[str, int]:
    """Palette indices are mask values, unless a PNG optimiser made the palette from grey levels."""
    stored = {label: value_of(label) or 0 for own in counts.values() for label in own}
    greys = {label for own in counts.values() if _is_grey(own) for label in own}
    levels = {label: colour_of(label)[0] for label in greys}
    like_ids = all(level <= MAX_UNLISTED_ID or level == WHITE for level in levels.values())
    consistent = len({stored[label] for label in greys}) == len(greys) == len(set(levels.values()))
    return stored | levels if like_ids or not consistent else stored


def _palette_faults(counts: LabelCounts, classes: int) -> dict[Source, str]:
    """Optimisers and editors reorder a palette, and its indices then mean nothing."""
    palettes = {file: own for file, own in counts.items() if not _is_grey(own)}
    ranked = [
        label for label, _ in Counter(x for own in palettes.values() for x in own).most_common()
    ]
    usual_index = {colour_of(label): value_of(label) for label in reversed(ranked)}
    usual_colour = {value_of(label): colour_of(label) for label in reversed(ranked)}
    # Tools may show one id in different colours, if no listed class is left without an id.
    recolouring = 0 < classes <= len(usual_colour)

    def is_odd(label: str) -> bool:
        index, colour = value_of(label), colour_of(label)
        return usual_index[colour] != index or (usual_colour[index] != colour and not recolouring)

    fault = (
        "has another palette than most masks, so its indices may mean other classes. "
        "List each class in classes.txt as `name #rrggbb`."
    )
    return {file: fault for file, own in palettes.items() if any(map(is_odd, own))}


def _is_grey(labels: Mapping[str, int]) -> bool:
    return all(len(set(colour_of(label))) == 1 for label in labels)
