"""The split that a data set's owner made, as folders or as lists of names."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

from data_tools.formats.folders import split_in_name, split_of
from data_tools.formats.labels import Findings, Source

LIST_SUFFIXES = (".txt", ".lst", ".list")
# A frame in several lists, such as `trainval` and `val`, belongs to the most held-out one.
PRECEDENCE = ("train", "val", "test")


def given_splits(
    root: Path, files: Sequence[Path], sources: Sequence[Source], findings: Findings
) -> dict[Source, str]:
    """The split of each source that has one. A list outranks a folder."""
    splits = {}
    for source in sources:
        inside = (file for file in (source.image, source.label) if file.is_relative_to(root))
        folders = (folder for file in inside for folder in file.parts[len(root.parts) : -1])
        if split := source.split or next(filter(None, map(split_of, folders)), None):
            splits[source] = split
    lists = _split_lists(files, sources)
    index = _index(sources) if lists else {}
    for split in PRECEDENCE:
        for file in lists.get(split, ()):
            listed = _listed(file, index)
            splits |= dict.fromkeys(listed, split)
            if not listed:
                findings.warnings.append(f"{file} names no labelled frame, so it is not used")
    return splits


def _split_lists(files: Sequence[Path], sources: Sequence[Source]) -> dict[str, list[Path]]:
    stems = {source.image.stem for source in sources}
    lists = defaultdict(list)
    for file in files:
        if file.suffix.lower() in LIST_SUFFIXES and file.stem not in stems:
            # VOC keeps the lists of its other tasks beside those for segmentation.
            other_task = file.parent.name in ("Main", "Layout", "Action") and any(
                file.parent.with_name("Segmentation").glob("*.txt")
            )
            if (split := split_in_name(file.stem)) and not other_task:
                lists[split].append(file)
    return lists


def _index(sources: Sequence[Source]) -> dict[tuple[str, ...], list[Source]]:
    """By each tail of the image's path, less its suffix, and by the name of its clip's folder."""
    index = defaultdict(list)
    for source in sources:
        parts = tuple(part.lower() for part in source.image.with_suffix("").parts)
        tails = [parts[start:] for start in range(len(parts))]
        for key in {*tails, (source.label.stem.lower(),), (parts[-2], "")}:
            index[key].append(source)
    return index


def _listed(file: Path, index: dict[tuple[str, ...], list[Source]]) -> list[Source]:
    content = file.read_bytes()
    lines = content.decode(json.detect_encoding(content), "replace").lower().splitlines()
    named = [
        source
        for line in filter(None, map(str.strip, lines))
        for source in next((index[key] for key in _keys(line) if key in index), [])
    ]
    # Two data sets in one folder may use the same names, and a list speaks for the nearer.
    for folder in file.parents:
        if nearest := [source for source in named if source.image.is_relative_to(folder)]:
            return nearest
    return []


def _keys(line: str) -> Iterator[tuple[str, ...]]:
    """What a line may mean, the most exact first. It may also name the frame's mask."""
    for entry in (line, re.split(r"[\s,;]+", line)[0]):
        # A Windows path splits at both kinds of slash.
        *folders, name = PureWindowsPath(entry).parts or ("",)
        for start in range(len(folders) + 1):
            yield *folders[start:], name
            yield *folders[start:], name.rpartition(".")[0]
        yield name, ""
