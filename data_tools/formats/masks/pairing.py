"""Finds which image each mask belongs to, in the layouts that people use."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from data_tools.errors import InputError
from data_tools.files import is_image
from data_tools.formats.folders import holds_masks, place_of, suggests_masks
from data_tools.formats.labels import STUDIO_BRUSH_FILE, Findings, Source
from data_tools.formats.masks.files import is_ours
from data_tools.images import open_image

# Instance masks, horizon masks and pictures for the eye, which come beside the real masks.
OTHER_FOLDERS = re.compile(
    r"segmentationobject.*|.*visuali[sz]ation|(instance|panoptic)_masks|(.*[-_])?imus?([-_].*)?"
)
OTHER_FILES = re.compile(r".*_gt(fine|coarse)_(color|instance(train)?ids)")
MASK_SUFFIX = re.compile(
    r"[-_. ]?(masks?|labels?|annotations?|seg|segmentation|gt|m|pixels0)"
    r"|_gt(fine|coarse)_label(train)?ids"
)
IMAGE_SUFFIX = "_leftimg8bit"
# In a mask, this many values cover this share of the pixels.
FEW_VALUES, FLAT_SHARE = 16, 0.97

ImagesByStem = Mapping[str, list[Path]]


def find_sources(
    root: Path, files: Sequence[Path], labelled: Collection[Path], findings: Findings
) -> list[Source]:
    """Pairs masks with their images, other than those that are `labelled` in another format."""
    if labelled:
        # Beside labels of another format, the masks that marineseg wrote are predictions.
        files = [file for file in files if file.suffix != ".png" or not is_ours(file)]
    pictures = [file for file in files if is_image(file) and not is_by_product(root, file)]
    unlabelled = [file for file in pictures if file not in labelled]
    # Unlabelled frames among labelMe files are no masks, whatever their folder is called.
    folders = _mask_folders(root, pictures, {file.parent for file in labelled})
    images = _by_stem([file for file in pictures if file.parent not in folders])
    places = {
        folder: tuple(filter(None, map(place_of, folder.parts[len(root.parts) :])))
        for folder in {file.parent for file in pictures}
    }
    by_place = defaultdict(list)
    for stem, own in images.items():
        for image in own:
            by_place[stem, places[image.parent]].append(image)
    masks_by_image: dict[Path, list[Path]] = defaultdict(list)
    foldered = {places[folder] for folder in folders}
    for mask in unlabelled:
        is_filed, place = mask.parent in folders, places[mask.parent]
        # Where there is no mask folder, only its suffix makes a file a mask.
        if not is_filed and place in foldered:
            continue
        stems = _image_stems(mask, images, same_stem=is_filed)
        owners = [image for stem in stems for image in by_place.get((stem, place), ())]
        owners = owners or [image for stem in stems for image in images[stem]]
        if owners and all(image in labelled for image in owners):
            continue
        if len(owners) == 1:
            masks_by_image[owners[0]].append(mask)
        elif owners:
            findings.problems.append(f"{mask}: fits both {owners[0]} and {owners[1]}. Rename one.")
        elif is_filed:
            findings.problems.append(f"{mask}: has no image of that name. Add it, or remove this.")
    for image, masks in masks_by_image.items():
        if len(masks) > 1:
            findings.problems.append(
                f"{image}: has two masks, {masks[0]} and {masks[1]}. Keep one."
            )
    return [Source(image, masks[0], "masks") for image, masks in masks_by_image.items()]


def is_by_product(root: Path, file: Path) -> bool:
    """Whether a picture is neither a frame nor its mask."""
    folders = (part.lower() for part in file.parts[len(root.parts) : -1])
    # Cityscapes has both kinds of id, and trains on the second.
    twin = file.name.replace("_labelIds", "_labelTrainIds")
    return (
        any(map(OTHER_FOLDERS.fullmatch, folders))
        or bool(OTHER_FILES.fullmatch(file.stem.lower()) or STUDIO_BRUSH_FILE.match(file.name))
        or (twin != file.name and file.with_name(twin).exists())
    )


def _mask_folders(root: Path, pictures: Sequence[Path], of_images: set[Path]) -> set[Path]:
    """By their names; or else by their files, which share stems with images and look like masks."""
    by_folder = defaultdict(list)
    for file in pictures:
        by_folder[file.parent].append(file)
    names = {one: one.parts[len(root.parts) :] for one in by_folder if one not in of_images}
    named = {folder for folder, parts in names.items() if any(map(holds_masks, parts))}
    images = _by_stem([file for file in pictures if file.parent not in named])

    def mirrors_images(folder: Path) -> bool:
        def has_namesake(file: Path) -> bool:
            stems = _image_stems(file, images, same_stem=True)
            return any(image.parent != folder for stem in stems for image in images[stem])

        files = by_folder[folder]
        return _looks_like_mask(files[len(files) // 2]) if has_namesake(files[0]) else False

    hinted = {one for one in names.keys() - named if any(map(suggests_masks, names[one]))}
    found = named | set(filter(mirrors_images, hinted))
    if found or of_images:
        return found
    mirroring = set(filter(mirrors_images, names))
    # Flat frames on both sides, or masks with suffixes in numbered clips, are no such pair.
    suffixed = any(_image_stems(file, images, same_stem=False) for file in pictures)
    return set() if suffixed or len(mirroring) == len(names) else mirroring


def _looks_like_mask(file: Path) -> bool:
    try:
        image = open_image(file)
    except InputError:
        return False
    counts = np.sort(image.convert("L").histogram())
    is_deep = image.mode.startswith(("I", "F")) and np.asarray(image).max() > 255
    is_flat = counts[-FEW_VALUES:].sum() >= FLAT_SHARE * counts.sum()
    return image.format != "JPEG" and not is_deep and bool(is_flat)


def _by_stem(images: Sequence[Path]) -> ImagesByStem:
    by_stem = defaultdict(list)
    for file in images:
        by_stem[file.stem.lower().removesuffix(IMAGE_SUFFIX)].append(file)
    return by_stem


def _image_stems(mask: Path, images: ImagesByStem, same_stem: bool) -> list[str]:
    stem = mask.stem.lower()
    suffixes = (cut for cut in range(1, len(stem)) if stem[:cut] in images)
    shorter = [stem[:cut] for cut in suffixes if MASK_SUFFIX.fullmatch(stem[cut:])]
    is_shared = same_stem and any(image != mask for image in images.get(stem, ()))
    return [stem] if is_shared else shorter
