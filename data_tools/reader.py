"""Opens folders or archives of labelled frames: recognises their layout, and checks every file."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from data_tools.class_matching import LabelSet, checked_changes, merged_classes
from data_tools.classes import (
    BACKGROUND,
    FOREGROUND,
    IGNORE,
    IGNORE_NAME,
    MAX_CLASSES,
    numbered_classes,
)
from data_tools.dataset import Dataset, Frame
from data_tools.errors import InputError, refuse
from data_tools.files import Paths, as_paths, distinct_names, is_image, locate
from data_tools.formats import LABEL_FORMATS
from data_tools.formats.class_file import ClassFile, class_files_for
from data_tools.formats.folders import is_structural
from data_tools.formats.given_splits import given_splits
from data_tools.formats.labels import Findings, Source
from data_tools.formats.masks.pairing import is_by_product
from data_tools.formats.unknown import describe_unknown
from data_tools.statistics import measure_frames

SIMULATED_MARKER = "SIMULATED.txt"


@dataclass(frozen=True)
class _Group:
    """Frames of one format that share a class file. `folder` is that file's own data set."""

    layout: str
    folder: str
    classes: tuple[str, ...]
    names: dict[str, str]
    frames: list[Frame]

    def renamed(self, new_names: Mapping[str, str]) -> "_Group":
        listed = dict.fromkeys(new_names.get(name, name) for name in self.classes)
        return replace(
            self,
            classes=tuple(name for name in listed if name != IGNORE_NAME),
            names={label: new_names.get(name, name) for label, name in self.names.items()},
        )


def open_dataset(
    path: Paths, strict: bool = True, classes: Mapping[str, str] | None = None
) -> Dataset:
    """Opens labelled frames in any known format, as folders or zip archives.

    Raises `InputError` naming every bad file.

    Args:
        path: One path or several, whose classes are matched by name.
        strict: If false, bad files are left out and listed in the result's `findings`.
        classes: A new name, or "ignore", for some classes. Two with one name are merged.

    >>> dataset = data_tools.open_dataset("frames")
    >>> image, mask = dataset[0]
    >>> dataset.classes, image.shape, mask.shape
    (('obstacle', 'water', 'sky'), (64, 96, 3), (64, 96))
    """
    paths, findings, changes = as_paths(path), Findings(), checked_changes(classes)
    for inner, outer in ((a, b) for a in paths for b in paths if b in a.parents and a.is_dir()):
        raise InputError(f"{inner} lies inside {outer}, so it would be read twice. Give one.")
    located = dict(zip(distinct_names(paths), map(locate, paths), strict=True))
    read = [
        (name, group)
        for one, (name, (root, files)) in zip(paths, located.items(), strict=True)
        for group in _read_groups(one, root, files, findings)
    ]
    if strict:
        refuse(findings.problems)
    origins, groups = [name for name, _ in read], _named([group for _, group in read], changes)
    sets, set_ids = _label_sets(origins, groups)
    order = {file: n for n, file in enumerate(f for _, files in located.values() for f in files)}
    frames = [
        replace(frame, name=f"{name}/" * (len(paths) > 1) + frame.name, group=number, set_id=set_id)
        for number, (name, group, set_id) in enumerate(zip(origins, groups, set_ids, strict=True))
        for frame in group.frames
    ]
    frames.sort(key=lambda frame: order.get(frame.source.image, order[frame.source.label]))
    merged = merged_classes(sets) if sets else ()
    if len(merged) + len(sets) * (len(sets) > 1) > MAX_CLASSES:
        raise InputError(f"The data has over {MAX_CLASSES} classes and sets. Merge some.")
    folders = (up for root, _ in located.values() for up in (root, *root.parents[:2]))
    return Dataset(
        tuple(paths),
        " and ".join(dict.fromkeys(group.layout for group in groups)) or "unknown",
        tuple(frames),
        merged or numbered_classes(2),
        sets,
        tuple(group.names for group in groups),
        findings,
        simulated=any((folder / SIMULATED_MARKER).exists() for folder in folders),
    )


def _read_groups(
    path: Path, root: Path, files: Sequence[Path], findings: Findings
) -> Iterator[_Group]:
    sources = _find_sources(path, root, files, findings)
    measured = measure_frames(root, sources, findings)
    splits = given_splits(root, files, sources, findings)
    plain = [source for source in measured if not source.class_file]
    nearest = dict(zip(plain, class_files_for(root, files, [s.label for s in plain]), strict=True))
    members: dict[tuple[str, ClassFile | None], list[Frame]] = defaultdict(list)
    for source, statistics in measured.items():
        findings.warnings += [f"{source.label}: {warning}" for warning in statistics.warnings]
        named = source.image if source.image.is_relative_to(root) else source.label
        frame = Frame(named.relative_to(root).as_posix(), source, statistics, splits.get(source))
        members[source.format, source.class_file or nearest[source]].append(frame)
    for (layout, class_file), frames in members.items():
        counts = {frame.source: frame.statistics.pixels for frame in frames}
        class_map = LABEL_FORMATS[layout].decide_classes(counts, class_file)
        classes, faults = class_map.classes, class_map.faults
        findings.problems += [f"{one.label}: {faults[one]}" for one in counts if one in faults]
        findings.warnings += class_map.warnings
        if any(frame.split == "train" for frame in frames):
            unplaced = (frame.name for frame in frames if not frame.split)
            findings.warnings += [f"{name} is in no split, and is left out" for name in unplaced]
        above = class_file.path.parts[len(root.parts) : -1] if class_file else ()
        yield _Group(
            class_map.layout or layout,
            "/".join(itertools.takewhile(lambda name: not is_structural(name), above)),
            classes,
            {x: IGNORE_NAME if i == IGNORE else classes[i] for x, i in class_map.ids.items()},
            [frame for frame in frames if frame.source not in faults],
        )


def _find_sources(
    path: Path, root: Path, files: Sequence[Path], findings: Findings
) -> list[Source]:
    before, spare = len(findings.problems), list(filter(is_image, files))
    sources: list[Source] = []
    for label_format in LABEL_FORMATS.values():
        if spare or not sources:
            labelled = {source.image for source in sources}
            sources += label_format.find_sources(root, files, labelled, findings)
            used = {file for source in sources for file in (source.image, source.label)}
            spare = [file for file in spare if file not in used]
    if not sources and len(findings.problems) == before:
        raise InputError(describe_unknown(path, root, files))
    if spare := [file for file in spare if not is_by_product(root, file)]:
        findings.warnings.append(f"{len(spare)} images have no labels, such as {spare[0]}")
        findings.unlabelled += [(root, file) for file in spare]
    return sources


def _named(groups: Sequence[_Group], changes: Mapping[str, str]) -> list[_Group]:
    """With the user's changes, and with the others' names for masks that came with none."""
    listed = list(dict.fromkeys(name for group in groups for name in group.classes))
    for old in changes.keys() - set(listed) if listed else ():
        raise InputError(f"There is no class {old!r}. The classes are: {', '.join(listed)}.")
    groups = [group.renamed(changes) for group in groups]
    unnamed = [one for one in groups if one.classes == numbered_classes(len(one.classes))]
    named = [group for group in groups if not any(group is one for one in unnamed)]
    classes = list(dict.fromkeys(name for one in named or groups[:1] for name in one.classes))
    if len(classes) == 2 and BACKGROUND in classes:
        # A foreground can only be the one class that is not the background.
        foreground = {FOREGROUND: next(name for name in classes if name != BACKGROUND)}
        groups = [group.renamed(foreground) for group in groups]
    for group in groups:
        if group.frames and not set(group.classes) <= set(classes):
            raise InputError(
                f"The masks in {group.frames[0].source.label.parent} have no class names, so they "
                f"cannot be matched with the rest ({', '.join(classes)}). Give them a classes.txt."
            )
    return groups


def _label_sets(
    origins: Sequence[str], groups: Sequence[_Group]
) -> tuple[tuple[LabelSet, ...], list[int]]:
    """The sets, and the set of each group. Within one path, folders with one list are one set."""
    keys = [(name, one.folder, one.layout) for name, one in zip(origins, groups, strict=True)]
    lists: dict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
    for key, group in zip(keys, groups, strict=True):
        lists[key] |= dict.fromkeys(group.classes)
    firsts: dict[tuple[str, frozenset[str]], tuple[str, str, str]] = {}
    owners = [firsts.setdefault((key[0], frozenset(lists[key])), key) for key in keys]
    distinct = list(firsts.values())

    def name(key: tuple[str, str, str]) -> str:
        origin, folder, layout = key
        is_alone = sum(other[0] == origin for other in distinct) == 1
        has_namesake = sum(other[:2] == key[:2] for other in distinct) > 1
        return (
            origin if is_alone else f"{origin}/{folder}".strip("/") + f" ({layout})" * has_namesake
        )

    sets = tuple(LabelSet(name(key), tuple(lists[key])) for key in distinct)
    return sets, list(map(distinct.index, owners))
