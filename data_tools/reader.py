"""Opens folders or archives of labelled frames: recognises their layout, and checks every file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from data_tools.classes import BACKGROUND, MAX_CLASSES, numbered_classes
from data_tools.dataset import Dataset, Frame, renumbered
from data_tools.errors import InputError, refuse
from data_tools.files import Paths, as_paths, distinct_names, is_image, locate
from data_tools.formats import LABEL_FORMATS
from data_tools.formats.class_file import ClassFile, class_files_for
from data_tools.formats.given_splits import given_splits
from data_tools.formats.labels import ClassMap, Findings, Source
from data_tools.statistics import measure_frames

SIMULATED_MARKER = "SIMULATED.txt"


@dataclass(frozen=True)
class _Group:
    """Frames of one layout that share a class file."""

    layout: str
    class_map: ClassMap
    frames: list[Frame]


def open_dataset(path: Paths, strict: bool = True) -> Dataset:
    """Opens labelMe files, images with masks, or MassMIND, as folders or zip archives.

    Several paths make one data set, with classes matched by name. Raises `InputError` naming every
    bad file. With `strict` off, bad files are left out and listed in the result's `findings`.

    >>> dataset = data_tools.open_dataset("frames")
    >>> image, mask = dataset[0]
    >>> dataset.classes, image.shape, mask.shape
    (('obstacle', 'water', 'sky'), (64, 96, 3), (64, 96))
    """
    paths, findings = as_paths(path), Findings()
    for inner, outer in ((a, b) for a in paths for b in paths if b in a.parents and a.is_dir()):
        raise InputError(f"{inner} lies inside {outer}, so it would be read twice. Give one.")
    groups: list[_Group] = []
    frames: list[Frame] = []
    simulated = False
    for origin, (one, name) in enumerate(zip(paths, distinct_names(paths), strict=True)):
        root, files = locate(one)
        simulated |= any((up / SIMULATED_MARKER).exists() for up in (root, *root.parents[:2]))
        prefix, own = f"{name}/" * (len(paths) > 1), []
        for group in _read_groups(one, root, files, findings):
            own += [
                replace(frame, name=prefix + frame.name, group=len(groups), origin=origin)
                for frame in group.frames
            ]
            groups.append(group)
        order = {file: place for place, file in enumerate(files)}
        frames += sorted(own, key=lambda f: order.get(f.source.image, order[f.source.label]))
    if strict:
        refuse(findings.problems)
    classes, class_ids = _merge_classes(groups)
    layout = " and ".join(dict.fromkeys(group.layout for group in groups)) or "unknown"
    return Dataset(tuple(paths), layout, tuple(frames), classes, class_ids, findings, simulated)


def _read_groups(
    path: Path, root: Path, files: Sequence[Path], findings: Findings
) -> Iterator[_Group]:
    sources = _find_sources(path, root, files, findings)
    used = {file for source in sources for file in (source.image, source.label)}
    if spare := [file for file in files if is_image(file) and file not in used]:
        findings.warnings.append(f"{len(spare)} images have no labels and are left out: {spare[0]}")
    measured = measure_frames(root, sources, findings)
    splits = given_splits(root, files, sources, findings)
    class_files = class_files_for(root, files, [source.label for source in measured])
    members: dict[tuple[str, ClassFile | None], list[Frame]] = defaultdict(list)
    for (source, statistics), class_file in zip(measured.items(), class_files, strict=True):
        findings.warnings += [f"{source.label}: {warning}" for warning in statistics.warnings]
        named = source.image if source.image.is_relative_to(root) else source.label
        frame = Frame(named.relative_to(root).as_posix(), source, statistics, splits.get(source))
        members[source.format, class_file].append(frame)
    for (layout, class_file), frames in members.items():
        counts = {frame.source.label: frame.statistics.pixels for frame in frames}
        class_map = LABEL_FORMATS[layout].decide_classes(counts, class_file)
        faults = class_map.faults
        findings.problems += [f"{file}: {faults[file]}" for file in counts if file in faults]
        findings.warnings += class_map.warnings
        if any(frame.split == "train" for frame in frames):
            unplaced = (frame.name for frame in frames if not frame.split)
            findings.warnings += [f"{name} is in no split, and is left out" for name in unplaced]
        yield _Group(
            class_map.layout or layout,
            class_map,
            [f for f in frames if f.source.label not in faults],
        )


def _find_sources(
    path: Path, root: Path, files: Sequence[Path], findings: Findings
) -> list[Source]:
    before = len(findings.problems)
    sources: list[Source] = []
    for label_format in LABEL_FORMATS.values():
        sources += label_format.find_sources(root, files, {one.image for one in sources}, findings)
    if not sources and len(findings.problems) == before:
        raise InputError(
            f"{path} holds no labelled frame. It needs labelMe files beside their images, "
            "or the folders images/ and masks/."
        )
    return sources


def _merge_classes(groups: Sequence[_Group]) -> tuple[tuple[str, ...], tuple[dict[str, int], ...]]:
    """All groups' classes by name, and each group's class ids among them."""
    lists = [group.class_map.classes for group in groups]
    named = [names for names in lists if names and names != numbered_classes(len(names))]
    classes = tuple(dict.fromkeys(name for names in named or lists[:1] for name in names))
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The data has over {MAX_CLASSES} classes. Merge some.")
    class_ids = []
    for group, names in zip(groups, lists, strict=True):
        if len(names) == len(classes) == 2 and names not in named and BACKGROUND in classes:
            # A foreground can only be the one class that is not the background.
            names = tuple(sorted(classes, key=BACKGROUND.__ne__))
        if group.frames and names not in named and set(names) != set(classes):
            raise InputError(
                f"The masks in {group.frames[0].source.label.parent} have no class names, so they "
                f"cannot be matched with the rest ({', '.join(classes)}). Give them a classes.txt."
            )
        new_ids = {old: classes.index(name) for old, name in enumerate(names) if name in classes}
        class_ids.append(renumbered(group.class_map.ids, new_ids))
    return classes or numbered_classes(2), tuple(class_ids)
