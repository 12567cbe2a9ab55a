"""Finds the COCO files in a data set, and makes a source of each of their images."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from data_tools.classes import BACKGROUND, IGNORE_NAME
from data_tools.errors import InputError
from data_tools.formats.class_file import ClassFile
from data_tools.formats.documents import checked_name, mentions, read_json
from data_tools.formats.folders import split_in_name
from data_tools.formats.image_index import ImagesByPath
from data_tools.formats.labels import Findings, Source


def find_sources(
    root: Path, files: Sequence[Path], labelled: Collection[Path], findings: Findings
) -> list[Source]:
    candidates = [
        file
        for file in files
        if file.suffix.lower() == ".json"
        and not file.name.startswith("person_keypoints")
        and mentions(file, "file_name", "category_id", "categories")
    ]
    images = ImagesByPath(files if candidates else ())
    by_image: dict[Path, Source] = {}
    # A file of one split outranks one of the whole set beside it.
    for file in sorted(candidates, key=lambda file: not split_in_name(file.stem)):
        try:
            sources = list(_sources(file, images, findings))
        except InputError as error:
            findings.problems.append(f"{file}: {error}")
            continue
        for source in (source for source in sources if source.image not in labelled):
            first = by_image.setdefault(source.image, source)
            if first is not source and bool(first.split) == bool(source.split):
                findings.problems.append(
                    f"{file}: labels {source.image.name}, as {first.label} does. Keep one."
                )
    return list(by_image.values())


def _sources(file: Path, images: ImagesByPath, findings: Findings) -> Iterator[Source]:
    document = read_json(file, whole_set=True)
    if not isinstance(document, dict) or not {"images", "categories"} <= document.keys():
        return
    try:
        annotations = document.get("annotations") or []
        if not annotations or "segments_info" in annotations[0]:
            return  # A list of unlabelled images, or the index of panoptic masks.
        names = {one["id"]: checked_name(one["name"]) for one in document["categories"]}
        by_image: dict[Any, list[tuple[str, Any]]] = defaultdict(list)
        for one in annotations:
            if one["category_id"] not in names:
                raise InputError(
                    f"uses the category {one['category_id']!r}, which it lacks. Add it."
                )
            by_image[one["image_id"]].append((names[one["category_id"]], one))
        entries = {entry["id"]: entry for entry in document["images"]}
        stated = {key: str(entry["file_name"]) for key, entry in entries.items()}
        class_file = _class_list(file, document["categories"], by_image.values())
    except (TypeError, KeyError) as error:
        cause = f"lacks {error}" if isinstance(error, KeyError) else "has the wrong type"
        raise InputError(f"is not whole COCO: an entry {cause}. Export it again.") from None
    if len(entries) < len(document["images"]) or by_image.keys() - entries.keys():
        raise InputError("has image ids that are repeated or not listed. Export it again.")
    split = split_in_name(file.stem)
    for key, entry in entries.items():
        if image := images.find(stated[key], file, split):
            yield Source(image, file, "coco", split, class_file, (entry, by_image.get(key, [])))
        else:
            findings.problems.append(f"{file}: its image {stated[key]!r} is missing. Add it.")


def _class_list(file: Path, categories: Any, annotations: Any) -> ClassFile:
    used = {name for own in annotations for name, _ in own}
    # Roboflow lists its project as a category that only heads the others.
    headings = {one.get("supercategory") for one in categories}
    names = (
        name
        for one in categories
        if (name := checked_name(one["name"])) in used or one["name"] not in headings
    )
    listed = dict.fromkeys([BACKGROUND, *names])
    return ClassFile.of(file, [name for name in listed if name != IGNORE_NAME])
