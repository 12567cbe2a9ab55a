"""Finds which image each mask belongs to, in the layouts that people use."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from data_tools.files import is_image
from data_tools.formats.folders import holds_masks, place_of
from data_tools.formats.labels import Findings, Source
from data_tools.formats.masks.files import is_ours

# Instance masks and pictures for the eye, which come beside the real masks.
OTHER_FOLDERS = re.compile(r"segmentationobject.*|.*visualization|instance_masks")
MASK_SUFFIX = re.compile(r"m|[-_. ]?(masks?|labels?|annotations?|seg|segmentation|gt|m)")


def find_sources(
    root: Path, files: Sequence[Path], labelled: Collection[Path], findings: Findings
) -> list[Source]:
    """Pairs masks with their images, other than those that are `labelled` in another format."""
    if labelled:
        # Beside labels of another format, the masks that marineseg wrote are predictions.
        files = [file for file in files if file.suffix != ".png" or not is_ours(file)]
    folders = {file: _folders(root, file) for file in files if is_image(file)}
    pictures = [file for file in folders if not any(map(OTHER_FOLDERS.fullmatch, folders[file]))]
    unlabelled = [file for file in pictures if file not in labelled]
    # Unlabelled frames among labelMe files are no masks, whatever their folder is called.
    beside_labelled = {file.parent for file in labelled}
    filed = {
        file
        for file in unlabelled
        if any(map(holds_masks, folders[file])) and file.parent not in beside_labelled
    }
    images: dict[str, list[Path]] = defaultdict(list)
    for file in pictures:
        if file not in filed:
            images[file.stem.lower()].append(file)
    places = {file: _place(folders[file]) for file in pictures}
    masks_by_image: dict[Path, list[Path]] = defaultdict(list)
    foldered = {tuple(places[file]) for file in filed}
    for mask in unlabelled:
        # Where there is no mask folder, only its suffix makes a file a mask.
        if mask not in filed and tuple(places[mask]) in foldered:
            continue
        named = _images_named_like(mask, images, same_stem=mask in filed)
        owners = [image for image in named if places[image] == places[mask]] or named
        if owners and all(image in labelled for image in owners):
            continue
        if len(owners) == 1:
            masks_by_image[owners[0]].append(mask)
        elif owners:
            findings.problems.append(f"{mask}: fits both {owners[0]} and {owners[1]}. Rename one.")
        elif mask in filed:
            findings.problems.append(f"{mask}: has no image of that name. Add it, or remove this.")
    for image, masks in masks_by_image.items():
        if len(masks) > 1:
            findings.problems.append(
                f"{image}: has two masks, {masks[0]} and {masks[1]}. Keep one."
            )
    return [
        Source(file, masks_by_image[file][0], "masks")
        for file in pictures
        if file in masks_by_image
    ]


def _folders(root: Path, file: Path) -> list[str]:
    return [part.lower() for part in file.relative_to(root).parts[:-1]]


def _place(folders: Sequence[str]) -> list[str]:
    """The part of a path that an image and its mask share, such as the split or the clip."""
    return list(filter(None, map(place_of, folders)))


def _images_named_like(mask: Path, images: dict[str, list[Path]], same_stem: bool) -> list[Path]:
    stem = mask.stem.lower()
    if same_stem and stem in images:
        return images[stem]
    stems = [stem[:cut] for cut in range(1, len(stem)) if MASK_SUFFIX.fullmatch(stem[cut:])]
    return [image for shorter in stems for image in images.get(shorter, [])]
