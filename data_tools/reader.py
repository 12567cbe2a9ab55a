"""Opens a folder or archive of labelled frames: recognises its layout, and checks every file."""

import os
from collections.abc import Sequence
from pathlib import Path

from natsort import natsorted

from data_tools import labelme, labelme_files, mask_folders, masks
from data_tools.classes import MASSMIND_CLASSES, find_class_file
from data_tools.dataset import Dataset, Frame
from data_tools.errors import InputError, refuse
from data_tools.files import is_image, locate
from data_tools.labels import Findings, Meaning, Source
from data_tools.survey import Survey, survey_all

SIMULATED_MARKER = "SIMULATED.txt"
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
LISTED_MARKS = 12


def open_dataset(path: str | os.PathLike[str], strict: bool = True) -> Dataset:
    """Opens labelMe files, images with masks, or MassMIND, as folders or zip archives.

    Raises `InputError` naming every bad file. With `strict` off, bad files are left out and
    listed in the result's `findings`.
    """
    path = Path(path).expanduser().resolve()
    root, files = locate(path)
    findings = Findings()
    sources = labelme_files.find_sources(files, findings)
    layout = "labelme"
    if not sources and not findings.problems:
        sources = mask_folders.find_sources(root, files, findings)
        layout = "massmind" if mask_folders.is_massmind(sources) else "masks"
    if not sources and not findings.problems:
        raise InputError(
            f"{path} holds no labelled frame. It needs labelMe files beside their images, "
            "or the folders images/ and masks/."
        )
    _count_unlabelled(files, sources, findings)
    surveys = survey_all(root, sources, findings)
    marks = {mark for survey in surveys.values() for mark in survey.pixels}
    class_file = find_class_file(root, files)
    if layout == "labelme":
        meaning = labelme.decide_classes(marks, class_file)
    else:
        usual = MASSMIND_CLASSES if layout == "massmind" else ()
        meaning = masks.decide_classes(marks, class_file, usual)
    listed = _listed_splits(files)
    frames = []
    for source, survey in surveys.items():
        findings.warnings += [f"{source.label}: {warning}" for warning in survey.warnings]
        if fault := _fault(survey, meaning, layout):
            findings.problems.append(f"{source.label}: has {fault}")
            continue
        name = (source.image if source.image.is_relative_to(root) else source.label).relative_to(
            root
        )
        split = listed.get(name.stem) or _folder_split(name, source.label.relative_to(root))
        frames.append(Frame(name.as_posix(), source, survey, split))
    if any(frame.split == "train" for frame in frames):
        findings.warnings += [
            f"{frame.name} is in no split folder, and is left out"
            for frame in frames
            if not frame.split
        ]
    if strict:
        refuse(findings.problems)
    simulated = any((folder / SIMULATED_MARKER).exists() for folder in (root, *root.parents[:2]))
    return Dataset(
        path, layout, tuple(frames), meaning.classes, meaning.ids_by_mark, findings, simulated
    )


def _count_unlabelled(files: Sequence[Path], sources: Sequence[Source], findings: Findings) -> None:
    used = {file for source in sources for file in (source.image, source.label)}
    if spare := [file for file in files if is_image(file) and file not in used]:
        findings.warnings.append(f"{len(spare)} images have no labels and are left out: {spare[0]}")


def _fault(survey: Survey, meaning: Meaning, layout: str) -> str | None:
    stray = [mark for mark in survey.pixels if mark in meaning.faults]
    if not stray:
        return None
    shown = natsorted(stray if layout == "labelme" else map(masks.describe, stray))
    more = f" and {len(shown) - LISTED_MARKS} more" if len(shown) > LISTED_MARKS else ""
    return meaning.faults[stray[0]].replace("{}", ", ".join(shown[:LISTED_MARKS]) + more)


def _folder_split(*paths: Path) -> str | None:
    folders = (folder.lower() for path in paths for folder in path.parts[:-1])
    return next((SPLIT_NAMES[folder] for folder in folders if folder in SPLIT_NAMES), None)


def _listed_splits(files: Sequence[Path]) -> dict[str, str]:
    """The splits of VOC's layout: ImageSets/Segmentation/train.txt and its like."""
    splits: dict[str, str] = {}
    for file in files:
        if file.parent.name == "Segmentation" and file.stem in SPLIT_NAMES:
            stems = filter(None, map(str.strip, file.read_text("utf-8-sig").splitlines()))
            splits |= dict.fromkeys(stems, SPLIT_NAMES[file.stem])
    return splits
